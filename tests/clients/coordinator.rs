//! What a group's coordinator tells a client when replication stalls, leadership moves or an
//! append fails. The requests are built by hand, since a real client would retry and hide it.

use klamm_coordinator::groups::partition_for;
use klamm_metadata::OFFSETS_TOPIC;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use klamm_wire::{ErrorCode, Offset, Request, TopicId};

use crate::harness::{Broker, Cluster, FOREVER_MS, assert_mentions, wait_for, wait_until};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";

fn call<R: Request>(broker: &Broker, version: i16, request: &R) -> R::Response {
    broker.connect().call_in(version, request)
}

fn commit_request(group: &str, offset: i64, metadata_bytes: usize) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitRequestPartition {
        committed_offset: Offset(offset),
        committed_metadata: Some("m".repeat(metadata_bytes)),
        ..Default::default()
    }];
    let topics =
        vec![OffsetCommitRequestTopic { name: TOPIC.into(), partitions, ..Default::default() }];
    OffsetCommitRequest { group_id: group.into(), topics, ..Default::default() }
}

fn commit(broker: &Broker, group: &str, offset: i64, metadata_bytes: usize) -> ErrorCode {
    call(broker, 9, &commit_request(group, offset, metadata_bytes)).topics[0].partitions[0]
        .error_code
}

/// Retries, as a client would while the coordinator loads.
fn commit_patiently(broker: &Broker, group: &str, offset: i64) {
    wait_until("a commit to succeed", || commit(broker, group, offset, 0).is_ok());
}

/// Asks for partition 0 in the fields of every version.
fn fetch_request(groups: &[&str], topic_id: TopicId) -> OffsetFetchRequest {
    let (name, partition_indexes) = (TOPIC.to_owned(), vec![0]);
    let topic = OffsetFetchRequestTopics { name, topic_id, partition_indexes };
    let group = |id: &&str| OffsetFetchRequestGroup {
        group_id: id.to_string(),
        topics: Some(vec![topic.clone()]),
        ..Default::default()
    };
    OffsetFetchRequest {
        group_id: groups[0].into(),
        topics: Some(vec![OffsetFetchRequestTopic {
            name: TOPIC.into(),
            partition_indexes: vec![0],
        }]),
        groups: groups.iter().map(group).collect(),
        require_stable: false,
    }
}

fn fetch(broker: &Broker, group: &str) -> Result<i64, ErrorCode> {
    let found = call(broker, 9, &fetch_request(&[group], TopicId::NONE)).groups.remove(0);
    match found.error_code {
        ErrorCode::NONE => Ok(found.topics[0].partitions[0].committed_offset.0),
        code => Err(code),
    }
}

fn fetch_patiently(broker: &Broker, group: &str) -> i64 {
    wait_for("the group's offset", || fetch(broker, group).ok())
}

/// A group that has committed offset 1. Its replicas are the coordinator, the controller (which
/// is next in line) and a third broker, which stays in the ISR however long it is paused.
struct Scene {
    cluster: Cluster,
    group: String,
    partition: i32,
    replicas: [i32; 3],
}

fn scene(settings: &[&str]) -> Scene {
    let shared = [
        "offsets.topic.num.partitions=12",
        "offsets.commit.timeout.ms=500",
        "broker.session.timeout.ms=600000",
        "replica.lag.time.max.ms=600000",
    ];
    let cluster = Cluster::of_three(&[&shared, settings].concat());
    cluster.create_topic(TOPIC, 1, &[]);
    cluster.coordinator(GROUP);
    let (controller, partitions) =
        (cluster.controller(), cluster.connect().topic(OFFSETS_TOPIC).partitions);
    let chosen = partitions.iter().find(|found| found.replica_nodes[1].0 == controller).unwrap();
    let (partition, replicas) =
        (chosen.partition_index, [0, 1, 2].map(|n| chosen.replica_nodes[n].0));
    let mut groups = (0..).map(|number| format!("group-{number}"));
    let group = groups.find(|id| partition_for(id, 12) == Some(partition as usize)).unwrap();
    commit_patiently(&cluster[replicas[0]], &group, 1);
    Scene { cluster, group, partition, replicas }
}

#[test]
fn an_offset_is_not_shown_until_every_in_sync_replica_has_it() {
    let Scene { mut cluster, group, replicas: [leader, _, slow], .. } = scene(&[]);
    cluster[slow].pause();
    assert_eq!(commit(&cluster[leader], &group, 2, 0), ErrorCode::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(fetch(&cluster[leader], &group), Err(ErrorCode::NOT_COORDINATOR));

    // The commit that timed out is in the log all the same.
    cluster[slow].resume();
    assert_eq!(fetch_patiently(&cluster[leader], &group), 2);
}

#[test]
fn a_new_coordinator_serves_nothing_until_its_whole_log_is_committed() {
    let Scene { mut cluster, group, partition, replicas: [leader, heir, slow] } = scene(&[]);
    cluster[slow].pause();
    assert_eq!(commit(&cluster[leader], &group, 2, 0), ErrorCode::COORDINATOR_NOT_AVAILABLE);
    cluster.wait_identical_logs(OFFSETS_TOPIC, partition, &[leader, heir]);
    cluster[leader].kill();

    let first_answer = wait_for("the heir to take over", || {
        Some(fetch(&cluster[heir], &group))
            .filter(|found| *found != Err(ErrorCode::NOT_COORDINATOR))
    });
    assert_eq!(first_answer, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
    let loading = || cluster[heir].metric("klamm_group_coordinator_loading_partitions", "");
    wait_until("the empty partitions to load", || loading() == 1.0);
    let listed = call(&cluster[heir], 5, &ListGroupsRequest::default());
    assert_eq!(listed.error_code, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);

    cluster[slow].resume();
    assert_eq!(fetch_patiently(&cluster[heir], &group), 2);
}

#[test]
fn a_commit_below_the_minimum_isr_changes_nothing() {
    let Scene { mut cluster, group, partition, replicas: [leader, heir, other] } =
        scene(&["min.insync.replicas=3"]);
    cluster[other].stop();
    cluster.wait_isr(OFFSETS_TOPIC, partition, &[leader, heir]);
    assert_eq!(commit(&cluster[leader], &group, 2, 0), ErrorCode::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(fetch(&cluster[leader], &group), Ok(1));
}

#[test]
fn a_waiting_join_is_sent_on_when_the_coordinator_moves() {
    let Scene { mut cluster, group, replicas: [leader, ..], .. } =
        scene(&["group.initial.rebalance.delay.ms=600000"]);
    let mut member = cluster[leader].connect();
    let join = member.send(&JoinGroupRequest {
        group_id: group,
        session_timeout_ms: FOREVER_MS,
        rebalance_timeout_ms: FOREVER_MS,
        group_instance_id: Some("one".into()),
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), ..Default::default() }],
        ..Default::default()
    });
    let preparing = "kafka_coordinator_group_groupmetadatamanager_numgroupspreparingrebalance";
    wait_until("the join to wait", || cluster[leader].metric(preparing, "") == 1.0);

    cluster[leader].stop();
    assert_eq!(member.receive::<JoinGroupRequest>(join).error_code, ErrorCode::NOT_COORDINATOR);
}

#[test]
fn a_long_log_is_loaded_whole_and_without_what_was_too_large_for_it() {
    let mut cluster = Cluster::single(&["message.max.bytes=4000"]);
    cluster.create_topic(TOPIC, 1, &[]);
    commit_patiently(&cluster[0], GROUP, 0);
    for offset in 1..=200 {
        assert_eq!(commit(&cluster[0], GROUP, offset, 3000), ErrorCode::NONE);
    }
    assert_eq!(commit(&cluster[0], GROUP, 201, 4000), ErrorCode::UNKNOWN_SERVER_ERROR);
    assert_eq!(fetch(&cluster[0], GROUP), Ok(200));
    assert_mentions(&cluster[0].output(), &["max.message.bytes"]);

    cluster[0].kill();
    cluster[0].start();
    assert_eq!(fetch_patiently(&cluster[0], GROUP), 200);
}

#[test]
fn offsets_and_errors_take_the_shape_of_each_version() {
    let Scene { cluster, group, replicas: [leader, other, _], .. } = scene(&[]);
    let topic_id = cluster.connect().topic(TOPIC).topic_id;
    for version in 2..=10 {
        let mut request = commit_request(&group, version.into(), 0);
        request.topics[0].topic_id = topic_id;
        let refused = call(&cluster[other], version, &request);
        assert_eq!(refused.topics[0].partitions[0].error_code, ErrorCode::NOT_COORDINATOR);
        wait_until("a commit to succeed", || {
            call(&cluster[leader], version, &request).topics[0].partitions[0].error_code.is_ok()
        });
        assert_eq!(fetch(&cluster[leader], &group), Ok(version.into()));
    }

    let mut groups = (0..).map(|number| format!("elsewhere-{number}"));
    let elsewhere = groups.find(|id| cluster.coordinator(id) != leader).unwrap();
    let request = fetch_request(&[&group, &elsewhere], topic_id);
    for version in 1..=7 {
        let found = call(&cluster[leader], version, &request);
        assert_eq!(found.topics[0].partitions[0].committed_offset, Offset(10));
        let refused = call(&cluster[other], version, &request);
        let code = match version {
            1 => refused.topics[0].partitions[0].error_code,
            _ => refused.error_code,
        };
        assert_eq!(code, ErrorCode::NOT_COORDINATOR);
    }
    for version in 8..=10 {
        let found = call(&cluster[leader], version, &request).groups;
        assert_eq!(found[0].topics[0].partitions[0].committed_offset, Offset(10));
        assert_eq!(
            (&found[1].group_id, found[1].error_code),
            (&elsewhere, ErrorCode::NOT_COORDINATOR)
        );
    }
}

#[test]
fn only_groups_have_coordinators() {
    let cluster = Cluster::single(&[]);
    cluster.coordinator(GROUP);
    let request = |key_type| FindCoordinatorRequest {
        key: GROUP.into(),
        key_type,
        coordinator_keys: vec!["a".into(), "b".into()],
    };
    let found = call(&cluster[0], 0, &request(0));
    assert_eq!(format!("{}:{}", found.host, found.port), cluster[0].port.to_string());
    let batched = call(&cluster[0], 6, &request(0)).coordinators;
    let batched: Vec<_> = batched.iter().map(|found| (&*found.key, found.node_id.0)).collect();
    assert_eq!(batched, [("a", 0), ("b", 0)]);

    for (key_type, feature) in [(2, "share groups"), (3, "key type")] {
        let refused = call(&cluster[0], 6, &request(key_type)).coordinators.remove(0);
        assert_eq!((refused.error_code, refused.node_id.0), (ErrorCode::INVALID_REQUEST, -1));
        assert_mentions(&refused.error_message.unwrap(), &[feature]);
    }
}
