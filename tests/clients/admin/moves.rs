//! Partitions move between brokers while a producer writes, and leaders are elected on request.

use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::{BrokerId, ErrorCode};

use crate::harness::requests::{ACKS_ALL, batch};
use crate::harness::{Cluster, Load, wait_until};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

fn ids(numbers: &[i32]) -> Vec<BrokerId> {
    numbers.iter().copied().map(BrokerId).collect()
}

/// Moves partition 0 of `t`, or cancels its move.
fn reassign(cluster: &Cluster, target: Option<&[i32]>) -> ErrorCode {
    let partitions = vec![ReassignablePartition { partition_index: 0, replicas: target.map(ids) }];
    let topics = vec![ReassignableTopic { name: "t".into(), partitions }];
    let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
    cluster.connect().call(&request).responses[0].partitions[0].error_code
}

/// The replicas that are being added, and those being removed.
fn listed(cluster: &Cluster) -> Option<(Vec<BrokerId>, Vec<BrokerId>)> {
    let mut topics = cluster.connect().call(&ListPartitionReassignmentsRequest::default()).topics;
    let partition = topics.pop()?.partitions.remove(0);
    Some((partition.adding_replicas, partition.removing_replicas))
}

#[track_caller]
fn wait_replicas(cluster: &Cluster, replicas: &[i32]) {
    cluster.partition_when("the end of the move", "t", 0, |it| it.replica_nodes == ids(replicas));
    cluster.wait_isr("t", 0, replicas);
}

fn has_files(cluster: &Cluster, broker: i32) -> bool {
    cluster[broker].data_dir().join("t-0").exists()
}

/// Asks for partition 0 of `t`, or for all, and returns the outcomes for `t`.
fn elect(cluster: &Cluster, election_type: i8, for_all: bool) -> Vec<ErrorCode> {
    let topic_partitions =
        (!for_all).then(|| vec![TopicPartitions { topic: "t".into(), partitions: vec![0] }]);
    let request = ElectLeadersRequest { election_type, topic_partitions, ..Default::default() };
    let results = cluster.connect().call(&request).replica_election_results;
    let of_t = results.into_iter().filter(|it| it.topic == "t").flat_map(|it| it.partition_result);
    of_t.map(|it| it.error_code).collect()
}

#[test]
fn a_partition_moves_off_its_leader_and_back_under_load() {
    let cluster = Cluster::of_three(&[]);
    cluster.create_topic_on("t", &[0, 1], &[]);
    let load = Load::start(&cluster, "t", 1);
    for (target, leaver) in [([2, 1], 0), ([0, 2], 1)] {
        assert_eq!(reassign(&cluster, Some(&target)), ErrorCode::NONE);
        wait_replicas(&cluster, &target);
        wait_until("the old replica's files to go", || !has_files(&cluster, leaver));
        load.wait_progress();
    }
    assert_eq!(listed(&cluster), None);
    load.verify(&cluster);
    cluster.wait_identical_logs("t", 0, &[0, 2]);
}

#[test]
fn a_cancelled_move_leaves_the_partition_as_it_was() {
    let mut cluster = Cluster::of_three(&[]);
    let [home, reached, absent] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[home], &["min.insync.replicas=1"]);
    let load = Load::start(&cluster, "t", 1);
    cluster[absent].stop();
    assert_eq!(reassign(&cluster, Some(&[reached, absent])), ErrorCode::NONE);
    cluster.wait_isr("t", 0, &[home, reached]);
    assert_eq!(
        listed(&cluster),
        Some((ids(&[reached.min(absent), reached.max(absent)]), ids(&[home])))
    );
    assert!(has_files(&cluster, reached));

    assert_eq!(reassign(&cluster, None), ErrorCode::NONE);
    wait_replicas(&cluster, &[home]);
    wait_until("the copy to go", || !has_files(&cluster, reached));
    assert_eq!(reassign(&cluster, None), ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);
    load.wait_progress();
    load.verify(&cluster);
}

#[test]
fn a_move_outlives_its_controller_whose_files_go_when_it_returns() {
    let mut cluster = Cluster::of_three(&[]);
    let [controller, stays, newcomer] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[controller, stays], &[]);
    let load = Load::start(&cluster, "t", 1);
    cluster[newcomer].stop();
    assert_eq!(reassign(&cluster, Some(&[newcomer, stays])), ErrorCode::NONE);
    cluster[controller].kill();
    cluster.controller();
    wait_until("the move to be listed", || {
        listed(&cluster) == Some((ids(&[newcomer]), ids(&[controller])))
    });

    cluster[newcomer].start();
    wait_replicas(&cluster, &[newcomer, stays]);
    load.wait_progress();
    assert!(has_files(&cluster, controller));
    cluster[controller].start();
    wait_until("the old replica's files to go", || !has_files(&cluster, controller));
    load.verify(&cluster);
    cluster.wait_identical_logs("t", 0, &[newcomer, stays]);
}

#[test]
fn a_broker_that_was_down_while_it_lost_and_regained_a_partition_catches_up() {
    let mut cluster = Cluster::of_three(&[]);
    let [leader, absent, _] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, absent], &[]);
    cluster[leader].connect().append("t", ACKS_ALL, &batch(&["before"]));
    cluster[absent].stop();
    assert_eq!(reassign(&cluster, Some(&[leader])), ErrorCode::NONE);
    cluster.write("t", &["meanwhile".into()]);
    assert_eq!(reassign(&cluster, Some(&[absent])), ErrorCode::NONE);

    cluster[absent].start();
    wait_replicas(&cluster, &[absent]);
    assert_eq!(cluster.read("t", 0), ["before", "meanwhile"]);
    assert!(!cluster[absent].output().contains("moved away"));
}

#[test]
fn leaders_are_elected_on_request() {
    let mut cluster = Cluster::of_three(&[]);
    let [_, first, second] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[first, second], &["min.insync.replicas=1"]);
    assert_eq!(elect(&cluster, PREFERRED, false), [ErrorCode::ELECTION_NOT_NEEDED]);
    assert_eq!(elect(&cluster, PREFERRED, true), []);
    assert_eq!(elect(&cluster, 7, false), [ErrorCode::INVALID_REQUEST]);
    cluster.write("t", &["shared".into()]);

    assert_eq!(reassign(&cluster, Some(&[second, first])), ErrorCode::NONE);
    wait_replicas(&cluster, &[second, first]);
    assert_eq!(elect(&cluster, PREFERRED, true), [ErrorCode::NONE]);
    cluster.partition_when("the preferred leader", "t", 0, |it| it.leader_id == BrokerId(second));

    cluster[first].stop();
    cluster.wait_isr("t", 0, &[second]);
    cluster.write("t", &["lost".into()]);
    cluster[second].stop();
    assert_eq!(elect(&cluster, UNCLEAN, false), [ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE]);
    cluster[first].start();
    assert_eq!(elect(&cluster, UNCLEAN, false), [ErrorCode::NONE]);
    assert_eq!(cluster.read("t", 0), ["shared"]);
}
