//! Reads for consumers and followers, and waiting for more.

use std::sync::Arc;

use klamm_log::{Aborted, Slice};
use klamm_replica::Admitted;
use klamm_wire::{BrokerId, EpochEnd, Offset};

use super::Partition;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{Bound, PartitionError, Position, Reader, Watcher};

#[derive(Clone, Copy)]
pub struct Read {
    pub from: Position,
    pub isolation: Isolation,
    /// Where a follower's own log starts, if it says.
    pub follower_start: Offset,
    pub max_bytes: usize,
    /// Whether to return the first batch even if it exceeds `max_bytes`.
    pub at_least_one: bool,
}

/// What a consumer sees of transactions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    /// Reads up to the last stable offset, and is told which transactions to skip.
    ReadCommitted,
}

impl Isolation {
    pub fn from_level(level: i8) -> Option<Self> {
        match level {
            0 => Some(Self::ReadUncommitted),
            1 => Some(Self::ReadCommitted),
            _ => None,
        }
    }
}

pub struct Fetched {
    pub records: Option<Slice>,
    /// The aborted transactions among the records, under [`Isolation::ReadCommitted`].
    pub aborted: Vec<Aborted>,
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub last_stable: Offset,
    /// Where this reader's [`Bound`] stands. The last stable offset moves with the high watermark.
    pub visible_end: Offset,
    /// Where the reader must truncate its copy, which is no prefix of this log.
    pub diverging: Option<EpochEnd>,
}

impl Partition {
    /// A follower's read also tells how far its log reaches, which may commit records.
    pub fn read(
        self: &Arc<Self>,
        read: Read,
        wakeups: &mut Wakeups,
    ) -> Result<Fetched, PartitionError> {
        let state = &mut *self.lock()?;
        let (from, now) = (read.from, clock::uptime());
        let mut diverging = None;
        match state.replica.admit_read(from, now)? {
            Admitted::Reads => {}
            Admitted::Follows { proposed } => {
                if proposed {
                    self.submit_proposal();
                }
                self.advance_high_watermark(state, now, wakeups);
            }
            Admitted::Diverges(parting) => diverging = Some(parting),
        }

        let visible_end = state.replica.visible_end(from.reader);
        let log = &mut state.replica.log;
        let (last_stable, reads_committed) =
            (log.last_stable_offset(), read.isolation == Isolation::ReadCommitted);
        let until = if reads_committed { last_stable } else { visible_end };
        let records = if diverging.is_none() && from.offset < until {
            let slice = log.read(from.offset, until, read.max_bytes, read.at_least_one);
            slice.inspect_err(|error| self.report(error))?
        } else {
            None
        };
        let aborted = match records.as_ref().filter(|_| reads_committed) {
            Some(slice) => log
                .aborted_between(from.offset, slice.end)
                .inspect_err(|error| self.report(error))?,
            None => Vec::new(),
        };
        let (log_start, high_watermark) = (log.start_offset(), log.high_watermark());
        if let Reader::Follower(id, _) = from.reader
            && from.is_fresh
            && state.replica.record_follower_start(id, read.follower_start)
        {
            state.waiters.wake(Bound::LowWatermark, wakeups);
        }
        Ok(Fetched {
            records,
            aborted,
            log_start,
            high_watermark,
            last_stable,
            visible_end,
            diverging,
        })
    }

    /// The follower that a consumer at `offset` had better read from, if this broker leads.
    pub fn follower_to_read(
        &self,
        offset: Offset,
        is_near: impl Fn(BrokerId) -> bool,
    ) -> Option<BrokerId> {
        self.lock().ok()?.replica.leader().ok()?.follower_to_read(offset, is_near)
    }

    pub fn is_led_here(&self) -> bool {
        self.lock().is_ok_and(|state| state.replica.leader().is_ok())
    }

    pub fn bound(&self, bound: Bound) -> Result<Offset, PartitionError> {
        self.lock()?.replica.bound(bound)
    }

    /// Wakes `watcher` once `bound` moves from `seen`, or the leader changes. Returns false, and
    /// keeps nothing, if that is so already.
    pub fn watch(&self, bound: impl Into<Bound>, seen: Offset, watcher: &Arc<dyn Watcher>) -> bool {
        let (Ok(mut state), bound) = (self.lock(), bound.into()) else { return false };
        let waits = state.replica.bound(bound).is_ok_and(|now| now == seen);
        if waits {
            state.waiters.watch(bound, watcher);
        }
        waits
    }

    pub(in crate::replication) fn unwatch(&self, bound: Bound, watcher: &Arc<dyn Watcher>) {
        if let Ok(mut state) = self.lock() {
            state.waiters.unwatch(bound, watcher);
        }
    }
}
