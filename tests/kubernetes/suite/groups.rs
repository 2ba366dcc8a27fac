//! The ConsumerGroup resource, held against what Kafka's Java client does and sees.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::resources::{condition, manifest, text};
use crate::support::{Install, eventually, observe_until};

const GROUP: &str = "consumergroup/billing";
/// No name for a Kubernetes object.
const ID: &str = "Billing/EU";
const SESSION: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

#[test]
fn a_group_is_started_watched_reset_configured_and_deleted() {
    let install = Install::new();
    for (topic, partitions) in [("orders", 2), ("refunds", 1)] {
        let spec = json!({"partitions": partitions, "config": {"retention.ms": -1}});
        install.apply(&manifest("Topic", topic, spec));
    }
    impossible_specs_are_refused(&install);
    let client = Client::start(&install, "main");
    install.await_ready("topic/orders");
    install.await_ready("topic/refunds");
    client.backfill(&["orders", "refunds"]);

    start_from_places_a_new_group_and_lag_follows(&install, &client);
    the_older_of_two_resources_keeps_the_group(&install);
    a_reset_waits_for_members_of_both_protocols(&install, &client);
    each_kind_of_reset_applies_once(&install);
    a_reset_that_could_not_be_recorded_is_not_repeated(&install, &client);
    settings_are_put_back_and_removed(&install, &client);
    a_pause_holds_groups_and_topics(&install, &client);
    a_moving_lag_is_written_every_five_seconds_at_most(&install, &client);
    only_the_delete_policy_deletes(&install, &client);
}

fn impossible_specs_are_refused(install: &Install) {
    for (spec, complaint) in [
        (json!({"startFrom": "latest"}), "startFrom needs topics"),
        (json!({"topics": ["orders"], "startFrom": "yesterday"}), "spec.startFrom"),
        (json!({"reset": {"id": "a"}}), "exactly one of"),
        (json!({"reset": {"id": "a", "to": "latest", "shiftBy": 1}}), "exactly one of"),
        (json!({"reset": {"to": "latest"}}), "spec.reset.id"),
        (
            json!({"reset": {"id": "a", "topics": ["orders"], "offsets": [{"topic": "orders", "partition": 0, "offset": 0}]}}),
            "offsets name their own topics",
        ),
    ] {
        let refusal = install.try_apply(&manifest("ConsumerGroup", "bad", spec)).unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

fn start_from_places_a_new_group_and_lag_follows(install: &Install, client: &Client) {
    for (start, lag) in [("earliest", 200), ("latest", 0)] {
        let spec = json!({"topics": ["orders"], "startFrom": start});
        install.apply(&manifest("ConsumerGroup", start, spec));
        let status = &install.await_ready(&format!("consumergroup/{start}"))["status"];
        assert_eq!(
            (&status["lag"], &status["topics"][0]["uncommittedPartitions"]),
            (&json!(lag), &json!(0))
        );
        install.kubectl(&["delete", "consumergroup", start]);
    }

    let spec = json!({
        "groupId": ID,
        "topics": ["orders", "refunds"],
        "startFrom": "2026-01-01T01:39:30+01:00",
        "maxLag": 150,
        "config": {SESSION: 50_000},
    });
    install.apply(&manifest("ConsumerGroup", "billing", spec));
    let group = install.await_ready(GROUP);
    let renamed = install.try_apply(&manifest("ConsumerGroup", "billing", json!({"groupId": "x"})));
    assert!(renamed.unwrap_err().contains("groupId cannot change"));
    let lag = |name, lag| {
        json!({
            "name": name,
            "lag": lag,
            "lagSeconds": 59 * 60,
            "oldestUnreadTime": "2026-01-01T00:40:00Z",
            "uncommittedPartitions": 0,
        })
    };
    assert_eq!(group["status"]["topics"], json!([lag("orders", 120), lag("refunds", 60)]));
    let columns = [("STATE", "Empty"), ("LAG", "180"), ("SECONDS", "3540"), ("LAGGING", "True")];
    install.assert_columns(GROUP, &columns);
    let offsets = json!({"orders": {"0": 40, "1": 40}, "refunds": {"0": 40}});
    assert_eq!(
        client.group(ID).unwrap(),
        json!({"offsets": offsets, "settings": {SESSION: "50000"}})
    );
}

fn the_older_of_two_resources_keeps_the_group(install: &Install) {
    let spec =
        json!({"groupId": ID, "deletionPolicy": "Delete", "reset": {"id": "x", "to": "latest"}});
    install.apply(&manifest("ConsumerGroup", "rival", spec));
    assert!(install.await_not_ready("consumergroup/rival", "Conflict").contains("billing"));
    install.kubectl(&["delete", "consumergroup/rival"]);
}

fn a_reset_waits_for_members_of_both_protocols(install: &Install, client: &Client) {
    let await_members = |protocol: &str, shares: Value| {
        install.await_status(GROUP, &format!("has the {protocol} members {shares}"), |group| {
            let members = group["status"]["members"].as_array().into_iter().flatten();
            let mut held: Vec<&Value> = members.map(|member| &member["assignment"]).collect();
            held.sort_by_key(|assignment| assignment.to_string());
            let status = &group["status"];
            status["state"] == "Stable" && status["protocol"] == protocol && json!(held) == shares
        })
    };
    let share = |partitions: &[i32]| json!([{"topic": "orders", "partitions": partitions}]);
    let mut first = client.member("orders", ID);
    await_members("classic", json!([share(&[0, 1])]));

    let reset = json!({"id": "back", "shiftBy": -10, "topics": ["orders"], "dryRun": true});
    install.edit(GROUP, json!({"reset": reset}));
    assert_eq!(await_reset(install, "back", "DryRun"), json!([[40, 30], [40, 30]]));
    install.edit(GROUP, json!({"reset": {"dryRun": false}}));
    assert!(install.await_not_ready(GROUP, "GroupNotEmpty").contains("\"back\" waits"));

    let mut second = client.member_on("consumer", "orders", ID);
    await_members("consumer", json!([share(&[0]), share(&[1])]));
    first.start_reading();
    second.start_reading();
    let group =
        install.await_status(GROUP, "has read orders", |group| group["status"]["lag"] == 60);
    let caught_up =
        json!({"name": "orders", "lag": 0, "lagSeconds": 0, "uncommittedPartitions": 0});
    assert_eq!(group["status"]["topics"][0], caught_up);
    assert_eq!(group["status"]["lagSeconds"], 59 * 60);
    assert_eq!(condition(&group, "Lagging")["status"], "False");
    assert_eq!(group["status"]["reset"]["phase"], "Waiting");

    assert_eq!(first.leave().len() + second.leave().len(), 120);
    assert_eq!(await_reset(install, "back", "Applied"), json!([[100, 90], [100, 90]]));
    install.await_event(GROUP, "Normal", "Reset");
}

fn each_kind_of_reset_applies_once(install: &Install) {
    let offsets = json!([{"topic": "orders", "partition": 1, "offset": 7}]);
    for (id, kind, moves, lag) in [
        ("end", json!({"to": "latest"}), json!([[90, 100], [90, 100], [40, 100]]), 0),
        ("all", json!({"to": "earliest"}), json!([[100, 0], [100, 0], [100, 0]]), 300),
        ("time", json!({"to": "2026-01-01T01:00:00Z"}), json!([[0, 60], [0, 60], [0, 60]]), 120),
        ("one", json!({"offsets": offsets}), json!([[60, 7]]), 173),
    ] {
        ask_for_reset(install, id, kind);
        assert_eq!(await_reset(install, id, "Applied"), moves);
        assert_eq!(install.await_ready(GROUP)["status"]["lag"], lag);
    }
    // As when a manifest is reverted.
    ask_for_reset(install, "all", json!({"to": "earliest"}));
    let status = &install.await_ready(GROUP)["status"];
    assert_eq!(status["lag"], 173);
    assert_eq!(status["appliedResets"], json!(["back", "end", "all", "time", "one"]));
}

/// The worst moment for a crash, held open: the brokers have the reset, and the status has not.
fn a_reset_that_could_not_be_recorded_is_not_repeated(install: &Install, client: &Client) {
    let policy = refuse_to_record_resets(install);
    ask_for_reset(install, "crash", json!({"shiftBy": 20, "topics": ["orders"]}));
    let offsets = || Ok(client.group(ID)?["offsets"].take());
    let shifted = json!({"0": 80, "1": 27});
    observe_until("the offsets have moved", offsets, |offsets| offsets["orders"] == shifted);
    install.kill_operator();
    assert_eq!(client.read("orders", ID, 93).len(), 93);
    assert_eq!(install.get(GROUP)["status"]["reset"]["phase"], "Applying");

    install.kubectl(&[
        "delete",
        "validatingadmissionpolicybinding,validatingadmissionpolicy",
        &policy,
    ]);
    assert_eq!(await_reset(install, "crash", "Applied"), json!([[60, 80], [7, 27]]));
    install.await_ready(GROUP);
    assert_eq!(offsets().unwrap(), json!({"orders": {"0": 100, "1": 100}, "refunds": {"0": 60}}));
}

/// Returns the name of the policy and its binding. They concern this namespace alone, and go with it.
fn refuse_to_record_resets(install: &Install) -> String {
    let name = &install.namespace;
    let uid = &install.get(&format!("namespace/{name}"))["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid});
    let create = |kind: &str, spec: Value| {
        install.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": spec,
        }));
    };
    let statuses = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "resourceRules": [{
            "apiGroups": ["klamm.dev"],
            "apiVersions": ["v1"],
            "resources": ["consumergroups/status"],
            "operations": ["UPDATE"],
        }],
    });
    let rule =
        json!({"expression": "!('crash' in object.status.appliedResets)", "message": "not now"});
    create(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": statuses, "validations": [rule]}),
    );
    create(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": name, "validationActions": ["Deny"]}),
    );

    let record = json!({"status": {"appliedResets": ["crash"]}}).to_string();
    let trial = [
        "patch",
        GROUP,
        "--subresource=status",
        "--type=merge",
        "--dry-run=server",
        "--patch",
        &record,
    ];
    eventually("the policy is in force", || match install.try_kubectl(&trial) {
        Err(refusal) if refusal.contains("not now") => Ok(()),
        Ok(other) | Err(other) => Err(other),
    });
    name.clone()
}

fn settings_are_put_back_and_removed(install: &Install, client: &Client) {
    let await_settings = |expected: Value| {
        let settings = || Ok(client.group(ID)?["settings"].take());
        observe_until(&format!("the settings are {expected}"), settings, |it| *it == expected);
    };
    client.configure_group(ID, &[&format!("{SESSION}=55000"), &format!("{HEARTBEAT}=6000")]);
    await_settings(json!({SESSION: "50000", HEARTBEAT: "6000"}));

    install.edit(GROUP, json!({"config": {SESSION: "soon"}}));
    assert!(install.await_not_ready(GROUP, "InvalidConfig").contains(SESSION));
    install.edit(GROUP, json!({"config": null}));
    install.await_ready(GROUP);
    await_settings(json!({HEARTBEAT: "6000"}));
}

fn a_pause_holds_groups_and_topics(install: &Install, client: &Client) {
    let offsets = || client.group(ID).unwrap()["offsets"]["refunds"].take();
    install.edit("kafkacluster/main", json!({"paused": true}));
    install.await_status("kafkacluster/main", "is paused", |_| true);
    ask_for_reset(install, "held", json!({"shiftBy": 1, "topics": ["refunds"]}));
    install.edit("topic/refunds", json!({"partitions": 2}));
    for resource in [GROUP, "topic/refunds"] {
        install.await_not_ready(resource, "ClusterPaused");
    }
    assert_eq!(offsets(), json!({"0": 60}));

    install.edit("kafkacluster/main", json!({"paused": false}));
    await_reset(install, "held", "Applied");
    // `startFrom` also places a partition that comes later.
    observe_until("both are placed", || Ok(offsets()), |it| it["0"] == 61 && it["1"].is_i64());
}

fn a_moving_lag_is_written_every_five_seconds_at_most(install: &Install, client: &Client) {
    let leader = install.leading_operator();
    let series = "klamm_operator_kubernetes_writes_total{kind=\"ConsumerGroup\"}";
    let writes = || install.operator_metric(&leader, series);
    let stream = client.stream("refunds", 0);
    let (start, before) = (Instant::now(), writes().unwrap());
    observe_until("the lag was written three times", writes, |&count| count >= before + 3.0);
    assert!(start.elapsed() >= Duration::from_secs(10), "after only {:?}", start.elapsed());
    stream.finish();
}

fn only_the_delete_policy_deletes(install: &Install, client: &Client) {
    install.kubectl(&["delete", GROUP]);
    install.apply(&manifest(
        "ConsumerGroup",
        "billing",
        json!({"groupId": ID, "deletionPolicy": "Delete"}),
    ));
    let kept = install.await_ready(GROUP);
    let topics = kept["status"]["topics"].as_array().unwrap().iter().map(|it| text(&it["name"]));
    assert_eq!(Vec::from_iter(topics), ["orders", "refunds"]);

    let mut member = client.member("orders", ID);
    observe_until("a member has joined", || Ok(member.assigned()), |held| !held.is_empty());
    install.kubectl(&["delete", GROUP, "--wait=false"]);
    assert!(install.await_not_ready(GROUP, "DeletionWaiting").contains("it has members"));
    member.leave();
    observe_until(
        "the resource is gone",
        || Ok(install.list("consumergroups", &[])),
        Vec::is_empty,
    );
    assert_eq!(client.group(ID).unwrap(), json!({"offsets": {}, "settings": {}}));
}

fn ask_for_reset(install: &Install, id: &str, mut reset: Value) {
    reset["id"] = json!(id);
    let patch = json!([{"op": "replace", "path": "/spec/reset", "value": reset}]).to_string();
    install.kubectl(&["patch", GROUP, "--type=json", "--patch", &patch]);
}

/// Returns each partition's offsets before and after.
fn await_reset(install: &Install, id: &str, phase: &str) -> Value {
    let group = install.await_status(GROUP, &format!("has the reset {id} as {phase}"), |group| {
        group["status"]["reset"]["id"] == id && group["status"]["reset"]["phase"] == phase
    });
    let moves = group["status"]["reset"]["offsets"].as_array().unwrap();
    moves.iter().map(|moved| json!([moved["before"], moved["after"]])).collect()
}
