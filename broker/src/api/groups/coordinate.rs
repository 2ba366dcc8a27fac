//! What every request to a group's coordinator goes through.

use klamm_coordinator::Effects;
use klamm_coordinator::groups::{Caller, GroupCoordinator, Response};
use klamm_wire::{ErrorCode, Request};
use tracing::warn;

use crate::api::{Context, Reply};
use crate::clock::WarningLimit;
use crate::coordination::Turn;

/// Clients retry it, and memory comes free as sessions end.
pub(super) const NO_MEMORY: ErrorCode = ErrorCode::COORDINATOR_NOT_AVAILABLE;

/// The coordinator answers each request with a response of its own kind.
pub(super) fn of_kind<T: TryFrom<Response>>(
    outcome: Result<Response, ErrorCode>,
) -> Result<T, ErrorCode> {
    outcome?.try_into().map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)
}

/// Has the group's coordinator answer a request. `failure` phrases the answer if it cannot.
pub(super) fn coordinate<R: Request<Response: TryFrom<Response>> + 'static>(
    context: Context,
    group_id: &str,
    reply: Reply<R>,
    step: impl FnOnce(&mut GroupCoordinator, Caller, Turn) -> Effects<GroupCoordinator>,
    failure: impl FnOnce(ErrorCode) -> R::Response + Send + 'static,
) {
    coordinate_then(context, group_id, reply, step, |outcome| outcome.unwrap_or_else(failure));
}

/// The same, where `answer` has the last word on the coordinator's response too.
pub(super) fn coordinate_then<R: Request<Response: TryFrom<Response>> + 'static>(
    context: Context,
    group_id: &str,
    reply: Reply<R>,
    step: impl FnOnce(&mut GroupCoordinator, Caller, Turn) -> Effects<GroupCoordinator>,
    answer: impl FnOnce(Result<R::Response, ErrorCode>) -> R::Response + Send + 'static,
) {
    let (version, client_id) = (reply.version(), &reply.client_id().to_owned());
    let address = reply.connection().peer.ip().to_canonical();
    context.broker.groups.write(
        group_id,
        context.wakeups,
        |groups, turn| {
            step(groups, Caller { token: turn.token, version, client_id, address }, turn)
        },
        |outcome| reply.send(&answer(of_kind(outcome))),
    );
}

/// Whether to refuse a request, with [`NO_MEMORY`], because groups have used up their memory.
pub(super) fn lacks_memory(
    context: &Context,
    group_id: &str,
    would_grow: impl FnOnce(&GroupCoordinator) -> bool,
) -> bool {
    static REFUSALS: WarningLimit = WarningLimit::new();
    let broker = context.broker;
    let lacks =
        broker.memory.groups.is_spent() && broker.groups.read(group_id, would_grow) == Ok(true);
    if lacks && REFUSALS.allows() {
        warn!("refusing new groups, members and offsets: group.memory.max.bytes is reached");
    }
    lacks
}
