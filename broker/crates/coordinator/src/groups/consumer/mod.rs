//! A group on the consumer protocol (KIP-848), where the coordinator assigns the partitions.
//!
//! A change of members, subscriptions or topics raises the group's epoch. The assignor then gives
//! each member a target, and each moves to it by itself, a step with each heartbeat: it gives up
//! what is no longer its own, takes on the new epoch, and gets the rest as the others let go.
//!
//! The group is its [`Entry`]s and the tallies derived from them. Nothing depends on the order of
//! different keys, so a compacted log gives the same group as a whole one.

mod assignors;
mod classic_members;
mod describe;
mod draft;
mod entry;
mod footprint;
mod formats;
mod heartbeat;
mod migration;
mod offsets;
mod reconcile;
mod targets;

use std::collections::BTreeMap;
use std::mem;

use klamm_wire::{ApiError, ErrorCode, PartitionId};

pub use self::assignors::Assignor;
pub(super) use self::draft::{Draft, Drafted, session_timeout};
use self::entry::Partitions;
pub use self::entry::{
    ClassicTerms, Entry, GroupEpoch, Holding, Matches, Member, Progress, TargetEpoch,
};
use self::footprint::Footprint;
pub(super) use self::heartbeat::validate_heartbeat;
pub(super) use self::offsets::Admission;
use super::{GroupState, MemberId};
use crate::tally::{Change, Tally};

/// Of a group without members. A member's epoch 0 means that it is joining.
const FIRST_EPOCH: i32 = 1;

#[derive(Default)]
pub(super) struct ConsumerGroup {
    epoch: Option<GroupEpoch>,
    target_epoch: Option<TargetEpoch>,
    members: BTreeMap<MemberId, Member>,
    targets: BTreeMap<MemberId, Partitions>,
    holdings: BTreeMap<MemberId, Holding>,
    matches: BTreeMap<String, Matches>,

    by_instance: BTreeMap<String, MemberId>,
    tallies: Tallies,
    entry_bytes: usize,

    /// Not stored: it only saves looking at topics that have not changed.
    seen: Option<Seen>,
}

/// How many members have each thing.
#[derive(Default)]
struct Tallies {
    topics: Tally<String>,
    patterns: Tally<String>,
    assignors: Tally<String>,
    classic_protocols: Tally<String>,
    classic_members: usize,
    /// The epochs of the members that are stable.
    stable_in: Tally<i32>,
    holders: Tally<PartitionId>,
}

/// The metadata that the entries were last checked against.
#[derive(Clone, Copy)]
struct Seen {
    version: u64,
    /// Of the ids of all topics and the rights to them, if the group has patterns.
    catalog_hash: u64,
}

impl Tallies {
    fn count_member(&mut self, change: Change, member: &Member) {
        member.topics.iter().for_each(|topic| self.topics.change(change, topic));
        member.pattern.iter().for_each(|pattern| self.patterns.change(change, pattern));
        member.assignor.iter().for_each(|name| self.assignors.change(change, name));
        let Some(terms) = &member.classic else { return };
        terms.protocols.iter().for_each(|(name, _)| self.classic_protocols.change(change, name));
        match change {
            Change::Add => self.classic_members += 1,
            Change::Remove => self.classic_members -= 1,
        }
    }

    fn count_holding(&mut self, change: Change, holding: &Holding) {
        holding.partitions().for_each(|partition| self.holders.change(change, partition));
        if holding.progress == Progress::Stable {
            self.stable_in.change(change, &holding.epoch);
        }
    }
}

/// Sets or removes a key, keeps `bytes` in line, and returns the old value.
fn put<K: Ord + Clone + AsRef<str>, V: Footprint>(
    map: &mut BTreeMap<K, V>,
    bytes: &mut usize,
    key: &K,
    value: Option<V>,
) -> Option<V> {
    let size = |value: &V| key.as_ref().len() + value.memory_bytes();
    *bytes += value.as_ref().map_or(0, size);
    let old = match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    };
    *bytes -= old.as_ref().map_or(0, size);
    old
}

impl ConsumerGroup {
    /// Returns the entry that takes this one back.
    pub fn apply(&mut self, entry: Entry) -> Entry {
        let bytes = &mut self.entry_bytes;
        match entry {
            Entry::Epoch(new) => Entry::Epoch(mem::replace(&mut self.epoch, new)),
            Entry::TargetEpoch(new) => {
                Entry::TargetEpoch(mem::replace(&mut self.target_epoch, new))
            }
            Entry::Member(id, new) => {
                let old = put(&mut self.members, bytes, &id, new);
                if let Some(old) = &old {
                    self.tallies.count_member(Change::Remove, old);
                    // In a compacted log, the instance's next holder may come first.
                    if let Some(instance_id) = &old.instance_id
                        && self.by_instance.get(instance_id) == Some(&id)
                    {
                        self.by_instance.remove(instance_id);
                    }
                }
                if let Some(new) = self.members.get(&id) {
                    self.tallies.count_member(Change::Add, new);
                    self.by_instance.extend(new.instance_id.clone().map(|it| (it, id.clone())));
                }
                Entry::Member(id, old)
            }
            Entry::Target(id, new) => {
                let old = put(&mut self.targets, bytes, &id, new);
                Entry::Target(id, old)
            }
            Entry::Holding(id, new) => {
                new.iter().for_each(|new| self.tallies.count_holding(Change::Add, new));
                let old = put(&mut self.holdings, bytes, &id, new);
                old.iter().for_each(|old| self.tallies.count_holding(Change::Remove, old));
                Entry::Holding(id, old)
            }
            Entry::Pattern(pattern, new) => {
                let old = put(&mut self.matches, bytes, &pattern, new);
                Entry::Pattern(pattern, old)
            }
        }
    }

    /// Whether any of its keys has a value.
    pub fn exists(&self) -> bool {
        self.epoch.is_some() || self.target_epoch.is_some() || self.entry_bytes > 0
    }

    /// A tombstone for each key, in the order in which Kafka needs to read them.
    pub fn tombstones(&self) -> impl Iterator<Item = Entry> {
        (self.holdings.keys().map(|id| Entry::Holding(id.clone(), None)))
            .chain(self.targets.keys().map(|id| Entry::Target(id.clone(), None)))
            .chain([Entry::TargetEpoch(None)])
            .chain(self.members.keys().map(|id| Entry::Member(id.clone(), None)))
            .chain(self.matches.keys().map(|pattern| Entry::Pattern(pattern.clone(), None)))
            .chain([Entry::Epoch(None)])
    }

    /// For when entries that a look at the topics led to were not stored.
    pub fn forget_topics_seen(&mut self) {
        self.seen = None;
    }

    pub fn state(&self) -> GroupState {
        if self.members.is_empty() {
            GroupState::Empty
        } else if self.epoch() > self.target_epoch() {
            GroupState::Assigning
        } else if self.tallies.stable_in.count(&self.target_epoch()) < self.members.len() {
            GroupState::Reconciling
        } else {
            GroupState::Stable
        }
    }

    pub fn members(&self) -> &BTreeMap<MemberId, Member> {
        &self.members
    }

    pub fn is_revoking(&self, id: &str) -> bool {
        !self.holding(id).revoking.is_empty()
    }

    fn epoch(&self) -> i32 {
        self.epoch.map_or(FIRST_EPOCH, |it| it.epoch)
    }

    fn target_epoch(&self) -> i32 {
        self.target_epoch.map_or(FIRST_EPOCH, |it| it.epoch)
    }

    /// A member that is just joining holds nothing.
    fn holding(&self, id: &str) -> &Holding {
        static NOTHING: Holding = Holding {
            epoch: 0,
            previous_epoch: 0,
            progress: Progress::Stable,
            assigned: BTreeMap::new(),
            revoking: BTreeMap::new(),
        };
        self.holdings.get(id).unwrap_or(&NOTHING)
    }

    fn target(&self, id: &str) -> &Partitions {
        static NOTHING: Partitions = Partitions::new();
        self.targets.get(id).unwrap_or(&NOTHING)
    }

    /// The member that a request comes from, unless it has left or a newer instance replaced it.
    fn identify(
        &self,
        id: &str,
        instance_id: Option<&str>,
    ) -> Result<(&MemberId, &Member), ApiError> {
        let unknown = |message| ApiError::new(ErrorCode::UNKNOWN_MEMBER_ID, message);
        if let Some(instance_id) = instance_id {
            let holder = self.by_instance.get(instance_id);
            let holder = holder
                .ok_or_else(|| unknown(format!("no member has instance id {instance_id:.255}")))?;
            if **holder != *id {
                let message = format!("member {holder:.255} now has instance {instance_id:.255}");
                return Err(ApiError::new(ErrorCode::FENCED_INSTANCE_ID, message));
            }
        }
        let member = self.members.get_key_value(id);
        member.ok_or_else(|| unknown(format!("the group has no member {id:.255}")))
    }
}
