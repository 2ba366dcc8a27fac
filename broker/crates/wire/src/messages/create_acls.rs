//! CreateAcls: adds ACLs.

use crate::{ErrorCode, api, structs};

api!(CREATE_ACLS: CreateAclsRequest => CreateAclsResponse, versions 1..=3, flexible from 2);

structs! {
    pub struct CreateAclsRequest {
        creations: Vec<AclCreation>,
    }

    pub struct AclCreation {
        resource_type: i8,
        resource_name: String,
        resource_pattern_type: i8,
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }

    pub struct CreateAclsResponse {
        throttle_time_ms: i32,
        results: Vec<AclCreationResult>,
    }

    pub struct AclCreationResult {
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
