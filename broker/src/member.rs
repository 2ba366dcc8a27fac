//! The broker as the cluster's metadata thread sees it.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;

use klamm_log::{LogError, MetadataCopy};
use klamm_metadata::View;
use klamm_metadata::member::Holdings;
use klamm_wire::{BrokerEpoch, ClusterId, EpochEnd, PartitionId, TopicId};

use crate::broker::Broker;
use crate::cluster::LocalReplicas;
use crate::purgatory::Wakeups;

pub struct Member(pub Arc<Broker>);

impl LocalReplicas for Member {
    fn bind_cluster(&self, id: ClusterId) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(self.0.replicas.volume.bind_cluster(id)?)
    }

    fn apply(&self, view: &Arc<View>, epoch: BrokerEpoch) {
        let mut wakeups = Wakeups::default();
        self.0.replicas.apply(view, epoch, &mut wakeups);
        self.0.groups.apply(&self.0, &mut wakeups);
        wakeups.run();
    }

    fn open_metadata_copy(&self) -> Result<(MetadataCopy, Option<Vec<u8>>), LogError> {
        self.0.replicas.volume.open_metadata_copy()
    }
}

impl Holdings for Member {
    fn offline(&self) -> BTreeSet<PartitionId> {
        self.0.replicas.hosted().iter().flat_map(|hosted| hosted.offline()).collect()
    }

    fn holds(&self, topic: TopicId) -> bool {
        self.0.replicas.holds(topic)
    }

    fn log_end(&self, partition: PartitionId) -> Option<EpochEnd> {
        self.0.replicas.hosted()?.partition(partition)?.log_end()
    }
}
