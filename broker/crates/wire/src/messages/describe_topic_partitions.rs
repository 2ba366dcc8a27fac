//! DescribeTopicPartitions: topics' partitions, a page at a time.

use crate::codec::nullable_struct;
use crate::{BrokerId, ErrorCode, LeaderEpoch, TopicId, api, structs};

api!(DESCRIBE_TOPIC_PARTITIONS: DescribeTopicPartitionsRequest => DescribeTopicPartitionsResponse, versions 0..=0, flexible from 0);

nullable_struct!(Cursor);

structs! {
    pub struct DescribeTopicPartitionsRequest {
        /// Empty asks for all.
        topics: Vec<TopicRequest>,
        response_partition_limit: i32 = 2000,
        cursor: Option<Cursor>,
    }

    pub struct TopicRequest {
        name: String,
    }

    /// Where a page starts.
    pub struct Cursor {
        topic_name: String,
        partition_index: i32,
    }

    pub struct DescribeTopicPartitionsResponse {
        throttle_time_ms: i32,
        topics: Vec<DescribeTopicPartitionsResponseTopic>,
        next_cursor: Option<Cursor>,
    }

    pub struct DescribeTopicPartitionsResponseTopic {
        error_code: ErrorCode,
        name: Option<String>,
        topic_id: TopicId,
        is_internal: bool,
        partitions: Vec<DescribeTopicPartitionsResponsePartition>,
        topic_authorized_operations: i32 = i32::MIN,
    }

    pub struct DescribeTopicPartitionsResponsePartition {
        error_code: ErrorCode,
        partition_index: i32,
        leader_id: BrokerId,
        leader_epoch: LeaderEpoch,
        replica_nodes: Vec<BrokerId>,
        isr_nodes: Vec<BrokerId>,
        eligible_leader_replicas: Option<Vec<BrokerId>>,
        last_known_elr: Option<Vec<BrokerId>>,
        offline_replicas: Vec<BrokerId>,
    }
}
