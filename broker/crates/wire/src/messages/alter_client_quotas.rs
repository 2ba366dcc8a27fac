//! AlterClientQuotas: sets and removes the quotas of users and client ids.

pub use self::response::EntryData as EntryResult;
use super::describe_client_quotas::EntityData;
use crate::{ErrorCode, api, structs};

api!(ALTER_CLIENT_QUOTAS: AlterClientQuotasRequest => AlterClientQuotasResponse, versions 0..=1, flexible from 1);

structs! {
    pub struct AlterClientQuotasRequest {
        entries: Vec<EntryData>,
        validate_only: bool,
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        ops: Vec<OpData>,
    }

    pub struct OpData {
        key: String,
        value: f64,
        remove: bool,
    }

    pub struct AlterClientQuotasResponse {
        throttle_time_ms: i32,
        entries: Vec<EntryResult>,
    }
}

/// Kafka gives the entries of the request and of the response one name.
mod response {
    use super::*;

    structs! {
        pub struct EntryData {
            error_code: ErrorCode,
            error_message: Option<String>,
            entity: Vec<EntityData>,
        }
    }
}
