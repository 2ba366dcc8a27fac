//! Lets a reader of many partitions sleep on one thing, and learn which of them have changed.

use std::sync::{Arc, Weak};

use klamm_wire::{Offset, PartitionId};
use parking_lot::Mutex;

use super::{Partition, Position, Watcher};
use crate::purgatory::Wakeups;

#[derive(Default)]
pub struct Bell(Mutex<Rings>);

#[derive(Default)]
struct Rings {
    by: Vec<PartitionId>,
    sleeper: Option<Weak<dyn Watcher>>,
}

/// Rings its bell once, at the partition's next change of any kind, unless it is dropped first.
pub struct Tripwire {
    partition: Arc<Partition>,
    pull: Arc<dyn Watcher>,
}

struct Pull {
    bell: Arc<Bell>,
    partition: PartitionId,
}

impl Bell {
    /// `None` unless a reader at `position`, who knows the log to start at `log_start`, has nothing
    /// to hear from the partition and nothing to tell it.
    pub fn wire(
        self: &Arc<Self>,
        partition: &Arc<Partition>,
        position: Position,
        log_start: Offset,
    ) -> Option<Tripwire> {
        let pull: Arc<dyn Watcher> =
            Arc::new(Pull { bell: self.clone(), partition: partition.name.id });
        let is_set = partition.rest(position, log_start, &pull);
        is_set.then(|| Tripwire { partition: partition.clone(), pull })
    }

    /// The partitions that have rung since the last call.
    pub fn answer(&self) -> Vec<PartitionId> {
        std::mem::take(&mut self.0.lock().by)
    }

    /// Wakes `watcher` at the next ring. Returns false if one is unanswered already.
    pub fn watch(&self, watcher: &Arc<dyn Watcher>) -> bool {
        let mut rings = self.0.lock();
        rings.sleeper = Some(Arc::downgrade(watcher));
        rings.by.is_empty()
    }
}

impl Watcher for Pull {
    fn wake(self: Arc<Self>, wakeups: &mut Wakeups) {
        let mut rings = self.bell.0.lock();
        rings.by.push(self.partition);
        // Behind the other pulls of the same change, so that the sleeper looks once for all.
        if let Some(sleeper) = rings.sleeper.take().as_ref().and_then(Weak::upgrade) {
            wakeups.push(|wakeups| sleeper.wake(wakeups));
        }
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        self.partition.end_rest(&self.pull);
    }
}
