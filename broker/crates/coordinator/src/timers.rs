//! Named deadlines. Setting, cancelling and finding the earliest are logarithmic.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) struct Timers<K> {
    deadlines: BTreeMap<K, Duration>,
    queue: BTreeSet<(Duration, K)>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { deadlines: BTreeMap::new(), queue: BTreeSet::new() }
    }
}

impl<K: Ord + Clone> Timers<K> {
    /// Replaces the key's deadline, if it had one.
    pub fn set(&mut self, key: K, deadline: Duration) {
        if let Some(old) = self.deadlines.insert(key.clone(), deadline) {
            self.queue.remove(&(old, key.clone()));
        }
        self.queue.insert((deadline, key));
    }

    pub fn set_if_absent(&mut self, key: K, deadline: Duration) {
        if !self.deadlines.contains_key(&key) {
            self.set(key, deadline);
        }
    }

    pub fn cancel(&mut self, key: &K) {
        if let Some((key, deadline)) = self.deadlines.remove_entry(key) {
            self.queue.remove(&(deadline, key));
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.queue.first().map(|(deadline, _)| *deadline)
    }

    /// The earliest timer, if it is due. It stays set.
    pub fn due(&self, now: Duration) -> Option<&K> {
        self.queue.first().filter(|(deadline, _)| *deadline <= now).map(|(_, key)| key)
    }
}
