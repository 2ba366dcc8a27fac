//! One look at every partition of a fetch that is not resting.

use std::sync::Arc;

use bytes::Bytes;
use klamm_metadata::access::Operation;
use klamm_settings::ReplicaSelector;
use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::{BrokerId, Offset};

use super::Fetch;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{
    Bound, Fetched, Hosted, HostedTopic, Partition, PartitionError, Position, Read, Reader, Seen,
    TopicKey, throttled_rate,
};

/// From a follower that need not hear of each commit at once.
const UNSTATED_HIGH_WATERMARK: Offset = Offset(i64::MAX);

pub(super) struct Look {
    pub hosted: Arc<Hosted>,
    /// In the order of the wanted partitions.
    pub results: Vec<Result<Found, PartitionError>>,
    pub bytes: usize,
    /// Those of the bytes that count against `leader.replication.throttled.rate`.
    pub throttled_bytes: usize,
    /// The most that the client's quota lets it have. With none, it is told at once to pause.
    quota_bytes: usize,
    /// The partition after the last that gave records.
    pub next_first: usize,
}

pub(super) struct Found {
    pub partition: Arc<Partition>,
    pub fetched: Fetched,
    /// Stands in for the records, if their file may not stay open.
    pub copy: Option<Bytes>,
    /// The follower that the consumer should read from instead.
    pub nearer: Option<BrokerId>,
    /// There is something besides records that the fetcher must hear now.
    pub has_news: bool,
    /// There is more than one response can take, so waiting would add nothing to it.
    has_backlog: bool,
}

impl Fetch {
    pub(super) fn look(&mut self, is_fresh: bool, wakeups: &mut Wakeups) -> Look {
        let hosted = self.broker.hosted();
        self.wanted.rouse_stirred(hosted.image().acls());
        let count = self.wanted.awake_len();
        let first = self.wanted.first.checked_rem(count).unwrap_or(0);
        let mut look = Look {
            hosted,
            results: Vec::with_capacity(count),
            bytes: 0,
            throttled_bytes: 0,
            quota_bytes: self.metered.map_or(usize::MAX, |metered| {
                if metered.is_exceeded(&self.broker) { 0 } else { metered.quota.burst_bytes }
            }),
            next_first: first,
        };
        let places = || self.wanted.iter().enumerate();
        // A topic's partitions stand together, so a topic that is allowed is checked once.
        let mut allowed = None;
        for (place, (key, asked)) in places().skip(first).chain(places().take(first)) {
            let bytes_before = look.bytes;
            let result = match self.reader {
                Reader::Follower(..) => Ok(()),
                _ if allowed == Some(key) => Ok(()),
                _ => self.reply.access.check_topic(Operation::Read, &look.hosted, key),
            };
            allowed = result.is_ok().then_some(key);
            let result = result.and_then(|()| self.read(key, asked, is_fresh, &mut look, wakeups));
            look.results.push(result);
            if look.bytes > bytes_before {
                look.next_first = place + 1;
            }
        }
        look.results.rotate_right(first);
        look
    }

    fn read(
        &self,
        key: TopicKey,
        asked: &FetchPartition,
        is_fresh: bool,
        look: &mut Look,
        wakeups: &mut Wakeups,
    ) -> Result<Found, PartitionError> {
        let hosted = &*look.hosted;
        let (topic, partition) = hosted.find(key, asked.partition)?;
        let nearer = self.nearer_replica(hosted, partition, asked.fetch_offset);
        let allowance = self.throttle_allowance(hosted, topic, asked.partition);
        let allowed_bytes = match nearer {
            Some(_) => 0,
            None => allowance.map_or(look.quota_bytes.saturating_sub(look.bytes), |bytes| {
                bytes.saturating_sub(look.throttled_bytes)
            }),
        };
        let size = |bytes: i32| usize::try_from(bytes).unwrap_or(0);
        let max_bytes = size(self.request.max_bytes).min(hosted.settings.fetch_max_bytes);
        let read = Read {
            from: self.position(asked, is_fresh),
            isolation: self.isolation(),
            follower_start: asked.log_start_offset,
            max_bytes: (size(asked.partition_max_bytes).min(allowed_bytes))
                .min(max_bytes.saturating_sub(look.bytes)),
            // Or a batch above the limits would stop its reader for good.
            at_least_one: look.bytes == 0 && allowed_bytes > 0,
        };
        let mut fetched = match partition.read(read, wakeups) {
            // A consumer without a rack takes this broker for the leader, and would give up its
            // offset on the word of a replica that is merely behind.
            Err(PartitionError::OutOfRange { .. })
                if self.reader == Reader::RoamingConsumer
                    && self.request.rack_id.is_empty()
                    && !partition.is_led_here() =>
            {
                return Err(PartitionError::NotLeader);
            }
            fetched => fetched?,
        };
        let lags = self.is_from_follower() && has_stale_bounds(asked, &fetched);

        let bytes = fetched.records.as_ref().map_or(0, |slice| slice.range.len);
        let has_backlog = fetched.records.as_ref().is_some_and(|slice| slice.is_cut_short);
        let has_news = lags || nearer.is_some() || fetched.diverging.is_some();
        let copy = fetched.records.take_if(|slice| !slice.may_stay_open);
        let copy =
            copy.map(|slice| slice.to_bytes()).transpose().map_err(PartitionError::Unreadable)?;
        let partition = partition.clone();
        look.bytes += bytes;
        look.throttled_bytes += allowance.map_or(0, |_| bytes);
        Ok(Found { partition, fetched, copy, nearer, has_news, has_backlog })
    }

    pub(super) fn position(&self, asked: &FetchPartition, is_fresh: bool) -> Position {
        Position {
            reader: self.reader,
            offset: asked.fetch_offset,
            current_epoch: asked.current_leader_epoch,
            last_fetched_epoch: asked.last_fetched_epoch,
            is_fresh,
        }
    }

    /// A follower in the consumer's rack, unless this broker is there itself (KIP-392).
    fn nearer_replica(
        &self,
        hosted: &Hosted,
        partition: &Partition,
        offset: Offset,
    ) -> Option<BrokerId> {
        let (settings, rack) = (&hosted.settings, Some(&self.request.rack_id));
        if settings.replica_selector != ReplicaSelector::SameRack
            || self.reader != Reader::RoamingConsumer
            || settings.broker_rack.as_ref() == rack
        {
            return None;
        }
        let listener = &self.reply.connection().listener;
        partition.follower_to_read(offset, |id| {
            let broker = hosted.image().broker(id);
            broker.is_some_and(|it| it.rack.as_ref() == rack && it.endpoint(listener).is_some())
        })
    }

    /// `None` unless a throttled leader serves a follower that is out of sync.
    fn throttle_allowance(
        &self,
        hosted: &Hosted,
        topic: &HostedTopic,
        index: i32,
    ) -> Option<usize> {
        let Reader::Follower(follower, _) = self.reader else { return None };
        let settings = &hosted.settings;
        let listed = (settings.leader_replication_throttled_rate)
            .filter(|_| topic.settings.leader_throttled_replicas.contains(index, settings.node_id));
        let rate = throttled_rate(settings, topic.metadata.partition(index)?, follower, listed)?;
        Some(self.broker.outbound.allowance(rate, clock::uptime()))
    }
}

/// Whether an answer would move the start or the high watermark that a follower has stated.
fn has_stale_bounds(asked: &FetchPartition, fetched: &Fetched) -> bool {
    asked.log_start_offset.known().is_some_and(|start| start < fetched.log_start)
        || asked.high_watermark < fetched.high_watermark.min(asked.fetch_offset)
}

impl Look {
    pub fn cannot_wait(&self) -> bool {
        let may_wait = |found: &Found| !found.has_news && !found.has_backlog;
        self.bytes >= self.quota_bytes
            || !self.results.iter().all(|it| it.as_ref().is_ok_and(may_wait))
    }

    /// What the fetch waits on.
    pub fn into_seen(self, fetch: &Fetch) -> Vec<Seen> {
        let mut seen = Vec::with_capacity(self.results.len());
        for (found, (_, asked)) in self.results.into_iter().zip(fetch.wanted.iter()) {
            let Ok(Found { partition, fetched, .. }) = found else { continue };
            if fetch.is_from_follower() && asked.high_watermark != UNSTATED_HIGH_WATERMARK {
                let (bound, at) = (Bound::HighWatermark, fetched.high_watermark);
                seen.push(Seen { partition: partition.clone(), bound, at });
            }
            seen.push(Seen { partition, bound: fetch.reader.into(), at: fetched.visible_end });
        }
        seen
    }
}
