//! One of two brokers has shut down.

use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::messages::metadata::MetadataRequest;

use super::cluster::{PREFERRED, UNCLEAN, elect, list_moves, reassign};
use super::metadata::describe_partitions;
use super::prelude::*;
use super::topics::grow;
use crate::drive::batches::plain;

pub fn all() -> Vec<Scenario> {
    vec![Scenario::of::<MetadataRequest>("outage", outage).newest().at(Stage::Last)]
}

fn outage(probe: &mut Probe) -> Result<()> {
    let lost = &probe.placed_topic("lost", &[&[1]], &[])?;
    let taken = &probe.placed_topic("taken", &[&[1, 0]], &[])?;
    let strict = &probe.placed_topic("strict", &[&[0, 1]], &[("min.insync.replicas", "2")])?;
    probe.append(strict, 0, &plain(2))?;
    probe.settle()?;
    probe.cluster.stop_broker()?;
    probe.until("the broker to be gone", &metadata(&[]), |response| response.brokers.len() == 1)?;
    probe.settle()?;

    let names = [&*lost.name, &taken.name, &strict.name];
    probe.check_every_version("metadata", &metadata(&names));
    probe.check("partitions", &describe_partitions(&names));
    let request = DescribeClusterRequest { include_fenced_brokers: true, ..default() };
    probe.check_every_version("the cluster with its fenced brokers", &request);
    probe.check("the cluster", &DescribeClusterRequest::default());

    let one = || plain(1).to_bytes();
    probe.check_every_version("writing", &produce(&[(lost, 0, one()), (strict, 0, one())]));
    probe.check("writing with acks 1", &with(produce(&[(strict, 0, one())]), |it| it.acks = 1));
    probe.check_every_version("reading", &fetch(&[(lost, 0, 0), (strict, 0, 0)]));
    probe.check("reading above the high watermark", &fetch(&[(strict, 0, 3)]));
    probe.check("listing offsets", &list_offsets(&[(lost, 0, LATEST), (strict, 0, LATEST)]));
    probe.check(
        "deleting above the high watermark",
        &delete_records(&[(lost, 0, 0), (strict, 0, 3)]),
    );
    probe.check("deleting without the follower", &delete_records(&[(strict, 0, 1)]));

    for kind in [PREFERRED, UNCLEAN] {
        let request = elect(kind, &[(lost, 0, ()), (taken, 0, ())]);
        probe.check_every_version(&format!("an election of type {kind}"), &request);
        let request = ElectLeadersRequest { topic_partitions: None, ..request };
        probe.check(&format!("every election of type {kind}"), &request);
    }
    placing(probe)?;
    moves_that_wait(probe)?;
    super::removal::unregistering(probe)
}

fn placing(probe: &mut Probe) -> Result<()> {
    let [half, none, counted] = ["half", "none", "counted"].map(|name| probe.name(name));
    probe.check("a topic partly on that broker", &create_topics([placed_topic(&half, &[&[1, 0]])]));
    probe.check("a topic only on that broker", &create_topics([placed_topic(&none, &[&[1]])]));
    probe.check("a topic that needs that broker", &create_topics([new_topic(&counted, 1, 2)]));
    probe.check("a partition that needs that broker", &grow(&half, 2, None));
    probe.settle()?;
    probe.check("what came of them", &metadata(&[&half, &none, &counted]));
    Ok(())
}

fn moves_that_wait(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("moving", 2)?;
    for (case, first, second) in [
        ("two moves", Some(&[1][..]), Some(&[1, 0][..])),
        ("changing them", Some(&[0, 1]), Some(&[1])),
        ("cancelling one, and turning one back", None, Some(&[0])),
    ] {
        probe.check(case, &reassign(&[(topic, 0, first), (topic, 1, second)]));
        probe.settle()?;
        probe.check(&format!("the partitions after {case}"), &describe_partitions(&[&topic.name]));
        probe.check(
            &format!("the moves after {case}"),
            &ListPartitionReassignmentsRequest::default(),
        );
        probe.check(
            &format!("one move after {case}"),
            &list_moves(&[(topic, 1, ()), (topic, 9, ())]),
        );
    }
    Ok(())
}
