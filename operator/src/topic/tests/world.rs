//! One Topic, the brokers' real controller, and an operator that remembers nothing between passes.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use klamm_metadata::{
    Command, ConfigChange, ConfigEdit, ConfigResource, Controller, Endpoint, Heartbeat, Host,
    Image, IsrChange, NewPartitions, NewTopic, Reassignment, Registration, Reply, TopicRef,
};
use klamm_wire::{BrokerId, VolumeId};
use serde_json::{Value, json};

use crate::admin::{Placement, Roster};
use crate::cluster::KafkaCluster;
use crate::fixtures::{cluster, parse, roster};
use crate::status::Verdict;
use crate::topic::Topic;
use crate::topic::observe::LiveTopic;
use crate::topic::plan::{Observed, Plan, Step, plan, wanted_configs};

const NAME: &str = "orders";

pub struct World {
    pub topic: Topic,
    pub cluster: KafkaCluster,
    pub roster: Roster,
    /// How long the cluster has been unready.
    pub unready_seconds: i64,
    controller: Controller,
}

impl World {
    /// Brokers on three racks, which take turns, and a minimum ISR of 2.
    pub fn new(brokers: i32) -> Self {
        let pairs = json!({"min.insync.replicas": "2", "offsets.topic.num.partitions": "1"});
        let settings = Arc::new(klamm_settings::from_pairs(&parse(pairs)).unwrap().0);
        let mut cluster = cluster(json!({"replicas": brokers}));
        cluster.status = parse(json!({"conditions": [{
            "type": "Ready", "status": "False", "reason": "", "message": "",
            "lastTransitionTime": Timestamp::UNIX_EPOCH,
        }]}));
        let mut world = Self {
            topic: Topic::new(NAME, parse(json!({"clusterRef": {"name": "main"}}))),
            cluster,
            roster: roster(brokers),
            unready_seconds: 0,
            controller: Controller::new(
                Image::default(),
                settings,
                BrokerId(0),
                None,
                1,
                Duration::ZERO,
            ),
        };
        (0..brokers).for_each(|id| world.start_broker(BrokerId(id)));
        world
    }

    fn start_broker(&mut self, id: BrokerId) {
        let listener = "INTERNAL".to_owned();
        let reply = self.send(Command::Register(Registration {
            id,
            incarnation: 1,
            volume: VolumeId(format!("{:032x}", id.0 + 1).parse().unwrap()),
            rack: Some(format!("rack-{}", id.0 % 3)),
            endpoints: vec![Endpoint {
                listener: listener.clone(),
                host: format!("broker-{id}"),
                port: 9091,
            }],
            inter_broker_listener: listener,
            clean_epoch: None,
        }));
        let Reply::Registered(epoch) = reply else { panic!("{reply:?}") };
        self.send(Command::Heartbeat(Heartbeat {
            id,
            epoch,
            caught_up: true,
            ..Default::default()
        }));
    }

    pub fn edit(&mut self, mut spec: Value) {
        spec["clusterRef"] = json!({"name": "main"});
        self.topic.spec = parse(spec);
    }

    pub fn live(&self) -> Option<&klamm_metadata::Topic> {
        self.controller.image().topic_named(NAME).map(|topic| &**topic)
    }

    pub fn plan(&self) -> Plan {
        let hosts =
            self.controller.image().brokers().map(|it| Host { id: it.id, rack: it.rack.clone() });
        let observed = Observed {
            cluster: &self.cluster,
            roster: &self.roster,
            hosts: &hosts.collect::<Vec<_>>(),
            live: self.live().map(LiveTopic::from),
            now: Timestamp::from_second(self.unready_seconds).unwrap(),
        };
        let before = self.topic.status.clone().unwrap_or_default();
        plan(&self.topic, &wanted_configs(&self.topic).unwrap(), &before, &observed)
    }

    /// A whole pass: the steps taken, and the verdict that it publishes.
    pub fn pass(&mut self) -> (Vec<Step>, Verdict) {
        let Plan { steps, status, .. } = self.plan();
        self.topic.status = Some(status);
        steps.iter().for_each(|step| self.take(step));
        let Plan { mut status, verdict, .. } = self.plan();
        status.summary = parse(json!({"conditions": [{
            "type": "Ready", "status": format!("{:?}", verdict.truth), "reason": verdict.reason,
            "message": verdict.message, "lastTransitionTime": Timestamp::UNIX_EPOCH,
        }]}));
        self.topic.status = Some(status);
        (steps, verdict)
    }

    /// Fails if the controller refuses.
    pub fn take(&mut self, step: &Step) {
        let (name, validate_only) = (NAME.to_owned(), false);
        self.send(match step {
            Step::Create { placement, configs } => {
                let topic = NewTopic { name, configs: configs.clone(), ..Default::default() };
                let topic = match placement {
                    &Placement::Counts { partitions, replicas } => {
                        NewTopic { partitions, replication_factor: replicas, ..topic }
                    }
                    Placement::Explicit(all) => NewTopic { assignments: all.clone(), ..topic },
                };
                Command::CreateTopics { topics: vec![topic], validate_only }
            }
            Step::Configure(edits) => {
                let edits = edits.iter().map(|(key, value)| {
                    (key.clone(), value.clone().map_or(ConfigEdit::Delete, ConfigEdit::Set))
                });
                let resource = ConfigResource::Topic(name);
                let change = ConfigChange { resource, replaces_all: false, edits: edits.collect() };
                Command::AlterConfigs { changes: vec![change], validate_only }
            }
            Step::Move(moves) => {
                let moves = moves.iter().map(|(index, replicas)| Reassignment {
                    index: *index as i32,
                    target: Some(replicas.clone()),
                });
                Command::Reassign { topics: vec![(name, moves.collect())], may_resize: true }
            }
            Step::Grow { partitions, assignments } => {
                let assignments = Some(assignments.clone()).filter(|it| !it.is_empty());
                let topics = vec![NewPartitions { name, count: *partitions, assignments }];
                Command::CreatePartitions { topics, validate_only }
            }
        });
    }

    pub fn configure_elsewhere(&mut self, edits: Value) {
        self.take(&Step::Configure(parse(edits)));
    }

    pub fn delete_elsewhere(&mut self) {
        self.send(Command::DeleteTopics { topics: vec![TopicRef::Name(NAME.to_owned())] });
    }

    /// All replicas of the `chosen` partitions join their ISRs.
    pub fn catch_up(&mut self, chosen: impl Fn(i32) -> bool) {
        let Some(topic) = self.live().cloned() else { return };
        for (id, partition) in topic.partitions_by_id() {
            if !chosen(id.index) || partition.isr.len() == partition.replicas.len() {
                continue;
            }
            let epoch = |id| self.controller.image().broker(id).unwrap().epoch;
            let change = IsrChange {
                partition: id,
                leader_epoch: partition.leader_epoch,
                partition_epoch: partition.partition_epoch,
                isr: partition.replicas.iter().map(|&id| (id, epoch(id))).collect(),
            };
            let leader = partition.leader.unwrap();
            self.send(Command::AlterIsr { leader, epoch: epoch(leader), changes: vec![change] });
        }
    }

    /// Fails if the command is refused, or leaves a partition under its minimum ISR.
    fn send(&mut self, command: Command) -> Reply {
        let (_, reply) = self.controller.handle(command.clone(), Duration::ZERO);
        let is_refused = match &reply {
            Reply::Topics(outcomes) => outcomes.iter().any(Result::is_err),
            Reply::Outcomes(outcomes) => outcomes.iter().any(Result::is_err),
            other => matches!(other, Reply::Refused(_)),
        };
        assert!(!is_refused, "{command:?}: {reply:?}");
        if let Some(topic) = self.live() {
            let short = topic.partitions.iter().find(|it| it.isr.len() < topic.min_isr(it));
            assert_eq!(short, None, "after {command:?}");
        }
        reply
    }
}
