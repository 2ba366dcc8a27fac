//! The requests of a group's members, DescribeGroups and ListGroups.

use std::collections::HashSet;

use klamm_metadata::OFFSETS_TOPIC;
use klamm_metadata::access::Operation::{Describe, Read};
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup,
};
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::coordinate::{NO_MEMORY, coordinate, lacks_memory};
use crate::api::{Context, Reply};
use crate::replication::TopicKey;
use crate::security::Resource;

const FIRST_SYNC_WITH_PROTOCOL: i16 = 5;

pub fn join_group(context: Context, request: JoinGroupRequest, reply: Reply<JoinGroupRequest>) {
    let failure = |error_code| JoinGroupResponse { error_code, ..Default::default() };
    if let Err(error_code) = reply.access.check(Read, Resource::Group(&request.group_id)) {
        return reply.send(&failure(error_code));
    }
    // A group is stored as one batch, so a member with more than that could never settle.
    let hosted = context.hosted();
    let stored_in = hosted.topic(TopicKey::Name(OFFSETS_TOPIC));
    let max_bytes = stored_in.map_or(usize::MAX, |topic| topic.settings.max_message_bytes);
    if request.protocols.iter().any(|protocol| protocol.metadata.len() > max_bytes) {
        return reply.send(&failure(ErrorCode::MESSAGE_TOO_LARGE));
    }
    if lacks_memory(&context, &request.group_id, |groups| groups.join_would_grow(&request)) {
        return reply.send(&failure(NO_MEMORY));
    }
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.join(caller, &request, turn.cluster, turn.now),
        failure,
    );
}

pub fn sync_group(context: Context, request: SyncGroupRequest, reply: Reply<SyncGroupRequest>) {
    let names_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
    if reply.version() >= FIRST_SYNC_WITH_PROTOCOL && !names_protocol {
        let error_code = ErrorCode::INCONSISTENT_GROUP_PROTOCOL;
        return reply.send(&SyncGroupResponse { error_code, ..Default::default() });
    }
    if let Err(error_code) = reply.access.check(Read, Resource::Group(&request.group_id)) {
        return reply.send(&SyncGroupResponse { error_code, ..Default::default() });
    }
    if lacks_memory(&context, &request.group_id, |groups| groups.sync_would_grow(&request)) {
        return reply.send(&SyncGroupResponse { error_code: NO_MEMORY, ..Default::default() });
    }
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.sync(caller, &request, turn.cluster, turn.now),
        |code| {
            // Older clients take a loading coordinator for fatal here, so they are told to rejoin.
            let error_code = match code {
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS => ErrorCode::REBALANCE_IN_PROGRESS,
                code => code,
            };
            SyncGroupResponse { error_code, ..Default::default() }
        },
    );
}

pub fn heartbeat(context: Context, request: HeartbeatRequest, reply: Reply<HeartbeatRequest>) {
    if let Err(error_code) = reply.access.check(Read, Resource::Group(&request.group_id)) {
        return reply.send(&HeartbeatResponse { error_code, ..Default::default() });
    }
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.heartbeat(caller, &request, turn.cluster, turn.now),
        |code| {
            // As in Kafka, members carry on while their group is loaded.
            let error_code = match code {
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS => ErrorCode::NONE,
                code => code,
            };
            HeartbeatResponse { error_code, ..Default::default() }
        },
    );
}

pub fn leave_group(context: Context, request: LeaveGroupRequest, reply: Reply<LeaveGroupRequest>) {
    if let Err(error_code) = reply.access.check(Read, Resource::Group(&request.group_id)) {
        return reply.send(&LeaveGroupResponse { error_code, ..Default::default() });
    }
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.leave(caller, &request, turn.cluster, turn.now),
        |error_code| LeaveGroupResponse { error_code, ..Default::default() },
    );
}

pub fn describe_groups(
    context: Context,
    request: DescribeGroupsRequest,
    reply: Reply<DescribeGroupsRequest>,
) {
    let describe = |group_id: &String| {
        let found = reply.access.check(Describe, Resource::Group(group_id)).and_then(|()| {
            context
                .broker
                .groups
                .read(group_id, |groups| groups.describe(group_id, reply.version()))
        });
        let mut group = found.unwrap_or_else(|error_code| DescribedGroup {
            error_code,
            group_id: group_id.clone(),
            ..Default::default()
        });
        let asked = request.include_authorized_operations && group.error_code.is_ok();
        group.authorized_operations = reply.access.operations(asked, Resource::Group(group_id));
        group
    };
    // Each group once, or a small request could ask for a large one over and over.
    let mut seen = HashSet::new();
    let groups = request.groups.iter().filter(|id| seen.insert(*id)).map(describe).collect();
    reply.send(&DescribeGroupsResponse { groups, ..Default::default() });
}

/// Lists the groups that this broker coordinates. Clients ask every broker.
pub fn list_groups(context: Context, request: ListGroupsRequest, reply: Reply<ListGroupsRequest>) {
    let lists = context.broker.groups.read_all(|groups| groups.list(&request));
    let access = reply.access.clone();
    let sees_all = access.may(Describe, Resource::Cluster);
    reply.send(&match lists.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(lists) => ListGroupsResponse {
            groups: (lists.into_iter().flatten())
                .filter(|it| sees_all || access.may(Describe, Resource::Group(&it.group_id)))
                .collect(),
            ..Default::default()
        },
        Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
    });
}
