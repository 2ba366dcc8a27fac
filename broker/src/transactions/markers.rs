//! Takes a decided transaction's markers to its partitions' leaders, for as long as this broker is
//! its coordinator. Each leader's share goes its own way, so a slow one holds up no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_coordinator::transactions::{Destination, Markers, TransactionCoordinator};
use klamm_metadata::Image;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerResult, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{BrokerId, ProducerId};
use tracing::warn;

use crate::clock::WarningLimit;
use crate::courier::Parcel;
use crate::purgatory::Wakeups;
use crate::replication::write_markers;

/// Most failures pass as soon as both brokers have the same metadata.
const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const WARN_AFTER: Duration = Duration::from_secs(30);

type Shard = crate::coordination::Shard<TransactionCoordinator>;

#[derive(Clone)]
struct Delivery {
    shard: Arc<Shard>,
    started: Instant,
    /// Before the next attempt.
    pause: Duration,
}

pub(super) fn deliver(shard: &Arc<Shard>, markers: &Markers, wakeups: &mut Wakeups) {
    let delivery = Delivery { shard: shard.clone(), started: Instant::now(), pause: FIRST_PAUSE };
    delivery.attempt(markers, wakeups);
}

impl Delivery {
    fn attempt(&self, markers: &Markers, wakeups: &mut Wakeups) {
        if !self.shard.is_active() {
            return;
        }
        let hosted = self.shard.broker.hosted();
        for (destination, share) in
            markers.split(|topic, index| locate(hosted.image(), topic, index))
        {
            match destination {
                Destination::Leader(leader) => {
                    self.clone().send(leader, share, hosted.image(), wakeups)
                }
                Destination::Leaderless => self.clone().retry(share, None),
                Destination::Deleted => self.report(&share, wakeups),
            }
        }
    }

    fn send(self, leader: BrokerId, markers: Markers, image: &Image, wakeups: &mut Wakeups) {
        let (broker, mut marker) = (self.shard.broker.clone(), markers.request(self.shard.epoch));
        // If this leader is replaced and comes back, its successor has had the marker meanwhile.
        for topic in &mut marker.topics {
            let known = image.topic_named(&topic.name);
            let partitions =
                topic.partition_indexes.iter().map_while(|&index| known?.partition(index));
            topic.leader_epochs = partitions.map(|partition| partition.leader_epoch).collect();
        }
        let done = move |result, wakeups: &mut Wakeups| self.settle(markers, result, wakeups);
        if leader != broker.settings.node_id {
            return broker.transactions.markers.send(&broker, leader, marker, Box::new(done));
        }
        // Later, so that the other brokers' shares are on their way while this one is appended.
        wakeups.push(move |wakeups| {
            let request = WritableTxnMarker::pack(vec![marker]);
            write_markers(&broker, request, wakeups, |mut response, wakeups| {
                done(response.markers.pop(), wakeups);
            });
        });
    }

    fn settle(
        self,
        markers: Markers,
        result: Option<WritableTxnMarkerResult>,
        wakeups: &mut Wakeups,
    ) {
        let Some(result) = result else { return self.retry(markers, None) };
        let (written, owed) = markers.settle(&result);
        if !written.partitions.is_empty() {
            self.report(&written, wakeups);
        }
        if !owed.partitions.is_empty() {
            self.retry(owed, Some(result));
        }
    }

    fn report(&self, written: &Markers, wakeups: &mut Wakeups) {
        self.shard.advance(|coordinator, now| coordinator.marked(written, now), wakeups);
    }

    fn retry(mut self, markers: Markers, result: Option<WritableTxnMarkerResult>) {
        static WARNINGS: WarningLimit = WarningLimit::new();
        if self.started.elapsed() >= WARN_AFTER && WARNINGS.allows() {
            let topics = result.into_iter().flat_map(|result| result.topics);
            let mut codes = topics.flat_map(|topic| topic.partitions).map(|it| it.error_code);
            warn!(
                transactional_id = &*markers.transactional_id,
                partition = ?markers.partitions.iter().next(),
                error = ?codes.find(|code| !code.is_ok()),
                "a transaction cannot end until this partition has a leader that takes its marker"
            );
        }
        let (broker, at) = (self.shard.broker.clone(), Instant::now() + self.pause);
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        broker.purgatory.schedule(at, move |wakeups| self.attempt(&markers, wakeups));
    }
}

fn locate(image: &Image, topic: &str, index: i32) -> Destination {
    match image.topic_named(topic).and_then(|topic| topic.partition(index)) {
        Some(partition) => partition.leader.map_or(Destination::Leaderless, Destination::Leader),
        None => Destination::Deleted,
    }
}

impl Parcel for WritableTxnMarker {
    type Request = WriteTxnMarkersRequest;
    type Key = ProducerId;
    type Receipt = WritableTxnMarkerResult;

    /// Long, since a marker that is given up on may still be written, and later than its repeat.
    const TIMEOUT: Duration = Duration::from_secs(60);

    fn key(&self) -> ProducerId {
        self.producer_id
    }

    fn entries(&self) -> usize {
        1 + self.topics.iter().map(|topic| 1 + topic.partition_indexes.len()).sum::<usize>()
    }

    fn pack(markers: Vec<Self>) -> WriteTxnMarkersRequest {
        WriteTxnMarkersRequest { markers }
    }

    fn unpack(response: WriteTxnMarkersResponse) -> Vec<(ProducerId, Self::Receipt)> {
        response.markers.into_iter().map(|result| (result.producer_id, result)).collect()
    }
}
