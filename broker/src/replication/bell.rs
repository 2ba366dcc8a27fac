//! Lets a reader of many partitions sleep on one thing, and learn which of them have changed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_wire::PartitionId;
use parking_lot::Mutex;

use super::{Reader, Watcher};
use crate::purgatory::Wakeups;

pub struct Bell {
    pub reader: Reader,
    /// Taken under partitions' locks.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rung_by: Vec<PartitionId>,
    sleeper: Option<Weak<dyn Watcher>>,
    fetched_at: Duration,
}

impl Bell {
    pub fn new(reader: Reader) -> Self {
        Self { reader, state: Mutex::default() }
    }

    /// A fetch speaks for the resting partitions too: the reader is still where it was in each.
    pub fn note_fetch(&self, now: Duration) {
        self.state.lock().fetched_at = now;
    }

    pub(super) fn fetched_at(&self) -> Duration {
        self.state.lock().fetched_at
    }

    pub(super) fn ring(&self, partition: PartitionId, wakeups: &mut Wakeups) {
        let mut state = self.state.lock();
        state.rung_by.push(partition);
        if let Some(sleeper) = state.sleeper.take().as_ref().and_then(Weak::upgrade) {
            wakeups.push(|wakeups| sleeper.wake(wakeups));
        }
    }

    /// The partitions that have rung since the last call.
    pub fn answer(&self) -> Vec<PartitionId> {
        std::mem::take(&mut self.state.lock().rung_by)
    }

    /// Wakes `watcher` at the next ring. Returns false if one is unanswered already.
    pub fn watch(&self, watcher: &Arc<dyn Watcher>) -> bool {
        let mut state = self.state.lock();
        state.sleeper = Some(Arc::downgrade(watcher));
        state.rung_by.is_empty()
    }
}
