//! What the plan makes of a topic in each state.

use insta::assert_snapshot;
use k8s_openapi::jiff::Timestamp;
use klamm_wire::BrokerId;
use serde_json::{Value, json};

use super::observe::LiveTopic;
use super::plan::{Observed, Step, plan, wanted_configs};
use super::resource::{Topic, TopicStatus};
use crate::admin::Roster;
use crate::fixtures::{cluster, layout, parse, roster};

/// Three brokers, perhaps a topic, and the status of the resource that asks for it.
struct World {
    roster: Roster,
    unready_seconds: i64,
    /// Partitions, replicas and overrides.
    live: Option<(i32, i32, Value)>,
    status: TopicStatus,
}

impl World {
    fn with(live: Option<(i32, i32, Value)>) -> Self {
        Self { roster: roster(3), unready_seconds: 0, live, status: TopicStatus::default() }
    }

    fn pass(&mut self, spec: Value) -> (Vec<Step>, String) {
        let topic = topic(spec);
        let mut cluster = cluster(json!({}));
        cluster.status = parse(json!({"conditions": [{
            "type": "Ready", "status": "False", "reason": "", "message": "",
            "lastTransitionTime": Timestamp::UNIX_EPOCH,
        }]}));
        let live = self.live.clone().map(|(partitions, replicas, overrides)| LiveTopic {
            layout: layout(partitions, replicas),
            overrides: parse(overrides),
        });
        let now = Timestamp::from_second(self.unready_seconds).unwrap();
        let observed = Observed { cluster: &cluster, roster: &self.roster, live, now };
        let plan = plan(&topic.spec, &wanted_configs(&topic).unwrap(), &self.status, &observed);
        self.status = plan.status;
        (plan.steps, plan.verdict.to_string())
    }

    fn verdict(&mut self, spec: Value) -> String {
        self.pass(spec).1
    }
}

fn topic(mut spec: Value) -> Topic {
    spec["clusterRef"] = json!({"name": "main"});
    Topic::new("orders", parse(spec))
}

#[test]
fn a_missing_topic_is_created_as_specified() {
    let spec = json!({"partitions": 12, "config": {"retention.ms": 86_400_000}});
    let configs = parse(json!({"retention.ms": "86400000"}));
    let (steps, _) = World::with(None).pass(spec);
    assert_eq!(steps, [Step::Create { partitions: Some(12), replicas: None, configs }]);
}

#[test]
fn a_topic_that_matches_needs_nothing() {
    let mut world = World::with(Some((12, 3, json!({"retention.ms": "5"}))));
    let (steps, verdict) =
        world.pass(json!({"partitions": 12, "replicas": 3, "config": {"retention.ms": 5}}));
    assert_eq!(steps, []);
    assert_snapshot!(verdict, @"Ready=True (Ready): the topic matches the spec");
    assert_eq!((world.status.partitions, world.status.replicas), (Some(12), Some(3)));
}

#[test]
fn placement_waits_out_a_restart_but_not_an_outage() {
    let mut world = World::with(None);
    world.roster.serving.remove(&BrokerId(1));
    let (steps, verdict) = world.pass(json!({}));
    assert_eq!(steps, []);
    assert_snapshot!(verdict, @"Ready=False (WaitingForBrokers): waiting for main-broker-1, so that the partitions spread over all brokers");

    world.unready_seconds = 121;
    assert_eq!(world.pass(json!({})).0.len(), 1);
}

#[test]
fn placement_always_waits_for_a_broker_that_never_registered() {
    for live in [None, Some((1, 2, json!({})))] {
        let mut world = World { roster: roster(2), unready_seconds: 3600, ..World::with(live) };
        let (steps, verdict) = world.pass(json!({"partitions": 6}));
        assert_eq!(steps, []);
        assert!(verdict.contains("WaitingForBrokers"), "{verdict}");
    }
}

#[test]
fn edits_removed_keys_and_drift_are_all_applied() {
    let mut world = World::with(Some((3, 3, json!({"retention.ms": "5", "segment.ms": "60000"}))));
    world.pass(json!({"config": {"retention.ms": 5, "segment.ms": 60_000}}));
    world.live.as_mut().unwrap().2["retention.bytes"] = json!("1");
    assert_snapshot!(world.verdict(json!({"partitions": 6, "config": {"retention.ms": 7}})), @"Ready=False (Applying): still to do: remove retention.bytes, set retention.ms=7, remove segment.ms, grow to 6 partitions");
}

#[test]
fn a_reassignments_throttle_is_left_alone() {
    let mut world = World::with(Some((3, 3, json!({}))));
    world.pass(json!({}));
    world.live.as_mut().unwrap().2["leader.replication.throttled.replicas"] = json!("0:1");
    assert_eq!(world.pass(json!({})).0, []);
}

#[test]
fn adoption_keeps_a_setting_until_the_spec_has_named_it() {
    let mut world = World::with(Some((3, 3, json!({"retention.ms": "-1"}))));
    for _ in 0..2 {
        assert_eq!(world.pass(json!({})).0, []);
        assert_eq!(world.status.inherited_config, ["retention.ms"]);
    }
    assert_eq!(world.pass(json!({"config": {"retention.ms": -1}})).0, []);
    assert_snapshot!(world.verdict(json!({})), @"Ready=False (Applying): still to do: remove retention.ms");
}

#[test]
fn what_cannot_be_done_is_reported() {
    let mut world = World::with(Some((6, 2, json!({}))));
    assert_snapshot!(world.verdict(json!({"partitions": 3})), @"Ready=False (TooFewPartitions): the topic has 6 partitions and cannot lose any; set spec.partitions to 6");
    assert_snapshot!(world.verdict(json!({"replicas": 3})), @"Ready=False (ReplicasNotApplied): the replication factor is 2, and the operator does not change it; set spec.replicas to 2");
    assert_snapshot!(World::with(None).verdict(json!({"replicas": 4})), @"Ready=False (NotEnoughBrokers): 4 replicas need as many brokers, and the cluster has 3; lower spec.replicas or add brokers");
}

#[test]
fn a_replication_factor_that_differs_holds_up_nothing_else() {
    let (steps, _) =
        World::with(Some((6, 2, json!({})))).pass(json!({"partitions": 8, "replicas": 3}));
    assert_eq!(steps, [Step::Grow { partitions: 8 }]);
}

#[test]
fn a_bad_setting_is_named() {
    for (key, value) in [("retention.mss", json!(1)), ("retention.ms", json!("a day"))] {
        let verdict = wanted_configs(&topic(json!({"config": {key: value}}))).unwrap_err();
        assert_eq!(verdict.reason, "InvalidConfig");
        assert!(verdict.message.contains(key), "{verdict}");
    }
}

#[test]
fn a_huge_topic_is_made_in_steps_that_the_brokers_accept() {
    let spec = json!({"partitions": 25_000});
    let (steps, _) = World::with(None).pass(spec.clone());
    assert!(matches!(steps[..], [Step::Create { partitions: Some(10_000), .. }]));
    let (steps, _) = World::with(Some((10_000, 3, json!({})))).pass(spec);
    assert_eq!(steps, [Step::Grow { partitions: 20_000 }]);
}
