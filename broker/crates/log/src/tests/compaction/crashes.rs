//! A pass, stopped at each of its changes to the disk.

use super::*;

/// Two groups of three segments, with indexes and a stale `tail.state`. The second group holds a
/// tombstone that is past its horizon, as one copied from a leader may be, for a key in the first.
fn two_groups() -> (Disk, Log) {
    let disk = Disk::in_memory(compacting(30_000, eager()));
    let mut log = disk.open();
    let large = |key: &str| format!("{key}={}", key.repeat(9000));
    append(&mut log, keyed(BatchBuilder::new(0), "gone=1 a=1")).unwrap();
    flush(&mut log, FlushScope::Final);
    for key in ["p", "q", "r", "q"] {
        add_segment(&mut log, 0, &[&large(key), "a=2"]);
    }
    let tombstone = keyed(BatchBuilder::new(0), "gone").filter(Some(0), |_| true).unwrap();
    append(&mut log, tombstone.unwrap()).unwrap();
    add_segment(&mut log, 0, &[&large("s")]);
    append(&mut log, produced_by(keyed(BatchBuilder::new(0), "a=3"), 7, 0, 0)).unwrap();
    add_segment(&mut log, 0, &["a=4"]);
    (disk, log)
}

/// What is left of `before` must mean the same, and one more pass must make it `after`.
fn assert_recovers(disk: &Disk, log: &mut Log, before: &[Entry], after: &[Entry]) {
    let found = entries(log);
    assert_eq!(table(&found), table(before));
    assert!(found.is_sorted_by(|a, b| a.0 < b.0) && found.iter().all(|it| before.contains(it)));
    for entry in after {
        let first = batch::split(read(log, entry.0, i64::MAX, 0, true)).next().unwrap().unwrap();
        assert!((first.header.base_offset.0..first.header.next_offset().0).contains(&entry.0));
    }
    assert!(append(log, produced_by(record_at(0), 7, 0, 0)).unwrap().duplicate);

    log.set_high_watermark(log.end_offset());
    clean(log, BUFFER_BYTES, 1);
    assert_eq!(entries(log), after);
    let stored_bytes: u64 =
        disk.files("log").iter().map(|it| fs::metadata(it).unwrap().len()).sum();
    assert_eq!(log.size_bytes(), stored_bytes);
}

fn before_and_after() -> (Vec<Entry>, Vec<Entry>) {
    let (disk, mut log) = two_groups();
    let before = entries(&mut log);
    clean(&mut log, BUFFER_BYTES, 1);
    let after = entries(&mut log);
    assert_eq!(Vec::from_iter(after.iter().map(|it| &it.1[..])), ["p", "r", "q", "s", "a"]);
    assert_eq!(disk.bases(), [0, 8, 14]);
    (before, after)
}

#[test]
fn a_crash_at_any_point_loses_nothing_and_brings_nothing_back() {
    let (before, after) = before_and_after();
    for point in 0.. {
        for power_cut in [None, Some(point), Some(point + 1000), Some(point + 2000)] {
            let (disk, mut log) = two_groups();
            let (_, crashed) =
                faults::inject(point..u64::MAX, || compact(&mut log, BUFFER_BYTES, 1));
            drop(log);
            power_cut.inspect(|&seed| faults::cut_power_out_of_order(&disk.folder(), seed));
            let mut log = disk.open();
            assert_tidy(&disk);
            assert_recovers(&disk, &mut log, &before, &after);
            if !crashed && power_cut == Some(point + 2000) {
                return assert!(point > 30, "only {point} changes");
            }
        }
    }
}

/// Stops a pass just after its first commit, with the old segments still on disk.
fn stopped_after_a_commit() -> (Disk, Log) {
    for point in 0.. {
        let (disk, mut log) = two_groups();
        let segments = log.segment_count();
        // The step after the folder's sync, whose failure would take the log offline.
        let (failed, _) = faults::inject(point..point + 1, || compact(&mut log, BUFFER_BYTES, 1));
        if failed.is_err() && log.segment_count() < segments {
            assert_eq!((disk.bases().len(), disk.files("merging").len()), (segments, 1));
            return (disk, log);
        }
    }
    unreachable!()
}

#[test]
fn a_crash_while_recovery_finishes_a_merge_is_as_harmless() {
    let (before, after) = before_and_after();
    let (stopped, log) = stopped_after_a_commit();
    drop(log);
    for point in 0.. {
        let disk = Disk::in_memory(stopped.config.clone());
        fs::create_dir(disk.folder()).unwrap();
        for file in fs::read_dir(stopped.folder()).unwrap().map(Result::unwrap) {
            let copy = disk.folder().join(file.file_name());
            fs::copy(file.path(), &copy).unwrap();
            faults::after_sync(&copy);
        }
        [&disk.folder(), disk.root.path()].into_iter().for_each(faults::after_sync);

        let volume = disk.volume();
        let (_, crashed) = faults::inject(point..u64::MAX, || disk.open_in(&volume).is_ok());
        drop(volume);
        faults::cut_power_out_of_order(&disk.folder(), point);
        assert_recovers(&disk, &mut disk.open(), &before, &after);
        if !crashed {
            return;
        }
    }
}

#[test]
fn truncation_and_retention_finish_a_merge_before_they_touch_its_segment() {
    let (disk, mut log) = stopped_after_a_commit();
    log.truncate_to(Offset(3)).unwrap();
    assert_eq!(disk.bases(), [0, 3]);
    assert_tidy(&disk);

    let (disk, mut log) = stopped_after_a_commit();
    log.advance_start(Offset(8)).unwrap();
    assert_eq!(log.apply_retention(0).unwrap(), 1);
    assert_eq!(disk.bases()[0], 8);
    assert_tidy(&disk);
}

#[test]
fn one_failed_step_leaves_a_log_that_serves_and_can_be_compacted() {
    let (before, after) = before_and_after();
    for point in 0.. {
        let (disk, mut log) = two_groups();
        let (_, failed) = faults::inject(point..point + 1, || compact(&mut log, BUFFER_BYTES, 1));
        if let Err(LogError::Offline(_)) = log.compaction_urgency(1) {
            drop(log);
            log = disk.open();
        }
        assert_recovers(&disk, &mut log, &before, &after);
        if !failed {
            return;
        }
    }
}
