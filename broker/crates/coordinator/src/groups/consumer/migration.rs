//! Turns a classic group with members into one that the coordinator assigns, and back.

use std::collections::BTreeSet;

use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE,
};
use klamm_wire::{ApiError, ErrorCode};

use super::classic_members::{encode_assignment, with_ids};
use super::entry::Held;
use super::{Draft, Entry, FIRST_EPOCH, GroupEpoch, Holding, Member, Progress, TargetEpoch};
use crate::groups::classic::ClassicGroup;
use crate::groups::{GroupMetadataValue, MemberMetadata};

/// Kafka has no better code for it.
fn refusal(cause: &str) -> ApiError {
    let message = format!("the classic group cannot move to the consumer protocol: {cause}");
    ApiError::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
}

impl Draft<'_> {
    /// Fills a new group with the members of a classic one. Each keeps its partitions, and has its
    /// generation as its epoch.
    pub fn upgrade(&mut self, classic: &ClassicGroup) -> Result<(), ApiError> {
        if !self.config.consumer.may_upgrade {
            return Err(refusal("group.consumer.migration.policy forbids it"));
        }
        if classic.protocol_type() != PROTOCOL_TYPE {
            return Err(refusal("its members are not consumers"));
        }
        if classic.member_count() > self.config.consumer.max_size {
            return Err(refusal("it is larger than group.consumer.max.size"));
        }

        let mut members = Vec::new();
        for (id, member) in classic.members() {
            let malformed = |_| refusal("a member's subscription or assignment is malformed");
            let subscription = ConsumerProtocolSubscription::parse(classic.subscription(member))
                .map_err(malformed)?;
            let assignment =
                ConsumerProtocolAssignment::parse(member.assignment.clone()).map_err(malformed)?;
            // librdkafka's own assignors send a member's data back to it, which tells it nothing.
            if assignment.user_data.as_ref().is_some_and(|data| !data.is_empty())
                && assignment.user_data != subscription.user_data
            {
                return Err(refusal(
                    "its assignor sends data of its own; change to a standard one",
                ));
            }
            let assigned = with_ids(&assignment.assigned_partitions, self.cluster);
            let owned = with_ids(&subscription.owned_partitions, self.cluster);
            let (client_id, host) = (member.client_id.clone(), member.client_host.clone());
            let converted = Member {
                instance_id: member.instance_id.clone(),
                ..Member::classic(member.terms.clone(), subscription, client_id, host)
            };
            members.push((id, converted, assigned, owned));
        }

        let generation = classic.generation();
        let mut taken = BTreeSet::new();
        let mut take = |partitions: &BTreeSet<_>| -> Held {
            partitions.iter().filter(|&&it| taken.insert(it)).map(|&it| (it, generation)).collect()
        };
        let assigned: Vec<_> = members.iter().map(|(_, _, assigned, _)| take(assigned)).collect();
        let epoch = generation.max(FIRST_EPOCH);
        // With no hash, the first look at the topics raises the epoch.
        self.write(Entry::Epoch(Some(GroupEpoch { epoch, topics_hash: 0 })));
        self.write(Entry::TargetEpoch(Some(TargetEpoch { epoch, computed_ms: 0 })));
        for ((id, member, _, owned), assigned) in members.into_iter().zip(assigned) {
            // In a cooperative rebalance, a member goes on reading what it has not been assigned.
            let revoking = take(&owned);
            let progress = if revoking.is_empty() { Progress::Stable } else { Progress::Revoking };
            let target = assigned.keys().chain(revoking.keys()).copied().collect();
            let (epoch, previous_epoch) = (generation, generation);
            let holding = Holding { epoch, previous_epoch, progress, assigned, revoking };
            self.write(Entry::Member(id.clone(), Some(member)));
            self.write(Entry::Target(id.clone(), Some(target)));
            self.write(Entry::Holding(id.clone(), Some(holding)));
        }
        Ok(())
    }

    /// Starts the sessions of the members that [`Self::upgrade`] brought.
    pub fn renew_all_sessions(&mut self) {
        for id in self.group.members.keys().cloned().collect::<Vec<_>>() {
            self.renew_session(&id);
        }
    }

    /// Returns whether the group is to be a classic one from this step on.
    pub(super) fn downgrade_if_all_classic(&mut self) -> bool {
        self.drafted.successor = self.as_classic();
        self.drafted.successor.is_some()
    }

    /// It has no leader, so it starts with a rebalance. Only a leader watches the topics.
    fn as_classic(&self) -> Option<GroupMetadataValue> {
        let (group, size) = (&*self.group, self.group.members.len());
        if !self.config.consumer.may_downgrade
            || group.tallies.classic_members < size
            || size > self.config.max_size
        {
            return None;
        }
        let spoken = &group.tallies.classic_protocols;
        let protocol = spoken.keys().find(|name| spoken.count(*name) == size)?;
        let mut members = Vec::new();
        for (id, member) in &group.members {
            let terms = member.classic.as_ref()?;
            let (_, subscription) = terms.protocols.iter().find(|(name, _)| name == protocol)?;
            members.push(MemberMetadata {
                member_id: id.to_string(),
                group_instance_id: member.instance_id.clone(),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                rebalance_timeout: member.rebalance_timeout_ms,
                session_timeout: terms.session_timeout_ms,
                subscription: subscription.clone(),
                assignment: encode_assignment(group.holding(id).partitions(), terms, self.cluster),
            });
        }
        Some(GroupMetadataValue {
            protocol_type: PROTOCOL_TYPE.to_owned(),
            generation: group.target_epoch(),
            protocol: Some(protocol.clone()),
            leader: None,
            current_state_timestamp: self.now.unix_ms,
            members,
        })
    }
}
