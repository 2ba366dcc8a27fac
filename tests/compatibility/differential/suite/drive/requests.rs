//! Ordinary requests that several scenarios send. Each fills the fields of every version.

use bytes::Bytes;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::delete_records::*;
use klamm_wire::messages::delete_topics::*;
use klamm_wire::messages::describe_configs::*;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::incremental_alter_configs::*;
use klamm_wire::messages::list_offsets::*;
use klamm_wire::messages::metadata::*;
use klamm_wire::messages::offset_commit::*;
use klamm_wire::messages::offset_fetch::*;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::{BrokerId, Offset, Records};

use super::fixtures::Topic;

pub const TIMEOUT_MS: i32 = 30_000;

pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;
pub const MAX_TIMESTAMP: i64 = -3;

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const BROKER_LOGGER: i8 = 8;
pub const CLIENT_METRICS: i8 = 16;
pub const GROUP: i8 = 32;

pub const SET: i8 = 0;
pub const DELETE: i8 = 1;
pub const APPEND: i8 = 2;
pub const SUBTRACT: i8 = 3;

pub fn default<T: Default>() -> T {
    T::default()
}

/// `request`, changed.
pub fn with<R>(mut request: R, change: impl FnOnce(&mut R)) -> R {
    change(&mut request);
    request
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

pub fn brokers(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

/// Makes topics' entries from rows of topic, partition and value. Neighbouring rows of one topic
/// share an entry, so a topic that comes again later is repeated in the request.
pub fn by_topic<V: Clone, P, T>(
    rows: &[(&Topic, i32, V)],
    partition: impl Fn(i32, V) -> P,
    topic: impl Fn(Topic, Vec<P>) -> T,
) -> Vec<T> {
    let entry = |rows: &[(&Topic, i32, V)]| {
        let partitions = rows.iter().map(|(_, index, value)| partition(*index, value.clone()));
        topic(rows[0].0.clone(), partitions.collect())
    };
    rows.chunk_by(|one, next| one.0.name == next.0.name).map(entry).collect()
}

pub fn api_versions() -> ApiVersionsRequest {
    let (client_software_name, client_software_version) = ("differential".into(), "1.0".into());
    ApiVersionsRequest { client_software_name, client_software_version, ..default() }
}

pub fn metadata(names: &[&str]) -> MetadataRequest {
    let topic = |&name: &&str| MetadataRequestTopic { name: Some(name.into()), ..default() };
    let topics = Some(names.iter().map(topic).collect());
    MetadataRequest { topics, allow_auto_topic_creation: false, ..default() }
}

pub fn produce(rows: &[(&Topic, i32, Bytes)]) -> ProduceRequest {
    let topic_data = by_topic(
        rows,
        |index, bytes| PartitionProduceData { index, records: Records::Bytes(bytes) },
        |Topic { name, id }, partition_data| TopicProduceData {
            name,
            topic_id: id,
            partition_data,
        },
    );
    ProduceRequest { transactional_id: None, acks: -1, timeout_ms: TIMEOUT_MS, topic_data }
}

pub fn fetch(rows: &[(&Topic, i32, i64)]) -> FetchRequest {
    let topics = by_topic(
        rows,
        |partition, offset| FetchPartition {
            partition,
            fetch_offset: Offset(offset),
            partition_max_bytes: 1 << 20,
            ..default()
        },
        |Topic { name, id }, partitions| FetchTopic { topic: name, topic_id: id, partitions },
    );
    FetchRequest { topics, ..default() }
}

pub fn list_offsets(rows: &[(&Topic, i32, i64)]) -> ListOffsetsRequest {
    let topics = by_topic(
        rows,
        |partition_index, timestamp| ListOffsetsPartition {
            partition_index,
            timestamp,
            ..default()
        },
        |topic, partitions| ListOffsetsTopic { name: topic.name, partitions },
    );
    ListOffsetsRequest { topics, timeout_ms: TIMEOUT_MS, ..default() }
}

pub fn delete_records(rows: &[(&Topic, i32, i64)]) -> DeleteRecordsRequest {
    let topics = by_topic(
        rows,
        |partition_index, offset| DeleteRecordsPartition {
            partition_index,
            offset: Offset(offset),
        },
        |topic, partitions| DeleteRecordsTopic { name: topic.name, partitions },
    );
    DeleteRecordsRequest { topics, timeout_ms: TIMEOUT_MS }
}

pub fn new_topic(name: &str, num_partitions: i32, replication_factor: i16) -> CreatableTopic {
    CreatableTopic { name: name.into(), num_partitions, replication_factor, ..default() }
}

pub fn placed_topic(name: &str, replicas: &[&[i32]]) -> CreatableTopic {
    let assign = |(partition_index, ids): (i32, &&[i32])| CreatableReplicaAssignment {
        partition_index,
        broker_ids: brokers(ids),
    };
    let assignments = (0..).zip(replicas).map(assign).collect();
    CreatableTopic { assignments, ..new_topic(name, -1, -1) }
}

pub fn topic_configs(configs: &[(&str, &str)]) -> Vec<CreatableTopicConfig> {
    let config = |&(name, value): &(&str, &str)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
    };
    configs.iter().map(config).collect()
}

pub fn create_topics(topics: impl Into<Vec<CreatableTopic>>) -> CreateTopicsRequest {
    CreateTopicsRequest { topics: topics.into(), timeout_ms: TIMEOUT_MS, validate_only: false }
}

pub fn delete_topics(names: &[&str]) -> DeleteTopicsRequest {
    let state = |&name: &&str| DeleteTopicState { name: Some(name.into()), ..default() };
    let topics = names.iter().map(state).collect();
    DeleteTopicsRequest { topics, topic_names: strings(names), timeout_ms: TIMEOUT_MS }
}

pub fn describe_configs(kind: i8, name: &str, keys: Option<&[&str]>) -> DescribeConfigsRequest {
    let resource = DescribeConfigsResource {
        resource_type: kind,
        resource_name: name.into(),
        configuration_keys: keys.map(strings),
    };
    DescribeConfigsRequest { resources: vec![resource], ..default() }
}

/// Each change is a key, an operation and a value.
pub fn change_configs(
    kind: i8,
    name: &str,
    changes: &[(&str, i8, Option<&str>)],
) -> IncrementalAlterConfigsRequest {
    let change = |&(name, config_operation, value): &(&str, i8, Option<&str>)| AlterableConfig {
        name: name.into(),
        config_operation,
        value: value.map(Into::into),
    };
    let configs = changes.iter().map(change).collect();
    let resource =
        AlterConfigsResource { resource_type: kind, resource_name: name.into(), configs };
    IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false }
}

pub fn find_coordinator(key_type: i8, keys: &[&str]) -> FindCoordinatorRequest {
    let key = keys.first().copied().unwrap_or_default().into();
    FindCoordinatorRequest { key, key_type, coordinator_keys: strings(keys) }
}

/// As a client that is no member commits.
pub fn commit(group: &str, rows: &[(&Topic, i32, i64)]) -> OffsetCommitRequest {
    let topics = by_topic(
        rows,
        |partition_index, offset| OffsetCommitRequestPartition {
            partition_index,
            committed_offset: Offset(offset),
            committed_metadata: Some(String::new()),
            ..default()
        },
        |Topic { name, id }, partitions| OffsetCommitRequestTopic {
            name,
            topic_id: id,
            partitions,
        },
    );
    OffsetCommitRequest { group_id: group.into(), topics, ..default() }
}

pub fn fetch_offsets(group: &str, topics: Option<&[(&Topic, &[i32])]>) -> OffsetFetchRequest {
    let by_name = |&(topic, indexes): &(&Topic, &[i32])| OffsetFetchRequestTopic {
        name: topic.name.clone(),
        partition_indexes: indexes.into(),
    };
    let in_group = |&(topic, indexes): &(&Topic, &[i32])| OffsetFetchRequestTopics {
        name: topic.name.clone(),
        topic_id: topic.id,
        partition_indexes: indexes.into(),
    };
    let groups = vec![OffsetFetchRequestGroup {
        group_id: group.into(),
        topics: topics.map(|topics| topics.iter().map(in_group).collect()),
        ..default()
    }];
    let topics = topics.map(|topics| topics.iter().map(by_name).collect());
    OffsetFetchRequest { group_id: group.into(), topics, groups, require_stable: false }
}
