//! Decides the edits that bring the live part of `spec.config` into effect. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use klamm_settings::Configs;

#[derive(Debug, Default, PartialEq)]
pub struct LivePlan {
    /// Each key's new cluster-wide value, or none to remove it.
    pub edits: BTreeMap<String, Option<String>>,
    /// The keys that the status must list as the operator's.
    pub owned: BTreeSet<String>,
    /// The keys that are not yet as the spec has them.
    pub pending: Vec<String>,
}

/// A key is listed as `owned` before it is set and until it is removed. So a crash strands none, and
/// a key that someone set with Kafka's tools is left alone.
pub fn plan(wanted: &Configs, actual: &Configs, owned: &BTreeSet<String>) -> LivePlan {
    let dropped = owned.iter().filter(|key| actual.contains_key(*key));
    let keys: BTreeSet<String> = wanted.keys().chain(dropped).cloned().collect();
    let pending: Vec<String> =
        keys.iter().filter(|key| wanted.get(*key) != actual.get(*key)).cloned().collect();
    // All or none, since some settings are valid only together.
    let edits = pending.iter().filter(|_| keys.is_subset(owned));
    let edits = edits.map(|key| (key.clone(), wanted.get(key).cloned())).collect();
    LivePlan { edits, owned: keys, pending }
}
