//! A leader's writes, and the requests and threads that each one wakes.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Appended, Outline};
use klamm_metadata::IsrChange;
use klamm_replica::IsrAnswer;
use klamm_wire::{LeaderEpoch, Offset, PartitionEpoch, ProducerId};

use super::{Partition, State};
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::commit::ParkedCommit;
use crate::replication::{Acks, Bound, PartitionError, Pending, Terms, Write};

pub struct Written {
    pub appended: Appended,
    pub log_start: Offset,
    /// What [`Acks::All`] has yet to wait for.
    pub pending: Option<Pending>,
}

impl Partition {
    pub fn append(
        self: &Arc<Self>,
        write: Write,
        wakeups: &mut Wakeups,
    ) -> Result<Written, PartitionError> {
        self.append_on(Terms::default(), write, wakeups)
    }

    /// The same for what may be a transaction's batch or marker.
    pub fn append_on(
        self: &Arc<Self>,
        terms: Terms,
        write: Write,
        wakeups: &mut Wakeups,
    ) -> Result<Written, PartitionError> {
        let state = &mut *self.lock()?;
        let (acks, now) = (write.acks, clock::uptime());
        let appended = state.replica.append(write, terms, now, clock::wall_ms());
        if let Err(PartitionError::Log(error)) = &appended {
            self.report(error);
        }
        let (appended, records) = appended?;
        if !appended.duplicate {
            self.note_append(state, now);
            self.surroundings.trailing.add(self);
            self.stir(state, wakeups);
            state.waiters.wake(Bound::LogEnd, wakeups);
            self.advance_high_watermark(state, now, wakeups);
        }
        let waits = acks == Acks::All && !matches!(state.replica.fate(records), Some(Ok(())));
        let pending = waits.then(|| Pending { partition: self.clone(), records });
        Ok(Written { appended, log_start: state.replica.log.start_offset(), pending })
    }

    /// For a coordinator, which then appends on no terms. Nothing else writes to its partition, so
    /// the answer holds for as long as it keeps its own lock.
    pub fn admit_transactional(&self, batch: &Outline, terms: Terms) -> Result<(), PartitionError> {
        self.lock()?.replica.admit_transactional(batch, terms)
    }

    pub fn knows_as_deposed(&self, coordinator: LeaderEpoch, producer: ProducerId) -> bool {
        self.lock().is_ok_and(|state| state.replica.knows_as_deposed(coordinator, producer))
    }

    /// Moves the log's start, and saves it. Returns the offset that the low watermark must reach.
    pub fn delete_records(
        self: &Arc<Self>,
        before: Offset,
        wakeups: &mut Wakeups,
    ) -> Result<Offset, PartitionError> {
        let mut state = self.lock()?;
        state.replica.leader()?;
        let policy = state.settings.cleanup_policy;
        if policy.compact && !policy.delete {
            return Err(PartitionError::CompactOnly);
        }
        let offset = state.replica.delete_records(before)?;
        // The followers learn of the new start from the answers to their fetches.
        self.stir(&mut state, wakeups);
        state.waiters.wake(Bound::LogEnd, wakeups);
        state.waiters.wake(Bound::LowWatermark, wakeups);
        self.unlock_and_flush(state);
        Ok(offset)
    }

    pub(super) fn advance_high_watermark(
        self: &Arc<Self>,
        state: &mut State,
        now: Duration,
        wakeups: &mut Wakeups,
    ) {
        if let Some(high_watermark) = state.replica.advance_high_watermark(now) {
            state.waiters.high_watermark_rose(high_watermark, wakeups);
            self.surroundings.unsaved.add(self);
        }
    }

    /// Settles `commit`'s entry at `position`, now or when the fate of `write` is known.
    pub(in crate::replication) fn watch_commit(
        &self,
        write: &Pending,
        commit: &Arc<ParkedCommit>,
        position: usize,
        wakeups: &mut Wakeups,
    ) {
        let outcome = match self.lock() {
            Ok(mut state) => match state.replica.fate(write.records) {
                Some(outcome) => outcome,
                None => return state.waiters.add_commit(write.records.until, commit, position),
            },
            Err(stopped) => Err(stopped),
        };
        commit.settle(position, outcome, wakeups);
    }

    pub(in crate::replication) fn unwatch_commit(
        &self,
        write: &Pending,
        commit: &Arc<ParkedCommit>,
        position: usize,
    ) {
        if let Ok(mut state) = self.lock() {
            state.waiters.remove_commit(write.records.until, commit, position);
        }
    }

    /// Proposes to drop followers that have fallen too far behind, and stops waiting for those
    /// that were about to join. Stays on the worklist while any follower is behind.
    pub(in crate::replication) fn check_followers(self: &Arc<Self>, wakeups: &mut Wakeups) {
        let Ok(mut state) = self.lock() else { return };
        let (log_end, now) = (state.replica.log.end_offset(), clock::uptime());
        if state.replica.propose_shrink(now) {
            self.submit_proposal();
        }
        if state.replica.leader().is_ok_and(|leader| leader.awaits_followers(log_end, now)) {
            self.surroundings.trailing.add(self);
        }
        self.advance_high_watermark(&mut state, now, wakeups);
    }

    pub(super) fn submit_proposal(self: &Arc<Self>) {
        // The receiver lives as long as the process.
        _ = self.surroundings.proposals.send(self.clone());
    }

    /// The ISR change that the controller has yet to decide on.
    pub(in crate::replication) fn proposal(&self) -> Option<IsrChange> {
        self.lock().ok()?.replica.proposal(self.name.id)
    }

    pub(in crate::replication) fn handle_isr_answer(
        self: &Arc<Self>,
        based_on: PartitionEpoch,
        answer: IsrAnswer,
        wakeups: &mut Wakeups,
    ) {
        let Ok(mut state) = self.lock() else { return };
        state.replica.handle_isr_answer(based_on, answer);
        if state.replica.proposal(self.name.id).is_some() {
            self.submit_proposal();
        }
        self.advance_high_watermark(&mut state, clock::uptime(), wakeups);
    }
}
