//! Creates `__consumer_offsets` as soon as there are brokers for it, and grows it as more join.

use klamm_settings::Configs;
use klamm_wire::{BrokerId, PartitionId};

use super::Controller;
use super::topics::count;
use crate::{Broker, Load, OFFSETS_TOPIC, Topic};

/// What the replication factor grows to when `offsets.topic.replication.factor` is not set.
const DEFAULT_REPLICATION_FACTOR: usize = 3;

impl Controller {
    pub(super) fn provide_offsets_topic(&mut self) {
        let active = self.image.brokers().filter(|broker| broker.is_active()).count();
        let wanted = self.settings.offsets_topic_replication_factor.map(count);
        let possible = wanted.unwrap_or(DEFAULT_REPLICATION_FACTOR).min(active);
        if let Some(topic) = self.image.topic_named(OFFSETS_TOPIC) {
            for (id, replicas, added) in self.plan_growth(topic, possible) {
                self.revise(id, |partition, _| {
                    partition.replicas = replicas;
                    partition.adding.extend(added);
                });
            }
        } else if wanted.is_none_or(|wanted| wanted <= active) {
            self.create_offsets_topic(possible);
        }
    }

    fn create_offsets_topic(&mut self, replication_factor: usize) {
        let partitions = count(self.settings.offsets_topic_num_partitions);
        // Placement fails only while no broker is active, and the first to be calls this again.
        if let Ok(assignments) = self.place(&Load::default(), partitions, replication_factor) {
            let configs = Configs::from([
                ("cleanup.policy".into(), "compact".into()),
                ("compression.type".into(), "producer".into()),
                // A coordinator that is loading must still find the tombstones of what it has read.
                ("delete.retention.ms".into(), "86400000".into()),
                ("segment.bytes".into(), self.settings.offsets_topic_segment_bytes.to_string()),
            ]);
            self.add_topic(OFFSETS_TOPIC, configs, assignments);
        }
    }

    /// For each partition with too few replicas: its new replica list, and the newcomers in it.
    fn plan_growth(
        &self,
        topic: &Topic,
        replication_factor: usize,
    ) -> Vec<(PartitionId, Vec<BrokerId>, Vec<BrokerId>)> {
        let active: Vec<_> = self.image.brokers().filter(|broker| broker.is_active()).collect();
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
