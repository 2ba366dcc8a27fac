//! The operator itself: its pods, its reach, its metrics, its silence when idle, and its election.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::operator::LEASE;
use crate::support::resources::{manifest, text};
use crate::support::{Install, observe_until};

const PASSES: &str = "klamm_operator_reconciliations_total";
const WRITES: &str = "klamm_operator_kubernetes_writes_total";
const KINDS: [&str; 3] = ["KafkaCluster", "Topic", "ConsumerGroup"];
const EXPIRED: &str = "has expired";

#[test]
fn one_of_two_operators_leads_and_writes_nothing_when_idle() {
    let install = Install::with_values(&[
        "operator.replicas=2",
        "operator.resources.limits.memory=256Mi",
        "operator.pod.labels.team=7",
        "operator.pod.annotations.note=kept",
        "operator.pod.priorityClassName=system-cluster-critical",
        "operator.pod.tolerations[0].key=dedicated,operator.pod.tolerations[0].operator=Exists",
        r"operator.pod.nodeSelector.kubernetes\.io/os=linux",
        "operator.pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=rack",
        "image.pullSecrets[0].name=registry",
        "cluster.pod.labels.team=data",
        "cluster.allowedNamespaces={web}",
    ]);
    the_charts_values_reach_the_pods(&install);
    it_has_no_rights_in_other_namespaces(&install);

    let spec = json!({"partitions": 2, "config": {"retention.ms": -1}});
    install.apply(&manifest("Topic", "orders", spec));
    install.await_ready("topic/orders");
    Client::start(&install, "main").backfill(&["orders"]);
    let spec = json!({
        "topics": ["orders"],
        "maxLag": 1,
        "config": {"consumer.session.timeout.ms": 50_000},
        "reset": {"id": "a", "to": "latest", "dryRun": true},
    });
    install.apply(&manifest("ConsumerGroup", "billing", spec));
    assert_eq!(install.await_ready("consumergroup/billing")["status"]["lagSeconds"], 99 * 60);

    let leader = install.leading_operator();
    only_the_leader_works_and_counts(&install, &leader);
    an_idle_system_writes_nothing_but_leases(&install, &leader);
    a_clean_stop_hands_over_without_an_expiry(&install, &leader);
    a_leader_that_loses_the_lease_stops_acting(&install);
}

fn the_charts_values_reach_the_pods(install: &Install) {
    let pod = install.get(&format!("pod/{}", install.operators()[0]));
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    assert_eq!(metadata["labels"]["team"], "7");
    assert_eq!(metadata["annotations"]["note"], "kept");
    assert_eq!(metadata["annotations"]["prometheus.io/port"], "8080");
    assert_eq!(spec["priorityClassName"], "system-cluster-critical");
    assert_eq!(spec["tolerations"][0], json!({"key": "dedicated", "operator": "Exists"}));
    assert_eq!(spec["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
    assert!(spec["affinity"]["podAntiAffinity"].to_string().contains("rack"));
    assert_eq!(spec["containers"][0]["resources"]["limits"]["memory"], "256Mi");

    let broker = install.get("pod/main-broker-0");
    assert_eq!(broker["metadata"]["labels"]["team"], "data");
    for spec in [spec, &broker["spec"]] {
        assert_eq!(spec["imagePullSecrets"], json!([{"name": "registry"}]));
    }
    assert_eq!(install.get("kafkacluster/main")["spec"]["allowedNamespaces"], json!(["web"]));
}

fn it_has_no_rights_in_other_namespaces(install: &Install) {
    let account = format!("--as=system:serviceaccount:{}:klamm-operator", install.namespace);
    let may_list = |namespace: &str| {
        install.try_kubectl(&[
            "auth",
            "can-i",
            "list",
            "topics",
            &account,
            "--namespace",
            namespace,
        ])
    };
    assert_eq!(may_list(&install.namespace).unwrap(), "yes\n");
    assert!(may_list("default").unwrap_err().contains("failed: no"));
}

fn only_the_leader_works_and_counts(install: &Install, leader: &str) {
    let of_group =
        format!("resource_name=\"billing\",resource_namespace=\"{}\"", install.namespace);
    let ready = |kind| (format!("klamm_operator_resources{{kind=\"{kind}\",ready=\"True\""), 1.0);
    let lags = [("records", 200.0), ("seconds", 5940.0)].map(|(unit, lag)| {
        (format!("klamm_operator_consumergroup_lag_{unit}{{{of_group},topic=\"orders\"}}"), lag)
    });
    for (series, expected) in KINDS.map(ready).into_iter().chain(lags) {
        let value = || install.operator_metric(leader, &series);
        observe_until(&format!("{series} is {expected}"), value, |&it| it == expected);
    }
    let standby = install.operators().into_iter().find(|pod| pod != leader).unwrap();
    assert_eq!(install.operator_metric(&standby, "klamm_"), Ok(0.0));
}

fn an_idle_system_writes_nothing_but_leases(install: &Install, leader: &str) {
    let writes = || install.operator_metric(leader, WRITES).unwrap();
    let renewal = || install.get(LEASE)["spec"]["renewTime"].take();
    let (before, renewed) = ((versions(install), writes()), renewal());
    // A Topic that matches gets no pass. Two passes over a group take as long as a sweep of them.
    let [clusters, topics, groups] = passes(install, leader).unwrap();
    await_passes(install, leader, [clusters + 1.0, topics, groups + 2.0]);
    assert_eq!(passes(install, leader).unwrap()[1], topics);
    assert_eq!((versions(install), writes()), before);
    assert_ne!(renewal(), renewed);
}

fn a_clean_stop_hands_over_without_an_expiry(install: &Install, leader: &str) {
    let before = versions(install);
    install.delete_pods(&[leader]);
    let successor = install.leading_operator();
    assert_ne!(successor, leader);
    let log = install.kubectl(&["logs", &successor]);
    assert!(!log.contains(EXPIRED), "{log}");

    await_passes(install, &successor, [1.0; 3]);
    assert_eq!(versions(install), before, "a new leader has changed something");
}

fn a_leader_that_loses_the_lease_stops_acting(install: &Install) {
    install.kubectl(&["rollout", "status", "deployment/klamm-operator"]);
    let leader = install.leading_operator();
    install.edit(LEASE, json!({"holderIdentity": "elsewhere", "leaseDurationSeconds": 3600}));
    let leads = || install.operator_metric(&leader, "klamm_operator_leader");
    observe_until("the leader has stepped down", leads, |&leads| leads == 0.0);

    let all_passes = || install.operators().into_iter().map(|pod| passes(install, &pod).unwrap());
    let before = Vec::from_iter(all_passes());
    install.apply(&manifest("Topic", "later", json!({})));
    // Longer than a group goes without a pass. There is no condition for nothing happening.
    thread::sleep(Duration::from_secs(6));
    assert_eq!(Vec::from_iter(all_passes()), before);
    assert_eq!(install.get("topic/later")["status"]["observedGeneration"], 0);

    // Now the holder is one that has crashed.
    install.edit(LEASE, json!({"leaseDurationSeconds": 2}));
    install.await_ready("topic/later");
    assert!(install.kubectl(&["logs", &install.leading_operator()]).contains(EXPIRED));
    for pod in install.operators() {
        let status = &install.get(&format!("pod/{pod}"))["status"];
        assert_eq!(status["containerStatuses"][0]["restartCount"], 0);
    }
}

fn passes(install: &Install, pod: &str) -> Result<[f64; 3], String> {
    let [clusters, topics, groups] =
        KINDS.map(|kind| install.operator_metric(pod, &format!("{PASSES}{{kind=\"{kind}\"")));
    Ok([clusters?, topics?, groups?])
}

fn await_passes(install: &Install, pod: &str, totals: [f64; 3]) {
    for (kind, total) in KINDS.into_iter().zip(totals) {
        let count = || install.operator_metric(pod, &format!("{PASSES}{{kind=\"{kind}\""));
        observe_until(&format!("each {kind} has had its passes"), count, |&count| count >= total);
    }
}

/// The version of everything that the operator or the brokers write, but Leases.
fn versions(install: &Install) -> BTreeMap<String, Value> {
    let kinds = "kafkaclusters,topics,consumergroups,clustermetadata,statefulsets,configmaps,services,\
                 serviceaccounts,roles,rolebindings,poddisruptionbudgets,persistentvolumeclaims";
    let objects = [
        install.list(kinds, &[]),
        install.list("pods", &["--selector=app.kubernetes.io/name=klamm-broker"]),
        install.list("events", &["--field-selector=reportingComponent=klamm-operator"]),
    ];
    let version = |object: &Value| {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
        (name, object["metadata"]["resourceVersion"].clone())
    };
    objects.iter().flatten().map(version).collect()
}
