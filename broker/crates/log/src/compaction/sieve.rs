//! Decides what stays of each batch.

use std::collections::HashSet;

use klamm_wire::batch::{Batch, BatchError, BatchHeader};
use klamm_wire::{Offset, ProducerId};

use super::key_map::KeyMap;
use crate::log::Plan;

pub enum Sifted {
    Same,
    Changed(Batch),
    Gone,
}

pub struct Sieve<'a> {
    plan: &'a Plan,
    newest: KeyMap,
    /// Records from here on are not in the map, and all stay.
    until: Offset,
    /// The latest delete horizon of the tombstones and markers that stayed.
    pub last_horizon_ms: Option<i64>,
    /// The producers whose next marker must stay, since it ends a transaction that does.
    pub unended: HashSet<ProducerId>,
}

impl<'a> Sieve<'a> {
    pub fn new(plan: &'a Plan, newest: KeyMap, until: Offset) -> Self {
        Self { plan, newest, until, last_horizon_ms: None, unended: HashSet::new() }
    }

    pub fn sift(
        &mut self,
        batch: &Batch,
        is_aborted: bool,
        segment_end: Offset,
    ) -> Result<Sifted, BatchError> {
        let (header, plan) = (&batch.header, self.plan);
        if header.base_offset >= self.until {
            return Ok(Sifted::Same);
        }
        if header.is_control() {
            return self.sift_control(batch, segment_end);
        }
        let is_past_horizon = !plan.holds_tombstones
            && header.delete_horizon_ms().is_some_and(|ms| ms <= plan.now_ms);
        let horizon_ms = (header.next_offset() <= self.until).then(|| self.new_horizon_ms());
        let mut keeps_tombstone = false;
        let changed = batch.filter(horizon_ms, |record| {
            if record.offset >= self.until {
                return true;
            }
            // Records without a key date from before the topic was compacted.
            let Some(key) = record.key.filter(|_| !is_aborted) else { return false };
            let is_tombstone = record.value.is_none();
            let is_replaced = self.newest.newest(key).is_some_and(|newest| newest > record.offset);
            let goes = is_replaced || (is_tombstone && is_past_horizon);
            keeps_tombstone |= is_tombstone && !goes;
            !goes
        })?;

        let left = changed.as_ref().map_or(header, |changed| &changed.header);
        if keeps_tombstone {
            self.last_horizon_ms = self.last_horizon_ms.max(left.delete_horizon_ms());
        }
        if left.record_count == 0 && !self.must_stay(left, segment_end) {
            return Ok(Sifted::Gone);
        }
        if header.is_transactional() {
            self.unended.insert(header.producer_id);
        }
        Ok(changed.map_or(Sifted::Same, Sifted::Changed))
    }

    /// A marker outlives its transaction's batches by a delete horizon, for those who have read them.
    fn sift_control(&mut self, batch: &Batch, segment_end: Offset) -> Result<Sifted, BatchError> {
        let header = &batch.header;
        if batch.marker().is_none()
            || self.unended.remove(&header.producer_id)
            || self.must_stay(header, segment_end)
        {
            return Ok(Sifted::Same);
        }
        let horizon_ms = match header.delete_horizon_ms() {
            Some(ms) if ms > self.plan.now_ms || self.plan.holds_tombstones => ms,
            Some(_) => return Ok(Sifted::Gone),
            None => self.new_horizon_ms(),
        };
        self.last_horizon_ms = self.last_horizon_ms.max(Some(horizon_ms));
        Ok(batch.filter(Some(horizon_ms), |_| true)?.map_or(Sifted::Same, Sifted::Changed))
    }

    /// The batch that ends a segment stays even if it is empty. It takes readers to the next
    /// segment, and shows recovery that nothing is missing.
    fn must_stay(&self, header: &BatchHeader, segment_end: Offset) -> bool {
        header.next_offset() == segment_end
            || self.plan.pinned.binary_search(&header.base_offset).is_ok()
    }

    fn new_horizon_ms(&self) -> i64 {
        let retention_ms = self.plan.config.delete_retention.as_millis();
        self.plan.now_ms.saturating_add(retention_ms.try_into().unwrap_or(i64::MAX))
    }
}
