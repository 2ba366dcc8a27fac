//! Appending, as the leader and as a follower.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::batch::{self, Batch, BatchHeader};
use klamm_wire::{EpochEnd, LeaderEpoch, Offset};

use super::Log;
use crate::Outline;
use crate::compaction::progress;
use crate::config::has_elapsed;
use crate::error::{LogError, Result};

/// Where a produced batch is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub max_timestamp: i64,
    /// The batch was a retry: nothing was written, and the other fields describe the original.
    pub duplicate: bool,
}

impl Log {
    /// Gives a validated batch the next offsets and `epoch`, and writes it.
    pub fn append(&mut self, batch: Batch, epoch: LeaderEpoch, now_ms: i64) -> Result<Appended> {
        self.folder.check_usable()?;
        let base_offset = self.end_offset();
        let header = BatchHeader { base_offset, leader_epoch: epoch, ..batch.header };
        let next_offset = follow(self.end(), &header)?.offset;
        let outline = Outline { header, marker: batch.marker() };
        if let Some(original) = self.producers().check(&outline, self.config.max_producers)? {
            return Ok(original);
        }
        let (size_bytes, segment_bytes) = (header.size_bytes() as u64, self.config.segment_bytes);
        if size_bytes > segment_bytes {
            return Err(LogError::BatchTooLarge { size_bytes, segment_bytes });
        }
        self.check_room(outline.marker.is_some())?;
        self.write(&header.to_bytes(), &batch.body, &[outline], now_ms)?;
        let max_timestamp = header.max_timestamp;
        Ok(Appended { base_offset, next_offset, max_timestamp, duplicate: false })
    }

    /// Writes batches fetched from the leader: all of them or, if one is bad, none.
    /// A partial batch at the end is ignored.
    pub fn append_replicated(&mut self, records: Bytes, now_ms: i64) -> Result<()> {
        self.folder.check_usable()?;
        let batches = batch::split(records.clone())
            .map(|batch| batch.and_then(|batch| batch.verify_crc().map(|()| Outline::of(&batch))))
            .collect::<Result<Vec<_>, _>>()?;
        let headers = || batches.iter().map(|outline| &outline.header);
        let Some(first) = headers().next() else { return Ok(()) };

        // A follower restarts at its leader's start offset, which can lie inside a batch.
        let mut end = self.end();
        let straddles = (first.base_offset..first.next_offset()).contains(&end.offset);
        if straddles && self.size_bytes() == 0 {
            end.offset = first.base_offset;
        }
        headers().try_fold(end, follow)?;
        if end.offset < self.end_offset() {
            self.restart_at(end.offset)?;
        }
        let ends = [end.offset].into_iter().chain(headers().map(BatchHeader::next_offset));
        if !self.allows_gaps && ends.zip(headers()).any(|(end, next)| end < next.base_offset) {
            // Whatever the topic's policy is now, the leader's log was once compacted.
            progress::allow_gaps(&self.folder, &mut self.folder.durable())?;
            self.folder.sync(&self.folder.path)?;
            self.allows_gaps = true;
        }

        let holds_up_marker =
            self.is_needed_while_full && self.producers().in_transaction().next().is_some();
        self.check_room(holds_up_marker || batches.iter().all(|it| it.marker.is_some()))?;
        let whole_bytes = headers().map(BatchHeader::size_bytes).sum();
        self.write(&[], &records[..whole_bytes], &batches, now_ms)
    }

    /// Set while the ISR keeps this log although its disk is full. No marker then commits without
    /// it, so it must also copy the records that were under way.
    pub fn set_needed_while_full(&mut self, is_needed: bool) {
        self.is_needed_while_full = is_needed;
    }

    /// What ends a transaction may use the reserve: retention cannot make room behind an open one.
    fn check_room(&self, ends_transaction: bool) -> Result<()> {
        let reserve = &self.folder.directory.reserve;
        let may_spend = self.config.uses_reserve || ends_transaction;
        if reserve.is_full() && (reserve.is_half_spent() || !may_spend) {
            return Err(LogError::Full(self.folder.path.clone()));
        }
        Ok(())
    }

    fn write(&mut self, head: &[u8], body: &[u8], batches: &[Outline], now_ms: i64) -> Result<()> {
        let rolls = self.is_due_to_roll((head.len() + body.len()) as u64, batches, now_ms)?;
        let rolled = if rolls { self.roll() } else { Ok(()) };
        let interval_bytes = self.config.index_interval_bytes;
        let written = rolled.and_then(|()| self.active.append(head, body, batches, interval_bytes));
        if written.as_ref().is_err_and(LogError::is_out_of_space) {
            self.folder.directory.reserve.give_up();
        }
        written?;
        for outline in batches {
            self.history.record(outline, Some(now_ms), self.config.max_producers);
        }
        Ok(())
    }

    fn is_due_to_roll(
        &mut self,
        adding_bytes: u64,
        batches: &[Outline],
        now_ms: i64,
    ) -> Result<bool> {
        let newest_ms = batches.iter().map(|outline| outline.header.max_timestamp).max();
        let newest_ms = newest_ms.filter(|&ms| ms >= 0).unwrap_or(now_ms);
        let born_ms = self.history.segment_born_ms;
        let is_old = born_ms.is_some_and(|ms| has_elapsed(self.segment_age(), ms, newest_ms));
        let size_bytes = self.active.size_bytes();
        let index_bytes = self.active.index(self.config.index_interval_bytes)?.size_bytes();
        let is_full = size_bytes + adding_bytes > self.config.segment_bytes
            || index_bytes >= self.config.index_bytes;
        Ok(size_bytes > 0 && (is_old || is_full))
    }

    /// The age at which the active segment rolls. Its jitter comes from its name, so needs no state.
    fn segment_age(&self) -> Duration {
        let max_lag = self.config.compaction.and_then(|compaction| compaction.max_lag);
        let age = self.config.segment_age.min(max_lag.unwrap_or(Duration::MAX));
        let jitter_ms = u64::try_from(self.config.segment_jitter.min(age).as_millis());
        let Ok(jitter_ms @ 1..) = jitter_ms else { return age };
        let name = (self.folder.id, self.active.base());
        let random = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        age - Duration::from_millis(random % jitter_ms)
    }
}

/// The end of a log that ended at `end` before this batch, if the batch may come next.
/// Offsets may jump ahead, as they do in a compacted log.
pub(super) fn follow(end: EpochEnd, header: &BatchHeader) -> Result<EpochEnd> {
    let (epoch, offset) = (header.leader_epoch, header.base_offset);
    if epoch < end.epoch {
        return Err(LogError::StaleLeaderEpoch { epoch, latest: end.epoch });
    }
    let next = offset.0.checked_add(i64::from(header.last_offset_delta) + 1).map(Offset);
    match next {
        Some(next) if end.offset <= offset && offset < next => Ok(EpochEnd { epoch, offset: next }),
        _ => Err(LogError::OutOfOrderOffset { offset, end: end.offset }),
    }
}
