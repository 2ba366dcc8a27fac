//! EndTxn: commits or aborts a transaction.

use crate::{ErrorCode, ProducerEpoch, ProducerId, api, structs};

api!(END_TXN: EndTxnRequest => EndTxnResponse, versions 0..=5, flexible from 3);

structs! {
    pub struct EndTxnRequest {
        transactional_id: String,
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        committed: bool,
    }

    pub struct EndTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        /// What the producer uses for its next transaction.
        producer_id: ProducerId [5..],
        producer_epoch: ProducerEpoch [5..],
    }
}
