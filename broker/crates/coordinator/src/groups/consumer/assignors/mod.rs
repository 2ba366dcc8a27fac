//! The assignors: pure functions from subscriptions to targets. Each gives every partition of a
//! subscribed topic to exactly one of its subscribers.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{PartitionId, TopicId};

use super::entry::Partitions;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Assignor {
    /// As even as the subscriptions allow, moving few partitions.
    #[default]
    Uniform,
    /// Gives a member the same partitions of topics that are alike, so that it can join them.
    Range,
}

pub(super) struct Subscriber<'a> {
    pub topics: BTreeSet<TopicId>,
    /// From the last assignment.
    pub target: &'a Partitions,
}

/// The number of partitions of each topic that has a subscriber.
type Topics = BTreeMap<TopicId, usize>;

impl Assignor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name)
    }

    /// Returns a target for each member, in their order.
    pub(super) fn assign(self, members: &[Subscriber<'_>], topics: &Topics) -> Vec<Partitions> {
        match self {
            Self::Uniform => uniform::assign(members, topics),
            Self::Range => range::assign(members, topics),
        }
    }
}

/// The positions of each topic's subscribers, in order.
fn subscribers(members: &[Subscriber<'_>]) -> BTreeMap<TopicId, Vec<usize>> {
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for (position, member) in members.iter().enumerate() {
        member.topics.iter().for_each(|&topic| by_topic.entry(topic).or_default().push(position));
    }
    by_topic
}

fn partitions_of(topic: TopicId, topics: &Topics) -> impl Iterator<Item = PartitionId> {
    (0..).map(move |index| PartitionId { topic, index }).take(topics[&topic])
}
