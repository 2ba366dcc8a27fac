//! Scaling from start to end, against the brokers' real controller.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use insta::assert_snapshot;
use klamm_metadata::{
    Command, ConfigChange, ConfigEdit, ConfigResource, Configs, Controller, Election, Endpoint,
    Heartbeat, Image, IsrChange, NewTopic, Reassignment, Registration, Reply, View,
};
use klamm_settings::CORDON;
use klamm_wire::BrokerId;
use kube::ResourceExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::plan::REQUEST;
use super::{Disks, Plan, Situation, plan};
use crate::admin::Disk;
use crate::cluster::KafkaCluster;
use crate::fixtures::cluster;

const PARTITION_BYTES: u64 = 100 << 20;

/// Brokers that start and stop when the StatefulSet says so, and copy in no time.
struct World {
    cluster: KafkaCluster,
    controller: Controller,
    replicas: i32,
    running: BTreeSet<BrokerId>,
    pinned: BTreeSet<String>,
    free_bytes: u64,
    /// Whether new replicas catch up between passes.
    copying: bool,
    transcript: String,
}

impl World {
    /// A balanced cluster, whose internal topics have three partitions each.
    fn new(replicas: i32) -> Self {
        let keys = ["offsets.topic.num.partitions", "transaction.state.log.num.partitions"];
        let settings = Configs::from(keys.map(|key| (key.to_owned(), "3".to_owned())));
        let settings = Arc::new(klamm_settings::from_pairs(&settings).unwrap().0);
        let mut world = Self {
            cluster: cluster(json!({"replicas": replicas, "rebalance": {"concurrentMoves": 4}})),
            controller: Controller::new(
                Image::default(),
                settings,
                BrokerId(99),
                None,
                1,
                Duration::ZERO,
            ),
            replicas: 0,
            running: BTreeSet::new(),
            pinned: BTreeSet::new(),
            free_bytes: 1 << 40,
            copying: true,
            transcript: String::new(),
        };
        world.settle();
        world.transcript.clear();
        world
    }

    fn image(&self) -> Image {
        self.controller.image().clone()
    }

    fn send(&mut self, command: Command) {
        match self.controller.handle(command.clone(), Duration::ZERO).1 {
            Reply::Refused(error) => panic!("{command:?}: {error}"),
            Reply::Outcomes(all) => assert!(all.iter().all(Result::is_ok), "{command:?}: {all:?}"),
            Reply::Topics(all) => assert!(all.iter().all(Result::is_ok), "{command:?}: {all:?}"),
            Reply::Registered(_) | Reply::Heartbeat { .. } | Reply::DeletedAcls(_) => {}
        }
    }

    fn create(&mut self, name: &str, partitions: i32, factor: i16) {
        let (partitions, replication_factor) = (Some(partitions), Some(factor));
        let topic =
            NewTopic { name: name.into(), partitions, replication_factor, ..Default::default() };
        self.send(Command::CreateTopics { topics: vec![topic], validate_only: false });
    }

    fn start(&mut self, id: BrokerId) {
        let listener = "INTERNAL".to_owned();
        self.send(Command::Register(Registration {
            id,
            incarnation: self.image().last_broker_epoch().0.unsigned_abs() + 1,
            volume: Default::default(),
            rack: None,
            endpoints: vec![Endpoint {
                listener: listener.clone(),
                host: "pod".into(),
                port: 9091,
            }],
            inter_broker_listener: listener,
            clean_epoch: None,
        }));
        self.running.insert(id);
    }

    fn kill(&mut self, id: i32) {
        let epoch = self.image().broker(BrokerId(id)).unwrap().epoch;
        self.controller.broker_died(BrokerId(id), epoch);
        self.running.remove(&BrokerId(id));
    }

    fn brokers_work(&mut self) {
        let image = self.image();
        for id in self.running.clone() {
            let (epoch, removed) = (image.broker(id).unwrap().epoch, image.removals(id).collect());
            let heartbeat = Heartbeat { id, epoch, caught_up: true, removed, ..Default::default() };
            self.send(Command::Heartbeat(heartbeat));
        }
        let image = self.image();
        let with_epoch = |&id: &BrokerId| (id, image.broker(id).unwrap().epoch);
        for (partition, state) in image.partitions() {
            let isr = state.replicas.iter().filter(|&&id| image.is_active(id));
            let isr: Vec<_> = isr.map(with_epoch).collect();
            if let Some((leader, epoch)) = state.leader.as_ref().map(with_epoch)
                && self.copying
                && isr.len() > state.isr.len()
            {
                let (leader_epoch, partition_epoch) = (state.leader_epoch, state.partition_epoch);
                let changes = vec![IsrChange { partition, leader_epoch, partition_epoch, isr }];
                self.send(Command::AlterIsr { leader, epoch, changes });
            }
        }
    }

    fn plan(&self) -> Plan {
        let image = self.image();
        let disk = |&id: &BrokerId| {
            let mut disk = Disk { free_bytes: Some(self.free_bytes), ..Disk::default() };
            for topic in image.topics().filter(|topic| !topic.is_internal()) {
                let held = topic.partitions_by_id().filter(|(_, it)| it.isr.contains(&id));
                let sizes = held.map(|(partition, _)| (partition.index, PARTITION_BYTES));
                disk.replica_bytes.insert(topic.name.clone(), sizes.collect());
            }
            (id, Ok(disk))
        };
        let disks: Disks = self.running.iter().map(disk).collect();
        let view = View { controller: Some(BrokerId(0)), image, ..View::default() };
        let Self { cluster, replicas, pinned, .. } = self;
        plan(&Situation { cluster, replicas: *replicas, view: Some(&view), disks: &disks, pinned })
    }

    /// One pass of an operator that remembers nothing. Returns whether it has more to do.
    fn pass(&mut self) -> bool {
        let plan = self.plan();
        let mut steps = Vec::new();
        for &(id, cordoned) in &plan.cordons {
            steps.push(format!("{} {id}", if cordoned { "cordon" } else { "open" }));
            let edit = if cordoned { ConfigEdit::Set("*".into()) } else { ConfigEdit::Delete };
            let (resource, edits) = (ConfigResource::Broker(id), vec![(CORDON.into(), edit)]);
            let changes = vec![ConfigChange { resource, replaces_all: false, edits }];
            self.send(Command::AlterConfigs { changes, validate_only: false });
        }
        for it in &plan.moves {
            let moves =
                vec![Reassignment { index: it.partition, target: Some(it.replicas.clone()) }];
            self.send(Command::Reassign {
                topics: vec![(it.topic.clone(), moves)],
                may_resize: true,
            });
        }
        steps.extend((!plan.moves.is_empty()).then(|| format!("{} moves", plan.moves.len())));
        if plan.elect_preferred_leaders {
            steps.push("elect".to_owned());
            let all = |topic: &klamm_metadata::Topic| {
                topic.partitions_by_id().map(|(id, _)| id.index).collect()
            };
            let topics = self.image().topics().map(|it| (it.name.clone(), all(it))).collect();
            self.controller.handle(
                Command::ElectLeaders { election: Election::Preferred, topics },
                Duration::ZERO,
            );
        }
        for &id in &plan.unregister {
            steps.push(format!("unregister {id}"));
            assert_eq!(self.image().load().replicas(id), 0, "{}", self.transcript);
            self.send(Command::Unregister(id));
        }
        steps.extend((plan.replicas != self.replicas).then(|| format!("{} pods", plan.replicas)));
        (self.replicas..plan.replicas).for_each(|id| self.start(BrokerId(id)));
        self.running.retain(|id| id.0 < plan.replicas);
        self.replicas = plan.replicas;
        self.cluster.status.get_or_insert_default().rebalance = plan.status;
        self.brokers_work();
        for (_, partition) in self.image().partitions() {
            assert!(partition.replicas.iter().all(|id| id.0 < self.replicas), "{partition:?}");
        }

        let goes_on = plan.refusal.is_none() && plan.progress.is_some();
        let verdict = plan.refusal.or(plan.progress);
        let verdict = verdict.map_or("done".into(), |it| format!("{}: {}", it.reason, it.message));
        writeln!(self.transcript, "[{}] {verdict}", steps.join(", ")).unwrap();
        goes_on
    }

    /// Passes until there is nothing to do, then writes down each broker's load.
    fn settle(&mut self) {
        assert!((0..60).any(|_| !self.pass()), "it does not end:\n{}", self.transcript);
        let image = self.image();
        let led = |id| image.partitions().filter(|(_, it)| it.leader == Some(id)).count();
        let load = |id| format!("{id}: {}/{}", image.load().replicas(id), led(id));
        let loads: Vec<String> = image.brokers().map(|broker| load(broker.id)).collect();
        writeln!(self.transcript, "replicas/leaders  {}", loads.join("  ")).unwrap();
    }

    fn ask_for(&mut self, replicas: i32) {
        self.cluster.spec.replicas = replicas;
        writeln!(self.transcript, "\n> replicas: {replicas}").unwrap();
    }

    fn scale(&mut self, replicas: i32) {
        self.ask_for(replicas);
        self.settle();
    }

    fn layout(&self, topic: &str) -> Vec<Vec<BrokerId>> {
        let topic = self.image().topic_named(topic).unwrap().clone();
        topic.partitions.iter().map(|partition| partition.replicas.clone()).collect()
    }
}

#[test]
fn a_cluster_grows_shrinks_and_grows_onto_its_old_brokers() {
    let mut world = World::new(3);
    world.create("orders", 9, 3);
    [5, 3, 4].into_iter().for_each(|replicas| world.scale(replicas));
    assert_snapshot!(world.transcript);
}

#[test]
fn too_few_brokers_are_refused_by_name_until_the_causes_are_gone() {
    let mut world = World::new(3);
    world.create("orders", 3, 3);
    world.create("clicks", 3, 1);
    world.pinned.insert("clicks".to_owned());
    world.cluster.spec.config =
        cluster(json!({"config": {"default.replication.factor": 3}})).spec.config;
    let before = world.image();
    world.scale(2);
    assert_eq!((world.replicas, world.image()), (3, before));

    world.pinned.clear();
    world.cluster.spec.config = Default::default();
    let keep = |index| Reassignment { index, target: Some(vec![BrokerId(2)]) };
    let topics = vec![("orders".to_owned(), (0..3).map(keep).collect())];
    world.send(Command::Reassign { topics, may_resize: true });
    for replicas in [1, 3] {
        world.scale(replicas);
        let factors = world.layout("__consumer_offsets").into_iter().map(|it| it.len() as i32);
        assert_eq!(factors.collect::<Vec<_>>(), [replicas; 3]);
    }
    assert_snapshot!(world.transcript);
}

#[test]
fn growth_that_is_taken_back_halfway_copies_nothing_more() {
    let mut world = World::new(3);
    world.create("orders", 9, 3);
    world.copying = false;
    world.ask_for(5);
    (0..3).for_each(|_| assert!(world.pass()));
    world.scale(3);
    assert_snapshot!(world.transcript);
}

#[test]
fn a_removal_that_is_taken_back_lifts_the_cordons_and_evens_out_again() {
    let mut world = World::new(5);
    world.create("orders", 10, 3);
    world.ask_for(3);
    world.pass();
    world.scale(5);
    assert_snapshot!(world.transcript);
}

#[test]
fn a_dead_broker_is_removed_unless_it_has_the_only_copy() {
    let mut world = World::new(4);
    world.create("orders", 4, 3);
    world.create("clicks", 4, 1);
    world.kill(3);
    world.ask_for(3);
    (0..5).for_each(|_| assert!(world.pass()));
    let topics = vec![klamm_metadata::TopicRef::Name("clicks".into())];
    world.send(Command::DeleteTopics { topics });
    world.settle();
    assert_snapshot!(world.transcript);
}

#[test]
fn nothing_moves_while_a_staying_broker_is_down_or_has_no_room() {
    let mut world = World::new(4);
    world.create("orders", 4, 3);
    let before = world.layout("orders");
    world.kill(1);
    world.ask_for(3);
    world.pass();
    world.start(BrokerId(1));
    world.free_bytes = PARTITION_BYTES / 2;
    (0..4).for_each(|_| assert!(world.pass()));
    assert_eq!((world.replicas, world.layout("orders")), (4, before));
    world.free_bytes *= 100;
    world.settle();
    assert_snapshot!(world.transcript);
}

#[test]
fn brokers_that_were_removed_by_hand_are_brought_back_to_be_emptied() {
    let mut world = World::new(4);
    world.kill(3);
    (world.replicas, world.cluster.spec.replicas) = (0, 3);
    assert_eq!(world.plan().replicas, 4);
}

#[test]
fn what_a_person_has_placed_stays_until_a_rebalance_is_asked_for() {
    let mut world = World::new(3);
    for name in ["free", "pinned"] {
        let assignments = vec![vec![BrokerId(0)]; 3];
        let topic = NewTopic { name: name.into(), assignments, ..Default::default() };
        world.send(Command::CreateTopics { topics: vec![topic], validate_only: false });
    }
    world.pinned.insert("pinned".to_owned());
    assert!(!world.pass());

    world.cluster.annotations_mut().insert(REQUEST.to_owned(), "monday".to_owned());
    world.settle();
    assert_eq!(world.layout("pinned"), [[BrokerId(0)]; 3]);
    assert!(!world.layout("free").contains(&vec![BrokerId(0)]));
    let expected = json!({"balancedBrokers": 3, "request": "monday"});
    assert_eq!(json!(world.cluster.status.unwrap().rebalance), expected);
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Each pass checks that no broker goes while it holds a replica.
    #[test]
    fn any_run_of_changes_of_mind_ends_even_and_at_rest(
        topics in vec((1..8i32, 1..=3i16), 1..4),
        edits in vec((3..=6i32, 0..5usize, any::<bool>()), 1..6),
    ) {
        let mut world = World::new(3);
        for (number, &(partitions, factor)) in topics.iter().enumerate() {
            world.create(&format!("t{number}"), partitions, factor);
        }
        world.cluster.annotations_mut().insert(REQUEST.to_owned(), "once".to_owned());
        for (replicas, passes, copying) in edits {
            world.ask_for(replicas);
            world.copying = copying;
            (0..passes).for_each(|_| _ = world.pass());
        }
        world.copying = true;
        world.settle();

        let (image, wanted) = (world.image(), world.cluster.spec.replicas);
        prop_assert_eq!((world.replicas, image.brokers().count() as i32), (wanted, wanted));
        let loads: BTreeSet<_> = image.brokers().map(|it| image.load().replicas(it.id)).collect();
        prop_assert!(loads.last().unwrap() - loads.first().unwrap() <= 1, "{}", world.transcript);
        for (number, &(_, factor)) in topics.iter().enumerate() {
            let layout = world.layout(&format!("t{number}"));
            prop_assert!(layout.iter().all(|it| it.len() == factor as usize), "{:?}", layout);
        }
        prop_assert!(!world.pass() && world.image() == image, "{}", world.transcript);
    }
}
