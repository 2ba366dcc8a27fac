//! Which requests are served, and by what. Each family of APIs declares its rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use klamm_wire::{Api, ApiKey};

use super::{Context, Reply, admin, groups, limits, logs, records, reply, security, transactions};
use crate::network::Request;

pub(super) struct Row {
    pub api: Api,
    pub serve: fn(Context, Request),
}

/// A handler is a `fn(Context, Request, Reply<Request>)`. It answers through the reply, at once
/// or from whichever thread ends its wait.
macro_rules! apis {
    ($($module:ident::$request:ident => $handler:path,)*) => {
        pub(super) const APIS: &[$crate::api::table::Row] = &[$($crate::api::table::Row {
            api: klamm_wire::Api::of::<klamm_wire::messages::$module::$request>(),
            serve: |context, request| $crate::api::table::serve(context, request, $handler),
        }),*];
    };
}

pub(super) use apis;

static ROWS: LazyLock<BTreeMap<ApiKey, &Row>> = LazyLock::new(|| {
    let families =
        [admin::APIS, groups::APIS, logs::APIS, records::APIS, security::APIS, transactions::APIS];
    families.into_iter().flatten().map(|row| (row.api.key, row)).collect()
});

/// What ApiVersions advertises, by key.
pub fn served() -> impl Iterator<Item = &'static Api> {
    ROWS.values().map(|row| &row.api).filter(|api| !api.key.is_private())
}

pub(super) fn dispatch(context: Context, request: Request) {
    let key = request.header.api_key;
    match ROWS.get(&key) {
        Some(row) => (row.serve)(context, request),
        None => request.responder.close(format_args!("API {} is not supported", key.0)),
    }
}

pub(super) fn serve<R: klamm_wire::Request>(
    context: Context,
    request: Request,
    handler: fn(Context, R, Reply<R>),
) {
    let broker = context.broker;
    let limits = limits::of_request(broker, request.body.len());
    // The request keeps its room in the channel until the handler returns.
    if let Some((decoded, reply, _room)) = reply::open::<R>(broker, request, limits) {
        reply.hand_to(&broker.memory.parked, |reply| handler(context, decoded, reply));
    }
}
