//! What spares the members of a classic group from stopping: static membership, and cooperative
//! rebalancing.

use super::*;

const COOPERATIVE: &str = "partition.assignment.strategy=cooperative-sticky";

fn rebalances(cluster: &Cluster) -> usize {
    cluster[0].output().matches("rebalancing").count()
}

#[test]
fn a_static_member_restarts_without_a_rebalance() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 4, &[]);
    let join = |instance| Member::join(&cluster, &[&format!("group.instance.id={instance}")]);
    let (mut first, mut second) = (join("first"), join("second"));
    wait_until("an even split", || [first.poll(), second.poll()] == [2, 2]);
    let before = (rebalances(&cluster), second.partitions());
    assert!(before.0 > 0);

    drop(second);
    let mut second = join("second");
    wait_until("its partitions", || [first.poll(), second.poll()] == [2, 2]);
    assert_eq!((rebalances(&cluster), second.partitions()), before);
}

#[test]
fn a_cooperative_member_never_lets_go_of_the_partitions_that_it_keeps() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 4, &[]);
    write_to_each(&cluster, 4, &["before".into()]);
    let mut first = Member::join(&cluster, &[COOPERATIVE]);
    assert_eq!(first.take(4), ["before"; 4]);

    // Nothing is committed, so a partition that is assigned anew starts over.
    let mut second = Member::join(&cluster, &[COOPERATIVE]);
    wait_until("an even split", || [first.poll(), second.poll()] == [2, 2]);
    assert_eq!(second.take(2), ["before"; 2]);
    write_to_each(&cluster, 4, &["after".into()]);
    assert_eq!(first.take(2), ["after"; 2]);
}
