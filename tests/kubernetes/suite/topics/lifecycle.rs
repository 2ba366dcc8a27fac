//! A Topic from its adoption to its deletion, and what becomes of the records meanwhile.

use serde_json::{Value, json};

use super::topic_in;
use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::resources::{manifest, text};
use crate::support::traffic::assert_each_once_and_in_order;
use crate::support::{Install, observe_until};

const TOPIC: &str = "topic/orders";
/// Kubernetes allows neither capitals nor underscores.
const NAME: &str = "Shop_Orders";
const RECORDS: u64 = 200;

#[test]
fn records_outlive_everything_but_a_deletion_that_asks_for_them() {
    let install = Install::with_values(&["cluster.replicas=1"]);
    let (client, commits) = (Client::start(&install, "main"), Commits::follow(&install));
    let stage = Stage { install: &install, client: &client, commits: &commits };

    stage.an_existing_topic_is_adopted();
    let id = stage.live().id;
    stage.impossible_edits_are_refused();
    stage.config_edits_take_effect_and_bad_ones_are_named();
    stage.drift_is_put_back();
    stage.the_older_claim_wins_until_it_is_deleted();
    stage.a_deletion_waits_for_the_cluster_but_not_for_one_that_is_gone();
    stage.an_uninstall_leaves_no_finalizer();
    assert_eq!(stage.live().id, id);
    assert_each_once_and_in_order(&client.read(NAME, "audit", RECORDS), 0..RECORDS);

    stage.a_topic_that_a_tool_deletes_is_made_again();
    install.kubectl(&["delete", TOPIC, "--timeout=120s"]);
    assert!(commits.latest().image.topic_named(NAME).is_none());
}

struct Stage<'a> {
    install: &'a Install,
    client: &'a Client<'a>,
    commits: &'a Commits<'a>,
}

impl Stage<'_> {
    fn an_existing_topic_is_adopted(&self) {
        // The producer's first request creates it.
        self.client.producer(NAME, 0..RECORDS).finish();
        self.client.configure_topic(NAME, "retention.bytes=-2");
        let before = self.live();

        let status = self.claim("orders", json!({"partitions": 2}))["status"].take();
        assert_eq!(status["topicId"], before.id.to_string());
        assert_eq!(status["inheritedConfig"], json!(["retention.bytes"]));
        assert_eq!((before.partitions.len(), self.live().partitions.len()), (1, 2));
        self.install.assert_columns(TOPIC, &[("TOPIC", NAME), ("PARTITIONS", "2")]);
    }

    fn impossible_edits_are_refused(&self) {
        for (spec, complaint) in [
            (json!({"partitions": 1}), "partitions cannot be lowered"),
            (json!({"partitions": null, "assignments": [[0]]}), "partitions cannot be lowered"),
            (json!({"topicName": "other"}), "topicName cannot change"),
            (json!({"topicName": null}), "topicName cannot change"),
            (json!({"clusterRef": {"name": "another"}}), "clusterRef cannot change"),
            (json!({"clusterRef": {"namespace": "another"}}), "clusterRef cannot change"),
            (json!({"assignments": [[0], [0], [0]]}), "one entry for each of the partitions"),
            (json!({"assignments": [[0], [0]], "replicas": 2}), "as many brokers as replicas"),
            (json!({"assignments": [[0], [0, 1]]}), "the same number of replicas"),
            (json!({"assignments": [[0, 0], [0, 1]]}), "Duplicate value"),
            (json!({"deletionPolicy": "Purge"}), "Unsupported value"),
        ] {
            let refusal = self.install.try_edit(TOPIC, spec).unwrap_err();
            assert!(refusal.contains(complaint), "{refusal}");
        }
        for (name, complaint) in [("__consumer_offsets", "reserved"), ("a/b", "should match")] {
            let topic = manifest("Topic", "bad", json!({"topicName": name}));
            let refusal = self.install.try_apply(&topic).unwrap_err();
            assert!(refusal.contains(complaint), "{refusal}");
        }
    }

    fn config_edits_take_effect_and_bad_ones_are_named(&self) {
        let install = self.install;
        let edit = |config: Value| install.edit(TOPIC, json!({"config": config}));
        edit(json!({"retention.ms": 86_400_000, "unclean.leader.election.enable": true}));
        install.await_ready(TOPIC);
        let applied = json!({"retention.bytes": "-2", "retention.ms": "86400000", "unclean.leader.election.enable": "true"});
        assert_eq!(json!(self.live().configs), applied);

        edit(json!({"retention.ms": "soon"}));
        let message = install.await_not_ready(TOPIC, "InvalidConfig");
        assert!(message.contains("retention.ms") && message.contains("soon"), "{message}");
        assert_eq!(install.await_event(TOPIC, "Warning", "InvalidConfig"), message);
        install.assert_columns(TOPIC, &[("READY", "False"), ("REASON", "InvalidConfig")]);

        edit(json!({"retention.ms": 3_600_000, "retension.bytes": 1}));
        let message = install.await_not_ready(TOPIC, "InvalidConfig");
        assert!(message.contains("retension.bytes"), "{message}");
        assert_eq!(json!(self.live().configs), applied);

        edit(json!({"retension.bytes": null, "unclean.leader.election.enable": null}));
        install.await_ready(TOPIC);
        let applied = json!({"retention.bytes": "-2", "retention.ms": "3600000"});
        assert_eq!(json!(self.live().configs), applied);
    }

    fn drift_is_put_back(&self) {
        let (wanted, commits_before) = (self.live().configs, self.commits.latest().sequence);
        self.client.configure_topic(NAME, "retention.ms=7200000,segment.ms=60000");
        assert!(self.commits.latest().sequence > commits_before);
        observe_until("the drift is put back", || Ok(self.live().configs), |now| *now == wanted);
    }

    fn the_older_claim_wins_until_it_is_deleted(&self) {
        let (install, before) = (self.install, self.live());
        let rival = json!({"topicName": NAME, "partitions": 3, "deletionPolicy": "Delete"});
        install.apply(&manifest("Topic", "a-rival", rival));
        let message = install.await_not_ready("topic/a-rival", "Conflict");
        assert!(message.contains(&format!("{}/orders", install.namespace)), "{message}");
        install.await_ready(TOPIC);
        install.kubectl(&["delete", "topic/a-rival", "--timeout=120s"]);
        assert_eq!(self.live(), before);

        install.apply(&manifest("Topic", "heir", json!({"topicName": NAME})));
        install.await_not_ready("topic/heir", "Conflict");
        install.kubectl(&["delete", TOPIC]);
        install.await_ready("topic/heir");
        install.kubectl(&["delete", "topic/heir"]);
        assert_eq!(self.live(), before);
    }

    fn a_deletion_waits_for_the_cluster_but_not_for_one_that_is_gone(&self) {
        let install = self.install;
        self.claim_to_delete();
        install.edit("kafkacluster/main", json!({"paused": true}));
        install.await_status("kafkacluster/main", "is paused", |_| true);
        install.kubectl(&["delete", TOPIC, "--wait=false"]);
        let message = install.await_not_ready(TOPIC, "DeletionWaiting");
        assert!(message.contains("spec.paused"), "{message}");

        let mut cluster = install.get("kafkacluster/main");
        install.kubectl(&["delete", "kafkacluster/main", "--cascade=foreground", "--timeout=120s"]);
        install.kubectl(&["wait", TOPIC, "--for=delete", "--timeout=120s"]);

        install.apply(&manifest("Topic", "orders", json!({"topicName": NAME})));
        install.await_not_ready(TOPIC, "ClusterNotFound");
        let metadata = cluster["metadata"].take();
        cluster["metadata"] = json!({"name": "main", "labels": metadata["labels"], "annotations": metadata["annotations"]});
        cluster["spec"]["paused"] = json!(false);
        install.apply(&cluster);
        assert_eq!(
            text(&install.await_ready(TOPIC)["status"]["topicId"]),
            self.live().id.to_string()
        );
    }

    fn an_uninstall_leaves_no_finalizer(&self) {
        self.claim_to_delete();
        self.install.uninstall_release();
        self.install.kubectl(&["delete", TOPIC, "--timeout=120s"]);
        self.install.install_release();
        self.claim_to_delete();
    }

    fn a_topic_that_a_tool_deletes_is_made_again(&self) {
        let old = self.live().id.to_string();
        self.client.delete_topic(NAME);
        self.install.await_event(TOPIC, "Warning", "Recreated");
        self.install.await_status(TOPIC, "has a new id", |it| it["status"]["topicId"] != old);
    }

    fn claim_to_delete(&self) {
        let topic = self.claim("orders", json!({"deletionPolicy": "Delete"}));
        assert_eq!(topic["metadata"]["finalizers"], json!(["klamm.dev/deletion-policy"]));
    }

    fn claim(&self, resource: &str, mut spec: Value) -> Value {
        spec["topicName"] = json!(NAME);
        self.install.apply(&manifest("Topic", resource, spec));
        self.install.await_ready(&format!("topic/{resource}"))
    }

    #[track_caller]
    fn live(&self) -> klamm_metadata::Topic {
        topic_in(&self.commits.latest(), NAME)
    }
}
