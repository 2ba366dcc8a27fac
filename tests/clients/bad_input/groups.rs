//! Clients that would fill the coordinator with groups, members and offsets.

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};

use super::*;
use crate::harness::{Connection, FOREVER_MS, wait_until};

const NO_MEMORY: ErrorCode = ErrorCode::COORDINATOR_NOT_AVAILABLE;

fn start() -> Cluster {
    let cluster =
        Cluster::single(&["group.memory.max.bytes=3000000", "offsets.topic.num.partitions=1"]);
    cluster.create_topic("t", 2, &[]);
    wait_until("the coordinator", || commit(&mut cluster.connect(), "old", 0, 0).is_ok());
    cluster
}

/// As a static member, which needs only one request.
fn join(connection: &mut Connection, group: &str, metadata_bytes: usize) -> JoinGroupResponse {
    let metadata = vec![0; metadata_bytes].into();
    connection.call(&JoinGroupRequest {
        group_id: group.into(),
        group_instance_id: Some("only".into()),
        session_timeout_ms: FOREVER_MS,
        rebalance_timeout_ms: FOREVER_MS,
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), metadata }],
        ..Default::default()
    })
}

fn sync(
    connection: &mut Connection,
    group: &str,
    joined: &JoinGroupResponse,
    bytes: usize,
) -> ErrorCode {
    let (member_id, assignment) = (joined.member_id.clone(), vec![0; bytes].into());
    let request = SyncGroupRequest {
        group_id: group.into(),
        generation_id: joined.generation_id,
        member_id: member_id.clone(),
        protocol_type: joined.protocol_type.clone(),
        protocol_name: joined.protocol_name.clone(),
        assignments: vec![SyncGroupRequestAssignment { member_id, assignment }],
        ..Default::default()
    };
    connection.call(&request).error_code
}

fn commit(
    connection: &mut Connection,
    group: &str,
    index: i32,
    metadata_bytes: usize,
) -> ErrorCode {
    let partitions = vec![OffsetCommitRequestPartition {
        partition_index: index,
        committed_metadata: Some("m".repeat(metadata_bytes)),
        ..Default::default()
    }];
    let topics =
        vec![OffsetCommitRequestTopic { name: "t".into(), partitions, ..Default::default() }];
    let request = OffsetCommitRequest { group_id: group.into(), topics, ..Default::default() };
    connection.call(&request).topics[0].partitions[0].error_code
}

#[test]
fn a_member_too_large_to_store_is_refused() {
    let cluster = start();
    let connection = &mut cluster.connect();
    assert_eq!(join(connection, "g", 2 * MIB).error_code, ErrorCode::MESSAGE_TOO_LARGE);
    assert_eq!(join(connection, "g", 900_000).error_code, ErrorCode::NONE);
}

#[test]
fn a_full_coordinator_serves_its_groups_and_takes_new_ones_when_members_leave() {
    let cluster = start();
    let connection = &mut cluster.connect();
    assert_eq!(join(connection, "settled", 100).error_code, ErrorCode::NONE);
    let flood = ["a", "b", "c", "d", "e"].map(|group| join(connection, group, 900_000).error_code);
    assert_eq!(flood[..4], [ErrorCode::NONE; 4]);
    assert_eq!(flood[4], NO_MEMORY);
    cluster[0].wait_output("group.memory.max.bytes is reached");

    assert_eq!(join(connection, "settled", 900_000).error_code, NO_MEMORY);
    let rejoined = join(connection, "settled", 200);
    assert_eq!(sync(connection, "settled", &rejoined, 900_000), NO_MEMORY);
    assert_eq!(sync(connection, "settled", &rejoined, 200), ErrorCode::NONE);
    assert_eq!(commit(connection, "old", 0, 0), ErrorCode::NONE);
    for (group, index, metadata_bytes) in [("new", 0, 0), ("old", 1, 0), ("old", 0, 4000)] {
        assert_eq!(commit(connection, group, index, metadata_bytes), NO_MEMORY);
    }

    let members =
        vec![MemberIdentity { group_instance_id: Some("only".into()), ..Default::default() }];
    connection.call(&LeaveGroupRequest { group_id: "a".into(), members, ..Default::default() });
    assert_eq!(join(connection, "e", 900_000).error_code, ErrorCode::NONE);
}

/// The first heartbeat of a member that subscribes to so many long names.
fn newcomer(group: &str, names: usize) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        group_id: group.into(),
        member_id: "only".into(),
        rebalance_timeout_ms: FOREVER_MS,
        subscribed_topic_names: Some((0..names).map(|name| format!("{name:0200}")).collect()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    }
}

#[test]
fn members_under_the_consumer_protocol_count_too() {
    let cluster = start();
    let connection = &mut cluster.connect();
    let settled = connection.call(&newcomer("settled", 1));
    let flood = ["a", "b", "c"].map(|group| connection.call(&newcomer(group, 4000)).error_code);
    assert_eq!(flood, [ErrorCode::NONE, ErrorCode::NONE, NO_MEMORY]);

    let mut beat = |group, member_epoch, names| {
        let request = ConsumerGroupHeartbeatRequest { member_epoch, ..newcomer(group, names) };
        connection.call(&request).error_code
    };
    assert_eq!(beat("settled", settled.member_epoch, 4000), NO_MEMORY);
    assert_eq!(beat("settled", settled.member_epoch, 1), ErrorCode::NONE);
    assert_eq!(beat("a", -1, 4000), ErrorCode::NONE);
    assert_eq!(beat("c", 0, 4000), ErrorCode::NONE);
}

#[test]
fn the_longest_names_and_the_largest_patterns_get_an_answer() {
    let cluster = start();
    let (connection, longest) = (&mut cluster.connect(), "x".repeat(i16::MAX as usize));
    let mut refusal = |change: &dyn Fn(&mut ConsumerGroupHeartbeatRequest)| {
        let mut request = newcomer("g", 1);
        change(&mut request);
        connection.call(&request).error_code
    };
    for pattern in ["(".repeat(longest.len()), "((a{1000}){1000}){1000}".into()] {
        let code = refusal(&|request| request.subscribed_topic_regex = Some(pattern.clone()));
        assert_eq!(code, ErrorCode::INVALID_REGULAR_EXPRESSION);
    }
    let code = refusal(&|request| request.server_assignor = Some(longest.clone()));
    assert_eq!(code, ErrorCode::UNSUPPORTED_ASSIGNOR);
    let code = refusal(&|it| (it.group_id, it.member_epoch) = (longest.clone(), 1));
    assert_eq!(code, ErrorCode::GROUP_ID_NOT_FOUND);
    assert_eq!(refusal(&|request| request.member_id = longest.clone()), ErrorCode::NONE);
}

#[test]
fn a_group_whose_tombstones_exceed_a_batch_is_deleted() {
    let cluster = start();
    cluster.create_topic("wide", 40, &[]);
    let (connection, group) = (&mut cluster.connect(), "g".repeat(30_000));
    for partition_index in 0..40 {
        let partitions =
            vec![OffsetCommitRequestPartition { partition_index, ..Default::default() }];
        let topics = vec![OffsetCommitRequestTopic {
            name: "wide".into(),
            partitions,
            ..Default::default()
        }];
        let request = OffsetCommitRequest { group_id: group.clone(), topics, ..Default::default() };
        assert_eq!(connection.call(&request).topics[0].partitions[0].error_code, ErrorCode::NONE);
    }
    let deleted = connection.call(&DeleteGroupsRequest { groups_names: vec![group] });
    assert_eq!(deleted.results[0].error_code, ErrorCode::NONE);
    let offsets = "kafka_coordinator_group_groupmetadatamanager_numoffsets";
    assert_eq!(cluster[0].metric(offsets, ""), 1.0);
}

#[test]
fn offsets_count_too_and_still_do_after_a_restart() {
    let mut cluster = start();
    let connection = &mut cluster.connect();
    let taken =
        (0..1000).take_while(|n| commit(connection, &n.to_string(), 0, 4000).is_ok()).count();
    assert!((200..750).contains(&taken), "{taken} groups of 4 kB fit in 3 MB");

    cluster[0].stop();
    cluster[0].start();
    let connection = &mut cluster.connect();
    wait_until("the coordinator", || commit(connection, "old", 0, 0).is_ok());
    assert_eq!(commit(connection, "new", 0, 0), NO_MEMORY);
}
