//! DeleteGroups and OffsetDelete.

use std::collections::HashSet;

use klamm_metadata::access::Operation::{Delete, Read};
use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_groups::{
    DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse,
};
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteResponse, OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
};

use super::coordinate::{coordinate_then, of_kind};
use crate::api::gathering::Gathering;
use crate::api::{Context, Reply};
use crate::security::Resource;

pub fn delete_groups(
    context: Context,
    request: DeleteGroupsRequest,
    reply: Reply<DeleteGroupsRequest>,
) {
    let mut seen = HashSet::new();
    let asked: Vec<_> = request.groups_names.iter().filter(|id| seen.insert(*id)).collect();
    let access = reply.access.clone();
    let gathering = Gathering::new(asked.len(), |results| {
        reply.send(&DeleteGroupsResponse { results, ..Default::default() });
    });
    for (position, id) in asked.into_iter().enumerate() {
        let (gathering, group_id) = (gathering.clone(), id.clone());
        let failure =
            |error_code| DeletableGroupResult { group_id, error_code, error_message: None };
        if let Err(code) = access.check(Delete, Resource::Group(id)) {
            gathering.put(position, failure(code));
            continue;
        }
        context.broker.groups.write(
            id,
            context.wakeups,
            |groups, turn| groups.delete_group(turn.token, id),
            move |outcome| gathering.put(position, of_kind(outcome).unwrap_or_else(failure)),
        );
    }
    gathering.release();
}

pub fn offset_delete(
    context: Context,
    mut request: OffsetDeleteRequest,
    reply: Reply<OffsetDeleteRequest>,
) {
    let failure = |error_code| OffsetDeleteResponse { error_code, ..Default::default() };
    if let Err(code) = reply.access.check(Delete, Resource::Group(&request.group_id)) {
        return reply.send(&failure(code));
    }
    let denied = request
        .topics
        .extract_if(.., |it| reply.access.check(Read, Resource::Topic(&it.name)).is_err());
    let denied = denied.map(|topic| {
        let partitions = topic.partitions.iter().map(|it| OffsetDeleteResponsePartition {
            partition_index: it.partition_index,
            error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        });
        OffsetDeleteResponseTopic { partitions: partitions.collect(), name: topic.name }
    });
    let denied: Vec<_> = denied.collect();
    coordinate_then(
        context,
        &request.group_id,
        reply,
        |groups, _, turn| groups.delete_offsets(turn.token, &request, turn.cluster),
        move |outcome| {
            let mut response = outcome.unwrap_or_else(failure);
            if response.error_code.is_ok() {
                response.topics.splice(..0, denied);
            }
            response
        },
    );
}
