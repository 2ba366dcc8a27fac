//! DescribeUserScramCredentials: who has a password, and under which mechanisms.

use crate::{ErrorCode, api, structs};

api!(DESCRIBE_USER_SCRAM_CREDENTIALS: DescribeUserScramCredentialsRequest => DescribeUserScramCredentialsResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct DescribeUserScramCredentialsRequest {
        /// Null or empty means all.
        users: Option<Vec<UserName>>,
    }

    pub struct UserName {
        name: String,
    }

    pub struct DescribeUserScramCredentialsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        results: Vec<DescribeUserScramCredentialsResult>,
    }

    pub struct DescribeUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
        credential_infos: Vec<CredentialInfo>,
    }

    pub struct CredentialInfo {
        mechanism: i8,
        iterations: i32,
    }
}
