//! The rule for when a broker may go, held against every partition in one scan.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use klamm_metadata::{Image, Partition, Topic};
use klamm_wire::BrokerId;

use crate::cluster::pods::{BrokerPod, Health};

#[derive(Clone, Copy, Debug)]
pub struct PartitionName<'a>(&'a str, usize);

impl fmt::Display for PartitionName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

#[derive(Default)]
pub struct Survey<'a> {
    /// The partitions that each broker's going would leave with too few replicas in sync.
    pub blockers: BTreeMap<BrokerId, Vec<PartitionName<'a>>>,
    /// Those of them that lack a replica for a cause which Kubernetes cannot see. It counts only
    /// unready pods against the disruption budget.
    pub unguarded: Vec<PartitionName<'a>>,
    /// The brokers that serve, and are in every ISR that they can be in.
    pub in_sync: BTreeSet<BrokerId>,
    /// Topics with a partition that any restart of a replica takes under its minimum ISR.
    pub without_spare: Vec<&'a str>,
    /// Whether [`Image::has_displaced_leader`] holds of any partition.
    pub has_displaced_leaders: bool,
}

impl<'a> Survey<'a> {
    pub fn of(image: &'a Image, pods: &[BrokerPod]) -> Self {
        let health: BTreeMap<_, _> = pods.iter().map(|pod| (pod.id, &pod.health)).collect();
        // The ISR may still list a broker whose pod is known to be going or gone.
        let runs = |id: &BrokerId| health.get(id).is_some_and(|it| it.is_running());
        let looks_ready = |id: &BrokerId| health.get(id) == Some(&&Health::Ready);
        let serving = health.keys().filter(|&&id| image.is_active(id) || image.is_full(id));
        let mut survey = Self { in_sync: serving.copied().collect(), ..Self::default() };

        for topic in image.topics() {
            let mut has_spare = true;
            for (index, partition) in topic.partitions.iter().enumerate() {
                let name = PartitionName(&topic.name, index);
                let needed = needed_during_restart(topic, partition);
                has_spare &= needed == topic.min_isr(partition);

                let live = partition.isr.iter().filter(|id| runs(id));
                let missing = partition.replicas.iter().filter(|id| !partition.isr.contains(id));
                // One that is about to lead again may turn ready before the next pass.
                let live_soon = usize::from(!partition.replicas.iter().all(looks_ready));
                if (1..=needed).contains(&live.clone().count().max(live_soon)) {
                    live.for_each(|&id| survey.blockers.entry(id).or_default().push(name));
                    if missing.clone().any(|id| looks_ready(id) || partition.adding.contains(id)) {
                        survey.unguarded.push(name);
                    }
                }
                for id in missing.filter(|&&id| partition.is_lagging(id) && !image.is_full(id)) {
                    survey.in_sync.remove(id);
                }
                survey.has_displaced_leaders |= image.has_displaced_leader(partition);
            }
            if !has_spare {
                survey.without_spare.push(&topic.name);
            }
        }
        survey
    }
}

/// How many replicas must stay in sync while one restarts: the minimum ISR, or all the others in a
/// partition that has none to spare. A replica that a move is adding is worth waiting for.
fn needed_during_restart(topic: &Topic, partition: &Partition) -> usize {
    let established = partition.replicas.len().saturating_sub(partition.adding.len());
    let attainable = established.max(partition.target().len());
    topic.min_isr(partition).min(attainable.saturating_sub(1))
}
