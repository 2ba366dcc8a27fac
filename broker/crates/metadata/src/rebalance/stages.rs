//! Cuts a plan into stages, for those who start a few moves and then plan afresh.
//!
//! Half of a swap leaves the hosts less even, and the next plan might undo it, for ever. Each
//! stage leaves them better off than the one before, so planning afresh between stages ends.

use std::collections::{HashMap, HashSet};

use klamm_wire::BrokerId;

use super::{Change, Host, Placed};

/// Cuts a plan's `changes`, given in its order, into stages. Any at the end that gain nothing
/// together are left out.
pub fn stages(hosts: &[Host], partitions: &[Placed], changes: Vec<Change>) -> Vec<Vec<Change>> {
    let racks: HashMap<BrokerId, _> =
        hosts.iter().map(|host| (host.id, host.rack.as_deref().ok_or(host.id))).collect();
    let fitness = |replicas: &[BrokerId]| {
        let held = replicas.iter().filter_map(|id| racks.get(id));
        (replicas.len(), held.clone().count(), held.collect::<HashSet<_>>().len())
    };
    let (mut repairs, others): (Vec<_>, Vec<_>) = (changes.into_iter())
        .partition(|(row, replicas)| fitness(replicas) != fitness(partitions[*row].replicas));
    // Some partitions of many topics, rather than all of a busy one.
    let mut place_in_topic = Vec::with_capacity(partitions.len());
    for of_topic in partitions.chunk_by(|left, right| left.topic == right.topic) {
        place_in_topic.extend(0..of_topic.len());
    }
    repairs.sort_by_key(|(row, _)| place_in_topic[*row]);

    let mut loads = Loads::default();
    partitions.iter().for_each(|placed| loads.count(placed.replicas, placed.bytes, 1));
    repairs.iter().for_each(|change| loads.apply(partitions, change));
    let mut stages: Vec<_> = repairs.into_iter().map(|change| vec![change]).collect();
    let (mut best, mut stage) = (loads.unevenness, Vec::new());
    for change in others {
        loads.apply(partitions, &change);
        stage.push(change);
        if loads.unevenness < best {
            best = loads.unevenness;
            stages.push(std::mem::take(&mut stage));
        }
    }
    stages
}

#[derive(Default)]
struct Loads {
    /// Each broker's replicas and bytes.
    by_broker: HashMap<BrokerId, [i128; 2]>,
    /// The sums of their squares. Replicas count first.
    unevenness: [i128; 2],
}

impl Loads {
    fn apply(&mut self, partitions: &[Placed], (row, replicas): &Change) {
        let placed = &partitions[*row];
        self.count(placed.replicas, placed.bytes, -1);
        self.count(replicas, placed.bytes, 1);
    }

    fn count(&mut self, replicas: &[BrokerId], bytes: u64, by: i128) {
        for &id in replicas {
            let loads = self.by_broker.entry(id).or_default().iter_mut();
            for ((load, sum), amount) in loads.zip(&mut self.unevenness).zip([1, bytes]) {
                let step = by * i128::from(amount);
                *sum = sum.saturating_add(step.saturating_mul(2 * *load + step));
                *load += step;
            }
        }
    }
}
