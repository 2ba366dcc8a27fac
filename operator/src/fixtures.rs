//! Resources and observations for the tests of the plans.

use klamm_metadata::{Broker, BrokerState, Record};
use klamm_wire::{BrokerId, TopicId};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::admin::{Layout, PartitionLayout, Roster};
use crate::cluster::KafkaCluster;

pub fn parse<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

pub fn cluster(spec: Value) -> KafkaCluster {
    parse(json!({"metadata": {"name": "main", "namespace": "shop", "uid": "1234"}, "spec": spec}))
}

/// Brokers that all serve, with the first as the controller.
pub fn roster(brokers: i32) -> Roster {
    Roster {
        cluster_id: "the-cluster-id".to_owned(),
        controller: Some(BrokerId(0)),
        registered: (0..brokers).map(BrokerId).collect(),
        serving: (0..brokers).map(BrokerId).collect(),
    }
}

pub fn active_broker(id: i32) -> Record {
    Record::Broker(Broker {
        id: BrokerId(id),
        epoch: Default::default(),
        incarnation: 0,
        volume: Default::default(),
        rack: None,
        endpoints: Vec::new(),
        inter_broker_listener: String::new(),
        state: BrokerState::Active,
    })
}

pub fn layout(partitions: i32, replicas: i32) -> Layout {
    let partition = |index| PartitionLayout {
        index,
        leader: Some(BrokerId(0)),
        replicas: (0..replicas).map(BrokerId).collect(),
    };
    Layout { id: TopicId::NONE, partitions: (0..partitions).map(partition).collect() }
}
