//! Produce and InitProducerId.

use std::sync::Arc;

use klamm_wire::batch::{BatchError, ProduceRules, TimestampType, validate_produced_within};
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::messages::produce::{
    BatchIndexAndErrorMessage, PartitionProduceData, PartitionProduceResponse, ProduceRequest,
    ProduceResponse, TopicProduceResponse,
};
use klamm_wire::{ErrorCode, ProducerEpoch, Records};

use super::leader_hints;
use crate::api::{Context, Reply, limits};
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{
    Acks, Hosted, HostedTopic, Partition, PartitionError, Refusals, TopicKey, Write, Written,
    await_commit,
};

const FIRST_WITH_ZSTD: i16 = 7;
const FIRST_WITH_TOPIC_IDS: i16 = 13;
/// A response names this many refused records, and then only the first of each batch.
const MAX_RECORD_ERRORS: usize = 1000;

/// What the partitions of one request have in common.
struct Producing<'a> {
    hosted: &'a Hosted,
    refusals: &'a Refusals,
    acks: Option<Acks>,
    version: i16,
    now_ms: i64,
    /// What the batches still to come may decompress to.
    allowance_bytes: usize,
    record_errors_left: usize,
    wakeups: &'a mut Wakeups,
}

pub fn produce(context: Context, request: ProduceRequest, reply: Reply<ProduceRequest>) {
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    let record_bytes = partitions.map(|partition| partition.records.len()).sum();
    let mut producing = Producing {
        hosted: &context.hosted(),
        refusals: &context.broker.refusals,
        acks: match request.acks {
            0 | 1 => Some(Acks::Leader),
            -1 => Some(Acks::All),
            _ => None,
        },
        version: reply.version(),
        now_ms: clock::wall_ms(),
        allowance_bytes: limits::decompressed_bytes(record_bytes),
        record_errors_left: MAX_RECORD_ERRORS,
        wakeups: context.wakeups,
    };
    let mut responses = Vec::with_capacity(request.topic_data.len());
    // Each write that has yet to commit, and where in the response its outcome goes.
    let (mut pending, mut places) = (Vec::new(), Vec::new());
    for topic in request.topic_data {
        let key = match producing.version {
            FIRST_WITH_TOPIC_IDS.. => TopicKey::Id(topic.topic_id),
            _ => TopicKey::Name(&topic.name),
        };
        let mut partition_responses = Vec::with_capacity(topic.partition_data.len());
        for PartitionProduceData { index, records } in topic.partition_data {
            let response = match producing.produce(key, index, records) {
                Ok((written, log_append_time_ms)) => {
                    if let Some(write) = written.pending {
                        pending.push(write);
                        places.push((responses.len(), partition_responses.len()));
                    }
                    PartitionProduceResponse {
                        index,
                        base_offset: written.appended.base_offset,
                        log_append_time_ms,
                        log_start_offset: written.log_start,
                        ..Default::default()
                    }
                }
                Err(error) => producing.refusal(key, index, &error),
            };
            partition_responses.push(response);
        }
        let (name, topic_id) = (topic.name, topic.topic_id);
        responses.push(TopicProduceResponse { name, topic_id, partition_responses });
    }

    let mut response = ProduceResponse { responses, ..Default::default() };
    if request.acks == 0 {
        return finish_unacknowledged(&response, reply);
    }
    if pending.is_empty() {
        return answer(response, producing.hosted, reply);
    }
    let (timeout, broker) = (clock::timeout(request.timeout_ms), context.broker.clone());
    await_commit(context.broker, pending, timeout, context.wakeups, move |outcomes, _| {
        for ((topic, partition), outcome) in places.into_iter().zip(outcomes) {
            if let Err(error) = outcome {
                let entry = &mut response.responses[topic].partition_responses[partition];
                *entry = failure(entry.index, &error);
            }
        }
        answer(response, &broker.hosted(), reply);
    });
}

fn answer(mut response: ProduceResponse, hosted: &Hosted, reply: Reply<ProduceRequest>) {
    leader_hints::add_to_produce(&mut response, hosted, &reply.connection().listener);
    reply.send(&response);
}

impl Producing<'_> {
    /// Also returns the time that the broker stamped on the records, or -1.
    fn produce(
        &mut self,
        key: TopicKey,
        index: i32,
        records: Records,
    ) -> Result<(Written, i64), PartitionError> {
        let (topic, partition) =
            self.hosted.find(key, index).inspect_err(|_| self.refusals.note())?;
        topic.metrics.produce_requests.inc();
        let written = self.append(topic, partition, records);
        let written = written.inspect_err(|_| topic.metrics.failed_produce_requests.inc())?;
        let log_append_time_ms = match topic.settings.message_timestamp_type {
            TimestampType::LogAppendTime => written.appended.max_timestamp,
            TimestampType::CreateTime => -1,
        };
        Ok((written, log_append_time_ms))
    }

    /// Names the records at fault, so that a client can tell them from the rest of their batch.
    fn refusal(
        &mut self,
        key: TopicKey,
        index: i32,
        error: &PartitionError,
    ) -> PartitionProduceResponse {
        let mut response = failure(index, error);
        if let PartitionError::Batch(BatchError::Records(refused)) = error {
            let named = refused.iter().take(self.record_errors_left.max(1));
            response.record_errors.extend(named.map(|record| BatchIndexAndErrorMessage {
                batch_index: record.index(),
                batch_index_error_message: Some(record.to_string()),
            }));
            self.record_errors_left = self.record_errors_left.saturating_sub(refused.len());
        }
        // By the log's start, a producer tells whether retention took its earlier batches.
        if tells_log_start(error)
            && let Ok((_, partition)) = self.hosted.find(key, index)
        {
            response.log_start_offset = partition.log_start().unwrap_or_default();
        }
        response
    }

    fn append(
        &mut self,
        topic: &HostedTopic,
        partition: &Arc<Partition>,
        records: Records,
    ) -> Result<Written, PartitionError> {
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
        // The costly part, so it happens outside the partition's lock.
        let records = records.into_bytes().unwrap_or_default();
        let batch = validate_produced_within(records, &rules, &mut self.allowance_bytes);
        let batch = batch.inspect_err(|_| self.refusals.note())?;
        let header = batch.header;
        if header.is_transactional() {
            return Err(PartitionError::Transactional);
        }
        let write =
            Write { batch, acks, only_in: None, after_refusals: self.refusals.are_recent() };
        let written = partition.append(write, self.wakeups)?;
        if !written.appended.duplicate {
            topic.metrics.messages_in.inc_by(header.record_count as u64);
            topic.metrics.bytes_in.inc_by(header.size_bytes() as u64);
        }
        Ok(written)
    }
}

fn failure(index: i32, error: &PartitionError) -> PartitionProduceResponse {
    let (error_code, error_message) = (error.code(), Some(error.to_string()));
    PartitionProduceResponse { index, error_code, error_message, ..Default::default() }
}

/// Kafka tells it once it has found one whole batch of an allowed size.
fn tells_log_start(error: &PartitionError) -> bool {
    use BatchError::{Magic, NotOneBatch, Truncated};
    match error.code() {
        ErrorCode::INVALID_RECORD => {
            !matches!(error, PartitionError::Batch(Truncated | NotOneBatch | Magic(_)))
        }
        ErrorCode::INVALID_TIMESTAMP
        | ErrorCode::INVALID_PRODUCER_EPOCH
        | ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
        | ErrorCode::NOT_ENOUGH_REPLICAS => true,
        _ => false,
    }
}

/// With acks=0, closing the connection is the only way to tell the client that something is wrong.
fn finish_unacknowledged(response: &ProduceResponse, reply: Reply<ProduceRequest>) {
    let mut outcomes = response.responses.iter().flat_map(|topic| &topic.partition_responses);
    match outcomes.find_map(|outcome| outcome.error_message.as_ref()) {
        Some(cause) => reply.close(format_args!("a Produce with acks=0 failed: {cause}")),
        None => reply.send_nothing(),
    }
}

/// An idempotent producer always gets a fresh id, also when it asks to bump its epoch.
pub fn init_producer_id(
    context: Context,
    request: InitProducerIdRequest,
    reply: Reply<InitProducerIdRequest>,
) {
    let is_consistent =
        request.producer_id.known().is_some() == request.producer_epoch.known().is_some();
    let allocated = if request.transactional_id.is_some() || !is_consistent {
        Err(ErrorCode::INVALID_REQUEST)
    } else {
        context.broker.new_producer_id().ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)
    };
    reply.send(&match allocated {
        Ok(producer_id) => InitProducerIdResponse {
            producer_id,
            producer_epoch: ProducerEpoch(0),
            ..Default::default()
        },
        Err(error_code) => InitProducerIdResponse { error_code, ..Default::default() },
    });
}
