//! Consumers that read from a follower in their rack.

use std::time::Duration;

use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::{BrokerId, ErrorCode};
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use crate::harness::requests::{ACKS_ALL, batch, fetch, long_poll, values};
use crate::harness::{Cluster, numbered, wait_until};

/// Broker N is in rack rN. No follower's fetch ends by its deadline while a test waits.
fn racked_cluster() -> Cluster {
    let mut cluster = Cluster::of_three_unstarted(&[
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "replica.fetch.wait.max.ms=60000",
        "replica.lag.time.max.ms=60000",
        "replica.socket.timeout.ms=60000",
    ]);
    for broker in &mut cluster.brokers {
        broker.overrides.push(format!("broker.rack=r{}", broker.id));
    }
    cluster.start_all();
    cluster.create_topic_on("t", &[0, 1, 2], &[]);
    cluster
}

#[test]
fn the_leader_names_an_in_sync_follower_in_the_consumers_rack() {
    let mut cluster = racked_cluster();
    let mut leader = cluster[0].connect();
    leader.append("t", ACKS_ALL, &batch(&["a"]));
    let mut from = |rack: &str| {
        let fetched = leader.fetch(&FetchRequest { rack_id: rack.into(), ..long_poll("t", 0) });
        (fetched.preferred_read_replica, values(&fetched).len())
    };
    assert_eq!(from("r2"), (BrokerId(2), 0));
    for rack in ["r0", "elsewhere", ""] {
        assert_eq!(from(rack), (BrokerId::NONE, 1), "from {rack:?}");
    }
    cluster[2].stop();
    cluster.wait_isr("t", 0, &[0, 1]);
    assert_eq!(from("r2"), (BrokerId::NONE, 1));
}

#[test]
fn a_follower_serves_records_as_soon_as_they_are_committed_and_no_sooner() {
    let mut cluster = Cluster::of_three(&[
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "replica.fetch.wait.max.ms=60000",
        "replica.lag.time.max.ms=60000",
        "replica.socket.timeout.ms=60000",
        "broker.session.timeout.ms=60000",
    ]);
    let [leader, follower, laggard] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower, laggard], &[]);
    cluster[laggard].pause();
    cluster[leader].connect().append("t", 1, &batch(&["a"]));
    cluster.wait_identical_logs("t", 0, &[leader, follower]);
    let mut consumer = cluster[follower].connect();
    let early = consumer.fetch(&fetch("t", 0));
    assert_eq!((early.error_code, early.records.len()), (ErrorCode::NONE, 0));

    let poll = consumer.send(&long_poll("t", 0));
    cluster[laggard].resume();
    assert_eq!(values(&consumer.fetched(poll)), ["a"]);
}

#[test]
fn librdkafka_reads_from_its_own_rack() {
    let cluster = racked_cluster();
    cluster.write("t", &numbered(0..100));
    let consumer = cluster.consumer("g", &["client.rack=r1"]);
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset("t", 0, Offset::Offset(0)).unwrap();
    consumer.assign(&assignment).unwrap();
    let mut count = 0;
    wait_until("every record", || {
        count += std::iter::from_fn(|| consumer.poll(Duration::from_millis(20))).flatten().count();
        count == 100
    });
    let served = [0, 1, 2].map(|id| {
        cluster[id].metric("kafka_server_brokertopicmetrics_bytesout_total", "\"t\"") > 0.0
    });
    assert_eq!(served, [false, true, false]);
}

#[test]
fn a_follower_never_makes_a_consumer_without_a_rack_give_up_its_offset() {
    let cluster = racked_cluster();
    let beyond = |id: i32, rack: &str| {
        let request = FetchRequest { rack_id: rack.into(), ..fetch("t", 5) };
        cluster[id].connect().fetch(&request).error_code
    };
    assert_eq!(beyond(1, ""), ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!([beyond(0, ""), beyond(1, "r1")], [ErrorCode::OFFSET_OUT_OF_RANGE; 2]);
}
