//! Decides what stays of each batch.

use klamm_wire::Offset;
use klamm_wire::batch::{Batch, BatchError, BatchHeader};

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
    /// The latest delete horizon of the tombstones that stayed.
    pub last_horizon_ms: Option<i64>,
}

/// Whether a batch's records replace others and can be replaced. A control record's key is no
/// user's key. Once transactions exist, an aborted batch must not replace anything either.
pub fn takes_part(header: &BatchHeader) -> bool {
    !header.is_control()
}

impl<'a> Sieve<'a> {
    pub fn new(plan: &'a Plan, newest: KeyMap, until: Offset) -> Self {
        Self { plan, newest, until, last_horizon_ms: None }
    }

    /// The batch that ends a segment stays even if it is empty. It takes readers to the next
    /// segment, and shows recovery that nothing is missing.
    pub fn sift(&mut self, batch: &Batch, segment_end: Offset) -> Result<Sifted, BatchError> {
        let (header, plan) = (&batch.header, self.plan);
        if header.base_offset >= self.until || !takes_part(header) {
            return Ok(Sifted::Same);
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
            let Some(key) = record.key else { return false };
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
        let is_needed = left.record_count > 0
            || left.next_offset() == segment_end
            || plan.pinned.binary_search(&left.base_offset).is_ok();
        Ok(if is_needed { changed.map_or(Sifted::Same, Sifted::Changed) } else { Sifted::Gone })
    }

    fn new_horizon_ms(&self) -> i64 {
        let retention_ms = self.plan.config.delete_retention.as_millis();
        self.plan.now_ms.saturating_add(retention_ms.try_into().unwrap_or(i64::MAX))
    }
}
