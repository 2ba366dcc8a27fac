//! The rules for moving one partition to other brokers.
//!
//! While it moves, the partition has the old replicas and the new ones, and elections treat them
//! alike. Replicas leave only when they are not trusted with any record, or when those that stay
//! make up a whole ISR. Cancelling is a move back, under the same rules.

use klamm_wire::BrokerId;

use super::election::set_isr;
use crate::{Move, Partition};

/// Starts a move to `target`, in place of any that is under way.
pub(super) fn aim(partition: &mut Partition, target: &[BrokerId]) {
    let from = partition.moving.take().map_or_else(|| partition.replicas.clone(), |it| it.from);
    let is_needed = |id: &BrokerId| from.contains(id) || partition.trusted().any(|it| it == *id);
    let mut leaving = partition.replicas.clone();
    leaving.retain(|id| !target.contains(id) && is_needed(id));
    leaving.sort_unstable();

    partition.adding.extend(target.iter().filter(|id| !partition.replicas.contains(id)));
    set_replicas(partition, [target, &leaving].concat());
    partition.moving = Some(Box::new(Move { from, to: target.to_vec() }));
}

/// Ends the partition's move, if that is safe. The caller then finds it a leader.
pub(super) fn finish_if_ready(
    partition: &mut Partition,
    min_insync_replicas: usize,
    is_active: impl Fn(BrokerId) -> bool,
) {
    let Some(Move { from, to }) = partition.moving.as_deref() else { return };
    let mut in_sync = partition.isr.clone();
    in_sync.retain(|&id| to.contains(&id) && is_active(id));
    if to.iter().any(|id| !from.contains(id) && !in_sync.contains(id)) {
        return;
    }
    if partition.replicas.len() > to.len() {
        // As in Kafka, a partition gets fewer replicas only once all that stay are in sync.
        let needed = if to.len() < from.len() { to.len() } else { min_insync_replicas };
        if in_sync.len() < needed.min(to.len()).max(1) {
            return;
        }
        let to = to.clone();
        set_replicas(partition, to);
        set_isr(partition, in_sync, partition.min_isr(min_insync_replicas));
    }
    partition.moving = None;
}

fn set_replicas(partition: &mut Partition, replicas: Vec<BrokerId>) {
    partition.adding.retain(|id| replicas.contains(id));
    partition.replicas = replicas;
}
