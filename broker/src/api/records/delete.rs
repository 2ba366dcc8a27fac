//! DeleteRecords: moves the starts of logs, and waits until every live replica has followed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use klamm_metadata::access::Operation::Delete;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartitionResult, DeleteRecordsRequest, DeleteRecordsResponse,
    DeleteRecordsTopicResult,
};
use klamm_wire::{ErrorCode, Offset};

use crate::api::{Context, Reply};
use crate::broker::Broker;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::{Bound, Hosted, Partition, PartitionError, Seen, TopicKey, await_change};
use crate::security::Resource;

struct Deletion {
    broker: Arc<Broker>,
    reply: Reply<DeleteRecordsRequest>,
    deadline: Instant,
    response: DeleteRecordsResponse,
    unfinished: Vec<Unfinished>,
}

struct Unfinished {
    partition: Arc<Partition>,
    /// What the low watermark must reach.
    offset: Offset,
    /// Of its topic in the response, and of its result in that topic.
    place: (usize, usize),
}

pub fn delete_records(
    context: Context,
    request: DeleteRecordsRequest,
    reply: Reply<DeleteRecordsRequest>,
) {
    // A repeated partition takes its last offset.
    let mut asked: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for topic in request.topics.into_iter().filter(|topic| !topic.partitions.is_empty()) {
        let offsets = topic.partitions.iter().map(|it| (it.partition_index, it.offset));
        asked.entry(topic.name).or_default().extend(offsets);
    }
    let (hosted, mut unfinished) = (context.hosted(), Vec::new());
    let mut response = DeleteRecordsResponse::default();
    for (name, offsets) in asked {
        let mut partitions = Vec::with_capacity(offsets.len());
        let allowed = reply.access.check(Delete, Resource::Topic(&name));
        for (partition_index, offset) in offsets {
            let mut result = DeleteRecordsPartitionResult { partition_index, ..Default::default() };
            let begun = allowed.and_then(|()| {
                begin(&hosted, (&name, partition_index), offset, context.wakeups)
                    .map_err(|it| it.code())
            });
            match begun {
                Ok((partition, offset)) => {
                    let place = (response.topics.len(), partitions.len());
                    unfinished.push(Unfinished { partition, offset, place });
                }
                Err(code) => result.error_code = code,
            }
            partitions.push(result);
        }
        response.topics.push(DeleteRecordsTopicResult { name, partitions });
    }
    let deadline = Instant::now() + clock::timeout(request.timeout_ms);
    let broker = context.broker.clone();
    Deletion { broker, reply, deadline, response, unfinished }.attempt(context.wakeups);
}

fn begin(
    hosted: &Hosted,
    (topic, index): (&str, i32),
    before: Offset,
    wakeups: &mut Wakeups,
) -> Result<(Arc<Partition>, Offset), PartitionError> {
    let key = TopicKey::Name(topic);
    let metadata = hosted.metadata(key)?;
    if metadata.is_internal() && metadata.partition(index).is_some() {
        return Err(PartitionError::InternalTopic);
    }
    let (_, partition) = hosted.find(key, index)?;
    Ok((partition.clone(), partition.delete_records(before, wakeups)?))
}

impl Deletion {
    fn attempt(mut self, wakeups: &mut Wakeups) {
        let mut seen = Vec::new();
        self.unfinished.retain(|Unfinished { partition, offset, place }| {
            let result = &mut self.response.topics[place.0].partitions[place.1];
            (result.low_watermark, result.error_code) = match partition.bound(Bound::LowWatermark) {
                Ok(at) if at >= *offset => (at, ErrorCode::NONE),
                Ok(at) => {
                    seen.push(Seen {
                        partition: partition.clone(),
                        bound: Bound::LowWatermark,
                        at,
                    });
                    (at, ErrorCode::REQUEST_TIMED_OUT)
                }
                Err(error) => (Offset::NONE, error.code()),
            };
            result.error_code == ErrorCode::REQUEST_TIMED_OUT
        });
        if seen.is_empty() || Instant::now() >= self.deadline {
            return self.reply.send(&self.response);
        }
        let broker = self.broker.clone();
        await_change(&broker, seen, self.deadline, wakeups, |wakeups| self.attempt(wakeups));
    }
}
