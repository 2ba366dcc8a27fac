//! DescribeTransactions: the state of transactional ids, from their coordinator.

use crate::{ErrorCode, ProducerEpoch, ProducerId, api, structs};

api!(DESCRIBE_TRANSACTIONS: DescribeTransactionsRequest => DescribeTransactionsResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct DescribeTransactionsRequest {
        transactional_ids: Vec<String>,
    }

    pub struct DescribeTransactionsResponse {
        throttle_time_ms: i32,
        transaction_states: Vec<TransactionState>,
    }

    /// With an error, Kafka leaves the numbers at 0.
    pub struct TransactionState {
        error_code: ErrorCode,
        transactional_id: String,
        transaction_state: String,
        transaction_timeout_ms: i32,
        transaction_start_time_ms: i64,
        producer_id: ProducerId = ProducerId(0),
        producer_epoch: ProducerEpoch = ProducerEpoch(0),
        topics: Vec<TopicData>,
    }

    pub struct TopicData {
        topic: String,
        partitions: Vec<i32>,
    }
}
