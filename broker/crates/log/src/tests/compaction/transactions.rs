//! Compaction among open, aborted and committed transactions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Under protocol v2, where a producer's batches are remembered only until its next marker.
fn write(log: &mut Log, id: i64, words: &str) -> Batch {
    let known = log.producers().active().find(|known| known.id.0 == id);
    let (epoch, sequence) = known.map_or((0, 0), |it| (it.epoch.0, it.last_sequence + 1));
    let batch = match words {
        "commit" | "abort" => marker(id, epoch + 1, words == "commit").to_batch(0),
        _ => in_transaction(produced_by(keyed(BatchBuilder::new(0), words), id, epoch, sequence)),
    };
    let appended = append(log, batch.clone()).unwrap();
    placed(batch, appended.base_offset.0, 0)
}

/// The records, and the markers as `7:commit`.
fn contents(log: &mut Log) -> String {
    let words = read_all(log).into_iter().flat_map(|batch| match batch.marker() {
        Some(Marker { commits, .. }) => {
            vec![format!(
                "{}:{}",
                batch.header.base_offset,
                if commits { "commit" } else { "abort" }
            )]
        }
        None => {
            Vec::from_iter(entries_of(vec![batch]).iter().map(|it| format!("{}:{}", it.0, it.1)))
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_open_transaction_holds_compaction_back_and_an_aborted_record_replaces_nothing() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "a=2"]);
    write(&mut log, 7, "a b=1");
    add_segment(&mut log, 0, &["c=1", "c=2"]);
    assert_eq!(clean(&mut log, BUFFER_BYTES, 0)[0].until, Offset(2));

    write(&mut log, 7, "abort");
    assert_eq!(clean(&mut log, BUFFER_BYTES, 0), [], "the marker is not committed");
    log.set_high_watermark(log.end_offset());
    clean(&mut log, BUFFER_BYTES, 0);
    assert_eq!(contents(&mut log), "1:a 5:c 6:abort");
}

#[test]
fn a_marker_goes_a_horizon_after_its_records_and_only_while_all_replicas_are_in_sync() {
    let disk = Disk::new(compacting(1000, eager()));
    let mut log = disk.open();
    for words in ["a=1", "commit", "b=1", "abort", "c=1", "commit", "a=2", "commit"] {
        write(&mut log, 7, words);
    }
    add_segment(&mut log, 0, &["a=3"]);
    clean(&mut log, BUFFER_BYTES, 0);
    clean(&mut log, BUFFER_BYTES, DELETE_RETENTION_MS - 1);
    let with_markers = "1:commit 3:abort 4:c 5:commit 7:commit 8:a";
    assert_eq!(contents(&mut log), with_markers);

    log.hold_tombstones(true);
    clean(&mut log, BUFFER_BYTES, DELETE_RETENTION_MS);
    assert_eq!(contents(&mut log), with_markers);
    log.hold_tombstones(false);
    clean(&mut log, BUFFER_BYTES, DELETE_RETENTION_MS);
    assert_eq!(contents(&mut log), "4:c 5:commit 7:commit 8:a", "the last one fences");
}

#[test]
fn a_marker_stays_while_a_snapshot_has_its_transaction_open() {
    let disk = Disk::new(compacting(400, eager()));
    let mut log = disk.open();
    let large = |key: &str| format!("{key}={}", key.repeat(200));
    write(&mut log, 7, "a=1");
    add_segment(&mut log, 0, &[&large("p")]);
    write(&mut log, 7, "abort");
    add_segment(&mut log, 0, &[&large("q")]);
    write(&mut log, 7, "commit");
    add_segment(&mut log, 0, &[&large("r")]);
    for now_ms in [0, DELETE_RETENTION_MS] {
        clean(&mut log, BUFFER_BYTES, now_ms);
    }
    log.truncate_to(Offset(4)).unwrap();
    assert_eq!(contents(&mut log), "1:p 2:abort 3:q");
    log.truncate_to(Offset(3)).unwrap();
    assert_eq!(log.last_stable_offset(), Offset(3));
}

#[derive(Clone, Debug)]
enum Step {
    Write(i64, String),
    Plain(String),
    Seal,
    Commit,
    /// With room for so many bytes of keys, and a power cut at that change to the disk.
    Compact(usize, Option<u64>),
    Refill,
}

fn step() -> impl Strategy<Value = Step> {
    let words = || "[a-f](=[0-9]{1,40})?( [a-f]=[0-9])?";
    let buffer_bytes = prop::sample::select(&[100, BUFFER_BYTES]);
    prop_oneof![
        8 => (0..3i64, words()).prop_map(|(id, words)| Step::Write(id, words)),
        10 => (0..3i64, "commit|abort").prop_map(|(id, words)| Step::Write(id, words)),
        3 => words().prop_map(Step::Plain),
        3 => Just(Step::Seal),
        2 => Just(Step::Commit),
        5 => (buffer_bytes, prop::option::of(0..40u64)).prop_map(|(a, b)| Step::Compact(a, b)),
        1 => Just(Step::Refill),
    ]
}

/// A consumer of committed records gets only such records, and the same table as from all of them.
fn assert_means_the_same(log: &mut Log, written: &[Batch]) {
    let stable = stable_end_of(written, log.high_watermark()).min(log.high_watermark());
    assert_eq!(log.last_stable_offset(), stable);
    let expected = entries_of(committed_of(written, Offset(0), stable));
    for max_bytes in [0, usize::MAX] {
        let found = entries_of(read_committed(log, Offset(0), max_bytes));
        assert!(found.iter().all(|entry| expected.contains(entry)), "{found:?}");
        assert_eq!(table(&found), table(&expected));
    }
}

fn run(segment_bytes: u64, steps: &[Step]) {
    let config = compacting(segment_bytes, eager());
    let mut disk = Disk::in_memory(config.clone());
    let (mut log, mut written, mut now_ms) = (disk.open(), Vec::new(), 0);
    for step in steps {
        let high_watermark = log.high_watermark();
        match *step {
            Step::Write(id, ref words) => written.push(write(&mut log, id, words)),
            Step::Plain(ref words) => {
                let batch = placed(keyed(BatchBuilder::new(0), words), log.end_offset().0, 0);
                append(&mut log, batch.clone()).unwrap();
                written.push(batch);
            }
            Step::Seal if disk.bases().last() < Some(&log.end_offset().0) => seal(&mut log),
            Step::Seal | Step::Commit => log.set_high_watermark(log.end_offset()),
            Step::Compact(buffer_bytes, crash) => {
                now_ms += DELETE_RETENTION_MS / 2;
                flush(&mut log, FlushScope::All);
                let failing = crash.map_or(0..0, |point| point..u64::MAX);
                let (passed, crashed) =
                    faults::inject(failing, || compact(&mut log, buffer_bytes, now_ms));
                if crashed {
                    drop(log);
                    faults::cut_power_out_of_order(&disk.folder(), now_ms as u64);
                    log = disk.open();
                    log.set_high_watermark(high_watermark);
                } else {
                    passed.unwrap();
                }
            }
            Step::Refill => {
                let other = Disk::in_memory(config.clone());
                let mut copy = other.open();
                for batch in read_all(&mut log) {
                    copy.append_replicated(batch.to_bytes(), 0).unwrap();
                }
                copy.set_high_watermark(high_watermark);
                assert!(copy.producers().active().eq(log.producers().active()));
                (log, disk) = (copy, other);
            }
        }
        assert_means_the_same(&mut log, &written);
    }

    (0..3).for_each(|id| written.push(write(&mut log, id, "abort")));
    seal(&mut log);
    for _ in 0..2 {
        now_ms += DELETE_RETENTION_MS;
        clean(&mut log, BUFFER_BYTES, now_ms);
    }
    assert_means_the_same(&mut log, &written);
    let records = read_all(&mut log).into_iter().filter(|batch| !batch.header.is_control());
    let records = entries_of(records.collect());
    assert_eq!(records.len(), table(&records).len(), "one record is left of each key");
    assert_eq!(records, entries_of(read_committed(&mut log, Offset(0), 0)), "none is aborted");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(890),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn compaction_never_changes_what_committed_transactions_mean(
        segment_bytes in 300..3000u64,
        steps in prop::collection::vec(step(), 1..100),
    ) {
        run(segment_bytes, &steps);
    }
}
