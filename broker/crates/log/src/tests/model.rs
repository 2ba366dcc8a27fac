//! Random histories, compared step by step with a list of batches.

use std::ops::ControlFlow;

use klamm_wire::{EpochEnd, ErrorCode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Flush;

const RETENTION_MS: i64 = 300;
const RETENTION_BYTES: usize = 60_000;
const PRODUCERS: i64 = 3;
/// Further producers, which write only in transactions.
const TRANSACTIONAL: std::ops::Range<i64> = 10..13;

#[derive(Clone, Debug)]
struct Draft {
    timestamps: Vec<i64>,
    value_bytes: usize,
    producer: Option<i64>,
    bumps_producer_epoch: bool,
    /// In place of the records: whether their transaction commits.
    ending: Option<bool>,
    /// Offsets skipped before the batch and at its end, when it is replicated.
    gaps: (i64, i32),
}

/// A `u8` picks an offset, from just below the start (0) to just past the end (255).
#[derive(Clone, Debug)]
enum Step {
    Append(Draft),
    Replicate(Vec<Draft>),
    NewEpoch,
    Commit(u8),
    AdvanceStart(u8),
    Truncate(u8),
    RestartAt(u8),
    Retain,
    Read { from: u8, until: u8, max_bytes: usize, at_least_one: bool },
    LookUp { age_ms: i64, until: u8 },
    Flush(FlushScope),
    PlanFlush(FlushScope),
    RunPlannedFlush { newest: bool },
    Stop,
    Kill,
    CutPower(u64),
}

fn draft() -> impl Strategy<Value = Draft> {
    let timestamps = prop::collection::vec(0..60i64, 1..4);
    let value_bytes = prop_oneof![0..50usize, 0..3000usize];
    let ending = prop::option::of(any::<bool>());
    let writer = prop_oneof![
        (prop::option::of(0..PRODUCERS), Just(None)),
        (TRANSACTIONAL.prop_map(Some), ending),
    ];
    (timestamps, value_bytes, writer, prop::bool::weighted(0.1), (0..3i64, 0..3i32)).prop_map(
        |(timestamps, value_bytes, (producer, ending), bumps_producer_epoch, gaps)| Draft {
            timestamps,
            value_bytes,
            producer,
            bumps_producer_epoch,
            ending,
            gaps,
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let scope = || prop::sample::select(&[FlushScope::Rolled, FlushScope::All, FlushScope::Final]);
    let read = (any::<u8>(), any::<u8>(), 0..9000usize, any::<bool>());
    prop_oneof![
        30 => draft().prop_map(Step::Append),
        15 => prop::collection::vec(draft(), 1..6).prop_map(Step::Replicate),
        6 => Just(Step::NewEpoch),
        8 => any::<u8>().prop_map(Step::Commit),
        2 => any::<u8>().prop_map(Step::AdvanceStart),
        6 => prop_oneof![any::<u8>(), 200..=255u8].prop_map(Step::Truncate),
        1 => any::<u8>().prop_map(Step::RestartAt),
        8 => Just(Step::Retain),
        15 => read.prop_map(|(from, until, max_bytes, at_least_one)| {
            Step::Read { from, until, max_bytes, at_least_one }
        }),
        8 => (-60..400i64, any::<u8>()).prop_map(|(age_ms, until)| Step::LookUp { age_ms, until }),
        4 => scope().prop_map(Step::Flush),
        5 => scope().prop_map(Step::PlanFlush),
        5 => any::<bool>().prop_map(|newest| Step::RunPlannedFlush { newest }),
        3 => Just(Step::Stop),
        3 => Just(Step::Kill),
        4 => any::<u64>().prop_map(Step::CutPower),
    ]
}

/// Every batch since the log last began anew, those that retention took included.
#[derive(Default)]
struct Model {
    origin: i64,
    batches: Vec<Batch>,
    start: i64,
    high_watermark: i64,
    /// The highest that the high watermark has been. A log may take what lies below for committed.
    once_committed: i64,
    epoch: i32,
    now_ms: i64,
}

impl Model {
    fn end(&self) -> i64 {
        self.batches.last().map_or(self.origin, |last| last.header.next_offset().0)
    }

    fn pick(&self, fraction: u8) -> i64 {
        (self.start - 1 + (self.end() - self.start + 3) * i64::from(fraction) / 256).max(0)
    }

    /// The batches that end after `from`, and at or before `until`.
    fn between(&self, from: i64, until: i64) -> impl Iterator<Item = &Batch> {
        self.batches
            .iter()
            .filter(move |it| (from + 1..=until).contains(&it.header.next_offset().0))
    }

    fn size_bytes(&self, from: i64, until: i64) -> usize {
        self.between(from, until).map(|batch| batch.header.size_bytes()).sum()
    }

    fn records(&self, until: i64) -> Vec<(i64, i64)> {
        let mut records = Vec::new();
        for batch in self.between(self.start, until) {
            let visited = batch.for_each_record(|record| {
                records.push((record.offset.0, record.timestamp));
                ControlFlow::Continue(())
            });
            visited.unwrap();
        }
        records.retain(|&(offset, _)| offset >= self.start);
        records
    }

    /// A producer's batches, newest first.
    fn by(&self, producer: i64) -> impl Iterator<Item = &Batch> {
        self.batches.iter().rev().filter(move |it| it.header.producer_id.0 == producer)
    }

    fn write(&mut self, draft: &Draft, (gap, trailing_gap): (i64, i32)) -> Batch {
        self.now_ms += 10;
        let timestamps: Vec<_> = draft.timestamps.iter().map(|ms| self.now_ms + ms).collect();
        let mut batch = batch_at(&timestamps, draft.value_bytes);
        batch.header.last_offset_delta += trailing_gap;
        if let Some(producer) = draft.producer {
            let (epoch, sequence) = match self.by(producer).next().map(|last| last.header) {
                Some(last) if draft.bumps_producer_epoch => (last.producer_epoch.0 + 1, 0),
                Some(last) => {
                    let of_epoch = self
                        .by(producer)
                        .take_while(|it| it.header.producer_epoch == last.producer_epoch);
                    let mut sequences = of_epoch.map(|it| it.header.last_sequence());
                    let sequence = sequences.find(|&it| it >= 0).map_or(0, |it| it.wrapping_add(1));
                    (last.producer_epoch.0, sequence)
                }
                None => (0, i32::MAX - 4),
            };
            batch = produced_by(batch, producer, epoch, sequence & i32::MAX);
            if TRANSACTIONAL.contains(&producer) {
                batch = match draft.ending {
                    Some(commits) => marker(producer, epoch, commits).to_batch(self.now_ms),
                    None => in_transaction(batch),
                };
            }
        }
        let batch = placed(sealed(batch), self.end() + gap, self.epoch);
        self.batches.push(batch.clone());
        batch
    }

    fn truncate_to(&mut self, offset: i64) {
        self.batches.retain(|batch| batch.header.next_offset().0 <= offset);
        self.start = self.start.min(self.end());
        self.high_watermark = self.high_watermark.min(self.end());
        self.once_committed = self.once_committed.min(self.end());
    }

    fn restart_at(&mut self, offset: i64) {
        self.batches.clear();
        self.once_committed = offset;
        (self.origin, self.start, self.high_watermark) = (offset, offset, offset);
    }

    fn last_stable(&self, committed: i64) -> i64 {
        stable_end_of(&self.batches, Offset(committed)).0.min(self.high_watermark).max(self.start)
    }

    fn retain(&mut self, bases: &[i64], last_stable: i64) {
        let mut start = self.start;
        for (&base, end) in bases.iter().zip(bases.iter().skip(1).copied().chain([self.end()])) {
            let newest = self.between(base, end).map(|batch| batch.header.max_timestamp).max();
            let is_expired = end <= self.start
                || self.size_bytes(end, i64::MAX) >= RETENTION_BYTES
                || newest.is_some_and(|newest| self.now_ms - newest > RETENTION_MS);
            if end > last_stable || !is_expired {
                break;
            }
            start = start.max(end);
        }
        self.start = start;
    }

    fn assert_matches(&self, log: &mut Log, first_base: i64) {
        let bounds = (log.start_offset().0, log.high_watermark().0, log.end_offset().0);
        assert_eq!(bounds, (self.start, self.high_watermark, self.end()));
        assert_eq!(log.size_bytes(), self.size_bytes(first_base, i64::MAX) as u64);
        let stable = self.last_stable(self.high_watermark)..=self.last_stable(self.once_committed);
        assert!(stable.contains(&log.last_stable_offset().0), "{stable:?}");
        let last_epoch = self.batches.last().map(|last| last.header.leader_epoch);
        assert_eq!(log.end().epoch, last_epoch.unwrap_or_default());

        for header in self.between(self.start, i64::MAX).map(|batch| batch.header) {
            let epoch = header.leader_epoch;
            let next = self.batches.iter().find(|batch| batch.header.leader_epoch > epoch);
            let offset = next.map_or(Offset(self.end()), |next| next.header.base_offset);
            assert_eq!(log.end_of_epoch(epoch), Some(EpochEnd { epoch, offset }));
            assert_eq!(log.epoch_at(header.last_offset()), epoch);
        }

        for producer in 0..PRODUCERS {
            let epoch = self.by(producer).next().map(|last| last.header.producer_epoch);
            for (age, batch) in self.by(producer).enumerate().take(6) {
                let retry = append(log, batch.clone()).map(|it| (it.base_offset, it.duplicate));
                let expected = match age {
                    _ if Some(batch.header.producer_epoch) != epoch => {
                        Err(ErrorCode::INVALID_PRODUCER_EPOCH)
                    }
                    0..5 => Ok((batch.header.base_offset, true)),
                    _ => Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER),
                };
                assert_eq!(retry.map_err(|error| error.code()), expected);
            }
        }
    }
}

fn check_read(model: &Model, log: &mut Log, bases: &[i64], step: &Step) {
    let &Step::Read { from, until, max_bytes, at_least_one } = step else { return };
    let (from, until) = (model.pick(from), model.pick(until));
    if !(model.start..=model.end()).contains(&from) {
        let refused = log.read(Offset(from), Offset(until), max_bytes, at_least_one);
        return assert_eq!(refused.unwrap_err().code(), ErrorCode::OFFSET_OUT_OF_RANGE);
    }
    let expected = committed_of(&model.batches, Offset(from), log.last_stable_offset());
    assert!(read_committed(log, Offset(from), max_bytes) == expected);

    let segment_end = bases.iter().copied().find(|&base| base > from).unwrap_or(i64::MAX);
    let mut size = 0;
    let expected = model.between(from, until.min(segment_end)).take_while(|batch| {
        let is_first = size == 0;
        size += batch.header.size_bytes();
        size <= max_bytes || (is_first && at_least_one)
    });
    assert!(read(log, from, until, max_bytes, at_least_one) == concat(expected));
}

fn check_look_ups(model: &Model, log: &mut Log, timestamp: i64, until: i64) {
    let place = |found: crate::TimestampedOffset| (found.offset.0, found.timestamp);
    let first = model.records(i64::MAX).into_iter().find(|&(_, ms)| ms >= timestamp);
    assert_eq!(log.offset_for_timestamp(timestamp).unwrap().map(place), first);
    let greatest = model.records(until).into_iter().min_by_key(|&(_, ms)| -ms);
    assert_eq!(log.max_timestamp(Offset(until)).unwrap().map(place), greatest);
}

fn run(segment_bytes: u64, index_interval_bytes: usize, steps: &[Step]) {
    let disk = Disk::new(LogConfig {
        index_interval_bytes,
        segment_age: Duration::from_millis(250),
        retention: Some(Duration::from_millis(RETENTION_MS as u64)),
        retention_bytes: Some(RETENTION_BYTES as u64),
        ..segments_of(segment_bytes)
    });
    let mut volume = disk.volume();
    let mut log = disk.open_in(&volume).unwrap();
    let mut model = Model::default();
    let mut planned: Vec<Flush> = Vec::new();

    for step in steps {
        let bases = disk.bases();
        match *step {
            Step::Append(ref draft) => {
                let batch = model.write(draft, (0, 0));
                let appended = log.append(batch.clone(), LeaderEpoch(model.epoch), 0).unwrap();
                assert_eq!(appended.base_offset, batch.header.base_offset);
            }
            Step::Replicate(ref drafts) => {
                let batches: Vec<_> = drafts.iter().map(|it| model.write(it, it.gaps)).collect();
                log.append_replicated(concat(&batches), 0).unwrap();
            }
            Step::NewEpoch => model.epoch += 2,
            Step::Commit(at) => {
                log.set_high_watermark(Offset(model.pick(at)));
                model.high_watermark = model.pick(at).clamp(model.start, model.end());
            }
            Step::AdvanceStart(at) => {
                log.advance_start(Offset(model.pick(at))).unwrap();
                model.start = model.pick(at).clamp(model.start, model.high_watermark);
            }
            Step::Truncate(at) => {
                let offset = model.pick(at);
                log.truncate_to(Offset(offset)).unwrap();
                if offset < bases[0] {
                    model.restart_at(offset)
                } else {
                    model.truncate_to(offset)
                }
                model.epoch += 1;
            }
            Step::RestartAt(at) => {
                log.restart_at(Offset(at.into())).unwrap();
                model.restart_at(at.into());
                model.epoch += 1;
            }
            Step::Retain => {
                model.now_ms += 100;
                model.retain(&bases, log.last_stable_offset().0);
                log.apply_retention(model.now_ms).unwrap();
            }
            Step::Read { .. } => check_read(&model, &mut log, &bases, step),
            Step::LookUp { age_ms, until } => {
                check_look_ups(&model, &mut log, model.now_ms - age_ms, model.pick(until));
            }
            Step::Flush(scope) => {
                flush(&mut log, scope);
                assert!(log.begin_flush(scope).unwrap().is_none());
                assert!(scope == FlushScope::Rolled || log.unflushed_records() == 0);
            }
            Step::PlanFlush(scope) => planned.extend(log.begin_flush(scope).unwrap()),
            Step::RunPlannedFlush { newest } => {
                if !planned.is_empty() {
                    let flush = planned.remove(if newest { planned.len() - 1 } else { 0 });
                    log.finish_flush(flush.run().unwrap());
                }
            }
            Step::Stop | Step::Kill | Step::CutPower(_) => {
                if let Step::Stop = step {
                    flush(&mut log, FlushScope::Final);
                    volume.checkpoint([log.checkpoint()]).unwrap();
                }
                let flushed = model.end() - log.unflushed_records() as i64;
                drop((log, volume, std::mem::take(&mut planned)));
                if let Step::CutPower(seed) = *step {
                    faults::cut_power(&disk.folder(), seed);
                }
                volume = disk.volume();
                log = disk.open_in(&volume).unwrap();

                if let Step::CutPower(_) = step {
                    if disk.bases()[0] < model.origin {
                        // A log that has never flushed a record may vanish as a whole.
                        assert_eq!(flushed, model.origin);
                        model.restart_at(0);
                    } else {
                        assert!(log.end_offset().0 >= flushed);
                        model.truncate_to(log.end_offset().0);
                    }
                    model.epoch += 1;
                }
                if !matches!(step, Step::Stop) {
                    assert!((disk.bases()[0]..=model.start).contains(&log.start_offset().0));
                    model.start = log.start_offset().0;
                    model.high_watermark = log.high_watermark().0;
                }
                let expected = concat(model.between(model.start, i64::MAX));
                assert!(concat(&read_all(&mut log)) == expected);
            }
        }
        model.once_committed = model.once_committed.max(model.high_watermark);
        model.assert_matches(&mut log, disk.bases()[0]);
    }
    assert!(concat(&read_all(&mut log)) == concat(model.between(model.start, i64::MAX)));
    log.set_high_watermark(log.end_offset());
    let expected = committed_of(&model.batches, Offset(model.start), log.last_stable_offset());
    assert!(read_committed(&mut log, Offset(model.start), 0) == expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_log_behaves_like_a_list_of_batches(
        segment_bytes in 10_000..40_000u64,
        index_interval_bytes in 0..5000usize,
        steps in prop::collection::vec(step(), 1..120),
    ) {
        run(segment_bytes, index_interval_bytes, &steps);
    }
}
