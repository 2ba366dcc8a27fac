//! Produce.

mod outcomes;
mod transactional;

use std::sync::Arc;

use klamm_metadata::access::{Direction, Operation};
use klamm_wire::batch::{BatchHeader, ProduceRules, validate_produced_within};
use klamm_wire::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, ProduceRequest, TopicProduceResponse,
};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId, Records};

use self::outcomes::{Outcomes, Place};
use self::transactional::{Unverified, verify_and_finish};
use super::quota::Metered;
use crate::api::{Context, Reply, limits};
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{
    Acks, Claim, Hosted, HostedTopic, Partition, PartitionError, Refusals, Terms, TopicKey, Write,
    protocol_of,
};
use crate::security::Resource;

const FIRST_WITH_ZSTD: i16 = 7;
const FIRST_WITH_ABORTABLE: i16 = 11;
const FIRST_WITH_TRANSACTIONS_V2: i16 = 12;
const FIRST_WITH_TOPIC_IDS: i16 = 13;

/// What the partitions of one request have in common.
struct Producing<'a> {
    hosted: &'a Hosted,
    refusals: &'a Refusals,
    acks: Option<Acks>,
    version: i16,
    now_ms: i64,
    /// What the batches still to come may decompress to.
    allowance_bytes: usize,
    /// Until the first transactional batch makes it part of the claim.
    transactional_id: Option<String>,
    mixes_producers: bool,
    claim: Option<Claim>,
    unverified: Vec<Unverified>,
    outcomes: Outcomes,
    wakeups: &'a mut Wakeups,
}

pub fn produce(context: Context, mut request: ProduceRequest, reply: Reply<ProduceRequest>) {
    request.topic_data.retain(|topic| !topic.partition_data.is_empty());
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    let record_bytes = partitions.map(|partition| partition.records.len()).sum();
    let hosted = context.hosted();
    let metered = Metered::of((context.broker, &hosted), &reply, Direction::Produce);
    let throttle_time_ms = metered.map_or(0, |it| it.charge(context.broker, &reply, record_bytes));
    let lacks_right_to_id = request.transactional_id.as_ref().is_some_and(|id| {
        transactional_producers(&request).next().is_some()
            && reply.access.check(Operation::Write, Resource::TransactionalId(id)).is_err()
    });
    let mut producing = Producing {
        hosted: &hosted,
        refusals: &context.broker.refusals,
        acks: match request.acks {
            0 | 1 => Some(Acks::Leader),
            -1 => Some(Acks::All),
            _ => None,
        },
        version: reply.version(),
        now_ms: clock::wall_ms(),
        allowance_bytes: limits::decompressed_bytes(record_bytes),
        outcomes: Outcomes::of(&request, throttle_time_ms),
        mixes_producers: request.transactional_id.is_some() && mixes_producers(&request),
        transactional_id: request.transactional_id,
        claim: None,
        unverified: Vec::new(),
        wakeups: context.wakeups,
    };
    for (position, topic) in request.topic_data.into_iter().enumerate() {
        let blank = |data: &PartitionProduceData| PartitionProduceResponse {
            index: data.index,
            ..Default::default()
        };
        let partition_responses = topic.partition_data.iter().map(blank).collect();
        let (name, topic_id) = (topic.name, topic.topic_id);
        let topics = &mut producing.outcomes.topics;
        topics.push(TopicProduceResponse { name: String::new(), topic_id, partition_responses });
        let key = match producing.version {
            FIRST_WITH_TOPIC_IDS.. => TopicKey::Id(topic_id),
            _ => TopicKey::Name(&name),
        };
        let allowed = match lacks_right_to_id {
            true => Err(PartitionError::NoTransactionalId),
            false => reply.access.check_topic(Operation::Write, &hosted, key),
        };
        for (within, data) in topic.partition_data.into_iter().enumerate() {
            match &allowed {
                Ok(()) => producing.produce((position, within), key, data),
                Err(error) => producing.refuse((position, within), error),
            }
        }
        producing.outcomes.topics[position].name = name;
    }

    let Producing { claim, unverified, outcomes, .. } = producing;
    match claim.filter(|_| !unverified.is_empty()) {
        Some(claim) => {
            verify_and_finish(context, (claim, unverified), record_bytes, outcomes, reply)
        }
        None => outcomes.finish((context.broker, &hosted), reply, context.wakeups),
    }
}

/// One claim stands for all of a request's transactional batches.
fn mixes_producers(request: &ProduceRequest) -> bool {
    let mut producers = transactional_producers(request);
    producers.next().is_some_and(|first| producers.any(|other| other != first))
}

fn transactional_producers(
    request: &ProduceRequest,
) -> impl Iterator<Item = (ProducerId, ProducerEpoch)> {
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    let headers = partitions.filter_map(|partition| match &partition.records {
        Records::Bytes(bytes) => BatchHeader::parse(bytes).ok(),
        Records::File(_) => None,
    });
    headers.filter(|it| it.is_transactional()).map(|it| (it.producer_id, it.producer_epoch))
}

impl Producing<'_> {
    fn produce(&mut self, place: Place, key: TopicKey, data: PartitionProduceData) {
        let (topic, partition) = match self.hosted.find(key, data.index) {
            Ok(found) => found,
            Err(error) => return self.refuse(place, &error),
        };
        topic.metrics.produce_requests.inc();
        let write = self.validate(topic, data.records);
        if let Err(error) = write.and_then(|write| self.append(place, topic, partition, write)) {
            self.outcomes.note_refusal(place, (topic, partition), &error);
        }
    }

    fn refuse(&mut self, place: Place, error: &PartitionError) {
        self.refusals.note();
        self.outcomes.note_failure(place, error);
    }

    /// The costly part, so it happens outside the partition's lock.
    fn validate(&mut self, topic: &HostedTopic, records: Records) -> Result<Write, PartitionError> {
        let acks = self.acks.ok_or(PartitionError::InvalidAcks)?;
        if topic.metadata.is_internal() {
            return Err(PartitionError::InternalTopic);
        }
        let settings = &topic.settings;
        let rules = ProduceRules {
            max_batch_bytes: settings.max_message_bytes,
            compression: settings.compression_type,
            timestamp_type: settings.message_timestamp_type,
            timestamp_before_max_ms: settings.message_timestamp_before_max_ms,
            timestamp_after_max_ms: settings.message_timestamp_after_max_ms,
            require_keys: settings.cleanup_policy.compact,
            zstd_allowed: self.version >= FIRST_WITH_ZSTD,
            now_ms: self.now_ms,
        };
        let records = records.into_bytes().unwrap_or_default();
        let batch = validate_produced_within(records, &rules, &mut self.allowance_bytes);
        let batch = batch.inspect_err(|_| self.refusals.note())?;
        Ok(Write { batch, acks, only_in: None, after_refusals: self.refusals.are_recent() })
    }

    fn append(
        &mut self,
        place: Place,
        topic: &Arc<HostedTopic>,
        partition: &Arc<Partition>,
        write: Write,
    ) -> Result<(), PartitionError> {
        let header = write.batch.header;
        let written = if header.is_transactional() {
            match partition.append_on(self.terms_of(&header)?, write.clone(), self.wakeups) {
                Err(PartitionError::Unverified(guard)) => {
                    let (topic, partition) = (topic.clone(), partition.clone());
                    self.unverified.push(Unverified { place, topic, partition, write, guard });
                    return Ok(());
                }
                // Kafka finds a fenced producer before it looks at the log, and tells it no more.
                Err(error) if error.code() == ErrorCode::INVALID_PRODUCER_EPOCH => {
                    topic.metrics.failed_produce_requests.inc();
                    self.outcomes.note_failure(place, &error);
                    return Ok(());
                }
                written => written?,
            }
        } else {
            partition.append(write, self.wakeups)?
        };
        self.outcomes.note_written(place, topic, &header, written);
        Ok(())
    }

    fn terms_of(&mut self, header: &BatchHeader) -> Result<Terms, PartitionError> {
        if self.mixes_producers {
            return Err(PartitionError::MixedProducers);
        }
        let (producer, epoch) = (header.producer_id, header.producer_epoch);
        if let Some(transactional_id) = self.transactional_id.take() {
            let is_v2 = self.version >= FIRST_WITH_TRANSACTIONS_V2;
            let protocol = protocol_of(is_v2, &self.hosted.settings);
            let knows_abortable = self.version >= FIRST_WITH_ABORTABLE;
            self.claim =
                Some(Claim { transactional_id, producer, epoch, protocol, knows_abortable });
        }
        let claim = self.claim.as_ref().ok_or(PartitionError::NoTransactionalId)?;
        Ok(Terms { protocol: claim.protocol, verified: None })
    }
}
