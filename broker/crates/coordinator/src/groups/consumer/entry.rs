//! What is stored of a group under the consumer protocol: a small map, with a record for each key.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::{PartitionId, TopicId};

use crate::groups::MemberId;

pub type Partitions = BTreeSet<PartitionId>;
/// Partitions, each with the epoch in which its holder got it.
pub type Held = BTreeMap<PartitionId, i32>;

/// A key with its value, or with `None` for a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Epoch(Option<GroupEpoch>),
    Member(MemberId, Option<Member>),
    TargetEpoch(Option<TargetEpoch>),
    /// What the assignor wants a member to have.
    Target(MemberId, Option<Partitions>),
    Holding(MemberId, Option<Holding>),
    /// A regular expression, and the topics that it matches.
    Pattern(String, Option<Matches>),
}

/// Rises whenever the partitions must be assigned anew.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupEpoch {
    pub epoch: i32,
    /// Of the subscribed topics' ids and partition counts.
    pub topics_hash: i64,
}

/// The group epoch for which the targets were computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TargetEpoch {
    pub epoch: i32,
    /// 0 if the next assignment need not wait.
    pub computed_ms: i64,
}

/// What a member has said of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    /// Set for a static member.
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub topics: BTreeSet<String>,
    pub pattern: Option<String>,
    pub rebalance_timeout_ms: i32,
    pub assignor: Option<String>,
    /// Set for a member that speaks the classic protocol.
    pub classic: Option<ClassicTerms>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassicTerms {
    pub session_timeout_ms: i32,
    /// Each name with its metadata, the preferred first. No name repeats.
    pub protocols: Vec<(String, Bytes)>,
}

/// How far a member has come towards its target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holding {
    pub epoch: i32,
    /// A member that missed an answer may still use this one.
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: Held,
    /// It has been told to give these up, and has not yet said that it did.
    pub revoking: Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// It has the whole target of its epoch.
    #[default]
    Stable,
    /// It stays in its epoch until it has given up partitions.
    Revoking,
    /// Other members still hold some of its target.
    Waiting,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matches {
    pub topics: BTreeSet<String>,
    /// The version of the metadata in which they were found, and when.
    pub version: i64,
    pub matched_ms: i64,
}

impl Holding {
    /// Everything that no other member may have.
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.assigned.keys().chain(self.revoking.keys())
    }
}

/// Partition indexes by topic, as messages and records list them.
pub fn by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> BTreeMap<TopicId, Vec<i32>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for partition in partitions {
        topics.entry(partition.topic).or_default().push(partition.index);
    }
    topics
}

pub fn of_topic(topic: TopicId, indexes: &[i32]) -> impl Iterator<Item = PartitionId> {
    indexes.iter().map(move |&index| PartitionId { topic, index })
}
