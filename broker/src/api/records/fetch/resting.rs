//! The partitions of a session that have nothing new. No fetch looks at them until they ring the
//! session's bell, so a fetch costs what has changed and not what the session holds.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_metadata::access::Acls;
use klamm_wire::PartitionId;

use super::wanted::WantedPartition;
use crate::replication::{Bell, Partition, Position, Reader, Tripwire};

/// With its tripwire, its place on the partition's list, and the map's spare room.
pub(super) const RESTING_PARTITION_BYTES: usize = 2 * size_of::<WantedPartition>() + 128;
const MIN_CAPACITY: usize = 32;

pub(super) struct Resting {
    pub bell: Arc<Bell>,
    partitions: HashMap<PartitionId, (WantedPartition, Tripwire)>,
    /// Under which the partitions were allowed.
    acls: Arc<Acls>,
}

impl Resting {
    pub fn new(reader: Reader, acls: &Arc<Acls>) -> Self {
        Self { bell: Arc::new(Bell::new(reader)), partitions: HashMap::new(), acls: acls.clone() }
    }

    /// Returns whether the partition now rests.
    pub fn add(
        &mut self,
        wanted: &WantedPartition,
        partition: &Arc<Partition>,
        position: Position,
    ) -> bool {
        let is_told = |&(_, high_watermark): &(_, _)| high_watermark == position.offset;
        let Some((log_start, _)) = wanted.told.filter(is_told) else { return false };
        let Some(tripwire) = partition.rest(position, log_start, &self.bell) else { return false };
        self.partitions.insert(partition.name.id, (wanted.clone(), tripwire));
        true
    }

    pub fn remove(&mut self, id: PartitionId) -> Option<WantedPartition> {
        let (wanted, _) = self.partitions.remove(&id)?;
        // The session is charged for the partitions that it has, not those that it once had.
        if self.partitions.capacity() > 4 * self.len() + MIN_CAPACITY {
            self.partitions.shrink_to_fit();
        }
        Some(wanted)
    }

    /// Those that must be looked at again, now that `acls` are in force.
    pub fn stirred(&mut self, acls: &Arc<Acls>) -> Vec<PartitionId> {
        let mut stirred = self.bell.answer();
        if !Arc::ptr_eq(&self.acls, acls) {
            self.acls = acls.clone();
            stirred.extend(self.partitions.keys());
        }
        stirred
    }

    pub fn len(&self) -> usize {
        self.partitions.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.len() * RESTING_PARTITION_BYTES
    }
}
