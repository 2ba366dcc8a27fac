//! The parked requests that wait on one partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::Offset;

use super::commit::ParkedCommit;
use super::{Bound, PartitionError};
use crate::purgatory::Wakeups;

/// A parked request. Waking takes it off the partition's list.
pub trait Watcher: Send + Sync {
    fn wake(self: Arc<Self>, wakeups: &mut Wakeups);
}

#[derive(Default)]
pub(super) struct Waiters {
    followers: Watchers,
    consumers: Watchers,
    deletions: Watchers,
    /// By the offset that the high watermark must reach.
    commits: BTreeMap<(Offset, CommitKey), Arc<ParkedCommit>>,
}

type Watchers = BTreeMap<usize, Arc<dyn Watcher>>;
/// A parked commit's identity, and the position of this partition's write in it.
type CommitKey = (usize, usize);

/// A list holds a reference to each of its entries, so no two of them share an address.
pub(super) fn identity<T: ?Sized>(entry: &Arc<T>) -> usize {
    Arc::as_ptr(entry).addr()
}

impl Waiters {
    pub fn watch(&mut self, bound: Bound, watcher: &Arc<dyn Watcher>) {
        self.watchers(bound).insert(identity(watcher), watcher.clone());
    }

    pub fn unwatch(&mut self, bound: Bound, watcher: &Arc<dyn Watcher>) {
        self.watchers(bound).remove(&identity(watcher));
    }

    pub fn add_commit(&mut self, until: Offset, commit: &Arc<ParkedCommit>, position: usize) {
        self.commits.insert((until, (identity(commit), position)), commit.clone());
    }

    pub fn remove_commit(&mut self, until: Offset, commit: &Arc<ParkedCommit>, position: usize) {
        self.commits.remove(&(until, (identity(commit), position)));
    }

    /// Those woken look again, so it does no harm if the bound has not moved.
    pub fn wake(&mut self, bound: Bound, wakeups: &mut Wakeups) {
        wake_all(self.watchers(bound), wakeups);
    }

    pub fn high_watermark_rose(&mut self, high_watermark: Offset, wakeups: &mut Wakeups) {
        while let Some(first) = self.commits.first_entry().filter(|e| e.key().0 <= high_watermark) {
            let ((_, (_, position)), commit) = first.remove_entry();
            commit.settle(position, Ok(()), wakeups);
        }
        wake_all(&mut self.consumers, wakeups);
    }

    pub fn fail_commits(&mut self, error: fn() -> PartitionError, wakeups: &mut Wakeups) {
        for ((_, (_, position)), commit) in std::mem::take(&mut self.commits) {
            commit.settle(position, Err(error()), wakeups);
        }
    }

    pub fn leadership_ended(&mut self, wakeups: &mut Wakeups) {
        self.fail_commits(|| PartitionError::NotLeader, wakeups);
        wake_all(&mut self.followers, wakeups);
        wake_all(&mut self.consumers, wakeups);
        wake_all(&mut self.deletions, wakeups);
    }

    fn watchers(&mut self, bound: Bound) -> &mut Watchers {
        match bound {
            Bound::LogEnd => &mut self.followers,
            Bound::HighWatermark | Bound::KnownHighWatermark => &mut self.consumers,
            Bound::LowWatermark => &mut self.deletions,
        }
    }
}

fn wake_all(watchers: &mut Watchers, wakeups: &mut Wakeups) {
    while let Some((_, watcher)) = watchers.pop_first() {
        wakeups.push(move |wakeups| watcher.wake(wakeups));
    }
}
