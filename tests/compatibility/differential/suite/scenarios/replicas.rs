//! Two brokers: asking the wrong one, reading from a follower, and moving leaders and replicas.

use klamm_wire::messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_delete::*;

use super::cluster::{PREFERRED, elect, list_moves, reassign};
use super::logs::{choose, directory, epoch_ends};
use super::members::{Classic, Consumer, describe_classic, describe_consumers};
use super::metadata::describe_partitions;
use super::prelude::*;
use super::topics::grow;
use crate::drive::batches::{plain, timed, yesterday};

pub fn all() -> Vec<Scenario> {
    let once = |name, play| Scenario::of::<FetchRequest>(name, play).newest().at(Stage::TwoBrokers);
    vec![
        once("replicas: not the leader", not_the_leader),
        once("replicas: not the coordinator", not_the_coordinator),
        once("replicas: reading from a follower", reading_from_a_follower),
        once("replicas: a new leader", new_leader),
        Scenario::of::<AlterPartitionReassignmentsRequest>("replicas: moving", moving)
            .at(Stage::TwoBrokers),
    ]
}

fn not_the_leader(probe: &mut Probe) -> Result<()> {
    let (followed, absent) =
        (&probe.placed_topic("followed", &[&[0, 1]], &[])?, &probe.topic("absent", 1)?);
    probe.settle()?;
    probe.talk_to(1);
    let one = || plain(1).to_bytes();
    let request = produce(&[(followed, 0, one()), (absent, 0, one())]);
    probe.check_every_version("writing", &request);
    probe.check_unanswered("writing with acks 0", &with(request, |it| it.acks = 0))?;
    probe.check_every_version("reading", &fetch(&[(followed, 0, 0), (absent, 0, 0)]));
    let request = list_offsets(&[(followed, 0, LATEST), (absent, 0, LATEST)]);
    probe.check_every_version("listing offsets", &request);
    probe.check("listing offsets to debug", &with(request, |it| it.replica_id.0 = -2));
    probe.check_every_version(
        "an epoch's end",
        &epoch_ends(&[(followed, 0, (0, 0)), (absent, 0, (0, 0))]),
    );
    probe.check_every_version(
        "deleting records",
        &delete_records(&[(followed, 0, 0), (absent, 0, 0)]),
    );
    let topics = [followed, absent]
        .map(|it| TopicRequest { name: it.name.clone(), partition_indexes: vec![0] });
    probe.check("describing producers", &DescribeProducersRequest { topics: topics.into() });
    let request = choose(&directory(probe)?, &[(followed, 0, ()), (absent, 0, ())]);
    probe.check_every_version("choosing a directory", &request);
    probe.check_every_version("metadata", &metadata(&[&followed.name]));
    probe.check_every_version("the cluster", &DescribeClusterRequest::default());
    probe.check("the other broker's configs", &describe_configs(BROKER, "0", Some(&["node.id"])));
    let request = change_configs(BROKER, "0", &[("log.retention.ms", DELETE, None)]);
    probe.check("changing the other broker's configs", &request);
    let uneven = placed_topic(&probe.name("uneven"), &[&[0, 1], &[0]]);
    probe.check("partitions of different sizes", &create_topics([uneven]));
    probe.check("growing by a partition of another size", &grow(&followed.name, 2, Some(&[&[0]])));
    Ok(())
}

fn not_the_coordinator(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 1)?, &probe.unknown_topic());
    let group = &probe.name("group");
    probe.settle()?;
    probe.talk_to(1);
    let member = Classic::new("alice", group, &[]).stranger().in_generation(1);
    probe.check_every_version("finding it", &find_coordinator(0, &[group]));
    probe.check_every_version("joining", &member.join());
    probe.check_every_version("syncing", &member.sync(&[]));
    probe.check_every_version("a heartbeat", &member.heartbeat());
    probe.check_every_version("leaving", &member.leave());
    probe.check_every_version("a consumer's heartbeat", &Consumer::new("bob", group).join(&[]));
    probe.check_every_version("committing", &commit(group, &[(topic, 0, 1), (unknown, 0, 1)]));
    probe.check_every_version("fetching offsets", &fetch_offsets(group, Some(&[(topic, &[0])])));
    probe.check_every_version("describing", &describe_classic(&[group]));
    probe.check_every_version("describing consumers", &describe_consumers(&[group]));
    probe.check_every_version("listing", &ListGroupsRequest::default());
    probe.check_every_version("deleting", &DeleteGroupsRequest { groups_names: strings(&[group]) });
    let topics =
        vec![OffsetDeleteRequestTopic { name: topic.name.clone(), partitions: vec![default()] }];
    probe.check("deleting offsets", &OffsetDeleteRequest { group_id: group.clone(), topics });
    Ok(())
}

fn reading_from_a_follower(probe: &mut Probe) -> Result<()> {
    let topic = &probe.placed_topic("topic", &[&[0, 1]], &[])?;
    probe.settle()?;
    probe.append(topic, 0, &plain(3))?;
    let from =
        |rack: &str, offset| FetchRequest { rack_id: rack.into(), ..fetch(&[(topic, 0, offset)]) };
    probe.check_every_version("the follower's rack", &from("rack-1", 0));
    probe.check("the leader's rack", &from("rack-0", 0));
    probe.check("the follower's rack, past the end", &from("rack-1", 9));
    let waiting = FetchRequest { max_wait_ms: 600_000, min_bytes: 1, ..from("rack-1", 3) };
    probe.check("the follower's rack, with a wait", &waiting);
    probe.talk_to(1);
    probe.until("the follower to learn the high watermark", &from("rack-1", 0), |response| {
        response.responses[0].partitions[0].high_watermark == Offset(3)
    })?;
    probe.check_every_version("at the follower", &from("rack-1", 1));
    probe.check("at the follower, from the leader's rack", &from("rack-0", 0));
    probe.check("at the follower, past the end", &from("rack-1", 9));
    probe.check("at the follower, past the end, without a rack", &from("", 9));
    probe.talk_to(0);
    probe.check("deleting records on both", &delete_records(&[(topic, 0, 2)]));
    probe.talk_to(1);
    probe.check("at the follower, before the start", &from("rack-1", 1));
    Ok(())
}

fn new_leader(probe: &mut Probe) -> Result<()> {
    let topic = &probe.placed_topic("topic", &[&[0, 1]], &[])?;
    probe.append(topic, 0, &timed(&[0, 1, 2]))?;
    probe.check("preferring the follower", &reassign(&[(topic, 0, Some(&[1, 0]))]));
    probe.settle()?;
    probe.check("before the election", &describe_partitions(&[&topic.name]));
    probe.check("the election", &elect(PREFERRED, &[(topic, 0, ())]));
    probe.settle()?;
    probe.await_leader(topic, 0, 1)?;
    let epoch = probe.check("after the election", &metadata(&[&topic.name])).topics[0].partitions
        [0]
    .leader_epoch;
    probe.check("writing to the old leader", &produce(&[(topic, 0, plain(1).to_bytes())]));

    probe.talk_to(1);
    probe.check("the end of a new epoch without records", &list_offsets(&[(topic, 0, LATEST)]));
    probe.append(topic, 0, &timed(&[10, 11]))?;
    for (case, current) in
        [("a stale epoch", 0), ("the current epoch", epoch.0), ("a future epoch", 9)]
    {
        let request = with(fetch(&[(topic, 0, 0)]), |it| {
            it.topics[0].partitions[0].current_leader_epoch.0 = current
        });
        probe.check_every_version(&format!("reading in {case}"), &request);
        let request = with(list_offsets(&[(topic, 0, LATEST)]), |it| {
            it.topics[0].partitions[0].current_leader_epoch.0 = current
        });
        probe.check_every_version(&format!("listing in {case}"), &request);
        probe.check_every_version(
            &format!("an epoch's end in {case}"),
            &epoch_ends(&[(topic, 0, (current, 0))]),
        );
    }
    for (case, timestamp) in
        [("the start", EARLIEST), ("the newest", MAX_TIMESTAMP), ("an old record", yesterday() + 1)]
    {
        probe.check(&format!("the epoch of {case}"), &list_offsets(&[(topic, 0, timestamp)]));
    }
    let request =
        with(fetch(&[(topic, 0, 4)]), |it| it.topics[0].partitions[0].last_fetched_epoch.0 = 0);
    probe.check_every_version("a log that has diverged", &request);
    probe.call(&delete_records(&[(topic, 0, 4)]))?;
    probe.check("the end of a deleted epoch", &epoch_ends(&[(topic, 0, (-1, 0))]));
    probe.check("the epoch of a later start", &list_offsets(&[(topic, 0, EARLIEST)]));
    let request = produce(&[(topic, 0, batches::sequenced(1, 0, 5, 1).to_bytes())]);
    probe.check("a gap at a new leader", &request);
    Ok(())
}

fn moving(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?;
    probe.append(topic, 0, &plain(3))?;
    let request = with(reassign(&[(topic, 0, Some(&[0, 1]))]), |it| {
        it.allow_replication_factor_change = false
    });
    if probe.version() >= 1 {
        probe.check("a forbidden change of size", &request);
    }
    for (case, replicas) in [("moving", &[1][..]), ("growing", &[0, 1]), ("shrinking", &[0])] {
        probe.check(case, &reassign(&[(topic, 0, Some(replicas))]));
        probe.settle()?;
        probe.until("the move to end", &list_moves(&[(topic, 0, ())]), |response| {
            response.topics.is_empty()
        })?;
        probe.settle()?;
        probe.check(&format!("after {case}"), &describe_partitions(&[&topic.name]));
        probe.check(&format!("the first broker after {case}"), &epoch_ends(&[(topic, 0, (-1, 0))]));
    }
    Ok(())
}
