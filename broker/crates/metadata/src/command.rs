//! What brokers ask of the controller, and what it answers. Both travel as JSON.

use std::collections::BTreeSet;

use klamm_security::scram::{Credential, Hash};
use klamm_settings::{Configs, Endpoint};
use klamm_wire::{
    ApiError, BrokerEpoch, BrokerId, EpochEnd, LeaderEpoch, PartitionEpoch, PartitionId, TopicId,
    VolumeId,
};
use serde::{Deserialize, Serialize};

use crate::Partition;
use crate::access::{Acl, AclFilter, Direction, Entity};

/// Items about partitions, under their topics' names.
pub type ByTopic<T> = Vec<(String, Vec<T>)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Register(Registration),
    Heartbeat(Heartbeat),
    /// The broker has handed off what it could, and asks to be fenced now.
    Leave {
        id: BrokerId,
        epoch: BrokerEpoch,
    },
    /// Forgets a broker that holds no replica, and stops it if it runs.
    Unregister(BrokerId),
    AlterIsr {
        leader: BrokerId,
        epoch: BrokerEpoch,
        changes: Vec<IsrChange>,
    },
    CreateTopics {
        topics: Vec<NewTopic>,
        validate_only: bool,
    },
    DeleteTopics {
        topics: Vec<TopicRef>,
    },
    CreatePartitions {
        topics: Vec<NewPartitions>,
        validate_only: bool,
    },
    AlterConfigs {
        changes: Vec<ConfigChange>,
        validate_only: bool,
    },
    Reassign {
        topics: ByTopic<Reassignment>,
        /// Whether a partition's replication factor may change.
        may_resize: bool,
    },
    ElectLeaders {
        election: Election,
        topics: ByTopic<i32>,
    },
    CreateAcls(Vec<Acl>),
    DeleteAcls(Vec<AclFilter>),
    AlterCredentials(Vec<CredentialChange>),
    AlterQuotas {
        changes: Vec<QuotaChange>,
        validate_only: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CredentialChange {
    pub user: String,
    pub hash: Hash,
    /// `None` removes it.
    pub credential: Option<Credential>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaChange {
    pub entity: Entity,
    /// `None` removes a rate.
    pub edits: Vec<(Direction, Option<u64>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub id: BrokerId,
    /// Chosen at random by each process, to tell a repeated registration from a restart.
    pub incarnation: u64,
    pub volume: VolumeId,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
    pub inter_broker_listener: String,
    /// The epoch in the volume's clean-shutdown marker, if it had one.
    pub clean_epoch: Option<BrokerEpoch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub id: BrokerId,
    pub epoch: BrokerEpoch,
    /// The broker has applied an image that holds this registration.
    pub caught_up: bool,
    pub shutting_down: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disk_full: bool,
    /// Replicas whose logs cannot be opened.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub offline: BTreeSet<PartitionId>,
    /// Deleted topics of which the broker no longer has any file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<TopicId>,
    /// The [`Image::removals`](crate::Image::removals) that the broker has carried out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<(PartitionId, LeaderEpoch)>,
    /// The answers to [`Image::awaited_log_ends`](crate::Image::awaited_log_ends).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_ends: Vec<(PartitionId, LeaderEpoch, EpochEnd)>,
}

/// A leader's proposal for a partition's ISR, which holds only if both epochs are still current.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IsrChange {
    pub partition: PartitionId,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Each member with the epoch that it last fetched under. One that is in the ISR already may
    /// have [`BrokerEpoch::NONE`].
    pub isr: Vec<(BrokerId, BrokerEpoch)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewTopic {
    pub name: String,
    /// `None` means `num.partitions`, or as many as `assignments` has.
    pub partitions: Option<i32>,
    /// `None` means `default.replication.factor`, or as many as `assignments` has.
    pub replication_factor: Option<i16>,
    /// Each partition's replicas, by index. Empty leaves the choice to the controller.
    pub assignments: Vec<Vec<BrokerId>>,
    pub configs: Configs,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopicRef {
    Name(String),
    Id(TopicId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewPartitions {
    pub name: String,
    /// The new total.
    pub count: i32,
    /// The replicas of the added partitions only.
    pub assignments: Option<Vec<Vec<BrokerId>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reassignment {
    pub index: i32,
    /// `None` cancels the move under way.
    pub target: Option<Vec<BrokerId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Election {
    /// The first replica, if it is in sync.
    Preferred,
    /// Any running replica, for a partition without a leader. It may lack committed records.
    Unclean,
}

impl Election {
    pub fn is_needed(self, partition: &Partition) -> bool {
        match self {
            Self::Preferred => partition.leader != partition.replicas.first().copied(),
            Self::Unclean => partition.leader.is_none(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigChange {
    pub resource: ConfigResource,
    /// Whether the settings that no edit names are deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces_all: bool,
    /// Applied all or none.
    pub edits: Vec<(String, ConfigEdit)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigResource {
    Topic(String),
    Broker(BrokerId),
    /// The defaults of all brokers.
    Cluster,
    Group(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigEdit {
    Set(String),
    Delete,
    /// Adds comma-separated items to a list.
    Append(String),
    /// Removes comma-separated items from a list.
    Subtract(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Registered(BrokerEpoch),
    Heartbeat {
        fenced: bool,
        /// The broker is shutting down, and staying longer would help no partition.
        may_stop: bool,
    },
    /// For `CreateTopics` and `DeleteTopics`, in request order.
    Topics(Vec<Result<TopicSummary, ApiError>>),
    /// For `DeleteAcls`: what each filter selected.
    DeletedAcls(Vec<Vec<Acl>>),
    /// For every other command that has items, in request order. Empty for `Leave`, and one
    /// for `Unregister`.
    Outcomes(Vec<Result<(), ApiError>>),
    /// The whole command was refused.
    Refused(ApiError),
}

/// A topic that was created or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicSummary {
    pub id: TopicId,
    pub name: String,
    pub partitions: i32,
    pub replication_factor: i16,
    /// The topic's own overrides only.
    pub configs: Configs,
}
