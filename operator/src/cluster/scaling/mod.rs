//! Adds and removes brokers, and moves partitions onto and off them.
//!
//! Every pass plans afresh from the brokers' metadata, which holds the moves under way and the
//! cordons. The status says only whether a rebalance is owed.

mod moves;
mod plan;
mod refusal;
mod resource;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use klamm_wire::BrokerId;

pub use moves::staying_hosts;
pub use plan::{Plan, Situation, plan};
pub use resource::{Rebalance, RebalanceStatus};

use super::KafkaCluster;
use crate::admin::{Admin, AdminError, Disk};

/// Each answer lists every replica of a broker.
const DISKS_READ_AT_ONCE: usize = 8;

pub type Disks = BTreeMap<BrokerId, Result<Disk, AdminError>>;

/// What the running brokers have on their volumes. They are asked only during a rebalance.
pub async fn disks(cluster: &KafkaCluster, admin: &Admin<'_>) -> Disks {
    let last = admin.roster.registered.last();
    if !plan::is_asked_for(cluster) && last.is_none_or(|id| id.0 < cluster.spec.replicas) {
        return Disks::new();
    }
    let running = admin.roster.serving.clone();
    let reads = stream::iter(running).map(|id| async move { (id, admin.disk(id).await) });
    reads.buffer_unordered(DISKS_READ_AT_ONCE).collect().await
}
