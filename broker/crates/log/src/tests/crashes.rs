//! Each operation, stopped at each of its changes to the disk.

use std::ops::RangeInclusive;

use klamm_wire::{BrokerEpoch, ErrorCode};

use super::*;

/// Ten flushed records and two unflushed, in segments of three, from one producer.
fn twelve_records() -> (Disk, Log) {
    let disk = Disk::new(LogConfig { retention: Some(Duration::ZERO), ..segments_of(300) });
    let mut log = disk.open();
    for sequence in 0..12 {
        append(&mut log, produced_by(record_at(0), 7, 0, sequence)).unwrap();
        if sequence == 9 {
            flush(&mut log, FlushScope::Final);
        }
    }
    log.set_high_watermark(Offset(12));
    (disk, log)
}

/// Ends the process, and cuts the power too, at every point of `operation`.
fn crash_throughout(
    operation: impl Fn(&mut Log) -> Result<(), LogError>,
    check: impl Fn(&mut Log),
) {
    for point in 0.. {
        for power_cut in [None, Some(point), Some(point + 100)] {
            let (disk, mut log) = twelve_records();
            let (outcome, crashed) = faults::inject(point..u64::MAX, || operation(&mut log));
            drop(log);
            power_cut.inspect(|&seed| faults::cut_power(&disk.folder(), seed));
            let mut log = disk.open();
            let all = log.start_offset().0..log.end_offset().0;
            assert_eq!(offsets(&mut log), Vec::from_iter(all), "at point {point}");
            check(&mut log);
            if !crashed {
                return outcome.unwrap();
            }
        }
    }
}

fn assert_ends_in(log: &mut Log, ends: RangeInclusive<i64>) {
    let last = log.end_offset().0 - 1;
    assert!(ends.contains(&(last + 1)), "{log:?}");
    let retry = append(log, produced_by(record_at(0), 7, 0, last as i32)).unwrap();
    assert_eq!((retry.base_offset, retry.duplicate), (Offset(last), true));
    assert_eq!(log.end().epoch, LeaderEpoch(0));
}

#[test]
fn a_crash_during_a_truncation_leaves_a_prefix() {
    for to in [3, 4] {
        crash_throughout(|log| log.truncate_to(Offset(to)), |log| assert_ends_in(log, to..=12));
    }
}

#[test]
fn a_crash_during_a_restart_leaves_a_prefix_or_nothing() {
    crash_throughout(
        |log| log.restart_at(Offset(100)),
        |log| match log.end_offset().0 {
            0 | 100 => assert_eq!(log.size_bytes(), 0),
            _ => assert_ends_in(log, 1..=12),
        },
    );
}

#[test]
fn a_crash_during_retention_keeps_the_end_and_the_producers() {
    crash_throughout(|log| log.apply_retention(1).map(drop), |log| assert_ends_in(log, 10..=12));
}

#[test]
fn a_crash_during_a_roll_and_a_flush_keeps_what_was_flushed() {
    let roll_and_flush = |log: &mut Log| {
        append(log, produced_by(record_at(0), 7, 0, 12))?;
        try_flush(log, FlushScope::Final)
    };
    crash_throughout(roll_and_flush, |log| assert_ends_in(log, 10..=13));
}

#[test]
fn a_crash_during_recovery_loses_none_of_the_damaged_bytes() {
    for point in 0.. {
        let disk = Disk::new(segments_of(300));
        fill(&mut disk.open(), 8);
        let damaged = disk.files("log").remove(0);
        flip_byte(&damaged, 190);
        let cut_off =
            [&fs::read(&damaged).unwrap()[100..], &fs::read(&disk.files("log")[1]).unwrap()]
                .map(<[u8]>::to_vec);

        let volume = disk.volume();
        let (_, crashed) = faults::inject(point..u64::MAX, || disk.open_in(&volume).is_ok());
        assert_eq!(offsets(&mut disk.open_in(&volume).unwrap()), [0]);
        let kept: Vec<_> = disk.files("cut").iter().map(|path| fs::read(path).unwrap()).collect();
        assert!(cut_off.iter().all(|bytes| kept.contains(bytes)), "at point {point}");
        if !crashed {
            return;
        }
    }
}

#[test]
fn a_power_cut_cannot_take_the_first_segment_and_leave_the_second() {
    for seed in 0..40 {
        let disk = Disk::new(segments_of(300));
        fill(&mut disk.open(), 4);
        faults::cut_power(&disk.folder(), seed);
        assert_eq!(disk.open().start_offset(), Offset(0), "seed {seed}");
    }
}

#[test]
fn a_saved_start_survives_a_power_cut_and_a_flush_that_it_overtook() {
    for seed in 0..20 {
        let (disk, mut log) = twelve_records();
        let [older, newer] = [4, 7].map(|start| {
            log.advance_start(Offset(start)).unwrap();
            assert!(log.has_unsaved_start());
            log.begin_flush(FlushScope::All).unwrap().unwrap()
        });
        log.finish_flush(newer.run().unwrap());
        assert!(!log.has_unsaved_start());
        log.finish_flush(older.run().unwrap());
        drop(log);
        faults::cut_power(&disk.folder(), seed);
        assert_eq!(disk.open().start_offset(), Offset(7), "seed {seed}");
    }
}

#[test]
fn a_failed_write_leaves_the_log_as_it_was() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    fill(&mut log, 2);
    let batch = produced_by(record_at(0), 7, 0, 0);
    let (failed, _) = faults::inject(0..1, || log.append(batch.clone(), LeaderEpoch(9), 0));
    assert_eq!(failed.unwrap_err().code(), ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!((log.end().epoch, log.end_offset()), (LeaderEpoch(0), Offset(2)));
    assert_eq!(fs::metadata(&disk.files("log")[0]).unwrap().len(), 200);

    assert!(!append(&mut log, batch).unwrap().duplicate);
    assert_eq!(offsets(&mut log), [0, 1, 2]);
}

#[test]
fn a_write_that_cannot_be_undone_takes_the_log_offline() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    assert!(faults::inject(0..2, || append(&mut log, record_at(0))).0.is_err());
    assert!(matches!(append(&mut log, record_at(0)), Err(LogError::Offline(_))));
}

#[test]
fn a_failed_sync_is_never_retried_into_a_success() {
    let disk = Disk::new(segments_of(1000));
    let volume = disk.volume();
    let mut log = disk.open_in(&volume).unwrap();
    fill(&mut log, 1);
    let [first, second] = [(); 2].map(|()| log.begin_flush(FlushScope::All).unwrap().unwrap());
    assert!(faults::inject(0..1, || first.run()).0.is_err());

    assert!(matches!(second.run(), Err(LogError::Offline(_))));
    assert!(matches!(log.begin_flush(FlushScope::All), Err(LogError::Offline(_))));
    assert!(matches!(append(&mut log, record_at(0)), Err(LogError::Offline(_))));
    assert!(matches!(volume.mark_clean(BrokerEpoch(1)), Err(LogError::Offline(_))));
}

#[test]
fn a_flush_planned_before_a_truncation_vouches_for_nothing_after_it() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    fill(&mut log, 3);
    let stale = log.begin_flush(FlushScope::Final).unwrap().unwrap();
    log.truncate_to(Offset(0)).unwrap();
    fill(&mut log, 3);
    log.finish_flush(stale.run().unwrap());
    assert_eq!(log.unflushed_records(), 3);

    drop(log);
    flip_byte(&disk.files("log")[0], 190);
    assert_eq!(offsets(&mut disk.open()), [0]);
}

#[test]
fn a_truncation_lowers_the_recovery_point() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    fill(&mut log, 3);
    flush(&mut log, FlushScope::Final);
    log.truncate_to(Offset(0)).unwrap();
    fill(&mut log, 3);

    drop(log);
    flip_byte(&disk.files("log")[0], 190);
    assert_eq!(offsets(&mut disk.open()), [0]);
}
