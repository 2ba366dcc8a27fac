//! Requests about the cluster.

use klamm_wire::BrokerId;
use klamm_wire::messages::alter_partition_reassignments::*;
use klamm_wire::messages::alter_replica_log_dirs::*;
use klamm_wire::messages::control::*;
use klamm_wire::messages::describe_backlogs::DescribeBacklogsRequest;
use klamm_wire::messages::describe_cluster::*;
use klamm_wire::messages::describe_log_dirs::*;
use klamm_wire::messages::elect_leaders::*;
use klamm_wire::messages::list_config_resources::*;
use klamm_wire::messages::list_partition_reassignments::*;
use klamm_wire::messages::unregister_broker::*;
use klamm_wire::messages::update_features::*;

use super::*;

pub fn rows() -> Vec<Row> {
    vec![
        row(api_versions(), Harmless),
        reading(DescribeClusterRequest::default(), Harmless),
        reading(ListConfigResourcesRequest::default(), CLUSTER),
        row(DescribeLogDirsRequest { topics: None }, CLUSTER),
        row(
            AlterReplicaLogDirsRequest {
                dirs: vec![AlterReplicaLogDir {
                    path: "data".into(),
                    topics: vec![AlterReplicaLogDirTopic { name: name(), partitions: one() }],
                }],
            },
            CLUSTER,
        ),
        row(ElectLeadersRequest::default(), CLUSTER),
        row(
            AlterPartitionReassignmentsRequest {
                topics: vec![ReassignableTopic { name: name(), partitions: one() }],
                ..default()
            },
            CLUSTER,
        ),
        reading(ListPartitionReassignmentsRequest::default(), CLUSTER),
        row(UpdateFeaturesRequest::default(), CLUSTER),
        row(UnregisterBrokerRequest { broker_id: BrokerId(0) }, CLUSTER),
        row(ControlRequest::default(), Closed),
        row(DescribeBacklogsRequest::default(), CLUSTER),
    ]
}
