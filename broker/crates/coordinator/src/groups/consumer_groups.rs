//! Runs the groups under the consumer protocol: their steps, records and timers.

use std::convert::Infallible;
use std::time::Duration;

use klamm_wire::ApiError;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::classic::ClassicGroup;
use super::consumer::{ConsumerGroup, Draft, Drafted, session_timeout, validate_heartbeat};
use super::describe::CONSUMER;
use super::{Caller, Entry, GroupCoordinator, GroupId, GroupState, MemberId, Record, Timer};
use crate::{Cluster, Effects, Now};

/// A timer fires again after this long, unless the removal that it asks for has been stored.
const RETRY_DELAY: Duration = Duration::from_secs(1);

impl GroupCoordinator {
    pub fn consumer_heartbeat(
        &mut self,
        caller: Caller<'_>,
        request: &ConsumerGroupHeartbeatRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let outcome = self.try_heartbeat(caller, request, cluster, now, &mut effects);
        let failure = |ApiError { code, message }| ConsumerGroupHeartbeatResponse {
            error_code: code,
            error_message: Some(message),
            ..Default::default()
        };
        effects.respond(caller.token, outcome.unwrap_or_else(failure));
        effects
    }

    fn try_heartbeat(
        &mut self,
        caller: Caller<'_>,
        request: &ConsumerGroupHeartbeatRequest,
        cluster: &dyn Cluster,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<ConsumerGroupHeartbeatResponse, ApiError> {
        validate_heartbeat(request, caller.version, &self.config)?;
        let group_id = request.group_id.as_str();
        if request.member_epoch != 0 && !self.consumers.contains_key(group_id) {
            return Err(self.not_found(group_id, CONSUMER));
        }
        let response = self.draft(group_id, cluster, now, effects, |draft| {
            let live = draft.predecessor.filter(|classic| classic.state() != GroupState::Empty);
            live.map(|classic| draft.upgrade(classic)).transpose()?;
            let response = draft.heartbeat(caller, request)?;
            if live.is_some() {
                draft.renew_all_sessions();
            }
            Ok::<_, ApiError>(response)
        })?;
        // The new group takes the place of a classic one, and keeps its offsets.
        if request.member_epoch == 0
            && self.step(group_id, now, effects, ClassicGroup::dismiss_waiting).is_some()
        {
            effects.records.insert(0, Record::Group(group_id.into(), None));
        }
        Ok(response)
    }

    /// Works out one step of a group, which is new if there is none. If the step is not refused,
    /// its records go to `effects`.
    pub(super) fn draft<T, E>(
        &mut self,
        group_id: &str,
        cluster: &dyn Cluster,
        now: Now,
        effects: &mut Effects<Self>,
        run: impl FnOnce(&mut Draft<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        // Timers share the id with the map, however long it is.
        let known = self.consumers.get_key_value(group_id);
        let id = known.map_or_else(|| group_id.into(), |(id, _)| id.clone());
        let mut new = ConsumerGroup::default();
        let mut draft = Draft {
            id: &id,
            config: &self.config,
            cluster,
            now,
            rng: &mut self.rng,
            timers: &mut self.timers,
            group: self.consumers.get_mut(group_id).unwrap_or(&mut new),
            predecessor: self.groups.get(group_id),
            drafted: Drafted::default(),
        };
        let outcome = run(&mut draft);
        let Drafted { entries, successor, .. } = draft.finish();
        match successor {
            _ if outcome.is_err() => entries.iter().for_each(|it| self.revert_entry(&id, it)),
            Some(classic) => {
                effects.records.extend(self.consumer_tombstones(&id));
                effects.records.push(Record::Group(id.clone(), Some(classic.clone())));
                self.restore_from(&id, classic, now);
            }
            None => {
                let record = |entry| Record::Consumer(id.clone(), entry);
                effects.records.extend(entries.into_iter().map(record));
            }
        }
        outcome
    }

    /// None if there is no such group.
    pub(super) fn consumer_tombstones(&self, group_id: &GroupId) -> impl Iterator<Item = Record> {
        let entries = self.consumers.get(group_id).into_iter().flat_map(ConsumerGroup::tombstones);
        entries.map(|entry| Record::Consumer(group_id.clone(), entry))
    }

    pub(super) fn replay_entry(&mut self, group_id: GroupId, entry: Entry) {
        if let Entry::Member(id, None) = &entry {
            self.cancel_timers(&group_id, id);
        }
        let group = self.consumers.entry(group_id.clone()).or_default();
        if group.exists() {
            self.group_bytes -= group_id.len() + group.memory_bytes();
            self.counts[group.state() as usize] -= 1;
        }
        group.apply(entry);
        if group.exists() {
            self.group_bytes += group_id.len() + group.memory_bytes();
            self.counts[group.state() as usize] += 1;
        } else {
            self.consumers.remove(&group_id);
        }
    }

    /// The group never changed. What is left of the step is outside its entries.
    pub(super) fn revert_entry(&mut self, group_id: &GroupId, entry: &Entry) {
        let mut group = self.consumers.get_mut(group_id);
        group.iter_mut().for_each(|group| group.forget_topics_seen());
        if let Entry::Member(id, _) = entry
            && group.is_none_or(|group| !group.members().contains_key(id))
        {
            self.cancel_timers(group_id, id);
        }
    }

    fn cancel_timers(&mut self, group_id: &GroupId, id: &MemberId) {
        self.timers.cancel(&Timer::Session(group_id.clone(), id.clone()));
        self.timers.cancel(&Timer::Rebalance(group_id.clone(), id.clone()));
    }

    /// Gives each member a full session in which to find this coordinator.
    pub(super) fn start_consumer_sessions(&mut self, cluster: &dyn Cluster, now: Now) {
        for (group_id, group) in &self.consumers {
            for (id, member) in group.members() {
                let deadline = now.after(session_timeout(member, group_id, cluster));
                self.timers.set(Timer::Session(group_id.clone(), id.clone()), deadline);
            }
        }
    }

    pub(super) fn expire_member(
        &mut self,
        timer: &Timer,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        self.timers.cancel(timer);
        let (Timer::Session(group_id, id) | Timer::Rebalance(group_id, id)) = timer else {
            return effects;
        };
        let Some(group) = self.consumers.get(group_id) else { return effects };
        let Some(member) = group.members().get(id) else { return effects };
        let reason = match timer {
            Timer::Session(..) => "its session expired",
            _ if member.classic.is_some() => "it did not rejoin or sync in time",
            _ if group.is_revoking(id) => "it did not give up its partitions in time",
            // The order to give them up was never stored.
            _ => return effects,
        };
        self.timers.set(timer.clone(), now.after(RETRY_DELAY));
        let Ok(()) = self.draft(group_id, cluster, now, &mut effects, |draft| {
            draft.remove(std::slice::from_ref(id), reason);
            Ok::<_, Infallible>(())
        });
        effects
    }
}
