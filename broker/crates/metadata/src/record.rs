//! The changes that make up cluster metadata. Their JSON is a stored format, versioned by the head.

use std::collections::BTreeMap;

use klamm_security::scram::{Credential, Hash};
use klamm_settings::Configs;
use klamm_wire::{BrokerEpoch, BrokerId, TopicId};
use serde::{Deserialize, Serialize};

use crate::access::{Acl, Entity, Rates};
use crate::{Broker, BrokerState, Deletion, Partition};

/// Keeps one record to about 100 kB of JSON, however large its topic.
pub(crate) const MAX_PARTITIONS_PER_RECORD: usize = 1000;

/// One change to the [`Image`](crate::Image). It states an outcome; applying it decides nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// Raises the counter that broker epochs come from.
    LastBrokerEpoch(BrokerEpoch),
    /// Registers a broker in place of any earlier one of that id, and raises the counter.
    Broker(Broker),
    BrokerState {
        id: BrokerId,
        state: BrokerState,
    },
    /// Forgets a broker that holds no replica. Its live settings stay.
    BrokerUnregistered(BrokerId),
    /// Replaces the live settings that all brokers share.
    ClusterConfigs(Configs),
    /// Replaces one broker's live settings.
    BrokerConfigs {
        id: BrokerId,
        configs: Configs,
    },
    /// Replaces one consumer group's settings.
    GroupConfigs {
        group: String,
        configs: Configs,
    },
    /// Creates a topic without partitions, or replaces an existing one's settings.
    Topic {
        id: TopicId,
        name: String,
        #[serde(default, skip_serializing_if = "Configs::is_empty")]
        configs: Configs,
        min_insync_replicas: usize,
    },
    /// Replaces partitions by index. The index after the last adds one.
    Partitions {
        topic: TopicId,
        partitions: Vec<(i32, Partition)>,
    },
    /// Removes a topic, and tells its brokers to delete their files.
    Deletion(Deletion),
    /// A broker no longer has any file of these deleted topics.
    DeletionsConfirmed {
        broker: BrokerId,
        topics: Vec<TopicId>,
    },
    AclAdded(Acl),
    AclRemoved(Acl),
    /// Replaces what is stored of a user's passwords.
    Credentials {
        user: String,
        credentials: BTreeMap<Hash, Credential>,
    },
    /// Replaces an entity's quotas.
    Quota {
        entity: Entity,
        rates: Rates,
    },
}
