//! Members that speak the classic protocol in a group that the coordinator assigns.
//!
//! A JoinGroup does what a heartbeat would, and is answered at once with the member's epoch as its
//! generation. Nobody is made leader. SyncGroup fetches the assignment, and Heartbeat asks for
//! another JoinGroup whenever the member has a step to take.

use bytes::{Buf, Bytes};
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE, TopicPartition,
};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::leave_group::MemberIdentity;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::{Message, PartitionId};

use super::entry::{Partitions, by_topic, of_topic};
use super::{ClassicTerms, Draft, Member, Progress};
use crate::Cluster;
use crate::groups::classic::{FIRST_WITH_REQUIRED_ID, Terms, new_member_id};
use crate::groups::{Caller, MemberId};

/// Partitions as the classic protocol names them. Those of unknown topics are left out.
pub(super) fn with_ids(topics: &[TopicPartition], cluster: &dyn Cluster) -> Partitions {
    let known = topics.iter().filter_map(|it| Some((cluster.topic_named(&it.topic)?.id, it)));
    known.flat_map(|(id, topic)| of_topic(id, &topic.partitions)).collect()
}

/// An assignment, in the version in which the member wrote its subscription.
pub(super) fn encode_assignment<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    terms: &ClassicTerms,
    cluster: &dyn Cluster,
) -> Bytes {
    let named = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        Some(TopicPartition { topic: cluster.topic(id)?.name.to_owned(), partitions })
    });
    let assignment =
        ConsumerProtocolAssignment { assigned_partitions: named.collect(), user_data: None };
    let stated = terms.protocols.first().and_then(|(_, it)| it.clone().try_get_i16().ok());
    let known =
        (0..=stated.unwrap_or(0)).take_while(|&it| ConsumerProtocolAssignment::has_version(it));
    // Encoding fails only on names longer than a topic's can be.
    assignment.to_bytes(known.last().unwrap_or(0)).unwrap_or_default()
}

impl Draft<'_> {
    pub fn classic_join(
        &mut self,
        caller: Caller<'_>,
        request: &JoinGroupRequest,
    ) -> Result<JoinGroupResponse, ErrorCode> {
        let (policy, tallies) = (&self.config.consumer, &self.group.tallies);
        if !policy.may_upgrade && !policy.may_downgrade {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let instance_id = request.group_instance_id.as_deref();
        self.check_room_for(&request.member_id, instance_id).map_err(|error| error.code)?;
        let terms = Terms::of(request, caller.version);
        // The members must have a protocol in common for the day that the group is classic again.
        let all_speak =
            |name: &String| tallies.classic_protocols.count(name) == tallies.classic_members;
        let is_compatible = request.protocol_type == PROTOCOL_TYPE
            && terms.protocols.iter().any(|(name, _)| all_speak(name));
        let Some((protocol, metadata)) = terms.protocols.first().filter(|_| is_compatible).cloned()
        else {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        };

        let is_new = request.member_id.is_empty();
        let id = match is_new {
            true => new_member_id(instance_id.unwrap_or(caller.client_id), self.rng),
            false => request.member_id.as_str().into(),
        };
        if is_new && instance_id.is_none() && caller.version >= FIRST_WITH_REQUIRED_ID {
            let (error_code, member_id) = (ErrorCode::MEMBER_ID_REQUIRED, id.to_string());
            return Ok(JoinGroupResponse { error_code, member_id, ..Default::default() });
        }
        let replaces = instance_id.is_some_and(|it| self.group.by_instance.contains_key(it));
        let old = match instance_id {
            Some(_) if !is_new => {
                self.group.identify(&id, instance_id).map(|it| Some(it.1.clone()))
            }
            _ => self.admit(&id, instance_id),
        };
        let old = old.map_err(|error| error.code)?.unwrap_or_default();
        let subscription = ConsumerProtocolSubscription::parse(metadata)
            .map_err(|_| ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;

        let owned = with_ids(&subscription.owned_partitions, self.cluster);
        let member = Member {
            instance_id: request.group_instance_id.clone().or(old.instance_id),
            ..Member::classic(terms, subscription, caller.client_id.to_owned(), caller.host())
        };
        let resubscribed = member.topics != old.topics || old.pattern.is_some();
        self.update(&id, member);
        self.reconcile(&id, Some(&owned), resubscribed);
        if !(replaces && self.downgrade_if_all_classic()) {
            self.renew_session(&id);
            // Now for its SyncGroup.
            self.stop_rebalance_timer(&id);
            self.start_rebalance_timer(&id);
        }
        Ok(JoinGroupResponse {
            generation_id: self.group.holding(&id).epoch,
            protocol_type: Some(PROTOCOL_TYPE.to_owned()),
            protocol_name: Some(protocol),
            member_id: id.to_string(),
            ..Default::default()
        })
    }

    pub fn classic_sync(
        &mut self,
        request: &SyncGroupRequest,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let (id, terms) =
            self.current_member(&request.member_id, instance_id, request.generation_id)?;
        let protocol = terms.protocols.first().map(|(name, _)| name);
        if request.protocol_type.as_ref().is_some_and(|stated| stated != PROTOCOL_TYPE)
            || request.protocol_name.as_ref().is_some_and(|stated| Some(stated) != protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let holding = self.group.holding(&id);
        // A member that must give up partitions learns which ones from this answer.
        if holding.epoch < self.group.target_epoch() && holding.progress != Progress::Revoking {
            self.start_rebalance_timer(&id);
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        let assignment = encode_assignment(holding.assigned.keys(), terms, self.cluster);
        self.stop_rebalance_timer(&id);
        self.renew_session(&id);
        Ok(SyncGroupResponse {
            protocol_type: request.protocol_type.clone(),
            protocol_name: request.protocol_name.clone(),
            assignment,
            ..Default::default()
        })
    }

    /// Returns the answer's code for a member that is in order.
    pub fn classic_heartbeat(
        &mut self,
        request: &HeartbeatRequest,
    ) -> Result<ErrorCode, ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let (id, _) =
            self.current_member(&request.member_id, instance_id, request.generation_id)?;
        // There may be no member of the other kind whose heartbeat would do this.
        self.follow_topics(false);
        self.assign_if_due();
        self.renew_session(&id);
        let holding = self.group.holding(&id);
        let has_a_step = match holding.progress {
            _ if holding.epoch < self.group.target_epoch() => true,
            Progress::Stable => false,
            Progress::Revoking => true,
            Progress::Waiting => !self.must_wait(&id),
        };
        if !has_a_step {
            return Ok(ErrorCode::NONE);
        }
        self.start_rebalance_timer(&id);
        Ok(ErrorCode::REBALANCE_IN_PROGRESS)
    }

    /// Returns each member's outcome, in order. Administrators remove members of either kind so.
    pub fn classic_leave(&mut self, leaving: &[MemberIdentity]) -> Vec<ErrorCode> {
        let mut ids = Vec::new();
        let find = |identity: &MemberIdentity| {
            let instance_id = identity.group_instance_id.as_deref();
            let holder = instance_id.and_then(|it| self.group.by_instance.get(it));
            let id = match (identity.member_id.as_str(), holder) {
                ("", Some(holder)) => holder,
                (id, _) => id,
            };
            let found = self.group.identify(id, instance_id).map(|(id, _)| ids.push(id.clone()));
            found.err().map_or(ErrorCode::NONE, |error| error.code)
        };
        let codes = leaving.iter().map(find).collect();
        ids.sort();
        ids.dedup();
        self.remove(&ids, "it left");
        codes
    }

    /// The sender of a request, if it is a classic member and knows its generation.
    fn current_member(
        &self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<(MemberId, &ClassicTerms), ErrorCode> {
        let (id, member) = self.group.identify(id, instance_id).map_err(|error| error.code)?;
        let terms = member.classic.as_ref().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if generation != self.group.holding(id).epoch {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        Ok((id.clone(), terms))
    }
}

impl Member {
    /// A dynamic member on the classic protocol.
    pub(super) fn classic(
        terms: Terms,
        subscription: ConsumerProtocolSubscription,
        client_id: String,
        client_host: String,
    ) -> Self {
        let Terms { session_timeout_ms, rebalance_timeout_ms, protocols } = terms;
        Self {
            rack_id: subscription.rack_id.filter(|rack| !rack.is_empty()),
            client_id,
            client_host,
            topics: subscription.topics.into_iter().collect(),
            rebalance_timeout_ms,
            classic: Some(ClassicTerms { session_timeout_ms, protocols }),
            ..Default::default()
        }
    }
}
