//! AlterUserScramCredentials: sets and removes passwords.

use bytes::Bytes;

use crate::{ErrorCode, api, structs};

api!(ALTER_USER_SCRAM_CREDENTIALS: AlterUserScramCredentialsRequest => AlterUserScramCredentialsResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct AlterUserScramCredentialsRequest {
        deletions: Vec<ScramCredentialDeletion>,
        upsertions: Vec<ScramCredentialUpsertion>,
    }

    pub struct ScramCredentialDeletion {
        name: String,
        mechanism: i8,
    }

    pub struct ScramCredentialUpsertion {
        name: String,
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        salted_password: Bytes,
    }

    pub struct AlterUserScramCredentialsResponse {
        throttle_time_ms: i32,
        results: Vec<AlterUserScramCredentialsResult>,
    }

    pub struct AlterUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
