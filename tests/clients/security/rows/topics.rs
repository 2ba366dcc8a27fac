//! Requests about topics and their records.

use klamm_wire::Offset;
use klamm_wire::messages::alter_configs::{self, AlterConfigsRequest};
use klamm_wire::messages::create_partitions::*;
use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::delete_records::*;
use klamm_wire::messages::delete_topics::*;
use klamm_wire::messages::describe_configs::*;
use klamm_wire::messages::describe_producers::{self, DescribeProducersRequest};
use klamm_wire::messages::describe_topic_partitions::*;
use klamm_wire::messages::incremental_alter_configs::*;
use klamm_wire::messages::metadata::*;
use klamm_wire::messages::offset_for_leader_epoch::*;

use super::*;
use crate::harness::requests;

pub fn rows() -> Vec<Row> {
    vec![
        row(requests::produce(NAME, 1, &requests::batch(&["intruder"])), TOPIC),
        reading(requests::fetch(NAME, 0), TOPIC),
        row(requests::list_offset(NAME, requests::LATEST), TOPIC),
        row(requests::metadata(NAME, true), TOPIC),
        row(requests::metadata("new", true), TOPIC),
        reading(MetadataRequest { topics: None, ..default() }, Harmless),
        reading(DescribeTopicPartitionsRequest::default(), Harmless),
        row(
            OffsetForLeaderEpochRequest {
                topics: vec![OffsetForLeaderTopic { topic: name(), partitions: one() }],
                ..default()
            },
            TOPIC,
        ),
        reading(
            DescribeProducersRequest {
                topics: vec![describe_producers::TopicRequest {
                    name: name(),
                    partition_indexes: one(),
                }],
            },
            TOPIC,
        ),
        row(
            CreateTopicsRequest {
                topics: vec![CreatableTopic {
                    name: "new".into(),
                    num_partitions: 1,
                    replication_factor: 1,
                    ..default()
                }],
                ..default()
            },
            TOPIC,
        ),
        row(
            CreatePartitionsRequest {
                topics: vec![CreatePartitionsTopic { name: name(), count: 2, assignments: None }],
                ..default()
            },
            TOPIC,
        ),
        row(
            DeleteTopicsRequest {
                topics: vec![DeleteTopicState { name: Some(name()), ..default() }],
                ..default()
            },
            TOPIC,
        ),
        row(
            DeleteRecordsRequest {
                topics: vec![DeleteRecordsTopic {
                    name: name(),
                    partitions: vec![DeleteRecordsPartition {
                        partition_index: 0,
                        offset: Offset(1),
                    }],
                }],
                ..default()
            },
            TOPIC,
        ),
        reading(
            DescribeConfigsRequest {
                resources: vec![DescribeConfigsResource {
                    resource_type: 2,
                    resource_name: name(),
                    ..default()
                }],
                ..default()
            },
            TOPIC,
        ),
        row(
            AlterConfigsRequest {
                resources: vec![alter_configs::AlterConfigsResource {
                    resource_type: 2,
                    resource_name: name(),
                    configs: vec![alter_configs::AlterableConfig {
                        name: "retention.ms".into(),
                        value: Some("1".into()),
                    }],
                }],
                validate_only: false,
            },
            TOPIC,
        ),
        row(
            IncrementalAlterConfigsRequest {
                resources: vec![AlterConfigsResource {
                    resource_type: 2,
                    resource_name: name(),
                    configs: vec![AlterableConfig {
                        name: "retention.ms".into(),
                        config_operation: 0,
                        value: Some("1".into()),
                    }],
                }],
                validate_only: false,
            },
            TOPIC,
        ),
    ]
}
