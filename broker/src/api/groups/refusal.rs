//! The answer to a commit that is refused, as a whole or for some of its topics.

use std::sync::Arc;

use klamm_metadata::access::Operation::Read;
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse,
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};

use crate::replication::{Hosted, TopicKey};
use crate::security::Access;

/// The cluster's partitions, as a commit's version names them.
pub(super) struct Known {
    pub hosted: Arc<Hosted>,
    by_id: bool,
    /// The answers for the topics that the client may not read.
    denied: Vec<OffsetCommitResponseTopic>,
}

/// For a client that may not commit at all, and so learns nothing of the topics.
pub(super) fn deny(request: &OffsetCommitRequest, code: ErrorCode) -> OffsetCommitResponse {
    let topics = request.topics.iter().map(|topic| failed(topic, code));
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

fn failed(topic: &OffsetCommitRequestTopic, error_code: ErrorCode) -> OffsetCommitResponseTopic {
    let partitions = (topic.partitions.iter()).map(|it| OffsetCommitResponsePartition {
        partition_index: it.partition_index,
        error_code,
    });
    let (name, topic_id) = (topic.name.clone(), topic.topic_id);
    OffsetCommitResponseTopic { name, topic_id, partitions: partitions.collect() }
}

impl Known {
    /// Takes the topics that the client may not read out of its request.
    pub fn sift(
        request: &mut OffsetCommitRequest,
        by_id: bool,
        hosted: Arc<Hosted>,
        access: &Access,
    ) -> Self {
        let mut denied = Vec::new();
        request.topics.retain(|topic| {
            let key =
                if by_id { TopicKey::Id(topic.topic_id) } else { TopicKey::Name(&topic.name) };
            let allowed = access.check_topic(Read, &hosted, key);
            allowed.map_err(|error| denied.push(failed(topic, error.code()))).is_ok()
        });
        Self { hosted, by_id, denied }
    }

    /// Completes the response to what was left of the request.
    pub fn with_denied(&self, mut response: OffsetCommitResponse) -> OffsetCommitResponse {
        response.topics.splice(..0, self.denied.iter().cloned());
        response
    }

    pub fn has_any_of(&self, request: &OffsetCommitRequest) -> bool {
        request.topics.iter().any(|topic| self.absences(topic).any(|(_, code)| code.is_none()))
    }

    /// As in Kafka, that a partition does not exist ranks above any other error.
    pub fn refuse(&self, request: &OffsetCommitRequest, code: ErrorCode) -> OffsetCommitResponse {
        let topics = request.topics.iter().map(|topic| {
            let partitions = self.absences(topic).map(|(partition_index, absence)| {
                OffsetCommitResponsePartition {
                    partition_index,
                    error_code: absence.unwrap_or(code),
                }
            });
            let (name, topic_id) = (topic.name.clone(), topic.topic_id);
            OffsetCommitResponseTopic { name, topic_id, partitions: partitions.collect() }
        });
        OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    /// Each partition's index, and its error if it does not exist.
    fn absences<'a>(
        &'a self,
        asked: &'a OffsetCommitRequestTopic,
    ) -> impl Iterator<Item = (i32, Option<ErrorCode>)> + 'a {
        let image = self.hosted.image();
        let topic =
            if self.by_id { image.topic(asked.topic_id) } else { image.topic_named(&asked.name) };
        let code = match topic {
            None if self.by_id => ErrorCode::UNKNOWN_TOPIC_ID,
            _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        };
        asked.partitions.iter().map(|it| it.partition_index).map(move |index| {
            (index, topic.and_then(|topic| topic.partition(index)).is_none().then_some(code))
        })
    }
}
