//! The metadata as this broker has applied it, with the replicas that it hosts. Requests take one
//! immutable copy and need no further shared lock.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_metadata::{Image, Topic, View};
use klamm_settings::{BrokerSettings, TopicSettings};
use klamm_wire::{PartitionId, TopicId};

use super::{Partition, PartitionError};
use crate::metrics::TopicMetrics;
use crate::purgatory::Wakeups;

pub struct Hosted {
    pub view: Arc<View>,
    /// The static settings with the live ones over them.
    pub settings: Arc<BrokerSettings>,
    /// Only topics with a replica here.
    pub(super) topics: HashMap<TopicId, Arc<HostedTopic>>,
}

pub struct HostedTopic {
    pub metadata: Arc<Topic>,
    pub settings: Arc<TopicSettings>,
    pub metrics: Arc<TopicMetrics>,
    /// By partition index.
    pub(super) slots: Vec<Slot>,
}

#[derive(Clone)]
pub(super) enum Slot {
    Elsewhere,
    Open(Arc<Partition>),
    /// Assigned here, but its log could not be opened.
    Offline,
}

/// How a request names a topic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TopicKey<'a> {
    Name(&'a str),
    Id(TopicId),
}

impl Hosted {
    pub fn image(&self) -> &Image {
        &self.view.image
    }

    pub fn topics(&self) -> impl Iterator<Item = &HostedTopic> {
        self.topics.values().map(Arc::as_ref)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.topics().flat_map(HostedTopic::partitions)
    }

    /// The replicas that are assigned here, and whose logs could not be opened.
    pub fn offline(&self) -> impl Iterator<Item = PartitionId> {
        self.topics().flat_map(|topic| {
            let slots = topic.metadata.partitions_by_id().zip(&topic.slots);
            slots.filter(|(_, slot)| matches!(slot, Slot::Offline)).map(|((id, _), _)| id)
        })
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Arc<Partition>> {
        self.find(TopicKey::Id(id.topic), id.index).ok().map(|(_, partition)| partition)
    }

    pub fn topic(&self, key: TopicKey) -> Option<&Arc<HostedTopic>> {
        self.topics.get(&self.metadata(key).ok()?.id)
    }

    pub fn metadata(&self, key: TopicKey) -> Result<&Arc<Topic>, PartitionError> {
        match key {
            TopicKey::Name(name) => self.image().topic_named(name).ok_or(PartitionError::Unknown),
            TopicKey::Id(id) => self.image().topic(id).ok_or(PartitionError::UnknownTopicId),
        }
    }

    /// The replica that a request names, or the reason why it is not here.
    pub fn find(
        &self,
        key: TopicKey,
        index: i32,
    ) -> Result<(&Arc<HostedTopic>, &Arc<Partition>), PartitionError> {
        let topic = self.metadata(key)?;
        topic.partition(index).ok_or(PartitionError::Unknown)?;
        let hosted = self.topics.get(&topic.id).ok_or(PartitionError::NotLeader)?;
        match &hosted.slots[index as usize] {
            Slot::Open(partition) => Ok((hosted, partition)),
            Slot::Elsewhere => Err(PartitionError::NotLeader),
            Slot::Offline => Err(PartitionError::Offline),
        }
    }
}

impl HostedTopic {
    pub fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Open(partition) => Some(partition),
            Slot::Elsewhere | Slot::Offline => None,
        })
    }

    pub(super) fn stop(&self, wakeups: &mut Wakeups) {
        self.partitions().for_each(|partition| drop(partition.stop(wakeups)));
    }

    pub fn offline_replicas(&self) -> usize {
        self.slots.iter().filter(|slot| matches!(slot, Slot::Offline)).count()
    }
}
