//! Transactions: their coordinator, run on the `__transaction_state` partitions led here, and what
//! it and the partitions' leaders have to say to each other.

mod enrolment;
mod markers;

use std::sync::Arc;
use std::time::Duration;
use std::{future, io};

use klamm_coordinator::Effects;
use klamm_coordinator::transactions::{
    Request, Response, TransactionConfig, TransactionCoordinator, partition_for,
};
use klamm_metadata::{Image, Partition, TRANSACTIONS_TOPIC};
use klamm_settings::BrokerSettings;
use klamm_wire::ErrorCode;
use klamm_wire::messages::add_partitions_to_txn::AddPartitionsToTxnTransaction;
use klamm_wire::messages::write_txn_markers::WritableTxnMarker;
use tokio::runtime::Builder;
use tracing::warn;

pub use self::enrolment::{Asker, add_partitions, enrol};
use crate::broker::Broker;
use crate::clock::WarningLimit;
use crate::coordination::{Coordinator, Errand, Runtime};
use crate::courier::Courier;
use crate::memory::{Budget, Memory};
use crate::purgatory::Wakeups;
use crate::threads;

/// After this, a client is told to try again. Its change may still be committed.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

/// The refusal of a request that may be late. It is not sent: its connection is closed instead.
pub const SUPERSEDED: ErrorCode = ErrorCode::NETWORK_EXCEPTION;

pub struct Transactions {
    pub coordinators: Runtime<TransactionCoordinator>,
    enrolments: Courier<AddPartitionsToTxnTransaction>,
    /// On connections of their own, since enrolments may be waiting for them.
    markers: Courier<WritableTxnMarker>,
}

impl Transactions {
    /// Starts the thread that talks to other brokers.
    pub fn new() -> io::Result<Self> {
        let event_loop = Builder::new_current_thread().enable_all().build()?;
        let transactions = Self {
            coordinators: Runtime::default(),
            enrolments: Courier::new(event_loop.handle().clone()),
            markers: Courier::new(event_loop.handle().clone()),
        };
        threads::spawn("txn-courier", move || event_loop.block_on(future::pending()))?;
        Ok(transactions)
    }

    /// Follows the metadata that the replicas have just taken on.
    pub fn apply(&self, broker: &Arc<Broker>, wakeups: &mut Wakeups) {
        self.coordinators.apply(broker, wakeups);
        if let Some(hosted) = broker.replicas.hosted() {
            self.enrolments.forget_departed(hosted.image());
            self.markers.forget_departed(hosted.image());
        }
    }
}

/// The partition whose leader coordinates the id.
pub fn state_partition<'a>(image: &'a Image, transactional_id: &str) -> Option<&'a Partition> {
    let partitions = &image.topic_named(TRANSACTIONS_TOPIC)?.partitions;
    partitions.get(partition_for(transactional_id, partitions.len())?)
}

pub fn start(broker: &Arc<Broker>) -> io::Result<()> {
    let broker = broker.clone();
    threads::spawn("txn-loader", move || broker.transactions.coordinators.run_loader())
}

/// Gives a request to the id's coordinator, which must be this broker. `done` runs as a wake-up.
pub fn ask(
    broker: &Broker,
    id: &str,
    (request, asker): (Request, Asker),
    wakeups: &mut Wakeups,
    done: impl FnOnce(Response, &mut Wakeups) + Send + 'static,
) {
    let admitted = request.check(id, &config(&broker.settings));
    if let Err(code) = admitted.and_then(|()| check_memory(broker, id, &request)) {
        return wakeups.push(move |wakeups| done(Response::Refused(code), wakeups));
    }
    broker.transactions.coordinators.write_then(
        id,
        wakeups,
        |coordinator, turn| match asker {
            Asker::Client { accepted_at } if !coordinator.admit(id, &request, accepted_at) => {
                let responses = vec![(turn.token, Response::Refused(SUPERSEDED))];
                Effects { responses, ..Default::default() }
            }
            _ => coordinator.handle(turn.token, id, request, turn.now),
        },
        |outcome, wakeups| done(outcome.unwrap_or_else(Response::Refused), wakeups),
    );
}

/// Clients retry the refusal, and memory comes free as transactions end and ids expire.
fn check_memory(broker: &Broker, id: &str, request: &Request) -> Result<(), ErrorCode> {
    static REFUSALS: WarningLimit = WarningLimit::new();
    let coordinators = &broker.transactions.coordinators;
    if !broker.memory.transactions.is_spent()
        || !coordinators.read(id, |coordinator| coordinator.would_grow(id, request))?
    {
        return Ok(());
    }
    if REFUSALS.allows() {
        warn!("refusing new transactional ids: transaction.memory.max.bytes is reached");
    }
    Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)
}

fn config(settings: &BrokerSettings) -> TransactionConfig {
    TransactionConfig {
        max_timeout: settings.transaction_max_timeout,
        id_expiration: settings.transactional_id_expiration,
    }
}

impl Coordinator for TransactionCoordinator {
    const TOPIC: &str = TRANSACTIONS_TOPIC;

    fn partition_for(id: &str, partitions: usize) -> Option<usize> {
        partition_for(id, partitions)
    }

    fn empty(broker: &Arc<Broker>) -> Self {
        let (config, broker) = (config(&broker.settings), broker.clone());
        Self::new(config, Box::new(move || broker.new_producer_id()))
    }

    fn commit_timeout(_: &BrokerSettings) -> Duration {
        COMMIT_TIMEOUT
    }

    fn budget(memory: &Memory) -> &Budget {
        &memory.transactions
    }

    fn memory_bytes(&self) -> usize {
        Self::memory_bytes(self)
    }

    fn take_errand(&mut self) -> Option<Errand<Self>> {
        let owed = self.take_markers();
        if owed.is_empty() {
            return None;
        }
        Some(Box::new(move |shard, wakeups| {
            owed.iter().for_each(|markers| markers::deliver(shard, markers, wakeups));
        }))
    }
}
