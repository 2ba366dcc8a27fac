//! OffsetFetch, for one group.

use std::collections::BTreeSet;

use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics, OffsetFetchResponseGroup,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopics,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, TopicId};

use super::offsets::GroupOffsets;
use super::{Caller, GroupCoordinator, OffsetCommitValue};
use crate::{Cluster, Effects, TopicInfo};

const FIRST_WITH_TOPIC_IDS: i16 = 10;

/// Partitions, by topic name, in which the group has a pending offset.
type Unstable<'a> = BTreeSet<(&'a str, i32)>;

impl GroupCoordinator {
    /// Reads the newest offsets. Like every response, this one is held until what it was read
    /// from is committed, so it shows no offset that a failover could take back.
    pub fn fetch_offsets(
        &self,
        caller: Caller<'_>,
        request: &OffsetFetchRequestGroup,
        cluster: &dyn Cluster,
    ) -> Effects<Self> {
        self.fetch(caller, request, &Unstable::new(), cluster)
    }

    /// The same, except that an offset which an open transaction may yet change is refused.
    pub fn fetch_stable_offsets(
        &self,
        caller: Caller<'_>,
        request: &OffsetFetchRequestGroup,
        cluster: &dyn Cluster,
    ) -> Effects<Self> {
        let pending = self.pending.of_group(&request.group_id);
        self.fetch(
            caller,
            request,
            &pending.map(|key| (&*key.topic, key.partition)).collect(),
            cluster,
        )
    }

    fn fetch(
        &self,
        caller: Caller<'_>,
        request: &OffsetFetchRequestGroup,
        unstable: &Unstable<'_>,
        cluster: &dyn Cluster,
    ) -> Effects<Self> {
        let none = GroupOffsets::new();
        let offsets = self.offsets.of_group(&request.group_id).unwrap_or(&none);
        let group = self.consumers.get(request.group_id.as_str());
        let refused = group.and_then(|group| group.admit_fetch(request).err());
        let response = OffsetFetchResponseGroup {
            group_id: request.group_id.clone(),
            topics: match &request.topics {
                _ if refused.is_some() => Vec::new(),
                Some(asked) => chosen(offsets, unstable, asked, caller.version, cluster),
                None => all(offsets, unstable, cluster),
            },
            error_code: refused.unwrap_or_default(),
        };
        let mut effects = Effects::default();
        effects.respond(caller.token, response);
        effects
    }
}

fn all(
    offsets: &GroupOffsets,
    unstable: &Unstable<'_>,
    cluster: &dyn Cluster,
) -> Vec<OffsetFetchResponseTopics> {
    let mut found = Vec::new();
    for (name, stored) in offsets {
        let Some(topic) = cluster.topic_named(name) else { continue };
        let partitions: Vec<_> = stored
            .iter()
            .filter(|(_, value)| applies_to(value, topic))
            .map(|(&index, value)| match unstable.contains(&(topic.name, index)) {
                true => refusal(index, ErrorCode::UNSTABLE_OFFSET_COMMIT),
                false => answer(index, Some(value)),
            })
            .collect();
        if !partitions.is_empty() {
            let name = name.to_string();
            found.push(OffsetFetchResponseTopics { name, topic_id: topic.id, partitions });
        }
    }
    found
}

fn chosen(
    offsets: &GroupOffsets,
    unstable: &Unstable<'_>,
    asked: &[OffsetFetchRequestTopics],
    version: i16,
    cluster: &dyn Cluster,
) -> Vec<OffsetFetchResponseTopics> {
    let by_id = version >= FIRST_WITH_TOPIC_IDS;
    // An offset is sent once, or four bytes of request could ask for its metadata over and over.
    let mut sent = BTreeSet::new();
    let of_topic = |asked: &OffsetFetchRequestTopics| {
        let topic =
            if by_id { cluster.topic(asked.topic_id) } else { cluster.topic_named(&asked.name) };
        let stored = topic.and_then(|topic| offsets.get(topic.name));
        let of_partition = |&index: &i32| match (topic, stored.and_then(|all| all.get(&index))) {
            (Some(topic), _) if unstable.contains(&(topic.name, index)) => {
                Some(refusal(index, ErrorCode::UNSTABLE_OFFSET_COMMIT))
            }
            (Some(topic), Some(value)) if applies_to(value, topic) => {
                sent.insert((topic.id, index)).then(|| answer(index, Some(value)))
            }
            (None, _) if by_id => Some(refusal(index, ErrorCode::UNKNOWN_TOPIC_ID)),
            _ => Some(answer(index, None)),
        };
        OffsetFetchResponseTopics {
            name: asked.name.clone(),
            topic_id: asked.topic_id,
            partitions: asked.partition_indexes.iter().filter_map(of_partition).collect(),
        }
    };
    asked.iter().map(of_topic).collect()
}

/// Whether the offset belongs to this topic, and not to an earlier one of the same name.
/// Value versions before 4 have no topic id.
fn applies_to(value: &OffsetCommitValue, topic: TopicInfo<'_>) -> bool {
    value.topic_id == topic.id || value.topic_id == TopicId::NONE
}

fn refusal(index: i32, error_code: ErrorCode) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions { error_code, ..answer(index, None) }
}

fn answer(
    partition_index: i32,
    value: Option<&OffsetCommitValue>,
) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: value.map_or(Offset::NONE, |value| value.offset),
        committed_leader_epoch: value.map_or(LeaderEpoch::NONE, |value| value.leader_epoch),
        metadata: Some(value.map(|value| value.metadata.clone()).unwrap_or_default()),
        error_code: ErrorCode::NONE,
    }
}
