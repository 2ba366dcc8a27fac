//! A settled generation as a record, and the group that a record brings back.

use super::members::{Member, Terms};
use super::{ClassicGroup, Phase, Step};
use crate::groups::{GroupMetadataValue, MemberId, MemberMetadata, Record};

impl ClassicGroup {
    /// Records the group, which is empty or stable.
    pub fn store(&self, step: &mut Step<'_>) {
        let store = |(id, member): (&MemberId, &Member)| MemberMetadata {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            rebalance_timeout: member.terms.rebalance_timeout_ms,
            session_timeout: member.terms.session_timeout_ms,
            subscription: member.terms.metadata(self.protocol.as_deref()),
            assignment: member.assignment.clone(),
        };
        let value = GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.as_deref().map(str::to_owned),
            current_state_timestamp: step.now.unix_ms,
            members: self.members.iter().map(store).collect(),
        };
        step.effects.records.push(Record::Group(self.id.clone(), Some(value)));
    }

    /// Fills a new group. Its members carry on without a rebalance, each with a full session in
    /// which to find this coordinator.
    pub fn restore(&mut self, stored: GroupMetadataValue, step: &mut Step<'_>) {
        for member in stored.members {
            let terms = Terms {
                session_timeout_ms: member.session_timeout,
                rebalance_timeout_ms: match member.rebalance_timeout {
                    -1 => member.session_timeout,
                    stated => stated,
                },
                // The record has only the protocol in use.
                protocols: vec![(stored.protocol.clone().unwrap_or_default(), member.subscription)],
            };
            let restored = Member {
                instance_id: member.group_instance_id,
                client_id: member.client_id,
                client_host: member.client_host,
                terms,
                assignment: member.assignment,
                is_new: false,
            };
            self.members.insert(member.member_id.into(), restored);
        }
        self.phase = if self.members.is_empty() { Phase::Empty } else { Phase::Stable };
        self.generation = stored.generation;
        self.protocol_type = stored.protocol_type;
        self.protocol = stored.protocol;
        self.leader = stored.leader.map(MemberId::from);
        self.renew_all_sessions(step);
        if self.members.len() > step.config.max_size {
            self.rebalance("the group is larger than group.max.size", step);
        } else if self.leader.is_none() && !self.members.is_empty() {
            self.rebalance("the group is back from the consumer protocol", step);
        }
    }
}
