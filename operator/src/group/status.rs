//! The status of a ConsumerGroup.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::{Status, Summary};

/// The group as the brokers show it. What they cannot show is absent rather than stale.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerGroupStatus {
    #[serde(flatten)]
    pub summary: Summary,
    /// Kafka's state of the group, such as Stable or Empty; NotFound before any consumer has joined or committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The group protocol: classic or consumer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// The number of members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_count: Option<i64>,
    /// The members, by id: at most the first 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    #[serde(flatten)]
    pub total: Lag,
    /// The lag in each topic, by name: the 100 that lag most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<TopicLag>,
    #[serde(flatten)]
    pub ledger: Ledger,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// The id that the coordinator gave it.
    pub member_id: String,
    /// Its `group.instance.id`, if it is a static member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// The address that it connects from.
    pub host: String,
    /// How many partitions it holds.
    #[serde(default)]
    pub partition_count: i64,
    /// Its partitions, by topic. Left out when the members' lists grow too long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assignment: Vec<TopicPartitions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopicPartitions {
    /// The topic.
    pub topic: String,
    /// The partitions' numbers.
    pub partitions: Vec<i32>,
}

// Nothing here depends on the present time, so an idle group's status stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lag {
    /// Records that the group has yet to commit. In a partition with no commit, every retained record counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<i64>,
    /// Seconds from the next unread record's timestamp to the newest record's, in the partition where that is longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag_seconds: Option<i64>,
    /// The timestamp of the next unread record, in the partition where that is oldest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_unread_time: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicLag {
    /// The topic.
    pub name: String,
    #[serde(flatten)]
    pub lag: Lag,
    /// How many partitions have no committed offset.
    pub uncommitted_partitions: i32,
}

// What the operator has done to the group, which only the status remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// The settings that this resource has made. One that leaves `spec.config` is removed from the group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managed_config: Vec<String>,
    /// The reset that is asked for, or else the last one that was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<ResetStatus>,
    /// The ids of the last 100 resets that were applied, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_resets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResetStatus {
    /// The reset's id.
    pub id: String,
    /// DryRun; or Waiting, for what the Ready condition says, then Applying, then Applied.
    pub phase: Phase,
    /// How many partitions it moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_count: Option<i64>,
    /// The first 500 of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<Move>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    DryRun,
    Waiting,
    Applying,
    Applied,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// The topic.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// The committed offset before the reset, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<i64>,
    /// The committed offset after it.
    pub after: i64,
}

impl Status for ConsumerGroupStatus {
    fn summary(&mut self) -> &mut Summary {
        &mut self.summary
    }
}
