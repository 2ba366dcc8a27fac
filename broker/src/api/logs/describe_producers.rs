//! DescribeProducers: the producers that a replica remembers. Followers answer too.

use std::collections::HashSet;

use klamm_log::ActiveProducer;
use klamm_metadata::access::Operation::Read;
use klamm_metadata::validate_topic_name;
use klamm_wire::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, PartitionResponse, ProducerState,
    TopicResponse,
};
use klamm_wire::{ErrorCode, Offset, PartitionId};

use crate::api::{Context, Reply};
use crate::replication::{Hosted, TopicKey};
use crate::security::{Access, Resource};

/// A response with this many producers describes no partition a second time.
const MAX_PRODUCERS_WITH_REPEATS: usize = 100_000;

struct Describing<'a> {
    hosted: &'a Hosted,
    described: HashSet<PartitionId>,
    producers: usize,
}

pub fn describe_producers(
    context: Context,
    request: DescribeProducersRequest,
    reply: Reply<DescribeProducersRequest>,
) {
    let hosted = context.hosted();
    let mut describing = Describing { hosted: &hosted, described: HashSet::new(), producers: 0 };
    let topics = request.topics.into_iter().map(|topic| {
        let refusal = refusal_of(&hosted, &reply.access, &topic.name);
        let partitions = topic.partition_indexes.iter().map(|&partition_index| {
            let blank = PartitionResponse { partition_index, ..Default::default() };
            if let Some((error_code, message)) = refusal {
                return PartitionResponse {
                    error_code,
                    error_message: Some(message.into()),
                    ..blank
                };
            }
            match describing.describe(&topic.name, partition_index) {
                Ok(active_producers) => PartitionResponse { active_producers, ..blank },
                Err(error_code) => PartitionResponse { error_code, ..blank },
            }
        });
        TopicResponse { partitions: partitions.collect(), name: topic.name }
    });
    let response = DescribeProducersResponse { topics: topics.collect(), ..Default::default() };
    reply.send(&response);
}

fn refusal_of(hosted: &Hosted, access: &Access, topic: &str) -> Option<(ErrorCode, &'static str)> {
    if validate_topic_name(topic).is_err() {
        Some((ErrorCode::INVALID_TOPIC_EXCEPTION, "no topic can have this name"))
    } else if let Err(code) = access.check(Read, Resource::Topic(topic)) {
        Some((code, "the ACLs do not allow reading the topic"))
    } else if hosted.image().topic_named(topic).is_none() {
        Some((ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic"))
    } else {
        None
    }
}

impl Describing<'_> {
    fn describe(&mut self, topic: &str, index: i32) -> Result<Vec<ProducerState>, ErrorCode> {
        let (_, partition) =
            self.hosted.find(TopicKey::Name(topic), index).map_err(|it| it.code())?;
        if !self.described.insert(partition.name.id) && self.producers >= MAX_PRODUCERS_WITH_REPEATS
        {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let producers = partition.active_producers().map_err(|error| error.code())?;
        self.producers += producers.len();
        Ok(producers.into_iter().map(state_of).collect())
    }
}

fn state_of(producer: ActiveProducer) -> ProducerState {
    ProducerState {
        producer_id: producer.id,
        producer_epoch: producer.epoch.0.into(),
        last_sequence: producer.last_sequence,
        last_timestamp: producer.last_timestamp,
        coordinator_epoch: producer.coordinator_epoch,
        current_txn_start_offset: producer.transaction_start.unwrap_or(Offset::NONE),
    }
}
