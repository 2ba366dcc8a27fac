//! AddPartitionsToTxn: enrols partitions in a transaction. Clients send versions up to 3. Brokers
//! send the later ones, for several transactions at once, and may only ask whether that was done.

use crate::{ErrorCode, ProducerEpoch, ProducerId, api, structs};

api!(ADD_PARTITIONS_TO_TXN: AddPartitionsToTxnRequest => AddPartitionsToTxnResponse, versions 0..=5, flexible from 3);

structs! {
    pub struct AddPartitionsToTxnRequest {
        transactions: Vec<AddPartitionsToTxnTransaction> [4..],
        v3_and_below_transactional_id: String [0..=3],
        v3_and_below_producer_id: ProducerId [0..=3],
        v3_and_below_producer_epoch: ProducerEpoch [0..=3],
        v3_and_below_topics: Vec<AddPartitionsToTxnTopic> [0..=3],
    }

    pub struct AddPartitionsToTxnTransaction {
        transactional_id: String,
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        verify_only: bool,
        topics: Vec<AddPartitionsToTxnTopic>,
    }

    pub struct AddPartitionsToTxnTopic {
        name: String,
        partitions: Vec<i32>,
    }

    pub struct AddPartitionsToTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [4..],
        results_by_transaction: Vec<AddPartitionsToTxnResult> [4..],
        results_by_topic_v3_and_below: Vec<AddPartitionsToTxnTopicResult> [0..=3],
    }

    pub struct AddPartitionsToTxnResult {
        transactional_id: String,
        topic_results: Vec<AddPartitionsToTxnTopicResult>,
    }

    pub struct AddPartitionsToTxnTopicResult {
        name: String,
        results_by_partition: Vec<AddPartitionsToTxnPartitionResult>,
    }

    pub struct AddPartitionsToTxnPartitionResult {
        partition_index: i32,
        partition_error_code: ErrorCode,
    }
}

impl AddPartitionsToTxnTransaction {
    /// The result in which each partition has the code that `code` gives its topic and index.
    pub fn result(&self, mut code: impl FnMut(&str, i32) -> ErrorCode) -> AddPartitionsToTxnResult {
        let topics = self.topics.iter().map(|AddPartitionsToTxnTopic { name, partitions }| {
            let results = partitions.iter().map(|&index| AddPartitionsToTxnPartitionResult {
                partition_index: index,
                partition_error_code: code(name, index),
            });
            let results_by_partition = results.collect();
            AddPartitionsToTxnTopicResult { name: name.clone(), results_by_partition }
        });
        let transactional_id = self.transactional_id.clone();
        AddPartitionsToTxnResult { transactional_id, topic_results: topics.collect() }
    }
}
