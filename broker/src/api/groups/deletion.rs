//! DeleteGroups and OffsetDelete.

use std::collections::HashSet;

use klamm_wire::messages::delete_groups::{
    DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse,
};
use klamm_wire::messages::offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::coordinate::{coordinate, of_kind};
use crate::api::gathering::Gathering;
use crate::api::{Context, Reply};

pub fn delete_groups(
    context: Context,
    request: DeleteGroupsRequest,
    reply: Reply<DeleteGroupsRequest>,
) {
    let mut seen = HashSet::new();
    let asked: Vec<_> = request.groups_names.iter().filter(|id| seen.insert(*id)).collect();
    let gathering = Gathering::new(asked.len(), |results| {
        reply.send(&DeleteGroupsResponse { results, ..Default::default() });
    });
    for (position, id) in asked.into_iter().enumerate() {
        let (gathering, group_id) = (gathering.clone(), id.clone());
        let failure =
            |error_code| DeletableGroupResult { group_id, error_code, error_message: None };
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
    request: OffsetDeleteRequest,
    reply: Reply<OffsetDeleteRequest>,
) {
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, _, turn| groups.delete_offsets(turn.token, &request, turn.cluster),
        |error_code| OffsetDeleteResponse { error_code, ..Default::default() },
    );
}
