//! ElectLeaders.

use klamm_metadata::access::Operation::Alter;
use klamm_metadata::{ByTopic, Command, Election, Image};
use klamm_wire::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, ReplicaElectionResult,
};
use klamm_wire::{ApiError, ErrorCode};

use crate::api::controller::{self, PartitionOutcomes, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Resource;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub fn elect_leaders(
    context: Context,
    request: ElectLeadersRequest,
    reply: Reply<ElectLeadersRequest>,
) {
    let named: Option<ByTopic<i32>> = (request.topic_partitions)
        .map(|topics| topics.into_iter().map(|it| (it.topic, it.partitions)).collect());
    if let Err(error) = reply.access.require(Alter, Resource::Cluster) {
        return refuse(&error, named.unwrap_or_default(), reply);
    }
    let election = match request.election_type {
        PREFERRED => Election::Preferred,
        UNCLEAN => Election::Unclean,
        _ if named.as_ref().is_some_and(Vec::is_empty) => return reply.send(&respond(Vec::new())),
        other => {
            let message = format!("there is no election of type {other}");
            let error = ApiError::new(ErrorCode::INVALID_REQUEST, message);
            return refuse(&error, named.unwrap_or_default(), reply);
        }
    };
    let is_for_all = named.is_none();
    let topics = named.unwrap_or_else(|| in_need(context.hosted().image(), election));
    controller::ask_about_partitions(
        context.broker,
        topics.clone(),
        Command::ElectLeaders { election, topics },
        controller::timeout(request.timeout_ms),
        move |outcomes| {
            let mut response = respond(outcomes);
            for topic in response.replica_election_results.iter_mut().filter(|_| is_for_all) {
                topic.partition_result.retain(|it| it.error_code != ErrorCode::ELECTION_NOT_NEEDED);
            }
            reply.send(&response);
        },
    );
}

/// Every topic, with those of its partitions that the election could change.
fn in_need(image: &Image, election: Election) -> ByTopic<i32> {
    let topics = image.topics().map(|topic| {
        let needy = topic.partitions_by_id().filter(|(_, it)| election.is_needed(it));
        (topic.name.clone(), needy.map(|(id, _)| id.index).collect())
    });
    topics.collect()
}

fn refuse(error: &ApiError, topics: ByTopic<i32>, reply: Reply<ElectLeadersRequest>) {
    let refused = respond(controller::refuse_all(topics, error));
    reply.send(&ElectLeadersResponse { error_code: error.code, ..refused });
}

fn respond(outcomes: PartitionOutcomes) -> ElectLeadersResponse {
    let results = outcomes.into_iter().map(|(topic, outcomes)| {
        let partitions = outcomes.into_iter().map(|(partition_id, outcome)| {
            let (error_code, error_message) = code_and_message(&outcome);
            PartitionResult { partition_id, error_code, error_message }
        });
        ReplicaElectionResult { topic, partition_result: partitions.collect() }
    });
    ElectLeadersResponse { replica_election_results: results.collect(), ..Default::default() }
}
