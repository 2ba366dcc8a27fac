//! Turns a look into a response, without the partitions that a session has been told about.

use klamm_log::{Aborted, Slice};
use klamm_wire::messages::fetch::{
    AbortedTransaction, EpochEndOffset, FetchResponse, FetchableTopicResponse, PartitionData,
};
use klamm_wire::{Offset, Records};

use super::look::{Found, Look};
use super::resting::Resting;
use super::sessions::NO_SESSION;
use super::wanted::{Name, WantedPartition};
use super::{Fetch, sessions_of};
use crate::api::records::leader_hints;
use crate::api::records::quota::Metered;
use crate::replication::{HostedTopic, Isolation, PartitionError, Reader};

impl Fetch {
    pub(super) fn answer(mut self, look: Look) {
        let (mut wanted, mut results) =
            (std::mem::take(&mut self.wanted), look.results.into_iter());
        let (mut responses, may_rest) = (Vec::new(), self.session.is_some() && wanted.by_id);
        // The turn stays with the same partition, though others before it go to rest.
        let (mut place, mut next_first) = (0, look.next_first);
        for topic in &mut wanted.topics {
            let (mut partitions, reads) = (Vec::new(), topic.partitions.len());
            topic.partitions.retain_mut(|one| {
                let result = results.next().expect("each awake partition was looked at");
                let partition = result.as_ref().ok().map(|found| found.partition.clone());
                let untold = self.untold(one, result);
                let rests = partition.filter(|_| may_rest && untold.is_none()).is_some_and(|it| {
                    let fresh = || Resting::new(self.reader, look.hosted.image().acls());
                    let position = self.position(&one.asked, false);
                    wanted.resting.get_or_insert_with(fresh).add(one, &it, position)
                });
                next_first -= usize::from(rests && place < look.next_first);
                place += 1;
                partitions.extend(untold);
                !rests
            });
            topic.partitions.shrink_to(2 * topic.partitions.len());
            if let Some(hosted) = look.hosted.topic(topic.name.key(wanted.by_id)) {
                self.count(hosted, reads, &partitions);
            }
            if !partitions.is_empty() {
                let Name { topic, topic_id } = topic.name.clone();
                responses.push(FetchableTopicResponse { topic, topic_id, partitions });
            }
        }
        if look.throttled_bytes > 0 {
            self.broker.outbound.spend(look.throttled_bytes);
        }
        if let Some(id) = self.session {
            wanted.first = next_first;
            sessions_of(&self.broker, self.reader).end(id, wanted);
        }
        let session_id = self.session.unwrap_or(NO_SESSION);
        let charge = |it: Metered| it.charge(&self.broker, &self.reply, look.bytes);
        let throttle_time_ms = self.metered.map_or(0, charge);
        let mut response =
            FetchResponse { throttle_time_ms, session_id, responses, ..Default::default() };
        let (version, listener) = (self.reply.version(), &self.reply.connection().listener);
        leader_hints::add_to_fetch(&mut response, version, &look.hosted, listener);
        // A broker has the addresses from its own metadata.
        if self.is_from_follower() {
            response.node_endpoints.clear();
        }
        self.reply.send(&response);
    }

    fn untold(
        &self,
        wanted: &mut WantedPartition,
        result: Result<Found, PartitionError>,
    ) -> Option<PartitionData> {
        let has_news = result.as_ref().is_ok_and(|found| found.has_news);
        let data = self.partition_data(wanted.asked.partition, result);
        // A fetcher reads no bounds from an error, or from an order to truncate.
        let is_plain = data.error_code.is_ok() && data.diverging_epoch == EpochEndOffset::default();
        let bounds = is_plain.then_some((data.log_start_offset, data.high_watermark));
        let told = std::mem::replace(&mut wanted.told, bounds);
        (has_news || !is_plain || told != bounds || !data.records.is_empty()).then_some(data)
    }

    fn partition_data(
        &self,
        partition_index: i32,
        result: Result<Found, PartitionError>,
    ) -> PartitionData {
        match result {
            Ok(Found { fetched, copy, nearer, .. }) => PartitionData {
                partition_index,
                high_watermark: fetched.high_watermark,
                last_stable_offset: fetched.last_stable,
                log_start_offset: fetched.log_start,
                diverging_epoch: (fetched.diverging)
                    .map(|end| EpochEndOffset { epoch: end.epoch, end_offset: end.offset })
                    .unwrap_or_default(),
                aborted_transactions: (self.isolation() == Isolation::ReadCommitted)
                    .then(|| fetched.aborted.iter().map(aborted_transaction).collect()),
                preferred_read_replica: nearer.unwrap_or_default(),
                records: (fetched.records.map(ready_to_send).or(copy.map(Records::Bytes)))
                    .unwrap_or_default(),
                ..Default::default()
            },
            Err(error) => PartitionData {
                partition_index,
                error_code: error.code(),
                // As in Kafka, where the list is null only once a log has been looked for.
                aborted_transactions: matches!(
                    error,
                    PartitionError::Unknown
                        | PartitionError::UnknownTopicId
                        | PartitionError::Forbidden
                )
                .then(Vec::new),
                // Spares a follower a second request to learn where to start again.
                log_start_offset: match (error, self.reader) {
                    (PartitionError::OutOfRange { log_start }, Reader::Follower(..)) => log_start,
                    _ => Offset::NONE,
                },
                ..Default::default()
            },
        }
    }

    fn count(&self, topic: &HostedTopic, reads: usize, answers: &[PartitionData]) {
        let failed = answers.iter().filter(|answer| !answer.error_code.is_ok()).count();
        let bytes: usize = answers.iter().map(|answer| answer.records.len()).sum();
        topic.metrics.fetch_requests.inc_by(reads as u64);
        topic.metrics.failed_fetch_requests.inc_by(failed as u64);
        match self.is_from_follower() {
            true => self.broker.metrics.replication_bytes_out.inc_by(bytes as u64),
            false => topic.metrics.bytes_out.inc_by(bytes as u64),
        }
    }
}

fn aborted_transaction(aborted: &Aborted) -> AbortedTransaction {
    AbortedTransaction { producer_id: aborted.producer, first_offset: aborted.first_offset }
}

/// Reads a cold range now, on the handler, so that `sendfile` does not block a processor.
fn ready_to_send(slice: Slice) -> Records {
    slice.prefetch();
    Records::File(slice.range)
}
