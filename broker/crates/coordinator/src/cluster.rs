//! What a coordinator needs to know of the cluster's metadata.

use std::time::Duration;

use klamm_wire::TopicId;

#[derive(Clone, Copy, Debug)]
pub struct TopicInfo<'a> {
    pub id: TopicId,
    pub name: &'a str,
    pub partitions: usize,
}

/// The settings that a group under the consumer protocol may have of its own.
#[derive(Clone, Copy, Debug)]
pub struct GroupTiming {
    /// `consumer.session.timeout.ms`
    pub session_timeout: Duration,
    /// `consumer.heartbeat.interval.ms`
    pub heartbeat_interval: Duration,
    /// `consumer.assignment.interval.ms`
    pub assignment_interval: Duration,
}

/// The metadata at one moment. It must be no older than what made this broker the coordinator,
/// since a topic missing from it is taken for deleted.
pub trait Cluster {
    /// Differs between any two moments whose topics differ.
    fn version(&self) -> u64;
    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_>;
    fn topic_named(&self, name: &str) -> Option<TopicInfo<'_>>;
    fn topic(&self, id: TopicId) -> Option<TopicInfo<'_>>;
    fn group_timing(&self, group_id: &str) -> GroupTiming;

    /// Whether the client that is being served may learn of the topic.
    fn shows(&self, _topic: &str) -> bool {
        true
    }

    /// Differs whenever [`Self::shows`] may. `None` while there is no client to decide it for.
    fn rights_version(&self) -> Option<u64> {
        Some(0)
    }
}

impl TopicInfo<'_> {
    pub(crate) fn has_partition(&self, index: i32) -> bool {
        usize::try_from(index).is_ok_and(|index| index < self.partitions)
    }
}
