//! WriteTxnMarkers: has partitions' leaders append the records that end transactions.

use crate::{ErrorCode, LeaderEpoch, ProducerEpoch, ProducerId, api, structs};

api!(WRITE_TXN_MARKERS: WriteTxnMarkersRequest => WriteTxnMarkersResponse, versions 1..=2, flexible from 1);

structs! {
    pub struct WriteTxnMarkersRequest {
        markers: Vec<WritableTxnMarker>,
    }

    pub struct WritableTxnMarker {
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        /// Whether the transaction commits.
        transaction_result: bool,
        topics: Vec<WritableTxnMarkerTopic>,
        coordinator_epoch: i32,
        /// From 2, the marker's epoch is above that of the transaction's records.
        transaction_version: i8 [2..],
    }

    pub struct WritableTxnMarkerTopic {
        name: String,
        partition_indexes: Vec<i32>,
        /// Klamm's own: for each partition, the only leader epoch in which to write the marker.
        leader_epochs: Vec<LeaderEpoch> [1.., tag 10_000],
    }

    pub struct WriteTxnMarkersResponse {
        markers: Vec<WritableTxnMarkerResult>,
    }

    pub struct WritableTxnMarkerResult {
        producer_id: ProducerId,
        topics: Vec<WritableTxnMarkerTopicResult>,
    }

    pub struct WritableTxnMarkerTopicResult {
        name: String,
        partitions: Vec<WritableTxnMarkerPartitionResult>,
    }

    pub struct WritableTxnMarkerPartitionResult {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
