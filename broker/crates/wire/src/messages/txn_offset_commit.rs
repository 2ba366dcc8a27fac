//! TxnOffsetCommit: stores a group's positions as part of a transaction.

use crate::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicId, api, structs};

api!(TXN_OFFSET_COMMIT: TxnOffsetCommitRequest => TxnOffsetCommitResponse, versions 0..=6, flexible from 3);

structs! {
    pub struct TxnOffsetCommitRequest {
        transactional_id: String,
        group_id: String,
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        /// -1 from a client that is not a member.
        generation_id_or_member_epoch: i32 [3..] = -1,
        member_id: String [3..],
        group_instance_id: Option<String> [3..],
        topics: Vec<TxnOffsetCommitRequestTopic>,
    }

    pub struct TxnOffsetCommitRequestTopic {
        name: String [0..=5],
        topic_id: TopicId [6..],
        partitions: Vec<TxnOffsetCommitRequestPartition>,
    }

    pub struct TxnOffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: Offset,
        committed_leader_epoch: LeaderEpoch [2..],
        committed_metadata: Option<String>,
    }

    pub struct TxnOffsetCommitResponse {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetCommitResponseTopic>,
    }

    pub struct TxnOffsetCommitResponseTopic {
        name: String [0..=5],
        topic_id: TopicId [6..],
        partitions: Vec<TxnOffsetCommitResponsePartition>,
    }

    pub struct TxnOffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
