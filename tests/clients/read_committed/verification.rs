//! A leader asks the coordinator before it takes a transaction's first records.

use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic,
};
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest;
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;

use super::*;
use crate::harness::{FOREVER_MS, numbered, wait_for};

pub const V2: i16 = 12;
pub const ONE_PARTITION: &str = "transaction.state.log.num.partitions=1";

/// Returns the coordinator's id too.
pub fn init(cluster: &Cluster) -> (Producer, i32) {
    wait_for("a producer id", || {
        let coordinator_keys = vec![TRANSACTIONAL_ID.into()];
        let find = FindCoordinatorRequest { key_type: 1, coordinator_keys, ..Default::default() };
        let coordinator = cluster.connect().call(&find).coordinators[0].node_id.known()?.0;
        let request = InitProducerIdRequest {
            transactional_id: Some(TRANSACTIONAL_ID.into()),
            transaction_timeout_ms: FOREVER_MS,
            ..Default::default()
        };
        let made = cluster[coordinator].connect().call_in(4, &request);
        made.error_code.is_ok().then_some(((made.producer_id, made.producer_epoch), coordinator))
    })
}

fn add(coordinator: &mut Connection, (id, epoch): Producer) {
    let request = AddPartitionsToTxnRequest {
        v3_and_below_transactional_id: TRANSACTIONAL_ID.into(),
        v3_and_below_producer_id: id,
        v3_and_below_producer_epoch: epoch,
        v3_and_below_topics: vec![AddPartitionsToTxnTopic {
            name: "t".into(),
            partitions: vec![0],
        }],
        ..Default::default()
    };
    wait_until("the partition to be added", || {
        let topics = coordinator.call_in(3, &request).results_by_topic_v3_and_below;
        topics[0].results_by_partition[0].partition_error_code.is_ok()
    });
}

/// Returns the producer as the next transaction has it. Version 5 is protocol v2.
pub fn finish(
    coordinator: &mut Connection,
    version: i16,
    producer: Producer,
    committed: bool,
) -> Producer {
    let (transactional_id, (producer_id, producer_epoch)) = (TRANSACTIONAL_ID.into(), producer);
    let request = EndTxnRequest { transactional_id, producer_id, producer_epoch, committed };
    let ended = wait_for("the coordinator", || {
        Some(coordinator.call_in(version, &request)).filter(|it| !it.error_code.is_retriable())
    });
    assert_eq!(ended.error_code, ErrorCode::NONE);
    if version >= 5 { (ended.producer_id, ended.producer_epoch) } else { producer }
}

/// Repeats a write as a client would.
fn settled(connection: &mut Connection, version: i16, request: &ProduceRequest) -> ErrorCode {
    let passing = [ErrorCode::NOT_ENOUGH_REPLICAS, ErrorCode::CONCURRENT_TRANSACTIONS];
    wait_for("a verdict", || {
        Some(try_write(connection, version, request)).filter(|it| !passing.contains(it))
    })
}

#[test]
fn the_old_protocol_refuses_records_before_and_after_their_transaction() {
    let cluster = Cluster::single(&[ONE_PARTITION]);
    cluster.create_topic("t", 1, &[]);
    let ((producer, _), mut client) = (init(&cluster), cluster.connect());
    let first = record(producer, 0, "kept");
    assert_eq!(try_write(&mut client, OLD - 1, &first), ErrorCode::INVALID_TXN_STATE);
    assert_eq!(try_write(&mut client, OLD, &first), ErrorCode::TRANSACTION_ABORTABLE);
    let nameless = ProduceRequest { transactional_id: None, ..first.clone() };
    assert_eq!(
        try_write(&mut client, OLD, &nameless),
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED
    );

    add(&mut client, producer);
    assert_eq!(try_write(&mut client, OLD, &first), ErrorCode::NONE);
    finish(&mut client, 3, producer, COMMIT);
    wait_until("the marker", || stable_offset(&mut client, LATEST) == 2);
    assert_eq!(
        settled(&mut client, OLD, &record(producer, 1, "late")),
        ErrorCode::TRANSACTION_ABORTABLE
    );

    init(&cluster);
    assert_eq!(
        settled(&mut client, OLD, &record(producer, 1, "fenced")),
        ErrorCode::INVALID_PRODUCER_EPOCH
    );
    assert_eq!(cluster.read("t", 0), ["kept"]);
}

#[test]
fn a_coordinator_cannot_vouch_for_a_write_once_its_successor_has_written_a_marker() {
    let cluster = Cluster::single(&[ONE_PARTITION]);
    cluster.create_topic("t", 1, &[]);
    let ((producer, _), mut client) = (init(&cluster), cluster.connect());
    add(&mut client, producer);
    write(&mut client, producer, 0, "aborted");

    let successors = WritableTxnMarker { coordinator_epoch: 100, ..marker(producer, ABORT) };
    assert_eq!(try_end(&mut client, successors), ErrorCode::NONE);
    let late = record(producer, 1, "would hang");
    assert_eq!(try_write(&mut client, OLD, &late), ErrorCode::NOT_ENOUGH_REPLICAS);
    assert_eq!(client.list_offset("t", LATEST).offset.0, 2);
}

#[test]
fn under_v2_the_leader_adds_the_partition_and_pipelined_writes_keep_their_order() {
    let cluster = Cluster::single(&[ONE_PARTITION]);
    cluster.create_topic("t", 1, &[]);
    let ((first, _), mut client) = (init(&cluster), cluster.connect());
    assert_eq!(
        try_write(&mut client, V2, &record(first, 3, "gap")),
        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
    );
    let producer = finish(&mut client, 5, first, ABORT);
    wait_until("the marker", || stable_offset(&mut client, LATEST) == 1);
    assert_eq!(settled(&mut client, V2, &record(producer, 0, "lost")), ErrorCode::NONE);
    let producer = finish(&mut client, 5, producer, ABORT);
    assert_eq!(
        try_write(&mut client, V2, &record(first, 0, "late")),
        ErrorCode::INVALID_PRODUCER_EPOCH
    );
    wait_until("the transaction to be complete", || is_complete(&mut client));

    let values = numbered(0..40);
    let sent = Vec::from_iter(values.iter().zip(0..).map(|(value, number)| match number % 2 {
        0 => client.send(&record(producer, number / 2, value)),
        _ => client.send(&produce("t", ACKS_ALL, &batch(&[value]))),
    }));
    sent.into_iter().for_each(|id| assert_eq!(client.produced(id).error_code, ErrorCode::NONE));
    finish(&mut client, 5, producer, COMMIT);
    wait_until("the marker", || stable_offset(&mut client, LATEST) == 44);
    assert_eq!(cluster.read("t", 0), values);
}

fn is_complete(coordinator: &mut Connection) -> bool {
    let request = DescribeTransactionsRequest { transactional_ids: vec![TRANSACTIONAL_ID.into()] };
    coordinator.call(&request).transaction_states[0].transaction_state.starts_with("Complete")
}

#[test]
fn a_marker_that_lands_during_verification_voids_it() {
    let mut cluster = Cluster::of_three(&[
        ONE_PARTITION,
        "transaction.state.log.replication.factor=3",
        "broker.session.timeout.ms=60000",
    ]);
    let (producer, coordinator) = init(&cluster);
    let leader = (coordinator + 1) % 3;
    ["t", "other"].into_iter().for_each(|topic| cluster.create_topic_on(topic, &[leader], &[]));
    add(&mut cluster[coordinator].connect(), producer);
    let (mut client, mut admin) = (cluster[leader].connect(), cluster[leader].connect());

    // The request's plain batch shows when its transactional one has begun to wait.
    cluster[coordinator].pause();
    let mut request = record(producer, 0, "late");
    request.topic_data.extend(produce("other", ACKS_ALL, &batch(&["plain"])).topic_data);
    let sent = client.send_in(OLD, &request);
    wait_until("the plain batch", || admin.list_offset("other", LATEST).offset.0 == 1);
    end(&mut admin, producer, ABORT);
    cluster[coordinator].resume();
    let response = client.receive_in::<ProduceRequest>(OLD, sent);
    assert_eq!(
        response.responses[0].partition_responses[0].error_code,
        ErrorCode::NOT_ENOUGH_REPLICAS
    );
    assert_eq!(admin.list_offset("t", LATEST).offset.0, 1);
}
