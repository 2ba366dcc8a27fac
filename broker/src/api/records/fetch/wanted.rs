//! The partitions that a fetch reads: those of its request, or all of its session's.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_metadata::access::Acls;
use klamm_wire::messages::fetch::{FetchPartition, FetchTopic, ForgottenTopic};
use klamm_wire::{Offset, PartitionId, TopicId};

use super::resting::{RESTING_PARTITION_BYTES, Resting};
use crate::replication::TopicKey;

/// A partition's place in a parked fetch and on a waiting list.
const PARKED_PARTITION_BYTES: usize = 96;

/// Each topic and partition stands in it once.
#[derive(Default)]
pub(super) struct Wanted {
    pub by_id: bool,
    /// Those that a fetch looks at.
    pub topics: Vec<WantedTopic>,
    /// The others. Only sessions that name topics by id have any.
    pub resting: Option<Resting>,
    /// The partition, counted over all topics, that is read first. It moves on within a session,
    /// since a full response favours the first.
    pub first: usize,
}

/// A version has either the name or the id, and leaves the other at its default.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name {
    pub topic: String,
    pub topic_id: TopicId,
}

pub(super) struct WantedTopic {
    pub name: Name,
    pub partitions: Vec<WantedPartition>,
}

#[derive(Clone)]
pub(super) struct WantedPartition {
    pub asked: FetchPartition,
    /// The log's start and its high watermark, if the fetcher has been told them.
    pub told: Option<(Offset, Offset)>,
}

impl Name {
    pub fn key(&self, by_id: bool) -> TopicKey<'_> {
        if by_id { TopicKey::Id(self.topic_id) } else { TopicKey::Name(&self.topic) }
    }
}

impl From<FetchPartition> for WantedPartition {
    fn from(asked: FetchPartition) -> Self {
        Self { asked, told: None }
    }
}

impl Wanted {
    /// As in Kafka, a repeated partition keeps its first place and takes its last offset.
    pub fn new(asked: Vec<FetchTopic>, by_id: bool) -> Self {
        let is_plainly_distinct = matches!(&asked[..], [only]
            if only.partitions.is_sorted_by(|a, b| a.partition < b.partition));
        let mut topics: Vec<WantedTopic> = Vec::with_capacity(asked.len());
        let (mut topic_places, mut partition_places) = (HashMap::new(), HashMap::new());
        for FetchTopic { topic, topic_id, partitions } in asked {
            let name = Name { topic, topic_id };
            if is_plainly_distinct {
                let partitions = partitions.into_iter().map(Into::into).collect();
                topics.push(WantedTopic { name, partitions });
                break;
            }
            let place = *topic_places.entry(name.clone()).or_insert_with(|| {
                topics.push(WantedTopic { name, partitions: Vec::new() });
                topics.len() - 1
            });
            let kept = &mut topics[place].partitions;
            for asked in partitions {
                match partition_places.entry((place, asked.partition)) {
                    Entry::Occupied(first) => kept[*first.get()] = WantedPartition::from(asked),
                    Entry::Vacant(first) => {
                        first.insert(kept.len());
                        kept.push(asked.into());
                    }
                }
            }
        }
        Self { by_id, topics, resting: None, first: 0 }
    }

    /// Takes in an incremental request. A partition that it both names and forgets is forgotten.
    pub fn update(&mut self, asked: Vec<FetchTopic>, forgotten: Vec<ForgottenTopic>) {
        let mut changes: BTreeMap<Name, BTreeMap<i32, Option<FetchPartition>>> = BTreeMap::new();
        for FetchTopic { topic, topic_id, partitions } in asked {
            let partitions = partitions.into_iter().map(|asked| (asked.partition, Some(asked)));
            changes.entry(Name { topic, topic_id }).or_default().extend(partitions);
        }
        for ForgottenTopic { topic, topic_id, partitions } in forgotten {
            let partitions = partitions.into_iter().map(|index| (index, None));
            changes.entry(Name { topic, topic_id }).or_default().extend(partitions);
        }
        self.rouse(changes.iter().flat_map(|(name, changes)| {
            changes.keys().map(|&index| PartitionId { topic: name.topic_id, index })
        }));
        for topic in &mut self.topics {
            if let Some(changes) = changes.remove(&topic.name) {
                topic.update(changes);
            }
        }
        for (name, changes) in changes {
            self.topics.push_mut(WantedTopic { name, partitions: Vec::new() }).update(changes);
        }
        self.topics.retain(|topic| !topic.partitions.is_empty());
    }

    /// Brings back the resting partitions that may have something to tell.
    pub fn rouse_stirred(&mut self, acls: &Arc<Acls>) {
        let stirred = self.resting.as_mut().map(|resting| resting.stirred(acls));
        self.rouse(stirred.into_iter().flatten());
    }

    fn rouse(&mut self, ids: impl Iterator<Item = PartitionId>) {
        let Some(resting) = &mut self.resting else { return };
        let mut roused: BTreeMap<TopicId, Vec<WantedPartition>> = BTreeMap::new();
        for (topic, wanted) in ids.filter_map(|id| Some((id.topic, resting.remove(id)?))) {
            roused.entry(topic).or_default().push(wanted);
        }
        for topic in &mut self.topics {
            topic.partitions.extend(roused.remove(&topic.name.topic_id).into_iter().flatten());
        }
        let topic = |(topic_id, partitions)| WantedTopic {
            name: Name { topic: String::new(), topic_id },
            partitions,
        };
        self.topics.extend(roused.into_iter().map(topic));
    }

    pub fn len(&self) -> usize {
        self.awake_len() + self.resting.as_ref().map_or(0, Resting::len)
    }

    pub fn awake_len(&self) -> usize {
        self.topics.iter().map(|topic| topic.partitions.len()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TopicKey<'_>, &FetchPartition)> {
        self.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|wanted| (topic.name.key(self.by_id), &wanted.asked))
        })
    }

    /// What it takes while its fetch is parked.
    pub fn memory_bytes(&self) -> usize {
        // A session that fits must still fit once its partitions rest.
        let beyond_bytes = match self.by_id {
            true => RESTING_PARTITION_BYTES - size_of::<WantedPartition>(),
            false => PARKED_PARTITION_BYTES,
        };
        let of_topic = |topic: &WantedTopic| {
            topic.name.topic.len()
                + topic.partitions.capacity() * size_of::<WantedPartition>()
                + topic.partitions.len() * beyond_bytes
        };
        self.topics.capacity() * size_of::<WantedTopic>()
            + self.topics.iter().map(of_topic).sum::<usize>()
            + self.resting.as_ref().map_or(0, Resting::memory_bytes)
    }
}

impl WantedTopic {
    fn update(&mut self, mut changes: BTreeMap<i32, Option<FetchPartition>>) {
        self.partitions.retain_mut(|wanted| match changes.remove(&wanted.asked.partition) {
            Some(Some(asked)) => {
                // What was told under the old epoch may have come too late to be heeded.
                wanted
                    .told
                    .take_if(|_| asked.current_leader_epoch != wanted.asked.current_leader_epoch);
                wanted.asked = asked;
                true
            }
            Some(None) => false,
            None => true,
        });
        self.partitions.extend(changes.into_values().flatten().map(WantedPartition::from));
    }
}
