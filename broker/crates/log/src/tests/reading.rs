//! Appends, reads, and look-ups by epoch and by time.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use klamm_wire::batch::{Compression, ProduceRules, TimestampType, validate_produced};
use klamm_wire::{EpochEnd, ErrorCode};

use super::*;

#[test]
fn timestamps_are_found_inside_compressed_batches() {
    for codec in [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd] {
        let rules = ProduceRules {
            max_batch_bytes: usize::MAX,
            compression: Some(codec),
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max_ms: i64::MAX,
            timestamp_after_max_ms: i64::MAX,
            require_keys: false,
            zstd_allowed: true,
            now_ms: 0,
        };
        let disk = Disk::new(segments_of(1000));
        let mut log = disk.open();
        for (epoch, timestamps) in [(1, [10, 30, 20]), (2, [25, 90, 90]), (3, [40, 50, 60])] {
            let batch = validate_produced(batch_at(&timestamps, 200).to_bytes(), &rules).unwrap();
            assert_eq!(batch.header.compression(), codec);
            log.append(batch, LeaderEpoch(epoch), 0).unwrap();
        }
        let facts = |it: crate::TimestampedOffset| (it.offset.0, it.timestamp, it.epoch.0);
        let found = [0, 15, 31, 91].map(|ms| log.offset_for_timestamp(ms).unwrap().map(facts));
        assert_eq!(found, [Some((0, 10, 1)), Some((1, 30, 1)), Some((4, 90, 2)), None]);
        let greatest = [0, 3, 9].map(|until| log.max_timestamp(Offset(until)).unwrap().map(facts));
        assert_eq!(greatest, [None, Some((1, 30, 1)), Some((4, 90, 2))]);
    }
}

#[test]
fn epochs_end_where_the_next_begins() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    assert_eq!(log.end(), EpochEnd { epoch: LeaderEpoch::NONE, offset: Offset(0) });
    for epoch in [2, 2, 5] {
        log.append(record_at(0), LeaderEpoch(epoch), 0).unwrap();
    }
    assert_eq!(log.begin_epoch(LeaderEpoch(5)), Offset(2));
    assert_eq!(log.begin_epoch(LeaderEpoch(8)), Offset(3));

    let end_of = |log: &Log, epoch| {
        log.end_of_epoch(LeaderEpoch(epoch)).map(|end| (end.epoch.0, end.offset.0))
    };
    assert_eq!(
        [-1, 1, 2, 4, 7, 8, 9].map(|epoch| end_of(&log, epoch)),
        [None, Some((1, 0)), Some((2, 2)), Some((2, 2)), Some((5, 3)), Some((8, 3)), None]
    );
    assert_eq!((log.end().epoch.0, log.epoch_at(Offset(3)).0), (5, 8));

    // As a follower again, it takes batches of epochs that it never saw.
    log.append_replicated(placed(record_at(0), 3, 6).to_bytes(), 0).unwrap();
    assert_eq!((end_of(&log, 6), end_of(&log, 8)), (Some((6, 4)), None));
    let stale = log.append(record_at(0), LeaderEpoch(5), 0);
    assert_eq!(stale.unwrap_err().code(), ErrorCode::FENCED_LEADER_EPOCH);
}

#[test]
fn one_bad_replicated_batch_refuses_them_all() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    let good = placed(record_at(0), 0, 1);
    let mut corrupt = placed(record_at(0), 1, 1);
    corrupt.header.crc ^= 1;
    for bad in [corrupt, placed(record_at(0), 0, 1), placed(record_at(0), 1, 0)] {
        assert!(log.append_replicated(concat([&good, &bad]), 0).is_err());
        assert_eq!(log.size_bytes(), 0);
    }
}

#[test]
fn a_partial_replicated_batch_is_ignored() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    for partial_bytes in 0..100 {
        let end = log.end_offset().0;
        let two = concat(&[end, end + 1].map(|offset| placed(record_at(0), offset, 0)));
        log.append_replicated(two.slice(..100 + partial_bytes), 0).unwrap();
    }
    assert_eq!((log.end_offset(), log.size_bytes()), (Offset(100), 10_000));
}

#[test]
fn an_empty_follower_takes_the_batch_that_its_start_lies_in() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    log.restart_at(Offset(12)).unwrap();
    log.append_replicated(placed(batch_at(&[0; 5], 1), 10, 0).to_bytes(), 0).unwrap();
    assert_eq!((offsets(&mut log), log.end_offset()), (vec![10], Offset(15)));
}

#[test]
fn segments_roll_by_size_and_by_age() {
    let segment_age = Duration::from_millis(100);
    let disk = Disk::new(LogConfig { segment_age, ..segments_of(300) });
    let mut log = disk.open();
    fill(&mut log, 4);
    stop(log);
    let mut log = disk.open();
    for timestamp in [130, 131] {
        append(&mut log, record_at(timestamp)).unwrap();
    }
    assert_eq!(disk.bases(), [0, 3, 5]);
    let too_large = append(&mut log, batch_at(&[0], 300));
    assert_eq!(too_large.unwrap_err().code(), ErrorCode::RECORD_LIST_TOO_LARGE);
}

#[test]
fn jitter_rolls_segments_early_and_at_different_ages() {
    let (segment_age, segment_jitter) = (Duration::from_millis(200), Duration::from_millis(100));
    let disk = Disk::new(LogConfig { segment_age, segment_jitter, ..segments_of(1 << 20) });
    fill(&mut disk.open(), 200);
    let lengths: Vec<_> = disk.bases().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(lengths.iter().all(|records| (11..=21).contains(records)), "{lengths:?}");
    assert!(lengths.iter().min() < lengths.iter().max(), "{lengths:?}");
}

#[test]
fn a_segment_rolls_when_its_index_is_full() {
    let disk =
        Disk::new(LogConfig { index_bytes: 48, index_interval_bytes: 150, ..segments_of(1 << 20) });
    fill(&mut disk.open(), 12);
    assert_eq!(disk.bases(), [0, 5, 10]);
}

#[test]
fn a_truncated_file_is_never_appended_to() {
    for to in [0, 1] {
        let disk = Disk::new(segments_of(1000));
        let mut log = disk.open();
        fill(&mut log, 3);
        let sent = log.read(Offset(0), Offset(3), 1000, true).unwrap().unwrap().range.file;
        log.truncate_to(Offset(to)).unwrap();
        fill(&mut log, 1);
        let next = log.read(Offset(to), Offset(3), 1000, true).unwrap().unwrap().range.file;
        assert_ne!(sent.metadata().unwrap().ino(), next.metadata().unwrap().ino());
    }
}

#[test]
fn every_offset_of_a_long_log_is_found_hot_and_cold() {
    let disk = Disk::new(segments_of(20_000));
    let mut log = disk.open();
    fill(&mut log, 2500);
    for _reopened in [false, true] {
        for offset in (0..2500).map(|step| step * 7 % 2500) {
            let expected = placed(record_at(offset * 10), offset, 0).to_bytes();
            assert_eq!(read(&mut log, offset, 2500, 199, false), expected);
        }
        stop(log);
        log = disk.open();
    }
}

/// Cutting a file zeroes the rest of its last page in place, under any socket that points at it.
#[test]
fn records_in_flight_during_a_truncation_arrive_as_they_were_or_if_uncommitted_as_zeros() {
    for (to, committed) in [0, 1, 2, 3, 4].into_iter().flat_map(|to| [(to, 0), (to, 6)]) {
        let disk = Disk::new(segments_of(300));
        let mut log = disk.open();
        fill(&mut log, 6);
        log.set_high_watermark(Offset(committed));
        let (sender, mut receiver) = UnixStream::pair().unwrap();
        let mut sent = Vec::new();
        for from in [0, 3] {
            let slice = log.read(Offset(from), Offset(6), 1000, true).unwrap().unwrap();
            let flying = rustix::fs::sendfile(&sender, &slice.range.file, Some(&mut 0), 300);
            assert_eq!(flying, Ok(300));
            sent.extend(slice.to_bytes().unwrap());
        }
        // The second cut makes the first one's sealed file the log's end again.
        for _ in 0..2 {
            log.truncate_to(Offset(to)).unwrap();
            (0..6).for_each(|_| _ = append(&mut log, record_at(777)).unwrap());
        }

        let mut received = [0; 600];
        receiver.read_exact(&mut received).unwrap();
        let kept_bytes = to.max(committed) as usize * 100;
        assert_eq!(received[..kept_bytes], sent[..kept_bytes]);
        assert!(
            received.iter().zip(&sent).all(|(got, was)| got == was || *got == 0),
            "cut at {to}"
        );
    }
}

#[test]
fn a_follower_takes_no_batch_whose_start_was_zeroed_in_flight() {
    let offset = 0x0102_0304;
    let sent = [0, 1].map(|step| placed(record_at(5), offset + step, 3));
    for zeroed in 1..=100 {
        let disk = Disk::new(segments_of(1000));
        let mut log = disk.open();
        log.restart_at(Offset(offset)).unwrap();
        let mut received = concat(&sent).to_vec();
        received[100..100 + zeroed].fill(0);
        let is_unchanged = received == concat(&sent);
        assert_eq!(
            log.append_replicated(received.into(), 0).is_ok(),
            is_unchanged,
            "{zeroed} bytes"
        );
    }
}
