//! InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn and EndTxn.

use std::collections::HashSet;

use klamm_coordinator::groups::partition_for;
use klamm_coordinator::transactions::{Outcome, Partitions, Producer, Protocol, Request};
use klamm_metadata::OFFSETS_TOPIC;
use klamm_metadata::access::Operation::{IdempotentWrite, Read, Write};
use klamm_wire::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, AddPartitionsToTxnResult,
    AddPartitionsToTxnTransaction,
};
use klamm_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::{ApiKey, ErrorCode, ProducerEpoch};

use crate::api::gathering::Gathering;
use crate::api::{Context, Reply};
use crate::security::{Access, Resource};
use crate::transactions::{Asker, SUPERSEDED, ask, enrol};

const FIRST_ADD_OF_BROKERS: i16 = 4;
const FIRST_END_UNDER_V2: i16 = 5;

/// Clients from before KIP-588 know being fenced under another name.
fn as_known_to<R: klamm_wire::Request>(reply: &Reply<R>, code: ErrorCode) -> ErrorCode {
    let first_with_fenced = if R::KEY == ApiKey::INIT_PRODUCER_ID { 4 } else { 2 };
    match code {
        ErrorCode::PRODUCER_FENCED if reply.version() < first_with_fenced => {
            ErrorCode::INVALID_PRODUCER_EPOCH
        }
        code => code,
    }
}

fn client<R: klamm_wire::Request>(reply: &Reply<R>) -> Asker {
    Asker::Client { accepted_at: reply.connection().accepted_at }
}

fn check_id(access: &Access, transactional_id: &str) -> Result<(), ErrorCode> {
    access.check(Write, Resource::TransactionalId(transactional_id))
}

/// The error code, and the id and epoch that go with it.
fn phrase<R: klamm_wire::Request>(
    reply: &Reply<R>,
    outcome: Result<Producer, ErrorCode>,
) -> (ErrorCode, Producer) {
    (as_known_to(reply, outcome.err().unwrap_or(ErrorCode::NONE)), outcome.unwrap_or_default())
}

/// A producer without a transactional id always gets a fresh id, also when it asks for a new epoch.
pub fn init_producer_id(
    context: Context,
    request: InitProducerIdRequest,
    reply: Reply<InitProducerIdRequest>,
) {
    let asker = client(&reply);
    let allowed = match &request.transactional_id {
        Some(id) => check_id(&reply.access, id),
        None if reply.access.may_write_some_topic() => Ok(()),
        None => reply.access.check(IdempotentWrite, Resource::Cluster),
    };
    let answer = move |outcome| {
        let (error_code, Producer { id, epoch }) = phrase(&reply, outcome);
        let response = InitProducerIdResponse { error_code, ..Default::default() };
        reply.send(&InitProducerIdResponse { producer_id: id, producer_epoch: epoch, ..response });
    };
    if let Err(code) = allowed {
        return answer(Err(code));
    }
    let producer = match (request.producer_id.known(), request.producer_epoch.known()) {
        (Some(id), Some(epoch)) => Some(Producer { id, epoch }),
        (None, None) => None,
        _ => return answer(Err(ErrorCode::INVALID_REQUEST)),
    };
    let Some(id) = &request.transactional_id else {
        let id = context.broker.new_producer_id().ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        return answer(id.map(|id| Producer { id, epoch: ProducerEpoch(0) }));
    };
    let request = Request::Init { timeout_ms: request.transaction_timeout_ms, producer };
    ask(context.broker, id, (request, asker), context.wakeups, |response, _| {
        answer(response.granted())
    });
}

pub fn add_partitions(
    context: Context,
    request: AddPartitionsToTxnRequest,
    reply: Reply<AddPartitionsToTxnRequest>,
) {
    if reply.version() >= FIRST_ADD_OF_BROKERS {
        return add_for_broker(context, request.transactions, reply);
    }
    let transaction = AddPartitionsToTxnTransaction {
        transactional_id: request.v3_and_below_transactional_id,
        producer_id: request.v3_and_below_producer_id,
        producer_epoch: request.v3_and_below_producer_epoch,
        verify_only: false,
        topics: request.v3_and_below_topics,
    };
    let (access, asker) = (reply.access.clone(), client(&reply));
    let answer = move |result: AddPartitionsToTxnResult| {
        let mut topics = result.topic_results;
        for partition in topics.iter_mut().flat_map(|topic| &mut topic.results_by_partition) {
            partition.partition_error_code = as_known_to(&reply, partition.partition_error_code);
        }
        reply.send(&AddPartitionsToTxnResponse {
            results_by_topic_v3_and_below: topics,
            ..Default::default()
        });
    };
    if let Err(code) = check_id(&access, &transaction.transactional_id) {
        return answer(transaction.result(|_, _| code));
    }
    let names = transaction.topics.iter().map(|topic| topic.name.as_str());
    let denied: HashSet<_> =
        names.filter(|it| access.check(Write, Resource::Topic(it)).is_err()).collect();
    if !denied.is_empty() {
        let hosted = context.hosted();
        return answer(transaction.result(|name, index| match hosted.image().topic_named(name) {
            _ if denied.contains(name) => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            Some(topic) if topic.is_internal() => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            Some(topic) if topic.partition(index).is_some() => ErrorCode::OPERATION_NOT_ATTEMPTED,
            _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        }));
    }
    enrol(context.broker, transaction, asker, context.wakeups, |result, _| answer(result));
}

fn add_for_broker(
    context: Context,
    transactions: Vec<AddPartitionsToTxnTransaction>,
    reply: Reply<AddPartitionsToTxnRequest>,
) {
    if let Err(error_code) = reply.access.check_broker(context.broker, reply.connection()) {
        return reply.send(&AddPartitionsToTxnResponse { error_code, ..Default::default() });
    }
    let gathering = Gathering::new(transactions.len(), |results_by_transaction| {
        reply.send(&AddPartitionsToTxnResponse { results_by_transaction, ..Default::default() });
    });
    for (position, transaction) in transactions.into_iter().enumerate() {
        let gathering = gathering.clone();
        enrol(context.broker, transaction, Asker::Broker, context.wakeups, move |result, _| {
            gathering.put(position, result);
        });
    }
    gathering.release();
}

pub fn add_offsets(
    context: Context,
    request: AddOffsetsToTxnRequest,
    reply: Reply<AddOffsetsToTxnRequest>,
) {
    let asker = client(&reply);
    let allowed = check_id(&reply.access, &request.transactional_id)
        .and_then(|()| reply.access.check(Read, Resource::Group(&request.group_id)));
    let answer = move |outcome| {
        let (error_code, _) = phrase(&reply, outcome);
        reply.send(&AddOffsetsToTxnResponse { error_code, ..Default::default() });
    };
    if let Err(code) = allowed {
        return answer(Err(code));
    }
    let count = context.hosted().image().topic_named(OFFSETS_TOPIC).map(|it| it.partitions.len());
    let Some(index) = count.and_then(|count| partition_for(&request.group_id, count)) else {
        return answer(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    };
    let add = Request::Add {
        producer: Producer { id: request.producer_id, epoch: request.producer_epoch },
        partitions: Partitions::from_iter([(OFFSETS_TOPIC, index as i32)]),
        protocol: Protocol::Original,
    };
    let id = &request.transactional_id;
    ask(context.broker, id, (add, asker), context.wakeups, |response, _| {
        answer(response.granted())
    });
}

pub fn end_txn(context: Context, request: EndTxnRequest, reply: Reply<EndTxnRequest>) {
    if let Err(error_code) = check_id(&reply.access, &request.transactional_id) {
        return reply.send(&EndTxnResponse { error_code, ..Default::default() });
    }
    let is_v2 = reply.version() >= FIRST_END_UNDER_V2;
    let end = Request::End {
        producer: Producer { id: request.producer_id, epoch: request.producer_epoch },
        outcome: if request.committed { Outcome::Commit } else { Outcome::Abort },
        protocol: if is_v2 { Protocol::V2 } else { Protocol::Original },
    };
    ask(
        context.broker,
        &request.transactional_id,
        (end, client(&reply)),
        context.wakeups,
        |response, _| {
            let outcome = response.granted();
            if outcome == Err(SUPERSEDED) {
                return reply.close("its EndTxn may be meant for an earlier transaction");
            }
            let (error_code, Producer { id, epoch }) = phrase(&reply, outcome);
            let response = EndTxnResponse { error_code, ..Default::default() };
            reply.send(&EndTxnResponse { producer_id: id, producer_epoch: epoch, ..response });
        },
    );
}
