//! Transactions, under the original protocol and under v2 (KIP-890).

mod adding;
mod describing;
mod ending;
mod ids;
pub mod markers;
mod offsets;
pub mod producer;
mod reading;
mod writing;

use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest as AddOffsets;
use klamm_wire::messages::add_partitions_to_txn::AddPartitionsToTxnRequest as AddPartitions;
use klamm_wire::messages::describe_producers::DescribeProducersRequest as DescribeProducers;
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest as Describe;
use klamm_wire::messages::end_txn::EndTxnRequest as End;
use klamm_wire::messages::fetch::FetchRequest as Fetch;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest as Init;
use klamm_wire::messages::list_offsets::ListOffsetsRequest as ListOffsets;
use klamm_wire::messages::list_transactions::ListTransactionsRequest as List;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest as OffsetFetch;
use klamm_wire::messages::produce::ProduceRequest as Produce;
use klamm_wire::messages::txn_offset_commit::TxnOffsetCommitRequest as Commit;
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersRequest as Markers;

use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    // Kafka verifies the writes that arrive together in one request, whose version chooses the
    // error code for all of them. So the scenarios with refused writes run by themselves.
    let (alone, last) = (Stage::Alone, Stage::Last);
    vec![
        Scenario::of::<Init>("transactions: taking an id", ids::taking),
        Scenario::of::<Init>("transactions: renewing an epoch", ids::renewing).since(3),
        Scenario::of::<AddPartitions>("transactions: adding partitions", adding::partitions),
        Scenario::of::<AddPartitions>("transactions: brokers' requests", adding::by_brokers)
            .since(4),
        Scenario::of::<AddOffsets>("transactions: adding offsets", adding::offsets),
        Scenario::of::<End>("transactions: ending", ending::in_every_state),
        Scenario::of::<End>("transactions: timing out", ending::timing_out),
        Scenario::of::<Commit>("transactions: committing offsets", offsets::committing).at(alone),
        Scenario::of::<Commit>("transactions: who may commit", offsets::who_may_commit).since(3),
        Scenario::of::<OffsetFetch>("transactions: stable offsets", offsets::stable),
        Scenario::of::<Produce>("transactions: writing", writing::writing).since(3).at(alone),
        Scenario::of::<Produce>("transactions: writing unverified", writing::unverified)
            .since(11)
            .at(alone),
        Scenario::of::<Produce>("transactions: another broker", writing::elsewhere)
            .since(10)
            .at(last),
        Scenario::of::<Markers>("transactions: markers", markers::writing),
        Scenario::of::<Fetch>("transactions: fetching", reading::fetching),
        Scenario::of::<ListOffsets>("transactions: listing offsets", reading::listing).since(2),
        Scenario::of::<DescribeProducers>("transactions: producers", reading::producers),
        Scenario::of::<List>("transactions: listing", describing::listing),
        Scenario::of::<Describe>("transactions: describing", describing::describing),
    ]
}
