//! The ConsumerGroup resource and its spec.
#![expect(clippy::duplicated_attributes, reason = "several columns have the same type")]

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::position::Position;
use super::status::{ConsumerGroupStatus, Ledger};
use crate::claim::DeletionPolicy;
use crate::cluster::ClusterRef;
use crate::config::Config;

/// The group, and where it should read.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(group = "klamm.dev", version = "v1", kind = "ConsumerGroup", namespaced)]
#[kube(status = "ConsumerGroupStatus", category = "klamm")]
#[kube(doc = "A consumer group: reports its state, members and lag, and sets its offsets.")]
#[kube(
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Members", type_ = "integer", json_path = ".status.memberCount"),
    printcolumn(name = "Lag", type_ = "integer", json_path = ".status.lag"),
    printcolumn(name = "Seconds", type_ = "integer", json_path = ".status.lagSeconds"),
    printcolumn(name = "Oldest", type_ = "date", json_path = ".status.oldestUnreadTime"),
    printcolumn(
        name = "Lagging",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Lagging\")].status"
    )
)]
#[x_kube(validation = Rule::new(
    "has(self.groupId) ? has(oldSelf.groupId) && self.groupId == oldSelf.groupId : !has(oldSelf.groupId)"
).message(
    "groupId cannot change: create another resource for the other group"
))]
#[x_kube(validation = Rule::new(
    "!has(self.startFrom) || has(self.topics) && size(self.topics) > 0"
).message(
    "startFrom needs topics: a group without commits has none of its own"
))]
#[serde(rename_all = "camelCase")]
pub struct ConsumerGroupSpec {
    /// The cluster that holds the group.
    pub cluster_ref: ClusterRef,
    /// The consumers' `group.id`. By default, the name of this resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub group_id: Option<String>,
    /// The topics whose lag counts. By default, those in which the group has committed an offset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(regex(pattern = r"^[a-zA-Z0-9._-]{1,249}$")))]
    pub topics: Vec<String>,
    /// `Lagging` is true while the total lag is above this many records.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_lag: Option<i64>,
    /// Where to start in partitions of `topics` that have no commit: earliest, latest, or a time such as 2026-01-31T08:00:00Z.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<Position>,
    /// Group settings under Kafka's names. Values are numbers, booleans or strings.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub config: Config,
    /// Whether deleting this resource deletes the group with its offsets and settings.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// Moves the committed offsets once, as soon as the group has no members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<Reset>,
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(validation = Rule::new(
    "[has(self.to), has(self.shiftBy), has(self.offsets)].exists_one(given, given)"
).message(
    "give exactly one of to, shiftBy and offsets"
))]
#[x_kube(validation = Rule::new("!has(self.offsets) || !has(self.topics)").message(
    "offsets name their own topics: leave topics out"
))]
#[serde(rename_all = "camelCase")]
pub struct Reset {
    /// Names this reset. An id that was applied is not applied again, whatever else changes.
    #[schemars(length(min = 1, max = 64))]
    pub id: String,
    /// earliest, latest, or a time such as 2026-01-31T08:00:00Z.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Position>,
    /// Records to skip in each partition or, if negative, to read again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift_by: Option<i64>,
    /// The offset to read next, for each partition to move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["topic", "partition"]))]
    pub offsets: Vec<PartitionOffset>,
    /// The topics that `to` or `shiftBy` moves. By default, those whose lag counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 1000), inner(regex(pattern = r"^[a-zA-Z0-9._-]{1,249}$")))]
    pub topics: Vec<String>,
    /// Only show in the status what the reset would do.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartitionOffset {
    /// The topic.
    #[schemars(regex(pattern = r"^[a-zA-Z0-9._-]{1,249}$"))]
    pub topic: String,
    /// The partition's number.
    #[schemars(range(min = 0, max = 2147483647))]
    pub partition: i32,
    /// The offset. One outside the log becomes the nearer end.
    #[schemars(range(min = 0))]
    pub offset: i64,
}

impl ConsumerGroup {
    pub fn group_id(&self) -> &str {
        self.spec.group_id.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    pub(super) fn ledger(&self) -> Ledger {
        self.status.as_ref().map(|status| status.ledger.clone()).unwrap_or_default()
    }

    /// Whether the status has yet to describe this generation.
    pub fn has_new_spec(&self) -> bool {
        self.status.as_ref().map(|status| status.summary.observed_generation)
            != self.metadata.generation
    }
}
