//! The consumer group protocol (KIP-848), and groups that move between the two protocols.

use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, TopicPartition};

use super::members::{Classic, Consumer, describe_classic, describe_consumers};
use super::prelude::*;
use super::topics::grow;

type Heartbeat = ConsumerGroupHeartbeatRequest;

const LEAVING: i32 = -1;
const AWAY: i32 = -2;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<Heartbeat>("consumer: refused heartbeats", refused),
        Scenario::of::<Heartbeat>("consumer: reconciling", reconciling),
        Scenario::of::<Heartbeat>("consumer: subscriptions", subscriptions),
        Scenario::of::<Heartbeat>("consumer: static members", static_members),
        Scenario::of::<Heartbeat>("consumer: regular expressions", expressions).since(1),
        Scenario::of::<Heartbeat>("consumer: changing protocol", changing_protocol).newest(),
    ]
}

fn refused(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (&probe.known_topic("topic", 2)?, &probe.name("group"));
    let mut alice = Consumer::new("alice", group);
    let join = |change: &dyn Fn(&mut Heartbeat)| with(alice.join(&[&topic.name]), change);
    let owned = vec![TopicPartitions { topic_id: topic.id, partitions: vec![0] }];
    for (case, request) in [
        ("a group without a name", join(&|it| it.group_id.clear())),
        ("a group with a blank name", join(&|it| it.group_id = " ".into())),
        ("an empty instance", join(&|it| it.instance_id = Some(String::new()))),
        ("an empty rack", join(&|it| it.rack_id = Some(String::new()))),
        ("no rebalance timeout", join(&|it| it.rebalance_timeout_ms = -1)),
        ("no subscription", join(&|it| it.subscribed_topic_names = None)),
        ("null partitions", join(&|it| it.topic_partitions = None)),
        ("partitions before joining", join(&|it| it.topic_partitions = Some(owned.clone()))),
        ("an unknown assignor", join(&|it| it.server_assignor = Some("other".into()))),
        ("an epoch below -2", alice.in_epoch(-3)),
        ("going away without an instance", alice.in_epoch(AWAY)),
        ("a heartbeat to an unknown group", alice.in_epoch(1)),
        ("leaving an unknown group", alice.in_epoch(LEAVING)),
    ] {
        probe.check(case, &request);
    }
    probe.check("what the refusals left", &describe_consumers(&[group]));

    alice.send(probe, "alice joins", alice.join(&[&topic.name]));
    let (stranger, nameless) = (Consumer::new("stranger", group), Consumer::new("", group));
    probe.check("an unknown member", &stranger.in_epoch(alice.epoch));
    probe.check("an unknown member leaves", &stranger.in_epoch(LEAVING));
    probe.check("a heartbeat without an id", &nameless.in_epoch(alice.epoch));
    probe.check("a future epoch", &alice.in_epoch(alice.epoch + 1));
    probe.check("an old epoch", &alice.in_epoch(alice.epoch - 1));
    probe.check(
        "an unknown instance",
        &with(alice.heartbeat(), |it| it.instance_id = Some("one".into())),
    );
    probe.check("the member is undisturbed", &alice.heartbeat());
    probe.check(
        "a full heartbeat",
        &with(alice.join(&[&topic.name]), |it| {
            (it.member_epoch, it.topic_partitions) = (alice.epoch, Some(alice.owned.clone()));
        }),
    );
    probe.check("joining again", &alice.join(&[&topic.name]));
    let joined =
        probe.check("joining without an id", &Consumer::new("", &probe.name("other")).join(&[]));
    joined.member_id.iter().filter(|id| !id.is_empty()).for_each(|id| probe.alias(id, "made up"));
    Ok(())
}

/// With the range assignor and instance ids, which fix who gets what.
fn reconciling(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (&probe.known_topic("topic", 4)?, &probe.name("group"));
    let [mut alice, mut bob] = ["alice", "bob"]
        .map(|id| Consumer { instance: Some(id.into()), ..Consumer::new(id, group) });
    let join = |member: &Consumer| Heartbeat {
        server_assignor: Some("range".into()),
        rack_id: Some("rack-0".into()),
        ..member.join(&[&topic.name])
    };
    alice.send(probe, "alice joins", join(&alice));
    alice.send(probe, "alice acknowledges", alice.acknowledge());
    bob.send(probe, "bob joins", join(&bob));
    probe.check("before alice knows", &describe_consumers(&[group]));
    let with_all = alice.clone();
    alice.send(probe, "alice is told to give up", alice.heartbeat());
    probe.check("alice still holds all", &with_all.acknowledge());
    bob.send(probe, "bob waits", bob.heartbeat());
    probe.check("while alice holds all", &describe_consumers(&[group]));
    let having_given_up = alice.acknowledge();
    alice.send(probe, "alice gives up", having_given_up.clone());
    probe.check("alice missed that response", &having_given_up);
    probe.check("the previous epoch with too much", &with_all.acknowledge());
    probe.check("the previous epoch with no partitions", &with_all.heartbeat());
    bob.send(probe, "bob gets the rest", bob.heartbeat());
    bob.send(probe, "bob acknowledges", bob.acknowledge());
    probe.check("the stable group", &describe_consumers(&[group]));
    probe.check("bob leaves", &bob.in_epoch(LEAVING));
    probe.check("bob has left", &bob.heartbeat());
    probe.check("before the next assignment", &describe_consumers(&[group]));
    alice.send(probe, "alice gets all again", alice.heartbeat());
    probe.check("alice leaves", &alice.in_epoch(LEAVING));
    probe.check("the empty group", &describe_consumers(&[group]));
    Ok(())
}

fn subscriptions(probe: &mut Probe) -> Result<()> {
    let (a, b) = (&probe.known_topic("a", 1)?.name, &probe.name("b"));
    let mut alice = Consumer::new("alice", &probe.name("group"));
    probe.configure(GROUP, &alice.group, "consumer.heartbeat.interval.ms", "7000")?;
    let subscribe = |member: &Consumer, topics: &[&str]| Heartbeat {
        subscribed_topic_names: Some(strings(topics)),
        ..member.acknowledge()
    };
    alice.send(probe, "no topics", alice.join(&[]));
    alice.send(
        probe,
        "a topic twice, an unknown and an invalid one",
        subscribe(&alice, &[a, b, a, "not a name!"]),
    );
    alice.send(probe, "the same in another order", subscribe(&alice, &["not a name!", b, a]));
    probe.known_topic("b", 1)?;
    alice.send(probe, "a topic has appeared", alice.acknowledge());
    probe.call(&grow(a, 2, None))?;
    probe.settle()?;
    alice.send(probe, "a topic has grown", alice.acknowledge());
    probe.call(&delete_topics(&[b]))?;
    probe.settle()?;
    alice.send(probe, "a topic has gone", alice.acknowledge());
    alice.send(probe, "giving that up", alice.acknowledge());
    alice.send(
        probe,
        "another assignor",
        with(alice.heartbeat(), |it| it.server_assignor = Some("range".into())),
    );
    alice.send(
        probe,
        "another rack",
        with(alice.heartbeat(), |it| it.rack_id = Some("far".into())),
    );
    alice.send(probe, "unsubscribing", subscribe(&alice, &[]));
    alice.send(probe, "giving all up", alice.acknowledge());
    probe.check("the group", &describe_consumers(&[&alice.group]));
    Ok(())
}

fn static_members(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (&probe.known_topic("topic", 2)?.name, &probe.name("group"));
    let [mut old, mut new] = ["old", "new"]
        .map(|id| Consumer { instance: Some("one".into()), ..Consumer::new(id, group) });
    old.send(probe, "the old joins", old.join(&[topic]));
    probe.check("the old joins again", &old.join(&[topic]));
    probe.check("the new joins too early", &new.join(&[topic]));
    probe.check("the new sends a heartbeat", &new.in_epoch(old.epoch));
    probe.check("the new goes away", &new.in_epoch(AWAY));
    probe.check("the old goes away", &old.in_epoch(AWAY));
    probe.check("the group meanwhile", &describe_consumers(&[group]));
    probe.check("a heartbeat from away", &old.heartbeat());
    new.send(probe, "the new joins", new.join(&[topic]));
    probe.check("the old is fenced", &old.heartbeat());
    probe.check("the group afterwards", &describe_consumers(&[group]));
    probe.check(
        "removing the instance",
        &Classic::new("nobody", group, &[]).of_instance("one").leave(),
    );
    probe.check("the new is gone", &new.heartbeat());
    Ok(())
}

fn expressions(probe: &mut Probe) -> Result<()> {
    probe.topic("other", 1)?;
    probe.known_topic("match", 2)?;
    let group = &probe.name("group");
    let mut alice = Consumer::new("alice", group);
    let join = |member: &Consumer, regex: &str| Heartbeat {
        subscribed_topic_names: None,
        subscribed_topic_regex: Some(regex.into()),
        ..member.join(&[])
    };
    for (index, regex) in
        ["[", "a(?=b)", r"(a)\1", "a{1001}", r"\Qa.b\E", r"(?i)\pL\d", "(?P<n>a)", ""]
            .into_iter()
            .enumerate()
    {
        let member = Consumer::new("bob", &probe.name(&format!("group{index}")));
        probe.check(&format!("the expression {regex:?}"), &join(&member, regex));
    }
    // It would match the other topic too, if a part of a name were enough.
    let regex = format!("{}|{}", probe.name("mat.*"), probe.name("oth"));
    alice.send(probe, "subscribing by expression", join(&alice, &regex));
    // Kafka resolves an expression in the background, and then raises the group's epoch.
    let joined = alice.epoch;
    if alice.owned.is_empty() {
        probe.until(
            "the expression to be resolved",
            &describe_consumers(&[group]),
            |response| response.groups[0].group_epoch > joined,
        )?;
    }
    alice.send(probe, "the next heartbeat", alice.acknowledge());
    probe.check("the group", &describe_consumers(&[group]));
    Ok(())
}

fn changing_protocol(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (&probe.known_topic("topic", 2)?.name, &probe.name("group"));
    let mut old = Classic::new("old", group, &[topic]).of_instance("a").enter(probe)?;
    let assigned_partitions = vec![TopicPartition { topic: topic.clone(), partitions: vec![0, 1] }];
    let all = ConsumerProtocolAssignment { assigned_partitions, user_data: None }.to_bytes(3)?;
    probe.check("old syncs", &old.sync(&[(&old, &all)]));
    let mut new = Consumer { instance: Some("b".into()), ..Consumer::new("new", group) };
    probe.check("a heartbeat to a classic group", &new.in_epoch(1));
    new.send(
        probe,
        "new joins",
        with(new.join(&[topic]), |it| it.server_assignor = Some("range".into())),
    );
    probe.check("the mixed group", &describe_consumers(&[group]));
    probe.check("old learns of it", &old.heartbeat());
    let response = probe.check("old rejoins", &old.join());
    old.learn(probe, &response);
    probe.check("old gets its share", &old.sync(&[]));
    probe.check("old is content", &old.heartbeat());
    for (case, impostor) in super::classic_groups::impostors(probe, &old) {
        probe.check(&format!("{case}: a heartbeat"), &impostor.heartbeat());
        probe.check(&format!("{case}: a sync"), &impostor.sync(&[]));
    }
    let other = Classic::new("other", group, &[topic]).of_instance("c");
    probe.check(
        "another protocol type",
        &with(other.join(), |it| it.protocol_type = "other".into()),
    );
    probe
        .check("another protocol", &with(other.join(), |it| it.protocols[0].name = "other".into()));
    new.send(probe, "new gets its share", new.heartbeat());
    let as_classic = Classic { id: new.id.clone(), instance: None, ..old.clone() };
    probe.check("a classic heartbeat from new", &as_classic.heartbeat());
    probe.check("new leaves", &new.in_epoch(LEAVING));
    probe.check("classic again", &describe_classic(&[group]));
    probe.check("old learns of that", &old.heartbeat());
    probe.check("old leaves", &old.leave());
    new.send(probe, "new joins the empty group", new.join(&[topic]));
    probe.check("new leaves again", &new.in_epoch(LEAVING));
    Classic::new("last", group, &[topic]).found(probe)?;

    let workers = Classic::new("worker", &probe.name("workers"), &[]).of_instance("a");
    probe.call(&with(workers.join(), |it| it.protocol_type = "connect".into()))?;
    probe.check("joining workers", &Consumer::new("new", &workers.group).join(&[topic]));
    Ok(())
}
