//! The API layer: a folder for each family of requests.

mod admin;
mod controller;
mod gathering;
mod groups;
mod limits;
mod logs;
mod records;
mod reply;
mod security;
mod table;
mod transactions;

use std::sync::Arc;

use klamm_wire::ApiKey;
use klamm_wire::messages::control::ControlRequest;
pub use records::FetchSessions;
pub use reply::Reply;
pub use table::served;

use crate::broker::Broker;
use crate::network::Request;
use crate::purgatory::Wakeups;
use crate::replication::Hosted;
use crate::security::Access;

/// What a handler has at hand for one request.
pub struct Context<'a> {
    pub broker: &'a Arc<Broker>,
    pub wakeups: &'a mut Wakeups,
}

impl Context<'_> {
    /// The newest metadata, and the replicas here.
    pub fn hosted(&self) -> Arc<Hosted> {
        self.broker.hosted()
    }
}

/// Runs on a handler's thread.
pub fn handle(broker: &Arc<Broker>, request: Request, wakeups: &mut Wakeups) {
    broker.metrics.count_request(request.header.api_key);
    if admin::is_too_new(&request.header) {
        return admin::refuse_version(broker, request);
    }
    table::dispatch(Context { broker, wakeups }, request);
}

/// Serves another broker's request to the controller. Runs on a processor, and never blocks.
pub async fn handle_control(broker: Arc<Broker>, request: Request) {
    let connection = request.responder.connection();
    if let Err(code) =
        Access::of(&broker, connection, ApiKey::CONTROL).check_broker(&broker, connection)
    {
        return request
            .responder
            .close(format_args!("only a broker may send this request: {code}"));
    }
    connection.mark_as_broker();
    let opened = reply::open::<ControlRequest>(&broker, request, limits::CONTROL);
    // Its room goes at once, since the answer may take as long as the store is away.
    if let Some((request, reply)) = opened.map(|(request, reply, _room)| (request, reply)) {
        reply.send(&broker.cluster.serve(request).await);
    }
}
