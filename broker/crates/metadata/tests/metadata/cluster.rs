//! A controller with make-believe broker processes around it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{
    Command, ConfigChange, ConfigEdit, ConfigResource, Configs, Controller, Endpoint, Heartbeat,
    Image, IsrChange, NewTopic, Partition, Reassignment, Record, Registration, Reply,
};
use klamm_settings::BrokerSettings;
use klamm_wire::{ApiError, BrokerEpoch, BrokerId, EpochEnd, ErrorCode, PartitionId, VolumeId};
use uuid::Uuid;

/// The controller's own id, which no test registers unless it is about the controller's broker.
pub const CONTROLLER: BrokerId = BrokerId(9);

pub struct Cluster {
    pub controller: Controller,
    /// What the records add up to after a trip through JSON, as brokers see it.
    pub image: Image,
    pub now: Duration,
    nodes: BTreeMap<BrokerId, Node>,
    settings: Arc<BrokerSettings>,
    seed: u64,
}

/// A broker's process and volume.
#[derive(Default)]
pub struct Node {
    pub running: bool,
    pub stopping: bool,
    pub disk_full: bool,
    pub offline: BTreeSet<PartitionId>,
    pub epoch: BrokerEpoch,
    pub incarnation: u64,
    pub volume: u64,
    pub clean_epoch: Option<BrokerEpoch>,
    pub log_ends: BTreeMap<PartitionId, EpochEnd>,
}

pub fn ids(numbers: &[i32]) -> Vec<BrokerId> {
    numbers.iter().copied().map(BrokerId).collect()
}

/// Parses `key=value key=value`.
pub fn configs(pairs: &str) -> Configs {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn settings(overrides: &str) -> Arc<BrokerSettings> {
    // Most tests have too few brokers for these internal topics, which keeps them out of their way.
    let mut pairs = configs(
        "offsets.topic.replication.factor=8 transaction.state.log.replication.factor=8 \
         broker.session.timeout.ms=4000",
    );
    pairs.extend(configs(overrides));
    pairs.retain(|_, value| !value.is_empty());
    Arc::new(klamm_settings::from_pairs(&pairs).unwrap().0)
}

/// Each item's error, or the whole command's.
pub fn errors(reply: Reply) -> Vec<Option<ApiError>> {
    match reply {
        Reply::Topics(topics) => topics.into_iter().map(Result::err).collect(),
        Reply::Outcomes(outcomes) => outcomes.into_iter().map(Result::err).collect(),
        Reply::Refused(error) => vec![Some(error)],
        Reply::Registered(_) | Reply::Heartbeat { .. } | Reply::DeletedAcls(_) => vec![None],
    }
}

pub fn codes(reply: Reply) -> Vec<ErrorCode> {
    errors(reply).into_iter().map(|error| error.map_or(ErrorCode::NONE, |it| it.code)).collect()
}

impl Cluster {
    /// Starts brokers `1..=brokers`.
    pub fn new(brokers: i32, overrides: &str) -> Self {
        let (settings, seed, now) = (settings(overrides), 1, Duration::ZERO);
        let controller =
            Controller::new(Image::default(), settings.clone(), CONTROLLER, None, seed, now);
        let mut cluster = Self {
            controller,
            image: Image::default(),
            now,
            nodes: BTreeMap::new(),
            settings,
            seed,
        };
        for id in 1..=brokers {
            cluster.start(BrokerId(id));
        }
        cluster
    }

    pub fn node(&mut self, id: BrokerId) -> &mut Node {
        self.nodes.entry(id).or_default()
    }

    pub fn partition(&self, topic: &str, index: i32) -> (PartitionId, Partition) {
        let id = PartitionId { topic: self.image.topic_named(topic).unwrap().id, index };
        (id, self.image.partition(id).unwrap().clone())
    }

    fn commit(&mut self, records: Vec<Record>) {
        let json = serde_json::to_vec(&records).unwrap();
        for record in serde_json::from_slice::<Vec<Record>>(&json).unwrap() {
            self.image.apply(&record);
        }
        assert!(self.image == *self.controller.image(), "the records miss a change");
    }

    pub fn send(&mut self, command: Command) -> Reply {
        let (records, reply) = self.controller.handle(command, self.now);
        self.commit(records);
        reply
    }

    /// A new controller starts from a snapshot, with other static settings if any are given.
    pub fn take_over(&mut self, predecessor: Option<(BrokerId, Duration)>, overrides: &str) {
        if !overrides.is_empty() {
            self.settings = settings(overrides);
        }
        let image = Image::from(self.image.snapshot());
        let settings = self.settings.clone();
        self.seed += 1;
        self.controller =
            Controller::new(image, settings, CONTROLLER, predecessor, self.seed, self.now);
        self.tick();
    }

    pub fn tick(&mut self) {
        let records = self.controller.tick(self.now);
        self.commit(records);
    }

    /// Lets time pass, with a heartbeat from every running broker each second.
    pub fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            let running = self.nodes.iter().filter(|(_, node)| node.running);
            for id in running.map(|(&id, _)| id).collect::<Vec<_>>() {
                self.heartbeat(id);
            }
            self.tick();
        }
    }

    pub fn registration(&mut self, id: BrokerId) -> Registration {
        let node = self.node(id);
        let host = format!("broker-{id}");
        Registration {
            id,
            incarnation: node.incarnation,
            volume: VolumeId(Uuid::from_u64_pair(id.0 as u64, node.volume)),
            rack: None,
            endpoints: vec![Endpoint { listener: "INTERNAL".into(), host, port: 9091 }],
            inter_broker_listener: "INTERNAL".into(),
            clean_epoch: node.clean_epoch.take(),
        }
    }

    /// A new process registers.
    pub fn register(&mut self, id: BrokerId) -> Reply {
        self.node(id).incarnation += 1;
        let registration = self.registration(id);
        let reply = self.send(Command::Register(registration));
        if let Reply::Registered(epoch) = reply {
            let node = self.node(id);
            (node.running, node.stopping, node.epoch) = (true, false, epoch);
        }
        reply
    }

    /// A new process registers and catches up.
    pub fn start(&mut self, id: BrokerId) -> Reply {
        let reply = self.register(id);
        if let Reply::Registered(_) = reply {
            self.heartbeat(id);
        }
        reply
    }

    pub fn heartbeat(&mut self, id: BrokerId) -> Reply {
        let node = &self.nodes[&id];
        let log_ends = self.image.awaited_log_ends(id).map(|(partition, epoch)| {
            (partition, epoch, node.log_ends.get(&partition).copied().unwrap_or_default())
        });
        self.send(Command::Heartbeat(Heartbeat {
            id,
            epoch: node.epoch,
            caught_up: true,
            shutting_down: node.stopping,
            deleted: self.image.deletions().map(|deletion| deletion.topic).collect(),
            removed: self.image.removals(id).collect(),
            log_ends: log_ends.collect(),
            disk_full: node.disk_full,
            offline: node.offline.clone(),
        }))
    }

    pub fn sigterm(&mut self, id: BrokerId) -> Reply {
        self.node(id).stopping = true;
        self.heartbeat(id)
    }

    /// The process flushes, marks its volume clean and ends, without a word to the controller.
    pub fn exit_unheard(&mut self, id: BrokerId) {
        let node = self.node(id);
        (node.running, node.clean_epoch) = (false, Some(node.epoch));
    }

    pub fn exit(&mut self, id: BrokerId) -> Reply {
        self.exit_unheard(id);
        let epoch = self.node(id).epoch;
        self.send(Command::Leave { id, epoch })
    }

    /// The process dies, and the controller notices at once.
    pub fn kill(&mut self, id: BrokerId) {
        self.node(id).running = false;
        let records = self.controller.broker_died(id, self.nodes[&id].epoch);
        self.commit(records);
    }

    pub fn wipe(&mut self, id: BrokerId) {
        let node = self.node(id);
        *node = Node { volume: node.volume + 1, incarnation: node.incarnation, ..Node::default() };
    }

    /// What a leader with current metadata would send to get this ISR.
    pub fn proposal(&self, partition: PartitionId, isr: &[BrokerId]) -> IsrChange {
        let Partition { leader_epoch, partition_epoch, .. } =
            *self.image.partition(partition).unwrap();
        let epoch = |id| self.nodes.get(&id).map_or(BrokerEpoch::NONE, |node| node.epoch);
        let isr = isr.iter().map(|&id| (id, epoch(id))).collect();
        IsrChange { partition, leader_epoch, partition_epoch, isr }
    }

    pub fn propose(&mut self, leader: BrokerId, change: IsrChange) -> Reply {
        let epoch = self.node(leader).epoch;
        self.send(Command::AlterIsr { leader, epoch, changes: vec![change] })
    }

    pub fn alter_isr(&mut self, partition: PartitionId, isr: &[BrokerId]) -> Reply {
        let leader = self.image.partition(partition).unwrap().leader.unwrap();
        self.propose(leader, self.proposal(partition, isr))
    }

    /// Every leader adds every active replica to its ISR.
    pub fn catch_up(&mut self) {
        let image = self.image.clone();
        for (id, partition) in image.partitions().filter(|(_, it)| it.leader.is_some()) {
            let mut isr = partition.replicas.clone();
            isr.retain(|&id| image.is_active(id) || partition.leader == Some(id));
            if isr.len() > partition.isr.len() {
                assert_eq!(codes(self.alter_isr(id, &isr)), [ErrorCode::NONE]);
            }
        }
    }

    pub fn create(&mut self, topic: NewTopic) -> Reply {
        self.send(Command::CreateTopics { topics: vec![topic], validate_only: false })
    }

    /// `None` cancels the partition's move.
    pub fn reassign(&mut self, topic: &str, index: i32, target: Option<Vec<BrokerId>>) -> Reply {
        let topics = vec![(topic.to_owned(), vec![Reassignment { index, target }])];
        self.send(Command::Reassign { topics, may_resize: true })
    }

    pub fn set(&mut self, resource: ConfigResource, pairs: &str) -> Reply {
        let edits = configs(pairs).into_iter().map(|(key, value)| (key, ConfigEdit::Set(value)));
        let changes = vec![ConfigChange { resource, replaces_all: false, edits: edits.collect() }];
        self.send(Command::AlterConfigs { changes, validate_only: false })
    }
}
