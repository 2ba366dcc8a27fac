//! Creating, growing, configuring and deleting topics, and describing the cluster.

mod descriptions;
mod moves;
mod settings;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use rdkafka::admin::TopicReplication::Fixed;
use rdkafka::admin::{AdminOptions, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::harness::requests::{self, batch};
use crate::harness::{Cluster, PATIENCE, assert_mentions, block_on, numbered, wait_until};

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const GROUP: i8 = 32;

/// Sets one config, or deletes it.
pub fn alter(
    cluster: &Cluster,
    resource_type: i8,
    name: &str,
    key: &str,
    value: Option<&str>,
) -> Result<(), (ErrorCode, String)> {
    let config = AlterableConfig {
        name: key.into(),
        config_operation: value.is_none().into(),
        value: value.map(Into::into),
    };
    let resources = vec![AlterConfigsResource {
        resource_type,
        resource_name: name.into(),
        configs: vec![config],
    }];
    let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
    let response = cluster.connect().call(&request).responses.remove(0);
    match response.error_code {
        ErrorCode::NONE => Ok(()),
        code => Err((code, response.error_message.unwrap())),
    }
}

pub fn describe(
    cluster: &Cluster,
    resource: ResourceSpecifier<'_>,
    key: &str,
) -> (String, ConfigSource) {
    let mut results =
        block_on(cluster.admin().describe_configs([&resource], &AdminOptions::new())).unwrap();
    let entry =
        results.remove(0).unwrap().entries.into_iter().find(|entry| entry.name == key).unwrap();
    (entry.value.unwrap(), entry.source)
}

#[test]
fn a_producer_creates_its_topic_with_the_brokers_defaults() {
    let cluster = Cluster::single(&["num.partitions=3"]);
    assert_eq!(
        cluster.connect().topic("unasked").error_code,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
    );
    cluster.write("fresh", &numbered(0..3));
    assert_eq!(cluster.connect().topic("fresh").partitions.len(), 3);
    assert_eq!(
        cluster.connect().topic("unasked").error_code,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
    );

    let invalid = cluster.connect().call(&requests::metadata("../escape", true));
    assert_eq!(invalid.topics[0].error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);
}

#[test]
fn creation_on_demand_and_deletion_can_be_switched_off() {
    let cluster =
        Cluster::single(&["auto.create.topics.enable=false", "delete.topic.enable=false"]);
    let asked = cluster.connect().call(&requests::metadata("t", true));
    assert_eq!(asked.topics[0].error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);

    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..3));
    assert_eq!(cluster.try_delete("t"), Err(Code::TopicDeletionDisabled));
    assert_eq!(cluster.read("t", 0), numbered(0..3));
}

#[test]
fn create_topics_refuses_what_cannot_work() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("taken", 1, &[]);
    let plain = |name| NewTopic::new(name, 1, Fixed(1));
    for (topic, code) in [
        (plain("taken"), Code::TopicAlreadyExists),
        (plain("a/b"), Code::InvalidTopic),
        (plain(".."), Code::InvalidTopic),
        (NewTopic::new("t", 0, Fixed(1)), Code::InvalidPartitions),
        (NewTopic::new("t", 1, Fixed(2)), Code::InvalidReplicationFactor),
        (plain("t").set("retention.ms", "soon"), Code::InvalidConfig),
        (plain("t").set("remote.storage.enable", "true"), Code::InvalidConfig),
        (
            plain("t").set("min.compaction.lag.ms", "2").set("max.compaction.lag.ms", "1"),
            Code::InvalidConfig,
        ),
    ] {
        assert_eq!(cluster.try_create(&topic), Err(code), "{topic:?}");
    }

    let rehearsal = block_on(
        cluster.admin().create_topics([&plain("t")], &AdminOptions::new().validate_only(true)),
    );
    assert_eq!(rehearsal.unwrap(), [Ok("t".into())]);
    assert_eq!(cluster.connect().topic("t").error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn the_longest_topic_name_works_from_creation_to_deletion() {
    let cluster = Cluster::single(&[]);
    let name = "n".repeat(249);
    cluster.create_topic(&name, 1, &[]);
    cluster.write(&name, &numbered(0..3));
    cluster.try_delete(&name).unwrap();
    wait_until("the files to go", || cluster[0].files(&name, 0, "log").is_empty());
}

#[test]
fn a_deleted_topic_comes_back_empty_even_on_a_broker_that_was_down() {
    let mut cluster = Cluster::of_three(&[]);
    let [_, _, absent] = cluster.controller_and_others();
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..100));
    let old_id = cluster.connect().topic("t").topic_id;

    cluster[absent].stop();
    cluster.try_delete("t").unwrap();
    wait_until("the files to go", || {
        cluster.answering().all(|broker| broker.files("t", 0, "log").is_empty())
    });
    assert_eq!(cluster.try_delete("t"), Err(Code::UnknownTopicOrPartition));

    cluster.create_topic("t", 1, &[]);
    assert_ne!(cluster.connect().topic("t").topic_id, old_id);
    cluster.write("t", &["new".into()]);
    cluster[absent].start();
    cluster.wait_identical_logs("t", 0, &[0, 1, 2]);
    assert_eq!(cluster.read("t", 0), ["new"]);
}

#[test]
fn partitions_can_be_added_but_not_removed() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let resize = |count| {
        let results = block_on(
            cluster
                .admin()
                .create_partitions([&NewPartitions::new("t", count)], &AdminOptions::new()),
        );
        results.unwrap().remove(0).map(drop).map_err(|(_, code)| code)
    };
    assert_eq!(resize(3), Ok(()));
    cluster.producer(&[]).write("t", 2, &numbered(0..3));
    assert_eq!(cluster.read("t", 2), numbered(0..3));
    assert_eq!(resize(2), Err(Code::InvalidPartitions));
}

#[test]
fn config_changes_take_effect_name_their_source_and_last() {
    let mut cluster = Cluster::single(&["message.max.bytes=5000"]);
    cluster.create_topic("t", 1, &[]);
    let limit =
        |cluster: &Cluster| describe(cluster, ResourceSpecifier::Topic("t"), "max.message.bytes");
    let accepts_1000 = |cluster: &Cluster| {
        cluster.connect().produce("t", 1, &batch(&[&"x".repeat(1000)])).error_code.is_ok()
    };
    assert_eq!(
        describe(&cluster, ResourceSpecifier::Topic("t"), "retention.ms"),
        ("604800000".into(), ConfigSource::Default)
    );
    assert_eq!(limit(&cluster), ("5000".into(), ConfigSource::StaticBroker));

    alter(&cluster, BROKER, "", "message.max.bytes", Some("400")).unwrap();
    assert_eq!(limit(&cluster), ("400".into(), ConfigSource::DynamicDefaultBroker));
    assert!(!accepts_1000(&cluster));

    alter(&cluster, BROKER, "0", "message.max.bytes", Some("3000")).unwrap();
    assert_eq!(
        describe(&cluster, ResourceSpecifier::Broker(0), "message.max.bytes"),
        ("3000".into(), ConfigSource::DynamicBroker)
    );
    assert!(accepts_1000(&cluster));

    alter(&cluster, TOPIC, "t", "max.message.bytes", Some("200")).unwrap();
    assert!(!accepts_1000(&cluster));
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(limit(&cluster), ("200".into(), ConfigSource::DynamicTopic));

    alter(&cluster, TOPIC, "t", "max.message.bytes", None).unwrap();
    assert!(accepts_1000(&cluster));
}

#[test]
fn a_bad_config_change_is_refused_with_its_reason() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let (code, message) = alter(&cluster, TOPIC, "t", "retension.ms", Some("1")).unwrap_err();
    assert_eq!(code, ErrorCode::INVALID_CONFIG);
    assert_mentions(&message, &["retension.ms", "retention.ms"]);
    let (_, message) = alter(&cluster, BROKER, "0", "log.dirs", Some("elsewhere")).unwrap_err();
    assert_mentions(&message, &["log.dirs", "live"]);
    let (_, message) = alter(&cluster, BROKER, "1", "num.io.threads", Some("2")).unwrap_err();
    assert_mentions(&message, &["ask broker 1"]);
    let (code, _) = alter(&cluster, TOPIC, "absent", "retention.ms", Some("1")).unwrap_err();
    assert_eq!(code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn every_broker_describes_the_same_cluster() {
    let cluster = Cluster::of_three(&["broker.rack=east"]);
    let cluster_id = cluster.admin().inner().fetch_cluster_id(PATIENCE).unwrap();
    let controller = cluster.controller();
    for broker in &cluster.brokers {
        let described = broker.connect().call(&DescribeClusterRequest::default());
        assert_eq!((&described.cluster_id, described.controller_id.0), (&cluster_id, controller));
        for member in described.brokers {
            assert_eq!(
                format!("{}:{}", member.host, member.port),
                cluster[member.broker_id.0].port.to_string()
            );
            assert_eq!(member.rack.as_deref(), Some("east"));
        }
    }
}
