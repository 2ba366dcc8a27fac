//! ListPartitionReassignments: the moves under way.

use crate::{BrokerId, ErrorCode, api, structs};

api!(LIST_PARTITION_REASSIGNMENTS: ListPartitionReassignmentsRequest => ListPartitionReassignmentsResponse, versions 0..=0, flexible from 0);

structs! {
    pub struct ListPartitionReassignmentsRequest {
        timeout_ms: i32 = 60000,
        /// `None` asks for all.
        topics: Option<Vec<ListPartitionReassignmentsTopics>>,
    }

    pub struct ListPartitionReassignmentsTopics {
        name: String,
        partition_indexes: Vec<i32>,
    }

    pub struct ListPartitionReassignmentsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        topics: Vec<OngoingTopicReassignment>,
    }

    pub struct OngoingTopicReassignment {
        name: String,
        partitions: Vec<OngoingPartitionReassignment>,
    }

    pub struct OngoingPartitionReassignment {
        partition_index: i32,
        replicas: Vec<BrokerId>,
        adding_replicas: Vec<BrokerId>,
        removing_replicas: Vec<BrokerId>,
    }
}
