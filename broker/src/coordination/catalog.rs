//! The cluster's metadata, as a coordinator asks about it.

use std::sync::Arc;

use klamm_coordinator::{Cluster, GroupTiming, TopicInfo};
use klamm_metadata::Topic;
use klamm_settings::GroupSettings;
use klamm_wire::TopicId;

use crate::replication::Hosted;

pub struct Catalog<'a>(pub &'a Hosted);

fn info(topic: &Arc<Topic>) -> TopicInfo<'_> {
    TopicInfo { id: topic.id, name: &topic.name, partitions: topic.partitions.len() }
}

impl Cluster for Catalog<'_> {
    fn version(&self) -> u64 {
        self.0.view.sequence.0
    }

    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_> {
        Box::new(self.0.image().topics().map(info))
    }

    fn topic_named(&self, name: &str) -> Option<TopicInfo<'_>> {
        self.0.image().topic_named(name).map(info)
    }

    fn topic(&self, id: TopicId) -> Option<TopicInfo<'_>> {
        self.0.image().topic(id).map(info)
    }

    fn group_timing(&self, group_id: &str) -> GroupTiming {
        let GroupSettings { session_timeout, heartbeat_interval, assignment_interval } =
            self.0.settings.group(self.0.image().group_configs(group_id));
        GroupTiming { session_timeout, heartbeat_interval, assignment_interval }
    }
}
