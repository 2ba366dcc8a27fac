//! A group on the classic protocol, where members join, one of them assigns, and all sync.
//!
//! ```text
//! Empty -> PreparingRebalance -> CompletingRebalance -> Stable
//!   ^        |    ^                     |                 |
//!   +--------+    +---------------------+-----------------+
//! ```

mod footprint;
mod join;
mod members;
mod rebalance;
mod session;
mod stored;
mod subscriptions;
mod sync;

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_wire::messages::describe_groups::{DescribedGroup, DescribedGroupMember};

pub(super) use self::join::{FIRST_WITH_REQUIRED_ID, join_error, new_member_id};
pub(super) use self::members::Terms;
use self::members::{Member, Members, Waiting};
pub(super) use self::sync::sync_error;
use super::{GroupConfig, GroupCoordinator, GroupId, GroupState, MemberId};
use crate::timers::Timers;
use crate::{Effects, Now, Token};

/// A timeout from a request or a record. A negative one has already run out.
pub(super) fn millis(timeout_ms: i32) -> Duration {
    Duration::from_millis(u64::try_from(timeout_ms).unwrap_or(0))
}

/// What a group may use of its coordinator while it handles one request or timer.
pub(super) struct Step<'a> {
    pub config: &'a GroupConfig,
    pub now: Now,
    pub rng: &'a mut fastrand::Rng,
    pub effects: &'a mut Effects<GroupCoordinator>,
}

impl Step<'_> {
    fn after(&self, delay: Duration) -> Duration {
        self.now.after(delay)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Empty,
    /// The first rebalance of an empty group. It lingers while members keep arriving, so that
    /// consumers that start together share one generation.
    Gathering {
        time_left: Duration,
        member_arrived: bool,
    },
    Joining,
    Assigning,
    Stable,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// Of a member, or of an id that was handed out and not yet used.
    Session(MemberId),
    Join,
    Sync,
}

pub(super) struct ClassicGroup {
    id: GroupId,
    phase: Phase,
    generation: i32,
    /// Empty until the first member joins.
    protocol_type: String,
    protocol: Option<String>,
    leader: Option<MemberId>,
    members: Members,
    /// Ids sent with MEMBER_ID_REQUIRED. A rebalance waits for them.
    invited: BTreeSet<MemberId>,
    invited_bytes: usize,
    joins: Waiting,
    syncs: Waiting,
    /// Members of this generation that have not sent SyncGroup.
    unsynced: BTreeSet<MemberId>,
    timers: Timers<Timer>,
}

impl ClassicGroup {
    pub fn new(id: GroupId) -> Self {
        Self {
            id,
            phase: Phase::Empty,
            generation: 0,
            protocol_type: String::new(),
            protocol: None,
            leader: None,
            members: Members::default(),
            invited: BTreeSet::new(),
            invited_bytes: 0,
            joins: Waiting::new(),
            syncs: Waiting::new(),
            unsynced: BTreeSet::new(),
            timers: Timers::default(),
        }
    }

    pub fn id(&self) -> &GroupId {
        &self.id
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn members(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.members.iter()
    }

    /// Whether a client has been handed an id, and may be about to join with it.
    pub fn expects_members(&self) -> bool {
        !self.invited.is_empty()
    }

    pub fn state(&self) -> GroupState {
        match self.phase {
            Phase::Empty => GroupState::Empty,
            Phase::Gathering { .. } | Phase::Joining => GroupState::PreparingRebalance,
            Phase::Assigning => GroupState::CompletingRebalance,
            Phase::Stable => GroupState::Stable,
        }
    }

    pub fn waiting(&self) -> impl Iterator<Item = Token> {
        self.joins.values().chain(self.syncs.values()).copied()
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.next_deadline()
    }

    /// Fires the earliest timer, if it is due.
    pub fn expire(&mut self, step: &mut Step<'_>) {
        let Some(timer) = self.timers.due(step.now.monotonic).cloned() else { return };
        self.timers.cancel(&timer);
        match timer {
            Timer::Session(id) => self.expire_session(&id, step),
            Timer::Join => self.expire_join(step),
            Timer::Sync => self.expire_sync(step),
        }
    }

    /// The protocol and subscriptions show only while the group is stable, and assignments until
    /// the next generation opens.
    pub fn describe(&self) -> DescribedGroup {
        let protocol = self.protocol.as_deref().filter(|_| self.phase == Phase::Stable);
        let describe = |(id, member): (&MemberId, &Member)| DescribedGroupMember {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            member_metadata: member.terms.metadata(protocol),
            member_assignment: member.assignment.clone(),
        };
        DescribedGroup {
            group_id: self.id.to_string(),
            group_state: self.state().name().to_owned(),
            protocol_type: self.protocol_type.clone(),
            protocol_data: protocol.unwrap_or_default().to_owned(),
            members: self.members.iter().map(describe).collect(),
            ..Default::default()
        }
    }

    fn uninvite(&mut self, id: &str) {
        if self.invited.remove(id) {
            self.invited_bytes -= footprint::of_invitation(id);
        }
    }

    fn is_leader(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }
}
