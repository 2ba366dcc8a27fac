//! Random histories, compared step by step with a naive compactor.

use std::collections::BTreeSet;

use klamm_wire::batch::Compression;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PRODUCERS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    /// Each record is a key, and the length of its value.
    Append {
        records: Vec<(u8, Option<usize>)>,
        producer: Option<usize>,
        codec: Compression,
    },
    NewEpoch,
    /// Up to this many offsets before the end.
    Commit(i64),
    Truncate(i64),
    Wait(i64),
    /// The first pass may end in a power cut, at that one of its changes to the disk.
    Compact {
        buffer_bytes: usize,
        crash_at: Option<u64>,
    },
    Restart {
        cleanly: bool,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let records = prop::collection::vec((0..12u8, prop::option::weighted(0.8, 0..200usize)), 1..6);
    let codecs = prop::sample::select(&[Compression::None, Compression::Snappy, Compression::Zstd]);
    let compaction = (prop_oneof![100..200usize, Just(BUFFER_BYTES)], prop::option::of(0..40u64));
    prop_oneof![
        40 => (records, prop::option::of(0..PRODUCERS), codecs)
            .prop_map(|(records, producer, codec)| Step::Append { records, producer, codec }),
        3 => Just(Step::NewEpoch),
        10 => (0..10i64).prop_map(Step::Commit),
        2 => prop_oneof![0..5i64, 0..50i64].prop_map(Step::Truncate),
        5 => (0..2 * DELETE_RETENTION_MS).prop_map(Step::Wait),
        10 => compaction.prop_map(|(buffer_bytes, crash_at)| Step::Compact { buffer_bytes, crash_at }),
        3 => any::<bool>().prop_map(|cleanly| Step::Restart { cleanly }),
    ]
}

struct Stored {
    entry: Entry,
    timestamp: i64,
    horizon_ms: Option<i64>,
}

#[derive(Default)]
struct Model {
    records: Vec<Stored>,
    committed: i64,
    epoch: i32,
    now_ms: i64,
}

impl Model {
    fn entries(&self) -> Vec<Entry> {
        self.records.iter().map(|record| record.entry.clone()).collect()
    }

    fn append(
        &mut self,
        log: &mut Log,
        records: &[(u8, Option<usize>)],
        mut builder: BatchBuilder,
    ) {
        for (offset, &(key, value_bytes)) in (log.end_offset().0..).zip(records) {
            let (key, value) = (key.to_string(), value_bytes.map(|bytes| "v".repeat(bytes)));
            builder.push(Some(key.as_bytes()), value.as_deref().map(str::as_bytes));
            let entry = (offset, key, value);
            self.records.push(Stored { entry, timestamp: self.now_ms, horizon_ms: None });
        }
        assert!(!log.append(builder.finish(), LeaderEpoch(self.epoch), 0).unwrap().duplicate);
    }

    fn drop_replaced(&mut self, until: i64) {
        let below = Vec::from_iter(self.entries().into_iter().filter(|entry| entry.0 < until));
        self.records.retain(|Stored { entry: (offset, key, _), .. }| {
            !below.iter().any(|other| other.1 == *key && other.0 > *offset)
        });
    }

    fn age_tombstones(&mut self, until: i64) {
        let now_ms = self.now_ms;
        self.records.retain_mut(|Stored { entry: (offset, _, value), horizon_ms, .. }| {
            *offset >= until
                || value.is_some()
                || *horizon_ms.get_or_insert(now_ms + DELETE_RETENTION_MS) > now_ms
        });
    }

    fn assert_matches(&self, log: &mut Log) {
        assert_eq!(entries(log), self.entries());
        let place = |found: crate::TimestampedOffset| (found.offset.0, found.timestamp);
        let records = || self.records.iter().map(|record| (record.entry.0, record.timestamp));
        let first = records().find(|&(_, ms)| ms >= self.now_ms / 2);
        assert_eq!(log.offset_for_timestamp(self.now_ms / 2).unwrap().map(place), first);
        let greatest = records().min_by_key(|&(_, ms)| -ms);
        assert_eq!(log.max_timestamp(log.end_offset()).unwrap().map(place), greatest);
    }
}

/// A new follower, which knows nothing of compaction, must end up with the same log and state.
fn assert_copies(log: &mut Log, epochs: i32, compares_producers: bool) {
    let disk = Disk::in_memory(segments_of(2000));
    let mut copy = disk.open();
    while copy.end_offset() < log.end_offset() {
        let records = read(log, copy.end_offset().0, i64::MAX, 500, true);
        assert!(!records.is_empty(), "a reader is stuck at {}", copy.end_offset());
        copy.append_replicated(records, 0).unwrap();
    }
    drop(copy);
    let mut copy = disk.open();
    assert_eq!((read_all(&mut copy), copy.end()), (read_all(log), log.end()));
    for epoch in (0..=epochs).map(LeaderEpoch) {
        assert_eq!(copy.end_of_epoch(epoch), log.end_of_epoch(epoch));
    }
    if compares_producers {
        assert!(copy.producers().active().eq(log.producers().active()));
        let [ours, theirs] =
            [&copy, log].map(|it| BTreeSet::from_iter(it.producers().batch_offsets()));
        assert_eq!(ours, theirs);
    }
}

fn run(segment_bytes: u64, steps: &[Step]) {
    let disk = Disk::in_memory(LogConfig {
        index_interval_bytes: 200,
        ..compacting(segment_bytes, eager())
    });
    let (mut log, mut model) = (disk.open(), Model::default());
    let mut was_truncated = false;
    for step in steps {
        match *step {
            Step::Append { ref records, producer, codec } => {
                model.now_ms += 1;
                let mut builder = BatchBuilder::new(model.now_ms).compression(codec);
                if let Some(id) = producer.map(|id| ProducerId(id as i64)) {
                    let known = log.producers().active().find(|known| known.id == id);
                    let sequence = known.map_or(0, |known| known.last_sequence + 1);
                    builder = builder.producer(id, ProducerEpoch(0), sequence);
                }
                model.append(&mut log, records, builder);
            }
            Step::NewEpoch => model.epoch += 1,
            Step::Commit(short) => {
                model.committed = model.committed.max(log.end_offset().0 - short)
            }
            Step::Truncate(short) => {
                let offset = (log.end_offset().0 - short).max(0);
                log.truncate_to(Offset(offset)).unwrap();
                let end = log.end_offset().0;
                assert!(end <= offset);
                model.records.retain(|record| record.entry.0 < end);
                // It brings back batches for a producer to retry, which may be compacted away.
                was_truncated |= short > 0;
                (model.committed, model.epoch) = (model.committed.min(end), model.epoch + 1);
            }
            Step::Wait(ms) => model.now_ms += ms,
            Step::Compact { buffer_bytes, crash_at } => {
                flush(&mut log, FlushScope::All);
                let until =
                    disk.bases().into_iter().rfind(|&base| base <= model.committed).unwrap();
                let mut has_run = false;
                if let Some(point) = crash_at {
                    let pass = || compact(&mut log, buffer_bytes, model.now_ms);
                    let (outcome, crashed) = faults::inject(point..u64::MAX, pass);
                    has_run = crashed || outcome.unwrap().is_some();
                    drop(log);
                    faults::cut_power_out_of_order(&disk.folder(), point);
                    log = disk.open();
                    assert_eq!(table(&entries(&mut log)), table(&model.entries()));
                    flush(&mut log, FlushScope::All);
                    log.set_high_watermark(Offset(model.committed));
                }
                has_run |= !clean(&mut log, buffer_bytes, model.now_ms).is_empty();
                model.drop_replaced(until);
                if has_run {
                    model.age_tombstones(until);
                }
                assert_tidy(&disk);
            }
            Step::Restart { cleanly } => {
                if cleanly {
                    flush(&mut log, FlushScope::Final);
                }
                drop(log);
                log = disk.open();
            }
        }
        log.set_high_watermark(Offset(model.committed));
        if !matches!(step, Step::Append { .. } | Step::Commit(_) | Step::Wait(_)) {
            model.assert_matches(&mut log);
        }
    }
    model.assert_matches(&mut log);
    assert_copies(&mut log, model.epoch, !was_truncated);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_compacted_log_holds_what_a_naive_compactor_leaves(
        segment_bytes in 1200..3000u64,
        steps in prop::collection::vec(step(), 1..150),
    ) {
        run(segment_bytes, &steps);
    }
}
