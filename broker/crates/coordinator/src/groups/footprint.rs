//! Estimates the memory that groups take, and tells which requests would add to it. A caller that
//! is short of memory refuses only those, so that the groups that exist carry on.

use bytes::Bytes;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::join_group::JoinGroupRequest;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::sync_group::SyncGroupRequest;

use super::classic::Terms;
use super::{GroupCoordinator, GroupMetadataValue, MemberMetadata};
use crate::Cluster;

/// What an entry takes in its maps and timers beyond its strings, rounded up.
pub(super) const GROUP_BYTES: usize = 4096;
pub(super) const MEMBER_BYTES: usize = 2048;
pub(super) const ENTRY_BYTES: usize = 256;
/// Subscriptions and assignments vary between generations. Within this, that counts as no growth.
pub(super) const SLACK_BYTES: usize = 1024;

/// What a member on the classic protocol states, in a group of either kind.
pub(super) fn of_protocols(protocols: &[(String, Bytes)]) -> usize {
    protocols.iter().map(|(name, metadata)| ENTRY_BYTES + 2 * name.len() + metadata.len()).sum()
}

/// Whether a known member's join states more than the `old` protocols that it would replace.
pub(super) fn protocols_would_grow(request: &JoinGroupRequest, old: &[(String, Bytes)]) -> bool {
    // The version bears only on the timeouts.
    of_protocols(&Terms::of(request, 0).protocols) > of_protocols(old).max(2 * SLACK_BYTES)
}

pub(super) fn of_stored(value: &GroupMetadataValue) -> usize {
    let of_member = |member: &MemberMetadata| {
        let instance_bytes = member.group_instance_id.as_ref().map_or(0, String::len);
        let name_bytes = member.member_id.len() + member.client_id.len() + instance_bytes;
        ENTRY_BYTES + name_bytes + member.subscription.len() + member.assignment.len()
    };
    let names = [value.protocol.as_ref(), value.leader.as_ref(), Some(&value.protocol_type)];
    let name_bytes: usize = names.into_iter().flatten().map(String::len).sum();
    name_bytes + value.members.iter().map(of_member).sum::<usize>()
}

impl GroupCoordinator {
    pub fn memory_bytes(&self) -> usize {
        self.group_bytes + self.offsets.memory_bytes() + self.pending.memory_bytes()
    }

    pub fn heartbeat_would_grow(&self, request: &ConsumerGroupHeartbeatRequest) -> bool {
        let group = self.consumers.get(request.group_id.as_str());
        group.map_or(request.member_epoch == 0, |group| group.heartbeat_would_grow(request))
    }

    pub fn join_would_grow(&self, request: &JoinGroupRequest) -> bool {
        if let Some(group) = self.consumers.get(request.group_id.as_str()) {
            return group.join_would_grow(request);
        }
        let group = self.groups.get(request.group_id.as_str());
        group.is_none_or(|group| group.join_would_grow(request))
    }

    pub fn sync_would_grow(&self, request: &SyncGroupRequest) -> bool {
        let group_id = request.group_id.as_str();
        let members = self.groups.get(group_id).map_or(0, |group| group.member_count());
        let stored = self.stored.get(group_id).into_iter().flat_map(|stored| &stored.members);
        let old_bytes: usize = stored.map(|member| member.assignment.len()).sum();
        let new_bytes: usize = request.assignments.iter().map(|it| it.assignment.len()).sum();
        new_bytes > old_bytes.max(members * SLACK_BYTES)
    }

    pub fn commit_would_grow(&self, request: &OffsetCommitRequest, cluster: &dyn Cluster) -> bool {
        let offsets = self.offsets.of_group(&request.group_id);
        request.topics.iter().any(|asked| {
            // A version has either the id or the name. An unknown topic stores nothing.
            let topic = cluster.topic(asked.topic_id).or_else(|| cluster.topic_named(&asked.name));
            let Some(topic) = topic else { return false };
            let stored = offsets.and_then(|offsets| offsets.get(topic.name));
            asked.partitions.iter().any(|partition| {
                let new_bytes = partition.committed_metadata.as_ref().map_or(0, String::len);
                let old = stored.and_then(|stored| stored.get(&partition.partition_index));
                old.is_none_or(|old| new_bytes > old.metadata.len().max(ENTRY_BYTES))
            })
        })
    }
}
