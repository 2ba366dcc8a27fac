//! What passes do, step by step, about resets, first offsets and settings.

use insta::assert_snapshot;
use klamm_wire::Offset;
use serde_json::json;

use super::world::Fate::{Crash, Join, Proceed};
use super::world::{NOON, World};
use crate::fixtures::{layout, parse};

#[test]
fn a_dry_run_shows_each_kind_of_reset_and_changes_nothing() {
    let world = World::new();
    world.members(1);
    for mut reset in [
        json!({"to": "earliest"}),
        json!({"to": "latest"}),
        json!({"to": NOON}),
        json!({"shiftBy": -30}),
        json!({"shiftBy": i64::MAX}),
        json!({"offsets": [{"topic": "orders", "partition": 1, "offset": 7}]}),
    ] {
        (reset["id"], reset["dryRun"]) = (json!("a"), json!(true));
        world.edit(json!({"reset": reset}));
        world.pass();
    }
    world.edit(json!({}));
    world.pass();
    assert_snapshot!(world.state().transcript);
}

#[test]
fn a_reset_waits_for_an_empty_group_and_its_id_is_then_spent() {
    let world = World::new();
    world.members(2);
    world.edit(json!({"reset": {"id": "a", "shiftBy": -10}}));
    world.pass();
    world.members(0);
    world.troubled_pass(0, &[Proceed, Proceed, Join]);
    world.members(0);
    world.pass();
    for reset in [json!({"id": "b", "to": "latest"}), json!({"id": "a", "to": "earliest"})] {
        world.edit(json!({"reset": reset}));
        world.pass();
    }
    assert_snapshot!(world.state().transcript);
}

/// The offsets end up the same either way, so only the receipt tells the two apart.
#[test]
fn after_a_crash_the_receipt_says_whether_the_commit_happened() {
    let world = World::new();
    for (id, fates) in
        [("before", &[Proceed, Proceed, Crash][..]), ("after", &[Proceed, Proceed, Proceed, Crash])]
    {
        world.edit(json!({"reset": {"id": id, "shiftBy": -10}}));
        world.troubled_pass(0, fates);
        world.consumers_commit(0, 95);
        world.pass();
    }
    assert_snapshot!(world.state().transcript);
}

#[test]
fn a_reset_that_cannot_run_whole_does_not_run() {
    let world = World::new();
    for reset in [
        json!({"id": "a", "to": "2026-02-31T00:00:00Z"}),
        json!({"id": "a", "to": "latest", "topics": ["orders", "odrers"]}),
        json!({"id": "a", "to": "latest", "topics": ["__consumer_offsets"]}),
        json!({"id": "a", "offsets": [{"topic": "orders", "partition": 2, "offset": 0}]}),
    ] {
        world.edit(json!({"reset": reset}));
        world.pass();
    }
    world.edit(json!({"reset": {"id": "a", "to": "latest"}}));
    world.state().brokers.ends = parse(json!({"orders": {"0": 100}}));
    world.pass();
    world.state().brokers.group.commits.clear();
    world.pass();
    assert_snapshot!(world.state().transcript);
}

#[test]
fn start_from_places_only_partitions_without_a_commit_and_goes_before_a_shift() {
    let world = World::new();
    world.members(1);
    world.edit(json!({"topics": ["orders"], "startFrom": "latest"}));
    world.pass();
    world.members(0);
    let reset = json!({"id": "a", "shiftBy": -5});
    world.edit(json!({"topics": ["orders"], "startFrom": "latest", "reset": reset}));
    world.pass();
    world.edit(json!({"topics": ["orders"], "startFrom": "earliest"}));
    world.pass();
    assert_snapshot!(world.state().transcript);
}

#[test]
fn a_shift_waits_while_start_from_cannot_place_its_base() {
    let world = World::new();
    let reset = json!({"id": "a", "shiftBy": 5});
    for start in ["2026-02-31T00:00:00Z", "latest"] {
        world.edit(json!({"topics": ["orders"], "startFrom": start, "reset": reset}));
        world.pass();
    }
    assert_snapshot!(world.state().transcript);
}

#[test]
fn a_paused_cluster_holds_every_step() {
    let world = World::new();
    let config = json!({"consumer.session.timeout.ms": 50_000});
    world.edit(json!({"config": config, "reset": {"id": "a", "to": "latest"}}));
    for is_paused in [true, false] {
        world.state().say(format!("paused: {is_paused}"));
        world.state().is_paused = is_paused;
        world.pass();
    }
    assert_snapshot!(world.state().transcript);
}

#[test]
fn settings_are_made_put_back_and_removed_and_those_of_others_stay() {
    let (world, session) = (World::new(), "consumer.session.timeout.ms");
    world.state().brokers.overrides = parse(json!({"consumer.heartbeat.interval.ms": "6000"}));
    world.edit(json!({"config": {session: 50_000}}));
    world.pass();
    world.state().say("drift");
    world.state().brokers.overrides.insert(session.to_owned(), "55000".to_owned());
    world.pass();
    world.edit(json!({"config": {session: "soon"}, "reset": {"id": "a", "to": "latest"}}));
    world.pass();
    world.edit(json!({}));
    world.pass();
    assert_snapshot!(world.state().transcript);
}

#[test]
fn the_record_of_resets_is_bounded() {
    let world = World::new();
    for id in 0..150 {
        world.edit(json!({"reset": {"id": id.to_string(), "to": "latest"}}));
        world.pass();
    }
    let ends = (0..2000).map(|index| (index, Offset(7)));
    world.state().brokers.topics.insert("orders".to_owned(), layout(2000, 1));
    world.state().brokers.ends.insert("orders".to_owned(), ends.collect());
    world.edit(json!({"reset": {"id": "wide", "to": "latest"}}));
    world.pass();

    let state = world.state();
    assert_eq!(state.brokers.group.commits, state.brokers.ends);
    let ledger = state.resource().ledger();
    let reset = ledger.reset.unwrap();
    assert_eq!((reset.partition_count, reset.offsets.len()), (Some(2000), 500));
    assert_eq!((ledger.applied_resets.len(), &*ledger.applied_resets[0]), (100, "51"));
}
