//! Committed offsets by group, topic name and partition, with an index by topic id.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::TopicId;

use super::footprint::ENTRY_BYTES;
use super::{GroupId, OffsetCommitValue, OffsetKey};

pub(super) type GroupOffsets = BTreeMap<Arc<str>, BTreeMap<i32, OffsetCommitValue>>;

/// A group's first offset in a topic allocates a whole node of a map.
const TOPIC_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct OffsetStore {
    groups: BTreeMap<GroupId, GroupOffsets>,
    /// How many offsets each group holds in each topic, so a deletion visits only those groups.
    holders: BTreeMap<TopicId, BTreeMap<(GroupId, Arc<str>), usize>>,
    len: usize,
    /// Beyond [`ENTRY_BYTES`] for each offset.
    extra_bytes: usize,
}

impl OffsetStore {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_bytes(&self) -> usize {
        self.len * ENTRY_BYTES + self.extra_bytes
    }

    pub fn of_group(&self, group_id: &str) -> Option<&GroupOffsets> {
        self.groups.get(group_id)
    }

    pub fn insert(&mut self, key: OffsetKey, value: OffsetCommitValue) {
        let topic_id = value.topic_id;
        let topics = self.groups.entry(key.group.clone()).or_default();
        let partitions = topics.entry(key.topic.clone()).or_default();
        self.extra_bytes +=
            value.metadata.len() + if partitions.is_empty() { TOPIC_BYTES } else { 0 };
        let old = partitions.insert(key.partition, value);
        self.extra_bytes -= old.as_ref().map_or(0, |old| old.metadata.len());
        match old {
            Some(old) if old.topic_id == topic_id => return,
            Some(old) => self.uncount(&key, old.topic_id),
            None => {}
        }
        *self.holders.entry(topic_id).or_default().entry((key.group, key.topic)).or_default() += 1;
        self.len += 1;
    }

    pub fn remove(&mut self, key: &OffsetKey) {
        let Some(topics) = self.groups.get_mut(&key.group) else { return };
        let Some(partitions) = topics.get_mut(&key.topic) else { return };
        let Some(old) = partitions.remove(&key.partition) else { return };
        self.extra_bytes -= old.metadata.len();
        if partitions.is_empty() {
            self.extra_bytes -= TOPIC_BYTES;
            topics.remove(&key.topic);
        }
        if topics.is_empty() {
            self.groups.remove(&key.group);
        }
        self.uncount(key, old.topic_id);
    }

    fn uncount(&mut self, key: &OffsetKey, topic_id: TopicId) {
        self.len -= 1;
        let Some(holders) = self.holders.get_mut(&topic_id) else { return };
        let holder = (key.group.clone(), key.topic.clone());
        match holders.get_mut(&holder) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(holders.remove(&holder)),
        }
        if holders.is_empty() {
            self.holders.remove(&topic_id);
        }
    }

    pub fn group_ids(&self) -> impl Iterator<Item = &GroupId> {
        self.groups.keys()
    }

    pub fn of_group_by_key(
        &self,
        group_id: &str,
    ) -> impl Iterator<Item = (OffsetKey, &OffsetCommitValue)> {
        self.groups.get_key_value(group_id).into_iter().flat_map(|(group, topics)| {
            topics.iter().flat_map(move |(topic, partitions)| {
                partitions.iter().map(move |(&partition, value)| {
                    (OffsetKey { group: group.clone(), topic: topic.clone(), partition }, value)
                })
            })
        })
    }

    pub fn topic_ids(&self) -> impl Iterator<Item = TopicId> {
        self.holders.keys().copied()
    }

    pub fn keys_of_topic(&self, topic_id: TopicId) -> impl Iterator<Item = OffsetKey> {
        let holders = self.holders.get(&topic_id).into_iter().flat_map(BTreeMap::keys);
        holders.flat_map(move |(group, topic)| {
            let partitions = self.groups.get(group).and_then(|topics| topics.get(topic));
            partitions
                .into_iter()
                .flatten()
                .filter(move |(_, value)| value.topic_id == topic_id)
                .map(|(&partition, _)| OffsetKey {
                    group: group.clone(),
                    topic: topic.clone(),
                    partition,
                })
        })
    }
}
