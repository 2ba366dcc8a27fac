//! Describing and changing the cluster, its topics and its settings.

mod cluster;
mod configs;
mod controller;
mod metadata;
mod topics;
mod versions;

pub(super) use versions::{is_too_new, refuse_version};

super::table::apis! {
    metadata::MetadataRequest => metadata::metadata,
    api_versions::ApiVersionsRequest => versions::api_versions,
    create_topics::CreateTopicsRequest => topics::create_topics,
    delete_topics::DeleteTopicsRequest => topics::delete_topics,
    describe_configs::DescribeConfigsRequest => configs::describe_configs,
    create_partitions::CreatePartitionsRequest => topics::create_partitions,
    incremental_alter_configs::IncrementalAlterConfigsRequest => configs::alter_configs,
    describe_cluster::DescribeClusterRequest => cluster::describe_cluster,
}
