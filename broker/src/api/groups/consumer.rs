//! ConsumerGroupHeartbeat and ConsumerGroupDescribe, for groups that the broker assigns.

use std::collections::HashSet;

use klamm_metadata::access::Operation::{Describe, Read};
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::coordinate::{NO_MEMORY, coordinate, lacks_memory};
use crate::api::{Context, Reply};
use crate::coordination::Catalog;
use crate::security::Resource;

pub fn heartbeat(
    context: Context,
    request: ConsumerGroupHeartbeatRequest,
    reply: Reply<ConsumerGroupHeartbeatRequest>,
) {
    let failure = |error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() };
    let access = reply.access.clone();
    let mut topics = request.subscribed_topic_names.iter().flatten();
    let allowed = access
        .check(Read, Resource::Group(&request.group_id))
        .and_then(|()| topics.try_for_each(|topic| access.check(Describe, Resource::Topic(topic))));
    if let Err(code) = allowed {
        return reply.send(&failure(code));
    }
    if lacks_memory(&context, &request.group_id, |groups| groups.heartbeat_would_grow(&request)) {
        let error_message = Some("group.memory.max.bytes is reached".to_owned());
        return reply.send(&ConsumerGroupHeartbeatResponse { error_message, ..failure(NO_MEMORY) });
    }
    let broker = context.broker;
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| {
            // Taken within the turn, so that it is no older than the coordinator.
            let hosted = broker.hosted();
            groups.consumer_heartbeat(
                caller,
                &request,
                &Catalog::seen_with(&hosted, &access),
                turn.now,
            )
        },
        failure,
    );
}

pub fn describe(
    context: Context,
    request: ConsumerGroupDescribeRequest,
    reply: Reply<ConsumerGroupDescribeRequest>,
) {
    let (hosted, groups) = (context.hosted(), &context.broker.groups);
    let access = &reply.access;
    let describe = |id: &String| {
        let failure = |error_code, error_message| DescribedGroup {
            error_code,
            error_message,
            group_id: id.clone(),
            ..Default::default()
        };
        if let Err(code) = access.check(Describe, Resource::Group(id)) {
            return failure(code, None);
        }
        let authorized_operations =
            access.operations(request.include_authorized_operations, Resource::Group(id));
        if id.is_empty() {
            return failure(ErrorCode::INVALID_GROUP_ID, None);
        }
        match groups.read(id, |groups| groups.describe_consumer_group(id, &Catalog::new(&hosted))) {
            Ok(Ok(group))
                if assigned_topics(&group)
                    .any(|it| access.check(Describe, Resource::Topic(it)).is_err()) =>
            {
                let message = "the group reads a topic that the ACLs do not allow describing";
                failure(ErrorCode::TOPIC_AUTHORIZATION_FAILED, Some(message.to_owned()))
            }
            Ok(Ok(group)) => DescribedGroup { authorized_operations, ..group },
            Ok(Err(error)) => failure(error.code, Some(error.message)),
            Err(code) => failure(code, None),
        }
    };
    // Each group once, or a small request could ask for a large one over and over.
    let mut seen = HashSet::new();
    let groups = request.group_ids.iter().filter(|id| seen.insert(*id)).map(describe).collect();
    reply.send(&ConsumerGroupDescribeResponse { groups, ..Default::default() });
}

fn assigned_topics(group: &DescribedGroup) -> impl Iterator<Item = &str> {
    let assignments = group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
    assignments.flat_map(|it| &it.topic_partitions).map(|it| it.topic_name.as_str())
}
