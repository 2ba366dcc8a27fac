//! Requests to the transaction coordinator.

mod describe;
mod producers;

super::table::apis! {
    init_producer_id::InitProducerIdRequest => producers::init_producer_id,
    add_partitions_to_txn::AddPartitionsToTxnRequest => producers::add_partitions,
    add_offsets_to_txn::AddOffsetsToTxnRequest => producers::add_offsets,
    end_txn::EndTxnRequest => producers::end_txn,
    describe_transactions::DescribeTransactionsRequest => describe::describe_transactions,
    list_transactions::ListTransactionsRequest => describe::list_transactions,
}
