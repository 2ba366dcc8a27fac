//! What a pod was made from. It holds the user's wishes and nothing that the operator adds, so a
//! new operator, whatever template it writes, finds no broker outdated.

use std::collections::{BTreeMap, BTreeSet};

use klamm_settings::Configs;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::manifests::digest;
use super::{KafkaCluster, listeners, names, properties};

/// Stored on the pod template as JSON. A field that a later release adds must have a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Origin {
    image: String,
    resources: String,
    pod: String,
    pub config: StartConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    listeners: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<String>,
}

/// What decides the settings that a broker reads at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StartConfig {
    /// The number of brokers that the replication defaults were chosen for.
    pub sized_for: i32,
    /// A digest of each value.
    keys: BTreeMap<String, String>,
}

impl StartConfig {
    pub fn new(sized_for: i32, chosen: &Configs) -> Self {
        let keys = chosen.iter().map(|(key, value)| (key.clone(), digest(value))).collect();
        Self { sized_for, keys }
    }
}

impl Origin {
    /// `rollout` is the time of the last `kubectl rollout restart`.
    pub fn new(
        cluster: &KafkaCluster,
        image: &str,
        config: StartConfig,
        rollout: Option<&str>,
    ) -> Self {
        Self {
            image: image.to_owned(),
            resources: digest_of(&cluster.spec.resources),
            pod: digest_of(&cluster.spec.pod),
            config,
            listeners: listeners::restart_digest(cluster),
            restart: cluster.annotations().get(names::RESTART).map(|value| digest(value)),
            rollout: rollout.map(digest),
        }
    }

    /// An origin that is missing or damaged differs from every other.
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        let text = annotations.get(names::MADE_FROM);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn has_listeners_of(&self, other: &Self) -> bool {
        self.listeners == other.listeners
    }

    pub fn image(&self) -> &str {
        &self.image
    }

    /// Why a pod of this origin must restart to become `wanted`, for a person.
    pub fn changes_to(&self, wanted: &Self) -> Vec<String> {
        // Taking a request for a restart away is not another request.
        let is_new = |old: &Option<String>, new: &Option<String>| new.is_some() && old != new;
        let aspects = [
            ("spec.image", self.image != wanted.image),
            ("spec.resources", self.resources != wanted.resources),
            ("spec.pod", self.pod != wanted.pod),
            ("spec.listeners", self.listeners != wanted.listeners),
            ("the replication defaults", self.config.sized_for != wanted.config.sized_for),
            (names::RESTART, is_new(&self.restart, &wanted.restart)),
            ("kubectl rollout restart", is_new(&self.rollout, &wanted.rollout)),
        ];
        let (old, new) = (&self.config.keys, &wanted.config.keys);
        let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        // An older operator may have counted a key that has since become live.
        let keys = (keys.into_iter())
            .filter(|&key| old.get(key) != new.get(key) && !properties::is_live(key));
        let aspects = aspects.into_iter().filter(|(_, differs)| *differs);
        aspects.map(|(name, _)| name.to_owned()).chain(keys.cloned()).collect()
    }
}

fn digest_of(part: &impl Serialize) -> String {
    digest(&serde_json::to_string(part).expect("a spec was read from JSON"))
}
