//! OffsetCommit.

use std::sync::Arc;

use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, PartitionId};

use super::consumer::Admission;
use super::{Caller, GroupCoordinator, GroupId, OffsetCommitValue, OffsetKey, Record};
use crate::{Cluster, Effects, Now, TopicInfo};

/// Earlier versions report a missing group as ILLEGAL_GENERATION.
const FIRST_WITH_NOT_FOUND: i16 = 9;
const FIRST_WITH_TOPIC_IDS: i16 = 10;

impl GroupCoordinator {
    pub fn commit_offsets(
        &mut self,
        caller: Caller<'_>,
        request: &OffsetCommitRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let admitted = self.admit_commit(caller, request, cluster, now, &mut effects);
        let stamped = OffsetCommitValue {
            commit_timestamp: now.unix_ms,
            tagged_expire_timestamp: match request.retention_time_ms {
                -1 => -1,
                retention_ms => now.unix_ms.saturating_add(retention_ms).max(0),
            },
            ..Default::default()
        };

        let group = GroupId::from(request.group_id.as_str());
        let mut response = OffsetCommitResponse::default();
        for asked in &request.topics {
            let topic = find_topic(asked, caller.version, cluster);
            let name: Arc<str> = topic.map_or("", |topic| topic.name).into();
            let commit = |partition: &OffsetCommitRequestPartition| {
                let partition_index = partition.partition_index;
                let value =
                    topic.and_then(|topic| self.offset_value(topic, partition, admitted, &stamped));
                let stored = value.map(|value| {
                    let (group, topic) = (group.clone(), name.clone());
                    let key = OffsetKey { group, topic, partition: partition_index };
                    effects.records.push(Record::Offset(key, Some(value)));
                });
                let error_code = stored.err().unwrap_or_default();
                OffsetCommitResponsePartition { partition_index, error_code }
            };
            response.topics.push(OffsetCommitResponseTopic {
                name: asked.name.clone(),
                topic_id: asked.topic_id,
                partitions: asked.partitions.iter().map(commit).collect(),
            });
        }
        effects.respond(caller.token, response);
        effects
    }

    /// Decides whether the sender may commit. As in Kafka, one partition that a member may not
    /// commit for fails them all.
    fn admit_commit(
        &mut self,
        caller: Caller<'_>,
        request: &OffsetCommitRequest,
        cluster: &dyn Cluster,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<(), ErrorCode> {
        let Some(group) = self.consumers.get(request.group_id.as_str()) else {
            return self
                .step(&request.group_id, now, effects, |group, step| {
                    group.admit_commit(request, step)
                })
                .unwrap_or(match request.generation_id_or_member_epoch {
                    ..0 => Ok(()),
                    _ if caller.version >= FIRST_WITH_NOT_FOUND => {
                        Err(ErrorCode::GROUP_ID_NOT_FOUND)
                    }
                    _ => Err(ErrorCode::ILLEGAL_GENERATION),
                });
        };
        let admission = group.admit_commit(request, caller.version)?;
        if matches!(admission, Admission::Full) {
            return Ok(());
        }
        for asked in &request.topics {
            let Ok(topic) = find_topic(asked, caller.version, cluster) else { continue };
            let storable = asked.partitions.iter().filter(|partition| {
                topic.has_partition(partition.partition_index) && self.has_room_for(partition)
            });
            for partition in storable {
                admission
                    .check(PartitionId { topic: topic.id, index: partition.partition_index })?;
            }
        }
        Ok(())
    }

    /// Despite the setting's name, Kafka counts Java characters.
    fn has_room_for(&self, partition: &OffsetCommitRequestPartition) -> bool {
        let metadata = partition.committed_metadata.as_deref().unwrap_or_default();
        metadata.encode_utf16().count() <= self.config.max_offset_metadata_bytes
    }

    /// What to store for one partition. Its errors rank in Kafka's order.
    fn offset_value(
        &self,
        topic: TopicInfo<'_>,
        partition: &OffsetCommitRequestPartition,
        admitted: Result<(), ErrorCode>,
        stamped: &OffsetCommitValue,
    ) -> Result<OffsetCommitValue, ErrorCode> {
        if !topic.has_partition(partition.partition_index) {
            return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        }
        admitted?;
        if !self.has_room_for(partition) {
            return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
        }
        Ok(OffsetCommitValue {
            offset: partition.committed_offset,
            leader_epoch: partition.committed_leader_epoch,
            metadata: partition.committed_metadata.clone().unwrap_or_default(),
            topic_id: topic.id,
            ..*stamped
        })
    }
}

fn find_topic<'a>(
    asked: &OffsetCommitRequestTopic,
    version: i16,
    cluster: &'a dyn Cluster,
) -> Result<TopicInfo<'a>, ErrorCode> {
    if version >= FIRST_WITH_TOPIC_IDS {
        cluster.topic(asked.topic_id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    } else {
        cluster.topic_named(&asked.name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}
