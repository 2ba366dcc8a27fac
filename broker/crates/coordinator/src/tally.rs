//! A multiset, which spares a request a pass over all of a group's members.

use std::borrow::Borrow;
use std::collections::BTreeMap;

pub(crate) struct Tally<K>(BTreeMap<K, usize>);

#[derive(Clone, Copy)]
pub(crate) enum Change {
    Add,
    Remove,
}

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    pub fn change(&mut self, change: Change, key: &K) {
        match (change, self.0.get_mut(key)) {
            (Change::Add, Some(count)) => *count += 1,
            (Change::Add, None) => drop(self.0.insert(key.clone(), 1)),
            (Change::Remove, Some(count)) if *count > 1 => *count -= 1,
            (Change::Remove, _) => drop(self.0.remove(key)),
        }
    }

    pub fn count<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// Each key once, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.0.keys()
    }
}
