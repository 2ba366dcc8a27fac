//! ListOffsets and OffsetForLeaderEpoch: finding a position in a log.

use std::collections::HashMap;

use klamm_log::TimestampedOffset;
use klamm_metadata::access::Operation::{ClusterAction, Describe};
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse,
    ListOffsetsTopicResponse,
};
use klamm_wire::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition, OffsetForLeaderTopicResult,
};
use klamm_wire::{BrokerId, ErrorCode};

use crate::api::{Context, Reply};
use crate::replication::{Hosted, Isolation, OffsetQuery, PartitionError, TopicKey};
use crate::security::Resource;

const FIRST_WITH_OFFSET_NOT_AVAILABLE: i16 = 5;

/// What a request may have in place of a timestamp.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

pub fn list_offsets(
    context: Context,
    request: ListOffsetsRequest,
    reply: Reply<ListOffsetsRequest>,
) {
    let hosted = context.hosted();
    let isolation = Isolation::from_level(request.isolation_level);
    // By topic first, so that a long name is hashed once and not for each partition.
    let mut mentions = HashMap::<_, HashMap<_, usize>>::new();
    for topic in &request.topics {
        let mentions = mentions.entry(&topic.name).or_default();
        for wanted in &topic.partitions {
            *mentions.entry(wanted.partition_index).or_default() += 1;
        }
    }
    let topics = request.topics.iter().filter(|topic| !topic.partitions.is_empty()).map(|topic| {
        let mentions = &mentions[&topic.name];
        let allowed = reply.access.check(Describe, Resource::Topic(&topic.name));
        let partitions = topic.partitions.iter().map(|wanted| {
            let partition_index = wanted.partition_index;
            let found = allowed.and_then(|()| match (mentions[&partition_index], isolation) {
                (1, Some(isolation)) => {
                    let asker = (request.replica_id, isolation);
                    find_offset(&hosted, &topic.name, wanted, asker, reply.version())
                }
                _ => Err(ErrorCode::INVALID_REQUEST),
            });
            let blank = ListOffsetsPartitionResponse { partition_index, ..Default::default() };
            match found {
                Ok(Some(TimestampedOffset { offset, timestamp, epoch: leader_epoch })) => {
                    ListOffsetsPartitionResponse { offset, timestamp, leader_epoch, ..blank }
                }
                Ok(None) => blank,
                Err(error_code) => ListOffsetsPartitionResponse { error_code, ..blank },
            }
        });
        ListOffsetsTopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
    });
    let response = ListOffsetsResponse { topics: topics.collect(), ..Default::default() };
    reply.send(&response);
}

fn find_offset(
    hosted: &Hosted,
    topic: &str,
    wanted: &ListOffsetsPartition,
    asker: (BrokerId, Isolation),
    version: i16,
) -> Result<Option<TimestampedOffset>, ErrorCode> {
    // Negative timestamps are modes, each from the version that brought it.
    let query = match (wanted.timestamp, version) {
        (timestamp_ms @ 0.., _) => OffsetQuery::Timestamp(timestamp_ms),
        (LATEST, _) => OffsetQuery::Latest,
        (EARLIEST, _) | (EARLIEST_LOCAL, 8..) => OffsetQuery::Earliest,
        (MAX_TIMESTAMP, 7..) => OffsetQuery::MaxTimestamp,
        (LATEST_TIERED, 9..) | (EARLIEST_PENDING_UPLOAD, 11..) => OffsetQuery::Tiered,
        _ => return Err(ErrorCode::UNSUPPORTED_VERSION),
    };
    (hosted.find(TopicKey::Name(topic), wanted.partition_index))
        .and_then(|(_, partition)| partition.find_offset(query, asker, wanted.current_leader_epoch))
        .map_err(|error| match error {
            PartitionError::OffsetNotAvailable if version < FIRST_WITH_OFFSET_NOT_AVAILABLE => {
                ErrorCode::LEADER_NOT_AVAILABLE
            }
            error => error.code(),
        })
}

pub fn offset_for_leader_epoch(
    context: Context,
    request: OffsetForLeaderEpochRequest,
    reply: Reply<OffsetForLeaderEpochRequest>,
) {
    let hosted = context.hosted();
    let sees_all = reply.access.may(ClusterAction, Resource::Cluster);
    let topics = request.topics.into_iter().map(|topic| {
        let denial =
            (!sees_all).then(|| reply.access.check(Describe, Resource::Topic(&topic.topic)).err());
        let ends = topic.partitions.iter().map(|wanted| match denial.flatten() {
            Some(error_code) => {
                EpochEndOffset { error_code, partition: wanted.partition, ..Default::default() }
            }
            None => epoch_end(&hosted, &topic.topic, wanted),
        });
        OffsetForLeaderTopicResult { partitions: ends.collect(), topic: topic.topic }
    });
    let response = OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() };
    reply.send(&response);
}

fn epoch_end(hosted: &Hosted, topic: &str, wanted: &OffsetForLeaderPartition) -> EpochEndOffset {
    let found = hosted.find(TopicKey::Name(topic), wanted.partition).and_then(|(_, partition)| {
        partition.end_of_epoch(wanted.leader_epoch, wanted.current_leader_epoch)
    });
    let error_code = found.as_ref().err().map_or(ErrorCode::NONE, PartitionError::code);
    let end = found.ok().flatten().unwrap_or_default();
    let partition = wanted.partition;
    EpochEndOffset { error_code, partition, leader_epoch: end.epoch, end_offset: end.offset }
}
