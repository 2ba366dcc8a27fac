//! ConsumerGroupHeartbeat: joins, stays in or leaves a group that the broker assigns (KIP-848).

use crate::codec::nullable_struct;
use crate::{ErrorCode, TopicId, api, structs};

api!(CONSUMER_GROUP_HEARTBEAT: ConsumerGroupHeartbeatRequest => ConsumerGroupHeartbeatResponse, versions 0..=1, flexible from 0);

nullable_struct!(Assignment);

structs! {
    /// A field that is `None` has not changed since the member's last heartbeat.
    pub struct ConsumerGroupHeartbeatRequest {
        group_id: String,
        member_id: String,
        /// 0 joins, -1 leaves, and -2 says that a static member will be back.
        member_epoch: i32,
        instance_id: Option<String>,
        rack_id: Option<String>,
        rebalance_timeout_ms: i32 = -1,
        subscribed_topic_names: Option<Vec<String>>,
        subscribed_topic_regex: Option<String> [1..],
        server_assignor: Option<String>,
        /// What the member owns.
        topic_partitions: Option<Vec<TopicPartitions>>,
    }

    pub struct TopicPartitions {
        topic_id: TopicId,
        partitions: Vec<i32>,
    }

    pub struct ConsumerGroupHeartbeatResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        member_id: Option<String>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        assignment: Option<Assignment>,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }
}
