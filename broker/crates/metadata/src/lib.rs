//! Cluster metadata: records, the image, placement and the controller's decisions.
//!
//! Nothing here does I/O or reads a clock. The controller turns each [`Command`] into [`Record`]s;
//! once they are committed, every broker applies them to its [`Image`].

pub mod access;
mod broker;
mod command;
mod controller;
pub mod head;
mod image;
mod load;
pub mod member;
pub mod office;
mod placement;
mod rebalance;
mod record;
mod topic;

pub use broker::{Broker, BrokerState};
pub use command::{
    ByTopic, Command, ConfigChange, ConfigEdit, ConfigResource, CredentialChange, Election,
    Heartbeat, IsrChange, NewPartitions, NewTopic, QuotaChange, Reassignment, Registration, Reply,
    TopicRef, TopicSummary,
};
pub use controller::{
    Controller, MAX_CONFIGURED_GROUPS, MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_REQUEST,
    validate_topic_name,
};
pub use head::{Sequence, View};
pub use image::Image;
pub use klamm_settings::{Configs, Endpoint};
pub use load::Load;
pub use placement::{Candidate, PlacementError, place};
pub use rebalance::{Change, Host, Placed, Scope, rebalance, stages};
pub use record::Record;
pub use topic::{
    Deletion, INTERNAL_TOPICS, Move, OFFSETS_TOPIC, Partition, TRANSACTIONS_TOPIC, Topic,
};
