//! Shares out the followed partitions among fetcher threads, `num.replica.fetchers` per leader.

mod orders;
mod pull;
mod session;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_wire::{BrokerEpoch, BrokerId, TopicId};
use tokio::sync::watch;
use tracing::error;

use self::orders::{Followed, Orders, Share, Source};
use super::partition::Surroundings;
use super::{Hosted, HostedTopic, throttled_rate};
use crate::threads;

/// A leader, and a number among its fetchers.
type Key = (BrokerId, usize);

#[derive(Default)]
pub(super) struct Fetchers {
    /// A thread ends when its sender is dropped.
    threads: BTreeMap<Key, watch::Sender<Arc<Orders>>>,
    divided: HashMap<TopicId, Divided>,
}

struct Divided {
    /// It is replaced whenever anything changes that its shares depend on.
    topic: Arc<HostedTopic>,
    shares: Vec<(Key, Share)>,
}

impl Fetchers {
    pub fn assign(&mut self, hosted: &Hosted, my_epoch: BrokerEpoch, shared: &Arc<Surroundings>) {
        let mut earlier = std::mem::take(&mut self.divided);
        let mut shares: BTreeMap<Key, BTreeMap<TopicId, Share>> = BTreeMap::new();
        for (&id, topic) in &hosted.topics {
            let kept = earlier.remove(&id).filter(|it| Arc::ptr_eq(&it.topic, topic));
            let divided = kept.unwrap_or_else(|| divide(topic, hosted));
            for (key, share) in &divided.shares {
                shares.entry(*key).or_default().insert(id, share.clone());
            }
            self.divided.insert(id, divided);
        }

        self.threads.retain(|key, _| shares.contains_key(key));
        for (key @ (leader, number), topics) in shares {
            let Some(address) = hosted.image().broker(leader).map(|it| it.peer_address()) else {
                self.threads.remove(&key);
                continue;
            };
            let orders = Orders { source: Source { leader, number, address, my_epoch }, topics };
            match self.threads.get(&key) {
                // Even orders that say the same are kept, since the next share their topics.
                Some(thread) => {
                    let is_news = thread.borrow().differ_from(&orders);
                    thread.send_if_modified(|old| {
                        *old = Arc::new(orders);
                        is_news
                    });
                }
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

fn divide(topic: &Arc<HostedTopic>, Hosted { settings, .. }: &Hosted) -> Divided {
    let (me, mut shares) = (settings.node_id, BTreeMap::<Key, Vec<Followed>>::new());
    for partition in topic.partitions() {
        let id = partition.name.id;
        let Some(metadata) = topic.metadata.partition(id.index) else { continue };
        let Some(leader) = metadata.leader.filter(|&leader| leader != me) else { continue };
        // By position in the topic, so that other topics' changes move no partition.
        let spread = (id.topic.0.as_u128() as usize).wrapping_add(id.index as usize);
        let listed = (settings.follower_replication_throttled_rate)
            .filter(|_| topic.settings.follower_throttled_replicas.contains(id.index, me));
        shares.entry((leader, spread % settings.num_replica_fetchers)).or_default().push(
            Followed {
                partition: partition.clone(),
                epoch: metadata.leader_epoch,
                throttled_to: throttled_rate(settings, metadata, me, listed),
            },
        );
    }
    let shares = shares.into_iter().map(|(key, share)| (key, share.into())).collect();
    Divided { topic: topic.clone(), shares }
}
