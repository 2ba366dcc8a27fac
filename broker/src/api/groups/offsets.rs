//! OffsetCommit and OffsetFetch.

use std::collections::HashSet;
use std::sync::Arc;

use klamm_coordinator::groups::Caller;
use klamm_metadata::access::Operation::{Describe, Read};
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponse, OffsetFetchResponseGroup, OffsetFetchResponsePartition,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
};
use klamm_wire::{ErrorCode, TopicId};

use super::coordinate::{NO_MEMORY, coordinate_then, lacks_memory, of_kind};
use super::refusal::{Known, deny};
use crate::api::gathering::Gathering;
use crate::api::{Context, Reply};
use crate::coordination::Catalog;
use crate::replication::Hosted;
use crate::security::{Access, Resource};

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
    if let Err(code) = reply.access.check(Read, Resource::Group(&request.group_id)) {
        return reply.send(&deny(&request, code));
    }
    let known = Known::sift(&mut request, by_id, context.hosted(), &reply.access);
    if lacks_memory(&context, &request.group_id, |groups| {
        groups.commit_would_grow(&request, &Catalog::new(&known.hosted))
    }) {
        return reply.send(&known.with_denied(known.refuse(&request, NO_MEMORY)));
    }
    let request = Arc::new(request);
    let kept = request.clone();
    coordinate_then(
        context,
        &request.group_id,
        reply,
        |groups, caller, turn| groups.commit_offsets(caller, &request, turn.cluster, turn.now),
        move |outcome| known.with_denied(outcome.unwrap_or_else(|code| known.refuse(&kept, code))),
    );
}

pub fn offset_fetch(
    context: Context,
    request: OffsetFetchRequest,
    reply: Reply<OffsetFetchRequest>,
) {
    let (version, address) = (reply.version(), reply.connection().peer.ip().to_canonical());
    let client_id = &reply.client_id().to_owned();
    let mut asked = match version {
        FIRST_WITH_MANY_GROUPS.. => request.groups,
        _ => vec![as_group(request.group_id, request.topics.as_deref())],
    };
    // Each group once, or a small request could ask for a large one over and over.
    let mut seen = HashSet::new();
    asked.retain(|group| seen.insert(group.group_id.clone()));

    let (broker, access) = (context.broker, reply.access.clone());
    let gathering = Gathering::new(asked.len(), |groups| answer(reply, request.topics, groups));
    for (position, group) in asked.iter().enumerate() {
        let (gathering, group_id) = (gathering.clone(), group.group_id.clone());
        if let Err(code) = access.check(Describe, Resource::Group(&group_id)) {
            gathering.put(position, fetch_failure(group_id, code));
            continue;
        }
        let (kept, access, is_for_all) = (broker.clone(), access.clone(), group.topics.is_none());
        broker.groups.write(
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
                let mut answer =
                    of_kind(outcome).unwrap_or_else(|code| fetch_failure(group_id, code));
                conceal(&mut answer, is_for_all, &kept.hosted(), &access);
                gathering.put(position, answer);
            },
        );
    }
    gathering.release();
}

/// A topic that the client may not describe is refused if it was asked for, and else left out.
fn conceal(
    group: &mut OffsetFetchResponseGroup,
    is_for_all: bool,
    hosted: &Hosted,
    access: &Access,
) {
    group.topics.retain_mut(|topic| {
        let by_id = hosted.image().topic(topic.topic_id).map(|it| &it.name);
        let resource = Resource::Topic(by_id.unwrap_or(&topic.name));
        if is_for_all {
            return access.may(Describe, resource);
        }
        let is_unknown = by_id.is_none() && topic.topic_id != TopicId::NONE;
        let error_code = match is_unknown {
            true => ErrorCode::UNKNOWN_TOPIC_ID,
            false => match access.check(Describe, resource) {
                Ok(()) => return true,
                Err(code) => code,
            },
        };
        for partition in &mut topic.partitions {
            let (partition_index, metadata) = (partition.partition_index, Some(String::new()));
            *partition = OffsetFetchResponsePartitions {
                partition_index,
                metadata,
                error_code,
                ..Default::default()
            };
        }
        true
    });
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
