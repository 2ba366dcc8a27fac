//! AddOffsetsToTxn: enrols the partition that holds a group's offsets in a transaction.

use crate::{ErrorCode, ProducerEpoch, ProducerId, api, structs};

api!(ADD_OFFSETS_TO_TXN: AddOffsetsToTxnRequest => AddOffsetsToTxnResponse, versions 0..=4, flexible from 3);

structs! {
    pub struct AddOffsetsToTxnRequest {
        transactional_id: String,
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        group_id: String,
    }

    pub struct AddOffsetsToTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }
}
