//! What became of each batch of a Produce, and the response once that is known of all.

use std::sync::Arc;
use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::batch::{BatchError, BatchHeader, TimestampType};
use klamm_wire::messages::produce::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, ProduceRequest, ProduceResponse,
    TopicProduceResponse,
};

use crate::api::Reply;
use crate::api::records::leader_hints;
use crate::broker::Broker;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{
    Hosted, HostedTopic, Partition, PartitionError, Pending, Written, await_commit,
};

/// A response names this many refused records, and then only the first of each batch.
const MAX_RECORD_ERRORS: usize = 1000;

/// The positions of a topic in the response, and of a partition in that topic.
pub(super) type Place = (usize, usize);

pub(super) struct Outcomes {
    pub topics: Vec<TopicProduceResponse>,
    /// Each write that has yet to commit, and where its outcome goes.
    pending: Vec<Pending>,
    places: Vec<Place>,
    record_errors_left: usize,
    is_acknowledged: bool,
    timeout: Duration,
    throttle_time_ms: i32,
}

impl Outcomes {
    pub fn of(request: &ProduceRequest, throttle_time_ms: i32) -> Self {
        Self {
            topics: Vec::with_capacity(request.topic_data.len()),
            pending: Vec::new(),
            places: Vec::new(),
            record_errors_left: MAX_RECORD_ERRORS,
            is_acknowledged: request.acks != 0,
            timeout: clock::timeout(request.timeout_ms),
            throttle_time_ms,
        }
    }

    fn entry(&mut self, (topic, partition): Place) -> &mut PartitionProduceResponse {
        &mut self.topics[topic].partition_responses[partition]
    }

    pub fn note_written(
        &mut self,
        place: Place,
        topic: &HostedTopic,
        header: &BatchHeader,
        Written { appended, log_start, pending }: Written,
    ) {
        if !appended.duplicate {
            topic.metrics.messages_in.inc_by(header.record_count as u64);
            topic.metrics.bytes_in.inc_by(header.size_bytes() as u64);
        }
        let entry = self.entry(place);
        (entry.base_offset, entry.log_start_offset) = (appended.base_offset, log_start);
        entry.log_append_time_ms = match topic.settings.message_timestamp_type {
            TimestampType::LogAppendTime => appended.max_timestamp,
            TimestampType::CreateTime => -1,
        };
        if let Some(write) = pending {
            self.pending.push(write);
            self.places.push(place);
        }
    }

    pub fn note_failure(&mut self, place: Place, error: &PartitionError) {
        let entry = self.entry(place);
        *entry = failure(entry.index, error);
    }

    /// Names the records at fault, so that a client can tell them from the rest of their batch.
    pub fn note_refusal(
        &mut self,
        place: Place,
        (topic, partition): (&HostedTopic, &Partition),
        error: &PartitionError,
    ) {
        topic.metrics.failed_produce_requests.inc();
        self.note_failure(place, error);
        if let PartitionError::Batch(BatchError::Records(refused)) = error {
            let named = refused.iter().take(self.record_errors_left.max(1));
            self.entry(place).record_errors.extend(named.map(|record| BatchIndexAndErrorMessage {
                batch_index: record.index(),
                batch_index_error_message: Some(record.to_string()),
            }));
            self.record_errors_left = self.record_errors_left.saturating_sub(refused.len());
        }
        // By the log's start, a producer tells whether retention took its earlier batches.
        if tells_log_start(error) {
            self.entry(place).log_start_offset = partition.log_start().unwrap_or_default();
        }
    }

    /// Answers, as soon as the writes are committed.
    pub fn finish(
        mut self,
        (broker, hosted): (&Arc<Broker>, &Hosted),
        reply: Reply<ProduceRequest>,
        wakeups: &mut Wakeups,
    ) {
        if self.pending.is_empty() {
            return self.answer(hosted, reply);
        }
        let (pending, kept) = (std::mem::take(&mut self.pending), broker.clone());
        await_commit(broker, pending, self.timeout, wakeups, move |commits, _| {
            for (place, commit) in std::mem::take(&mut self.places).into_iter().zip(commits) {
                commit.unwrap_or_else(|error| self.note_failure(place, &error));
            }
            self.answer(&kept.hosted(), reply);
        });
    }

    fn answer(self, hosted: &Hosted, reply: Reply<ProduceRequest>) {
        let (responses, throttle_time_ms) = (self.topics, self.throttle_time_ms);
        let mut response = ProduceResponse { responses, throttle_time_ms, ..Default::default() };
        if !self.is_acknowledged {
            return finish_unacknowledged(&response, reply);
        }
        leader_hints::add_to_produce(&mut response, hosted, &reply.connection().listener);
        reply.send(&response);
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
        _ if matches!(
            error,
            PartitionError::NotInTransaction(_) | PartitionError::Unverifiable(_)
        ) =>
        {
            false
        }
        ErrorCode::INVALID_RECORD => {
            !matches!(error, PartitionError::Batch(Truncated | NotOneBatch | Magic(_)))
        }
        ErrorCode::INVALID_TIMESTAMP
        | ErrorCode::INVALID_PRODUCER_EPOCH
        | ErrorCode::INVALID_TXN_STATE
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
