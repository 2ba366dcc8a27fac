//! The Topic resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use klamm_wire::BrokerId;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::admin::Admin;
use crate::claim::{Claimant, DeletionPolicy};
use crate::cluster::ClusterRef;
use crate::config::Config;
use crate::status::{READY, Status, Summary, Verdict};

/// The topic to keep.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(group = "klamm.dev", version = "v1", kind = "Topic", namespaced)]
#[kube(status = "TopicStatus", category = "klamm")]
#[kube(
    doc = "A topic of a KafkaCluster. Deleting this resource keeps the topic and its records, unless deletionPolicy is Delete."
)]
#[kube(
    validation = Rule::new("has(self.spec.topicName) || size(self.metadata.name) <= 249").message(
        "a topic's name has at most 249 characters"
    ),
    validation = Rule::new(
        "(has(self.spec.topicName) ? self.spec.topicName : self.metadata.name) == (has(oldSelf.spec.topicName) ? oldSelf.spec.topicName : self.metadata.name)"
    ).message("topicName cannot change: Kafka has no way to rename a topic"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Topic", type_ = "string", json_path = ".status.topicName"),
    printcolumn(name = "Partitions", type_ = "integer", json_path = ".status.partitions"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas")
)]
#[x_kube(
    validation = Rule::new(
        "!(has(self.partitions) || has(self.assignments)) || (has(self.partitions) ? self.partitions : size(self.assignments)) >= (has(oldSelf.partitions) ? oldSelf.partitions : has(oldSelf.assignments) ? size(oldSelf.assignments) : 0)"
    ).message("partitions cannot be lowered: Kafka has no way to remove a partition"),
    validation = Rule::new(
        "!has(self.assignments) || !has(self.partitions) || size(self.assignments) == self.partitions"
    ).message("assignments must have one entry for each of the partitions"),
    validation = Rule::new(
        "!has(self.assignments) || !has(self.replicas) || self.assignments.all(it, size(it) == self.replicas)"
    ).message("each entry of assignments must name as many brokers as replicas says")
)]
#[serde(rename_all = "camelCase")]
pub struct TopicSpec {
    /// The cluster that holds the topic.
    pub cluster_ref: ClusterRef,
    /// The topic's name, for one that Kubernetes forbids. By default, the name of this resource. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 249), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    #[x_kube(validation = Rule::new(
        "!(self in ['.', '..', '__consumer_offsets', '__transaction_state', '__cluster_metadata'])"
    ).message("this name is reserved"))]
    pub topic_name: Option<String>,
    /// The number of partitions. It can grow, and cannot shrink. By default, a new topic gets the cluster's `num.partitions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 200_000))]
    pub partitions: Option<i32>,
    /// The replication factor. A change adds or removes replicas. By default, a new topic gets the cluster's `default.replication.factor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 1000))]
    pub replicas: Option<i16>,
    /// For each partition in order, the ids of its brokers, the preferred leader first. Rebalancing leaves such a topic alone. By default, the cluster places the partitions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "assignments")]
    pub assignments: Vec<Vec<BrokerId>>,
    /// Topic settings under Kafka's names. Values are numbers, booleans or strings.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub config: Config,
    /// Other namespaces whose Users may be allowed to read it; `*` means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable_by: Vec<String>,
    /// Other namespaces whose Users may be allowed to write it; `*` means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writable_by: Vec<String>,
    /// With Delete, deleting this resource deletes the topic and its records.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

impl Topic {
    pub(super) fn ready(&self) -> Option<&Condition> {
        self.summary()?.condition(READY)
    }
}

impl TopicSpec {
    pub(super) fn partition_count(&self) -> Option<usize> {
        match self.assignments.len() {
            0 => self.partitions?.try_into().ok(),
            assigned => Some(assigned),
        }
    }

    pub(super) fn replication_factor(&self) -> Option<usize> {
        self.assignments.first().map(Vec::len).or_else(|| self.replicas?.try_into().ok())
    }
}

fn assignments(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "minItems": 1,
        "maxItems": 10_000,
        "items": {
            "type": "array",
            "minItems": 1,
            "maxItems": 1000,
            "x-kubernetes-list-type": "set",
            "items": {"type": "integer", "format": "int32", "minimum": 0, "maximum": 999},
        },
        "x-kubernetes-validations": [{
            "rule": "self.all(it, size(it) == size(self[0]))",
            "message": "every partition must have the same number of replicas",
        }],
    })
}

impl Claimant for Topic {
    const NOUN: &'static str = "topic";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn claimed_name(&self) -> &str {
        self.spec.topic_name.as_ref().or(self.metadata.name.as_ref()).map_or("", String::as_str)
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn summary(&self) -> Option<&Summary> {
        self.status.as_ref().map(|status| &status.summary)
    }

    /// By id, so that a topic which this resource has never made or adopted stays.
    async fn delete_claimed(&self, admin: &Admin<'_>) -> Result<bool, Verdict> {
        let id = self.status.as_ref().and_then(|status| status.topic_id.as_ref()?.parse().ok());
        let Some(id) = id else { return Ok(false) };
        Ok(admin.delete_topic(id).await?)
    }
}

/// What the operator last saw of the topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicStatus {
    #[serde(flatten)]
    pub summary: Summary,
    /// The topic's name in Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_name: Option<String>,
    /// Kafka's id of the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,
    /// The number of partitions that the topic has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,
    /// The fewest replicas that any of its partitions has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Settings that the topic had before this resource adopted it. They are left alone until `spec.config` names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited_config: Vec<String>,
}

impl Status for TopicStatus {
    fn summary(&mut self) -> &mut Summary {
        &mut self.summary
    }
}
