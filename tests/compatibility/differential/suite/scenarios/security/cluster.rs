//! Rights to the cluster, and to settings.

use klamm_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResource};
use klamm_wire::messages::alter_replica_log_dirs::*;
use klamm_wire::messages::create_acls::CreateAclsRequest;
use klamm_wire::messages::delete_acls::DeleteAclsRequest;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;
use klamm_wire::messages::list_partition_reassignments::*;
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use super::rights::*;
use super::{credentials, quotas};
use crate::scenarios::cluster::reassign;
use crate::scenarios::prelude::*;

pub fn settings(probe: &mut Probe) -> Result<()> {
    let [open, closed, unknown, hidden] = &topics(probe)?.map(|it| it.name);
    for (case, kind, name, key, value) in [
        ("an open topic", TOPIC, open.as_str(), "retention.ms", "1000"),
        ("a closed topic", TOPIC, closed, "retention.ms", "1000"),
        ("an unknown topic", TOPIC, unknown, "retention.ms", "1000"),
        ("a closed, unknown topic", TOPIC, hidden, "retention.ms", "1000"),
        ("an open group", GROUP, open, "consumer.heartbeat.interval.ms", "7000"),
        ("a closed group", GROUP, closed, "consumer.heartbeat.interval.ms", "7000"),
        ("a broker", BROKER, "0", "message.max.bytes", "2000000"),
        ("a logger", BROKER_LOGGER, "0", "no.such.logger", "WARN"),
    ] {
        ask_everyone(probe, case, &describe_configs(kind, name, Some(&[key])));
        let change = change_configs(kind, name, &[(key, SET, Some(value))]);
        ask_everyone(probe, case, &with(change, |it| it.validate_only = true));
        let resource =
            AlterConfigsResource { resource_type: kind, resource_name: name.into(), ..default() };
        if kind != BROKER_LOGGER {
            ask_everyone(
                probe,
                case,
                &AlterConfigsRequest { resources: vec![resource], validate_only: true },
            );
        }
    }
    ask_everyone(probe, "of brokers", &ListConfigResourcesRequest { resource_types: vec![BROKER] });
    Ok(())
}

pub fn administering(probe: &mut Probe) -> Result<()> {
    open_up(probe)?;
    let topic = &probe.topic("open", 1)?;
    let name = || topic.name.clone();
    let described =
        DescribeClusterRequest { include_cluster_authorized_operations: true, ..default() };
    ask_everyone(probe, "with operations", &described);
    ask_everyone(probe, "of no topic", &DescribeLogDirsRequest { topics: Some(Vec::new()) });
    let topics = vec![AlterReplicaLogDirTopic { name: name(), partitions: vec![0] }];
    let dirs = vec![AlterReplicaLogDir { path: "/nowhere".into(), topics }];
    ask_everyone(probe, "to nowhere", &AlterReplicaLogDirsRequest { dirs });
    let topic_partitions = Some(vec![TopicPartitions { topic: name(), partitions: vec![0] }]);
    ask_everyone(probe, "of one", &ElectLeadersRequest { topic_partitions, ..default() });
    ask_everyone(probe, "cancelling", &reassign(&[(topic, 0, None)]));
    let topics =
        Some(vec![ListPartitionReassignmentsTopics { name: name(), partition_indexes: vec![0] }]);
    ask_everyone(probe, "of one", &ListPartitionReassignmentsRequest { topics, ..default() });
    ask_everyone(probe, "an unknown one", &UnregisterBrokerRequest { broker_id: BrokerId(7) });
    let feature_updates =
        vec![FeatureUpdateKey { feature: "no.such".into(), max_version_level: 1, ..default() }];
    ask_everyone(probe, "an unknown one", &UpdateFeaturesRequest { feature_updates, ..default() });
    ask_everyone(probe, "of the broker", &api_versions());
    Ok(())
}

pub fn managing_access(probe: &mut Probe) -> Result<()> {
    open_up(probe)?;
    let user = &probe.name("user");
    let acl = allow(user, "Read", (ON_TOPIC, LITERAL, &probe.name("open")));
    grant(probe, std::slice::from_ref(&acl))?;
    ask_everyone(probe, "of a user", &describe(all_of(user)));
    ask_everyone(probe, "one", &CreateAclsRequest { creations: vec![acl] });
    ask_everyone(probe, "of a user", &DeleteAclsRequest { filters: vec![all_of(user)] });
    ask_everyone(probe, "of a user", &quotas::describe(&[(quotas::USER, 0, Some(user))], true));
    let quota = quotas::alter(&[(quotas::USER, Some(user))], &[(quotas::PRODUCE, Some(1e9))]);
    ask_everyone(probe, "validating", &with(quota, |it| it.validate_only = true));
    ask_everyone(probe, "of a user", &credentials::describe(Some(&[user])));
    ask_everyone(probe, "deleting", &credentials::alter(&[(user, 1)], &[]));
    Ok(())
}
