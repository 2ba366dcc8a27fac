//! Asks a transaction's coordinator whether partitions may take its first records (KIP-890).

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_metadata::Image;
use klamm_settings::BrokerSettings;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnResult, AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerEpoch, ProducerId};

use super::{Partition, Protocol};
use crate::broker::Broker;
use crate::purgatory::Wakeups;
use crate::transactions;

/// A producer begins its next transaction while the markers of the last are on their way. Asking
/// again here, with pauses that double, is quicker than the client's own retry.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LAST_PAUSE: Duration = Duration::from_millis(64);

/// The transaction that a client says it is writing in.
pub struct Claim {
    pub transactional_id: String,
    pub producer: ProducerId,
    pub epoch: ProducerEpoch,
    pub protocol: Protocol,
    /// Whether the client's version has TRANSACTION_ABORTABLE.
    pub knows_abortable: bool,
}

type Done = Box<dyn FnOnce(Vec<ErrorCode>, &mut Wakeups) + Send>;

struct Verification {
    broker: Arc<Broker>,
    claim: Claim,
    partitions: Vec<Arc<Partition>>,
    pause: Duration,
    done: Done,
}

pub fn protocol_of(is_v2: bool, settings: &BrokerSettings) -> Protocol {
    match (is_v2, settings.transaction_partition_verification_enable) {
        (true, _) => Protocol::V2,
        (false, true) => Protocol::Verified,
        (false, false) => Protocol::Unverified,
    }
}

/// Calls `done`, never within this call, with a code for each of `partitions`.
pub fn verify(
    broker: &Arc<Broker>,
    claim: Claim,
    partitions: Vec<Arc<Partition>>,
    done: impl FnOnce(Vec<ErrorCode>, &mut Wakeups) + Send + 'static,
) {
    let (broker, done) = (broker.clone(), Box::new(done));
    Verification { broker, claim, partitions, pause: FIRST_PAUSE, done }.ask();
}

fn coordinator_epoch(image: &Image, transactional_id: &str) -> Option<LeaderEpoch> {
    Some(transactions::state_partition(image, transactional_id)?.leader_epoch)
}

impl Verification {
    fn ask(self) {
        let mut topics = BTreeMap::<_, BTreeSet<_>>::new();
        for name in self.partitions.iter().map(|partition| &partition.name) {
            topics.entry(&name.topic).or_default().insert(name.id.index);
        }
        let topics = topics.into_iter().map(|(name, partitions)| AddPartitionsToTxnTopic {
            name: name.clone(),
            partitions: partitions.into_iter().collect(),
        });
        let transaction = AddPartitionsToTxnTransaction {
            transactional_id: self.claim.transactional_id.clone(),
            producer_id: self.claim.producer,
            producer_epoch: self.claim.epoch,
            verify_only: self.claim.protocol != Protocol::V2,
            topics: topics.collect(),
        };
        let broker = self.broker.clone();
        // Taken first, so that it is no later than that of the coordinator which is asked.
        let coordinator = coordinator_epoch(broker.hosted().image(), &self.claim.transactional_id);
        transactions::add_partitions(&broker, transaction, move |result, wakeups| {
            self.hear(&result, coordinator.unwrap_or(LeaderEpoch::NONE), wakeups);
        });
    }

    fn hear(
        mut self,
        result: &AddPartitionsToTxnResult,
        coordinator: LeaderEpoch,
        wakeups: &mut Wakeups,
    ) {
        let mut told = HashMap::new();
        for topic in &result.topic_results {
            let results = topic.results_by_partition.iter();
            told.extend(
                results.map(|it| ((&topic.name, it.partition_index), it.partition_error_code)),
            );
        }
        let codes = self.partitions.iter().map(|partition| {
            match told.get(&(&partition.name.topic, partition.name.id.index)).copied() {
                None => ErrorCode::COORDINATOR_NOT_AVAILABLE,
                // Under v2, the marker has raised the epoch, and so refuses the write by itself.
                Some(ErrorCode::NONE)
                    if self.claim.protocol != Protocol::V2
                        && partition.knows_as_deposed(coordinator, self.claim.producer) =>
                {
                    ErrorCode::COORDINATOR_NOT_AVAILABLE
                }
                Some(ErrorCode::PRODUCER_FENCED) => ErrorCode::INVALID_PRODUCER_EPOCH,
                Some(ErrorCode::TRANSACTION_ABORTABLE) if !self.claim.knows_abortable => {
                    ErrorCode::INVALID_TXN_STATE
                }
                Some(code) => code,
            }
        });
        let codes: Vec<_> = codes.collect();
        if !codes.contains(&ErrorCode::CONCURRENT_TRANSACTIONS) || self.pause > LAST_PAUSE {
            return (self.done)(codes, wakeups);
        }
        let (broker, again_at) = (self.broker.clone(), Instant::now() + self.pause);
        self.pause *= 2;
        broker.purgatory.schedule(again_at, |_| self.ask());
    }
}
