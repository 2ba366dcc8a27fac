//! A leader's reads: records for consumers and followers.

use std::sync::Arc;

use klamm_log::Slice;
use klamm_replica::Admitted;
use klamm_wire::{EpochEnd, Offset};

use super::Partition;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{PartitionError, Position, Reader, Watcher};

#[derive(Clone, Copy)]
pub struct Read {
    pub from: Position,
    pub max_bytes: usize,
    /// Whether to return the first batch even if it exceeds `max_bytes`.
    pub at_least_one: bool,
}

pub struct Fetched {
    pub records: Option<Slice>,
    pub log_start: Offset,
    pub high_watermark: Offset,
    /// How far this reader could see.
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
        let records = if diverging.is_none() && from.offset < visible_end {
            let slice = log.read(from.offset, visible_end, read.max_bytes, read.at_least_one);
            slice.inspect_err(|error| self.report(error))?
        } else {
            None
        };
        let (log_start, high_watermark) = (log.start_offset(), log.high_watermark());
        Ok(Fetched { records, log_start, high_watermark, visible_end, diverging })
    }

    /// Wakes `watcher` once `reader` can see past `seen`, or this broker stops leading. Returns
    /// false, and keeps nothing, if that is so already.
    pub fn watch(&self, reader: Reader, seen: Offset, watcher: &Arc<dyn Watcher>) -> bool {
        let Ok(mut state) = self.lock() else { return false };
        let waits = state.replica.leader().is_ok() && state.replica.visible_end(reader) == seen;
        if waits {
            state.waiters.watch(reader, watcher);
        }
        waits
    }

    pub fn unwatch(&self, reader: Reader, watcher: &Arc<dyn Watcher>) {
        if let Ok(mut state) = self.lock() {
            state.waiters.unwatch(reader, watcher);
        }
    }
}
