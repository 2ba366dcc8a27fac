//! A request of every API, and what becomes of it when its sender has no rights.

mod access;
mod cluster;
mod groups;
mod topics;
mod transactions;

use std::fmt::Debug;

use bytes::Bytes;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest,
};
use klamm_wire::{
    ApiKey, ErrorCode, ProducerEpoch, ProducerId, Request, decode_response, encode_request,
};

use self::Outcome::{Closed, Harmless};
use crate::harness::version;

/// Of the topic, the group, the transactional id and the user that the requests are about.
pub const NAME: &str = "protected";

const TOPIC: Outcome = Outcome::Refused(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
const GROUP: Outcome = Outcome::Refused(ErrorCode::GROUP_AUTHORIZATION_FAILED);
const CLUSTER: Outcome = Outcome::Refused(ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
const ID: Outcome = Outcome::Refused(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);

pub enum Outcome {
    Refused(ErrorCode),
    /// Answered, with nothing about [`NAME`].
    Harmless,
    Closed,
}

pub struct Row {
    pub key: ApiKey,
    pub frame: Bytes,
    /// A response as text.
    pub read: fn(Bytes) -> String,
    pub outcome: Outcome,
    /// It changes nothing, and its answer changes only if the cluster does.
    pub shows_state: bool,
}

/// The producer is that of the open transaction.
pub fn all(producer: ProducerId, epoch: ProducerEpoch) -> Vec<Row> {
    let families = [
        topics::rows(),
        groups::rows(),
        transactions::rows(producer, epoch),
        cluster::rows(),
        access::rows(),
    ];
    families.into_iter().flatten().collect()
}

fn row<R: Request<Response: Debug>>(request: R, outcome: Outcome) -> Row {
    Row {
        key: R::KEY,
        frame: encode_request(0, "row", version::<R>(), &request).unwrap().into_bytes().unwrap(),
        read: |frame| format!("{:?}", decode_response::<R>(frame, version::<R>()).unwrap().1),
        outcome,
        shows_state: false,
    }
}

fn reading<R: Request<Response: Debug>>(request: R, outcome: Outcome) -> Row {
    Row { shows_state: true, ..row(request, outcome) }
}

fn default<T: Default>() -> T {
    T::default()
}

/// As a list of partitions, partition 0.
fn one<T: Default>() -> Vec<T> {
    vec![default()]
}

fn name() -> String {
    NAME.into()
}

pub fn api_versions() -> ApiVersionsRequest {
    ApiVersionsRequest {
        client_software_name: "row".into(),
        client_software_version: "1".into(),
        ..default()
    }
}

pub fn commit(offset: i64) -> OffsetCommitRequest {
    let committed_offset = klamm_wire::Offset(offset);
    let partitions = vec![OffsetCommitRequestPartition { committed_offset, ..default() }];
    let topics = vec![OffsetCommitRequestTopic { name: name(), partitions, ..default() }];
    OffsetCommitRequest { group_id: name(), topics, ..default() }
}

pub fn describe_transaction() -> DescribeTransactionsRequest {
    DescribeTransactionsRequest { transactional_ids: vec![name()] }
}

pub fn marker(topic: &str, commits: bool) -> WriteTxnMarkersRequest {
    let topics =
        vec![WritableTxnMarkerTopic { name: topic.into(), partition_indexes: one(), ..default() }];
    let (producer_id, producer_epoch) = (ProducerId(0), ProducerEpoch(0));
    let marker = WritableTxnMarker {
        producer_id,
        producer_epoch,
        transaction_result: commits,
        topics,
        ..default()
    };
    WriteTxnMarkersRequest { markers: vec![marker] }
}
