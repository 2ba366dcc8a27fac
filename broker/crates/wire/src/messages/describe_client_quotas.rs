//! DescribeClientQuotas: lists the quotas whose entities a filter matches.

use crate::{ErrorCode, api, structs};

api!(DESCRIBE_CLIENT_QUOTAS: DescribeClientQuotasRequest => DescribeClientQuotasResponse, versions 0..=1, flexible from 1);

structs! {
    pub struct DescribeClientQuotasRequest {
        components: Vec<ComponentData>,
        /// Whether to leave out entities that have parts besides these.
        strict: bool,
    }

    pub struct ComponentData {
        entity_type: String,
        /// 0: the name in `_match`; 1: the default; 2: any.
        match_type: i8,
        _match: Option<String>,
    }

    pub struct DescribeClientQuotasResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        entries: Option<Vec<EntryData>>,
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        values: Vec<ValueData>,
    }

    pub struct EntityData {
        entity_type: String,
        /// Null means the default.
        entity_name: Option<String>,
    }

    pub struct ValueData {
        key: String,
        value: f64,
    }
}
