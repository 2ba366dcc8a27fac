//! Looking after a replica's log, whatever its role: flushing, checkpoints, retention and compaction.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Checkpoint, FlushScope, Log, LogError};
use klamm_wire::ErrorCode;
use parking_lot::MappedMutexGuard;
use tracing::{error, info};

use super::{Partition, State};
use crate::clock;
use crate::purgatory::Wakeups;

impl Partition {
    /// Applies `flush.messages`, before the records can count as copied, and starts `flush.ms`.
    pub(super) fn note_append(self: &Arc<Self>, state: &mut State, now: Duration) {
        self.surroundings.unsaved.add(self);
        state.unflushed_since.get_or_insert(now);
        if state
            .settings
            .flush_messages
            .is_some_and(|most| state.replica.log.unflushed_records() >= most)
        {
            state.unflushed_since = None;
            flush(&mut state.replica.log, FlushScope::All)
                .unwrap_or_else(|error| self.give_up(&error));
        }
    }

    /// Flushes rolled segments, and the active one if `flush.ms` has passed or the start has moved.
    /// The partition stays open for requests meanwhile.
    pub(in crate::replication) fn flush_if_due(self: &Arc<Self>) {
        if let Ok(state) = self.lock() {
            self.unlock_and_flush(state);
        }
    }

    pub(super) fn unlock_and_flush(self: &Arc<Self>, mut state: MappedMutexGuard<State>) {
        let due = state.unflushed_since.zip(state.settings.flush_interval);
        let overdue = due.map(|(since, interval)| clock::uptime() - since >= interval);
        if overdue == Some(false) {
            self.surroundings.unsaved.add(self);
        }
        let scope = if state.replica.log.has_unsaved_start() || overdue == Some(true) {
            state.unflushed_since = None;
            FlushScope::All
        } else if state.replica.log.has_unflushed_segments() {
            FlushScope::Rolled
        } else {
            return;
        };
        let flush = match state.replica.log.begin_flush(scope) {
            Ok(Some(flush)) => flush,
            Ok(None) => return,
            Err(error) => return self.report(&error),
        };
        drop(state);
        let flushed = flush.run();
        // A stopped replica's files may be gone, and its flush with them.
        if let Ok(mut state) = self.lock() {
            state.replica.log.finish_flush(flushed.unwrap_or_else(|error| self.give_up(&error)));
            // A disk without room for the snapshot is tried again.
            if state.replica.log.has_unsaved_start() {
                self.surroundings.unsaved.add(self);
            }
        }
    }

    pub(in crate::replication) fn checkpoint(&self) -> Option<Checkpoint> {
        self.lock().ok().map(|state| state.replica.log.checkpoint())
    }

    pub(in crate::replication) fn apply_retention(self: &Arc<Self>, wakeups: &mut Wakeups) {
        let Ok(mut state) = self.lock() else { return };
        let applied = state.replica.log.apply_retention(clock::wall_ms());
        if !matches!(applied, Ok(0)) {
            self.stir_later(&state, wakeups);
        }
        match applied {
            Ok(0) => {}
            Ok(segments) => {
                let log_start = state.replica.log.start_offset();
                info!(partition = %self.name, segments, %log_start, "deleted expired segments");
                self.surroundings.unsaved.add(self);
            }
            Err(error) => self.report(&error),
        }
    }

    /// Applies `max.compaction.lag.ms` to the active segment. Only flushed ones are compacted.
    pub(in crate::replication) fn roll_for_compaction(self: &Arc<Self>) -> Result<(), LogError> {
        if self.lend_log(|log| log.roll_for_compaction(clock::wall_ms())).unwrap_or(Ok(false))? {
            self.flush_if_due();
        }
        Ok(())
    }

    pub(in crate::replication) fn compaction_urgency(&self) -> Result<Option<f64>, LogError> {
        self.lend_log(|log| log.compaction_urgency(clock::wall_ms())).unwrap_or(Ok(None))
    }

    /// `None` once the replica has stopped.
    pub(in crate::replication) fn lend_log<T>(
        &self,
        borrow: impl FnOnce(&mut Log) -> T,
    ) -> Option<T> {
        self.lock().ok().map(|mut state| borrow(&mut state.replica.log))
    }

    /// Logs the errors that are the disk's fault rather than the client's. The volume itself says
    /// when it is full, once.
    pub(super) fn report(&self, error: &LogError) {
        if error.code() == ErrorCode::KAFKA_STORAGE_ERROR && !error.is_out_of_space() {
            error!(partition = %self.name, %error, "storage failed");
        }
    }

    /// After a failed fsync the kernel may have dropped the pages, and would report the next one
    /// a success. Only recovery can tell what the disk holds.
    fn give_up(&self, error: &LogError) -> ! {
        error!(partition = %self.name, %error, "cannot flush; stopping, to recover at the next start");
        std::process::exit(1)
    }
}

/// Flushes a log that nothing else is waiting to use.
pub(in crate::replication) fn flush(log: &mut Log, scope: FlushScope) -> Result<(), LogError> {
    if let Some(flush) = log.begin_flush(scope)? {
        log.finish_flush(flush.run()?);
    }
    Ok(())
}
