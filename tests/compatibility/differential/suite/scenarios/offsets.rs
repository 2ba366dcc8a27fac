//! Committing, fetching and deleting groups' offsets.

use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::offset_delete::*;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;

use super::classic_groups::impostors;
use super::members::{Classic, Consumer, await_state, describe_classic};
use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<OffsetCommitRequest>("offsets: committing", committing),
        Scenario::of::<OffsetCommitRequest>("offsets: who may commit", who_may_commit),
        Scenario::of::<OffsetFetchRequest>("offsets: fetching", fetching),
        Scenario::of::<OffsetDeleteRequest>("offsets: deleting", deleting),
    ]
}

fn committing(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    let group = &probe.name("group");
    probe.check("only an unknown topic", &commit(group, &[(unknown, 0, 1)]));
    probe.check("no topics", &commit(group, &[]));
    probe.check("what those left", &describe_classic(&[group]));
    let one = |offset| commit(group, &[(topic, 0, offset)]);
    let noted =
        |metadata| with(one(3), |it| it.topics[0].partitions[0].committed_metadata = metadata);
    for (case, request) in [
        ("two partitions", commit(group, &[(topic, 1, 5), (topic, 0, 7)])),
        ("a negative offset", one(-5)),
        ("an epoch", with(one(2), |it| it.topics[0].partitions[0].committed_leader_epoch.0 = 9)),
        ("a retention time", OffsetCommitRequest { retention_time_ms: 3_600_000, ..one(2) }),
        ("null metadata", noted(None)),
        ("too much metadata", noted(Some("x".repeat(4097)))),
        ("metadata that is long only in bytes", noted(Some("é".repeat(2049)))),
        ("metadata", noted(Some("note".into()))),
        ("unknown partitions", commit(group, &[(topic, 0, 4), (topic, 2, 1), (topic, -1, 1)])),
        ("an invalid topic", commit(group, &[(topic, 0, 4), (&Topic::invalid(), 0, 1)])),
        ("repeats", commit(group, &[(topic, 0, 8), (topic, 0, 6), (unknown, 0, 1), (topic, 1, 9)])),
        ("no partitions", with(one(1), |it| it.topics[0].partitions.clear())),
    ] {
        probe.check(case, &request);
        probe.check(&format!("after {case}"), &fetch_offsets(group, None));
    }
    probe.check("the group that commits made", &describe_classic(&[group]));
    probe.check("a member of that group", &with(one(1), |it| it.member_id = "stranger".into()));
    probe.check(
        "a generation of that group",
        &with(one(1), |it| it.generation_id_or_member_epoch = 0),
    );
    Ok(())
}

fn who_may_commit(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (&probe.known_topic("topic", 1)?, &probe.name("classic"));
    let by = |group: &str, member: &str, generation_id_or_member_epoch| OffsetCommitRequest {
        member_id: member.into(),
        generation_id_or_member_epoch,
        ..commit(group, &[(topic, 0, 1)])
    };
    let by_classic = |member: &Classic| OffsetCommitRequest {
        group_instance_id: member.instance.clone(),
        ..by(&member.group, &member.id, member.generation)
    };
    let alice = Classic::new("alice", group, &[]).of_instance("one").enter(probe)?;
    probe.check("before the sync", &by_classic(&alice));
    probe.call(&alice.sync(&[]))?;
    probe.check("a member", &by_classic(&alice));
    probe.check("no member", &by(group, "", -1));
    for (case, impostor) in impostors(probe, &alice) {
        probe.check(case, &by_classic(&impostor));
    }
    let joining = probe.start(&Classic::new("bob", group, &[]).of_instance("two").join())?;
    await_state(probe, group, "PreparingRebalance")?;
    probe.check("in a rebalance", &by_classic(&alice));
    probe.call(&alice.leave())?;
    probe.finish("bob joins", joining);

    let group = &probe.name("consumer");
    let mut carol = Consumer::new("carol", group);
    carol.send(probe, "carol joins", carol.join(&[&topic.name]));
    let assigned_in = carol.epoch;
    let request = with(carol.acknowledge(), |it| it.server_assignor = Some("range".into()));
    carol.send(probe, "carol's epoch rises", request);
    for (case, member, epoch) in [
        ("a consumer", "carol", carol.epoch),
        ("the epoch in which it got the partition", "carol", assigned_in),
        ("an epoch before it got the partition", "carol", assigned_in - 1),
        ("a future epoch", "carol", carol.epoch + 1),
        ("no epoch", "carol", -1),
        ("an unknown consumer", "stranger", carol.epoch),
        ("no consumer", "", -1),
    ] {
        probe.check(case, &by(group, member, epoch));
    }
    probe.call(&carol.in_epoch(-1))?;
    probe.check("no consumer, once all have left", &by(group, "", -1));
    Ok(())
}

fn fetching(probe: &mut Probe) -> Result<()> {
    let (topic, doomed) = (&probe.topic("topic", 3)?, &probe.known_topic("doomed", 1)?);
    let (unknown, group, nobody) =
        (&probe.unknown_topic(), &probe.name("group"), &probe.name("nobody"));
    let mut request = commit(group, &[(topic, 0, 5), (topic, 1, 7), (doomed, 0, 9)]);
    let first = &mut request.topics[0].partitions[0];
    (first.committed_leader_epoch.0, first.committed_metadata) = (3, Some("note".into()));
    probe.call(&request)?;
    let asked: &[(_, &[i32])] = &[(topic, &[2, 0, 1])];
    let some = |topics: &[(&Topic, &[i32])]| fetch_offsets(group, Some(topics));
    probe.check("three partitions", &some(asked));
    probe.check("stable offsets", &OffsetFetchRequest { require_stable: true, ..some(asked) });
    probe.check("unknown partitions", &some(&[(topic, &[3, -1])]));
    probe.check("unknown and invalid topics", &some(&[(unknown, &[0]), (&Topic::invalid(), &[0])]));
    probe.check("repeats", &some(&[(topic, &[0, 0]), (topic, &[1])]));
    probe.check("no partitions", &some(&[(topic, &[])]));
    probe.check("no topics", &some(&[]));
    probe.check("everything", &fetch_offsets(group, None));
    probe.check("an unknown group", &fetch_offsets(nobody, Some(asked)));
    probe.check("everything of an unknown group", &fetch_offsets(nobody, None));
    probe.check("a group without a name", &fetch_offsets("", Some(asked)));
    if probe.version() >= 8 {
        probe.check("no groups", &OffsetFetchRequest::default());
        let mut request = some(asked);
        request.groups.extend([nobody, group].iter().flat_map(|it| fetch_offsets(it, None).groups));
        probe.check("a group twice, around an unknown one", &request);
    }
    probe.call(&delete_topics(&[&doomed.name]))?;
    probe.settle()?;
    probe.check("a deleted topic", &some(&[(doomed, &[0])]));
    probe.check("everything after a deletion", &fetch_offsets(group, None));

    if probe.version() >= 9 {
        let by = |member: Option<&str>, epoch| {
            with(some(asked), |it| {
                (it.groups[0].member_id, it.groups[0].member_epoch) =
                    (member.map(Into::into), epoch)
            })
        };
        probe.check("a member of a group without any", &by(Some("alice"), 1));
        let mut alice = Consumer::new("alice", group);
        alice.send(probe, "alice joins", alice.join(&[&topic.name]));
        probe.check("a consumer", &by(Some("alice"), alice.epoch));
        probe.check("an old epoch", &by(Some("alice"), alice.epoch - 1));
        probe.check("a future epoch", &by(Some("alice"), alice.epoch + 1));
        probe.check("an unknown consumer", &by(Some("stranger"), alice.epoch));
        probe.check("an empty id", &by(Some(""), -1));
        probe.check("an epoch without an id", &by(None, alice.epoch));
        probe.check("no consumer", &by(None, -1));
    }
    Ok(())
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let delete = |group: &str, rows: &[(&Topic, i32, ())]| OffsetDeleteRequest {
        group_id: group.into(),
        topics: by_topic(
            rows,
            |partition_index, ()| OffsetDeleteRequestPartition { partition_index },
            |topic, partitions| OffsetDeleteRequestTopic { name: topic.name, partitions },
        ),
    };
    let (read, idle) = (&probe.topic("read", 2)?, &probe.known_topic("idle", 1)?);
    let unknown = &probe.unknown_topic();
    let groups = ["simple", "classic", "consumer", "workers"].map(|name| probe.name(name));
    for group in &groups {
        probe.call(&commit(group, &[(read, 0, 1), (read, 1, 1), (idle, 0, 1)]))?;
    }
    let [simple, classic, consumer, workers] = &groups;
    let both = [(read, 0, ()), (idle, 0, ())];
    probe.check("an unknown group", &delete(&probe.name("nobody"), &both));
    probe.check(
        "an unknown topic of an unknown group",
        &delete(&probe.name("nobody"), &[(unknown, 0, ())]),
    );
    probe.check("a group without a name", &delete("", &both));
    probe.check("no topics", &delete(simple, &[]));
    let rows = [(read, 2, ()), (read, -1, ()), (unknown, 0, ()), (&Topic::invalid(), 0, ())];
    probe.check("unknown partitions and topics", &delete(simple, &rows));
    probe.check(
        "repeats",
        &delete(simple, &[(read, 0, ()), (read, 0, ()), (idle, 0, ()), (read, 0, ())]),
    );

    Classic::new("alice", classic, &[&read.name]).found(probe)?;
    probe.call(&Consumer::new("bob", consumer).join(&[&read.name]))?;
    let worker = Classic::new("worker", workers, &[]).of_instance("one");
    probe.call(&with(worker.join(), |it| it.protocol_type = "connect".into()))?;
    for (kind, group) in ["simple", "classic", "consumer", "workers'"].into_iter().zip(&groups) {
        probe.check(&format!("a {kind} group"), &delete(group, &both));
        probe.check(&format!("what a {kind} group keeps"), &fetch_offsets(group, None));
    }
    Ok(())
}
