//! Edits that restart brokers and edits that must not, all under one acks=all load.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::resources::{condition, manifest, text};
use crate::support::restarts::{CLUSTER, assert_preferred_leaders, orderly_stops};
use crate::support::traffic::Traffic;
use crate::support::{Install, observe_until};

/// Of one replica, and of as many as the minimum ISR: no restart can spare them.
const LONE: &str = "lone";
const PAIR: &str = "pair";

#[test]
fn brokers_restart_only_when_they_must_and_only_when_it_is_safe() {
    let install = Install::new();
    let client = Client::start(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    for (name, replicas) in [(LONE, 1), (PAIR, 2)] {
        install.apply(&manifest("Topic", name, json!({"partitions": 1, "replicas": replicas})));
        install.await_ready(&format!("topic/{name}"));
    }
    let warning = install.await_status(CLUSTER, "warns of both topics", |cluster| {
        text(&condition(cluster, "Redundant")["message"]).contains("lone, pair")
    });
    assert_eq!(condition(&warning, "Redundant")["status"], "False");
    install.await_event(CLUSTER, "Warning", "NoReplicaToSpare");

    let commits = Commits::follow(&install);
    for step in [
        a_new_operator_and_live_settings_restart_nothing,
        a_pause_holds_a_roll_which_then_outlives_its_operator,
        a_bad_image_stops_at_one_broker_until_it_is_reverted,
    ] {
        step(&install, &commits);
        traffic.await_progress();
    }
    a_blocked_roll_names_the_partition_and_resumes(&install, &commits, &client);
    traffic.stop().assert_kept(&client);
}

fn a_new_operator_and_live_settings_restart_nothing(install: &Install, commits: &Commits) {
    let before = install.broker_processes();
    install.edit(CLUSTER, json!({"image": null}));
    let operator = "deployment/klamm-operator";
    let mut template = install.get(operator)["spec"]["template"].take();
    let mut args = template["spec"]["containers"][0]["args"].as_array_mut().unwrap().iter_mut();
    *args.find(|arg| text(arg).starts_with("--broker-image")).unwrap() =
        json!("--broker-image=localhost/klamm:next");
    install.edit(operator, json!({"template": template}));
    install.kubectl(&["rollout", "status", operator, "--timeout=120s"]);

    for value in [json!("4"), Value::Null] {
        install.edit(CLUSTER, json!({"config": {"num.io.threads": value}}));
        install.await_ready(CLUSTER);
        assert_eq!(json!(commits.latest().image.cluster_configs().get("num.io.threads")), value);
    }
    assert_eq!(install.broker_processes(), before);
}

fn a_pause_holds_a_roll_which_then_outlives_its_operator(install: &Install, commits: &Commits) {
    let (before, controller) = (install.broker_processes(), commits.latest().controller.unwrap());
    let set = || install.get("statefulset/main-broker")["spec"].take();
    let (old_set, pod) = (set(), pod_settings(install));
    let resources = json!({"requests": {"cpu": "50m", "memory": "100Mi"}});
    // With this, only the operator can give the last broker its leaderships back.
    let config = json!({"auto.leader.rebalance.enable": false, "num.network.threads": 2});
    install.edit(
        CLUSTER,
        json!({"paused": true, "config": config, "resources": resources, "pod": pod}),
    );
    let held = install.await_not_ready(CLUSTER, "Paused");
    assert!(held.ends_with("auto.leader.rebalance.enable, spec.pod, spec.resources"), "{held}");
    assert_eq!((set(), install.broker_processes()), (old_set, before));
    assert_eq!(commits.latest().image.cluster_configs().get("num.network.threads"), None);

    install.edit(CLUSTER, json!({"paused": false}));
    install.await_event(CLUSTER, "Normal", "RestartingBroker");
    install.kill_operator();
    assert_eq!(condition(&install.get(CLUSTER), "Rolling")["status"], "True");
    install.await_ready(CLUSTER);

    let views = commits.assert_min_isr_held(&[LONE, PAIR]);
    let order: Vec<i32> = (0..3).filter(|&id| id != controller.0).chain([controller.0]).collect();
    assert_eq!(orderly_stops(&views), order);
    assert_preferred_leaders(views.last().unwrap());
    for broker in install.ready_brokers("main", 3).into_values().map(|pod| pod.object) {
        let (metadata, spec) = (&broker["metadata"], &broker["spec"]);
        assert_eq!([&metadata["labels"]["team"], &metadata["annotations"]["team"]], ["shop"; 2]);
        assert_eq!(spec["containers"][0]["resources"], resources);
        assert_eq!(spec["affinity"]["nodeAffinity"], pod["affinity"]["nodeAffinity"]);
        assert_eq!(spec["tolerations"][0], pod["tolerations"][0]);
        for field in ["nodeSelector", "priorityClassName", "imagePullSecrets"] {
            assert_eq!(spec[field], pod[field]);
        }
    }
}

fn pod_settings(install: &Install) -> Value {
    let name = &install.namespace;
    let uid = install.get(&format!("namespace/{name}"))["metadata"]["uid"].take();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid});
    install.apply(&json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name, "ownerReferences": [namespace]},
        "value": 0,
    }));
    let any_node =
        json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]});
    json!({
        "labels": {"team": "shop"},
        "annotations": {"team": "shop"},
        "affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [any_node]},
        }},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "priorityClassName": name,
        "imagePullSecrets": [{"name": "registry"}],
    })
}

fn a_bad_image_stops_at_one_broker_until_it_is_reverted(install: &Install, commits: &Commits) {
    // The client's image is on every node, and has no broker in it.
    let image = install.get("pod/client")["spec"]["containers"][0]["image"].take();
    install.edit(CLUSTER, json!({"image": image}));
    let message = install.await_not_ready(CLUSTER, "RollBlocked");
    let [broken] = orderly_stops(&commits.assert_min_isr_held(&[LONE, PAIR]))[..] else {
        panic!("not just one broker has stopped: {message}");
    };
    assert!(message.contains(&format!("waiting for main-broker-{broken} (")), "{message}");
    let refusal = install.evict(&format!("main-broker-{}", (broken + 1) % 3)).unwrap_err();
    assert!(refusal.contains("disruption budget"), "{refusal}");

    install.edit(CLUSTER, json!({"image": null}));
    install.await_ready(CLUSTER);
    let views = commits.assert_min_isr_held(&[LONE, PAIR]);
    assert_eq!(orderly_stops(&views), [0; 0]);
    assert_preferred_leaders(views.last().unwrap());
}

/// Every pod is ready here, so only the operator knows that none may go.
fn a_blocked_roll_names_the_partition_and_resumes(
    install: &Install,
    commits: &Commits,
    client: &Client,
) {
    // More than the first fetch of a throttled replica takes.
    client.producer(PAIR, 0..100_000).finish();
    install.edit(CLUSTER, json!({"rebalance": {"bytesPerSecond": "1k"}}));
    install.await_ready(CLUSTER);
    install.edit("topic/pair", json!({"replicas": 3}));
    let budget =
        || Ok(install.try_get("poddisruptionbudget/main-broker")?["spec"]["maxUnavailable"].take());
    observe_until("the budget is closed", budget, |allowed| *allowed == 0);
    install.request_roll("blocked");
    let message = install.await_not_ready(CLUSTER, "RollBlocked");
    assert!(message.contains("pair-0"), "{message}");
    let leader = commits.latest().image.topic_named(PAIR).unwrap().partitions[0].leader.unwrap();
    let refusal = install.evict(&format!("main-broker-{leader}")).unwrap_err();
    assert!(refusal.contains("disruption budget"), "{refusal}");

    install.edit(CLUSTER, json!({"rebalance": null}));
    install.await_roll("blocked");
    assert_eq!(orderly_stops(&commits.assert_min_isr_held(&[LONE])).len(), 3);
}
