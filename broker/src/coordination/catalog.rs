//! The cluster's metadata, as a coordinator asks about it.

use std::sync::Arc;

use klamm_coordinator::{Cluster, GroupTiming, TopicInfo};
use klamm_metadata::Topic;
use klamm_metadata::access::Operation;
use klamm_settings::GroupSettings;
use klamm_wire::TopicId;

use crate::replication::Hosted;
use crate::security::{Access, Resource};

pub struct Catalog<'a> {
    hosted: &'a Hosted,
    /// Of the client that is being served, where it counts.
    access: Option<&'a Access>,
}

impl<'a> Catalog<'a> {
    pub fn new(hosted: &'a Hosted) -> Self {
        Self { hosted, access: None }
    }

    pub fn seen_with(hosted: &'a Hosted, access: &'a Access) -> Self {
        Self { hosted, access: Some(access) }
    }
}

fn info(topic: &Arc<Topic>) -> TopicInfo<'_> {
    TopicInfo { id: topic.id, name: &topic.name, partitions: topic.partitions.len() }
}

impl Cluster for Catalog<'_> {
    fn version(&self) -> u64 {
        self.hosted.view.sequence.0
    }

    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_> {
        Box::new(self.hosted.image().topics().map(info))
    }

    fn topic_named(&self, name: &str) -> Option<TopicInfo<'_>> {
        self.hosted.image().topic_named(name).map(info)
    }

    fn topic(&self, id: TopicId) -> Option<TopicInfo<'_>> {
        self.hosted.image().topic(id).map(info)
    }

    fn group_timing(&self, group_id: &str) -> GroupTiming {
        let GroupSettings { session_timeout, heartbeat_interval, assignment_interval } =
            self.hosted.settings.group(self.hosted.image().group_configs(group_id));
        GroupTiming { session_timeout, heartbeat_interval, assignment_interval }
    }

    fn shows(&self, topic: &str) -> bool {
        self.access.is_none_or(|access| access.may(Operation::Describe, Resource::Topic(topic)))
    }

    fn rights_version(&self) -> Option<u64> {
        match (self.access, &self.hosted.settings.authorizer_class_name) {
            (_, None) => Some(0),
            (Some(access), _) => Some(access.version(self.hosted)),
            (None, _) => None,
        }
    }
}
