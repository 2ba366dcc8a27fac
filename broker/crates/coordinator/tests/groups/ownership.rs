//! No two consumers ever read one partition, and in the end every partition is read.

use std::time::Duration;

use klamm_coordinator::groups::GroupState;

use crate::fleet::{Fleet, Kind, Partitions, partitions_of};

const TOPICS: [&str; 3] = ["orders", "refunds", "audit"];

fn is_settled(fleet: &Fleet) -> bool {
    let is_stable = fleet.world.coordinator.group_count(GroupState::Stable) == 1;
    let consumers = || fleet.consumers.iter();
    is_stable && consumers().all(|it| it.is_at_rest()) && {
        let mut topics: Vec<_> = consumers().flat_map(|it| it.topics.clone()).collect();
        topics.sort();
        topics.dedup();
        let read: Partitions = consumers().flat_map(|it| it.owned.clone()).collect();
        read == partitions_of(&topics, &fleet.world.topics)
    }
}

/// Returns how long it took.
#[track_caller]
fn settle(fleet: &mut Fleet) -> Duration {
    let start = fleet.world.now().monotonic;
    loop {
        fleet.tick();
        let took = fleet.world.now().monotonic - start;
        if is_settled(fleet) {
            return took;
        }
        assert!(took.as_secs() < 300, "the group does not settle: {:#?}", fleet.consumers);
    }
}

fn some_topics(rng: &mut fastrand::Rng) -> Vec<String> {
    TOPICS.iter().filter(|_| rng.u8(..4) > 0).map(|name| name.to_string()).collect()
}

/// One random upset, among consumers of these kinds.
fn upset(fleet: &mut Fleet, kinds: &[Kind]) {
    let (size, rng) = (fleet.consumers.len(), &mut fleet.rng);
    let (kind, topics) = (kinds[rng.usize(..kinds.len())], some_topics(rng));
    let (victim, topic) = (rng.usize(..size.max(1)), TOPICS[rng.usize(..TOPICS.len())]);
    // A classic leader would have to watch the topics, and these do not.
    let topics_change = kinds == [Kind::Modern];
    match rng.u8(..12) {
        0..4 if size < 6 => {
            let instance_id = (rng.u8(..3) == 0).then(|| rng.u64(..).to_string());
            fleet.start(kind, instance_id, topics);
        }
        4 if size > 0 => drop(fleet.stop(victim)),
        5 if size > 0 => drop(fleet.consumers.remove(victim)),
        6 | 7 if size > 0 => {
            let old = fleet.stop(victim);
            fleet.start(kind, old.instance_id, old.topics);
        }
        8 if size > 0 && fleet.consumers[victim].kind == Kind::Modern => {
            fleet.consumers[victim].topics = topics;
        }
        9 if topics_change && rng.bool() => fleet.world.topics.delete(topic),
        9 if topics_change => fleet.world.topics.create(topic, rng.usize(1..9)),
        10 => fleet.fail_over(),
        _ => {}
    }
}

fn churn(seed: u64, kinds: &[Kind]) {
    println!("seed {seed}");
    let mut fleet = Fleet::new(seed);
    TOPICS.iter().for_each(|topic| fleet.world.topics.create(topic, 4));
    (fleet.loss_percent, fleet.sloth) = (10, 8);
    for _ in 0..60 {
        upset(&mut fleet, kinds);
        fleet.world.appends_fail = fleet.rng.u8(..8) == 0;
        let pause = [0, 1, 3, 10, 60][fleet.rng.usize(..5)];
        (0..pause).for_each(|_| fleet.tick());
    }
    (fleet.loss_percent, fleet.world.appends_fail) = (0, false);
    fleet.start(kinds[0], None, vec![TOPICS[0].to_owned()]);
    settle(&mut fleet);
}

#[test]
fn no_partition_has_two_readers_whatever_happens() {
    (0..20).for_each(|seed| churn(seed, &[Kind::Modern]));
}

#[test]
fn no_partition_has_two_readers_while_the_group_moves_between_the_protocols() {
    (0..15).for_each(|seed| churn(seed, &[Kind::Modern, Kind::Eager, Kind::Eager]));
    (0..15).for_each(|seed| churn(seed, &[Kind::Cooperative, Kind::Cooperative, Kind::Modern]));
}

#[test]
fn two_hundred_members_on_two_thousand_partitions_settle_within_ten_seconds() {
    let mut fleet = Fleet::new(848);
    fleet.world.topics.create("orders", 2000);
    let start = |fleet: &mut Fleet| fleet.start(Kind::Modern, None, vec!["orders".to_owned()]);
    // The worst moment: the first member has everything, and has just been told to wait 5s.
    start(&mut fleet);
    settle(&mut fleet);
    (1..199).for_each(|_| start(&mut fleet));
    let crowd = settle(&mut fleet);
    start(&mut fleet);
    let straggler = settle(&mut fleet);
    println!("settled in {crowd:?} after 198 joined at once, and in {straggler:?} after one more");
    assert!(crowd.max(straggler) < Duration::from_secs(10));
    assert!(fleet.consumers.iter().all(|consumer| consumer.owned.len() == 10));

    // From here on, a heartbeat writes nothing and looks at no topic.
    let work = |fleet: &Fleet| (fleet.world.log.len(), fleet.world.topics.lookups.get());
    let before = work(&fleet);
    (0..60).for_each(|_| fleet.tick());
    assert_eq!(work(&fleet), before);
}
