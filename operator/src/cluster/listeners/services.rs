//! The Services of external listeners: one for each broker, and one to start from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Listener;
use crate::cluster::names::{self, Child};
use crate::cluster::{KafkaCluster, manifests};

fn suffix(broker: Option<i32>) -> String {
    broker.map_or("bootstrap".to_owned(), |id| id.to_string())
}

pub(super) fn name(cluster: &KafkaCluster, listener: &Listener, broker: Option<i32>) -> String {
    let cluster = cluster.metadata.name.as_deref().unwrap_or_default();
    format!("{cluster}-{}-{}", listener.name, suffix(broker))
}

/// By name.
pub fn external_services(cluster: &KafkaCluster, brokers: i32) -> BTreeMap<String, Value> {
    let listeners = cluster.spec.listeners.iter().filter(|it| it.is_external());
    let all = listeners.flat_map(|it| (0..brokers).map(Some).chain([None]).map(move |id| (it, id)));
    all.map(|(it, id)| (name(cluster, it, id), service(cluster, it, id))).collect()
}

fn service(cluster: &KafkaCluster, listener: &Listener, broker: Option<i32>) -> Value {
    let mut selector = names::labels(cluster);
    selector.extend(broker.map(|id| (names::POD_INDEX_LABEL.to_owned(), id.to_string())));
    let mut port =
        json!({"name": listener.name, "port": listener.port, "targetPort": listener.name});
    if let Some(node_port) = listener.chosen(broker).node_port {
        port["nodePort"] = json!(node_port);
    }
    let annotations = listener.annotations.iter();
    let annotations = annotations.map(|(key, value)| (key, value.replace("{id}", &suffix(broker))));
    let body = json!({
        "metadata": {"annotations": BTreeMap::from_iter(annotations)},
        "spec": {
            "type": listener.kind,
            // A broker leads partitions before it is ready, and until it has handed them off.
            "publishNotReadyAddresses": broker.is_some(),
            "selector": selector,
            "ports": [port],
        },
    });
    let mut service = manifests::complete(cluster, Child::BootstrapService, body);
    service["metadata"]["name"] = json!(name(cluster, listener, broker));
    service["metadata"]["labels"][names::LISTENER_LABEL] = json!(listener.name);
    service
}
