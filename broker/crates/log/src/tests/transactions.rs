//! The rules of transactions, and their state across crashes and damage.

use klamm_wire::ErrorCode;

use super::*;

/// Appends one record of 100 bytes to the producer's transaction.
fn send(log: &mut Log, id: i64, epoch: i16, sequence: i32) -> Result<i64, ErrorCode> {
    outcome(append(log, in_transaction(produced_by(record_at(0), id, epoch, sequence))))
}

fn end(log: &mut Log, marker: Marker) -> Result<i64, ErrorCode> {
    outcome(append(log, marker.to_batch(0)))
}

fn outcome(appended: Result<Appended, LogError>) -> Result<i64, ErrorCode> {
    appended.map(|appended| appended.base_offset.0).map_err(|error| error.code())
}

fn stable_at(log: &mut Log, high_watermark: i64) -> i64 {
    log.set_high_watermark(Offset(high_watermark));
    log.last_stable_offset().0
}

fn committed(log: &mut Log) -> Vec<i64> {
    log.set_high_watermark(log.end_offset());
    let batches = read_committed(log, log.start_offset(), usize::MAX);
    batches.iter().map(|batch| batch.header.base_offset.0).collect()
}

#[test]
fn a_marker_is_as_kafka_writes_it() {
    let marker = Marker { coordinator_epoch: 9, ..marker(7, 3, true) };
    let batch = marker.to_batch(0);
    assert_eq!(batch.body[..], [32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0, 9, 0]);
    assert_eq!((batch.header.attributes, batch.header.base_sequence), (0x30, -1));
    assert_eq!(batch.marker(), Some(marker));
}

#[test]
fn a_transaction_is_stable_only_once_its_marker_is_committed() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    fill(&mut log, 1);
    send(&mut log, 7, 0, 0).unwrap();
    send(&mut log, 8, 0, 0).unwrap();
    end(&mut log, marker(7, 0, true)).unwrap();
    assert_eq!(stable_at(&mut log, 3), 1);
    stop(log);

    let mut log = disk.open();
    assert_eq!([3, 4].map(|at| stable_at(&mut log, at)), [1, 2]);
    end(&mut log, marker(8, 0, false)).unwrap();
    assert_eq!([4, 5].map(|at| stable_at(&mut log, at)), [2, 5]);
}

#[test]
fn markers_fence_producers_and_coordinators_and_may_be_repeated() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    let from = |coordinator_epoch, epoch| Marker { coordinator_epoch, ..marker(7, epoch, false) };
    assert_eq!(send(&mut log, 7, 1, 0), Ok(0));
    let plain = append(&mut log, produced_by(record_at(0), 7, 1, 1));
    assert_eq!(outcome(plain), Err(ErrorCode::INVALID_TXN_STATE));
    assert_eq!(end(&mut log, from(5, 0)), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!([(); 2].map(|()| end(&mut log, from(5, 1))), [Ok(1), Ok(2)]);
    assert_eq!(send(&mut log, 7, 1, 1), Ok(3), "sequences go on within an epoch");
    stop(log);

    let mut log = disk.open();
    assert_eq!(end(&mut log, from(4, 1)), Err(ErrorCode::TRANSACTION_COORDINATOR_FENCED));
    assert_eq!(end(&mut log, from(6, 2)), Ok(4));
    assert_eq!(send(&mut log, 7, 1, 2), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(send(&mut log, 7, 2, 2), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(send(&mut log, 7, 2, 0), Ok(5));
}

#[test]
fn open_transactions_are_never_forgotten_and_further_ones_are_refused() {
    let producer_expiry = Duration::ZERO;
    let disk = Disk::new(LogConfig { max_producers: 2, producer_expiry, ..segments_of(1000) });
    let mut log = disk.open();
    assert_eq!([1, 2].map(|id| send(&mut log, id, 0, 0)), [Ok(0), Ok(1)]);
    assert_eq!(send(&mut log, 3, 0, 0), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    (4..8).for_each(|id| _ = append(&mut log, produced_by(record_at(0), id, 0, 0)).unwrap());
    let known = |log: &Log| Vec::from_iter(log.producers().active().map(|it| it.id.0));
    assert_eq!(known(&log), [6, 7, 1, 2]);
    assert_eq!(send(&mut log, 1, 0, 1), Ok(6));

    assert_eq!(end(&mut log, marker(1, 0, true)), Ok(7));
    log.apply_retention(1).unwrap();
    assert_eq!(known(&log), [2]);
    let has_ended = |at| log.producers().may_have_ended_since(ProducerId(1), Offset(at));
    assert_eq!([7, 8].map(has_ended), [true, false], "a forgotten marker still counts");

    log.truncate_to(Offset(7)).unwrap();
    assert_eq!(stable_at(&mut log, 7), 0, "the forgotten producer's transaction is open again");
}

#[test]
fn retention_stops_at_an_open_transaction_unless_its_records_were_deleted() {
    let disk = Disk::new(LogConfig { retention: Some(Duration::ZERO), ..segments_of(200) });
    let mut log = disk.open();
    fill(&mut log, 2);
    (0..4).for_each(|sequence| _ = send(&mut log, 7, 0, sequence).unwrap());
    log.set_high_watermark(Offset(6));
    log.apply_retention(1000).unwrap();
    assert_eq!(disk.bases(), [2, 4]);

    log.advance_start(Offset(5)).unwrap();
    log.apply_retention(1000).unwrap();
    assert_eq!((disk.bases(), log.last_stable_offset()), (vec![4], Offset(5)));
    end(&mut log, marker(7, 0, false)).unwrap();
    fill(&mut log, 1);
    assert_eq!(committed(&mut log), [7]);
}

#[test]
fn aborted_transactions_count_towards_the_size_of_an_index() {
    let disk = Disk::new(LogConfig { index_bytes: 240, ..segments_of(1 << 20) });
    let mut log = disk.open();
    for sequence in 0..20 {
        send(&mut log, 7, 0, sequence).unwrap();
        end(&mut log, marker(7, 0, false)).unwrap();
    }
    assert_eq!(log.segment_count(), 3);
    assert_eq!(committed(&mut log), [0; 0]);
}

/// Transactions of two producers across segments that have index files, the last ones unflushed.
fn interleaved() -> (Disk, Log, Vec<Batch>) {
    let disk = Disk::in_memory(segments_of(10_000));
    let mut log = disk.open();
    let mut sequences = [0; 2];
    for (step, letter) in "aababAbaBbab-aabBaAb".chars().enumerate() {
        let id = i64::from(letter.eq_ignore_ascii_case(&'b'));
        let batch = match letter {
            'A' | 'B' => marker(id, 0, step >= 16).to_batch(0),
            '-' => marker(0, 0, true).to_batch(0),
            _ => {
                sequences[id as usize] += 1;
                in_transaction(produced_by(batch_at(&[0], 3000), id, 0, sequences[id as usize]))
            }
        };
        append(&mut log, batch).unwrap();
        if step == 13 {
            flush(&mut log, FlushScope::Final);
        }
    }
    log.set_high_watermark(log.end_offset());
    let batches = read_all(&mut log);
    (disk, log, batches)
}

fn assert_reads_like(log: &mut Log, batches: &[Batch]) {
    let (start, end) = (log.start_offset(), log.end_offset());
    let batches = &batches[..end.0 as usize];
    log.set_high_watermark(end);
    let stable = stable_end_of(batches, end).max(start);
    assert_eq!(log.last_stable_offset(), stable);
    assert!(read_committed(log, start, 0) == committed_of(batches, start, stable));
}

#[test]
fn a_crash_at_any_point_leaves_transactions_as_the_batches_say() {
    type Operation = fn(&mut Log) -> Result<(), LogError>;
    let operations: [Operation; 3] = [
        |log| log.truncate_to(Offset(8)),
        |log| try_flush(log, FlushScope::Final),
        |log| log.advance_start(Offset(4)).and_then(|()| log.apply_retention(0)).map(drop),
    ];
    for operation in operations {
        for point in 0.. {
            let (disk, mut log, batches) = interleaved();
            let (_, crashed) = faults::inject(point..u64::MAX, || operation(&mut log));
            drop(log);
            faults::cut_power(&disk.folder(), point);
            assert_reads_like(&mut disk.open(), &batches);
            if !crashed {
                break;
            }
        }
    }
}

#[test]
fn lost_and_damaged_indexes_are_rebuilt() {
    let (disk, log, batches) = interleaved();
    stop(log);
    let indexes = disk.files("sparse");
    assert!(indexes.len() >= 3);
    assert_reads_like(&mut disk.open(), &batches);
    fs::remove_file(&indexes[0]).unwrap();
    flip_byte(&indexes[1], 100);
    assert_reads_like(&mut disk.open(), &batches);
}

#[test]
fn a_reader_is_not_told_the_fate_of_a_truncated_marker() {
    let (_disk, mut log, _) = interleaved();
    assert_eq!(committed(&mut log)[0], 7);
    log.truncate_to(Offset(5)).unwrap();
    [0, 1].into_iter().for_each(|id| _ = end(&mut log, marker(id, 0, true)).unwrap());
    assert_eq!(committed(&mut log), [0, 1, 2, 3, 4]);
}

#[test]
fn a_damaged_marker_fails_the_reads_that_depend_on_it() {
    let disk = Disk::new(segments_of(200));
    let mut log = disk.open();
    fill(&mut log, 1);
    send(&mut log, 7, 0, 0).unwrap();
    end(&mut log, marker(7, 0, false)).unwrap();
    stop(log);
    flip_byte(&disk.files("log")[1], 69);

    let mut log = disk.open();
    assert_eq!(log.aborted_between(Offset(0), Offset(1)).unwrap(), []);
    let refused = log.aborted_between(Offset(0), Offset(2)).unwrap_err();
    assert_eq!(refused.code(), ErrorCode::CORRUPT_MESSAGE);
}

#[test]
fn the_times_of_unread_records_are_found_past_markers_and_below_the_high_watermark() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    let markers = |log: &mut Log, count| {
        (0..count).for_each(|_| _ = append(log, marker(7, 0, true).to_batch(9000)).unwrap());
    };
    append(&mut log, record_at(100)).unwrap();
    markers(&mut log, 70);
    append(&mut log, record_at(200)).unwrap();
    markers(&mut log, 20);
    append(&mut log, record_at(300)).unwrap();
    stop(log);

    let mut log = disk.open();
    log.set_high_watermark(Offset(92));
    let found = [0, 1, 65, 72, 92].map(|from| log.next_record_time(Offset(from)).unwrap());
    let expected = [(0, Some(100)), (65, None), (71, Some(200)), (92, None), (92, None)];
    assert_eq!(found.map(|(reached, time)| (reached.0, time)), expected);
    assert_eq!(log.last_record_time().unwrap(), Some(200));
    log.set_high_watermark(Offset(93));
    assert_eq!(log.last_record_time().unwrap(), Some(300));
}
