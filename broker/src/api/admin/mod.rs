//! Describing and changing the cluster, its topics and its settings.

mod cluster;
mod configs;
mod elections;
mod features;
mod find_coordinator;
mod log_dirs;
mod metadata;
mod reassignments;
mod topic_partitions;
mod topics;
mod unregister;
mod versions;

pub(super) use versions::{is_too_new, refuse_version};

super::table::apis! {
    metadata::MetadataRequest => metadata::metadata,
    find_coordinator::FindCoordinatorRequest => find_coordinator::find_coordinator,
    api_versions::ApiVersionsRequest => versions::api_versions,
    create_topics::CreateTopicsRequest => topics::create_topics,
    delete_topics::DeleteTopicsRequest => topics::delete_topics,
    describe_configs::DescribeConfigsRequest => configs::describe_configs,
    alter_configs::AlterConfigsRequest => configs::replace,
    alter_replica_log_dirs::AlterReplicaLogDirsRequest => log_dirs::confirm_log_dirs,
    describe_log_dirs::DescribeLogDirsRequest => log_dirs::describe_log_dirs,
    create_partitions::CreatePartitionsRequest => topics::create_partitions,
    elect_leaders::ElectLeadersRequest => elections::elect_leaders,
    incremental_alter_configs::IncrementalAlterConfigsRequest => configs::alter_incrementally,
    alter_partition_reassignments::AlterPartitionReassignmentsRequest => reassignments::alter,
    list_partition_reassignments::ListPartitionReassignmentsRequest => reassignments::list,
    update_features::UpdateFeaturesRequest => features::update_features,
    describe_cluster::DescribeClusterRequest => cluster::describe_cluster,
    unregister_broker::UnregisterBrokerRequest => unregister::unregister_broker,
    list_config_resources::ListConfigResourcesRequest => configs::list_resources,
    describe_topic_partitions::DescribeTopicPartitionsRequest => topic_partitions::describe_topic_partitions,
}
