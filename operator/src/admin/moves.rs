//! Admin calls that move partitions, and that take brokers out of service.

use std::collections::BTreeMap;

use klamm_metadata::Host;
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsTopics,
};
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_wire::{BrokerId, ErrorCode};

use super::{Admin, AdminError, BROKER_WRITE_TIMEOUT_MS, WRITE_TIMEOUT, check, only};

/// Where a partition is to go.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    /// With the preferred leader first.
    pub replicas: Vec<BrokerId>,
}

/// A move under way.
#[derive(Clone, Debug, PartialEq)]
pub struct Moving {
    pub target: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

/// What one broker has on its volume.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub free_bytes: Option<u64>,
    /// By topic and partition.
    pub replica_bytes: BTreeMap<String, BTreeMap<i32, u64>>,
}

impl Admin<'_> {
    /// Those of the first `count` brokers that are registered.
    pub async fn hosts(&self, count: i32) -> Result<Vec<Host>, AdminError> {
        let request = DescribeClusterRequest { include_fenced_brokers: true, ..Default::default() };
        let response = self.read(self.contact, &request).await?;
        check(response.error_code, response.error_message)?;
        let staying = response.brokers.into_iter().filter(|broker| broker.broker_id.0 < count);
        Ok(staying.map(|broker| Host { id: broker.broker_id, rack: broker.rack }).collect())
    }

    /// The moves under way, by topic and partition: all, or those `of_topic`, which has so many
    /// partitions.
    pub async fn moves(
        &self,
        of_topic: Option<(&str, i32)>,
    ) -> Result<BTreeMap<(String, i32), Moving>, AdminError> {
        let topics = of_topic.map(|(name, partitions)| {
            let partition_indexes = (0..partitions).collect();
            vec![ListPartitionReassignmentsTopics { name: name.to_owned(), partition_indexes }]
        });
        let request = ListPartitionReassignmentsRequest { topics, ..Default::default() };
        let response = self.read(self.contact, &request).await?;
        check(response.error_code, response.error_message)?;
        let mut moves = BTreeMap::new();
        for listed in response.topics {
            for partition in listed.partitions {
                let (mut target, removing) = (partition.replicas, partition.removing_replicas);
                target.retain(|id| !removing.contains(id));
                let moving = Moving { target, adding: partition.adding_replicas, removing };
                moves.insert((listed.name.clone(), partition.partition_index), moving);
            }
        }
        Ok(moves)
    }

    /// Starts all that it can, in place of any that are under way, and names the first refused.
    /// The brokers throttle what they copy by `replica.move.throttled.rate`.
    pub async fn start_moves(&self, moves: &[Move]) -> Result<(), AdminError> {
        let partition = |it: &Move| ReassignablePartition {
            partition_index: it.partition,
            replicas: Some(it.replicas.clone()),
        };
        let topics = moves.chunk_by(|left, right| left.topic == right.topic).map(|moves| {
            let partitions = moves.iter().map(partition).collect();
            ReassignableTopic { name: moves[0].topic.clone(), partitions }
        });
        let request = AlterPartitionReassignmentsRequest {
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
            allow_replication_factor_change: true,
            topics: topics.collect(),
        };
        let response = self.write(&request).await?;
        check(response.error_code, response.error_message)?;
        for topic in response.responses {
            for outcome in topic.partitions {
                let (name, index) = (&topic.name, outcome.partition_index);
                let cause = outcome.error_message.map(|cause| format!("{name}-{index}: {cause}"));
                check(outcome.error_code, cause)?;
            }
        }
        Ok(())
    }

    pub async fn disk(&self, broker: BrokerId) -> Result<Disk, AdminError> {
        let response = self.read(broker, &DescribeLogDirsRequest { topics: None }).await?;
        check(response.error_code, None)?;
        // The operator gives each broker one directory.
        let directory = only(response.results)?;
        check(directory.error_code, Some(directory.log_dir))?;
        let topics = directory.topics.into_iter().map(|topic| {
            let sizes = topic.partitions.iter();
            let sizes =
                sizes.map(|it| (it.partition_index, it.partition_size.try_into().unwrap_or(0)));
            (topic.name, sizes.collect())
        });
        Ok(Disk {
            free_bytes: directory.usable_bytes.try_into().ok(),
            replica_bytes: topics.collect(),
        })
    }

    /// Succeeds only for a broker that holds nothing. One that is running then stops.
    pub async fn unregister(&self, broker: BrokerId) -> Result<(), AdminError> {
        // The lowest id is the one that is sure to stay.
        let pod = self.pods.iter().find(|pod| pod.is_ready()).ok_or(AdminError::NoBroker)?;
        let request = UnregisterBrokerRequest { broker_id: broker };
        let response =
            self.connections.call((pod, &self.dialer), None, &request, WRITE_TIMEOUT).await?;
        match response.error_code {
            ErrorCode::BROKER_ID_NOT_REGISTERED => Ok(()),
            code => check(code, response.error_message),
        }
    }
}
