//! What a `read_committed` consumer sees of transactions. Here the tests write the markers
//! themselves, and no coordinator is asked.

mod offsets;
mod verification;

use klamm_wire::batch::BatchBuilder;
use klamm_wire::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerEpoch, ProducerId};

use crate::harness::requests::{
    ACKS_ALL, LATEST, batch, batches, fetch, fill, list_offset, long_poll, produce,
};
use crate::harness::{Cluster, Connection, now_ms, wait_until};

const UNVERIFIED: &str = "transaction.partition.verification.enable=false";
const TRANSACTIONAL_ID: &str = "id";
/// The last version of Produce under the old transaction protocol.
const OLD: i16 = 11;

const COMMIT: bool = true;
const ABORT: bool = false;

type Producer = (ProducerId, ProducerEpoch);

const A: Producer = (ProducerId(1), ProducerEpoch(0));
const B: Producer = (ProducerId(2), ProducerEpoch(0));

#[track_caller]
/// One record for topic `t`.
fn record((id, epoch): Producer, sequence: i32, value: &str) -> ProduceRequest {
    let builder = BatchBuilder::new(now_ms()).producer(id, epoch, sequence).transactional();
    let transactional_id = Some(TRANSACTIONAL_ID.into());
    ProduceRequest { transactional_id, ..produce("t", ACKS_ALL, &fill(builder, &[value])) }
}

#[track_caller]
fn try_write(connection: &mut Connection, version: i16, request: &ProduceRequest) -> ErrorCode {
    connection.call_in(version, request).responses[0].partition_responses[0].error_code
}

#[track_caller]
fn write(connection: &mut Connection, producer: Producer, sequence: i32, value: &str) {
    assert_eq!(try_write(connection, OLD, &record(producer, sequence, value)), ErrorCode::NONE);
}

fn marker((producer_id, producer_epoch): Producer, commits: bool) -> WritableTxnMarker {
    let topics = vec![WritableTxnMarkerTopic {
        name: "t".into(),
        partition_indexes: vec![0],
        ..Default::default()
    }];
    let transaction_result = commits;
    WritableTxnMarker {
        producer_id,
        producer_epoch,
        transaction_result,
        topics,
        ..Default::default()
    }
}

fn marker_code(response: &WriteTxnMarkersResponse) -> ErrorCode {
    response.markers[0].topics[0].partitions[0].error_code
}

#[track_caller]
fn try_end(connection: &mut Connection, marker: WritableTxnMarker) -> ErrorCode {
    marker_code(&connection.call(&WriteTxnMarkersRequest { markers: vec![marker] }))
}

#[track_caller]
fn end(connection: &mut Connection, producer: Producer, commits: bool) {
    assert_eq!(try_end(connection, marker(producer, commits)), ErrorCode::NONE);
}

fn committed(request: FetchRequest) -> FetchRequest {
    FetchRequest { isolation_level: 1, ..request }
}

/// The last stable offset, how many batches came, and the aborted producers with their offsets.
fn summary(fetched: &PartitionData) -> (i64, usize, Vec<(i64, i64)>) {
    let aborted = fetched.aborted_transactions.iter().flatten();
    let aborted = aborted.map(|it| (it.producer_id.0, it.first_offset.0)).collect();
    (fetched.last_stable_offset.0, batches(fetched).len(), aborted)
}

fn stable_offset(connection: &mut Connection, timestamp: i64) -> i64 {
    let request = ListOffsetsRequest { isolation_level: 1, ..list_offset("t", timestamp) };
    connection.call(&request).topics[0].partitions[0].offset.0
}

#[test]
fn a_consumer_waits_at_an_open_transaction_and_skips_the_aborted_ones() {
    let mut cluster = Cluster::single(&[UNVERIFIED]);
    cluster.create_topic("t", 1, &[]);
    let (mut client, mut waiting) = (cluster.connect(), cluster.connect());
    write(&mut client, A, 0, "lost");
    write(&mut client, B, 0, "lost too");
    client.append("t", ACKS_ALL, &batch(&["plain"]));
    end(&mut client, B, ABORT);
    write(&mut client, B, 1, "kept");
    end(&mut client, B, COMMIT);

    assert_eq!(summary(&client.fetch(&committed(fetch("t", 0)))), (0, 0, vec![]));
    assert_eq!([LATEST, 0].map(|timestamp| stable_offset(&mut client, timestamp)), [0, -1]);
    assert_eq!(client.list_offset("t", LATEST).offset.0, 6);
    let poll = waiting.send(&committed(long_poll("t", 0)));
    end(&mut client, A, ABORT);
    assert_eq!(summary(&waiting.fetched(poll)), (7, 7, vec![(1, 0), (2, 1)]));

    assert_eq!(summary(&client.fetch(&committed(fetch("t", 4)))), (7, 3, vec![(1, 0)]));
    assert_eq!(client.fetch(&fetch("t", 0)).aborted_transactions, None);
    assert_eq!([LATEST, 0].map(|timestamp| stable_offset(&mut client, timestamp)), [7, 0]);
    cluster[0].kill();
    cluster[0].start();
    cluster.leader("t", 0);
    assert_eq!(cluster.read("t", 0), ["plain", "kept"]);
}

#[test]
fn a_session_hears_of_records_once_they_are_stable() {
    let cluster = Cluster::single(&[UNVERIFIED]);
    cluster.create_topic("t", 1, &[]);
    let mut client = cluster.connect();
    write(&mut client, A, 0, "a");
    let opened = client.call(&FetchRequest { session_epoch: 0, ..committed(fetch("t", 0)) });
    let next = |session_epoch| {
        let session_id = opened.session_id;
        FetchRequest { session_id, session_epoch, topics: Vec::new(), ..committed(fetch("t", 0)) }
    };
    assert_eq!(client.call(&next(1)).responses, []);
    end(&mut client, A, ABORT);
    assert_eq!(summary(&client.fetch(&next(2))), (2, 2, vec![(1, 0)]));
}

#[test]
fn an_administrator_finds_a_hanging_transaction_and_aborts_it() {
    let cluster = Cluster::single(&[UNVERIFIED]);
    cluster.create_topic("t", 1, &[]);
    let mut client = cluster.connect();
    let from = |coordinator_epoch| WritableTxnMarker { coordinator_epoch, ..marker(A, ABORT) };
    assert_eq!(try_end(&mut client, from(4)), ErrorCode::NONE);
    write(&mut client, A, 0, "hangs");
    let describe = |client: &mut Connection| {
        let topics = vec![TopicRequest { name: "t".into(), partition_indexes: vec![0] }];
        let described = client.call(&DescribeProducersRequest { topics });
        let producer = &described.topics[0].partitions[0].active_producers[0];
        (producer.coordinator_epoch, producer.current_txn_start_offset.0)
    };
    assert_eq!(describe(&mut client), (4, 1));

    assert_eq!(try_end(&mut client, from(3)), ErrorCode::TRANSACTION_COORDINATOR_FENCED);
    let late = WritableTxnMarker { transaction_version: 2, ..from(4) };
    assert_eq!(try_end(&mut client, late), ErrorCode::INVALID_PRODUCER_EPOCH);
    let nobody = marker((ProducerId::NONE, ProducerEpoch(0)), ABORT);
    assert_eq!(try_end(&mut client, nobody), ErrorCode::INVALID_REQUEST);
    assert_eq!(try_end(&mut client, from(4)), ErrorCode::NONE);
    assert_eq!((describe(&mut client), stable_offset(&mut client, LATEST)), ((4, -1), 3));
}

#[test]
fn a_marker_for_an_earlier_leadership_ends_no_later_transaction() {
    let mut cluster = Cluster::single(&[UNVERIFIED]);
    cluster.create_topic("t", 1, &[]);
    let leader_epoch = |client: &mut Connection| client.topic("t").partitions[0].leader_epoch;
    let commit_in = |epoch: LeaderEpoch| {
        let mut marker = marker(A, COMMIT);
        marker.topics[0].leader_epochs = vec![epoch];
        marker
    };
    let earlier = leader_epoch(&mut cluster.connect());
    cluster[0].kill();
    cluster[0].start();
    cluster.leader("t", 0);
    let mut client = cluster.connect();
    write(&mut client, A, 0, "open");

    assert_eq!(try_end(&mut client, commit_in(earlier)), ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(stable_offset(&mut client, LATEST), 0);
    let current = leader_epoch(&mut client);
    assert_eq!(try_end(&mut client, commit_in(current)), ErrorCode::NONE);
    assert_eq!(stable_offset(&mut client, LATEST), 2);
}

#[test]
fn a_marker_counts_once_it_is_committed_on_followers_and_on_a_refilled_replica_too() {
    let mut cluster = Cluster::of_three(&[
        UNVERIFIED,
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "broker.session.timeout.ms=60000",
        "replica.lag.time.max.ms=60000",
    ]);
    cluster.create_topic_on("t", &[0, 1, 2], &[]);
    let (mut client, mut coordinator) = (cluster[0].connect(), cluster[0].connect());
    write(&mut client, A, 0, "lost");
    write(&mut client, B, 0, "kept");
    end(&mut client, B, COMMIT);

    cluster[2].pause();
    let sent = coordinator.send(&WriteTxnMarkersRequest { markers: vec![marker(A, ABORT)] });
    wait_until("the marker on a follower", || {
        klamm_wire::batch::split(cluster[1].stored("t", 0).into()).count() == 4
    });
    for broker in [0, 1] {
        let fetched = cluster[broker].connect().fetch(&committed(fetch("t", 0)));
        assert_eq!(summary(&fetched), (0, 0, vec![]));
    }
    cluster[2].resume();
    assert_eq!(marker_code(&coordinator.receive::<WriteTxnMarkersRequest>(sent)), ErrorCode::NONE);

    cluster[2].stop();
    std::fs::remove_dir_all(cluster[2].data_dir()).unwrap();
    cluster[2].start();
    cluster.wait_isr("t", 0, &[0, 1, 2]);
    for broker in [0, 1, 2] {
        let fetched = cluster[broker].connect().fetch(&committed(long_poll("t", 0)));
        assert_eq!(summary(&fetched), (4, 4, vec![(1, 0)]));
    }
}
