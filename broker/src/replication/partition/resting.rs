//! Readers that have everything, and look again only after a change.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::Offset;

use super::{Partition, State};
use crate::purgatory::Wakeups;
use crate::replication::Position;
use crate::replication::bell::Bell;
use crate::replication::waiters::identity;

/// By the [`identity`] of the bell.
pub(super) type Resting = BTreeMap<usize, Arc<Bell>>;

/// Rings its bell once, at the partition's next change of any kind, unless it is dropped first.
pub struct Tripwire {
    partition: Arc<Partition>,
    bell: Arc<Bell>,
}

impl Partition {
    /// `None` unless a reader at `position`, who knows the log to start at `log_start`, has nothing
    /// to hear from this partition and nothing to tell it. A bell has one tripwire here at a time.
    pub fn rest(
        self: &Arc<Self>,
        position: Position,
        log_start: Offset,
        bell: &Arc<Bell>,
    ) -> Option<Tripwire> {
        let mut state = self.lock().ok()?;
        let log = &state.replica.log;
        let rests = (log.start_offset(), log.last_stable_offset()) == (log_start, position.offset)
            && state.replica.is_settled(position);
        rests.then(|| {
            state.resting.insert(identity(bell), bell.clone());
            Tripwire { partition: self.clone(), bell: bell.clone() }
        })
    }

    /// Call it whenever the log's start, its end or its assignment may have changed. Readers rest
    /// only where all is committed, so the high watermark cannot move before the end does.
    pub(super) fn stir(&self, state: &mut State, wakeups: &mut Wakeups) {
        while let Some((_, bell)) = state.resting.pop_first() {
            state.replica.end_rest(bell.reader, bell.fetched_at());
            bell.ring(self.name.id, wakeups);
        }
    }

    /// The same for a caller whose wake-ups run late. Until then, an append still rings.
    pub(super) fn stir_later(self: &Arc<Self>, state: &State, wakeups: &mut Wakeups) {
        if state.resting.is_empty() {
            return;
        }
        let partition = self.clone();
        wakeups.push(move |wakeups| {
            if let Ok(mut state) = partition.lock() {
                partition.stir(&mut state, wakeups);
            }
        });
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        if let Ok(mut state) = self.partition.lock()
            && let Some(bell) = state.resting.remove(&identity(&self.bell))
        {
            state.replica.end_rest(bell.reader, bell.fetched_at());
        }
    }
}
