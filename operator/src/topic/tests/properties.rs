//! Random edits, meddling and crashes. Throughout, the world checks that the controller refuses no
//! step and that no partition is under its minimum ISR.

use std::collections::BTreeSet;

use klamm_wire::BrokerId;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::world::World;
use crate::topic::plan::{Step, wanted_configs};
use crate::topic::sweep::has_news;

const BROKERS: i32 = 5;
const MAX_PARTITIONS: usize = 6;
const MAX_REPLICAS: usize = 4;

#[derive(Clone, Debug)]
enum Happening {
    Edit(Value),
    Pass,
    /// The operator dies after so many steps, and writes no status.
    Crash(usize),
    /// The partitions whose bits are set.
    CatchUp(u8),
    Configure(Value),
    Move(usize, Vec<BrokerId>),
    Delete,
}

fn replicas(count: usize) -> impl Strategy<Value = Vec<BrokerId>> {
    subsequence((0..BROKERS).map(BrokerId).collect::<Vec<_>>(), count).prop_shuffle()
}

fn config() -> impl Strategy<Value = Value> {
    let key = prop::sample::select(&["retention.ms", "segment.ms", "min.insync.replicas"][..]);
    prop::collection::btree_map(key, "[1-3]", 0..3).prop_map(|config| json!(config))
}

fn spec(partitions: impl Strategy<Value = usize>) -> impl Strategy<Value = Value> {
    (partitions, 1..=MAX_REPLICAS, any::<bool>(), config()).prop_flat_map(
        |(partitions, factor, is_explicit, config)| {
            prop::collection::vec(replicas(factor), partitions).prop_map(move |assignments| {
                match is_explicit {
                    true => json!({"assignments": assignments, "config": config}),
                    false => {
                        json!({"partitions": partitions, "replicas": factor, "config": config})
                    }
                }
            })
        },
    )
}

fn happening() -> impl Strategy<Value = Happening> {
    let target = (1..=MAX_REPLICAS).prop_flat_map(replicas);
    prop_oneof![
        4 => spec(1..=MAX_PARTITIONS).prop_map(Happening::Edit),
        6 => Just(Happening::Pass),
        2 => (0..3_usize).prop_map(Happening::Crash),
        3 => any::<u8>().prop_map(Happening::CatchUp),
        1 => config().prop_map(Happening::Configure),
        2 => (0..MAX_PARTITIONS, target).prop_map(|(index, to)| Happening::Move(index, to)),
        1 => Just(Happening::Delete),
    ]
}

fn happen(world: &mut World, happening: Happening) {
    let partitions = world.live().map_or(0, |topic| topic.partitions.len());
    match happening {
        Happening::Edit(spec) => world.edit(spec),
        Happening::Pass => pass(world),
        Happening::Crash(after) => {
            world.plan().steps.iter().take(after).for_each(|it| world.take(it))
        }
        Happening::CatchUp(bits) => world.catch_up(|index| bits >> index & 1 == 1),
        Happening::Configure(edits) if partitions > 0 => world.configure_elsewhere(edits),
        Happening::Move(index, to) if index < partitions => {
            world.take(&Step::Move(vec![(index, to)]))
        }
        Happening::Delete if partitions > 0 => world.delete_elsewhere(),
        _ => {}
    }
}

/// Checks that the sweep would ask for the pass if it does anything, and that Ready is true.
fn pass(world: &mut World) {
    let (before, is_asked_for) = (world.topic.status.clone(), has_news(&world.topic, world.plan()));
    let (steps, verdict) = world.pass();
    assert_eq!(is_asked_for, !steps.is_empty() || world.topic.status != before);
    if !verdict.holds() {
        return;
    }
    let (spec, live) = (&world.topic.spec, world.live().unwrap());
    assert!(spec.partition_count().is_none_or(|count| count == live.partitions.len()));
    for (index, partition) in live.partitions.iter().enumerate() {
        assert!(spec.assignments.get(index).is_none_or(|wanted| *wanted == partition.replicas));
        if let Some(factor) = spec.replication_factor() {
            assert!(
                partition.target().len() == factor && partition.isr.len() >= factor,
                "{partition:?}"
            );
        }
    }
    let mut configs = live.configs.clone();
    configs.retain(|key, _| !world.topic.status.as_ref().unwrap().inherited_config.contains(key));
    assert_eq!(configs, wanted_configs(&world.topic).unwrap());
}

fn settle(world: &mut World) {
    for _ in 0..=MAX_PARTITIONS + 2 {
        pass(world);
        world.catch_up(|_| true);
    }
    assert!(world.plan().verdict.holds(), "{}", world.plan().verdict);
    assert!(!has_news(&world.topic, world.plan()), "an idle topic gets passes");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn any_history_ends_ready_and_at_rest(
        history in prop::collection::vec(happening(), 0..25),
        last in spec(Just(MAX_PARTITIONS)),
        concurrent_moves in 1..4,
    ) {
        let mut world = World::new(BROKERS);
        world.cluster.spec.rebalance.concurrent_moves = concurrent_moves;
        history.into_iter().for_each(|happening| happen(&mut world, happening));
        world.edit(last);
        settle(&mut world);
    }

    #[test]
    fn a_new_replication_factor_copies_no_more_than_it_must_and_spans_racks(
        partitions in 1..=MAX_PARTITIONS,
        [from, to] in [1..=MAX_REPLICAS, 1..=MAX_REPLICAS],
    ) {
        let mut world = World::new(BROKERS);
        let [before, after] = [from, to].map(|replicas| {
            world.edit(json!({"partitions": partitions, "replicas": replicas}));
            settle(&mut world);
            world.live().unwrap().clone()
        });
        prop_assert_eq!(before.id, after.id);
        for (old, new) in before.partitions.iter().zip(&after.partitions) {
            let kept = new.replicas.iter().filter(|id| old.replicas.contains(id)).count();
            prop_assert_eq!(kept, from.min(to));
            let racks: BTreeSet<_> = new.replicas.iter().map(|id| id.0 % 3).collect();
            prop_assert_eq!(racks.len(), to.min(3));
        }
    }
}
