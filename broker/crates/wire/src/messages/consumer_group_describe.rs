//! ConsumerGroupDescribe: the members and assignments of groups that the broker assigns.

use crate::{ErrorCode, TopicId, api, structs};

api!(CONSUMER_GROUP_DESCRIBE: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse, versions 0..=1, flexible from 0);

structs! {
    pub struct ConsumerGroupDescribeRequest {
        group_ids: Vec<String>,
        include_authorized_operations: bool,
    }

    pub struct ConsumerGroupDescribeResponse {
        throttle_time_ms: i32,
        groups: Vec<DescribedGroup>,
    }

    pub struct DescribedGroup {
        error_code: ErrorCode,
        error_message: Option<String>,
        group_id: String,
        group_state: String,
        group_epoch: i32,
        assignment_epoch: i32,
        assignor_name: String,
        members: Vec<Member>,
        authorized_operations: i32 = i32::MIN,
    }

    pub struct Member {
        member_id: String,
        instance_id: Option<String>,
        rack_id: Option<String>,
        member_epoch: i32,
        client_id: String,
        client_host: String,
        subscribed_topic_names: Vec<String>,
        subscribed_topic_regex: Option<String>,
        assignment: Assignment,
        target_assignment: Assignment,
        /// 0: it speaks the classic protocol; 1: the consumer protocol.
        member_type: i8 [1..] = -1,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }

    pub struct TopicPartitions {
        topic_id: TopicId,
        topic_name: String,
        partitions: Vec<i32>,
    }
}
