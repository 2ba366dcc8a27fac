//! Kubernetes objects as each release left them, in `tests/fixtures`. Every later one must read them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use klamm_metadata::head::{Chunk, Head};
use klamm_wire::BrokerId;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::origin::Origin;
use super::{KafkaCluster, notes, tests};
use crate::fixtures::parse;
use crate::group::ConsumerGroup;
use crate::topic::Topic;
use crate::user::User;

struct Release(Vec<Value>);

impl Release {
    fn all() -> Vec<Self> {
        let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures"));
        let files = folders.unwrap().map(|it| fs::read(it.unwrap().path().join("objects.json")));
        let releases =
            Vec::from_iter(files.map(|it| Self(serde_json::from_slice(&it.unwrap()).unwrap())));
        assert!(!releases.is_empty());
        releases
    }

    fn object(&self, kind: &str, name: &str) -> &Value {
        let found = self.0.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    fn assert_whole<K: DeserializeOwned + Serialize>(&self, kind: &str, name: &str) {
        let stored = self.object(kind, name);
        assert_within(stored, &json!(parse::<K>(stored.clone())), name);
    }
}

/// A later release may add fields.
fn assert_within(stored: &Value, read: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, it)| assert_within(it, &read[key], &format!("{path}.{key}")));
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, it)| assert_within(it, &read[index], path));
        }
        _ => assert_eq!(stored, read, "{path}"),
    }
}

#[test]
fn resources_lose_no_field() {
    for release in Release::all() {
        release.assert_whole::<KafkaCluster>("KafkaCluster", "main");
        release.assert_whole::<Topic>("Topic", "orders");
        release.assert_whole::<Topic>("Topic", "price-cache");
        release.assert_whole::<ConsumerGroup>("ConsumerGroup", "billing");
        release.assert_whole::<User>("User", "billing");
    }
}

#[test]
fn the_head_and_its_chunks_give_the_whole_cluster() {
    for release in Release::all() {
        let spec = |name: &str| release.object("ClusterMetadata", name)["spec"].clone();
        let head = Head::from_json(spec("main-head")).unwrap();
        let read = |name| (name, Chunk::from_json(spec(&format!("main-chunk-{name}"))).unwrap());
        let chunks = BTreeMap::from_iter(head.chunks_to_read(None).into_iter().map(read));
        assert!(!chunks.is_empty());

        let image = head.view(None, &chunks).unwrap().image;
        assert_eq!(image.brokers().count(), 3);
        let orders = image.topic_named("orders").unwrap();
        assert_eq!(orders.partitions.len(), 300);
        assert_eq!(orders.configs["retention.ms"], "86400000");
        assert_eq!(release.object("Topic", "orders")["status"]["topicId"], orders.id.to_string());
        let placed = &image.topic_named("Price_Cache").unwrap().partitions[1];
        assert_eq!(placed.replicas, [1, 2, 0].map(BrokerId));
        assert!(image.acls().matching(&Default::default()).any(|it| it.name == "orders"));
    }
}

#[test]
fn no_broker_is_taken_for_outdated_and_the_notes_are_recalled() {
    for release in Release::all() {
        let stored = release.object("KafkaCluster", "main");
        let annotations = &release.object("Pod", "main-broker-0")["metadata"]["annotations"];
        let origin = Origin::read(&parse(annotations.clone()));
        let mut spec = stored["spec"].clone();
        spec["image"] = json!(origin.image());
        let changes = origin.changes_to(&tests::running(spec).pods[0].origin);
        assert!(changes.is_empty(), "{changes:?}");

        let recreated = KafkaCluster { status: None, ..parse(stored.clone()) };
        let notes = parse(release.object("ConfigMap", "main-notes")["metadata"].clone());
        let status = notes::recall(&recreated, Some(&notes)).status.clone().unwrap();
        assert_eq!(status.rebalance.unwrap().balanced_brokers, Some(3));
    }
}
