//! AlterPartitionReassignments and ListPartitionReassignments.

use std::collections::HashSet;

use klamm_metadata::access::Operation::{Alter, Describe};
use klamm_metadata::{Command, Partition, Reassignment, Topic};
use klamm_wire::BrokerId;
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use klamm_wire::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment, OngoingTopicReassignment,
};

use crate::api::controller::{self, PartitionOutcomes, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Resource;

pub fn alter(
    context: Context,
    request: AlterPartitionReassignmentsRequest,
    reply: Reply<AlterPartitionReassignmentsRequest>,
) {
    let may_resize = request.allow_replication_factor_change;
    let (mut asked, mut topics) = (Vec::new(), Vec::new());
    for topic in request.topics {
        let moves = (topic.partitions.into_iter())
            .map(|it| Reassignment { index: it.partition_index, target: it.replicas });
        let moves: Vec<_> = moves.collect();
        asked.push((topic.name.clone(), moves.iter().map(|it| it.index).collect()));
        topics.push((topic.name, moves));
    }
    if let Err(error) = reply.access.require(Alter, Resource::Cluster) {
        let refused = respond(controller::refuse_all(asked, &error), true);
        let (error_code, error_message) = (error.code, Some(error.message));
        return reply.send(&AlterPartitionReassignmentsResponse {
            error_code,
            error_message,
            ..refused
        });
    }
    controller::ask_about_partitions(
        context.broker,
        asked,
        Command::Reassign { topics, may_resize },
        controller::timeout(request.timeout_ms),
        move |topics| reply.send(&respond(topics, may_resize)),
    );
}

fn respond(topics: PartitionOutcomes, may_resize: bool) -> AlterPartitionReassignmentsResponse {
    let responses = topics.into_iter().map(|(name, outcomes)| {
        let partitions = outcomes.into_iter().map(|(partition_index, outcome)| {
            let (error_code, error_message) = code_and_message(&outcome);
            ReassignablePartitionResponse { partition_index, error_code, error_message }
        });
        ReassignableTopicResponse { name, partitions: partitions.collect() }
    });
    AlterPartitionReassignmentsResponse {
        allow_replication_factor_change: may_resize,
        responses: responses.collect(),
        ..Default::default()
    }
}

/// Leaves out what is not moving, whether or not it exists.
pub fn list(
    context: Context,
    request: ListPartitionReassignmentsRequest,
    reply: Reply<ListPartitionReassignmentsRequest>,
) {
    if let Err(error) = reply.access.require(Describe, Resource::Cluster) {
        let (error_code, error_message) = (error.code, Some(error.message));
        let topics = request.topics.into_iter().flatten().map(|asked| {
            let partitions = (asked.partition_indexes.into_iter()).map(|partition_index| {
                OngoingPartitionReassignment { partition_index, ..Default::default() }
            });
            OngoingTopicReassignment { name: asked.name, partitions: partitions.collect() }
        });
        return reply.send(&ListPartitionReassignmentsResponse {
            error_code,
            error_message,
            topics: topics.collect(),
            ..Default::default()
        });
    }
    let hosted = context.hosted();
    let image = hosted.image();
    let topics = match &request.topics {
        None => (image.topics())
            .filter_map(|topic| moving(topic, topic.partitions_by_id().map(|(id, _)| id.index)))
            .collect(),
        Some(asked) => {
            let mut seen = HashSet::new();
            let listed = asked.iter().filter_map(|asked| {
                let topic = image.topic_named(&asked.name)?;
                let indexes = asked.partition_indexes.iter().copied();
                moving(topic, indexes.filter(|&index| seen.insert((topic.id, index))))
            });
            listed.collect()
        }
    };
    reply.send(&ListPartitionReassignmentsResponse { topics, ..Default::default() });
}

fn moving(topic: &Topic, indexes: impl Iterator<Item = i32>) -> Option<OngoingTopicReassignment> {
    let partitions: Vec<_> =
        indexes.filter_map(|index| progress(index, topic.partition(index)?)).collect();
    (!partitions.is_empty())
        .then(|| OngoingTopicReassignment { name: topic.name.clone(), partitions })
}

fn progress(partition_index: i32, partition: &Partition) -> Option<OngoingPartitionReassignment> {
    let moving = partition.moving.as_ref()?;
    let without = |all: &[BrokerId], some: &[BrokerId]| {
        let mut rest: Vec<_> = all.iter().copied().filter(|id| !some.contains(id)).collect();
        rest.sort_unstable();
        rest
    };
    Some(OngoingPartitionReassignment {
        partition_index,
        replicas: partition.replicas.clone(),
        adding_replicas: without(&moving.to, &moving.from),
        removing_replicas: without(&partition.replicas, &moving.to),
    })
}
