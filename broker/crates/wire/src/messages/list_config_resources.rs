//! ListConfigResources: the resources that have settings.

use crate::{ErrorCode, api, structs};

api!(LIST_CONFIG_RESOURCES: ListConfigResourcesRequest => ListConfigResourcesResponse, versions 0..=1, flexible from 0);

structs! {
    pub struct ListConfigResourcesRequest {
        /// Empty asks for all. Version 0 asks for subscriptions to client metrics.
        resource_types: Vec<i8> [1..],
    }

    pub struct ListConfigResourcesResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        config_resources: Vec<ConfigResource>,
    }

    pub struct ConfigResource {
        resource_name: String,
        resource_type: i8 [1..] = 16,
    }
}
