//! What the plan makes of a cluster in each state.

use std::collections::BTreeMap;

use insta::assert_snapshot;
use klamm_wire::BrokerId;
use serde_json::{Value, json};

use super::names::{self, Child};
use super::observe::{LiveSet, Observed};
use super::plan::{Plan, plan};
use super::pods::{BrokerPod, Health};
use crate::admin::AdminError;
use crate::fixtures::{cluster, parse, roster};

fn nothing_yet() -> Observed {
    let zones = [("node-1", "zone-a"), ("node-2", "")];
    Observed {
        children: BTreeMap::new(),
        stateful_set: None,
        pods: Vec::new(),
        claims: BTreeMap::new(),
        zones: zones.map(|(node, zone)| (node.to_owned(), zone.to_owned())).into(),
        roster: Err(AdminError::NoBroker),
        default_image: "klamm:1".to_owned(),
    }
}

/// A healthy cluster, made from the objects that the plan gives for `spec`.
fn running(spec: Value) -> Observed {
    let cluster = cluster(spec);
    let (children, replicas) = (plan(&cluster, &nothing_yet()).children, cluster.spec.replicas);
    let pod = |index: i32| {
        let mut metadata = children[&Child::StatefulSet]["spec"]["template"]["metadata"].clone();
        metadata["name"] = json!(names::pod(&cluster, index));
        metadata["labels"][names::POD_INDEX_LABEL] = json!(index.to_string());
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        BrokerPod::read(&parse(json!({"metadata": metadata, "status": status}))).unwrap()
    };
    let storage = cluster.spec.storage.clone();
    Observed {
        children: children
            .iter()
            .map(|(&child, it)| (child, parse(it["metadata"].clone())))
            .collect(),
        pods: (0..replicas).map(pod).collect(),
        claims: (0..replicas)
            .map(|n| (format!("data-main-broker-{n}"), storage.size.clone()))
            .collect(),
        stateful_set: Some(LiveSet {
            replicas,
            storage,
            default_image: Some("klamm:1".to_owned()),
        }),
        roster: Ok(roster(replicas)),
        ..nothing_yet()
    }
}

fn plan_for(spec: Value, observed: &Observed) -> Plan {
    plan(&cluster(spec), observed)
}

fn verdict(spec: Value, observed: &Observed) -> String {
    plan_for(spec, observed).verdict.to_string()
}

fn settings(spec: Value) -> std::collections::HashMap<String, String> {
    let children = plan_for(spec, &nothing_yet()).children;
    let text = children[&Child::Settings]["data"]["server.properties"].as_str().unwrap();
    java_properties::read(text.as_bytes()).unwrap()
}

#[test]
fn a_new_cluster_becomes_these_objects() {
    let spec = json!({"storage": {"className": "fast"}, "config": {"log.retention.hours": 72}});
    let objects: Vec<Value> = plan_for(spec, &nothing_yet()).children.into_values().collect();
    assert_snapshot!(serde_saphyr::to_string_multiple(&objects).unwrap());
}

#[test]
fn a_healthy_cluster_is_ready_and_says_where_it_is() {
    let plan = plan_for(json!({}), &running(json!({})));
    assert!(plan.verdict.holds());
    let expected = json!({
        "observedGeneration": 0,
        "bootstrap": "main-bootstrap.shop.svc:9092",
        "readyBrokers": 3,
        "controller": 0,
        "clusterId": "the-cluster-id",
    });
    assert_eq!(json!(plan.status), expected);
}

#[test]
fn replication_defaults_follow_the_number_of_brokers_and_yield_to_the_spec() {
    let replication = |spec| {
        let settings = settings(spec);
        let factor = &settings["transaction.state.log.replication.factor"];
        assert_eq!(*factor, settings["offsets.topic.replication.factor"]);
        ["default.replication.factor", "offsets.topic.replication.factor", "min.insync.replicas"]
            .map(|key| settings[key].clone())
    };
    assert_eq!(replication(json!({"replicas": 1})), ["1", "1", "1"]);
    assert_eq!(replication(json!({"replicas": 2})), ["2", "2", "1"]);
    assert_eq!(replication(json!({"replicas": 5})), ["3", "3", "2"]);
    assert_eq!(replication(json!({"config": {"min.insync.replicas": 3}})), ["3", "3", "3"]);
}

#[test]
fn a_bad_setting_is_named_and_never_reaches_the_brokers() {
    let observed = running(json!({}));
    for (key, value) in [
        ("log.retention.hourz", json!(1)),
        ("zookeeper.connect", json!("zookeeper:2181")),
        ("num.io.threads", json!("many")),
        ("num.io.threads", json!("8\nnode.id=7")),
        ("num.io.threads", json!({"a": 1})),
        ("compression.type", json!("${file:/etc/klamm/zones.properties:node-1}")),
        ("default.replication.factor", json!(4)),
        ("log.dirs", json!("/tmp")),
        ("Broker.Id", json!(1)),
        (" log.dirs", json!("/tmp")),
        ("config.providers.file.class", json!("other")),
    ] {
        let plan = plan_for(json!({"config": {key: value}}), &observed);
        assert_eq!(plan.verdict.reason, "InvalidConfig", "{key}");
        assert!(plan.verdict.message.contains(key), "{}", plan.verdict);
        let applied = |child| plan.children.contains_key(&child);
        assert!(!applied(Child::Settings) && !applied(Child::StatefulSet) && applied(Child::Zones));
    }
}

#[test]
fn unready_pods_are_named_with_the_cause() {
    let mut observed = running(json!({}));
    observed.pods[0].health = Health::Unready("ImagePullBackOff".to_owned());
    observed.pods.remove(1);
    assert_snapshot!(verdict(json!({}), &observed), @"Ready=False (BrokersNotReady): waiting for main-broker-0 (ImagePullBackOff), main-broker-1 (no pod; see the StatefulSet's events)");
}

#[test]
fn ready_pods_are_not_enough_until_the_brokers_agree() {
    let mut observed = running(json!({}));
    observed.roster.as_mut().unwrap().serving.remove(&BrokerId(2));
    assert_snapshot!(verdict(json!({}), &observed), @"Ready=False (BrokersNotReady): waiting for main-broker-2 to join the cluster");
    observed.roster =
        Err(AdminError::Unreachable { pod: "main-broker-2".into(), cause: "refused".into() });
    assert_snapshot!(verdict(json!({}), &observed), @"Ready=Unknown (ClusterUnavailable): cannot reach main-broker-2: refused");
}

#[test]
fn outdated_pods_are_named_with_what_changed_and_the_broken_one_first() {
    let mut observed = running(json!({}));
    assert_snapshot!(verdict(json!({"config": {"num.io.threads": 4}}), &observed), @"Ready=False (RestartRequired): these pods need a restart for the new config: main-broker-0, main-broker-1, main-broker-2; delete the first, and wait until this message names the next");
    observed.pods[2].health = Health::Unready("CrashLoopBackOff".to_owned());
    assert_snapshot!(verdict(json!({"image": "klamm:2"}), &observed), @"Ready=False (RestartRequired): these pods need a restart for the new pod template: main-broker-2, main-broker-0, main-broker-1; delete the first, and wait until this message names the next");
}

#[test]
fn no_restart_is_advised_while_a_restarted_broker_catches_up() {
    let spec = json!({"image": "klamm:2"});
    let mut observed = running(json!({}));
    observed.pods[0] = running(spec.clone()).pods.remove(0);
    observed.pods[0].health = Health::Unready("starting".to_owned());
    assert_eq!(plan_for(spec, &observed).verdict.reason, "BrokersNotReady");
}

#[test]
fn a_new_operator_image_or_node_outdates_no_broker() {
    let mut observed = running(json!({}));
    observed.default_image = "klamm:2".to_owned();
    observed.zones.insert("node-3".to_owned(), "zone-b".to_owned());
    assert!(plan_for(json!({}), &observed).verdict.holds());
}

#[test]
fn more_replicas_add_pods_and_leave_the_others_current() {
    let (before, after) = (running(json!({})), running(json!({"replicas": 5})));
    assert_eq!(before.pods[0].digests, after.pods[0].digests);
    let plan = plan_for(json!({"replicas": 5}), &before);
    assert_eq!(plan.children[&Child::StatefulSet]["spec"]["replicas"], 5);
    assert_eq!(plan.verdict.reason, "BrokersNotReady");
}

#[test]
fn brokers_beyond_the_spec_are_kept_and_reported() {
    let plan = plan_for(json!({}), &running(json!({"replicas": 5})));
    assert_eq!(plan.children[&Child::StatefulSet]["spec"]["replicas"], 5);
    assert_snapshot!(plan.verdict, @"Ready=False (TooFewReplicas): the cluster has 5 brokers, and any may hold partitions; set spec.replicas to 5");

    let recreated_smaller = Observed { roster: Ok(roster(4)), ..running(json!({})) };
    assert_eq!(plan_for(json!({}), &recreated_smaller).verdict.reason, "TooFewReplicas");
}

#[test]
fn a_new_storage_size_leaves_the_claim_template_alone_and_is_ready_once_the_claims_have_it() {
    let (larger, mut observed) = (json!({"storage": {"size": "20Gi"}}), running(json!({})));
    let plan = plan_for(larger.clone(), &observed);
    assert_eq!(plan.children, plan_for(json!({}), &observed).children);
    assert_snapshot!(plan.verdict, @"Ready=False (StorageNotApplied): these claims are smaller than 20Gi: data-main-broker-0, data-main-broker-1, data-main-broker-2; raise spec.resources.requests.storage in each");
    assert_snapshot!(verdict(json!({"storage": {"size": "1Gi"}}), &observed), @"Ready=False (StorageNotApplied): volumes cannot shrink to 1Gi; set spec.storage.size back to 10Gi");

    observed.claims.values_mut().for_each(|size| *size = "30Gi".to_owned());
    assert!(plan_for(larger, &observed).verdict.holds());
}

#[test]
fn an_object_of_someone_else_is_not_taken_over() {
    let mut observed = nothing_yet();
    observed.children.insert(Child::BootstrapService, Default::default());
    let plan = plan_for(json!({}), &observed);
    assert!(plan.children.is_empty());
    assert_snapshot!(plan.verdict, @"Ready=False (NameTaken): Service main-bootstrap is not this cluster's; remove it, or give the cluster another name");
}
