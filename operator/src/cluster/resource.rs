//! The KafkaCluster resource.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::certificates::CertificatesSpec;
use super::listeners::{Listener, ListenerStatus, default_listeners};
use super::pod_settings::PodSettings;
use super::scaling::{Rebalance, RebalanceStatus};
use crate::config::Config;
use crate::status::{Status, Summary};

/// The brokers to run.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(group = "klamm.dev", version = "v1", kind = "KafkaCluster", namespaced)]
#[kube(status = "KafkaClusterStatus", category = "klamm")]
#[kube(doc = "A cluster of Klamm brokers. Deleting it keeps its volumes and its metadata.")]
#[kube(
    validation = Rule::new("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')").message(
        "the name becomes part of host names: start with a letter, and use at most 40 letters, digits and dashes"
    ),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Up", type_ = "integer", json_path = ".status.readyBrokers"),
    printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.bootstrap")
)]
#[serde(rename_all = "camelCase")]
pub struct KafkaClusterSpec {
    /// The number of brokers. Partitions move onto new ones, and off those that are to go.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 1, max = 1000))]
    pub replicas: i32,
    /// The brokers' image. By default, the operator's own at the time the cluster was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// CPU and memory of each broker. By default it requests 100m and 128Mi, and has no limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Each broker's persistent volume.
    #[serde(default)]
    pub storage: Storage,
    /// Where clients connect. By default, anyone inside Kubernetes does, on port 9092 in plain text. A change restarts the brokers.
    #[serde(default = "default_listeners")]
    #[schemars(length(min = 1, max = 16))]
    // Were it a map, server-side apply would keep the open default beside the listeners that replace it.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.name == b.name))").message(
        "each listener needs a name of its own"
    ))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.port == b.port))").message(
        "each listener needs a port of its own"
    ))]
    pub listeners: Vec<Listener>,
    /// The CA, and how long its certificates last.
    #[serde(default)]
    pub certificates: CertificatesSpec,
    /// Whether brokers talk to each other over TLS. They authenticate either way. It cannot change.
    #[serde(default = "yes")]
    #[x_kube(validation = Rule::new("self == oldSelf").message(
        "interBrokerEncryption cannot change while brokers run: delete the KafkaCluster, which keeps its data, and create it again"
    ))]
    pub inter_broker_encryption: bool,
    /// How fast partitions move between brokers.
    #[serde(default)]
    pub rebalance: Rebalance,
    /// Broker settings under Kafka's names. Values are numbers, booleans or strings.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub config: Config,
    /// Other namespaces whose Topics, ConsumerGroups and Users may refer to this cluster; `*` allows all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_namespaces: Vec<String>,
    /// Labels, annotations and scheduling of the brokers' pods. A change restarts the brokers.
    #[serde(default, skip_serializing_if = "PodSettings::is_empty")]
    pub pod: PodSettings,
    /// While true, the operator changes nothing of this cluster but its status and its certificates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

impl KafkaCluster {
    pub fn has_ready_brokers(&self) -> bool {
        self.status.as_ref().and_then(|status| status.ready_brokers).is_some_and(|count| count > 0)
    }
}

fn yes() -> bool {
    true
}

fn default_replicas() -> i32 {
    3
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What the scheduler reserves, such as `cpu: 500m`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub requests: BTreeMap<String, Quantity>,
    /// The most that a broker may use. A memory limit also bounds its page cache.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub limits: BTreeMap<String, Quantity>,
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[0-9]*\.?[0-9]+([mkMGTPE]|[KMGTPE]i|[eE][0-9]+)?$",
        },
    })
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(validation = Rule::new(
    "has(self.className) ? has(oldSelf.className) && self.className == oldSelf.className : !has(oldSelf.className)"
).message(
    "className cannot change: the volumes exist already"
))]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The size to claim, such as 100Gi.
    #[serde(default = "default_size")]
    #[schemars(regex(pattern = r"^[1-9][0-9]{0,14}(\.[0-9]{1,3})?[MGTP]i?$"))]
    pub size: String,
    /// The StorageClass. By default, the Kubernetes cluster's default class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub class_name: Option<String>,
}

fn default_size() -> String {
    "10Gi".to_owned()
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: default_size(), class_name: None }
    }
}

/// What the operator last saw of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaClusterStatus {
    #[serde(flatten)]
    pub summary: Summary,
    /// The `bootstrap.servers` of the first internal listener, or else of the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<String>,
    /// Each listener that has an address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,
    /// How many broker pods are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_brokers: Option<i32>,
    /// The id of the broker that is the active controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<i32>,
    /// Kafka's cluster id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The latest value of the annotation `klamm.dev/restart` for which every broker has restarted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_for: Option<String>,
    /// The live settings that came from `spec.config`, and so are removed when they leave it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub live_settings: BTreeSet<String>,
    /// The rebalance under way, or else the last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebalance: Option<RebalanceStatus>,
}

impl Status for KafkaClusterStatus {
    fn summary(&mut self) -> &mut Summary {
        &mut self.summary
    }
}
