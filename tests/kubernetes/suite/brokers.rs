//! What a KafkaCluster becomes: where its brokers run, what they may do, and what protects them.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::client::Client;
use crate::support::resources::{tally, text};
use crate::support::restarts::CLUSTER;
use crate::support::{Install, observe_until};

#[test]
fn a_cluster_is_spread_out_has_few_rights_and_withstands_bad_edits() {
    let install = Install::new();
    brokers_spread_over_nodes_and_zones_and_take_the_zone_for_their_rack(&install);
    brokers_have_no_rights_beyond_their_metadata_and_their_lease(&install);
    a_cluster_reports_its_state_and_bad_edits_leave_the_brokers_alone(&install);
    a_step_that_fails_holds_up_no_other(&install);
}

fn brokers_spread_over_nodes_and_zones_and_take_the_zone_for_their_rack(install: &Install) {
    let pods = install.ready_brokers("main", 3);
    let zones = install.zones_of_usable_nodes();
    assert_eq!(tally(pods.values().map(|pod| &pod.node)).len(), zones.len().min(3));
    assert_eq!(
        tally(pods.values().map(|pod| &zones[&pod.node])).len(),
        tally(zones.values()).len().min(3)
    );

    let brokers = Client::start(install, "main").brokers().unwrap();
    let racks: BTreeMap<_, _> =
        brokers.into_iter().map(|broker| (broker.id, broker.rack)).collect();
    assert_eq!(racks, pods.iter().map(|(&id, pod)| (id, zones[&pod.node].clone())).collect());

    for pod in pods.values() {
        let claim = install.get(&format!("persistentvolumeclaim/data-{}", pod.name));
        assert_eq!(claim["status"]["phase"], "Bound");
    }
}

fn brokers_have_no_rights_beyond_their_metadata_and_their_lease(install: &Install) {
    let pod = install.ready_brokers("main", 3).remove(&0).unwrap();
    let account = text(&pod.object["spec"]["serviceAccountName"]);
    let broker = format!("--as=system:serviceaccount:{}:{account}", install.namespace);
    let may = |action: &[&str]| match install
        .try_kubectl(&[&["auth", "can-i", &broker], action].concat())
    {
        Ok(_) => true,
        Err(answer) if answer.contains("failed: no") => false,
        Err(error) => panic!("{error}"),
    };

    assert!(may(&["update", "clustermetadata.klamm.dev"]));
    assert!(may(&["update", "leases/main-controller"]));
    assert!(!may(&["update", "leases/another"]));
    assert!(!may(&["get", "clustermetadata.klamm.dev", "--namespace=default"]));
    for kind in ["secrets", "configmaps", "pods", "kafkaclusters.klamm.dev"] {
        for verb in ["get", "list", "watch", "create", "update", "patch", "delete"] {
            assert!(!may(&[verb, kind]), "brokers may {verb} {kind}");
        }
    }
    assert!(!may(&["get", "configmaps/main-broker"]));

    // The brokers run, so they meet the namespace's level; this shows that it is enforced.
    let refusal =
        install.try_kubectl(&["run", "plain", "--image=localhost/klamm:dev", "--dry-run=server"]);
    assert!(refusal.unwrap_err().contains("violates PodSecurity \"restricted"));
}

fn a_cluster_reports_its_state_and_bad_edits_leave_the_brokers_alone(install: &Install) {
    let before = install.broker_processes();
    let bootstrap = format!("main-bootstrap.{}.svc:9092", install.namespace);
    install.assert_columns(
        CLUSTER,
        &[("REPLICAS", "3"), ("UP", "3"), ("BOOTSTRAP", &bootstrap), ("READY", "True")],
    );
    install.await_event(CLUSTER, "Normal", "Ready");

    let refusal =
        install.try_edit(CLUSTER, json!({"storage": {"className": "another"}})).unwrap_err();
    assert!(refusal.contains("className cannot change"), "{refusal}");

    install.edit(CLUSTER, json!({"config": {"log.retention.hours": "a while"}}));
    let message = install.await_not_ready(CLUSTER, "InvalidConfig");
    assert!(message.contains("log.retention.hours") && message.contains("a while"), "{message}");
    assert_eq!(install.await_event(CLUSTER, "Warning", "InvalidConfig"), message);

    install.edit(CLUSTER, json!({"config": null}));
    install.await_ready(CLUSTER);
    assert_eq!(install.broker_processes(), before);
}

fn a_step_that_fails_holds_up_no_other(install: &Install) {
    install.kubectl(&["create", "quota", "services", "--hard=services=1"]);
    let quota = || Ok(install.try_get("resourcequota/services")?["status"]["hard"].take());
    observe_until("the quota is in force", quota, |hard| !hard.is_null());
    install.kubectl(&["delete", "service/main-bootstrap"]);
    let message = install.await_not_ready(CLUSTER, "ApplyFailed");
    assert!(message.contains("Service main-bootstrap") && message.contains("quota"), "{message}");

    let before = install.broker_processes();
    install.kubectl(&["annotate", "pod/main-broker-1", "klamm.dev/restart=now"]);
    let after = observe_until(
        "broker 1 has restarted",
        || Ok(install.broker_processes()),
        |now| now[1] != before[1],
    );
    assert_eq!([&after[0], &after[2]], [&before[0], &before[2]]);

    install.edit(CLUSTER, json!({"replicas": 4, "pod": {"labels": {"team": "not a label"}}}));
    let replicas = || Ok(install.try_get("statefulset/main-broker")?["spec"]["replicas"].take());
    observe_until("there is a fourth broker", replicas, |replicas| *replicas == json!(4));
    let message = install.await_not_ready(CLUSTER, "ApplyFailed");
    assert!(
        message.contains("Service main-bootstrap") && message.contains("not a label"),
        "{message}"
    );
}
