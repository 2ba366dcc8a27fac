//! The cluster and its features, and the elections and reassignments that one broker refuses.

use klamm_wire::messages::alter_partition_reassignments::*;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use klamm_wire::messages::list_partition_reassignments::*;
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use super::prelude::*;

pub const PREFERRED: i8 = 0;
pub const UNCLEAN: i8 = 1;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<DescribeClusterRequest>("cluster: describing", describing),
        Scenario::of::<UpdateFeaturesRequest>("cluster: features", features),
        Scenario::of::<ElectLeadersRequest>("cluster: elections", elections),
        Scenario::of::<AlterPartitionReassignmentsRequest>("cluster: reassignments", reassignments),
    ]
}

pub fn elect(election_type: i8, rows: &[(&Topic, i32, ())]) -> ElectLeadersRequest {
    let topics = by_topic(
        rows,
        |index, ()| index,
        |topic, partitions| TopicPartitions { topic: topic.name, partitions },
    );
    ElectLeadersRequest { election_type, topic_partitions: Some(topics), timeout_ms: TIMEOUT_MS }
}

/// No replicas cancel a move.
pub fn reassign(rows: &[(&Topic, i32, Option<&[i32]>)]) -> AlterPartitionReassignmentsRequest {
    let topics = by_topic(
        rows,
        |partition_index, replicas| ReassignablePartition {
            partition_index,
            replicas: replicas.map(brokers),
        },
        |topic, partitions| ReassignableTopic { name: topic.name, partitions },
    );
    AlterPartitionReassignmentsRequest { topics, ..default() }
}

pub fn list_moves(rows: &[(&Topic, i32, ())]) -> ListPartitionReassignmentsRequest {
    let topics = by_topic(
        rows,
        |index, ()| index,
        |topic, partition_indexes| ListPartitionReassignmentsTopics {
            name: topic.name,
            partition_indexes,
        },
    );
    ListPartitionReassignmentsRequest { topics: Some(topics), ..default() }
}

fn describing(probe: &mut Probe) -> Result<()> {
    probe.check("the brokers", &DescribeClusterRequest::default());
    let request =
        DescribeClusterRequest { include_cluster_authorized_operations: true, ..default() };
    probe.check("authorized operations", &request);
    for endpoint_type in [0, 2, 9] {
        let request = DescribeClusterRequest { endpoint_type, ..default() };
        probe.check(&format!("endpoint type {endpoint_type}"), &request);
    }
    Ok(())
}

fn features(probe: &mut Probe) -> Result<()> {
    let update = |updates: &[(&str, i16, i8)]| {
        let key =
            |&(feature, max_version_level, upgrade_type): &(&str, i16, i8)| FeatureUpdateKey {
                feature: feature.into(),
                max_version_level,
                allow_downgrade: upgrade_type > 1,
                upgrade_type,
            };
        UpdateFeaturesRequest { feature_updates: updates.iter().map(key).collect(), ..default() }
    };
    let (upgrade, downgrade, group) = (1, 2, "group.version");
    for (case, updates) in [
        ("no updates", &[][..]),
        ("the level in force", &[(group, 1, upgrade)]),
        ("an unsupported level", &[(group, 99, upgrade)]),
        ("a negative level", &[(group, -1, downgrade)]),
        ("a lower level as an upgrade", &[(group, 0, upgrade)]),
        ("an unknown kind of update", &[(group, 1, 0)]),
        ("an unknown feature", &[("no.such", 1, upgrade)]),
        ("switching an unknown feature off", &[("no.such", 0, downgrade)]),
        ("a feature without a name", &[("", 1, upgrade)]),
        ("a feature twice", &[(group, 1, upgrade), (group, 1, upgrade)]),
        ("a good update and a bad one", &[(group, 1, upgrade), ("no.such", 1, upgrade)]),
    ] {
        probe.check(case, &update(updates));
    }
    if probe.version() >= 1 {
        let request = with(update(&[(group, 0, downgrade)]), |it| it.validate_only = true);
        probe.check("validating a downgrade", &request);
    }
    Ok(())
}

fn elections(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    for kind in [PREFERRED, UNCLEAN, 9] {
        for (case, rows) in [
            ("leaders that are in place", &[(topic, 0, ()), (topic, 1, ())][..]),
            ("unknown partitions", &[(topic, 2, ()), (topic, -1, ())]),
            ("unknown and invalid topics", &[(unknown, 0, ()), (&Topic::invalid(), 0, ())]),
            ("repeats", &[(topic, 0, ()), (topic, 0, ()), (unknown, 0, ()), (topic, 1, ())]),
            ("no topics", &[]),
        ] {
            probe.check(&format!("type {kind}: {case}"), &elect(kind, rows));
        }
        let request = ElectLeadersRequest { topic_partitions: None, ..elect(kind, &[]) };
        probe.check(&format!("type {kind}: everything"), &request);
    }
    Ok(())
}

fn reassignments(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    let here = Some(&[0][..]);
    for (case, rows) in [
        ("to where it is", &[(topic, 0, here)][..]),
        ("to an unknown broker", &[(topic, 0, Some(&[7]))]),
        ("to a negative broker", &[(topic, 0, Some(&[-1]))]),
        ("to a broker twice", &[(topic, 0, Some(&[0, 0]))]),
        ("to no broker", &[(topic, 0, Some(&[]))]),
        ("cancelling no move", &[(topic, 0, None)]),
        ("unknown partitions", &[(topic, 2, here), (topic, -1, None)]),
        ("unknown and invalid topics", &[(unknown, 0, here), (&Topic::invalid(), 0, None)]),
        ("repeats", &[(topic, 0, here), (topic, 0, here), (unknown, 0, here), (topic, 1, here)]),
        ("no topics", &[]),
    ] {
        probe.check(case, &reassign(rows));
    }
    probe.check("listing a topic", &list_moves(&[(topic, 0, ()), (topic, 9, ())]));
    probe.check("listing an unknown topic", &list_moves(&[(unknown, 0, ())]));
    probe.check("listing no topics", &list_moves(&[]));
    probe.check("listing everything", &ListPartitionReassignmentsRequest::default());
    Ok(())
}
