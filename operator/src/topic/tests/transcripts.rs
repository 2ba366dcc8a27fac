//! Short stories of a Topic. `>` marks what happens to it, and the other lines are passes.

use std::fmt::Write;

use insta::assert_snapshot;
use klamm_wire::BrokerId;
use serde_json::{Value, json};

use super::world::World;
use crate::admin::Placement;
use crate::fixtures::roster;
use crate::status::Verdict;
use crate::topic::plan::{Step, status_unseen, wanted_configs};

struct Story {
    world: World,
    text: String,
}

impl Story {
    fn new(brokers: i32) -> Self {
        Self { world: World::new(brokers), text: String::new() }
    }

    fn then(&mut self, what: &str, change: impl FnOnce(&mut World)) {
        change(&mut self.world);
        writeln!(self.text, "> {what}").unwrap();
        let (steps, verdict) = self.world.pass();
        for step in steps {
            writeln!(self.text, "  {step}").unwrap();
        }
        writeln!(self.text, "  {verdict}").unwrap();
    }

    fn edit(&mut self, spec: Value) {
        self.then(&spec.to_string(), |world| world.edit(spec));
    }

    fn catch_up(&mut self) {
        self.then("the replicas catch up", |world| world.catch_up(|_| true));
    }

    fn show_replicas(&mut self) {
        let partitions = self.world.live().unwrap().partitions.iter();
        let replicas: Vec<_> = partitions.map(|partition| &partition.replicas).collect();
        writeln!(self.text, "  the replicas are {}", json!(replicas)).unwrap();
    }
}

#[test]
fn edits_are_applied_and_drift_is_put_back() {
    let mut story = Story::new(3);
    story.edit(json!({"partitions": 3, "config": {"retention.ms": 5, "segment.ms": 60_000}}));
    story.edit(json!({"partitions": 6, "config": {"retention.ms": 7}}));
    story.then("a tool changes one setting and adds one", |world| {
        world.configure_elsewhere(json!({"retention.ms": "1", "retention.bytes": "1"}));
    });
    story.then("a tool throttles a move", |world| {
        world.configure_elsewhere(json!({"leader.replication.throttled.replicas": "0:1"}));
    });
    story.then("a tool deletes the topic", World::delete_elsewhere);
    assert_snapshot!(story.text);
}

#[test]
fn adoption_keeps_a_setting_until_the_spec_has_named_it() {
    let mut story = Story::new(3);
    story.edit(json!({"partitions": 2, "config": {"retention.ms": -1}}));
    story.then("a new resource with an empty spec takes over", |world| {
        world.topic.status = None;
        world.edit(json!({}));
    });
    assert_eq!(story.world.topic.status.as_ref().unwrap().inherited_config, ["retention.ms"]);
    story.edit(json!({"config": {"retention.ms": -1}}));
    story.edit(json!({}));
    story.then("an older claim holds the topic for a time, and changes it", |world| {
        world.topic.status = Some(status_unseen(&world.topic, &Verdict::blocked("Conflict", "")));
        world.configure_elsewhere(json!({"retention.ms": "-1"}));
    });
    assert_snapshot!(story.text);
}

#[test]
fn the_replication_factor_changes_a_few_partitions_at_a_time() {
    let mut story = Story::new(4);
    story.world.cluster.spec.rebalance.concurrent_moves = 2;
    story.edit(json!({"partitions": 4, "replicas": 2}));
    story.show_replicas();
    story.edit(json!({"partitions": 4, "replicas": 3}));
    story.then("nothing has caught up", |_| {});
    assert_eq!(story.world.topic.status.as_ref().unwrap().replicas, Some(2));
    story.catch_up();
    story.catch_up();
    story.show_replicas();
    story.edit(json!({"partitions": 4, "replicas": 4}));
    story.edit(json!({"partitions": 4, "replicas": 3}));
    story.show_replicas();
    assert_snapshot!(story.text);
}

#[test]
fn putting_the_old_replication_factor_back_cancels_its_moves() {
    let mut story = Story::new(3);
    story.edit(json!({"assignments": [[0, 1], [0, 1], [1, 0]]}));
    story.edit(json!({"replicas": 3}));
    story.then("broker 2 goes down", |world| world.roster.serving.retain(|id| id.0 != 2));
    story.edit(json!({"replicas": 2}));
    story.show_replicas();
    assert_snapshot!(story.text);
}

#[test]
fn a_topic_that_waits_to_be_made_again_remembers_that_it_existed() {
    let mut world = World::new(3);
    world.pass();
    let id = world.topic.status.as_ref().unwrap().topic_id.clone().unwrap();
    world.delete_elsewhere();
    world.roster = roster(2);
    assert_eq!(world.pass().1.reason, "WaitingForBrokers");
    assert_eq!(world.topic.status.unwrap().topic_id, Some(id));
}

#[test]
fn a_rebalance_is_no_business_of_a_topic_that_it_may_move() {
    let mut story = Story::new(3);
    story.edit(json!({"assignments": [[0, 1]]}));
    story.edit(json!({"replicas": 2}));
    story.then("partition 0 starts moving to [0, 2]", |world| {
        world.take(&Step::Move(vec![(0, vec![BrokerId(0), BrokerId(2)])]));
    });
    assert_eq!(story.world.topic.status.as_ref().unwrap().replicas, Some(2));
    assert_snapshot!(story.text);
}

#[test]
fn assignments_are_followed_and_put_back() {
    let mut story = Story::new(3);
    story.edit(json!({"assignments": [[2, 0], [2, 1]]}));
    story.edit(json!({"assignments": [[0, 2], [2, 1]]}));
    story.edit(json!({"assignments": [[0, 2, 1], [2, 1, 0], [1, 0, 2]]}));
    story.catch_up();
    story.then("a tool takes a replica off partition 2", |world| {
        world.take(&Step::Move(vec![(2, vec![BrokerId(1), BrokerId(0)])]));
    });
    story.catch_up();
    story.show_replicas();
    assert_snapshot!(story.text);
}

#[test]
fn what_cannot_be_done_is_named_and_holds_up_nothing_else() {
    let mut story = Story::new(3);
    story.edit(json!({"replicas": 4}));
    story.edit(json!({"assignments": [[0, 3]]}));
    story.edit(json!({"partitions": 2, "replicas": 2}));
    story.edit(json!({"partitions": 3, "replicas": 4}));
    story.edit(json!({"partitions": 2, "config": {"retention.ms": 1}}));
    story.edit(json!({"assignments": [[0, 1]]}));
    story.edit(json!({"assignments": [[0, 1, 7], [0, 1, 2], [0, 1, 2], [0, 1, 2]]}));
    assert_snapshot!(story.text);
}

#[test]
fn placement_waits_for_a_restart_or_a_new_broker_but_not_for_an_outage() {
    let mut story = Story::new(3);
    story.then("broker 1 restarts", |world| world.roster.serving.retain(|id| id.0 != 1));
    story.then("it stays away", |world| world.unready_seconds = 121);
    story.then("broker 2 has yet to register", |world| world.roster = roster(2));
    story.edit(json!({"partitions": 2}));
    story.edit(json!({"replicas": 2}));
    story.edit(json!({"assignments": [[2]]}));
    assert_snapshot!(story.text);
}

#[test]
fn a_paused_cluster_holds_every_step() {
    let mut story = Story::new(3);
    story.edit(json!({"partitions": 1}));
    story.then("the cluster is paused", |world| world.cluster.spec.paused = true);
    story.edit(json!({"partitions": 2, "config": {"retention.ms": 1}}));
    story.then("it is resumed", |world| world.cluster.spec.paused = false);
    assert_snapshot!(story.text);
}

#[test]
fn a_bad_setting_is_named() {
    let mut world = World::new(1);
    for (key, value) in [("retention.mss", json!(1)), ("retention.ms", json!("a day"))] {
        world.edit(json!({"config": {key: value}}));
        let verdict = wanted_configs(&world.topic).unwrap_err();
        assert_eq!(verdict.reason, "InvalidConfig");
        assert!(verdict.message.contains(key), "{verdict}");
    }
}

#[test]
fn a_huge_topic_is_made_in_steps_that_the_brokers_accept() {
    let mut world = World::new(1);
    world.edit(json!({"partitions": 25_000}));
    let placement = Placement::Counts { partitions: Some(10_000), replicas: None };
    assert_eq!(world.pass().0, [Step::Create { placement, configs: Default::default() }]);
    assert_eq!(world.plan().steps, [Step::Grow { partitions: 20_000, assignments: Vec::new() }]);
}
