//! Admin calls about consumer groups and offsets.

use std::collections::BTreeMap;

use futures::future::join_all;
use klamm_wire::messages::consumer_group_describe::{ConsumerGroupDescribeRequest, Member};
use klamm_wire::messages::describe_groups::{DescribeGroupsRequest, DescribedGroupMember};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};
use klamm_wire::{BrokerId, ErrorCode, Offset};

use super::{Admin, AdminError, Layout, check, only};

/// The first version that takes a list of keys.
const FIND_COORDINATOR_VERSION: i16 = 4;
/// The last version that names topics.
const OFFSET_FETCH_VERSION: i16 = 9;

/// Offsets by topic and partition.
pub type Offsets = BTreeMap<String, BTreeMap<i32, Offset>>;

/// A group, according to its coordinator.
#[derive(Debug, Default)]
pub struct Group {
    /// Kafka's name for it, or `None` if there is no such group.
    pub state: Option<String>,
    pub members: Vec<GroupMember>,
    pub commits: Offsets,
}

/// A member of a group of either kind.
#[derive(Debug, Default)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
}

impl From<DescribedGroupMember> for GroupMember {
    fn from(member: DescribedGroupMember) -> Self {
        let DescribedGroupMember { member_id, client_id, client_host, .. } = member;
        Self { member_id, instance_id: member.group_instance_id, client_id, client_host }
    }
}

impl From<Member> for GroupMember {
    fn from(Member { member_id, instance_id, client_id, client_host, .. }: Member) -> Self {
        Self { member_id, instance_id, client_id, client_host }
    }
}

/// A group's state and members, or `None` if there is no such group of the kind asked for.
type Described = Option<(String, Vec<GroupMember>)>;

/// An end of a log, as the timestamp that asks for it.
#[derive(Clone, Copy)]
pub enum Edge {
    Start = -2,
    HighWatermark = -1,
}

impl Admin<'_> {
    pub async fn group(&self, id: &str) -> Result<Group, AdminError> {
        let coordinator = self.coordinator(id).await?;
        // A group may change its kind between two requests, so one miss of each is not enough.
        let mut described = self.classic_group(coordinator, id).await?;
        if described.is_none() {
            described = self.consumer_group(coordinator, id).await?;
        }
        if described.is_none() {
            described = self.classic_group(coordinator, id).await?;
        }
        let Some((state, members)) = described else { return Ok(Group::default()) };
        Ok(Group { state: Some(state), members, commits: self.commits(coordinator, id).await? })
    }

    async fn classic_group(&self, at: BrokerId, id: &str) -> Result<Described, AdminError> {
        let request = DescribeGroupsRequest { groups: vec![id.to_owned()], ..Default::default() };
        let group = only(self.read(at, &request).await?.groups)?;
        if group.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
            return Ok(None);
        }
        check(group.error_code, group.error_message)?;
        Ok(Some((group.group_state, group.members.into_iter().map(Into::into).collect())))
    }

    async fn consumer_group(&self, at: BrokerId, id: &str) -> Result<Described, AdminError> {
        let group_ids = vec![id.to_owned()];
        let request = ConsumerGroupDescribeRequest { group_ids, ..Default::default() };
        let group = only(self.read(at, &request).await?.groups)?;
        if group.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
            return Ok(None);
        }
        check(group.error_code, group.error_message)?;
        Ok(Some((group.group_state, group.members.into_iter().map(Into::into).collect())))
    }

    async fn coordinator(&self, group: &str) -> Result<BrokerId, AdminError> {
        let request = FindCoordinatorRequest {
            coordinator_keys: vec![group.to_owned()],
            ..Default::default()
        };
        let response = self.read_version(self.contact, FIND_COORDINATOR_VERSION, &request).await?;
        let coordinator = only(response.coordinators)?;
        check(coordinator.error_code, coordinator.error_message)?;
        Ok(coordinator.node_id)
    }

    async fn commits(&self, coordinator: BrokerId, group: &str) -> Result<Offsets, AdminError> {
        let all_topics = OffsetFetchRequestGroup {
            group_id: group.to_owned(),
            topics: None,
            ..Default::default()
        };
        let request = OffsetFetchRequest { groups: vec![all_topics], ..Default::default() };
        let group =
            only(self.read_version(coordinator, OFFSET_FETCH_VERSION, &request).await?.groups)?;
        check(group.error_code, None)?;
        let mut commits = Offsets::new();
        for topic in group.topics {
            let of_topic = commits.entry(topic.name).or_default();
            for partition in topic.partitions {
                check(partition.error_code, None)?;
                let offset = partition.committed_offset.known();
                of_topic.extend(offset.map(|offset| (partition.partition_index, offset)));
            }
        }
        Ok(commits)
    }

    /// One request to each leader. A partition whose leader gives no offset is left out.
    pub async fn log_edges(&self, topics: &BTreeMap<String, Layout>, edge: Edge) -> Offsets {
        let mut by_leader =
            BTreeMap::<BrokerId, BTreeMap<&String, Vec<ListOffsetsPartition>>>::new();
        for (name, layout) in topics {
            for partition in &layout.partitions {
                let Some(leader) = partition.leader else { continue };
                let asked = ListOffsetsPartition {
                    partition_index: partition.index,
                    timestamp: edge as i64,
                    ..Default::default()
                };
                by_leader.entry(leader).or_default().entry(name).or_default().push(asked);
            }
        }
        let responses = join_all(by_leader.into_iter().map(async |(leader, topics)| {
            let topic = |(name, partitions): (&String, _)| ListOffsetsTopic {
                name: name.clone(),
                partitions,
            };
            let topics = topics.into_iter().map(topic).collect();
            self.read(leader, &ListOffsetsRequest { topics, ..Default::default() }).await
        }));

        let mut offsets = Offsets::new();
        for topic in responses.await.into_iter().flatten().flat_map(|response| response.topics) {
            let answered = topic.partitions.into_iter().filter(|it| it.error_code.is_ok());
            offsets
                .entry(topic.name)
                .or_default()
                .extend(answered.map(|it| (it.partition_index, it.offset)));
        }
        offsets
    }
}
