//! OffsetCommit and OffsetFetch.

use std::collections::HashSet;
use std::sync::Arc;

use klamm_coordinator::groups::Caller;
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponse, OffsetFetchResponseGroup, OffsetFetchResponsePartition,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
};

use super::coordinate::{NO_MEMORY, coordinate, lacks_memory, of_kind};
use super::refusal::Known;
use crate::api::gathering::Gathering;
use crate::api::{Context, Reply};
use crate::groups::Catalog;

const FIRST_COMMIT_WITH_TOPIC_IDS: i16 = 10;
const FIRST_WITH_GROUP_ERROR: i16 = 2;
const FIRST_WITH_MANY_GROUPS: i16 = 8;

pub fn offset_commit(
    context: Context,
    mut request: OffsetCommitRequest,
    reply: Reply<OffsetCommitRequest>,
) {
    request.topics.retain(|topic| !topic.partitions.is_empty());
    let by_id = reply.version() >= FIRST_COMMIT_WITH_TOPIC_IDS;
    let known = Known { hosted: context.hosted(), by_id };
    if lacks_memory(&context, &request.group_id, |groups| {
        groups.commit_would_grow(&request, &Catalog(&known.hosted))
    }) {
        return reply.send(&known.refuse(&request, NO_MEMORY));
    }
    let request = Arc::new(request);
    let kept = request.clone();
    coordinate(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.commit_offsets(caller, &request, turn.cluster, turn.now),
        move |code| known.refuse(&kept, code),
    );
}

pub fn offset_fetch(
    context: Context,
    request: OffsetFetchRequest,
    reply: Reply<OffsetFetchRequest>,
) {
    let (version, address) = (reply.version(), reply.connection().peer.ip());
    let client_id = &reply.client_id().to_owned();
    let mut asked = match version {
        FIRST_WITH_MANY_GROUPS.. => request.groups,
        _ => vec![as_group(request.group_id, request.topics.as_deref())],
    };
    // Each group once, or a small request could ask for a large one over and over.
    let mut seen = HashSet::new();
    asked.retain(|group| seen.insert(group.group_id.clone()));

    let gathering = Gathering::new(asked.len(), |groups| answer(reply, request.topics, groups));
    for (position, group) in asked.iter().enumerate() {
        let (gathering, group_id) = (gathering.clone(), group.group_id.clone());
        context.broker.groups.write(
            &group.group_id,
            context.wakeups,
            |groups, turn| {
                let caller = Caller { token: turn.token, version, client_id, address };
                match request.require_stable {
                    true => groups.fetch_stable_offsets(caller, group, turn.cluster),
                    false => groups.fetch_offsets(caller, group, turn.cluster),
                }
            },
            move |outcome| {
                let answer = of_kind(outcome).unwrap_or_else(|code| fetch_failure(group_id, code));
                gathering.put(position, answer);
            },
        );
    }
    gathering.release();
}

fn fetch_failure(group_id: String, code: ErrorCode) -> OffsetFetchResponseGroup {
    // Older clients take COORDINATOR_NOT_AVAILABLE for fatal in this one response.
    let error_code = match code {
        ErrorCode::COORDINATOR_NOT_AVAILABLE => ErrorCode::NOT_COORDINATOR,
        code => code,
    };
    OffsetFetchResponseGroup { group_id, error_code, topics: Vec::new() }
}

/// `topics` is what a version with a single group asked for.
fn answer(
    reply: Reply<OffsetFetchRequest>,
    topics: Option<Vec<OffsetFetchRequestTopic>>,
    mut groups: Vec<OffsetFetchResponseGroup>,
) {
    let response = match reply.version() {
        FIRST_WITH_MANY_GROUPS.. => OffsetFetchResponse { groups, ..Default::default() },
        version => match groups.pop().unwrap_or_default() {
            group if group.error_code.is_ok() || version >= FIRST_WITH_GROUP_ERROR => {
                as_whole_response(group)
            }
            failed => error_in_each_partition(topics.unwrap_or_default(), failed.error_code),
        },
    };
    reply.send(&response);
}

fn as_group(
    group_id: String,
    topics: Option<&[OffsetFetchRequestTopic]>,
) -> OffsetFetchRequestGroup {
    let topic = |topic: &OffsetFetchRequestTopic| OffsetFetchRequestTopics {
        name: topic.name.clone(),
        partition_indexes: topic.partition_indexes.clone(),
        ..Default::default()
    };
    let topics = topics.map(|topics| topics.iter().map(topic).collect());
    OffsetFetchRequestGroup { group_id, topics, ..Default::default() }
}

fn as_whole_response(group: OffsetFetchResponseGroup) -> OffsetFetchResponse {
    let partition = |found: OffsetFetchResponsePartitions| OffsetFetchResponsePartition {
        partition_index: found.partition_index,
        committed_offset: found.committed_offset,
        committed_leader_epoch: found.committed_leader_epoch,
        metadata: found.metadata,
        error_code: found.error_code,
    };
    let topics = group.topics.into_iter().map(|topic| OffsetFetchResponseTopic {
        name: topic.name,
        partitions: topic.partitions.into_iter().map(partition).collect(),
    });
    let (topics, error_code) = (topics.collect(), group.error_code);
    OffsetFetchResponse { topics, error_code, ..Default::default() }
}

fn error_in_each_partition(
    asked: Vec<OffsetFetchRequestTopic>,
    error_code: ErrorCode,
) -> OffsetFetchResponse {
    let partition = |partition_index| OffsetFetchResponsePartition {
        partition_index,
        metadata: Some(String::new()),
        error_code,
        ..Default::default()
    };
    let topics = asked.into_iter().map(|topic| OffsetFetchResponseTopic {
        name: topic.name,
        partitions: topic.partition_indexes.into_iter().map(partition).collect(),
    });
    OffsetFetchResponse { topics: topics.collect(), ..Default::default() }
}
