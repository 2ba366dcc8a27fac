//! Offsets that open transactions have committed, and that count once a marker says so.
//!
//! Of two commits for one partition, the one whose record is later in the log wins, whichever
//! transaction ends first. Compaction chooses the same one.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::ProducerId;

use super::footprint::ENTRY_BYTES;
use super::{GroupId, OffsetCommitValue, OffsetKey};

/// A pending offset stands in two maps, and may be alone in a node of one.
const PENDING_BYTES: usize = 4 * ENTRY_BYTES;

#[derive(Default)]
pub(super) struct PendingOffsets {
    /// In the order of the log, at most one for each producer.
    by_key: BTreeMap<OffsetKey, Vec<Pending>>,
    by_producer: BTreeMap<ProducerId, BTreeSet<OffsetKey>>,
    bytes: usize,
}

struct Pending {
    producer: ProducerId,
    value: OffsetCommitValue,
    /// A later record has been committed.
    is_overtaken: bool,
}

impl Pending {
    fn bytes(&self) -> usize {
        PENDING_BYTES + self.value.metadata.len()
    }
}

impl PendingOffsets {
    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub fn contains(&self, key: &OffsetKey) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn producers_of(&self, key: &OffsetKey) -> impl Iterator<Item = ProducerId> {
        self.by_key.get(key).into_iter().flatten().map(|pending| pending.producer)
    }

    pub fn of_group(&self, group_id: &str) -> impl Iterator<Item = &OffsetKey> {
        let first = OffsetKey { group: group_id.into(), topic: "".into(), partition: i32::MIN };
        self.by_key
            .range(first..)
            .map(|(key, _)| key)
            .take_while(move |key| *key.group == *group_id)
    }

    pub fn group_ids(&self) -> impl Iterator<Item = &GroupId> {
        self.by_key.keys().map(|key| &key.group)
    }

    pub fn insert(&mut self, producer: ProducerId, key: OffsetKey, value: OffsetCommitValue) {
        self.take(producer, &key);
        let pending = Pending { producer, value, is_overtaken: false };
        self.bytes += pending.bytes();
        self.by_producer.entry(producer).or_default().insert(key.clone());
        self.by_key.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(pending);
    }

    /// Notes a commit outside any transaction.
    pub fn overtake(&mut self, key: &OffsetKey) {
        self.by_key.get_mut(key).into_iter().flatten().for_each(|it| it.is_overtaken = true);
    }

    /// Notes a tombstone, which deletes what is pending too.
    pub fn remove(&mut self, key: &OffsetKey) {
        for pending in self.by_key.remove(key).unwrap_or_default() {
            self.bytes -= pending.bytes();
            let Some(keys) = self.by_producer.get_mut(&pending.producer) else { continue };
            keys.remove(key);
            if keys.is_empty() {
                self.by_producer.remove(&pending.producer);
            }
        }
    }

    /// Ends the producer's transaction, and returns the offsets that it commits.
    pub fn end(
        &mut self,
        producer: ProducerId,
        commits: bool,
    ) -> Vec<(OffsetKey, OffsetCommitValue)> {
        let mut committed = Vec::new();
        for key in self.by_producer.remove(&producer).unwrap_or_default() {
            if commits && let Some(all) = self.by_key.get_mut(&key) {
                let earlier = all.iter_mut().take_while(|it| it.producer != producer);
                earlier.for_each(|it| it.is_overtaken = true);
            }
            let wins = self.take(producer, &key).filter(|it| commits && !it.is_overtaken);
            committed.extend(wins.map(|pending| (key, pending.value)));
        }
        committed
    }

    fn take(&mut self, producer: ProducerId, key: &OffsetKey) -> Option<Pending> {
        let all = self.by_key.get_mut(key)?;
        let pending = all.remove(all.iter().position(|it| it.producer == producer)?);
        if all.is_empty() {
            self.by_key.remove(key);
        }
        self.bytes -= pending.bytes();
        Some(pending)
    }
}
