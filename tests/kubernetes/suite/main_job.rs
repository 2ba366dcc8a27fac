//! Klamm's main job, end to end: install, make a topic, write and read through faults, and be watched.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::support::client::{Client, Record, Topic};
use crate::support::prometheus::{MESSAGES_IN, Prometheus};
use crate::support::resources::{condition, manifest};
use crate::support::traffic::{assert_each_once_and_in_order, offsets_after};
use crate::support::{Install, observe_until};

const RECORDS: u64 = 100_000;
const PARTITIONS: usize = 12;
const GROUP: &str = "consumergroup/billing";

#[test]
fn records_and_offsets_survive_losing_a_leader_and_then_every_pod() {
    let install = Install::new();
    // Helm has waited, so there is nothing left to wait for.
    assert_eq!(condition(&install.get("kafkacluster/main"), "Ready")["status"], "True");
    assert_eq!(install.get("deployment/klamm-operator")["status"]["readyReplicas"], 1);
    assert_eq!(install.get("statefulset/main-broker")["status"]["readyReplicas"], 3);

    install.apply(&manifest("Topic", "orders", json!({"partitions": PARTITIONS, "replicas": 3})));
    install.await_ready("topic/orders");
    install.apply(&manifest(
        "ConsumerGroup",
        "billing",
        json!({"topics": ["orders"], "maxLag": 10_000}),
    ));
    let prometheus = Prometheus::start(&install);
    let client = Client::start(&install, "main");
    let topic = client.healthy_topic("orders");
    assert_eq!(topic.config("min.insync.replicas"), Some("2"));

    let victim = topic.partitions[0].leader.unwrap();
    write_while_deleting(victim, &install, &client, &prometheus);
    let records = read_with_two_members(&install, &client);
    assert_each_once_and_in_order(&records, 0..RECORDS);
    assert_written_under_two_leaders(&records, &topic, victim);
    assert_scraped(&prometheus, &records, &topic, victim);
    assert_eq!(client.committed_offsets("billing").unwrap(), offsets_after(&records));

    replace_every_pod(&install);
    client.healthy_topic("orders");
    assert_eq!(client.committed_offsets("billing").unwrap(), offsets_after(&records));
    let again = client.read("orders", "audit", RECORDS);
    assert_each_once_and_in_order(&again, 0..RECORDS);
    let before: BTreeSet<_> = records.iter().collect();
    assert_eq!(again.iter().find(|record| !before.contains(record)), None, "a record has moved");

    let more = RECORDS..RECORDS + 1000;
    client.producer("orders", more.clone()).finish();
    let member = client.member_on("consumer", "orders", "billing");
    install.await_status(
        GROUP,
        "has changed protocol, and lags by the new records alone",
        |group| {
            let status = &group["status"];
            status["state"] == "Stable" && status["memberCount"] == 1 && status["lag"] == 1000
        },
    );
    member.leave();
    assert_each_once_and_in_order(&client.read("orders", "billing", 1000), more);
    for pod in install.ready_brokers("main", 3).values() {
        assert_eq!(pod.restarts(), 0, "{} has crashed", pod.name);
    }
}

fn write_while_deleting(victim: i32, install: &Install, client: &Client, prometheus: &Prometheus) {
    let old = install.ready_brokers("main", 3).remove(&victim).unwrap();
    let mut producer = client.producer("orders", 0..RECORDS);
    observe_until(
        "the stream is under way",
        || Ok(producer.acknowledged()),
        |&count| count >= 3000,
    );
    let counted = || prometheus.by_broker(&format!("{MESSAGES_IN}{{topic='orders'}} > 0"));
    observe_until("Prometheus has seen the leader take records", counted, |seen| {
        seen.contains_key(&victim)
    });

    install.delete_pods(&[&old.name]);
    let acknowledged = producer.acknowledged();
    assert!(acknowledged < RECORDS, "the stream ended before the pod did");
    observe_until(
        "the stream goes on",
        || Ok(producer.acknowledged()),
        |&count| count > acknowledged,
    );
    producer.finish();

    let new = &install.ready_brokers("main", 3)[&victim];
    assert_ne!(new.uid, old.uid);
    client.healthy_topic("orders");
}

/// Returns what the members read, one after the other. No key is in both, so each keeps its order.
fn read_with_two_members(install: &Install, client: &Client) -> Vec<Record> {
    let (mut first, mut second) =
        (client.member("orders", "billing"), client.member("orders", "billing"));
    let shares = observe_until(
        "the members have half the partitions each",
        || Ok([first.assigned(), second.assigned()]),
        |[one, other]| {
            one.len() == PARTITIONS / 2 && other.len() == PARTITIONS / 2 && one.is_disjoint(other)
        },
    );
    let group = install.await_status(GROUP, "has two members and all records ahead", |group| {
        let status = &group["status"];
        status["state"] == "Stable" && status["memberCount"] == 2 && status["lag"] == RECORDS
    });
    assert_eq!(group["status"]["members"].as_array().unwrap().len(), 2);
    assert_eq!(condition(&group, "Lagging")["status"], "True");
    install.await_event(GROUP, "Warning", "AboveMaxLag");

    first.start_reading();
    second.start_reading();
    let read = || Ok(first.read_so_far() + second.read_so_far());
    observe_until("the members have read everything", read, |&count| count >= RECORDS);
    let group = install.await_status(GROUP, "has no lag", |group| group["status"]["lag"] == 0);
    assert_eq!(condition(&group, "Ready")["status"], "True");
    let columns = [
        ("CLUSTER", "main"),
        ("STATE", "Stable"),
        ("MEMBERS", "2"),
        ("LAG", "0"),
        ("LAGGING", "False"),
    ];
    install.assert_columns(GROUP, &columns);

    let records = [first.leave(), second.leave()];
    for (records, share) in records.iter().zip(shares) {
        assert_eq!(records.iter().map(|record| record.partition).collect::<BTreeSet<_>>(), share);
    }
    records.concat()
}

fn replace_every_pod(install: &Install) {
    let old = install.ready_brokers("main", 3);
    install.delete_pods(&old.values().map(|pod| pod.name.as_str()).collect::<Vec<_>>());
    for (id, new) in install.ready_brokers("main", 3) {
        assert_ne!(new.uid, old[&id].uid);
    }
    install.await_ready("kafkacluster/main");
}

/// Proof that the deletion met the stream: each of the victim's partitions has records of two epochs.
fn assert_written_under_two_leaders(records: &[Record], topic: &Topic, victim: i32) {
    for partition in topic.led_by(victim) {
        let in_partition = records.iter().filter(|record| record.partition == partition);
        let epochs: BTreeSet<_> = in_partition.map(|record| record.leader_epoch).collect();
        assert!(epochs.len() > 1, "partition {partition} was written in the epochs {epochs:?}");
    }
}

/// The survivors' counters hold at least the partitions that they led throughout. The victim's
/// began again with its new pod, so what it had counted is in Prometheus's history.
fn assert_scraped(prometheus: &Prometheus, records: &[Record], topic: &Topic, victim: i32) {
    let all_up = BTreeMap::from([(0, 1.0), (1, 1.0), (2, 1.0)]);
    observe_until(
        "Prometheus scrapes every broker",
        || prometheus.by_broker("up"),
        |up| *up == all_up,
    );
    let least = |broker| {
        let led = topic.led_by(broker);
        if broker == victim {
            1
        } else {
            records.iter().filter(|record| led.contains(&record.partition)).count()
        }
    };
    observe_until(
        "Prometheus has every broker's message count",
        || prometheus.by_broker(&format!("max_over_time({MESSAGES_IN}{{topic='orders'}}[1h])")),
        |counts| {
            (0..3).all(|broker| {
                counts.get(&broker).is_some_and(|&count| count >= least(broker) as f64)
            })
        },
    );
}
