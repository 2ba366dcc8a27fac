//! The controller's idle connections to the other brokers, by which it sees one die.

use std::collections::HashMap;
use std::time::Duration;

use klamm_metadata::{BrokerState, Image};
use klamm_wire::{BrokerEpoch, BrokerId};
use tokio::task::{AbortHandle, JoinSet};

use super::Cluster;
use super::backoff::Backoff;
use super::peer::{Failure, Peer};
use super::rpc::Request;

#[derive(Default)]
pub struct Monitor {
    tasks: JoinSet<(BrokerId, BrokerEpoch)>,
    /// A finished entry stays, so that an advertised address that always refuses gets a
    /// registration fenced once, not after every heartbeat.
    watched: HashMap<(BrokerId, BrokerEpoch), AbortHandle>,
}

impl Monitor {
    /// Watches the brokers that are unfenced in `image`.
    pub fn sync(&mut self, cluster: &Cluster, image: &Image) {
        self.watched.retain(|&(id, epoch), task| {
            let broker = image.broker(id).filter(|broker| broker.epoch == epoch);
            let keep = broker.is_some_and(|b| b.state != BrokerState::Fenced || task.is_finished());
            if !keep {
                task.abort();
            }
            keep
        });
        let Some(seen) = cluster.feed.latest() else { return };
        let limit = cluster.timing.session_timeout;
        for broker in image.brokers().filter(|broker| broker.state != BrokerState::Fenced) {
            let key = (broker.id, broker.epoch);
            if broker.id != cluster.me.id && !self.watched.contains_key(&key) {
                let peer = Peer::new(broker.peer_address(), &cluster.gate);
                let ping = Request::new(&seen, broker.id, None);
                let task = self.tasks.spawn(async move {
                    death(peer, &ping, limit).await;
                    key
                });
                self.watched.insert(key, task);
            }
        }
    }

    /// The next registration whose process is gone. Cancel-safe.
    pub async fn next_death(&mut self) -> (BrokerId, BrokerEpoch) {
        while let Some(ended) = self.tasks.join_next().await {
            if let Ok(registration) = ended {
                return registration;
            }
        }
        std::future::pending().await
    }
}

async fn death(mut peer: Peer, ping: &Request, limit: Duration) {
    let mut backoff = Backoff::up_to(limit / 4);
    loop {
        match peer.exchange(ping, limit).await {
            Ok(_) => {
                peer.closed().await;
                backoff.reset();
            }
            Err(Failure::Dead) => return,
            Err(_) => {}
        }
        backoff.pause().await;
    }
}
