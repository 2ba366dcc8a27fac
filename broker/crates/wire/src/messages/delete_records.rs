//! DeleteRecords: moves the start of partitions forward.

use crate::{ErrorCode, Offset, api, structs};

api!(DELETE_RECORDS: DeleteRecordsRequest => DeleteRecordsResponse, versions 0..=2, flexible from 2);

structs! {
    pub struct DeleteRecordsRequest {
        topics: Vec<DeleteRecordsTopic>,
        timeout_ms: i32,
    }

    pub struct DeleteRecordsTopic {
        name: String,
        partitions: Vec<DeleteRecordsPartition>,
    }

    pub struct DeleteRecordsPartition {
        partition_index: i32,
        /// The first offset to keep; -1 stands for the high watermark.
        offset: Offset,
    }

    pub struct DeleteRecordsResponse {
        throttle_time_ms: i32,
        topics: Vec<DeleteRecordsTopicResult>,
    }

    pub struct DeleteRecordsTopicResult {
        name: String,
        partitions: Vec<DeleteRecordsPartitionResult>,
    }

    pub struct DeleteRecordsPartitionResult {
        partition_index: i32,
        /// The lowest start among the live replicas.
        low_watermark: Offset,
        error_code: ErrorCode,
    }
}
