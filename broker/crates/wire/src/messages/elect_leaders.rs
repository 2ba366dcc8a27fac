//! ElectLeaders: asks for preferred or unclean elections.

use crate::{ErrorCode, api, structs};

api!(ELECT_LEADERS: ElectLeadersRequest => ElectLeadersResponse, versions 0..=2, flexible from 2);

structs! {
    pub struct ElectLeadersRequest {
        /// 0: the preferred replica; 1: any live replica, if there is no leader.
        election_type: i8 [1..],
        /// `None` asks for all.
        topic_partitions: Option<Vec<TopicPartitions>>,
        timeout_ms: i32 = 60000,
    }

    pub struct TopicPartitions {
        topic: String,
        partitions: Vec<i32>,
    }

    pub struct ElectLeadersResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [1..],
        replica_election_results: Vec<ReplicaElectionResult>,
    }

    pub struct ReplicaElectionResult {
        topic: String,
        partition_result: Vec<PartitionResult>,
    }

    pub struct PartitionResult {
        partition_id: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
