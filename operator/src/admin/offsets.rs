//! Admin calls that find offsets in logs.

use std::collections::BTreeMap;

use futures::future::join_all;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::{BrokerId, Offset, TopicId};

use super::{Admin, Layout};

pub type ByPartition<T> = BTreeMap<String, BTreeMap<i32, T>>;

/// Offsets by topic and partition.
pub type Offsets = ByPartition<Offset>;

/// A partition that has a leader to ask.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub topic: &'a str,
    pub topic_id: TopicId,
    pub index: i32,
    pub leader: BrokerId,
}

impl<'a> Log<'a> {
    /// Brokers list partitions in the order of their numbers.
    pub fn of(topic: &'a str, layout: &Layout, index: i32) -> Option<Self> {
        let leader = layout.partitions.get(usize::try_from(index).ok()?)?.leader?;
        Some(Self { topic, topic_id: layout.id, index, leader })
    }
}

/// An end of a log, as the timestamp that asks for it.
#[derive(Clone, Copy)]
pub enum Edge {
    Start = -2,
    HighWatermark = -1,
}

/// Each of these leaves out a partition whose leader gives no answer.
impl Admin<'_> {
    pub async fn log_edges(&self, logs: &[Log<'_>], edge: Edge) -> Offsets {
        self.list_offsets(logs, edge as i64, |found| found.offset).await
    }

    /// The first record at or after the time, or `Offset::NONE` if there is none.
    pub async fn offsets_at_time(&self, logs: &[Log<'_>], unix_ms: i64) -> Offsets {
        self.list_offsets(logs, unix_ms, |found| found.offset).await
    }

    /// The greatest timestamp in each log, or -1 if it has none.
    pub(super) async fn newest_times(&self, logs: &[Log<'_>]) -> ByPartition<i64> {
        const MAX_TIMESTAMP: i64 = -3;
        self.list_offsets(logs, MAX_TIMESTAMP, |found| found.timestamp).await
    }

    /// One request to each leader.
    async fn list_offsets<T>(
        &self,
        logs: &[Log<'_>],
        timestamp: i64,
        pick: impl Fn(&ListOffsetsPartitionResponse) -> T,
    ) -> ByPartition<T> {
        let mut by_leader = BTreeMap::<BrokerId, BTreeMap<&str, Vec<_>>>::new();
        for log in logs {
            let asked = ListOffsetsPartition {
                partition_index: log.index,
                timestamp,
                ..Default::default()
            };
            by_leader.entry(log.leader).or_default().entry(log.topic).or_default().push(asked);
        }
        let responses = join_all(by_leader.into_iter().map(async |(leader, topics)| {
            let topic =
                |(name, partitions): (&str, _)| ListOffsetsTopic { name: name.into(), partitions };
            let topics = topics.into_iter().map(topic).collect();
            self.read(leader, &ListOffsetsRequest { topics, ..Default::default() }).await
        }));

        let mut found = ByPartition::new();
        for topic in responses.await.into_iter().flatten().flat_map(|response| response.topics) {
            let answered = topic.partitions.iter().filter(|it| it.error_code.is_ok());
            let of_topic: &mut BTreeMap<_, _> = found.entry(topic.name).or_default();
            of_topic.extend(answered.map(|it| (it.partition_index, pick(it))));
        }
        found
    }
}
