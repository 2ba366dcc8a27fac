//! Consumer groups: the group coordinator, run on the `__consumer_offsets` partitions led here.

mod backlogs;
mod markers;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::groups::{
    Assignor, ConsumerConfig, GroupConfig, GroupCoordinator, partition_for,
};
use klamm_coordinator::{Cluster, Effects};
use klamm_metadata::OFFSETS_TOPIC;
use klamm_settings::BrokerSettings;

pub use self::backlogs::{Backlog, Backlogs, Times};
pub use self::markers::write_marker;
use crate::broker::Broker;
use crate::coordination::{Coordinator, Runtime};
use crate::memory::{Budget, Memory};
use crate::threads;

pub type Groups = Runtime<GroupCoordinator>;

pub fn start(broker: &Arc<Broker>) -> io::Result<()> {
    let broker = broker.clone();
    threads::spawn("group-loader", move || broker.groups.run_loader())
}

impl Coordinator for GroupCoordinator {
    const TOPIC: &str = OFFSETS_TOPIC;

    fn partition_for(group_id: &str, partitions: usize) -> Option<usize> {
        partition_for(group_id, partitions)
    }

    fn empty(broker: &Arc<Broker>) -> Self {
        let settings = &broker.settings;
        let assignors = settings.group_consumer_assignors.iter();
        let config = GroupConfig {
            initial_rebalance_delay: settings.group_initial_rebalance_delay,
            min_session_timeout: settings.group_min_session_timeout,
            max_session_timeout: settings.group_max_session_timeout,
            max_size: settings.group_max_size,
            max_offset_metadata_bytes: settings.offset_metadata_max_bytes,
            offsets_retention: settings.offsets_retention,
            retention_check_interval: settings.offsets_retention_check_interval,
            consumer: ConsumerConfig {
                assignors: assignors.filter_map(|name| Assignor::named(name)).collect(),
                max_size: settings.group_consumer_max_size,
                may_upgrade: settings.group_consumer_migration_policy.upgrade,
                may_downgrade: settings.group_consumer_migration_policy.downgrade,
            },
        };
        Self::new(config, uuid::Uuid::new_v4().as_u64_pair().1)
    }

    fn commit_timeout(settings: &BrokerSettings) -> Duration {
        settings.offsets_commit_timeout
    }

    fn budget(memory: &Memory) -> &Budget {
        &memory.groups
    }

    fn memory_bytes(&self) -> usize {
        Self::memory_bytes(self)
    }

    fn follow_metadata(&mut self, cluster: &dyn Cluster) -> Option<Effects<Self>> {
        self.forget_deleted_topics(cluster)
    }
}
