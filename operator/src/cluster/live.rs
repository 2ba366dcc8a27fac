//! Decides the edits that bring the settings that change live into effect. No I/O.

use std::collections::BTreeSet;

use klamm_metadata::Image;
use klamm_settings::Configs;

use super::KafkaCluster;
use super::min_isr::{self, Level};
use super::properties::{MOVE_RATE, configured_count};
use super::scaling::Rebalance;
use crate::admin::Edits;

#[derive(Debug, Default, PartialEq)]
pub struct LivePlan {
    /// Of the cluster-wide settings.
    pub edits: Edits,
    /// A new minimum ISR for the transactions topic.
    pub transactions_min_isr: Option<String>,
    /// The keys that the status must list as the operator's.
    pub owned: BTreeSet<String>,
    /// The keys that are not yet as the spec has them.
    pub pending: Vec<String>,
}

/// `chosen` is the live part of `spec.config`, unless that is bad. `image` is the metadata, unless
/// it is in doubt.
pub fn plan(
    cluster: &KafkaCluster,
    chosen: Option<&Configs>,
    image: Option<&Image>,
    level: Level,
) -> LivePlan {
    let owned = cluster.status.as_ref().map(|it| it.live_settings.clone()).unwrap_or_default();
    let Some(image) = image else {
        let pending = chosen.iter().flat_map(|it| it.keys().cloned()).collect();
        return LivePlan { owned, pending, ..LivePlan::default() };
    };
    let actual = image.cluster_configs();
    let is_held_low = owned.contains(min_isr::KEY)
        && actual.get(min_isr::KEY).is_some_and(|it| it == min_isr::LOW);
    let mut wanted = chosen.unwrap_or(actual).clone();
    if chosen.is_none() {
        wanted.retain(|key, _| owned.contains(key) && key != MOVE_RATE);
    } else if level == Level::Low || (level == Level::AsItIs && is_held_low) {
        wanted.entry(min_isr::KEY.to_owned()).or_insert(min_isr::LOW.to_owned());
    }
    let rate = cluster.spec.rebalance.rate();
    wanted.extend((rate != Rebalance::default().rate()).then(|| (MOVE_RATE.to_owned(), rate)));

    let mut plan = edit(&wanted, actual, &owned);
    if chosen.is_some() {
        let configured = configured_count(cluster, min_isr::TRANSACTIONS_KEY);
        plan.transactions_min_isr = level.for_transactions(configured, image);
        let is_pending = plan.transactions_min_isr.is_some();
        plan.pending.extend(is_pending.then(|| min_isr::TRANSACTIONS_KEY.to_owned()));
    }
    plan
}

/// A key is listed as `owned` before it is set and until it is removed. So a crash strands none, and
/// a key that someone set with Kafka's tools is left alone.
fn edit(wanted: &Configs, actual: &Configs, owned: &BTreeSet<String>) -> LivePlan {
    let dropped = owned.iter().filter(|key| actual.contains_key(*key));
    let keys: BTreeSet<String> = wanted.keys().chain(dropped).cloned().collect();
    let pending: Vec<String> =
        keys.iter().filter(|key| wanted.get(*key) != actual.get(*key)).cloned().collect();
    // All or none, since some settings are valid only together.
    let edits = pending.iter().filter(|_| keys.is_subset(owned));
    let edits = edits.map(|key| (key.clone(), wanted.get(key).cloned())).collect();
    LivePlan { edits, transactions_min_isr: None, owned: keys, pending }
}
