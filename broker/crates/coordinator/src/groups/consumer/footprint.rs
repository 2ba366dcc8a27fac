//! The memory that a group takes, with its tallies and its members' timers.

use std::collections::BTreeSet;

use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::join_group::JoinGroupRequest;

use super::entry::Partitions;
use super::{ConsumerGroup, Holding, Matches, Member};
use crate::groups::footprint::{
    ENTRY_BYTES, GROUP_BYTES, MEMBER_BYTES, SLACK_BYTES, of_protocols, protocols_would_grow,
};

/// A partition or a name in a set, with its share of the set's nodes.
const ITEM_BYTES: usize = 48;

pub(super) trait Footprint {
    /// Never 0.
    fn memory_bytes(&self) -> usize;
}

fn of_names<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    // A tally may have its own copy of each.
    names.into_iter().map(|name| 2 * (ITEM_BYTES + name.len())).sum()
}

impl Footprint for Member {
    fn memory_bytes(&self) -> usize {
        let optional = [&self.instance_id, &self.rack_id, &self.pattern, &self.assignor];
        let names = optional.into_iter().flatten().chain(&self.topics).chain([&self.client_id]);
        let classic = self.classic.as_ref().map_or(0, |terms| of_protocols(&terms.protocols));
        MEMBER_BYTES + of_names(names) + classic
    }
}

impl Footprint for Partitions {
    fn memory_bytes(&self) -> usize {
        ENTRY_BYTES + ITEM_BYTES * self.len()
    }
}

impl Footprint for Holding {
    fn memory_bytes(&self) -> usize {
        ENTRY_BYTES + 2 * ITEM_BYTES * (self.assigned.len() + self.revoking.len())
    }
}

impl Footprint for Matches {
    fn memory_bytes(&self) -> usize {
        ENTRY_BYTES + of_names(&self.topics)
    }
}

impl ConsumerGroup {
    pub fn memory_bytes(&self) -> usize {
        GROUP_BYTES + self.entry_bytes
    }

    /// The member that a request comes from, or the one that it would replace.
    fn sender(&self, id: &str, instance_id: Option<&String>) -> Option<&Member> {
        let holder = instance_id.and_then(|instance_id| self.by_instance.get(instance_id));
        self.members.get(holder.map_or(id, |holder| holder))
    }

    pub fn heartbeat_would_grow(&self, request: &ConsumerGroupHeartbeatRequest) -> bool {
        let Some(member) = self.sender(&request.member_id, request.instance_id.as_ref()) else {
            return request.member_epoch == 0;
        };
        let grows = |new_bytes, old_bytes: usize| new_bytes > old_bytes.max(SLACK_BYTES);
        let topics: BTreeSet<_> = request.subscribed_topic_names.iter().flatten().collect();
        // What a new pattern will match is not known yet.
        let is_new = |pattern: &String| !pattern.is_empty() && !self.matches.contains_key(pattern);
        request.member_epoch >= 0
            && (grows(of_names(topics), of_names(&member.topics))
                || grows(of_names(&request.rack_id), of_names(&member.rack_id))
                || request.subscribed_topic_regex.as_ref().is_some_and(is_new))
    }

    pub fn join_would_grow(&self, request: &JoinGroupRequest) -> bool {
        let member = self.sender(&request.member_id, request.group_instance_id.as_ref());
        member.is_none_or(|member| {
            let old = member.classic.as_ref().map(|terms| terms.protocols.as_slice());
            protocols_would_grow(request, old.unwrap_or_default())
        })
    }
}
