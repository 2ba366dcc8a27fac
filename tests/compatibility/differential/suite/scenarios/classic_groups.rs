//! The classic group protocol: joining, syncing, heartbeats and leaving.

use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::leave_group::LeaveGroupRequest;
use klamm_wire::messages::sync_group::SyncGroupRequest;

use super::members::{Classic, await_state, describe_classic};
use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<JoinGroupRequest>("classic: refused joins", refused_joins),
        Scenario::of::<JoinGroupRequest>("classic: a rebalance", rebalance),
        Scenario::of::<JoinGroupRequest>("classic: static members", static_members).since(5),
        Scenario::of::<SyncGroupRequest>("classic: syncing", syncing),
        Scenario::of::<HeartbeatRequest>("classic: heartbeats", heartbeats),
        Scenario::of::<LeaveGroupRequest>("classic: leaving", leaving),
    ]
}

/// `member` as it is not, in each way that a request can say so.
pub fn impostors(probe: &Probe, member: &Classic) -> Vec<(&'static str, Classic)> {
    let as_instance = |instance| member.clone().of_instance(instance);
    vec![
        ("an unknown group", member.in_group(&probe.name("unknown"))),
        ("a group without a name", member.in_group("")),
        ("an unknown member", member.stranger()),
        ("an unknown member in an old generation", member.stranger().in_generation(0)),
        ("no member id", Classic { id: String::new(), ..member.clone() }),
        ("an old generation", member.in_generation(member.generation - 1)),
        ("a future generation", member.in_generation(member.generation + 1)),
        ("no generation", member.in_generation(-1)),
        ("an unknown instance", as_instance("unknown")),
    ]
}

fn refused_joins(probe: &mut Probe) -> Result<()> {
    let group = &probe.name("group");
    let newcomer = Classic::new("bob", group, &[]);
    let refusals = |probe: &mut Probe, when: &str| {
        let join = |change: fn(&mut JoinGroupRequest)| with(newcomer.join(), change);
        for (case, request) in [
            ("an unknown member", newcomer.stranger().join()),
            ("too short a session", join(|it| it.session_timeout_ms = 5999)),
            ("too long a session", join(|it| it.session_timeout_ms = 1_800_001)),
            ("no protocol type", join(|it| it.protocol_type.clear())),
            ("no protocols", join(|it| it.protocols.clear())),
        ] {
            probe.check(&format!("{case}, {when}"), &request);
        }
    };
    probe.check("a group without a name", &newcomer.in_group("").join());
    refusals(probe, "with no group");
    probe.check("what the refusals left", &describe_classic(&[group]));
    let alice = Classic::new("alice", group, &[]).found(probe)?;
    refusals(probe, "in a stable group");
    for member in [&newcomer, &alice] {
        let request = with(member.join(), |it| it.protocol_type = "other".into());
        probe.check(&format!("another protocol type from {}", member.name), &request);
        let request = with(member.join(), |it| it.protocols[0].name = "other".into());
        probe.check(&format!("another protocol from {}", member.name), &request);
    }
    if probe.version() >= 5 {
        probe.check("an unknown instance", &alice.clone().of_instance("unknown").join());
    }
    probe.check("the group is undisturbed", &alice.heartbeat());
    Ok(())
}

fn rebalance(probe: &mut Probe) -> Result<()> {
    let group = &probe.name("group");
    let mut alice = Classic::new("alice", group, &["a"]).enter(probe)?;
    probe.check("a repeated join before the sync", &alice.join());
    probe.check("alice syncs", &alice.sync(&[(&alice, b"all")]));

    let mut bob = Classic::new("bob", group, &["b"]);
    bob.introduce(probe);
    let also = JoinGroupRequestProtocol { name: "sticky".into(), ..default() };
    let bobs_join = |bob: &Classic| with(bob.join(), |it| it.protocols.insert(0, also.clone()));
    let joining = probe.start(&bobs_join(&bob))?;
    await_state(probe, group, "PreparingRebalance")?;
    probe.check("a heartbeat in the rebalance", &alice.heartbeat());
    probe.check("a sync in the rebalance", &alice.sync(&[]));
    let response = probe.check("alice rejoins", &alice.join());
    alice.learn(probe, &response);
    let response = probe.finish("bob joins", joining);
    bob.learn(probe, &response);

    let syncing = probe.start(&bob.sync(&[]))?;
    probe.check("the leader assigns", &alice.sync(&[(&alice, b"half"), (&bob, b"rest")]));
    probe.finish("bob syncs", syncing);
    probe.check("a follower rejoins unchanged", &bobs_join(&bob));
    probe.check("the stable group", &describe_classic(&[group]));

    let joining = probe.start(&alice.join())?;
    await_state(probe, group, "PreparingRebalance")?;
    probe.check("the follower leaves", &bob.leave());
    probe.finish("the leader rejoins unchanged", joining);
    Ok(())
}

fn static_members(probe: &mut Probe) -> Result<()> {
    let group = &probe.name("group");
    let old = Classic::new("the old", group, &["a"]).of_instance("one").enter(probe)?;
    probe.check("the old syncs", &old.sync(&[(&old, b"all")]));
    let new = Classic::new("the new", group, &["a"]).of_instance("one").enter(probe)?;
    probe.check("the new syncs", &new.sync(&[]));
    probe.check("the old joins again", &old.join());
    probe.check("the old syncs again", &old.sync(&[]));
    probe.check("the old sends a heartbeat", &old.heartbeat());
    probe.check("the old leaves", &old.leave());
    probe.check(
        "the new without its instance",
        &with(new.heartbeat(), |it| it.group_instance_id = None),
    );
    probe.check("the group", &describe_classic(&[group]));
    Classic::new("the resubscribed", group, &["b"]).of_instance("one").enter(probe)?;
    probe.check("the group, resubscribed", &describe_classic(&[group]));
    probe.check("removing the instance", &Classic { id: String::new(), ..new }.leave());
    probe.check("the emptied group", &describe_classic(&[group]));
    Ok(())
}

fn syncing(probe: &mut Probe) -> Result<()> {
    let alice = Classic::new("alice", &probe.name("group"), &[]).enter(probe)?;
    let assignments: &[(_, &[u8])] =
        &[(&alice, b"first"), (&alice.stranger(), b"lost"), (&alice, b"second")];
    probe.check("a member twice, and a stranger", &alice.sync(assignments));
    if probe.version() >= 5 {
        let sync = |change: fn(&mut SyncGroupRequest)| with(alice.sync(&[]), change);
        probe.check("another protocol type", &sync(|it| it.protocol_type = Some("other".into())));
        probe.check("another protocol", &sync(|it| it.protocol_name = Some("other".into())));
        probe.check("no protocol type", &sync(|it| it.protocol_type = None));
        probe.check("no protocol", &sync(|it| it.protocol_name = None));
    }
    probe.check("another assignment once stable", &alice.sync(&[(&alice, b"third")]));
    for (case, impostor) in impostors(probe, &alice) {
        probe.check(case, &impostor.sync(&[]));
    }
    probe.call(&alice.leave())?;
    probe.check("an empty group", &alice.sync(&[]));
    let bob = Classic::new("bob", &alice.group, &[]).enter(probe)?;
    probe.check("no assignment for the leader", &bob.sync(&[]));
    Ok(())
}

fn heartbeats(probe: &mut Probe) -> Result<()> {
    let alice = Classic::new("alice", &probe.name("group"), &[]).enter(probe)?;
    probe.check("before the sync", &alice.heartbeat());
    probe.call(&alice.sync(&[]))?;
    probe.check("in a stable group", &alice.heartbeat());
    for (case, impostor) in impostors(probe, &alice) {
        probe.check(case, &impostor.heartbeat());
    }
    let mut bob = Classic::new("bob", &alice.group, &[]);
    bob.introduce(probe);
    probe.check("with an id but before the join", &bob.heartbeat());
    probe.call(&alice.leave())?;
    probe.check("after leaving", &alice.heartbeat());
    Ok(())
}

fn leaving(probe: &mut Probe) -> Result<()> {
    let group = &probe.name("group");
    let alice = Classic::new("alice", group, &[]).found(probe)?;
    probe.check("an unknown group", &alice.in_group(&probe.name("unknown")).leave());
    probe.check("a group without a name", &alice.in_group("").leave());
    probe.check("an unknown member", &alice.stranger().leave());
    probe.check("no member id", &Classic::new("nobody", group, &[]).leave());
    if probe.version() >= 3 {
        probe.check("an unknown instance", &alice.clone().of_instance("unknown").leave());
        probe.check("no members", &with(alice.leave(), |it| it.members.clear()));
    }
    let mut bob = Classic::new("bob", group, &[]);
    bob.introduce(probe);
    probe.check("with an id but before the join", &bob.leave());
    probe.check("joining with that id", &bob.join());
    let mut request = alice.leave();
    request
        .members
        .extend([alice.stranger(), alice.clone()].iter().flat_map(|it| it.leave().members));
    probe.check("a member twice, around a stranger", &request);
    probe.check("an empty group", &alice.leave());
    probe.check("what is left", &describe_classic(&[group]));
    Ok(())
}
