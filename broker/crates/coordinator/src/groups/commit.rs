//! OffsetCommit, and the checks and records that TxnOffsetCommit shares with it.

use std::sync::Arc;

use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, PartitionId};

use super::consumer::Admission;
use super::{Caller, GroupCoordinator, GroupId, OffsetCommitValue, OffsetKey, Record, Transaction};
use crate::{Cluster, Effects, Now, TopicInfo};

const FIRST_WITH_MEMBER_EPOCHS: i16 = 9;
const FIRST_WITH_TOPIC_IDS: i16 = 10;

/// What a commit's API and version mean for it.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub has_topic_ids: bool,
    /// Without them, a missing group and a stale epoch are both ILLEGAL_GENERATION.
    pub has_member_epochs: bool,
    pub transaction: Option<Transaction>,
}

impl GroupCoordinator {
    pub fn commit_offsets(
        &mut self,
        caller: Caller<'_>,
        request: &OffsetCommitRequest,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let dialect = Dialect {
            has_topic_ids: caller.version >= FIRST_WITH_TOPIC_IDS,
            has_member_epochs: caller.version >= FIRST_WITH_MEMBER_EPOCHS,
            transaction: None,
        };
        let response = self.commit(dialect, request, cluster, now, &mut effects);
        effects.respond(caller.token, response);
        effects
    }

    pub(super) fn commit(
        &mut self,
        dialect: Dialect,
        request: &OffsetCommitRequest,
        cluster: &dyn Cluster,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> OffsetCommitResponse {
        let admitted = self.admit_commit(dialect, request, cluster, now, effects);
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
            let topic = find_topic(asked, dialect, cluster);
            let name: Arc<str> = topic.map_or("", |topic| topic.name).into();
            let commit = |partition: &OffsetCommitRequestPartition| {
                let partition_index = partition.partition_index;
                let value =
                    topic.and_then(|topic| self.offset_value(topic, partition, admitted, &stamped));
                let stored = value.map(|value| {
                    let (group, topic) = (group.clone(), name.clone());
                    let key = OffsetKey { group, topic, partition: partition_index };
                    effects.records.push(match dialect.transaction {
                        Some(transaction) => Record::Pending(transaction, key, value),
                        None => Record::Offset(key, Some(value)),
                    });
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
        response
    }

    /// Decides whether the sender may commit. As in Kafka, one partition that a member may not
    /// commit for fails them all.
    fn admit_commit(
        &mut self,
        dialect: Dialect,
        request: &OffsetCommitRequest,
        cluster: &dyn Cluster,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<(), ErrorCode> {
        let in_transaction = dialect.transaction.is_some();
        // Before version 3 a producer cannot name the member that it commits for.
        if in_transaction
            && request.generation_id_or_member_epoch < 0
            && request.member_id.is_empty()
            && request.group_instance_id.is_none()
        {
            return Ok(());
        }
        let Some(group) = self.consumers.get(request.group_id.as_str()) else {
            return self
                .step(&request.group_id, now, effects, |group, step| {
                    group.admit_commit(request, in_transaction, step)
                })
                .unwrap_or(match request.generation_id_or_member_epoch {
                    ..0 => Ok(()),
                    _ if dialect.has_member_epochs => Err(ErrorCode::GROUP_ID_NOT_FOUND),
                    _ => Err(ErrorCode::ILLEGAL_GENERATION),
                });
        };
        let admission = group.admit_commit(request, dialect)?;
        if matches!(admission, Admission::Full) {
            return Ok(());
        }
        for asked in &request.topics {
            let Ok(topic) = find_topic(asked, dialect, cluster) else { continue };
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

pub(super) fn find_topic<'a>(
    asked: &OffsetCommitRequestTopic,
    dialect: Dialect,
    cluster: &'a dyn Cluster,
) -> Result<TopicInfo<'a>, ErrorCode> {
    if dialect.has_topic_ids {
        cluster.topic(asked.topic_id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    } else {
        cluster.topic_named(&asked.name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}
