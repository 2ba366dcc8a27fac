//! A reset happens exactly once, wherever passes are cut short and whatever happens between them.

use klamm_wire::Offset;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::world::{Fate, NOON, World};
use crate::group::status::Phase;

#[derive(Clone, Debug)]
enum Event {
    Edit { id: u8, reset: Value, dry_run: bool },
    Withdraw,
    Pass { stale: usize, fates: Vec<Fate> },
    Members(usize),
    Commit { partition: i32, offset: i64 },
}

fn resets() -> impl Strategy<Value = Value> {
    prop_oneof![
        prop::sample::select(vec!["earliest", "latest", NOON]).prop_map(|to| json!({"to": to})),
        (-40..40).prop_map(|records| json!({"shiftBy": records})),
        (0..120)
            .prop_map(|at| json!({"offsets": [{"topic": "orders", "partition": 0, "offset": at}]})),
    ]
}

fn events() -> impl Strategy<Value = Event> {
    let fate = prop_oneof![
        12 => Just(Fate::Proceed),
        2 => Just(Fate::Crash),
        1 => Just(Fate::LoseAnswer),
        1 => Just(Fate::Join),
    ];
    let stale = prop_oneof![3 => Just(0), 1 => 1..5usize];
    prop_oneof![
        3 => (0..4u8, resets(), prop::bool::weighted(0.2))
            .prop_map(|(id, reset, dry_run)| Event::Edit { id, reset, dry_run }),
        1 => Just(Event::Withdraw),
        8 => (stale, prop::collection::vec(fate, 10))
            .prop_map(|(stale, fates)| Event::Pass { stale, fates }),
        3 => prop::sample::select(vec![0, 0, 0, 1]).prop_map(Event::Members),
        3 => (0..2, 20..50i64).prop_map(|(partition, offset)| Event::Commit { partition, offset }),
    ]
}

/// No id was carried out twice, and what the status calls applied is what the brokers did.
fn assert_truthful(world: &World) {
    let state = world.state();
    let (ledger, transcript) = (state.resource().ledger(), &state.transcript);
    let times = |id: &String| state.resets.iter().filter(|(done, ..)| done == id).count();
    for id in state.resets.iter().map(|(id, ..)| id).chain(&ledger.applied_resets) {
        assert_eq!(times(id), 1, "the reset {id} in\n{transcript}");
    }
    if let Some(reset) = ledger.reset.filter(|reset| reset.phase == Phase::Applied) {
        let (_, before, after) = state.resets.iter().find(|(id, ..)| *id == reset.id).unwrap();
        assert!(!reset.offsets.is_empty(), "{transcript}");
        for moved in reset.offsets {
            let real = [before, after].map(|it| it[&moved.topic].get(&moved.partition).copied());
            assert_eq!(real, [moved.before.map(Offset), Some(Offset(moved.after))], "{transcript}");
        }
    }
}

/// Left in peace, one pass finishes everything and the next writes nothing.
fn assert_settles(world: &World) {
    world.members(0);
    world.pass();
    let versions = world.state().versions.len();
    world.pass();
    assert_truthful(world);
    let state = world.state();
    let (applied, transcript) = (state.resource().ledger().applied_resets, &state.transcript);
    assert_eq!(
        (state.versions.len(), state.brokers.group.receipt),
        (versions, None),
        "{transcript}"
    );
    assert_eq!(applied.len(), state.resets.len(), "{transcript}");
    if let Some(reset) = state.resource().spec.reset.as_ref().filter(|reset| !reset.dry_run) {
        assert!(applied.contains(&reset.id), "{transcript}");
    }
}

#[test]
fn a_shift_happens_once_after_crashes_at_any_two_steps() {
    let crash_at = |step| [vec![Fate::Proceed; step], vec![Fate::Crash]].concat();
    for (first, second) in (0..9).flat_map(|first| (0..9).map(move |second| (first, second))) {
        let world = World::new();
        world.edit(json!({"reset": {"id": "a", "shiftBy": -10}}));
        world.troubled_pass(0, &crash_at(first));
        world.troubled_pass(0, &crash_at(second));
        assert_settles(&world);
        assert_eq!(world.state().brokers.group.commits["orders"][&0], Offset(80));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_reset_happens_once_and_is_recorded_truly(script in prop::collection::vec(events(), 0..40)) {
        let world = World::new();
        for event in script {
            match event {
                Event::Edit { id, mut reset, dry_run } => {
                    (reset["id"], reset["dryRun"]) = (json!(id.to_string()), json!(dry_run));
                    world.edit(json!({"reset": reset}));
                }
                Event::Withdraw => world.edit(json!({})),
                Event::Pass { stale, fates } => world.troubled_pass(stale, &fates),
                Event::Members(count) => world.members(count),
                Event::Commit { partition, offset } => world.consumers_commit(partition, offset),
            }
            assert_truthful(&world);
        }
        assert_settles(&world);
    }
}
