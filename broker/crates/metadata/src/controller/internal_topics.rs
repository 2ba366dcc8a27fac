//! Creates each internal topic as soon as there are brokers for it, and grows it as more join.

use klamm_settings::{BrokerSettings, Configs};
use klamm_wire::{BrokerId, PartitionId};

use super::Controller;
use super::topics::count;
use crate::{Broker, Load, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic};

/// What the replication factor grows to when its setting is not given.
const DEFAULT_REPLICATION_FACTOR: usize = 3;
/// A coordinator that is loading must still find the tombstones of what it has read.
const TOMBSTONE_RETENTION_MS: &str = "86400000";

/// An internal topic, as the settings ask for it.
struct Wanted {
    name: &'static str,
    partitions: usize,
    replication_factor: Option<usize>,
    configs: Configs,
}

impl Wanted {
    fn offsets(settings: &BrokerSettings) -> Self {
        Self {
            name: OFFSETS_TOPIC,
            partitions: count(settings.offsets_topic_num_partitions),
            replication_factor: settings.offsets_topic_replication_factor.map(count),
            configs: Configs::from([
                ("cleanup.policy".into(), "compact".into()),
                ("compression.type".into(), "producer".into()),
                ("delete.retention.ms".into(), TOMBSTONE_RETENTION_MS.into()),
                ("segment.bytes".into(), settings.offsets_topic_segment_bytes.to_string()),
            ]),
        }
    }

    fn transactions(settings: &BrokerSettings) -> Self {
        Self {
            name: TRANSACTIONS_TOPIC,
            partitions: count(settings.transaction_state_log_num_partitions),
            replication_factor: settings.transaction_state_log_replication_factor.map(count),
            configs: Configs::from([
                ("cleanup.policy".into(), "compact".into()),
                ("compression.type".into(), "uncompressed".into()),
                ("delete.retention.ms".into(), TOMBSTONE_RETENTION_MS.into()),
                ("min.insync.replicas".into(), settings.transaction_state_log_min_isr.to_string()),
                ("segment.bytes".into(), settings.transaction_state_log_segment_bytes.to_string()),
                // A lost outcome could leave a transaction committed in part.
                ("unclean.leader.election.enable".into(), "false".into()),
            ]),
        }
    }
}

impl Controller {
    pub(super) fn provide_internal_topics(&mut self) {
        self.provide(Wanted::offsets(&self.settings));
        self.provide(Wanted::transactions(&self.settings));
    }

    fn provide(&mut self, Wanted { name, partitions, replication_factor, configs }: Wanted) {
        let active = self.open_brokers().filter(|broker| broker.is_active()).count();
        let possible = replication_factor.unwrap_or(DEFAULT_REPLICATION_FACTOR).min(active);
        if let Some(topic) = self.image.topic_named(name) {
            for (id, replicas, added) in self.plan_growth(topic, possible) {
                self.revise(id, |partition, _| {
                    partition.replicas = replicas;
                    partition.adding.extend(added);
                });
            }
        } else if replication_factor.is_none_or(|wanted| wanted <= active)
            // Placement fails only while no broker is active, and the first to be calls this again.
            && let Ok(assignments) = self.place(&Load::default(), partitions, possible)
        {
            self.add_topic(name, configs, assignments);
        }
    }

    /// For each partition with too few replicas: its new replica list, and the newcomers in it.
    fn plan_growth(
        &self,
        topic: &Topic,
        replication_factor: usize,
    ) -> Vec<(PartitionId, Vec<BrokerId>, Vec<BrokerId>)> {
        let active: Vec<_> = self.open_brokers().filter(|broker| broker.is_active()).collect();
        let fair_share = topic.partitions.len().div_ceil(active.len().max(1));
        let mut load: Load = topic.partitions.iter().map(|partition| &partition.replicas).collect();
        let mut plan = Vec::new();
        for (id, partition) in topic.partitions_by_id().filter(|(_, it)| it.moving.is_none()) {
            let mut replicas = partition.replicas.clone();
            let mut added = Vec::new();
            while replicas.len() < replication_factor
                && let Some(newcomer) = self.best_newcomer(&active, &replicas, &load)
            {
                // Put first, it takes over as it joins the ISR, which spreads the coordinators.
                let overloaded = replicas.first().is_some_and(|&id| load.leaders(id) > fair_share);
                let leads = overloaded && load.leaders(newcomer) < fair_share;
                load.remove(&replicas);
                replicas.insert(if leads { 0 } else { replicas.len() }, newcomer);
                if let [leader, followers @ ..] = &mut replicas[..] {
                    followers.sort_by_key(|&follower| load.successions(*leader, follower));
                }
                load.add(&replicas);
                added.push(newcomer);
            }
            if !added.is_empty() {
                plan.push((id, replicas, added));
            }
        }
        plan
    }

    fn best_newcomer(
        &self,
        active: &[&Broker],
        replicas: &[BrokerId],
        load: &Load,
    ) -> Option<BrokerId> {
        let shares_rack = |broker: &Broker| {
            let mut holders = replicas.iter().filter_map(|&id| self.image.broker(id));
            broker.rack.is_some() && holders.any(|holder| holder.rack == broker.rack)
        };
        let others = active.iter().filter(|broker| !replicas.contains(&broker.id));
        others.min_by_key(|broker| (shares_rack(broker), load.replicas(broker.id))).map(|it| it.id)
    }
}
