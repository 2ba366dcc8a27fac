//! What the plan makes of a cluster in each state.

use std::collections::BTreeMap;

use insta::assert_snapshot;
use klamm_metadata::{Configs, Record, View};
use klamm_wire::BrokerId;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::KafkaCluster;
use super::listeners::{Exposure, Nodes};
use super::names::{self, Child};
use super::observe::{LiveSet, Observed};
use super::origin::Origin;
use super::plan::{Plan, plan};
use super::pods::{BrokerPod, Health, brokers_among};
use super::roll::Budget;
use super::storage::{Claim, ClaimState};
use crate::admin::AdminError;
use crate::fixtures::{active_broker, cluster, parse, roster};

fn nothing_yet() -> Observed {
    let zones = [("node-1", "zone-a"), ("node-2", "")];
    Observed {
        children: BTreeMap::new(),
        stateful_set: None,
        budget: Budget::Spent,
        pods: Vec::new(),
        pod_refusal: None,
        view: Ok(View::default()),
        claims: Vec::new(),
        disks: BTreeMap::new(),
        pinned: Default::default(),
        nodes: Nodes {
            zones: zones.map(|(node, zone)| (node.to_owned(), zone.to_owned())).into(),
            ..Nodes::default()
        },
        exposures: BTreeMap::new(),
        operator_namespace: "klamm".to_owned(),
        roster: Err(AdminError::NoBroker),
        default_image: "klamm:1".to_owned(),
    }
}

/// A healthy cluster, made from the objects that the plan gives for `spec`.
pub fn running(spec: Value) -> Observed {
    let cluster = cluster(spec);
    let (children, replicas) = (plan(&cluster, &nothing_yet()).children, cluster.spec.replicas);
    let template = &children[&Child::StatefulSet]["spec"]["template"]["metadata"];
    let pod = |index: i32| {
        let mut metadata = template.clone();
        metadata["name"] = json!(names::pod(&cluster, index));
        metadata["labels"][names::POD_INDEX_LABEL] = json!(index.to_string());
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        parse(json!({"metadata": metadata, "status": status}))
    };
    let storage = cluster.spec.storage.clone();
    let claim = |index| Claim {
        name: format!("data-main-broker-{index}"),
        requested: cluster.spec.storage.size.clone(),
        state: ClaimState::Bound,
        ..Claim::default()
    };
    Observed {
        children: children
            .iter()
            .map(|(&child, it)| (child, parse(it["metadata"].clone())))
            .collect(),
        pods: brokers_among(&(0..replicas).map(pod).collect::<Vec<_>>(), &cluster),
        budget: Budget::Open,
        view: Ok(View {
            controller: Some(BrokerId(0)),
            image: (0..replicas).map(active_broker).collect::<Vec<_>>().into(),
            ..View::default()
        }),
        claims: (0..replicas).map(claim).collect(),
        disks: (0..replicas).map(|id| (BrokerId(id), Ok(Default::default()))).collect(),
        stateful_set: Some(LiveSet {
            replicas,
            storage,
            default_image: Some("klamm:1".to_owned()),
            origin: Origin::read(&parse(template["annotations"].clone())),
            rollout: None,
            is_observed: true,
        }),
        roster: Ok(roster(replicas)),
        ..nothing_yet()
    }
}

fn plan_for(spec: Value, observed: &Observed) -> Plan {
    plan(&cluster(spec), observed)
}

fn but_notes(plan: &Plan) -> Vec<&Value> {
    plan.children.iter().filter(|(child, _)| **child != Child::Notes).map(|(_, it)| it).collect()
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
        "listeners": [{"name": "client", "bootstrap": "main-bootstrap.shop.svc:9092"}],
        "readyBrokers": 3,
        "controller": 0,
        "clusterId": "the-cluster-id",
        "rebalance": {"balancedBrokers": 3},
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
    assert_eq!(replication(json!({"config": {"default.replication.factor": 2}})), ["2", "3", "2"]);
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
        let mut unchanged = plan_for(json!({}), &observed).children;
        unchanged.remove(&Child::Settings);
        assert_eq!(plan.children, unchanged);
        assert!(plan.restart.is_none() && plan.live_edits.is_empty());
    }
}

#[test]
fn unready_pods_are_named_with_the_cause() {
    let mut observed = running(json!({}));
    observed.pods[0].health = Health::Failing("ImagePullBackOff".to_owned());
    observed.pods.remove(1);
    assert_snapshot!(verdict(json!({}), &observed), @"Ready=False (BrokersNotReady): waiting for main-broker-0 (ImagePullBackOff), main-broker-1 (no pod)");
}

#[test]
fn a_broker_on_a_lost_node_is_not_said_to_catch_up() {
    let describe = |ready: Value, containers_are_ready: &str| {
        let pod = parse(json!({
            "metadata": {"name": "main-broker-0", "labels": {names::POD_INDEX_LABEL: "0"}},
            "status": {
                "conditions": [ready, {"type": "ContainersReady", "status": containers_are_ready}],
                "containerStatuses": [{"name": names::CONTAINER, "state": {"running": {}}}],
            },
        }));
        brokers_among([&pod], &cluster(json!({})))[0].describe().to_owned()
    };
    let unready = |reason: Value| json!({"type": "Ready", "status": "False", "reason": reason});
    assert_eq!(describe(unready(Value::Null), "True"), "its node is not ready");
    assert_eq!(describe(unready(json!("ContainersNotReady")), "False"), "catching up");
    assert_eq!(describe(unready(json!("ReadinessGatesNotReady")), "True"), "catching up");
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

/// What the first restart is for, once the StatefulSet has the template of the `edited` cluster.
fn restart_for(edited: &KafkaCluster, mut observed: Observed) -> Option<String> {
    let set = &plan(edited, &observed).children[&Child::StatefulSet];
    let annotations = parse(set["spec"]["template"]["metadata"]["annotations"].clone());
    observed.stateful_set.as_mut().unwrap().origin = Origin::read(&annotations);
    plan(edited, &observed).restart.map(|restart| restart.note)
}

#[test]
fn a_restart_names_what_differs() {
    let spec = json!({
        "image": "klamm:2",
        "resources": {"limits": {"memory": "1Gi"}},
        "pod": {"priorityClassName": "high"},
        "config": {"num.partitions": 4, "num.io.threads": 4},
    });
    let before = running(json!({"config": {"log.retention.hours": 1}}));
    assert_snapshot!(restart_for(&cluster(spec), before).unwrap(), @"restarting main-broker-1 for spec.image, spec.resources, spec.pod, log.retention.hours, num.partitions");
}

#[test]
fn a_restart_can_be_asked_for_and_withdrawing_the_request_restarts_nothing() {
    let mut annotated = cluster(json!({}));
    annotated.annotations_mut().insert(names::RESTART.to_owned(), "monday".to_owned());
    assert_snapshot!(restart_for(&annotated, running(json!({}))).unwrap(), @"restarting main-broker-1 for klamm.dev/restart");
    assert_eq!(plan(&annotated, &running(json!({}))).status.restarted_for, None);

    let mut restarted = running(json!({}));
    let origin = Origin::new(&annotated, "klamm:1", restarted.pods[0].origin.config.clone(), None);
    restarted.pods.iter_mut().for_each(|pod| pod.origin = origin.clone());
    assert_eq!(plan(&annotated, &restarted).status.restarted_for.as_deref(), Some("monday"));
    assert_eq!(restart_for(&cluster(json!({})), restarted), None);

    let mut one = running(json!({}));
    one.pods[2].asks_restart = true;
    assert_snapshot!(restart_for(&cluster(json!({})), one).unwrap(), @"restarting main-broker-2 for klamm.dev/restart");
    let mut all = running(json!({}));
    all.stateful_set.as_mut().unwrap().rollout = Some("noon".to_owned());
    assert_snapshot!(restart_for(&cluster(json!({})), all).unwrap(), @"restarting main-broker-1 for kubectl rollout restart");
}

#[test]
fn a_bad_setting_holds_up_neither_a_new_image_nor_more_brokers() {
    let spec = json!({"image": "klamm:2", "replicas": 4, "config": {"no.such.key": 1}});
    let before = || running(json!({"config": {"num.partitions": 4}}));
    assert_eq!(
        plan_for(spec.clone(), &before()).children[&Child::StatefulSet]["spec"]["replicas"],
        4
    );
    let mut edited = cluster(spec);
    edited.spec.replicas = 3;
    assert_snapshot!(restart_for(&edited, before()).unwrap(), @"restarting main-broker-1 for spec.image");
}

#[test]
fn a_live_setting_is_recorded_then_set_and_only_a_recorded_one_is_removed() {
    let mut observed = running(json!({}));
    let mut actual = Configs::from([("log.retention.ms".to_owned(), "-1".to_owned())]);
    let (mut status, mut transcript) = (None, String::new());
    let (set, unset) = (json!({"config": {"num.io.threads": 4}}), json!({}));
    for spec in [&set, &set, &set, &unset, &unset] {
        observed.view.as_mut().unwrap().image.apply(&Record::ClusterConfigs(actual.clone()));
        let plan = plan(&KafkaCluster { status, ..cluster(spec.clone()) }, &observed);
        assert_eq!(but_notes(&plan), but_notes(&plan_for(json!({}), &observed)));
        let (reason, owned) = (plan.verdict.reason, &plan.status.live_settings);
        transcript += &format!("{reason}: owns {owned:?}, edits {:?}\n", plan.live_edits);
        for (key, value) in plan.live_edits {
            match value {
                Some(value) => actual.insert(key, value),
                None => actual.remove(&key),
            };
        }
        status = Some(plan.status);
    }
    assert_snapshot!(transcript, @r#"
    ChangingSettings: owns {"num.io.threads"}, edits {}
    ChangingSettings: owns {"num.io.threads"}, edits {"num.io.threads": Some("4")}
    Ready: owns {"num.io.threads"}, edits {}
    ChangingSettings: owns {"num.io.threads"}, edits {"num.io.threads": None}
    Ready: owns {}, edits {}
    "#);
}

#[test]
fn a_recreated_cluster_removes_its_predecessors_live_settings_and_moves_nothing() {
    let mut observed = running(json!({}));
    let old = plan_for(json!({"config": {"log.retention.ms": 1}}), &observed);
    assert_eq!(old.children[&Child::Notes]["metadata"].get("ownerReferences"), None);
    observed.children.insert(Child::Notes, parse(old.children[&Child::Notes]["metadata"].clone()));
    let set = Configs::from([("log.retention.ms".to_owned(), "1".to_owned())]);
    observed.view.as_mut().unwrap().image.apply(&Record::ClusterConfigs(set));
    // A rebalance would wait for these.
    observed.disks.clear();
    let new = plan_for(json!({}), &observed);
    assert_eq!(json!(new.live_edits), json!({"log.retention.ms": null}));
    assert_eq!(new.scaling.progress, None);
}

#[test]
fn a_roll_is_blocked_by_a_pod_that_is_refused_or_takes_too_long() {
    let rolling = |observed: &Observed| plan_for(json!({}), observed).verdict.to_string();
    let mut observed = running(json!({}));
    observed.pods[0].asks_restart = true;
    let long_ago = "2020-01-01T00:00:00Z";
    let mut metadata = json!({"name": "main-broker-2", "labels": {names::POD_INDEX_LABEL: "2"}});
    let mut messages = Vec::new();
    for time in ["creationTimestamp", "deletionTimestamp"] {
        metadata[time] = json!(long_ago);
        let pod = brokers_among([&parse(json!({"metadata": metadata}))], &cluster(json!({})));
        observed.pods[2] = BrokerPod { origin: observed.pods[1].origin.clone(), ..pod[0].clone() };
        messages.push(rolling(&observed));
    }
    observed.pods.pop();
    observed.pod_refusal = Some("exceeded quota".to_owned());
    messages.push(rolling(&observed));
    assert_snapshot!(messages.join("\n"), @r"
    Ready=False (RollBlocked): waiting for main-broker-2 (slow to start; see its events); 1 to restart for klamm.dev/restart
    Ready=False (RollBlocked): waiting for main-broker-2 (past its time to stop; see its node); 1 to restart for klamm.dev/restart
    Ready=False (RollBlocked): waiting for main-broker-2 (exceeded quota); 1 to restart for klamm.dev/restart
    ");
}

#[test]
fn a_paused_cluster_is_ready_only_if_nothing_is_held() {
    let observed = running(json!({}));
    assert!(plan_for(json!({"paused": true}), &observed).verdict.holds());
    let held = plan_for(json!({"paused": true, "image": "klamm:2"}), &observed);
    assert_eq!([held.verdict.reason, held.conditions[0].reason], ["Paused", "Paused"]);
}

#[test]
fn pod_settings_join_the_template_and_cannot_undo_the_operators_labels() {
    let pod = json!({
        "labels": {"team": "shop", "app.kubernetes.io/name": "other"},
        "annotations": {"prometheus.io/scrape": "false", "klamm.dev/restart": "always"},
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [],
        "nodeSelector": {"klamm.dev/pool": "fast"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "priorityClassName": "high",
        "imagePullSecrets": [{"name": "registry"}],
    });
    let template = |plan: &Plan| plan.children[&Child::StatefulSet]["spec"]["template"].clone();
    let plan = plan_for(json!({"pod": pod}), &nothing_yet());
    assert_snapshot!(plan.verdict, @"Ready=False (InvalidPodSettings): the operator sets app.kubernetes.io/name, klamm.dev/restart; remove it from spec.pod");

    let (actual, mut expected) = (template(&plan), template(&plan_for(json!({}), &nothing_yet())));
    expected["metadata"]["labels"]["team"] = json!("shop");
    let annotations = &mut expected["metadata"]["annotations"];
    annotations["prometheus.io/scrape"] = json!("false");
    annotations[names::MADE_FROM] = actual["metadata"]["annotations"][names::MADE_FROM].clone();
    expected["spec"]["affinity"]["nodeAffinity"] = json!({});
    for field in [
        "topologySpreadConstraints",
        "nodeSelector",
        "tolerations",
        "priorityClassName",
        "imagePullSecrets",
    ] {
        expected["spec"][field] = pod[field].clone();
    }
    assert_eq!(actual, expected);
}

/// If this fails, upgrading the operator would restart every broker.
#[test]
fn pods_made_by_the_first_release_are_current() {
    let spec = json!({
        "resources": {"limits": {"memory": "1Gi"}},
        "pod": {"labels": {"team": "shop"}, "tolerations": [{"key": "a", "operator": "Exists"}]},
        "config": {"num.partitions": 4},
    });
    let stored = r#"{
        "image": "klamm:1",
        "resources": "a2a61ec6340a98a6",
        "pod": "79edb4285eebf7b3",
        "config": {"sizedFor": 3, "keys": {"num.partitions": "9599b478ee6f8124"}}
    }"#;
    let origin = Origin::read(&[(names::MADE_FROM.to_owned(), stored.to_owned())].into());
    let wanted = &running(spec).pods[0].origin;
    assert_eq!(origin.changes_to(wanted), [""; 0], "{}", json!(wanted));
}

#[test]
fn a_new_operator_image_or_node_outdates_no_broker() {
    let mut observed = running(json!({}));
    observed.default_image = "klamm:2".to_owned();
    observed.nodes.zones.insert("node-3".to_owned(), "zone-b".to_owned());
    assert!(plan_for(json!({}), &observed).verdict.holds());
}

#[test]
fn more_replicas_add_pods_and_leave_the_others_current() {
    let (before, after) = (running(json!({})), running(json!({"replicas": 5})));
    assert_eq!(before.pods[0].origin, after.pods[0].origin);
    let plan = plan_for(json!({"replicas": 5}), &before);
    assert_eq!(plan.children[&Child::StatefulSet]["spec"]["replicas"], 5);
    assert_eq!(plan.verdict.reason, "BrokersNotReady");
}

#[test]
fn empty_brokers_beyond_the_spec_are_unregistered_and_removed_if_the_metadata_can_be_read() {
    let mut observed = running(json!({"replicas": 5}));
    let pods = |plan: Plan| plan.children[&Child::StatefulSet]["spec"]["replicas"].clone();
    let plan = plan_for(json!({}), &observed);
    assert_eq!(plan.scaling.unregister, [BrokerId(3), BrokerId(4)]);
    assert_eq!(pods(plan), 3);

    let mut held = plan_for(json!({}), &observed);
    let incomplete =
        super::certificates::Outcome { is_complete: false, clients_ca: None, problem: None };
    held.heed(&cluster(json!({})), incomplete);
    assert_eq!(held.scaling.unregister, []);

    observed.view = Ok(View::default());
    assert_eq!(pods(plan_for(json!({}), &observed)), 5);
}

#[test]
fn another_rate_for_moves_is_a_live_setting_that_no_bad_one_holds_up() {
    for config in [json!({}), json!({"no.such.key": 1})] {
        let mut edited = cluster(json!({"rebalance": {"bytesPerSecond": "2Gi"}, "config": config}));
        let observed = running(json!({}));
        edited.status = Some(plan(&edited, &observed).status);
        let plan = plan(&edited, &observed);
        assert_eq!(json!(plan.live_edits), json!({"replica.move.throttled.rate": "2147483648"}));
        assert_eq!(but_notes(&plan), but_notes(&plan_for(json!({"config": config}), &observed)));
    }
}

#[test]
fn a_new_storage_size_leaves_the_claim_template_alone_and_is_ready_once_the_claims_have_it() {
    let (larger, mut observed) = (json!({"storage": {"size": "20Gi"}}), running(json!({})));
    let plan = plan_for(larger.clone(), &observed);
    assert_eq!(but_notes(&plan), but_notes(&plan_for(json!({}), &observed)));
    assert_snapshot!(plan.verdict, @"Ready=False (GrowingVolumes): growing to 20Gi: data-main-broker-0, data-main-broker-1, data-main-broker-2");
    assert_snapshot!(verdict(json!({"storage": {"size": "1Gi"}}), &observed), @"Ready=False (StorageNotApplied): volumes cannot shrink to 1Gi; set spec.storage.size back to 10Gi");

    observed.claims.iter_mut().for_each(|claim| claim.requested = "30Gi".to_owned());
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

#[test]
fn brokers_keep_their_old_listeners_until_the_new_ones_have_addresses() {
    let spec = json!({"listeners": [{"name": "out", "port": 9094, "type": "LoadBalancer"}]});
    let mut observed = running(json!({}));
    let plan = plan_for(spec.clone(), &observed);
    assert_eq!(plan.verdict.reason, "WaitingForAddresses");
    assert!(
        [Child::StatefulSet, Child::BootstrapService]
            .iter()
            .all(|it| !plan.children.contains_key(it))
    );

    let exposure = Exposure { load_balancer: Some("192.0.2.1".into()), ..Exposure::default() };
    observed.exposures = plan.services.into_keys().map(|name| (name, exposure.clone())).collect();
    let plan = plan_for(spec.clone(), &observed);
    assert_eq!(plan.status.bootstrap.unwrap(), "192.0.2.1:9094");
    assert!(restart_for(&cluster(spec), observed).unwrap().contains("spec.listeners"));
}

#[test]
fn the_services_of_a_former_listener_go_once_no_broker_has_it() {
    let mut observed = running(json!({"listeners": [{"name": "secure", "port": 9093}]}));
    observed.exposures.insert("main-out-0".to_owned(), Exposure::default());
    assert_eq!(plan_for(json!({}), &observed).obsolete_services, [""; 0]);
    let done = Observed { exposures: observed.exposures, ..running(json!({})) };
    assert_eq!(plan_for(json!({}), &done).obsolete_services, ["main-out-0"]);
}

#[test]
fn a_cluster_is_not_ready_while_a_removed_broker_could_register_again() {
    let observed = Observed { pods: running(json!({"replicas": 4})).pods, ..running(json!({})) };
    let expected = "Ready=False (RemovingBrokers): waiting for main-broker-3 to stop";
    assert_eq!(verdict(json!({}), &observed), expected);
}
