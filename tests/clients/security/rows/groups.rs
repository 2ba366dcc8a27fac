//! Requests about groups and their offsets.

use klamm_wire::messages::consumer_group_describe::*;
use klamm_wire::messages::consumer_group_heartbeat::*;
use klamm_wire::messages::delete_groups::*;
use klamm_wire::messages::describe_groups::*;
use klamm_wire::messages::find_coordinator::*;
use klamm_wire::messages::heartbeat::*;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::leave_group::*;
use klamm_wire::messages::list_groups::*;
use klamm_wire::messages::offset_delete::*;
use klamm_wire::messages::offset_fetch::*;
use klamm_wire::messages::sync_group::*;

use super::*;

pub fn rows() -> Vec<Row> {
    vec![
        row(FindCoordinatorRequest { coordinator_keys: vec![name()], ..default() }, GROUP),
        row(commit(0), GROUP),
        reading(
            OffsetFetchRequest {
                groups: vec![OffsetFetchRequestGroup { group_id: name(), ..default() }],
                ..default()
            },
            GROUP,
        ),
        row(
            OffsetDeleteRequest {
                group_id: name(),
                topics: vec![OffsetDeleteRequestTopic { name: name(), partitions: one() }],
            },
            GROUP,
        ),
        row(
            JoinGroupRequest {
                group_id: name(),
                session_timeout_ms: 60_000,
                protocol_type: "consumer".into(),
                protocols: one(),
                ..default()
            },
            GROUP,
        ),
        row(
            SyncGroupRequest {
                group_id: name(),
                protocol_type: Some(name()),
                protocol_name: Some(name()),
                ..default()
            },
            GROUP,
        ),
        row(HeartbeatRequest { group_id: name(), ..default() }, GROUP),
        row(LeaveGroupRequest { group_id: name(), members: one(), ..default() }, GROUP),
        reading(DescribeGroupsRequest { groups: vec![name()], ..default() }, GROUP),
        reading(ListGroupsRequest::default(), Harmless),
        row(DeleteGroupsRequest { groups_names: vec![name()] }, GROUP),
        row(
            ConsumerGroupHeartbeatRequest {
                group_id: name(),
                member_id: name(),
                rebalance_timeout_ms: 60_000,
                subscribed_topic_names: Some(vec![name()]),
                topic_partitions: Some(Vec::new()),
                ..default()
            },
            GROUP,
        ),
        row(ConsumerGroupDescribeRequest { group_ids: vec![name()], ..default() }, GROUP),
    ]
}
