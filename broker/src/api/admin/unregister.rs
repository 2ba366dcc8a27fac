//! UnregisterBroker.

use std::iter;

use klamm_metadata::Command;
use klamm_metadata::access::Operation::Alter;
use klamm_wire::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use crate::api::controller::{self, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Resource;

pub fn unregister_broker(
    context: Context,
    request: UnregisterBrokerRequest,
    reply: Reply<UnregisterBrokerRequest>,
) {
    controller::ask::<(), ()>(
        context.broker,
        iter::once(reply.access.require(Alter, Resource::Cluster)),
        |_| Command::Unregister(request.broker_id),
        controller::DEFAULT_TIMEOUT,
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
