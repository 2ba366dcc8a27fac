//! SaslHandshake: chooses a mechanism. After version 0, its tokens travel without headers.

use crate::{ErrorCode, api, structs};

api!(SASL_HANDSHAKE: SaslHandshakeRequest => SaslHandshakeResponse, versions 0..=1, flexible from 2);

structs! {
    pub struct SaslHandshakeRequest {
        mechanism: String,
    }

    pub struct SaslHandshakeResponse {
        error_code: ErrorCode,
        mechanisms: Vec<String>,
    }
}
