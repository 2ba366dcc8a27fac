//! DeleteGroups: removes empty groups with their offsets.

use crate::{ErrorCode, api, structs};

api!(DELETE_GROUPS: DeleteGroupsRequest => DeleteGroupsResponse, versions 0..=3, flexible from 2);

structs! {
    pub struct DeleteGroupsRequest {
        groups_names: Vec<String>,
    }

    pub struct DeleteGroupsResponse {
        throttle_time_ms: i32,
        results: Vec<DeletableGroupResult>,
    }

    pub struct DeletableGroupResult {
        group_id: String,
        error_code: ErrorCode,
        error_message: Option<String> [3..],
    }
}
