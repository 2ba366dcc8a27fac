//! ConsumerGroupHeartbeat and ConsumerGroupDescribe, for groups that the broker assigns.

use std::collections::HashSet;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::coordinate::{NO_MEMORY, coordinate, lacks_memory};
use crate::api::{Context, Reply, authorized};
use crate::groups::Catalog;

pub fn heartbeat(
    context: Context,
    request: ConsumerGroupHeartbeatRequest,
    reply: Reply<ConsumerGroupHeartbeatRequest>,
) {
    let failure = |error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() };
    if lacks_memory(&context, &request.group_id, |groups| groups.heartbeat_would_grow(&request)) {
        let error_message = Some("group.memory.max.bytes is reached".to_owned());
        return reply.send(&ConsumerGroupHeartbeatResponse { error_message, ..failure(NO_MEMORY) });
    }
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.consumer_heartbeat(caller, &request, turn.cluster, turn.now),
        failure,
    );
}

pub fn describe(
    context: Context,
    request: ConsumerGroupDescribeRequest,
    reply: Reply<ConsumerGroupDescribeRequest>,
) {
    let (hosted, groups) = (context.hosted(), &context.broker.groups);
    let authorized_operations =
        authorized::if_asked(request.include_authorized_operations, authorized::ON_GROUP);
    let describe = |id: &String| {
        let failure = |error_code, error_message| DescribedGroup {
            error_code,
            error_message,
            group_id: id.clone(),
            ..Default::default()
        };
        if id.is_empty() {
            return failure(ErrorCode::INVALID_GROUP_ID, None);
        }
        match groups.read(id, |groups| groups.describe_consumer_group(id, &Catalog(&hosted))) {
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
