//! SaslHandshake: chooses a mechanism. The tokens that follow a handshake of version 0 travel
//! without headers.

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
