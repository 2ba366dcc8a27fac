//! Removes offsets that have outlived their retention, and then groups that have nothing left.
//! A sweep takes one group at a step, so that requests get their turn.

use std::ops::Bound;
use std::time::Duration;

use super::deletion::tombstones;
use super::{GroupCoordinator, GroupId, GroupState, OffsetCommitValue};
use crate::{Effects, Now};

pub(super) struct Sweep {
    due: Duration,
    /// The group that the sweep in progress has come to.
    after: Bound<GroupId>,
}

impl Sweep {
    pub fn at(due: Duration) -> Self {
        Self { due, after: Bound::Unbounded }
    }
}

impl GroupCoordinator {
    pub(super) fn next_sweep(&self) -> Option<Duration> {
        (!self.groups.is_empty() || !self.consumers.is_empty()).then_some(self.sweep.due)
    }

    /// What cannot be appended waits for the next sweep.
    pub(super) fn sweep_a_group(&mut self, now: Now) -> Effects<Self> {
        let mut effects = Effects::default();
        let rest = || (self.sweep.after.clone(), Bound::Unbounded);
        let classic = self.groups.range(rest()).next().map(|(id, _)| id);
        let consumer = self.consumers.range(rest()).next().map(|(id, _)| id);
        let Some(group_id) = classic.into_iter().chain(consumer).min().cloned() else {
            self.sweep = Sweep::at(now.after(self.config.retention_check_interval));
            return effects;
        };
        self.sweep.after = Bound::Excluded(group_id.clone());

        let Some(idle_since_ms) = self.idle_since_ms(&group_id) else { return effects };
        let is_read = self.readers_of(&group_id);
        let (mut expired, mut kept) = (Vec::new(), 0);
        for (key, value) in self.offsets.of_group_by_key(&group_id) {
            let is_in_use = is_read(&key.topic) || self.pending.contains(&key);
            if now.unix_ms >= self.expiry_ms(value, idle_since_ms) && !is_in_use {
                expired.push(key);
            } else {
                kept += 1;
            }
        }
        let removes_group = kept == 0
            && !self.has_pending(&group_id)
            && self.state_of(&group_id) == Some(GroupState::Empty);
        if removes_group || !expired.is_empty() {
            let offsets = expired.len();
            tracing::info!(group = ?group_id, offsets, removes_group, "expiring offsets");
        }
        effects.preliminary.extend(tombstones(expired));
        if removes_group {
            effects.records = self.group_tombstones(&group_id);
        }
        effects
    }

    /// When a classic group lost its last member, if that is known: its offsets are kept from then
    /// on. `None` while nothing of the group may expire.
    fn idle_since_ms(&self, group_id: &str) -> Option<i64> {
        const UNKNOWN: i64 = -1;
        let Some(group) = self.groups.get(group_id) else { return Some(UNKNOWN) };
        match group.state() {
            GroupState::Empty if group.expects_members() => None,
            GroupState::Empty => {
                Some(self.stored.get(group_id).map_or(UNKNOWN, |it| it.current_state_timestamp))
            }
            GroupState::Stable => Some(UNKNOWN),
            _ => None,
        }
    }

    fn expiry_ms(&self, value: &OffsetCommitValue, idle_since_ms: i64) -> i64 {
        let retention_ms = self.config.offsets_retention.as_millis().try_into().unwrap_or(i64::MAX);
        match value.expire_timestamp.max(value.tagged_expire_timestamp) {
            ..0 => value.commit_timestamp.max(idle_since_ms).saturating_add(retention_ms),
            stated => stated,
        }
    }
}
