//! Topics, their partitions, and what remains of a topic until every broker has deleted it.

use klamm_settings::Configs;
use klamm_wire::{BrokerId, LeaderEpoch, PartitionEpoch, PartitionId, TopicId};
use serde::{Deserialize, Serialize};

/// The internal topic that holds consumer groups and their offsets.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// Holds the state of transactional ids. The controller creates it.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

pub const INTERNAL_TOPICS: [&str; 2] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub id: TopicId,
    pub name: String,
    /// The topic's own overrides only.
    pub configs: Configs,
    /// Resolved by the controller, so that it and the leaders agree whatever their settings.
    pub min_insync_replicas: usize,
    /// By partition index.
    pub partitions: Vec<Partition>,
}

impl Topic {
    pub fn is_internal(&self) -> bool {
        INTERNAL_TOPICS.contains(&self.name.as_str())
    }

    /// The ISR size below which the partition's high watermark stands still.
    pub fn min_isr(&self, partition: &Partition) -> usize {
        partition.min_isr(self.min_insync_replicas)
    }

    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// The partitions in index order, each with its id.
    pub fn partitions_by_id(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        (0..).map(|index| PartitionId { topic: self.id, index }).zip(&self.partitions)
    }
}

/// Who holds a partition, and which of those copies can be trusted.
///
/// `isr`, `eligible` and `last_known` are disjoint subsets of `replicas`, in falling order of trust.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// The first is the preferred leader, and elections go by this order.
    pub replicas: Vec<BrokerId>,
    /// Holds the leader, and is empty without one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub isr: Vec<BrokerId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<BrokerId>,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Dropped out while the high watermark stood still, so they have every committed record
    /// (KIP-966).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eligible: Vec<BrokerId>,
    /// Were in sync or eligible, but may have lost records since, as in a crash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_known: Vec<BrokerId>,
    /// New replicas that have yet to join the ISR for the first time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adding: Vec<BrokerId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving: Option<Box<Move>>,
    /// Former replicas whose files may still exist, each with the leader epoch that removed it.
    /// Only this, never a broker's absence from `replicas`, deletes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<(BrokerId, LeaderEpoch)>,
}

/// A reassignment under way. The partition's replicas are `to`, and then those that will leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    /// What cancelling goes back to, however often the target has been replaced.
    pub from: Vec<BrokerId>,
    pub to: Vec<BrokerId>,
}

impl Partition {
    /// The replicas that it will have once no move is under way.
    pub fn target(&self) -> &[BrokerId] {
        self.moving.as_ref().map_or(&self.replicas, |it| &it.to)
    }

    /// The replicas that an election may take a leader from, unless it is unclean.
    pub(crate) fn trusted(&self) -> impl Iterator<Item = BrokerId> {
        self.isr.iter().chain(&self.eligible).chain(&self.last_known).copied()
    }

    /// Whether the next leader is chosen by comparing logs, `broker`'s among them.
    pub fn awaits_log_end(&self, broker: BrokerId) -> bool {
        self.leader.is_none()
            && self.eligible.is_empty()
            && self.last_known.len() > 1
            && self.last_known.contains(&broker)
    }

    /// Whether `broker` is missing from an ISR that it belongs in and has a leader to copy from.
    pub fn is_lagging(&self, broker: BrokerId) -> bool {
        self.leader.is_some()
            && self.replicas.contains(&broker)
            && !self.isr.contains(&broker)
            && !self.adding.contains(&broker)
    }

    pub(crate) fn min_isr(&self, min_insync_replicas: usize) -> usize {
        min_insync_replicas.min(self.replicas.len().saturating_sub(self.adding.len())).max(1)
    }
}

/// A deleted topic whose files may still exist. Only this, never a topic's absence, deletes data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    pub topic: TopicId,
    pub name: String,
    /// Brokers that held a replica and have not yet reported it gone.
    pub unconfirmed: Vec<BrokerId>,
}
