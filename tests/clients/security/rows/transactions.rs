//! Requests about an open transaction.

use klamm_wire::messages::add_offsets_to_txn::*;
use klamm_wire::messages::add_partitions_to_txn::*;
use klamm_wire::messages::end_txn::*;
use klamm_wire::messages::init_producer_id::*;
use klamm_wire::messages::list_transactions::*;
use klamm_wire::messages::txn_offset_commit::*;

use super::*;

pub fn rows(producer_id: ProducerId, producer_epoch: ProducerEpoch) -> Vec<Row> {
    vec![
        row(InitProducerIdRequest::default(), CLUSTER),
        row(
            InitProducerIdRequest {
                transactional_id: Some(name()),
                transaction_timeout_ms: 60_000,
                ..default()
            },
            ID,
        ),
        row(AddPartitionsToTxnRequest { transactions: one(), ..default() }, CLUSTER),
        row(
            AddOffsetsToTxnRequest {
                transactional_id: name(),
                producer_id,
                producer_epoch,
                group_id: name(),
            },
            ID,
        ),
        row(
            TxnOffsetCommitRequest {
                transactional_id: name(),
                group_id: name(),
                producer_id,
                producer_epoch,
                topics: vec![TxnOffsetCommitRequestTopic { partitions: one(), ..default() }],
                ..default()
            },
            ID,
        ),
        row(
            EndTxnRequest {
                transactional_id: name(),
                producer_id,
                producer_epoch,
                committed: false,
            },
            ID,
        ),
        row(marker(NAME, false), CLUSTER),
        row(marker(NAME, true), CLUSTER),
        reading(describe_transaction(), ID),
        reading(ListTransactionsRequest::default(), Harmless),
    ]
}
