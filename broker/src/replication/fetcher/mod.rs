//! Shares out the followed partitions among fetcher threads, `num.replica.fetchers` per leader.

mod pull;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::{BrokerEpoch, BrokerId, LeaderEpoch};
use tokio::sync::watch;
use tracing::error;

use super::partition::Surroundings;
use super::throttled_rate;
use super::{Hosted, Partition};
use crate::threads;

#[derive(Default)]
pub(super) struct Fetchers {
    /// By leader and number. A thread ends when its sender is dropped.
    threads: BTreeMap<(BrokerId, usize), watch::Sender<Arc<Orders>>>,
}

/// What one fetcher copies, and from where.
#[derive(PartialEq)]
struct Orders {
    leader: BrokerId,
    /// Among the fetchers for that leader.
    number: usize,
    address: String,
    my_epoch: BrokerEpoch,
    /// Ordered by partition id.
    partitions: Vec<Followed>,
}

struct Followed {
    partition: Arc<Partition>,
    epoch: LeaderEpoch,
    /// In bytes per second, while the replica is throttled and out of sync.
    throttled_to: Option<u64>,
}

impl PartialEq for Followed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.partition, &other.partition)
            && (self.epoch, self.throttled_to) == (other.epoch, other.throttled_to)
    }
}

impl Fetchers {
    pub fn assign(&mut self, hosted: &Hosted, my_epoch: BrokerEpoch, shared: &Arc<Surroundings>) {
        let (image, me) = (hosted.image(), shared.settings.node_id);
        let mut shares: BTreeMap<_, Orders> = BTreeMap::new();
        let partitions = hosted.topics().flat_map(|it| it.partitions().map(move |p| (it, p)));
        for (topic, partition) in partitions {
            let id = partition.name.id;
            let Some(metadata) = image.partition(id) else { continue };
            let leader = metadata.leader.filter(|&leader| leader != me);
            let Some(leader) = leader.and_then(|leader| image.broker(leader)) else { continue };
            // By position in the topic, so that other topics' changes move no partition.
            let spread = (id.topic.0.as_u128() as usize).wrapping_add(id.index as usize);
            let key = (leader.id, spread % hosted.settings.num_replica_fetchers);
            let orders = shares.entry(key).or_insert_with(|| Orders {
                leader: leader.id,
                number: key.1,
                address: leader.peer_address(),
                my_epoch,
                partitions: Vec::new(),
            });
            let epoch = metadata.leader_epoch;
            let listed = (hosted.settings.follower_replication_throttled_rate)
                .filter(|_| topic.settings.follower_throttled_replicas.contains(id.index, me));
            let throttled_to = throttled_rate(&hosted.settings, metadata, me, listed);
            orders.partitions.push(Followed { partition: partition.clone(), epoch, throttled_to });
        }

        self.threads.retain(|key, _| shares.contains_key(key));
        for (key @ (leader, number), mut orders) in shares {
            orders.partitions.sort_unstable_by_key(|followed| followed.partition.name.id);
            match self.threads.get(&key) {
                Some(thread) if **thread.borrow() == orders => {}
                Some(thread) => drop(thread.send_replace(Arc::new(orders))),
                None => {
                    let (sender, receiver) = watch::channel(Arc::new(orders));
                    let name = format!("fetcher-{leader}-{number}");
                    match threads::spawn_event_loop(name, pull::run(receiver, shared.clone())) {
                        Ok(()) => drop(self.threads.insert(key, sender)),
                        Err(error) => error!(%leader, %error, "cannot start a fetcher"),
                    }
                }
            }
        }
    }
}
