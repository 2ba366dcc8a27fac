//! Rolls as transcripts, and under random faults, drains and edits.

use insta::assert_snapshot;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::Progress;
use super::model::{BAD_IMAGE, World};

fn three_brokers() -> World {
    World::new(3).with_topic("orders", 2, &[0, 1, 2])
}

#[test]
fn one_broker_goes_at_a_time_the_controller_last_and_the_leaders_return() {
    let mut world = three_brokers();
    world.set_image("v2");
    world.settle();
    assert_snapshot!(world.transcript.join("\n"));
}

#[test]
fn a_bad_image_stops_at_the_first_broker_and_a_revert_heals_it() {
    let mut world = three_brokers();
    world.set_image(BAD_IMAGE);
    world.settle();
    world.drain(0);
    // A container restart will mend this one, and the bad image would not.
    world.crash(2);
    world.settle();
    world.set_image("v1");
    world.settle();
    assert_snapshot!(world.transcript.join("\n"));
}

#[test]
fn a_broker_that_looks_ready_and_lags_closes_the_budget_and_goes_first() {
    let mut world = three_brokers();
    world.fall_behind(2);
    world.settle();
    world.drain(1);
    world.set_image("v2");
    world.settle();
    world.heal(2);
    world.settle();
    assert_snapshot!(world.transcript.join("\n"));
}

#[test]
fn a_lost_node_blocks_a_roll_until_it_returns() {
    let mut world = three_brokers();
    world.set_image("v2");
    let restarted = (0..100).find_map(|_| {
        world.pass();
        (0..3).for_each(|id| world.tick(id));
        world
            .pods
            .iter()
            .flatten()
            .find(|pod| pod.origin.image() == "v2" && pod.is_ready())
            .cloned()
    });
    let restarted = restarted.unwrap();
    world.lose_node(restarted.id.0 as usize);
    let Progress::Blocked(message) = world.settle() else { panic!("{:#?}", world.transcript) };
    assert!(message.contains(&format!("{} (its node is not ready)", restarted.name)), "{message}");
    world.heal(restarted.id.0 as usize);
    assert_eq!(world.settle(), Progress::Done);
}

#[test]
fn after_an_outage_every_broken_broker_is_replaced_though_none_turns_ready() {
    let mut world = three_brokers();
    for id in 0..3 {
        world.crash(id);
        world.stuck.insert(id);
    }
    world.set_image("v2");
    world.settle();
    assert_snapshot!(world.transcript.join("\n"));
}

#[test]
fn partitions_with_no_replica_to_spare_warn_and_do_not_block() {
    let mut world = three_brokers().with_topic("lone", 1, &[1]).with_topic("pair", 2, &[1, 2]);
    world.set_image("v2");
    assert_eq!(world.settle(), Progress::Done);
    assert_snapshot!(world.pass().redundancy, @"Redundant=False (NoReplicaToSpare): a restart interrupts acks=all writes to lone, pair: give each more replicas than its min.insync.replicas");
}

#[test]
fn a_partition_that_is_gaining_a_spare_replica_blocks_until_it_has_it() {
    let mut world = World::new(3).with_topic("pair", 2, &[0, 1]);
    world.add_replica(2);
    world.set_image("v2");
    world.settle();
    world.drain(0);
    world.heal(2);
    world.settle();
    assert_snapshot!(world.transcript.join("\n"));
}

#[test]
fn a_closed_budget_stays_closed_while_the_metadata_cannot_be_read() {
    let mut world = three_brokers();
    world.fall_behind(2);
    assert!(world.pass().close_budget);
    world.is_metadata_readable = false;
    assert!(world.pass().close_budget);
}

#[test]
fn a_pod_whose_claim_has_been_deleted_is_left_to_a_person_even_if_it_is_broken() {
    let mut world = three_brokers();
    world.last_users.push("main-broker-1");
    world.set_image("v2");
    let blocked = Progress::Blocked(
        "the deleted claim of main-broker-1 would go with its pod; 3 to restart for spec.image"
            .into(),
    );
    assert_eq!(world.settle(), blocked);
    world.crash(1);
    world.stuck.insert(1);
    assert_eq!(world.settle(), blocked);
}

#[derive(Clone, Debug)]
enum Event {
    Pass,
    BlindPass,
    Tick(Index),
    Drain(Index),
    Crash(Index),
    FallBehind(Index),
    Heal(Index),
    Image(&'static str),
}

fn event() -> impl Strategy<Value = Event> {
    let broker = any::<Index>;
    prop_oneof![
        20 => Just(Event::Pass),
        3 => Just(Event::BlindPass),
        60 => broker().prop_map(Event::Tick),
        8 => broker().prop_map(Event::Drain),
        1 => broker().prop_map(Event::Crash),
        1 => broker().prop_map(Event::FallBehind),
        5 => broker().prop_map(Event::Heal),
        3 => prop::sample::select(&["v1", "v2", "v3", BAD_IMAGE]).prop_map(Event::Image),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The model itself fails a stop that a partition cannot spare.
    #[test]
    fn no_history_makes_a_restart_unsafe_or_keeps_a_roll_from_ending(
        brokers in 1..=5usize,
        topics in vec((any::<Index>(), 1..=4usize, 1..=3usize), 1..5),
        events in vec(event(), 0..200),
    ) {
        let mut world = World::new(brokers);
        for (number, (first, factor, min_isr)) in topics.into_iter().enumerate() {
            let replicas = (0..brokers).cycle().skip(first.index(brokers)).take(factor.min(brokers));
            world = world.with_topic(&format!("t{number}"), min_isr, &Vec::from_iter(replicas));
        }
        for event in events {
            match event {
                Event::Pass => drop(world.pass()),
                Event::BlindPass => {
                    world.is_metadata_readable = false;
                    world.pass();
                    world.is_metadata_readable = true;
                }
                Event::Tick(id) => {
                    let id = id.index(brokers);
                    let led = |it: &World| it.partitions.iter().filter_map(|it| it.2.leader).count();
                    let (led_before, was_ready) = (led(&world), world.pods[id].as_ref().is_some_and(|it| it.is_ready()));
                    world.tick(id);
                    // As below: a ready broker that revives a partition looks no different.
                    if was_ready && led(&world) > led_before {
                        world.pass();
                    }
                }
                Event::Drain(id) => world.drain(id.index(brokers)),
                Event::Crash(id) => world.crash(id.index(brokers)),
                Event::FallBehind(id) => {
                    world.fall_behind(id.index(brokers));
                    // Only the operator can tell Kubernetes of this.
                    world.pass();
                }
                Event::Heal(id) => world.heal(id.index(brokers)),
                Event::Image(image) => world.set_image(image),
            }
        }

        world.stuck.clear();
        world.set_image("final");
        prop_assert_eq!(world.settle(), Progress::Done, "{}", world.transcript.join("\n"));
        prop_assert!(!world.budget_closed);
        for pod in world.pods.iter().map(|pod| pod.as_ref().unwrap()) {
            prop_assert!(pod.is_ready() && pod.origin.image() == "final");
        }
        for (_, _, partition) in &world.partitions {
            prop_assert_eq!(partition.leader, Some(partition.replicas[0]));
        }
    }
}
