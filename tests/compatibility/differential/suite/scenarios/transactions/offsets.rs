//! TxnOffsetCommit, and what OffsetFetch shows of it.

use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;
use klamm_wire::messages::txn_offset_commit::TxnOffsetCommitRequest;

use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer};
use crate::scenarios::classic_groups::impostors;
use crate::scenarios::members::{Classic, Consumer, describe_classic};
use crate::scenarios::prelude::*;

const FIRST_UNDER_V2: i16 = 5;

pub fn committing(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.known_topic("topic", 2)?, &probe.unknown_topic());
    let protocol = if probe.version() >= FIRST_UNDER_V2 { V2 } else { Original };
    let (mut producer, group) = (Producer::started(probe, "id", protocol)?, &probe.name("group"));
    let one = &[(topic, 0, 1)];
    for (case, impostor) in producer.impostors() {
        probe.check(case, &impostor.commit(group, one));
    }
    probe.check("only an unknown topic", &producer.commit(group, &[(unknown, 0, 1)]));
    probe.check("no topics", &producer.commit(group, &[]));
    producer.show(probe, "those")?;
    probe.check("what those left", &describe_classic(&[group]));
    probe.check("before AddOffsetsToTxn", &producer.commit(group, one));
    producer.show(probe, "a commit before AddOffsetsToTxn")?;

    let this = producer.clone();
    let noted = |metadata| {
        move |it: &mut TxnOffsetCommitRequest| {
            it.topics[0].partitions[0].committed_metadata = metadata;
        }
    };
    let rows = |rows: &[(&Topic, i32, i64)]| this.commit(group, rows);
    for (case, request) in [
        ("two partitions", rows(&[(topic, 1, 5), (topic, 0, 7)])),
        ("a negative offset", rows(&[(topic, 0, -5)])),
        ("an epoch", with(rows(one), |it| it.topics[0].partitions[0].committed_leader_epoch.0 = 9)),
        ("null metadata", with(rows(one), noted(None))),
        ("too much metadata", with(rows(one), noted(Some("x".repeat(4097))))),
        ("metadata", with(rows(one), noted(Some("note".into())))),
        ("unknown partitions", rows(&[(topic, 0, 4), (topic, 2, 1), (topic, -1, 1)])),
        ("an unknown topic", rows(&[(topic, 0, 3), (unknown, 0, 1)])),
        ("a partition twice", rows(&[(topic, 0, 8), (topic, 0, 6)])),
    ] {
        probe.call(&producer.add_offsets(group))?;
        probe.check(case, &TxnOffsetCommitRequest { producer_epoch: producer.epoch, ..request });
        producer.finish(probe, COMMIT)?;
        probe.check(&format!("after {case}"), &fetch_offsets(group, None));
    }
    probe.check("the group that commits made", &describe_classic(&[group]));
    probe.check("after the end", &producer.commit(group, one));
    probe.call(&producer.add_offsets(group))?;
    probe.check("the next transaction", &producer.commit(group, one));
    for (case, impostor) in producer.impostors() {
        probe.check(&format!("{case}, in a transaction"), &impostor.commit(group, one));
    }
    probe.call(&producer.add_offsets(""))?;
    probe.check("a group without a name", &producer.commit("", one));
    producer.finish(probe, ABORT)
}

pub fn who_may_commit(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let producer = Producer::started(probe, "id", Original)?;
    // One in each partition of the offsets topic.
    for group in ["a", "b"] {
        probe.call(&producer.add_offsets(group))?;
    }
    let by = |group: &str, member: &str, generation_id_or_member_epoch| TxnOffsetCommitRequest {
        member_id: member.into(),
        generation_id_or_member_epoch,
        ..producer.commit(group, &[(topic, 0, 1)])
    };
    let by_classic = |member: &Classic| TxnOffsetCommitRequest {
        group_instance_id: member.instance.clone(),
        ..by(&member.group, &member.id, member.generation)
    };
    let group = &probe.name("classic");
    probe.check("a generation of no group", &by(group, "stranger", 1));
    let alice = Classic::new("alice", group, &[]).of_instance("one").enter(probe)?;
    probe.check("before the sync", &by_classic(&alice));
    probe.call(&alice.sync(&[]))?;
    probe.check("a member", &by_classic(&alice));
    probe.check("no member", &by(group, "", -1));
    probe.check("a member without a generation", &by(group, &alice.id, -1));
    probe.check("a generation without a member", &by(group, "", alice.generation));
    for (case, impostor) in impostors(probe, &alice) {
        probe.check(case, &by_classic(&impostor));
    }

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
        ("a consumer's future epoch", "carol", carol.epoch + 1),
        ("a consumer without an epoch", "carol", -1),
        ("an unknown consumer", "stranger", carol.epoch),
        ("no consumer", "", -1),
    ] {
        probe.check(case, &by(group, member, epoch));
    }
    Ok(())
}

pub fn stable(probe: &mut Probe) -> Result<()> {
    const FIRST_WITH_STABLE: i16 = 7;
    let (topic, group) = (&probe.known_topic("topic", 3)?, &probe.name("group"));
    let look = |probe: &mut Probe, case: &str| {
        let some = fetch_offsets(group, Some(&[(topic, &[0, 1, 2])]));
        probe.check(&format!("{case}: some"), &some);
        if probe.version() >= FIRST_WITH_STABLE {
            for (which, request) in [("some", some), ("all", fetch_offsets(group, None))] {
                let request = OffsetFetchRequest { require_stable: true, ..request };
                probe.check(&format!("{case}: {which}, stable"), &request);
            }
        }
    };
    let mut first = Producer::started(probe, "first", V2)?;
    let mut second = Producer::started(probe, "second", V2)?;
    probe.call(&commit(group, &[(topic, 0, 1), (topic, 2, 1)]))?;
    probe.call(&first.commit(group, &[(topic, 0, 2), (topic, 1, 2)]))?;
    look(probe, "pending");
    first.finish(probe, ABORT)?;
    look(probe, "aborted");

    probe.call(&first.commit(group, &[(topic, 0, 3), (topic, 1, 3), (topic, 2, 3)]))?;
    probe.call(&second.commit(group, &[(topic, 0, 4)]))?;
    probe.call(&commit(group, &[(topic, 1, 5)]))?;
    second.finish(probe, COMMIT)?;
    look(probe, "the later one committed");
    first.finish(probe, COMMIT)?;
    look(probe, "both committed");

    probe.call(&first.commit(group, &[(topic, 0, 6)]))?;
    probe.check("deleting the group", &DeleteGroupsRequest { groups_names: vec![group.clone()] });
    first.finish(probe, COMMIT)?;
    look(probe, "committed after the deletion");
    Ok(())
}
