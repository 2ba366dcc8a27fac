//! When a log is compacted, and what stays.

use super::*;

#[test]
fn each_keys_newest_record_stays_at_its_offset_and_small_segments_merge() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1 b=1", "c=1"]);
    add_segment(&mut log, 0, &["a=2 a=3", "c=2"]);
    append(&mut log, keyed(BatchBuilder::new(0), "b=2")).unwrap();
    let bytes_before = log.size_bytes();

    let [pass] = clean(&mut log, BUFFER_BYTES, 0)[..] else { panic!("one pass") };
    assert_eq!((pass.until, pass.keys), (Offset(6), 3));
    assert_eq!(pass.bytes_before - pass.bytes_after, bytes_before - log.size_bytes());
    assert_eq!(listing(&mut log), "1:b=1 4:a=3 5:c=2 6:b=2");
    assert_eq!((log.start_offset(), disk.bases()), (Offset(0), vec![0, 6]));
    assert_tidy(&disk);
}

#[test]
fn an_uncommitted_or_unflushed_record_replaces_nothing() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1"]);
    add_segment(&mut log, 0, &["a=2", "b=1"]);
    log.set_high_watermark(Offset(2));
    clean(&mut log, BUFFER_BYTES, 0);
    assert_eq!(listing(&mut log), "0:a=1 1:a=2 2:b=1");

    append(&mut log, keyed(BatchBuilder::new(0), "b=2")).unwrap();
    log.roll().unwrap();
    log.set_high_watermark(Offset(4));
    clean(&mut log, BUFFER_BYTES, 0);
    assert_eq!(listing(&mut log), "1:a=2 2:b=1 3:b=2");
}

#[test]
fn a_tombstone_lasts_from_its_first_pass_and_then_goes_without_another_write() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 7, &["a=1 b=1", "a"]);
    clean(&mut log, BUFFER_BYTES, 5000);
    assert_eq!(read_all(&mut log)[1].header.delete_horizon_ms(), Some(5100));
    assert_eq!(log.max_timestamp(Offset(3)).unwrap().unwrap().timestamp, 7);
    stop(log);

    let mut log = disk.open();
    log.set_high_watermark(Offset(3));
    assert_eq!(clean(&mut log, BUFFER_BYTES, 5099), []);
    assert_eq!(listing(&mut log), "1:b=1 2:a");
    clean(&mut log, BUFFER_BYTES, 5100);
    assert_eq!(listing(&mut log), "1:b=1");
    // A consumer at the tail gets an empty batch, which takes it to the end.
    let tail = batch::split(read(&mut log, 2, 3, 1000, true)).next().unwrap().unwrap().header;
    assert_eq!((tail.record_count, tail.next_offset()), (0, Offset(3)));
}

#[test]
fn a_held_tombstone_outlasts_its_horizon_and_causes_no_pass() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    log.hold_tombstones(true);
    add_segment(&mut log, 7, &["a=1", "a"]);
    clean(&mut log, BUFFER_BYTES, 5000);
    assert_eq!(clean(&mut log, BUFFER_BYTES, 9000), []);
    add_segment(&mut log, 8, &["b=1"]);
    clean(&mut log, BUFFER_BYTES, 9000);
    assert_eq!(listing(&mut log), "1:a 2:b=1");

    log.hold_tombstones(false);
    clean(&mut log, BUFFER_BYTES, 9000);
    assert_eq!(listing(&mut log), "2:b=1");
}

#[test]
fn a_log_is_due_above_its_dirty_ratio() {
    let disk = Disk::new(compacting(1000, CompactionConfig::default()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "b=1"]);
    assert_eq!(log.compaction_urgency(0).unwrap(), Some(1.0));
    clean(&mut log, BUFFER_BYTES, 0);
    add_segment(&mut log, 0, &["a=2", "b=2"]);
    assert_eq!(log.compaction_urgency(0).unwrap(), None);
    add_segment(&mut log, 0, &["a=3"]);
    assert_eq!(log.compaction_urgency(0).unwrap(), Some(0.6));
}

#[test]
fn the_minimum_lag_spares_young_segments() {
    let min_lag = Duration::from_millis(50);
    let disk = Disk::new(compacting(1000, CompactionConfig { min_lag, ..eager() }));
    let mut log = disk.open();
    add_segment(&mut log, 100, &["a=1 a=2"]);
    add_segment(&mut log, 200, &["a=3"]);
    let listings = [150, 250, 251].map(|now_ms| {
        clean(&mut log, BUFFER_BYTES, now_ms);
        listing(&mut log)
    });
    assert_eq!(listings, ["0:a=1 1:a=2 2:a=3", "1:a=2 2:a=3", "2:a=3"]);
}

#[test]
fn the_maximum_lag_rolls_a_segment_and_overrules_the_ratio() {
    let max_lag = Some(Duration::from_millis(50));
    let disk =
        Disk::new(compacting(1000, CompactionConfig { max_lag, min_dirty_ratio: 1.0, ..eager() }));
    let mut log = disk.open();
    for (timestamp_ms, words) in [(100, "a=1"), (150, "a=2"), (151, "a=3")] {
        append(&mut log, keyed(BatchBuilder::new(timestamp_ms), words)).unwrap();
    }
    assert_eq!(disk.bases(), [0, 2]);
    let rolled = [201, 202, 999].map(|now_ms| log.roll_for_compaction(now_ms).unwrap());
    assert_eq!(rolled, [false, true, false]);

    flush(&mut log, FlushScope::Rolled);
    log.set_high_watermark(Offset(3));
    assert_eq!(clean(&mut log, BUFFER_BYTES, 150), []);
    clean(&mut log, BUFFER_BYTES, 151);
    assert_eq!(listing(&mut log), "2:a=3");
}

#[test]
fn asking_an_idle_log_again_reads_no_file() {
    let (min_lag, max_lag) = (Duration::from_millis(1), Some(Duration::from_hours(1)));
    let config = CompactionConfig { min_lag, max_lag, min_dirty_ratio: 1.0, ..eager() };
    let disk = Disk::new(compacting(1000, config));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "a=2"]);
    stop(log);
    let mut log = disk.open();
    log.set_high_watermark(Offset(2));
    assert_eq!(log.compaction_urgency(10).unwrap(), None);
    (0..2).for_each(|_| _ = log.apply_retention(10).unwrap());
    fs::remove_dir_all(disk.folder()).unwrap();
    assert_eq!(log.compaction_urgency(10).unwrap(), None);
}

#[test]
fn keys_beyond_the_buffer_take_several_passes_whatever_the_ratio() {
    let disk = Disk::new(compacting(1000, CompactionConfig { min_dirty_ratio: 0.9, ..eager() }));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1 b=1 c=1 d=1 e=1 f=1"]);
    add_segment(&mut log, 0, &["a=2 b=2 c=2 d=2 e=2 a=3"]);
    let passes = clean(&mut log, 100, 0);
    assert_eq!(
        Vec::from_iter(passes.iter().map(|it| (it.until.0, it.keys))),
        [(4, 4), (8, 4), (12, 4)]
    );
    assert_eq!(listing(&mut log), "5:f=1 7:b=2 8:c=2 9:d=2 10:e=2 11:a=3");
}

#[test]
fn a_segment_in_which_nothing_changes_is_not_rewritten() {
    use std::os::unix::fs::MetadataExt;
    let disk = Disk::new(compacting(150, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "b=1"]);
    add_segment(&mut log, 0, &["c=1"]);
    let inodes =
        || Vec::from_iter(disk.files("log").iter().map(|it| fs::metadata(it).unwrap().ino()));
    let before = inodes();
    assert_eq!(clean(&mut log, BUFFER_BYTES, 0).len(), 1);
    assert_eq!(inodes(), before);
}

#[test]
fn keyless_records_go_and_control_batches_neither_go_nor_replace() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    append(&mut log, record_at(0)).unwrap();
    for words in ["a=1", "a=marker", "b=marker", "b=1"] {
        let mut batch = keyed(BatchBuilder::new(0), words);
        batch.header.attributes |= if words.ends_with("marker") { 0x20 } else { 0 };
        append(&mut log, sealed(batch)).unwrap();
    }
    seal(&mut log);
    clean(&mut log, BUFFER_BYTES, 0);
    assert_eq!(listing(&mut log), "1:a=1 2:a=marker 3:b=marker 4:b=1");
}

#[test]
fn an_emptied_batch_has_no_greatest_timestamp() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    append(&mut log, produced_by(keyed(BatchBuilder::new(900), "a=1"), 7, 0, 0)).unwrap();
    add_segment(&mut log, 500, &["a=2"]);
    clean(&mut log, BUFFER_BYTES, 0);
    assert_eq!(offsets(&mut log), [0, 1]);
    let found = log.max_timestamp(Offset(2)).unwrap().unwrap();
    assert_eq!((found.offset, found.timestamp), (Offset(1), 500));
}

#[test]
fn a_slice_outlives_the_compaction_of_its_segment() {
    let disk = Disk::new(compacting(1000, eager()));
    let volume = disk.volume();
    let mut log = disk.open_in(&volume).unwrap();
    add_segment(&mut log, 0, &["a=1"]);
    add_segment(&mut log, 0, &["a=2", "a=3"]);
    let slices = [0, 1].map(|from| log.read(Offset(from), Offset(3), 1000, true).unwrap().unwrap());
    let before = concat(&read_all(&mut log));
    clean(&mut log, BUFFER_BYTES, 0);
    volume.purge_deleted().unwrap();
    assert_eq!(listing(&mut log), "2:a=3");
    assert_eq!(slices.map(|slice| slice.to_bytes().unwrap()).concat(), before);
}

#[test]
fn recovery_accepts_gaps_after_the_policy_is_changed_back() {
    let mut disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "b=1", "b=2"]);
    clean(&mut log, BUFFER_BYTES, 0);
    drop(log);
    disk.files("state").iter().for_each(|path| fs::remove_file(path).unwrap());
    disk.config.compaction = None;
    assert_eq!(listing(&mut disk.open()), "0:a=1 2:b=2");
}

#[test]
fn recovery_never_starts_from_a_position_in_a_file_that_was_rewritten() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    append(&mut log, keyed(BatchBuilder::new(0), "a=1")).unwrap();
    flush(&mut log, FlushScope::Final);
    add_segment(&mut log, 0, &["a=2 b=1"]);
    clean(&mut log, BUFFER_BYTES, 0);
    drop(log);
    fs::remove_file(disk.folder().join("00000000000000000003.state")).unwrap();
    assert_eq!(listing(&mut disk.open()), "1:a=2 2:b=1");
}

#[test]
fn a_damaged_segment_is_reported_and_left_as_it_is() {
    // In a record, and in the offset of the last batch, which no CRC covers.
    for position in [65, 70 + 7] {
        let disk = Disk::new(compacting(1000, eager()));
        let mut log = disk.open();
        add_segment(&mut log, 0, &["a=1", "a=2"]);
        let segment = disk.files("log").remove(0);
        flip_byte(&segment, position);
        let damaged = fs::read(&segment).unwrap();
        assert!(matches!(compact(&mut log, BUFFER_BYTES, 0), Err(LogError::DamagedSegment { .. })));
        assert_eq!(fs::read(&segment).unwrap(), damaged);
        assert_tidy(&disk);
    }
}
