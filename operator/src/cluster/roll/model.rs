//! A small Kubernetes and its brokers, for the planner to run against. It panics when a planned
//! stop, the operator's or a drain's, takes a replica that a partition needs.

use std::collections::BTreeSet;

use klamm_metadata::{BrokerState, Move, Partition, Record, View};
use klamm_wire::{BrokerId, TopicId};
use serde_json::json;

use super::{Budget, Means, Progress, Roll, Situation, plan};
use crate::cluster::metadata::MetadataError;
use crate::cluster::origin::Origin;
use crate::cluster::pods::{BrokerPod, Health};
use crate::cluster::{KafkaCluster, names};
use crate::fixtures::{active_broker, cluster, parse};

pub const BAD_IMAGE: &str = "bad";

pub struct World {
    cluster: KafkaCluster,
    wanted: Origin,
    template: Origin,
    /// By broker id.
    pub pods: Vec<Option<BrokerPod>>,
    /// Each is a topic of its own, with its name and `min.insync.replicas`.
    pub partitions: Vec<(String, usize, Partition)>,
    controller: Option<BrokerId>,
    /// Brokers that cannot catch up.
    pub stuck: BTreeSet<usize>,
    pub budget_closed: bool,
    pub is_metadata_readable: bool,
    pub last_users: Vec<&'static str>,
    pub transcript: Vec<String>,
}

fn broker(id: usize) -> BrokerId {
    BrokerId(id as i32)
}

impl World {
    /// Healthy brokers of the image `v1`, with the first as the controller.
    pub fn new(brokers: usize) -> Self {
        let cluster = cluster(json!({"replicas": brokers}));
        let origin = Origin::new(&cluster, "v1", Default::default(), None);
        let mut world = Self {
            cluster,
            wanted: origin.clone(),
            template: origin,
            pods: Vec::new(),
            partitions: Vec::new(),
            controller: Some(broker(0)),
            stuck: BTreeSet::new(),
            budget_closed: false,
            is_metadata_readable: true,
            last_users: Vec::new(),
            transcript: Vec::new(),
        };
        world.pods = (0..brokers).map(|id| Some(world.new_pod(id, Health::Ready))).collect();
        world
    }

    pub fn with_topic(mut self, name: &str, min_isr: usize, replicas: &[usize]) -> Self {
        let replicas: Vec<_> = replicas.iter().copied().map(broker).collect();
        let (leader, isr) = (replicas.first().copied(), replicas.clone());
        let partition = Partition { replicas, isr, leader, ..Partition::default() };
        self.partitions.push((name.to_owned(), min_isr, partition));
        self
    }

    pub fn set_image(&mut self, image: &str) {
        self.transcript.push(format!("> the image becomes {image}"));
        self.wanted = Origin::new(&self.cluster, image, Default::default(), None);
    }

    /// The broker drops out of its ISRs, and Kubernetes sees nothing of it.
    pub fn fall_behind(&mut self, id: usize) {
        self.transcript.push(format!("> broker {id} falls behind"));
        self.stuck.insert(id);
        self.leave_isrs(id);
    }

    /// The broker is cut off, and Kubernetes has noticed.
    pub fn lose_node(&mut self, id: usize) {
        self.fall_behind(id);
        self.pods[id].as_mut().unwrap().health = Health::Unheard;
    }

    pub fn heal(&mut self, id: usize) {
        self.transcript.push(format!("> broker {id} can catch up"));
        self.stuck.remove(&id);
    }

    /// The broker's process ends, and fails to start for as long as the broker is stuck.
    pub fn crash(&mut self, id: usize) {
        if let Some(pod) = self.pods[id].as_mut().filter(|pod| pod.health.is_running()) {
            pod.health = Health::Failing("CrashLoopBackOff".to_owned());
            self.transcript.push(format!("> broker {id} crashes"));
            self.leave_isrs(id);
            self.elect_controller();
        }
    }

    /// Starts to give the last topic a replica on a broker that copies slowly.
    pub fn add_replica(&mut self, id: usize) {
        self.transcript.push(format!("> a move adds a replica on broker {id}"));
        self.stuck.insert(id);
        let (_, _, partition) = self.partitions.last_mut().unwrap();
        let from = partition.replicas.clone();
        partition.replicas.push(broker(id));
        partition.adding.push(broker(id));
        partition.moving = Some(Box::new(Move { from, to: partition.replicas.clone() }));
    }

    pub fn drain(&mut self, id: usize) {
        let outcome = if self.evict(id) { "evicts" } else { "is refused" };
        self.transcript.push(format!("> a drain {outcome} broker {id}"));
    }

    /// One pass of an operator that remembers nothing but the status.
    pub fn pass(&mut self) -> Roll {
        let view = match self.is_metadata_readable {
            true => Ok(self.view()),
            false => Err(MetadataError::Store("timed out".to_owned())),
        };
        let roll = plan(&Situation {
            cluster: &self.cluster,
            replicas: self.cluster.spec.replicas,
            pods: &self.pods.iter().flatten().cloned().collect::<Vec<_>>(),
            wanted: &self.wanted,
            template_is_current: self.template == self.wanted,
            budget: self.budget(),
            last_users: &self.last_users,
            pod_refusal: None,
            view: view.as_ref(),
        });
        let condition = roll.progress.condition();
        self.cluster.status = Some(parse(json!({"conditions": [{
            "type": condition.kind,
            "status": format!("{:?}", condition.truth),
            "reason": condition.reason,
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]})));

        let mut line = format!("{}: {}", condition.reason, condition.message);
        self.template = self.wanted.clone();
        if self.budget_closed != roll.close_budget {
            self.budget_closed = roll.close_budget;
            line += if roll.close_budget { " [closes the budget]" } else { " [opens the budget]" };
        }
        if let Some(restart) = &roll.restart {
            line += &format!(" [{:?}]", restart.means);
            let id = restart.pod.id.0 as usize;
            match restart.means {
                Means::Eviction => assert!(self.evict(id), "a hopeless eviction: {line}"),
                Means::Deletion => self.stop(id),
            }
        }
        if roll.elect_preferred_leaders {
            line += " [elects]";
            for (_, _, it) in &mut self.partitions {
                it.leader = Some(it.replicas[0]).filter(|id| it.isr.contains(id)).or(it.leader);
            }
        }
        if self.transcript.last() != Some(&line) {
            self.transcript.push(line);
        }
        roll
    }

    /// Moves a pod on by one step of its life.
    pub fn tick(&mut self, id: usize) {
        let Some(pod) = self.pods[id].clone() else {
            self.pods[id] = Some(self.new_pod(id, Health::Starting));
            return;
        };
        let (is_bad, is_stuck) = (pod.origin.image() == BAD_IMAGE, self.stuck.contains(&id));
        let health = match pod.health {
            Health::Stopping => {
                self.leave_isrs(id);
                None
            }
            Health::Starting if is_bad => Some(Health::Failing("ImagePullBackOff".to_owned())),
            Health::Starting => Some(Health::CatchingUp),
            Health::Failing(_) if !is_bad && !is_stuck => Some(Health::Recovering),
            health @ Health::Failing(_) => Some(health),
            health => {
                let joined = !is_stuck && self.join_an_isr(id);
                let lags = self.partitions.iter().any(|(_, _, it)| it.is_lagging(broker(id)));
                Some(if joined || lags || is_stuck && self.is_missed(id) {
                    health
                } else {
                    Health::Ready
                })
            }
        };
        self.pods[id] = health.map(|health| BrokerPod { health, ..pod });
        self.elect_controller();
    }

    /// Runs everything for long enough to come to rest, and returns how the roll then stands.
    pub fn settle(&mut self) -> Progress {
        for _ in 0..(self.pods.len() + 1) * (self.partitions.len() + 8) {
            self.pass();
            (0..self.pods.len()).for_each(|id| self.tick(id));
        }
        self.pass().progress
    }

    fn new_pod(&self, id: usize, health: Health) -> BrokerPod {
        let (name, origin) = (names::pod(&self.cluster, id as i32), self.template.clone());
        BrokerPod { id: broker(id), name, health, origin, ..BrokerPod::default() }
    }

    fn health(&self, id: BrokerId) -> Option<&Health> {
        self.pods[id.0 as usize].as_ref().map(|pod| &pod.health)
    }

    fn runs(&self, id: BrokerId) -> bool {
        self.health(id).is_some_and(Health::is_running)
    }

    fn unready(&self) -> usize {
        self.pods.len() - self.pods.iter().flatten().filter(|pod| pod.is_ready()).count()
    }

    fn budget(&self) -> Budget {
        match (self.budget_closed, self.unready()) {
            (true, _) => Budget::Closed,
            (false, 0) => Budget::Open,
            (false, _) => Budget::Spent,
        }
    }

    /// As the Eviction API decides under the default policy for unhealthy pods.
    fn evict(&mut self, id: usize) -> bool {
        let is_admitted = match self.health(broker(id)) {
            None | Some(Health::Stopping) => false,
            Some(Health::Starting) => true,
            Some(Health::Ready) => self.budget() == Budget::Open,
            Some(_) => !self.budget_closed && self.unready() == 1,
        };
        if is_admitted {
            self.stop(id);
        }
        is_admitted
    }

    fn stop(&mut self, id: usize) {
        let going = broker(id);
        for (name, min_isr, it) in self.partitions.iter().filter(|it| it.2.isr.contains(&going)) {
            let staying =
                it.isr.iter().filter(|&&other| other != going && self.runs(other)).count();
            assert!(
                !self.runs(going) || staying >= *min_isr || staying + 1 == it.replicas.len(),
                "{name} needs broker {id}: {it:?}\n{}",
                self.transcript.join("\n")
            );
        }
        self.pods[id].as_mut().unwrap().health = Health::Stopping;
    }

    fn leave_isrs(&mut self, id: usize) {
        for (_, _, it) in &mut self.partitions {
            it.isr.retain(|&member| member != broker(id));
            it.leader = it.leader.filter(|&it| it != broker(id)).or(it.isr.first().copied());
        }
    }

    /// Whether a partition lacks this broker, other than as a replica that is being added.
    fn is_missed(&self, id: usize) -> bool {
        let id = broker(id);
        (self.partitions.iter()).any(|(_, _, it)| {
            it.replicas.contains(&id) && !it.isr.contains(&id) && it.adding != [id]
        })
    }

    fn join_an_isr(&mut self, id: usize) -> bool {
        let id = broker(id);
        let mut partitions = self.partitions.iter_mut().map(|(_, _, it)| it);
        let lacking = partitions.find(|it| it.replicas.contains(&id) && !it.isr.contains(&id));
        let Some(partition) = lacking else { return false };
        partition.isr.push(id);
        partition.leader = partition.leader.or(Some(id));
        if partition.adding == [id] {
            (partition.adding, partition.moving) = (Vec::new(), None);
        }
        true
    }

    fn elect_controller(&mut self) {
        let first_running = (0..self.pods.len()).map(broker).find(|&id| self.runs(id));
        self.controller = self.controller.filter(|&id| self.runs(id)).or(first_running);
    }

    fn view(&self) -> View {
        let mut records = Vec::new();
        for id in (0..self.pods.len()).map(broker) {
            records.push(active_broker(id.0));
            if !self.runs(id) && self.health(id) != Some(&Health::Stopping) {
                records.push(Record::BrokerState { id, state: BrokerState::Fenced });
            }
        }
        for (number, (name, min_isr, partition)) in self.partitions.iter().enumerate() {
            let id = TopicId(format!("{:032x}", number + 1).parse().unwrap());
            let (name, configs) = (name.clone(), Default::default());
            records.push(Record::Topic { id, name, configs, min_insync_replicas: *min_isr });
            records
                .push(Record::Partitions { topic: id, partitions: vec![(0, partition.clone())] });
        }
        View { controller: self.controller, image: records.into(), ..View::default() }
    }
}
