//! UnregisterBroker.

use std::iter;
use std::time::Duration;

use klamm_metadata::Command;
use klamm_wire::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use super::controller::{self, code_and_message};
use crate::api::{Context, Reply};

/// The request has no timeout of its own; this is below clients' default for any request.
const TIMEOUT: Duration = Duration::from_secs(25);

pub fn unregister_broker(
    context: Context,
    request: UnregisterBrokerRequest,
    reply: Reply<UnregisterBrokerRequest>,
) {
    controller::ask::<(), ()>(
        context.broker,
        iter::once(Ok(())),
        |_| Command::Unregister(request.broker_id),
        TIMEOUT,
        move |_, outcomes| {
            let (error_code, error_message) =
                code_and_message(&outcomes.into_iter().collect::<Result<(), _>>());
            reply.send(&UnregisterBrokerResponse {
                error_code,
                error_message,
                ..Default::default()
            });
        },
    );
}
