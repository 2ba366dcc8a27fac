//! One step of a group, worked out on the group itself and then taken back.
//!
//! A step writes entries and reads what it wrote: a member joins, the assignor sees it, and it
//! gets its first partitions. Once the step is over the group is as it was, so that it changes for
//! good only when the entries are replayed, and a refused request or a failed append leaves nothing.

use std::time::Duration;

use klamm_wire::{ApiError, ErrorCode};

use super::{ConsumerGroup, Entry, Holding, Member};
use crate::groups::classic::{ClassicGroup, millis};
use crate::groups::{GroupConfig, GroupId, GroupMetadataValue, MemberId, Timer};
use crate::timers::Timers;
use crate::{Cluster, Now};

pub struct Draft<'a> {
    pub id: &'a GroupId,
    pub config: &'a GroupConfig,
    pub cluster: &'a dyn Cluster,
    pub now: Now,
    pub rng: &'a mut fastrand::Rng,
    /// These are not taken back, so a step sets them once it can no longer be refused.
    pub timers: &'a mut Timers<Timer>,
    pub group: &'a mut ConsumerGroup,
    /// The classic group with this id, if there is one.
    pub predecessor: Option<&'a ClassicGroup>,
    pub drafted: Drafted,
}

/// What a step comes to.
#[derive(Default)]
pub struct Drafted {
    pub entries: Vec<Entry>,
    /// The classic group that this one becomes. The entries then do not count.
    pub successor: Option<GroupMetadataValue>,
    undo: Vec<Entry>,
}

/// A member on the classic protocol chooses its own.
pub fn session_timeout(member: &Member, group_id: &str, cluster: &dyn Cluster) -> Duration {
    match &member.classic {
        Some(terms) => millis(terms.session_timeout_ms),
        None => cluster.group_timing(group_id).session_timeout,
    }
}

impl Draft<'_> {
    /// Puts the group back as it was.
    pub fn finish(mut self) -> Drafted {
        while let Some(entry) = self.drafted.undo.pop() {
            self.group.apply(entry);
        }
        self.drafted
    }

    pub(super) fn write(&mut self, entry: Entry) {
        let old = self.group.apply(entry.clone());
        if old != entry {
            self.drafted.entries.push(entry);
            self.drafted.undo.push(old);
        }
    }

    /// Makes way for a member that joins. A static one inherits its instance's partitions.
    /// Returns what is known of it already.
    pub(super) fn admit(
        &mut self,
        id: &MemberId,
        instance_id: Option<&str>,
    ) -> Result<Option<Member>, ApiError> {
        let group = &*self.group;
        let Some(old_id) = instance_id.and_then(|it| group.by_instance.get(it)).cloned() else {
            self.check_room_for(id, None)?;
            return Ok(group.members.get(id).cloned());
        };
        let (member, target) = (group.members.get(&old_id).cloned(), group.target(&old_id).clone());
        let holding = Holding { epoch: 0, previous_epoch: 0, ..group.holding(&old_id).clone() };
        if old_id != *id {
            if group.members.contains_key(id) {
                let message = format!("member {id:.255} is in the group as another instance");
                return Err(ApiError::new(ErrorCode::FENCED_INSTANCE_ID, message));
            }
            self.forget(&old_id);
            self.write(Entry::Member(id.clone(), member.clone()));
            self.write(Entry::Target(id.clone(), Some(target)));
        }
        self.write(Entry::Holding(id.clone(), Some(holding)));
        Ok(member)
    }

    pub(super) fn check_room_for(
        &self,
        id: &str,
        instance_id: Option<&str>,
    ) -> Result<(), ApiError> {
        let (group, max_size) = (&*self.group, self.config.consumer.max_size);
        let has_place = group.members.contains_key(id)
            || instance_id.is_some_and(|it| group.by_instance.contains_key(it));
        if has_place || group.members.len() < max_size {
            return Ok(());
        }
        let message = format!("the group has {max_size} members: see group.consumer.max.size");
        Err(ApiError::new(ErrorCode::GROUP_MAX_SIZE_REACHED, message))
    }

    /// Stores what a member says of itself, and gives the group the targets that it calls for.
    pub(super) fn update(&mut self, id: &MemberId, member: Member) {
        let old = self.group.members.get(id);
        let subscribes_alike = match old {
            Some(old) => old.topics == member.topics && old.pattern == member.pattern,
            None => member.topics.is_empty() && member.pattern.is_none(),
        };
        let assignor = self.group.assignor(self.config);
        if old != Some(&member) {
            self.write(Entry::Member(id.clone(), Some(member)));
        }
        self.follow_topics(!subscribes_alike || self.group.assignor(self.config) != assignor);
        self.assign_if_due();
    }

    /// Takes members out, and frees their partitions.
    pub fn remove(&mut self, ids: &[MemberId], reason: &str) {
        for id in ids {
            tracing::info!(group = ?self.id, member = ?id, reason, "removed a member");
            self.forget(id);
        }
        if !ids.is_empty() && !self.downgrade_if_all_classic() {
            self.follow_topics(true);
        }
    }

    fn forget(&mut self, id: &MemberId) {
        self.write(Entry::Holding(id.clone(), None));
        self.write(Entry::Target(id.clone(), None));
        self.write(Entry::Member(id.clone(), None));
    }

    pub(super) fn renew_session(&mut self, id: &MemberId) {
        let Some(member) = self.group.members.get(id) else { return };
        let deadline = self.now.after(session_timeout(member, self.id, self.cluster));
        self.timers.set(Timer::Session(self.id.clone(), id.clone()), deadline);
    }

    /// Gives a member its rebalance timeout to do what it has been told, unless that is running.
    pub(super) fn start_rebalance_timer(&mut self, id: &MemberId) {
        let Some(member) = self.group.members.get(id) else { return };
        let deadline = self.now.after(millis(member.rebalance_timeout_ms));
        self.timers.set_if_absent(Timer::Rebalance(self.id.clone(), id.clone()), deadline);
    }

    pub(super) fn stop_rebalance_timer(&mut self, id: &MemberId) {
        self.timers.cancel(&Timer::Rebalance(self.id.clone(), id.clone()));
    }
}
