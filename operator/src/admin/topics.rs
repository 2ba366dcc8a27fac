//! Admin calls about topics.

use std::collections::BTreeMap;

use klamm_settings::Configs;
use klamm_wire::messages::create_partitions::{
    CreatePartitionsAssignment, CreatePartitionsRequest, CreatePartitionsTopic,
};
use klamm_wire::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use klamm_wire::{BrokerId, ErrorCode, TopicId};

use super::{Admin, AdminError, BROKER_WRITE_TIMEOUT_MS, check, only};

const CLUSTER_DEFAULT: i16 = -1;

/// Where a topic's partitions are.
#[derive(Clone, Debug)]
pub struct Layout {
    pub id: TopicId,
    pub partitions: Vec<PartitionLayout>,
}

#[derive(Clone, Debug)]
pub struct PartitionLayout {
    pub index: i32,
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
}

/// The partitions of a new topic.
#[derive(Debug, PartialEq)]
pub enum Placement {
    /// The controller places them. What is `None` takes the cluster's default.
    Counts { partitions: Option<i32>, replicas: Option<i16> },
    /// The replicas of each.
    Explicit(Vec<Vec<BrokerId>>),
}

impl Admin<'_> {
    /// The layouts of those of the topics that exist.
    pub async fn layouts(
        &self,
        names: impl IntoIterator<Item = &str>,
    ) -> Result<BTreeMap<String, Layout>, AdminError> {
        self.layouts_at(self.contact, names).await
    }

    pub(super) async fn layouts_at(
        &self,
        broker: BrokerId,
        names: impl IntoIterator<Item = &str>,
    ) -> Result<BTreeMap<String, Layout>, AdminError> {
        let topic =
            |name: &str| MetadataRequestTopic { name: Some(name.to_owned()), ..Default::default() };
        let request = MetadataRequest {
            topics: Some(names.into_iter().map(topic).collect()),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        let response = self.read(broker, &request).await?;
        check(response.error_code, None)?;
        let mut layouts = BTreeMap::new();
        for topic in response.topics {
            if topic.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
                continue;
            }
            check(topic.error_code, topic.name.clone())?;
            let partitions = topic.partitions.into_iter().map(|partition| PartitionLayout {
                index: partition.partition_index,
                leader: partition.leader_id.known(),
                replicas: partition.replica_nodes,
            });
            let layout = Layout { id: topic.topic_id, partitions: partitions.collect() };
            layouts.insert(topic.name.ok_or(AdminError::Incomplete)?, layout);
        }
        Ok(layouts)
    }

    pub async fn create_topic(
        &self,
        name: &str,
        placement: &Placement,
        configs: &Configs,
    ) -> Result<(), AdminError> {
        let (partitions, replicas, assignments) = match placement {
            Placement::Counts { partitions, replicas } => (*partitions, *replicas, Vec::new()),
            Placement::Explicit(assignments) => (None, None, assignments.clone()),
        };
        let assignments = (0..).zip(assignments).map(|(partition_index, broker_ids)| {
            CreatableReplicaAssignment { partition_index, broker_ids }
        });
        let configs = configs.iter().map(|(name, value)| CreatableTopicConfig {
            name: name.clone(),
            value: Some(value.clone()),
        });
        let topic = CreatableTopic {
            name: name.to_owned(),
            num_partitions: partitions.unwrap_or(CLUSTER_DEFAULT.into()),
            replication_factor: replicas.unwrap_or(CLUSTER_DEFAULT),
            assignments: assignments.collect(),
            configs: configs.collect(),
        };
        let request = CreateTopicsRequest {
            topics: vec![topic],
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
            validate_only: false,
        };
        let result = only(self.write(&request).await?.topics)?;
        check(result.error_code, result.error_message)
    }

    /// Says whether there was such a topic.
    pub async fn delete_topic(&self, topic_id: TopicId) -> Result<bool, AdminError> {
        let request = DeleteTopicsRequest {
            topics: vec![DeleteTopicState { name: None, topic_id }],
            topic_names: Vec::new(),
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
        };
        let result = only(self.write(&request).await?.responses)?;
        match result.error_code {
            ErrorCode::UNKNOWN_TOPIC_ID => Ok(false),
            code => check(code, result.error_message).map(|()| true),
        }
    }

    /// Raises the number of partitions to `count`. With no `assignments` for the new ones, the
    /// controller places them.
    pub async fn grow_topic(
        &self,
        name: &str,
        count: i32,
        assignments: &[Vec<BrokerId>],
    ) -> Result<(), AdminError> {
        let assignments = (!assignments.is_empty()).then(|| {
            assignments
                .iter()
                .map(|ids| CreatePartitionsAssignment { broker_ids: ids.clone() })
                .collect()
        });
        let request = CreatePartitionsRequest {
            topics: vec![CreatePartitionsTopic { name: name.to_owned(), count, assignments }],
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
            validate_only: false,
        };
        let result = only(self.write(&request).await?.results)?;
        check(result.error_code, result.error_message)
    }
}
