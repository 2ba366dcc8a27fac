//! The broker as the cluster's metadata thread sees it.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;

use klamm_log::{LogError, MetadataCopy};
use klamm_metadata::View;
use klamm_metadata::member::Holdings;
use klamm_wire::{BrokerEpoch, ClusterId, EpochEnd, PartitionId, TopicId};
use tracing::error;

use crate::broker::Broker;
use crate::cluster::LocalReplicas;
use crate::network::{LiveListeners, Pools};
use crate::purgatory::Wakeups;

pub struct Member {
    pub broker: Arc<Broker>,
    pub pools: Arc<Pools>,
    pub live_listeners: LiveListeners,
}

impl LocalReplicas for Member {
    fn bind_cluster(&self, id: ClusterId) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(self.broker.replicas.volume.bind_cluster(id)?)
    }

    fn apply(&self, view: &Arc<View>, epoch: BrokerEpoch) {
        let mut wakeups = Wakeups::default();
        self.broker.replicas.apply(view, epoch, &mut wakeups);
        self.broker.groups.apply(&self.broker, &mut wakeups);
        self.broker.transactions.apply(&self.broker, &mut wakeups);
        wakeups.run();
        let Some(hosted) = self.broker.replicas.hosted() else { return };
        self.broker.backlogs.forget_departed(hosted.image());
        self.live_listeners.follow(&hosted.settings, &self.broker, &self.pools);
        if let Err(error) = self.pools.resize(&hosted.settings) {
            error!(%error, "cannot start all of num.io.threads and num.network.threads");
        }
    }

    fn open_metadata_copy(&self) -> Result<(MetadataCopy, Option<Vec<u8>>), LogError> {
        self.broker.replicas.volume.open_metadata_copy()
    }
}

impl Holdings for Member {
    fn offline(&self) -> BTreeSet<PartitionId> {
        self.broker.replicas.hosted().iter().flat_map(|hosted| hosted.offline()).collect()
    }

    fn holds(&self, topic: TopicId) -> bool {
        self.broker.replicas.holds(topic)
    }

    fn holds_log(&self, partition: PartitionId) -> bool {
        self.broker.replicas.holds_log(partition)
    }

    fn log_end(&self, partition: PartitionId) -> Option<EpochEnd> {
        self.broker.replicas.hosted()?.partition(partition)?.log_end()
    }
}
