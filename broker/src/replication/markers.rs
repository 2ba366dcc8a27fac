//! Ends transactions in the partitions that this broker leads.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::OFFSETS_TOPIC;
use klamm_wire::batch::Marker;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerPartitionResult, WritableTxnMarkerResult,
    WritableTxnMarkerTopic, WritableTxnMarkerTopicResult, WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
};
use klamm_wire::{ErrorCode, LeaderEpoch};
use parking_lot::Mutex;

use super::{
    Acks, Hosted, PartitionError, Pending, Protocol, Terms, TopicKey, Write, await_commit,
};
use crate::broker::Broker;
use crate::purgatory::Wakeups;
use crate::{clock, groups};

/// Kafka's default `request.timeout.ms`. The request has no timeout of its own.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(30);

type Done = Box<dyn FnOnce(WriteTxnMarkersResponse, &mut Wakeups) + Send>;

/// The outcomes so far. Whoever lets go of it last answers.
struct Outcomes {
    request: WriteTxnMarkersRequest,
    /// One for each partition of each marker, in the request's order.
    codes: Mutex<Vec<ErrorCode>>,
    done: Mutex<Done>,
}

/// Appends the markers, and calls `done` once each is committed or has failed: always as a
/// wake-up, never within this call. The response is in the request's order.
pub fn write_markers(
    broker: &Arc<Broker>,
    request: WriteTxnMarkersRequest,
    wakeups: &mut Wakeups,
    done: impl FnOnce(WriteTxnMarkersResponse, &mut Wakeups) + Send + 'static,
) {
    let codes = Mutex::new(vec![ErrorCode::NONE; targets(&request).count()]);
    let outcomes = Arc::new(Outcomes { request, codes, done: Mutex::new(Box::new(done)) });
    let hosted = broker.hosted();
    let (mut pending, mut places) = (Vec::new(), Vec::new());
    for (place, (asked, topic, index, leader_epoch)) in targets(&outcomes.request).enumerate() {
        let marker = Marker {
            producer: asked.producer_id,
            epoch: asked.producer_epoch,
            commits: asked.transaction_result,
            coordinator_epoch: asked.coordinator_epoch,
        };
        let protocol =
            if asked.transaction_version >= 2 { Protocol::V2 } else { Protocol::Verified };
        let terms = Terms { protocol, verified: None };
        if marker.producer.known().is_none() || marker.epoch.known().is_none() {
            outcomes.note(place, ErrorCode::INVALID_REQUEST);
            continue;
        }
        let partition = hosted.image().topic_named(topic).and_then(|it| it.partition(index));
        if leader_epoch.is_some_and(|epoch| partition.is_some_and(|it| it.leader_epoch != epoch)) {
            outcomes.note(place, ErrorCode::NOT_LEADER_OR_FOLLOWER);
            continue;
        }
        if topic == OFFSETS_TOPIC
            && let Some(shard) = broker.groups.shard(index)
        {
            let outcomes = outcomes.clone();
            groups::write_marker(&shard, marker, terms, wakeups, move |code, wakeups| {
                outcomes.note(place, code);
                outcomes.release(wakeups);
            });
            continue;
        }
        match append(&hosted, (topic, index), marker, terms, wakeups) {
            Ok(Some(write)) => {
                pending.push(write);
                places.push(place);
            }
            Ok(None) => {}
            Err(error) => outcomes.note(place, error.code()),
        }
    }
    await_commit(broker, pending, COMMIT_TIMEOUT, wakeups, move |commits, wakeups| {
        for (place, commit) in places.into_iter().zip(commits) {
            commit.unwrap_or_else(|error| outcomes.note(place, error.code()));
        }
        outcomes.release(wakeups);
    });
}

fn targets(
    request: &WriteTxnMarkersRequest,
) -> impl Iterator<Item = (&WritableTxnMarker, &str, i32, Option<LeaderEpoch>)> {
    request.markers.iter().flat_map(|marker| {
        marker.topics.iter().flat_map(move |topic| {
            topic.partition_indexes.iter().enumerate().map(move |(position, &index)| {
                (marker, topic.name.as_str(), index, topic.leader_epochs.get(position).copied())
            })
        })
    })
}

fn append(
    hosted: &Hosted,
    (topic, index): (&str, i32),
    marker: Marker,
    terms: Terms,
    wakeups: &mut Wakeups,
) -> Result<Option<Pending>, PartitionError> {
    let (topic, partition) = hosted.find(TopicKey::Name(topic), index)?;
    // Such a marker must pass through the groups' coordinator, which is not here.
    if topic.metadata.name == OFFSETS_TOPIC {
        return Err(PartitionError::NotLeader);
    }
    // Only its coordinator writes there, so no producer's records wait for this marker.
    if topic.metadata.is_internal() {
        return Ok(None);
    }
    let batch = marker.to_batch(clock::wall_ms());
    let size_bytes = batch.header.size_bytes();
    let write = Write { batch, acks: Acks::All, only_in: None, after_refusals: false };
    let written = partition.append_on(terms, write, wakeups)?;
    topic.metrics.messages_in.inc();
    topic.metrics.bytes_in.inc_by(size_bytes as u64);
    Ok(written.pending)
}

impl Outcomes {
    fn note(&self, place: usize, code: ErrorCode) {
        self.codes.lock()[place] = code;
    }

    fn release(self: Arc<Self>, wakeups: &mut Wakeups) {
        let Some(Self { request, codes, done }) = Arc::into_inner(self) else { return };
        done.into_inner()(markers_response(request, codes.into_inner()), wakeups);
    }
}

/// Gives the request's partitions these codes, in order.
pub fn markers_response(
    request: WriteTxnMarkersRequest,
    codes: impl IntoIterator<Item = ErrorCode>,
) -> WriteTxnMarkersResponse {
    let mut codes = codes.into_iter();
    let mut of_topic = |WritableTxnMarkerTopic { name, partition_indexes, .. }| {
        let partitions =
            partition_indexes.into_iter().zip(&mut codes).map(|(partition_index, error_code)| {
                WritableTxnMarkerPartitionResult { partition_index, error_code }
            });
        WritableTxnMarkerTopicResult { name, partitions: partitions.collect() }
    };
    let markers = request.markers.into_iter().map(|marker| WritableTxnMarkerResult {
        producer_id: marker.producer_id,
        topics: marker.topics.into_iter().map(&mut of_topic).collect(),
    });
    WriteTxnMarkersResponse { markers: markers.collect() }
}
