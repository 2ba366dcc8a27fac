//! The answer to a commit that is refused as a whole.

use std::sync::Arc;

use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse,
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};

use crate::replication::Hosted;

/// The cluster's partitions, as a commit's version names them.
pub(super) struct Known {
    pub hosted: Arc<Hosted>,
    pub by_id: bool,
}

impl Known {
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
