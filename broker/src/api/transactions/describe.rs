//! DescribeTransactions and ListTransactions.

use std::collections::HashSet;

use klamm_coordinator::transactions::Filter;
use klamm_metadata::access::Operation::Describe;
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};
use klamm_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};

use crate::api::{Context, Reply};
use crate::clock;
use crate::security::Resource;

pub fn describe_transactions(
    context: Context,
    request: DescribeTransactionsRequest,
    reply: Reply<DescribeTransactionsRequest>,
) {
    let coordinators = &context.broker.transactions.coordinators;
    let describe = |id: &String| {
        let allowed = reply.access.check(Describe, Resource::TransactionalId(id));
        let mut found = allowed.and_then(|()| match id.as_str() {
            "" => Err(ErrorCode::INVALID_REQUEST),
            id => coordinators.read(id, |coordinator| coordinator.describe(id)).flatten(),
        });
        if let Ok(state) = &mut found {
            state.topics.retain(|it| reply.access.may(Describe, Resource::Topic(&it.topic)));
        }
        found.unwrap_or_else(|error_code| TransactionState {
            error_code,
            transactional_id: id.clone(),
            ..Default::default()
        })
    };
    // Each id once, or a small request could ask for a large transaction over and over.
    let mut seen = HashSet::new();
    let ids = request.transactional_ids.iter().filter(|id| seen.insert(*id));
    let transaction_states = ids.map(describe).collect();
    reply.send(&DescribeTransactionsResponse { transaction_states, ..Default::default() });
}

/// Lists the ids that this broker coordinates. Clients ask every broker.
pub fn list_transactions(
    context: Context,
    request: ListTransactionsRequest,
    reply: Reply<ListTransactionsRequest>,
) {
    let coordinators = &context.broker.transactions.coordinators;
    let listed = Filter::new(&request, clock::wall_ms()).and_then(|filter| {
        let lists = coordinators.read_all(|coordinator| coordinator.list(&filter));
        let lists: Vec<_> = lists.into_iter().collect::<Result<_, _>>()?;
        Ok(ListTransactionsResponse {
            transaction_states: (lists.into_iter().flatten())
                .filter(|it| {
                    reply.access.may(Describe, Resource::TransactionalId(&it.transactional_id))
                })
                .collect(),
            unknown_state_filters: filter.unknown_states,
            ..Default::default()
        })
    });
    let failure = |error_code| ListTransactionsResponse { error_code, ..Default::default() };
    reply.send(&listed.unwrap_or_else(failure));
}
