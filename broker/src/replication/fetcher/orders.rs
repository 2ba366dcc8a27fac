//! What one fetcher copies, and from where.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::{BrokerEpoch, BrokerId, LeaderEpoch, PartitionId, TopicId};

use crate::replication::Partition;

pub(super) struct Orders {
    pub source: Source,
    pub topics: BTreeMap<TopicId, Share>,
}

/// What a connection and its session are bound to.
#[derive(PartialEq)]
pub(super) struct Source {
    pub leader: BrokerId,
    /// Among the fetchers for that leader.
    pub number: usize,
    pub address: String,
    pub my_epoch: BrokerEpoch,
}

/// A fetcher's partitions of one topic, by index. Orders share it while the topic stays as it is.
pub(super) type Share = Arc<[Followed]>;

pub(super) struct Followed {
    pub partition: Arc<Partition>,
    pub epoch: LeaderEpoch,
    /// In bytes per second, while the replica is throttled and out of sync.
    pub throttled_to: Option<u64>,
}

impl PartialEq for Followed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.partition, &other.partition)
            && (self.epoch, self.throttled_to) == (other.epoch, other.throttled_to)
    }
}

impl Orders {
    pub fn get(&self, id: PartitionId) -> Option<&Followed> {
        let share = self.topics.get(&id.topic)?;
        let place = share.binary_search_by_key(&id, |followed| followed.partition.name.id);
        place.ok().map(|place| &share[place])
    }

    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.topics.values().flat_map(|share| share.iter().map(|it| it.partition.name.id))
    }

    pub fn differ_from(&self, other: &Self) -> bool {
        self.source != other.source || self.differences(other).next().is_some()
    }

    /// The partitions that only one of the two has, or that they have differently, some twice.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = PartitionId> {
        self.beyond(other).chain(other.beyond(self))
    }

    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = PartitionId> {
        let changed = (self.topics.iter())
            .filter(|(id, share)| other.topics.get(id).is_none_or(|it| !Arc::ptr_eq(it, share)));
        (changed.flat_map(|(_, share)| share.iter()))
            .filter(|&followed| other.get(followed.partition.name.id) != Some(followed))
            .map(|followed| followed.partition.name.id)
    }
}
