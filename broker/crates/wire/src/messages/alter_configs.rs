//! AlterConfigs: replaces all of a resource's settings.

use super::incremental_alter_configs::AlterConfigsResourceResponse;
use crate::{api, structs};

api!(ALTER_CONFIGS: AlterConfigsRequest => AlterConfigsResponse, versions 0..=2, flexible from 2);

structs! {
    pub struct AlterConfigsRequest {
        resources: Vec<AlterConfigsResource>,
        validate_only: bool,
    }

    pub struct AlterConfigsResource {
        resource_type: i8,
        resource_name: String,
        configs: Vec<AlterableConfig>,
    }

    pub struct AlterableConfig {
        name: String,
        value: Option<String>,
    }

    pub struct AlterConfigsResponse {
        throttle_time_ms: i32,
        responses: Vec<AlterConfigsResourceResponse>,
    }
}
