//! SASL requests where no authentication is due. The others never reach a handler.

use klamm_wire::ErrorCode;
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};

use crate::api::{Context, Reply};

pub fn refuse_handshake(_: Context, _: SaslHandshakeRequest, reply: Reply<SaslHandshakeRequest>) {
    let error_code = ErrorCode::ILLEGAL_SASL_STATE;
    reply.send(&SaslHandshakeResponse { error_code, ..Default::default() });
}

pub fn refuse_token(_: Context, _: SaslAuthenticateRequest, reply: Reply<SaslAuthenticateRequest>) {
    reply.send(&SaslAuthenticateResponse {
        error_code: ErrorCode::ILLEGAL_SASL_STATE,
        error_message: Some("this connection has no authentication to do".to_owned()),
        ..Default::default()
    });
}
