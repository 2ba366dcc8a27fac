//! JoinGroup: new members, returning members, and static members that restarted.

use std::time::Duration;

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};

use super::members::{Member, Terms};
use super::{ClassicGroup, Phase, Step, Timer, footprint, millis};
use crate::Token;
use crate::groups::{Caller, MemberId};

/// From this version on, a dynamic member is told its id before it counts as a member, so that
/// a client that keeps timing out does not fill the group with ghosts (KIP-394).
pub const FIRST_WITH_REQUIRED_ID: i16 = 4;
/// From this version on, a restarted static leader can be told to assign nothing (KIP-814).
const FIRST_WITH_SKIP_ASSIGNMENT: i16 = 9;

/// How long a new member may wait for its first generation. Kafka fixes it too.
const NEW_MEMBER_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Leaves room in a protocol string for a hyphen and a UUID.
const MAX_ID_PREFIX_BYTES: usize = i16::MAX as usize - 37;

pub fn join_error(member_id: &str, error_code: ErrorCode) -> JoinGroupResponse {
    JoinGroupResponse {
        error_code,
        member_id: member_id.to_owned(),
        protocol_name: None,
        ..Default::default()
    }
}

pub fn new_member_id(prefix: &str, rng: &mut fastrand::Rng) -> MemberId {
    let uuid = uuid::Builder::from_random_bytes(rng.u128(..).to_be_bytes()).into_uuid();
    let prefix = &prefix[..prefix.floor_char_boundary(MAX_ID_PREFIX_BYTES)];
    format!("{prefix}-{uuid}").into()
}

/// `cause`, followed by the client's own account if it gave one.
fn reason(cause: &str, id: &str, request: &JoinGroupRequest) -> String {
    match request.reason.as_deref() {
        None | Some("") => format!("{id} {cause}"),
        Some(stated) => format!("{id} {cause}: {stated:.255}"),
    }
}

impl ClassicGroup {
    /// Unless it returns an error, the request has been answered or is waiting.
    pub fn join(
        &mut self,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
        step: &mut Step<'_>,
    ) -> Result<(), ErrorCode> {
        if !self.has_room_for(&request.member_id, step.config.max_size) {
            self.remove(&request.member_id, ErrorCode::GROUP_MAX_SIZE_REACHED, step);
            step.effects.respond(caller.token, join_error("", ErrorCode::GROUP_MAX_SIZE_REACHED));
            self.finish_joining_early(step);
            return Ok(());
        }
        if !self.shares_a_protocol_with(request) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }

        let instance_id = request.group_instance_id.as_deref();
        if request.member_id.is_empty() {
            let id = new_member_id(instance_id.unwrap_or(caller.client_id), step.rng);
            match instance_id.and_then(|instance| self.members.with_instance(instance)).cloned() {
                Some(old_id) => self.replace_instance(&old_id, id, caller, request, step),
                None if instance_id.is_none() && caller.version >= FIRST_WITH_REQUIRED_ID => {
                    self.invite(id, caller.token, request, step);
                }
                None => self.add(id, caller, request, step),
            }
        } else if let Some(id) = self.invited.get(request.member_id.as_str()).cloned() {
            if instance_id.is_some() {
                // Only dynamic members are invited. Kafka has no better code for this either.
                return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
            }
            self.add(id, caller, request, step);
        } else {
            let id = self.members.identify(&request.member_id, instance_id)?;
            self.rejoin(id, caller, request, step);
        }
        Ok(())
    }

    fn has_room_for(&self, id: &str, max_size: usize) -> bool {
        match self.phase {
            Phase::Empty => true,
            // Counting only those that have rejoined lets a group over the limit shrink to it.
            Phase::Gathering { .. } | Phase::Joining => {
                self.joins.contains_key(id) || self.joins.len() < max_size
            }
            Phase::Assigning | Phase::Stable => {
                self.members.get(id).is_some() || self.members.len() < max_size
            }
        }
    }

    fn shares_a_protocol_with(&self, request: &JoinGroupRequest) -> bool {
        let same_type = match self.phase {
            Phase::Empty => !request.protocol_type.is_empty(),
            _ => request.protocol_type == self.protocol_type,
        };
        same_type && request.protocols.iter().any(|protocol| self.members.all_speak(&protocol.name))
    }

    fn invite(
        &mut self,
        id: MemberId,
        token: Token,
        request: &JoinGroupRequest,
        step: &mut Step<'_>,
    ) {
        step.effects.respond(token, join_error(&id, ErrorCode::MEMBER_ID_REQUIRED));
        self.timers.set(Timer::Session(id.clone()), step.after(millis(request.session_timeout_ms)));
        self.invited_bytes += footprint::of_invitation(&id);
        self.invited.insert(id);
    }

    fn add(
        &mut self,
        id: MemberId,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
        step: &mut Step<'_>,
    ) {
        let member = Member {
            instance_id: request.group_instance_id.clone(),
            client_id: caller.client_id.to_owned(),
            client_host: caller.host(),
            terms: Terms::of(request, caller.version),
            assignment: Bytes::new(),
            is_new: true,
        };
        if let Phase::Gathering { member_arrived, .. } = &mut self.phase {
            *member_arrived = true;
        }
        self.protocol_type.clone_from(&request.protocol_type);
        self.leader.get_or_insert_with(|| id.clone());
        self.uninvite(&id);
        self.members.insert(id.clone(), member);
        self.joins.insert(id.clone(), caller.token);
        self.timers.set(Timer::Session(id.clone()), step.after(NEW_MEMBER_TIMEOUT));
        self.rebalance(&reason("joined", &id, request), step);
    }

    fn rejoin(
        &mut self,
        id: MemberId,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
        step: &mut Step<'_>,
    ) {
        let terms = Terms::of(request, caller.version);
        let unchanged =
            self.members.get(&id).is_some_and(|(_, old)| old.terms.protocols == terms.protocols);
        // Such a member only missed its answer. A settled group's leader, though, rejoins to have
        // the partitions assigned anew.
        let repeats = match self.phase {
            Phase::Assigning => unchanged,
            Phase::Stable => unchanged && !self.is_leader(&id),
            _ => false,
        };
        if repeats {
            return step.effects.respond(caller.token, self.joined(&id));
        }

        if let Some(member) = self.members.remove(&id) {
            self.members.insert(id.clone(), Member { terms, ..member });
        }
        if let Some(earlier) = self.joins.insert(id.clone(), caller.token) {
            step.effects.respond(earlier, join_error(&id, ErrorCode::REBALANCE_IN_PROGRESS));
        }
        self.rebalance(&reason("rejoined", &id, request), step);
    }

    /// A static member has restarted. It inherits its old assignment under a new id, which
    /// fences the old process.
    fn replace_instance(
        &mut self,
        old_id: &str,
        id: MemberId,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
        step: &mut Step<'_>,
    ) {
        let old_leader = self.leader.clone();
        let (was_leader, was_unsynced) = (self.is_leader(old_id), self.unsynced.contains(old_id));
        let Some(old) = self.remove(old_id, ErrorCode::FENCED_INSTANCE_ID, step) else { return };
        let terms = Terms::of(request, caller.version);
        self.members.insert(id.clone(), Member { terms, is_new: false, ..old });
        if was_leader {
            self.leader = Some(id.clone());
        }
        if was_unsynced {
            self.unsynced.insert(id.clone());
        }
        self.renew_session(&id, step);

        // While the leader is assigning, it knows only the old id: that takes a new generation.
        if self.phase != Phase::Stable || self.members.elect_protocol() != self.protocol.as_deref()
        {
            self.joins.insert(id.clone(), caller.token);
            return self.rebalance(&reason("restarted", &id, request), step);
        }

        self.store(step);
        let mut response = self.joined(&id);
        if caller.version >= FIRST_WITH_SKIP_ASSIGNMENT {
            response.skip_assignment = was_leader;
        } else {
            // An older client that saw itself as leader would assign, and be ignored.
            response.leader = old_leader.as_deref().unwrap_or_default().to_owned();
            response.members.clear();
        }
        step.effects.respond(caller.token, response);
    }

    /// Tells a member of the current generation. Only the leader learns of the others.
    pub(super) fn joined(&self, id: &str) -> JoinGroupResponse {
        let describe = |(id, member): (&MemberId, &Member)| JoinGroupResponseMember {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            metadata: member.terms.metadata(self.protocol.as_deref()),
        };
        let members = if self.is_leader(id) {
            self.members.iter().map(describe).collect()
        } else {
            Vec::new()
        };
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.as_deref().unwrap_or_default().to_owned(),
            member_id: id.to_owned(),
            members,
            ..Default::default()
        }
    }
}
