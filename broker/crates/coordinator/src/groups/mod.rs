//! The groups and offsets of one `__consumer_offsets` partition.
//!
//! What is stored changes only in `replay`: offsets, groups under the consumer protocol, and each
//! classic group's last settled generation. A classic rebalance in progress is not stored: the live
//! group is built from its stored generation after recovery. If an assignment cannot be appended,
//! the group rebalances again; if any other change cannot, it goes back to its stored generation.

mod classic;
mod commit;
mod consumer;
mod consumer_groups;
mod deletion;
mod describe;
mod expiry;
mod fetch;
mod footprint;
mod membership;
mod offsets;
mod pending;
mod records;
mod transactions;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::batch::{BatchBuilder, BatchHeader};

use self::classic::{ClassicGroup, Step};
use self::consumer::ConsumerGroup;
pub use self::consumer::{
    Assignor, ClassicTerms, Entry, GroupEpoch, Holding, Matches, Member, Progress, TargetEpoch,
};
use self::expiry::Sweep;
use self::offsets::OffsetStore;
use self::pending::PendingOffsets;
pub use self::records::{
    GroupMetadataValue, MemberMetadata, OffsetCommitValue, OffsetKey, Record, Transaction,
};
pub use self::transactions::TransactionalCommit;
pub use self::types::{Caller, ConsumerConfig, GroupConfig, GroupState, MarkerOutcome, Response};
use crate::timers::Timers;
use crate::{Cluster, Effects, EncodedRecord, Now, RecordError, StateMachine, Token};

pub type GroupId = Arc<str>;
pub type MemberId = Arc<str>;

/// The `__consumer_offsets` partition that holds a group: Kafka's `abs(hashCode) % count`.
/// `None` if there are no partitions.
pub fn partition_for(group_id: &str, partitions: usize) -> Option<usize> {
    let hash = group_id
        .encode_utf16()
        .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit)));
    // Kafka's `abs` maps the one value without a positive twin to 0.
    (hash.checked_abs().unwrap_or(0) as usize).checked_rem(partitions)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// The earliest of a classic group's own timers.
    Classic(GroupId),
    /// Of a member of a group under the consumer protocol.
    Session(GroupId, MemberId),
    /// For such a member to do what it has been told.
    Rebalance(GroupId, MemberId),
}

pub struct GroupCoordinator {
    config: GroupConfig,
    stored: BTreeMap<GroupId, GroupMetadataValue>,
    offsets: OffsetStore,
    pending: PendingOffsets,
    groups: BTreeMap<GroupId, ClassicGroup>,
    /// Between steps, no id is both here and in `groups`.
    consumers: BTreeMap<GroupId, ConsumerGroup>,
    timers: Timers<Timer>,
    sweep: Sweep,
    /// Indexed by [`GroupState`].
    counts: [usize; GroupState::ALL.len()],
    /// The estimated memory of `stored`, `groups` and `consumers`.
    group_bytes: usize,
    rng: fastrand::Rng,
}

impl GroupCoordinator {
    /// The seed makes member ids, so a broker draws a fresh one for every coordinator.
    pub fn new(config: GroupConfig, seed: u64) -> Self {
        Self {
            sweep: Sweep::at(config.retention_check_interval),
            config,
            consumers: BTreeMap::new(),
            stored: BTreeMap::new(),
            offsets: OffsetStore::default(),
            pending: PendingOffsets::default(),
            groups: BTreeMap::new(),
            timers: Timers::default(),
            counts: Default::default(),
            group_bytes: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn group_count(&self, state: GroupState) -> usize {
        self.counts[state as usize]
    }

    pub fn offset_count(&self) -> usize {
        self.offsets.len()
    }

    /// Every group that has members or offsets, or has had members, with how many it has now.
    pub fn member_counts(&self) -> BTreeMap<GroupId, usize> {
        let without_members = self.offsets.group_ids().map(|id| (id, 0));
        let classic = self.groups.iter().map(|(id, group)| (id, group.members().count()));
        let consumer = self.consumers.iter().map(|(id, group)| (id, group.members().len()));
        without_members.chain(classic).chain(consumer).map(|(id, n)| (id.clone(), n)).collect()
    }

    /// Every committed offset, in the order of group, topic and partition.
    pub fn committed_offsets(&self) -> impl Iterator<Item = (OffsetKey, &OffsetCommitValue)> {
        self.offsets.group_ids().flat_map(|id| self.offsets.of_group_by_key(id))
    }

    fn state_of(&self, group_id: &str) -> Option<GroupState> {
        let consumer = self.consumers.get(group_id).map(ConsumerGroup::state);
        consumer.or_else(|| self.groups.get(group_id).map(ClassicGroup::state))
    }

    /// Runs one step of a classic group, if it exists, and keeps the timers and counts in line with it.
    fn step<T>(
        &mut self,
        group_id: &str,
        now: Now,
        effects: &mut Effects<Self>,
        run: impl FnOnce(&mut ClassicGroup, &mut Step<'_>) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(group_id)?;
        let (state, deadline) = (group.state(), group.next_deadline());
        self.group_bytes -= group.memory_bytes();
        let outcome =
            run(group, &mut Step { config: &self.config, now, rng: &mut self.rng, effects });
        self.group_bytes += group.memory_bytes();
        self.counts[state as usize] -= 1;
        self.counts[group.state() as usize] += 1;
        match group.next_deadline() {
            next if next == deadline => {}
            Some(next) => self.timers.set(Timer::Classic(group.id().clone()), next),
            None => self.timers.cancel(&Timer::Classic(group.id().clone())),
        }
        Some(outcome)
    }

    fn ensure_group(&mut self, group_id: &GroupId) {
        if !self.groups.contains_key(group_id) {
            let group = ClassicGroup::new(group_id.clone());
            self.group_bytes += group.memory_bytes();
            self.groups.insert(group_id.clone(), group);
            self.counts[GroupState::Empty as usize] += 1;
        }
    }

    /// A consumer that assigns itself partitions has a group with nothing but offsets.
    fn ensure_holder(&mut self, key: &OffsetKey) {
        if !self.consumers.contains_key(&key.group) {
            self.ensure_group(&key.group);
        }
    }

    fn has_pending(&self, group_id: &str) -> bool {
        self.pending.of_group(group_id).next().is_some()
    }

    fn remove_group(&mut self, group_id: &GroupId) -> Option<ClassicGroup> {
        let group = self.groups.remove(group_id)?;
        self.group_bytes -= group.memory_bytes();
        self.counts[group.state() as usize] -= 1;
        self.timers.cancel(&Timer::Classic(group_id.clone()));
        Some(group)
    }

    /// Builds the live classic group from what is stored of it.
    fn restore(&mut self, group_id: &GroupId, now: Now) {
        if self.consumers.contains_key(group_id) {
            return;
        }
        match self.stored.get(group_id) {
            Some(stored) => self.restore_from(group_id, stored.clone(), now),
            None if self.offsets.of_group(group_id).is_some() || self.has_pending(group_id) => {
                self.ensure_group(group_id)
            }
            None => {}
        }
    }

    fn restore_from(&mut self, group_id: &GroupId, stored: GroupMetadataValue, now: Now) {
        self.ensure_group(group_id);
        // No request waits on a group this new, so restoring it has no effects.
        self.step(group_id, now, &mut Effects::default(), |group, step| {
            group.restore(stored, step);
        });
    }

    /// Undoes a step whose record of a classic group was not appended.
    fn revert_classic(
        &mut self,
        group_id: &GroupId,
        value: Option<&GroupMetadataValue>,
        now: Now,
    ) -> Vec<Token> {
        let stored_generation = self.stored.get(group_id).map(|stored| stored.generation);
        let assigns = |value: &GroupMetadataValue| {
            !value.members.is_empty() && stored_generation != Some(value.generation)
        };
        if value.is_some_and(assigns) && !self.consumers.contains_key(group_id) {
            // Going back further would fence static members that restarted in this rebalance.
            // Every member has yet to rejoin, so the step has no effects.
            self.step(group_id, now, &mut Effects::default(), ClassicGroup::discard_assignment);
            return Vec::new();
        }
        let dropped = self.remove_group(group_id).iter().flat_map(ClassicGroup::waiting).collect();
        self.restore(group_id, now);
        dropped
    }
}

impl StateMachine for GroupCoordinator {
    type Record = Record;
    type Response = Response;

    fn encode(record: &Record) -> Result<EncodedRecord, RecordError> {
        record.encode()
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Record, RecordError> {
        Record::decode(key, value)
    }

    fn begin_batch(records: &[Record], timestamp_ms: i64) -> BatchBuilder {
        let first = records.first();
        first.map_or_else(|| BatchBuilder::new(timestamp_ms), |it| it.begin_batch(timestamp_ms))
    }

    fn decode_in(
        header: &BatchHeader,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<Record, RecordError> {
        Record::decode_in(header, key, value)
    }

    fn replay(&mut self, record: Record) {
        match record {
            Record::Offset(key, Some(value)) => {
                self.ensure_holder(&key);
                self.pending.overtake(&key);
                self.offsets.insert(key, value);
            }
            Record::Offset(key, None) => {
                self.pending.remove(&key);
                self.offsets.remove(&key);
            }
            Record::Pending(transaction, key, value) => {
                self.ensure_holder(&key);
                self.pending.insert(transaction.producer, key, value);
            }
            Record::Marker(marker) => {
                for (key, value) in self.pending.end(marker.producer, marker.commits) {
                    self.offsets.insert(key, value);
                }
            }
            Record::Group(group_id, Some(value)) => {
                self.ensure_group(&group_id);
                self.group_bytes += footprint::of_stored(&value);
                let old = self.stored.insert(group_id, value);
                self.group_bytes -= old.as_ref().map_or(0, footprint::of_stored);
            }
            Record::Group(group_id, None) => {
                let old = self.stored.remove(&group_id);
                self.group_bytes -= old.as_ref().map_or(0, footprint::of_stored);
                self.remove_group(&group_id);
            }
            Record::Consumer(group_id, entry) => self.replay_entry(group_id, entry),
        }
    }

    fn activate(&mut self, cluster: &dyn Cluster, now: Now) {
        // Which groups are classic shows only now: in a compacted log, a group's offsets may come
        // before its members, and a tombstone after the offsets that outlived it.
        for group_id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.remove_group(&group_id);
        }
        let ids =
            self.stored.keys().chain(self.offsets.group_ids()).chain(self.pending.group_ids());
        for group_id in ids.cloned().collect::<BTreeSet<_>>() {
            self.restore(&group_id, now);
        }
        self.start_consumer_sessions(cluster, now);
        self.sweep = Sweep::at(now.after(self.config.retention_check_interval));
    }

    fn revert(&mut self, records: &[Record], now: Now) -> Vec<Token> {
        let mut dropped = Vec::new();
        for record in records {
            match record {
                Record::Offset(..) | Record::Pending(..) | Record::Marker(_) => {}
                Record::Group(group_id, value) => {
                    dropped.extend(self.revert_classic(group_id, value.as_ref(), now));
                }
                Record::Consumer(group_id, entry) => self.revert_entry(group_id, entry),
            }
        }
        dropped
    }

    fn next_deadline(&self) -> Option<Duration> {
        self.timers.next_deadline().into_iter().chain(self.next_sweep()).min()
    }

    fn expire(&mut self, cluster: &dyn Cluster, now: Now) -> Option<Effects<Self>> {
        match self.timers.due(now.monotonic).cloned() {
            Some(Timer::Classic(group_id)) => {
                let mut effects = Effects::default();
                self.step(&group_id, now, &mut effects, ClassicGroup::expire);
                Some(effects)
            }
            Some(timer) => Some(self.expire_member(&timer, cluster, now)),
            None => (self.next_sweep()? <= now.monotonic).then(|| self.sweep_a_group(now)),
        }
    }
}
