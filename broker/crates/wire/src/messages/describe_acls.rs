//! DescribeAcls: lists the ACLs that a filter matches.

use crate::{ErrorCode, api, structs};

api!(DESCRIBE_ACLS: DescribeAclsRequest => DescribeAclsResponse, versions 1..=3, flexible from 2);

structs! {
    pub struct DescribeAclsRequest {
        resource_type_filter: i8,
        resource_name_filter: Option<String>,
        pattern_type_filter: i8,
        principal_filter: Option<String>,
        host_filter: Option<String>,
        operation: i8,
        permission_type: i8,
    }

    pub struct DescribeAclsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        resources: Vec<DescribeAclsResource>,
    }

    pub struct DescribeAclsResource {
        resource_type: i8,
        resource_name: String,
        pattern_type: i8,
        acls: Vec<AclDescription>,
    }

    pub struct AclDescription {
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }
}
