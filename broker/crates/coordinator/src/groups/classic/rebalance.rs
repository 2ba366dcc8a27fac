//! The first half of a rebalance: waiting for members to join, and opening the next generation.

use std::mem;
use std::time::Duration;

use klamm_wire::ErrorCode;

use super::{ClassicGroup, Phase, Step, Timer, millis};
use crate::groups::{GroupState, MemberId};

impl ClassicGroup {
    /// Starts a rebalance, or moves along the one in progress.
    pub(super) fn rebalance(&mut self, reason: &str, step: &mut Step<'_>) {
        if self.state() != GroupState::PreparingRebalance {
            tracing::info!(group = ?self.id, generation = self.generation, ?reason, "rebalancing");
            self.fail_syncs(ErrorCode::REBALANCE_IN_PROGRESS, step);
            self.unsynced.clear();
            self.timers.cancel(&Timer::Sync);

            let (timeout, delay) = (self.rebalance_timeout(), step.config.initial_rebalance_delay);
            if self.phase == Phase::Empty {
                let time_left = timeout.saturating_sub(delay);
                self.phase = Phase::Gathering { time_left, member_arrived: false };
                self.timers.set(Timer::Join, step.after(delay));
            } else {
                self.phase = Phase::Joining;
                self.timers.set(Timer::Join, step.after(timeout));
            }
        }
        self.finish_joining_early(step);
    }

    /// Opens the next generation if nobody is left to wait for.
    pub(super) fn finish_joining_early(&mut self, step: &mut Step<'_>) {
        if self.phase == Phase::Joining && self.all_joined() {
            self.finish_joining(step);
        }
    }

    pub(super) fn all_joined(&self) -> bool {
        self.joins.len() == self.members.len() && self.invited.is_empty()
    }

    pub(super) fn expire_join(&mut self, step: &mut Step<'_>) {
        match self.phase {
            Phase::Gathering { time_left, member_arrived: true } if !time_left.is_zero() => {
                let delay = step.config.initial_rebalance_delay.min(time_left);
                self.phase =
                    Phase::Gathering { time_left: time_left - delay, member_arrived: false };
                self.timers.set(Timer::Join, step.after(delay));
            }
            _ => self.finish_joining(step),
        }
    }

    pub(super) fn finish_joining(&mut self, step: &mut Step<'_>) {
        self.timers.cancel(&Timer::Join);
        // A static member keeps its place until its session ends.
        let absent: Vec<MemberId> = self
            .members
            .iter()
            .filter(|(id, member)| member.instance_id.is_none() && !self.joins.contains_key(*id))
            .map(|(id, _)| id.clone())
            .collect();
        for id in absent {
            tracing::info!(group = ?self.id, member = ?id, "removed a member that did not rejoin");
            self.remove(&id, ErrorCode::UNKNOWN_MEMBER_ID, step);
        }

        if self.joins.is_empty() && !self.members.is_empty() {
            // Only absent static members are left, and none can lead. The floor keeps a timeout
            // of zero from firing without end.
            let timeout = self.rebalance_timeout().max(Duration::from_secs(1));
            return self.timers.set(Timer::Join, step.after(timeout));
        }
        if !self.leader.as_ref().is_some_and(|leader| self.joins.contains_key(leader)) {
            self.leader = self.joins.keys().next().cloned();
        }

        // Negative generations mean "none" to OffsetCommit.
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = self.members.elect_protocol().map(str::to_owned);
        if self.members.is_empty() {
            tracing::info!(group = ?self.id, generation = self.generation, "the group is empty");
            self.phase = Phase::Empty;
            return self.store(step);
        }

        self.phase = Phase::Assigning;
        self.members.begin_generation();
        for (id, token) in mem::take(&mut self.joins) {
            step.effects.respond(token, self.joined(&id));
        }
        self.renew_all_sessions(step);
        self.unsynced = self.members.iter().map(|(id, _)| id.clone()).collect();
        self.timers.set(Timer::Sync, step.after(self.rebalance_timeout()));
    }

    fn rebalance_timeout(&self) -> Duration {
        let timeouts = self.members.iter().map(|(_, member)| member.terms.rebalance_timeout_ms);
        millis(timeouts.max().unwrap_or(0))
    }
}
