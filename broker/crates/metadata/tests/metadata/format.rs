//! The JSON of records and commands, which other versions of Klamm read, and applying odd records.

use klamm_metadata::{Command, Image, NewTopic, Record, Reply};
use klamm_wire::{BrokerEpoch, BrokerId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cluster::Cluster;

/// Reads one value a line, and checks that each is written back byte for byte.
fn read<T: Serialize + DeserializeOwned>(fixture: &str) -> Vec<T> {
    let read = |line| {
        let value = serde_json::from_str(line).unwrap();
        assert_eq!(serde_json::to_string(&value).unwrap(), line);
        value
    };
    fixture.lines().map(read).collect()
}

fn records() -> Vec<Record> {
    read(include_str!("fixtures/records.jsonl"))
}

#[test]
fn stored_records_keep_their_format_and_meaning() {
    let image = Image::from(records());
    assert_eq!(image.last_broker_epoch(), BrokerEpoch(7));
    assert_eq!(image.broker(BrokerId(1)).unwrap().peer_address(), "[fd00::1]:9091");
    assert_eq!(image.broker(BrokerId(2)).unwrap().peer_address(), "broker-2:9091");
    assert!(image.is_active(BrokerId(1)));
    assert_eq!(image.broker(BrokerId(4)), None);
    let orders = image.topic_named("orders").unwrap();
    let leaders: Vec<_> = orders.partitions.iter().map(|partition| partition.leader).collect();
    assert_eq!(leaders, [Some(BrokerId(1)), None]);
    assert_eq!(image.deletions().next().unwrap().unconfirmed, [BrokerId(2)]);
    assert_eq!(
        (image.acls().count(), image.credentials().len(), image.quotas().0.len()),
        (1, 1, 1)
    );
    assert_eq!(Image::from(image.snapshot()), image);
}

#[test]
fn commands_and_replies_keep_their_format() {
    assert_eq!(read::<Command>(include_str!("fixtures/commands.jsonl")).len(), 18);
    assert_eq!(read::<Reply>(include_str!("fixtures/replies.jsonl")).len(), 6);
}

#[test]
fn records_that_do_not_fit_are_ignored() {
    let mut image = Image::from(records());
    let before = image.clone();
    for record in read(include_str!("fixtures/misfits.jsonl")) {
        image.apply(&record);
        assert_eq!(image, before, "{record:?}");
    }
}

#[test]
fn a_failover_of_50_000_partitions_takes_few_small_records() {
    let mut cluster = Cluster::new(3, "default.replication.factor=3 num.partitions=10000");
    for name in ["a", "b", "c", "d", "e"] {
        cluster.create(NewTopic { name: name.into(), ..NewTopic::default() });
    }
    let records = cluster.controller.broker_died(BrokerId(1), BrokerEpoch(1));
    assert_eq!(records.len(), 1 + 50);
    assert!(serde_json::to_vec(&records).unwrap().len() < 50_000 * 90);
    let load = |id| {
        let partitions = cluster.controller.image().partitions();
        partitions.filter(|(_, partition)| partition.leader == Some(BrokerId(id))).count()
    };
    assert_eq!(load(2) + load(3), 50_000);
    assert!(load(2).abs_diff(load(3)) <= 2);
}
