//! Admin calls about consumer groups and their committed offsets.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::messages::consumer_group_describe::{ConsumerGroupDescribeRequest, Member};
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, PROTOCOL_TYPE};
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_groups::{DescribeGroupsRequest, DescribedGroupMember};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};
use klamm_wire::{BrokerId, ErrorCode, Offset, Request};

use super::{Admin, AdminError, Offsets, WRITE_TIMEOUT, check, only};

/// The first version that takes a list of keys.
const FIND_COORDINATOR_VERSION: i16 = 4;
/// The last version of OffsetFetch and of OffsetCommit that names topics.
const OFFSETS_VERSION: i16 = 9;

/// A receipt is committed for partition 0 of this topic, which exists wherever a group does.
pub const RECEIPT_TOPIC: &str = "__consumer_offsets";

/// Proof that a commit happened: an offset, committed with it, that no log reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt(Offset);

impl Receipt {
    const LEAST: Offset = Offset(1 << 62);

    pub fn from_digest(digest: u64) -> Self {
        Self(Self::LEAST + (digest >> 2) as i64)
    }
}

/// A group, according to its coordinator.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Kafka's name for it, or `None` if there is no such group.
    pub state: Option<String>,
    pub protocol: Option<&'static str>,
    pub members: Vec<GroupMember>,
    pub commits: Offsets,
    pub receipt: Option<Receipt>,
}

/// A member of a group of either kind.
#[derive(Clone, Debug, Default)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub partitions: BTreeMap<String, BTreeSet<i32>>,
}

impl GroupMember {
    /// A classic group's leader writes the assignments, so one may be unreadable.
    fn classic(member: DescribedGroupMember, protocol_type: &str) -> Self {
        let DescribedGroupMember { member_id, client_id, client_host, .. } = member;
        let assigned = (protocol_type == PROTOCOL_TYPE)
            .then(|| ConsumerProtocolAssignment::parse(member.member_assignment).ok());
        let topics = assigned.flatten().unwrap_or_default().assigned_partitions.into_iter();
        let partitions = by_topic(topics.map(|it| (it.topic, it.partitions)));
        Self {
            member_id,
            instance_id: member.group_instance_id,
            client_id,
            client_host,
            partitions,
        }
    }

    fn consumer(member: Member) -> Self {
        let Member { member_id, instance_id, client_id, client_host, .. } = member;
        let topics = member.assignment.topic_partitions.into_iter();
        let partitions = by_topic(topics.map(|it| (it.topic_name, it.partitions)));
        Self { member_id, instance_id, client_id, client_host, partitions }
    }
}

fn by_topic(topics: impl Iterator<Item = (String, Vec<i32>)>) -> BTreeMap<String, BTreeSet<i32>> {
    let mut held = BTreeMap::<_, BTreeSet<_>>::new();
    for (topic, partitions) in topics.filter(|(_, partitions)| !partitions.is_empty()) {
        held.entry(topic).or_default().extend(partitions);
    }
    held
}

/// A group without its offsets, or `None` if there is no such group of the kind asked for.
type Described = Option<Group>;

fn described(state: String, protocol: &'static str, members: Vec<GroupMember>) -> Described {
    Some(Group { state: Some(state), protocol: Some(protocol), members, ..Default::default() })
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
        let mut group = described.unwrap_or_default();
        self.read_commits(coordinator, id, &mut group).await?;
        Ok(group)
    }

    async fn classic_group(&self, at: BrokerId, id: &str) -> Result<Described, AdminError> {
        let request = DescribeGroupsRequest { groups: vec![id.to_owned()], ..Default::default() };
        let group = only(self.read(at, &request).await?.groups)?;
        if group.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
            return Ok(None);
        }
        check(group.error_code, group.error_message)?;
        let member = |member| GroupMember::classic(member, &group.protocol_type);
        let members = group.members.into_iter().map(member).collect();
        Ok(described(group.group_state, "classic", members))
    }

    async fn consumer_group(&self, at: BrokerId, id: &str) -> Result<Described, AdminError> {
        let group_ids = vec![id.to_owned()];
        let request = ConsumerGroupDescribeRequest { group_ids, ..Default::default() };
        let group = only(self.read(at, &request).await?.groups)?;
        if group.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
            return Ok(None);
        }
        check(group.error_code, group.error_message)?;
        let members = group.members.into_iter().map(GroupMember::consumer).collect();
        Ok(described(group.group_state, "consumer", members))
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

    async fn read_commits(
        &self,
        at: BrokerId,
        id: &str,
        into: &mut Group,
    ) -> Result<(), AdminError> {
        let all_topics =
            OffsetFetchRequestGroup { group_id: id.to_owned(), topics: None, ..Default::default() };
        let request = OffsetFetchRequest { groups: vec![all_topics], ..Default::default() };
        let group = only(self.read_version(at, OFFSETS_VERSION, &request).await?.groups)?;
        check(group.error_code, None)?;
        for topic in group.topics {
            for partition in topic.partitions {
                check(partition.error_code, None)?;
                let (index, offset) = (partition.partition_index, partition.committed_offset);
                if (topic.name.as_str(), index) == (RECEIPT_TOPIC, 0) && offset >= Receipt::LEAST {
                    into.receipt = Some(Receipt(offset));
                } else if offset.known().is_some() {
                    into.commits.entry(topic.name.clone()).or_default().insert(index, offset);
                }
            }
        }
        Ok(())
    }

    /// The coordinator stores one request as one batch, and refuses it if the group has members.
    pub async fn commit(
        &self,
        group: &str,
        offsets: &Offsets,
        receipt: Option<Receipt>,
    ) -> Result<(), AdminError> {
        self.check_coordinator_knows(group, offsets).await?;
        let receipt = receipt.map(|Receipt(offset)| BTreeMap::from([(0, offset)]));
        let topics = offsets.iter().map(|(name, partitions)| (name.as_str(), partitions));
        let topics = topics.chain(receipt.iter().map(|partition| (RECEIPT_TOPIC, partition)));
        let partition = |(&partition_index, &committed_offset)| OffsetCommitRequestPartition {
            partition_index,
            committed_offset,
            ..Default::default()
        };
        let topics = topics.map(|(name, partitions)| OffsetCommitRequestTopic {
            name: name.to_owned(),
            partitions: partitions.iter().map(partition).collect(),
            ..Default::default()
        });
        let (group_id, topics) = (group.to_owned(), topics.collect());
        let request = OffsetCommitRequest { group_id, topics, ..Default::default() };
        let response = self.write_to_coordinator(group, Some(OFFSETS_VERSION), &request).await?;
        let mut partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        partitions.try_for_each(|partition| check(partition.error_code, None))
    }

    /// A coordinator that has not heard of a new partition yet would commit the others alone.
    async fn check_coordinator_knows(
        &self,
        group: &str,
        offsets: &Offsets,
    ) -> Result<(), AdminError> {
        let names: Vec<&str> = offsets.keys().map(String::as_str).collect();
        let known = self.layouts_at(self.coordinator(group).await?, names).await?;
        let unknown = offsets.iter().find(|(name, partitions)| {
            let count = known.get(*name).map_or(0, |layout| layout.partitions.len());
            partitions.keys().any(|&index| !usize::try_from(index).is_ok_and(|it| it < count))
        });
        unknown.map_or(Ok(()), |(name, _)| {
            check(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, Some(name.clone()))
        })
    }

    pub async fn drop_receipt(&self, group: &str) -> Result<(), AdminError> {
        let partitions = vec![OffsetDeleteRequestPartition { partition_index: 0 }];
        let topics = vec![OffsetDeleteRequestTopic { name: RECEIPT_TOPIC.to_owned(), partitions }];
        let request = OffsetDeleteRequest { group_id: group.to_owned(), topics };
        let response = self.write_to_coordinator(group, None, &request).await?;
        check(response.error_code, None)?;
        check(only(only(response.topics)?.partitions)?.error_code, None)
    }

    pub async fn delete_group(&self, group: &str) -> Result<(), AdminError> {
        let request = DeleteGroupsRequest { groups_names: vec![group.to_owned()] };
        let result = only(self.write_to_coordinator(group, None, &request).await?.results)?;
        check(result.error_code, result.error_message)
    }

    async fn write_to_coordinator<R: Request>(
        &self,
        group: &str,
        version: Option<i16>,
        request: &R,
    ) -> Result<R::Response, AdminError> {
        let pod = self.pod(self.coordinator(group).await?)?;
        self.connections.call(pod, version, request, WRITE_TIMEOUT).await
    }
}
