//! DescribeLogDirs and AlterReplicaLogDirs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use klamm_log::LogName;
use klamm_metadata::access::Operation::{Alter, Describe};
use klamm_wire::messages::alter_replica_log_dirs::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult, AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
};
use klamm_wire::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse,
    DescribeLogDirsResult, DescribeLogDirsTopic,
};
use klamm_wire::{ErrorCode, PartitionId};

use crate::api::{Context, Reply};
use crate::replication::{Hosted, PartitionError, TopicKey};
use crate::security::Resource;

pub fn describe_log_dirs(
    context: Context,
    request: DescribeLogDirsRequest,
    reply: Reply<DescribeLogDirsRequest>,
) {
    if let Err(error_code) = reply.access.check(Describe, Resource::Cluster) {
        return reply.send(&DescribeLogDirsResponse { error_code, ..Default::default() });
    }
    let hosted = context.hosted();
    let asked: Option<HashSet<_>> = request.topics.map(|topics| {
        let known = topics.iter().filter_map(|asked| {
            let topic = hosted.image().topic_named(&asked.topic)?.id;
            Some(asked.partitions.iter().map(move |&index| PartitionId { topic, index }))
        });
        known.flatten().collect()
    });
    let results = context.broker.replicas.volume.usage().into_iter().map(|directory| {
        let (log_dir, mut logs) = (directory.path.display().to_string(), directory.logs);
        let Ok(space) = directory.space else {
            let error_code = ErrorCode::KAFKA_STORAGE_ERROR;
            return DescribeLogDirsResult { error_code, log_dir, ..Default::default() };
        };
        logs.retain(|log| asked.as_ref().is_none_or(|asked| asked.contains(&log.id)));
        logs.sort_unstable();
        let topics = logs.chunk_by(|a, b| a.id.topic == b.id.topic);
        DescribeLogDirsResult {
            log_dir,
            topics: topics.filter_map(|logs| describe_topic(logs, &hosted)).collect(),
            total_bytes: space.map_or(-1, |space| signed(space.total_bytes)),
            usable_bytes: space.map_or(-1, |space| signed(space.free_bytes)),
            is_cordoned: hosted.image().is_cordoned(hosted.settings.node_id),
            ..Default::default()
        }
    });
    reply.send(&DescribeLogDirsResponse { results: results.collect(), ..Default::default() });
}

fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}

/// Only open replicas count, not folders that the metadata knows nothing of.
fn describe_topic(logs: &[LogName], hosted: &Hosted) -> Option<DescribeLogDirsTopic> {
    let partitions = logs.iter().filter_map(|log| {
        Some(DescribeLogDirsPartition {
            partition_index: log.id.index,
            partition_size: signed(hosted.partition(log.id)?.size_bytes()),
            // A replica's own high watermark never passes the end of its log.
            offset_lag: 0,
            is_future_key: false,
        })
    });
    let (name, partitions): (_, Vec<_>) = (logs.first()?.topic.clone(), partitions.collect());
    (!partitions.is_empty()).then_some(DescribeLogDirsTopic { name, partitions })
}

/// Replicas never move between directories. The reassignment tool's rollback file names the ones
/// that they were in, and this lets it be used as it is.
pub fn confirm_log_dirs(
    context: Context,
    request: AlterReplicaLogDirsRequest,
    reply: Reply<AlterReplicaLogDirsRequest>,
) {
    let denial = reply.access.check(Alter, Resource::Cluster).err();
    let usage = if denial.is_none() { context.broker.replicas.volume.usage() } else { Vec::new() };
    let hosted = context.hosted();
    let homes: HashMap<_, _> =
        usage.iter().flat_map(|it| it.logs.iter().map(|log| (log.id, &it.path))).collect();
    let home = |topic: &str, index| {
        match hosted.find(TopicKey::Name(topic), index) {
            // The tool tries again at this code, until the move has made the replica.
            Err(PartitionError::NotLeader) => Err(ErrorCode::REPLICA_NOT_AVAILABLE),
            Err(error) => Err(error.code()),
            Ok((_, it)) => homes.get(&it.name.id).copied().ok_or(ErrorCode::REPLICA_NOT_AVAILABLE),
        }
    };
    let mut results = Vec::new();
    for dir in request.dirs {
        let wanted = usage.iter().map(|it| &it.path).find(|path| *path == Path::new(&dir.path));
        for topic in dir.topics {
            let partitions = topic.partitions.iter().map(|&partition_index| {
                let error_code = match (wanted, home(&topic.name, partition_index)) {
                    (None, _) => denial.unwrap_or(ErrorCode::LOG_DIR_NOT_FOUND),
                    (_, Err(error_code)) => error_code,
                    (Some(wanted), Ok(found)) if wanted == found => ErrorCode::NONE,
                    _ => ErrorCode::POLICY_VIOLATION,
                };
                AlterReplicaLogDirPartitionResult { partition_index, error_code }
            });
            let partitions = partitions.collect();
            results.push(AlterReplicaLogDirTopicResult { topic_name: topic.name, partitions });
        }
    }
    reply.send(&AlterReplicaLogDirsResponse { results, ..Default::default() });
}
