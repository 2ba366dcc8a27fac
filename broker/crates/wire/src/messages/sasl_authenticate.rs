//! SaslAuthenticate: one round of a mechanism's exchange.

use bytes::Bytes;

use crate::{ErrorCode, api, structs};

api!(SASL_AUTHENTICATE: SaslAuthenticateRequest => SaslAuthenticateResponse, versions 0..=2, flexible from 2);

structs! {
    pub struct SaslAuthenticateRequest {
        auth_bytes: Bytes,
    }

    pub struct SaslAuthenticateResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        auth_bytes: Bytes,
        /// How soon the client must authenticate again, unless it is 0.
        session_lifetime_ms: i64 [1..],
    }
}
