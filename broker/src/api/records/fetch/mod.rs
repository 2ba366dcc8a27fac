//! Fetch, for consumers and followers: reads what is there, and parks if that is too little.

mod distinct;
mod parked;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_log::Slice;
use klamm_wire::batch::Compression;
use klamm_wire::messages::fetch::{
    EpochEndOffset, FetchPartition, FetchRequest, FetchResponse, FetchTopic,
    FetchableTopicResponse, PartitionData,
};
use klamm_wire::{ErrorCode, Offset, Records};

use super::leader_hints;
use crate::api::{Context, Reply};
use crate::broker::Broker;
use crate::clock;
use crate::memory::Charge;
use crate::purgatory::Wakeups;
use crate::replication::{
    Fetched, Hosted, Partition, PartitionError, Position, Read, Reader, TopicKey,
};

const FIRST_WITH_ZSTD: i16 = 10;
const FIRST_WITH_TOPIC_IDS: i16 = 13;
const FIRST_WITH_REPLICA_STATE: i16 = 15;
const READ_COMMITTED: i8 = 1;
/// Bounds how long the fetch of a client that has gone stays parked. Others just ask again.
const MAX_WAIT: Duration = Duration::from_secs(60);

struct Fetch {
    request: FetchRequest,
    reply: Reply<FetchRequest>,
    reader: Reader,
    deadline: Instant,
    /// Set once a large fetch has parked.
    charge: Option<Charge>,
}

/// One look at every partition of a fetch.
struct Look {
    hosted: Arc<Hosted>,
    /// In the order of the request.
    results: Vec<Result<Found, PartitionError>>,
    bytes: usize,
    /// A partition has more than one response can take, so waiting would add nothing to it.
    has_backlog: bool,
}

struct Found {
    partition: Arc<Partition>,
    fetched: Fetched,
    /// Stands in for the records, if their file may not stay open.
    copy: Option<Bytes>,
}

pub fn fetch(context: Context, mut request: FetchRequest, reply: Reply<FetchRequest>) {
    let (replica, epoch) = match reply.version() {
        FIRST_WITH_REPLICA_STATE.. => {
            (request.replica_state.replica_id, request.replica_state.replica_epoch)
        }
        _ => (request.replica_id, Default::default()),
    };
    let reader = replica.known().map_or(Reader::Consumer, |id| Reader::Follower(id, epoch));
    let refuse = |error_code| FetchResponse { error_code, ..Default::default() };
    if reader != Reader::Consumer {
        if !reply.connection().inter_broker {
            return reply.send(&refuse(ErrorCode::CLUSTER_AUTHORIZATION_FAILED));
        }
        reply.connection().mark_as_broker();
    }
    // Session id 0 in every response tells clients to keep sending whole requests.
    if request.session_epoch > 0 {
        return reply.send(&refuse(ErrorCode::FETCH_SESSION_ID_NOT_FOUND));
    }
    let deadline = Instant::now() + clock::timeout(request.max_wait_ms).min(MAX_WAIT);
    request.topics = distinct::merge_repeats(request.topics);
    let fetch = Fetch { request, reply, reader, deadline, charge: None };
    fetch.attempt(context.broker, true, context.wakeups);
}

impl Fetch {
    fn attempt(mut self, broker: &Arc<Broker>, is_fresh: bool, wakeups: &mut Wakeups) {
        let look = self.look(broker.hosted(), is_fresh, wakeups);
        let has_news = |result: &Result<Found, _>| {
            !result.as_ref().is_ok_and(|found| found.fetched.diverging.is_none())
        };
        if look.bytes >= self.request.min_bytes.try_into().unwrap_or(0)
            || look.has_backlog
            || look.results.is_empty()
            || look.results.iter().any(has_news)
            || Instant::now() >= self.deadline
            || !self.may_park()
        {
            return self.answer(look, broker);
        }
        let seen = look.results.into_iter().flatten();
        let seen = seen.map(|found| (found.partition, found.fetched.visible_end));
        parked::park(broker, self, seen.collect(), wakeups);
    }

    /// A large fetch that finds no memory to wait in is answered early, and its client asks again.
    fn may_park(&mut self) -> bool {
        let (Some(bytes), None) = (self.reply.parked_bytes(), &self.charge) else { return true };
        let long_polls = &self.reply.connection().pools().long_polls;
        self.charge = (!long_polls.is_spent()).then(|| long_polls.charge(bytes));
        self.charge.is_some()
    }

    fn key<'a>(&self, topic: &'a FetchTopic) -> TopicKey<'a> {
        match self.reply.version() {
            FIRST_WITH_TOPIC_IDS.. => TopicKey::Id(topic.topic_id),
            _ => TopicKey::Name(&topic.topic),
        }
    }

    fn look(&self, hosted: Arc<Hosted>, is_fresh: bool, wakeups: &mut Wakeups) -> Look {
        let size = |bytes: i32| usize::try_from(bytes).unwrap_or(0);
        let max_bytes = size(self.request.max_bytes).min(hosted.settings.fetch_max_bytes);
        let (mut bytes, mut has_backlog) = (0, false);
        let mut read = |key, wanted: &FetchPartition| {
            let (topic, partition) = hosted.find(key, wanted.partition)?;
            if topic.settings.compression_type == Some(Compression::Zstd)
                && self.reply.version() < FIRST_WITH_ZSTD
            {
                return Err(PartitionError::ZstdUnsupported);
            }
            let from = Position {
                reader: self.reader,
                offset: wanted.fetch_offset,
                current_epoch: wanted.current_leader_epoch,
                last_fetched_epoch: wanted.last_fetched_epoch,
                is_fresh,
            };
            let read = Read {
                from,
                max_bytes: size(wanted.partition_max_bytes).min(max_bytes.saturating_sub(bytes)),
                // Or a batch above the limits would stop its reader for good.
                at_least_one: bytes == 0,
            };
            let mut fetched = partition.read(read, wakeups)?;
            bytes += fetched.records.as_ref().map_or(0, |slice| slice.range.len);
            has_backlog |= fetched.records.as_ref().is_some_and(|slice| slice.is_cut_short);
            let copy = fetched.records.take_if(|slice| !slice.may_stay_open);
            let copy = copy
                .map(|slice| slice.to_bytes())
                .transpose()
                .map_err(PartitionError::Unreadable)?;
            Ok(Found { partition: partition.clone(), fetched, copy })
        };
        let mut results = Vec::new();
        for topic in &self.request.topics {
            let key = self.key(topic);
            results.extend(topic.partitions.iter().map(|wanted| read(key, wanted)));
        }
        Look { hosted, results, bytes, has_backlog }
    }

    fn answer(self, look: Look, broker: &Broker) {
        let mut results = look.results.into_iter();
        let responses = self.request.topics.iter().map(|topic| {
            let partitions = topic
                .partitions
                .iter()
                .zip(&mut results)
                .map(|(wanted, result)| self.partition_data(wanted.partition, result));
            let partitions: Vec<_> = partitions.collect();
            self.count(&look.hosted, self.key(topic), &partitions, broker);
            FetchableTopicResponse {
                topic: topic.topic.clone(),
                topic_id: topic.topic_id,
                partitions,
            }
        });
        let responses = responses.collect();
        let mut response = FetchResponse { responses, ..Default::default() };
        let (version, listener) = (self.reply.version(), &self.reply.connection().listener);
        leader_hints::add_to_fetch(&mut response, version, &look.hosted, listener);
        self.reply.send(&response);
    }

    fn partition_data(
        &self,
        partition_index: i32,
        result: Result<Found, PartitionError>,
    ) -> PartitionData {
        match result {
            Ok(Found { fetched, copy, .. }) => PartitionData {
                partition_index,
                high_watermark: fetched.high_watermark,
                last_stable_offset: fetched.high_watermark,
                log_start_offset: fetched.log_start,
                diverging_epoch: (fetched.diverging)
                    .map(|end| EpochEndOffset { epoch: end.epoch, end_offset: end.offset })
                    .unwrap_or_default(),
                aborted_transactions: (self.request.isolation_level == READ_COMMITTED)
                    .then(Vec::new),
                records: (fetched.records.map(ready_to_send).or(copy.map(Records::Bytes)))
                    .unwrap_or_default(),
                ..Default::default()
            },
            Err(error) => PartitionData {
                partition_index,
                error_code: error.code(),
                // Spares a follower a second request to learn where to start again.
                log_start_offset: match (error, self.reader) {
                    (PartitionError::OutOfRange { log_start }, Reader::Follower(..)) => log_start,
                    _ => Offset::NONE,
                },
                ..Default::default()
            },
        }
    }

    fn count(&self, hosted: &Hosted, key: TopicKey, answers: &[PartitionData], broker: &Broker) {
        let Some(topic) = hosted.topic(key) else { return };
        let failed = answers.iter().filter(|answer| !answer.error_code.is_ok()).count();
        let bytes: usize = answers.iter().map(|answer| answer.records.len()).sum();
        topic.metrics.fetch_requests.inc_by(answers.len() as u64);
        topic.metrics.failed_fetch_requests.inc_by(failed as u64);
        match self.reader {
            Reader::Consumer => topic.metrics.bytes_out.inc_by(bytes as u64),
            Reader::Follower(..) => broker.metrics.replication_bytes_out.inc_by(bytes as u64),
        }
    }
}

/// Reads a cold range now, on the handler, so that `sendfile` does not block a processor.
fn ready_to_send(slice: Slice) -> Records {
    slice.prefetch();
    Records::File(slice.range)
}
