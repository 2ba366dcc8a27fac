//! Adds partitions to a transaction, or verifies that they were added: on behalf of a partition's
//! leader, and as the coordinator.

use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::transactions::{Partitions, Producer, Protocol, Request};
use klamm_metadata::Image;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, AddPartitionsToTxnResult,
    AddPartitionsToTxnTransaction,
};
use klamm_wire::{BrokerId, ErrorCode};

use super::{COMMIT_TIMEOUT, ask, state_partition};
use crate::broker::Broker;
use crate::courier::Parcel;
use crate::purgatory::Wakeups;

/// A long transactional id takes the memory of many entries.
const ID_BYTES_PER_ENTRY: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// A producer, which adds partitions only under the original protocol.
    Client {
        /// By [`crate::clock::uptime`], of its connection.
        accepted_at: Duration,
    },
    /// A partition's leader. It adds partitions only for a producer under v2.
    Broker,
}

/// Asks a transaction's coordinator to add partitions to it, or to verify that they were added.
/// `done` is always called, and never within this call. Its result names every partition.
pub fn add_partitions(
    broker: &Arc<Broker>,
    transaction: AddPartitionsToTxnTransaction,
    done: impl FnOnce(AddPartitionsToTxnResult, &mut Wakeups) + Send + 'static,
) {
    const UNAVAILABLE: ErrorCode = ErrorCode::COORDINATOR_NOT_AVAILABLE;
    let unanswered = transaction.result(|_, _| UNAVAILABLE);
    let done = move |result: Option<AddPartitionsToTxnResult>, wakeups: &mut Wakeups| {
        let mut result = result.unwrap_or(unanswered);
        // The coordinator has yet to hear of a new partition. Producers must retry the others too.
        let topics = result.topic_results.iter_mut();
        for partition in topics.flat_map(|topic| &mut topic.results_by_partition) {
            if partition.partition_error_code == ErrorCode::OPERATION_NOT_ATTEMPTED {
                partition.partition_error_code = UNAVAILABLE;
            }
        }
        done(result, wakeups);
    };
    match coordinator_of(broker.hosted().image(), &transaction.transactional_id) {
        None => broker.channel.push_task(|wakeups| done(None, wakeups)),
        Some(here) if here == broker.settings.node_id => {
            let shared = broker.clone();
            broker.channel.push_task(move |wakeups| {
                let done = |result, wakeups: &mut Wakeups| done(Some(result), wakeups);
                enrol(&shared, transaction, Asker::Broker, wakeups, done);
            });
        }
        Some(peer) => {
            broker.transactions.enrolments.send(broker, peer, transaction, Box::new(done))
        }
    }
}

fn coordinator_of(image: &Image, transactional_id: &str) -> Option<BrokerId> {
    state_partition(image, transactional_id)?.leader
}

/// Serves one transaction of an AddPartitionsToTxn. It takes all of the partitions or none.
pub fn enrol(
    broker: &Broker,
    transaction: AddPartitionsToTxnTransaction,
    asker: Asker,
    wakeups: &mut Wakeups,
    done: impl FnOnce(AddPartitionsToTxnResult, &mut Wakeups) + Send + 'static,
) {
    let topics = transaction.topics.iter();
    let partitions: Partitions =
        topics.flat_map(|it| it.partitions.iter().map(|&index| (&*it.name, index))).collect();
    let hosted = broker.hosted();
    let refusal = |name: &str, index| match hosted.image().topic_named(name) {
        Some(topic) if topic.is_internal() && asker != Asker::Broker => {
            Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED)
        }
        Some(topic) if topic.partition(index).is_some() => None,
        _ => Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    };
    if partitions.iter().any(|(name, index)| refusal(name, index).is_some()) {
        let result = transaction.result(|name, index| {
            refusal(name, index).unwrap_or(ErrorCode::OPERATION_NOT_ATTEMPTED)
        });
        return wakeups.push(|wakeups| done(result, wakeups));
    }

    let producer = Producer { id: transaction.producer_id, epoch: transaction.producer_epoch };
    let request = match asker {
        _ if transaction.verify_only => Request::Verify { producer, partitions },
        Asker::Client { .. } => Request::Add { producer, partitions, protocol: Protocol::Original },
        Asker::Broker => Request::Add { producer, partitions, protocol: Protocol::V2 },
    };
    let id = transaction.transactional_id.clone();
    ask(broker, &id, (request, asker), wakeups, move |response, wakeups| {
        done(transaction.result(|topic, index| response.code_for(topic, index)), wakeups);
    });
}

impl Parcel for AddPartitionsToTxnTransaction {
    type Request = AddPartitionsToTxnRequest;
    type Key = String;
    type Receipt = AddPartitionsToTxnResult;

    const TIMEOUT: Duration = COMMIT_TIMEOUT.saturating_mul(2);

    fn key(&self) -> String {
        self.transactional_id.clone()
    }

    fn entries(&self) -> usize {
        let of_id = 1 + self.transactional_id.len() / ID_BYTES_PER_ENTRY;
        of_id + self.topics.iter().map(|topic| 1 + topic.partitions.len()).sum::<usize>()
    }

    fn pack(transactions: Vec<Self>) -> AddPartitionsToTxnRequest {
        AddPartitionsToTxnRequest { transactions, ..Default::default() }
    }

    fn unpack(response: AddPartitionsToTxnResponse) -> Vec<(String, Self::Receipt)> {
        let results = response.results_by_transaction.into_iter();
        results.map(|result| (result.transactional_id.clone(), result)).collect()
    }
}
