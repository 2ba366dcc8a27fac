//! UnregisterBroker: takes a broker out of the cluster for good.

use crate::{BrokerId, ErrorCode, api, structs};

api!(UNREGISTER_BROKER: UnregisterBrokerRequest => UnregisterBrokerResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct UnregisterBrokerRequest {
        broker_id: BrokerId,
    }

    pub struct UnregisterBrokerResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
