//! Finds the resources that claim one name without looking at any other.

use std::collections::HashMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use super::Claimant;
use crate::cluster::KafkaCluster;
use crate::watch::Change;

/// The cluster's namespace and name, and the name claimed in it.
type Key = (Option<String>, String, String);

/// A cache of resources, and an index of it by what they claim.
pub struct Claims<K: Claimant> {
    pub store: Store<K>,
    claimants: Mutex<HashMap<Key, Vec<ObjectRef<K>>>>,
}

impl<K: Claimant> Claims<K> {
    pub fn new(store: Store<K>) -> Self {
        Self { store, claimants: Mutex::default() }
    }

    /// Takes in a change that the cache shows, and returns the rivals whose standing it may alter.
    /// Call it before any `await`, so that no pass finds the index behind the cache.
    pub fn follow(&self, change: &Change<K>) -> Vec<ObjectRef<K>> {
        let mut claimants = self.claimants.lock();
        match change {
            Change::Touched(resource) => {
                let (key, touched) = (key(resource), name(resource));
                let mut entry = claimants.remove(&key).unwrap_or_default();
                entry.retain(|other| *other != touched);
                let rivals = entry.clone();
                if self.store.get(&touched).is_some() {
                    entry.reserve_exact(1);
                    entry.push(touched);
                }
                if !entry.is_empty() {
                    claimants.insert(key, entry);
                }
                rivals
            }
            Change::Relisted => {
                claimants.clear();
                for resource in self.store.state() {
                    let entry = claimants.entry(key(&*resource)).or_default();
                    entry.reserve_exact(1);
                    entry.push(name(&*resource));
                }
                Vec::new()
            }
        }
    }

    /// The other resources that claim the same name in the same cluster.
    pub fn rivals(&self, resource: &K) -> Vec<Arc<K>> {
        let mut all = self.under(&key(resource));
        all.retain(|other| name(&**other) != name(resource));
        all
    }

    /// The resources that claim `name` in `cluster`.
    pub fn on(&self, cluster: &KafkaCluster, name: &str) -> Vec<Arc<K>> {
        self.under(&(cluster.namespace(), cluster.name_any(), name.to_owned()))
    }

    fn under(&self, claimed: &Key) -> Vec<Arc<K>> {
        let claimants = self.claimants.lock();
        let all = claimants.get(claimed).into_iter().flatten().filter_map(|it| self.store.get(it));
        all.filter(|it| key(&**it) == *claimed).collect()
    }
}

fn key(resource: &impl Claimant) -> Key {
    let cluster = resource.cluster_ref().resolve(resource);
    (cluster.namespace, cluster.name, resource.claimed_name().to_owned())
}

fn name<K: Claimant>(resource: &K) -> ObjectRef<K> {
    let meta = resource.meta();
    ObjectRef::new(meta.name.as_deref().unwrap_or_default())
        .within(meta.namespace.as_deref().unwrap_or_default())
}
