//! A group as ConsumerGroupDescribe shows it.

use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_group_describe::{
    Assignment, DescribedGroup, Member as DescribedMember, TopicPartitions,
};

use super::entry::by_topic;
use super::{ConsumerGroup, Member};
use crate::Cluster;
use crate::groups::{GroupConfig, MemberId};

impl ConsumerGroup {
    pub fn describe(
        &self,
        group_id: &str,
        config: &GroupConfig,
        cluster: &dyn Cluster,
    ) -> DescribedGroup {
        let describe = |(id, member): (&MemberId, &Member)| DescribedMember {
            member_id: id.to_string(),
            instance_id: member.instance_id.clone(),
            rack_id: member.rack_id.clone(),
            member_epoch: self.holding(id).epoch,
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            subscribed_topic_names: member.topics.iter().cloned().collect(),
            subscribed_topic_regex: Some(member.pattern.clone().unwrap_or_default()),
            assignment: named(self.holding(id).partitions(), cluster),
            target_assignment: named(self.target(id), cluster),
            member_type: i8::from(member.classic.is_none()),
        };
        DescribedGroup {
            group_id: group_id.to_owned(),
            group_state: self.state().name().to_owned(),
            group_epoch: self.epoch(),
            assignment_epoch: self.target_epoch(),
            assignor_name: self.assignor(config).name().to_owned(),
            members: self.members.iter().map(describe).collect(),
            ..Default::default()
        }
    }
}

/// Deleted topics are left out.
fn named<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    cluster: &dyn Cluster,
) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(topic_id, mut partitions)| {
        partitions.sort_unstable();
        let topic_name = cluster.topic(topic_id)?.name.to_owned();
        Some(TopicPartitions { topic_id, topic_name, partitions })
    });
    Assignment { topic_partitions: topics.collect() }
}
