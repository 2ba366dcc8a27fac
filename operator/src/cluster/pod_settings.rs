//! `spec.pod`: where the brokers' pods run, and what they carry.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, LocalObjectReference, Toleration, TopologySpreadConstraint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{KafkaCluster, names};

// Pods bear a digest of this, so a field that is not set must serialise to nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// Added to the operator's own labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Added to the operator's own annotations. They may replace its `prometheus.io/*`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Brokers prefer separate nodes, unless this has a `podAntiAffinity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// Replaces the preference for separate zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// Labels that a broker's node must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that a broker's node may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// The PriorityClass of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// Secrets in this namespace with which to pull the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
}

impl PodSettings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The labels and annotations that are the operator's to set, and so are left out.
    pub fn reserved_keys(&self, cluster: &KafkaCluster) -> Vec<&str> {
        let keys = self.labels.keys().chain(self.annotations.keys());
        keys.map(String::as_str).filter(|key| is_reserved(key, cluster)).collect()
    }

    /// Lays these settings over the operator's pod template.
    pub fn apply_to(&self, template: &mut Value, cluster: &KafkaCluster) {
        let Value::Object(fields) = json!(self) else { return };
        for (field, value) in fields {
            let part = match field.as_str() {
                "labels" | "annotations" => &mut template["metadata"],
                _ => &mut template["spec"],
            };
            match value {
                Value::Object(entries) => (entries.into_iter())
                    .filter(|(key, _)| field == "nodeSelector" || !is_reserved(key, cluster))
                    .for_each(|(key, entry)| part[&field][key] = entry),
                whole => part[&field] = whole,
            }
        }
    }
}

fn is_reserved(key: &str, cluster: &KafkaCluster) -> bool {
    key.starts_with("klamm.dev/") || names::labels(cluster).contains_key(key)
}
