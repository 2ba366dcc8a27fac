//! DescribeLogDirs.

use std::collections::HashSet;

use klamm_log::LogName;
use klamm_wire::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse,
    DescribeLogDirsResult, DescribeLogDirsTopic,
};
use klamm_wire::{ErrorCode, PartitionId};

use crate::api::{Context, Reply};
use crate::replication::Hosted;

pub fn describe_log_dirs(
    context: Context,
    request: DescribeLogDirsRequest,
    reply: Reply<DescribeLogDirsRequest>,
) {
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
