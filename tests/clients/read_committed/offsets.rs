//! Offsets that are committed within a transaction.

use klamm_wire::Offset;
use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopics,
};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};

use super::verification::{ONE_PARTITION, finish, init};
use super::*;
use crate::harness::wait_for;

const UNSTABLE: Result<i64, ErrorCode> = Err(ErrorCode::UNSTABLE_OFFSET_COMMIT);

/// Repeats the request as a client would.
fn commit(client: &mut Connection, version: i16, producer: Producer, offset: i64) -> ErrorCode {
    let partitions = vec![TxnOffsetCommitRequestPartition {
        committed_offset: Offset(offset),
        ..Default::default()
    }];
    let topic_id = client.topic("t").topic_id;
    let request = TxnOffsetCommitRequest {
        transactional_id: TRANSACTIONAL_ID.into(),
        group_id: "g".into(),
        producer_id: producer.0,
        producer_epoch: producer.1,
        topics: vec![TxnOffsetCommitRequestTopic { name: "t".into(), topic_id, partitions }],
        ..Default::default()
    };
    wait_for("a verdict", || {
        let code = client.call_in(version, &request).topics[0].partitions[0].error_code;
        (!code.is_retriable()).then_some(code)
    })
}

fn fetch_offset(client: &mut Connection, require_stable: bool) -> Result<i64, ErrorCode> {
    let topic = OffsetFetchRequestTopics {
        name: "t".into(),
        partition_indexes: vec![0],
        ..Default::default()
    };
    let group = OffsetFetchRequestGroup {
        group_id: "g".into(),
        topics: Some(vec![topic]),
        ..Default::default()
    };
    let request = OffsetFetchRequest { groups: vec![group], require_stable, ..Default::default() };
    let found =
        wait_for("the group to load", || client.call(&request).groups.remove(0).topics.pop());
    let found = &found.partitions[0];
    if found.error_code.is_ok() { Ok(found.committed_offset.0) } else { Err(found.error_code) }
}

#[track_caller]
fn stable(client: &mut Connection) -> i64 {
    wait_for("a stable offset", || fetch_offset(client, true).ok())
}

#[test]
fn offsets_follow_their_transaction_under_both_protocols_and_across_a_crash() {
    let mut cluster = Cluster::single(&[ONE_PARTITION]);
    cluster.create_topic("t", 1, &[]);
    cluster.coordinator("g");
    let ((producer, _), mut client) = (init(&cluster), cluster.connect());
    assert_eq!(commit(&mut client, 3, producer, 1), ErrorCode::INVALID_TXN_STATE);
    assert_eq!(commit(&mut client, 4, producer, 1), ErrorCode::TRANSACTION_ABORTABLE);

    let (transactional_id, (producer_id, producer_epoch)) = (TRANSACTIONAL_ID.into(), producer);
    let add = AddOffsetsToTxnRequest {
        transactional_id,
        producer_id,
        producer_epoch,
        group_id: "g".into(),
    };
    assert_eq!(client.call(&add).error_code, ErrorCode::NONE);
    (0..=4)
        .for_each(|version| assert_eq!(commit(&mut client, version, producer, 1), ErrorCode::NONE));
    assert_eq!([false, true].map(|stable| fetch_offset(&mut client, stable)), [Ok(-1), UNSTABLE]);
    finish(&mut client, 3, producer, COMMIT);
    assert_eq!(stable(&mut client), 1);

    let (aborted, _) = init(&cluster);
    assert_eq!(commit(&mut client, 5, aborted, 2), ErrorCode::NONE);
    let producer = finish(&mut client, 5, aborted, ABORT);
    assert_eq!(stable(&mut client), 1);
    assert_eq!(commit(&mut client, 5, aborted, 2), ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!(commit(&mut client, 6, producer, 3), ErrorCode::NONE);

    cluster[0].kill();
    cluster[0].start();
    let mut client = cluster.connect();
    assert_eq!([false, true].map(|stable| fetch_offset(&mut client, stable)), [Ok(1), UNSTABLE]);
    finish(&mut client, 5, producer, COMMIT);
    assert_eq!(stable(&mut client), 3);
}
