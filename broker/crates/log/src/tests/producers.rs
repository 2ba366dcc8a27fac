//! The rules of idempotence.

use klamm_wire::ErrorCode;

use super::*;

const OUT_OF_ORDER: Result<i64, ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

/// Sends two records as producer 7, and returns the offset that they are answered with.
fn send(log: &mut Log, epoch: i16, sequence: i32) -> Result<i64, ErrorCode> {
    let appended = append(log, produced_by(batch_at(&[0, 0], 1), 7, epoch, sequence));
    appended.map(|appended| appended.base_offset.0).map_err(|error| error.code())
}

#[test]
fn the_last_five_batches_are_answered_with_their_original_offsets() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    for _attempt in 0..2 {
        for sequence in [0, 2, 4, 6, 8] {
            assert_eq!(send(&mut log, 0, sequence), Ok(sequence.into()));
        }
    }
    assert_eq!(send(&mut log, 0, 10), Ok(10));
    assert_eq!(send(&mut log, 0, 0), OUT_OF_ORDER);
    assert_eq!(log.end_offset(), Offset(12));
}

#[test]
fn a_new_producer_starts_anywhere_and_then_may_not_skip_or_overlap() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    assert_eq!(send(&mut log, 3, 50), Ok(0));
    assert_eq!(send(&mut log, 3, 53), OUT_OF_ORDER);
    assert_eq!(send(&mut log, 3, 51), OUT_OF_ORDER);
    assert_eq!(send(&mut log, 3, 52), Ok(2));
}

#[test]
fn sequences_wrap_between_and_within_batches() {
    for (first, second) in [(i32::MAX - 1, 0), (i32::MAX, 1)] {
        let disk = Disk::new(segments_of(1000));
        let mut log = disk.open();
        assert_eq!(send(&mut log, 0, first), Ok(0));
        assert_eq!(send(&mut log, 0, second), Ok(2));
        assert_eq!(send(&mut log, 0, first), Ok(0));
    }
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    assert_eq!(send(&mut log, 0, 0), Ok(0));
    assert_eq!(send(&mut log, 1, 2), OUT_OF_ORDER);
    assert_eq!(send(&mut log, 1, 0), Ok(2));
    assert_eq!(send(&mut log, 0, 0), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn a_follower_knows_the_retries_of_its_old_leader() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    let batch = placed(produced_by(batch_at(&[0, 0], 1), 7, 0, 0), 5, 0);
    log.append_replicated(batch.to_bytes(), 0).unwrap();
    assert_eq!(send(&mut log, 0, 0), Ok(5));
}

#[test]
fn a_truncated_batch_is_written_again() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    (0..8).for_each(|batch| _ = send(&mut log, 0, batch * 2).unwrap());
    log.truncate_to(Offset(4)).unwrap();
    assert_eq!(send(&mut log, 0, 14), OUT_OF_ORDER);
    assert_eq!(send(&mut log, 0, 0), Ok(0));
    assert_eq!((send(&mut log, 0, 4), log.end_offset()), (Ok(4), Offset(6)));
}

#[test]
fn a_producer_expires_by_the_brokers_clock_across_a_restart() {
    let producer_expiry = Duration::from_millis(100);
    let disk = Disk::new(LogConfig { producer_expiry, ..segments_of(1000) });
    let mut log = disk.open();
    log.append(produced_by(record_at(0), 7, 0, 0), LeaderEpoch(0), 5000).unwrap();
    stop(log);

    let mut log = disk.open();
    log.apply_retention(5100).unwrap();
    assert_eq!(send(&mut log, 0, 50), OUT_OF_ORDER);
    log.apply_retention(5101).unwrap();
    assert_eq!(send(&mut log, 0, 50), Ok(1));
}

fn known(log: &Log) -> Vec<i64> {
    log.producers().active().map(|producer| producer.id.0).collect()
}

#[test]
fn every_replica_forgets_the_same_longest_silent_producer() {
    let config = LogConfig { max_producers: 3, ..segments_of(300) };
    let [disk, other] = [(); 2].map(|()| Disk::new(config.clone()));
    let mut log = disk.open();
    for (id, sequence) in [(1, 0), (2, 0), (3, 0), (1, 1), (4, 0)] {
        append(&mut log, produced_by(record_at(0), id, 0, sequence)).unwrap();
    }
    assert_eq!(known(&log), [3, 1, 4]);
    let mut follower = other.open();
    follower.append_replicated(concat(&read_all(&mut log)), 99).unwrap();
    assert_eq!(known(&follower), [3, 1, 4]);

    drop(follower);
    assert_eq!(known(&other.open()), [3, 1, 4]);
    stop(log);
    let mut log = disk.open();
    assert_eq!(known(&log), [3, 1, 4]);
    log.truncate_to(Offset(4)).unwrap();
    assert_eq!(known(&log), [2, 3, 1]);
}
