//! The markers that a decided transaction still owes its partitions.

use std::collections::BTreeMap;

use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerResult, WritableTxnMarkerTopic,
};
use klamm_wire::{BrokerId, ErrorCode, LeaderEpoch};
use tracing::warn;

use super::{Outcome, Partitions, Producer, Protocol, TransactionalId};

#[derive(Clone, Debug)]
pub struct Markers {
    pub transactional_id: TransactionalId,
    pub producer: Producer,
    pub outcome: Outcome,
    pub partitions: Partitions,
    pub(super) protocol: Protocol,
    /// Tells this transaction from the producer's next, which may have the same epoch.
    pub(super) serial: u64,
}

/// Where a partition's marker goes, by metadata that is no older than the coordinator's epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    Leader(BrokerId),
    /// The marker must wait, however long: the partition will be back, with its transaction open.
    Leaderless,
    /// The marker counts as written.
    Deleted,
}

impl Markers {
    pub fn split(&self, locate: impl Fn(&str, i32) -> Destination) -> BTreeMap<Destination, Self> {
        let mut shares = BTreeMap::new();
        for (topic, index) in self.partitions.iter() {
            let share = shares.entry(locate(topic, index));
            share.or_insert_with(|| self.to(Partitions::default())).partitions.insert(topic, index);
        }
        shares
    }

    /// The coordinator's epoch is that of its partition's leader.
    pub fn request(&self, coordinator_epoch: LeaderEpoch) -> WritableTxnMarker {
        let topics = (self.partitions.by_topic()).map(|(name, partition_indexes)| {
            WritableTxnMarkerTopic { name, partition_indexes, ..Default::default() }
        });
        WritableTxnMarker {
            producer_id: self.producer.id,
            producer_epoch: self.producer.epoch,
            transaction_result: self.outcome == Outcome::Commit,
            topics: topics.collect(),
            coordinator_epoch: coordinator_epoch.0,
            transaction_version: self.protocol.level(),
        }
    }

    /// By a leader's answer: those that are written, and those to send again. No error ends the
    /// attempts of a coordinator, since only its successor would take them up again.
    pub fn settle(&self, result: &WritableTxnMarkerResult) -> (Self, Self) {
        let mut written = Partitions::default();
        for topic in &result.topics {
            for partition in &topic.partitions {
                let (topic, index) = (&*topic.name, partition.partition_index);
                // The partition has seen a later epoch, and will never take this marker.
                let is_overtaken = partition.error_code == ErrorCode::INVALID_PRODUCER_EPOCH;
                if is_overtaken {
                    let transactional_id = &*self.transactional_id;
                    warn!(transactional_id, topic, index, "a later epoch has overtaken a marker");
                }
                if (is_overtaken || partition.error_code.is_ok())
                    && self.partitions.contains(topic, index)
                {
                    written.insert(topic, index);
                }
            }
        }
        let owed = self.partitions.without(&written);
        (self.to(written), self.to(owed))
    }

    fn to(&self, partitions: Partitions) -> Self {
        Self { transactional_id: self.transactional_id.clone(), partitions, ..*self }
    }
}
