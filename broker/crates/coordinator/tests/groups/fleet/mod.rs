//! Consumers of every kind that behave as real ones do, in one group, in simulated time.

mod consumer;

use std::collections::BTreeSet;
use std::mem;
use std::net::Ipv4Addr;
use std::time::Duration;

use klamm_coordinator::groups::{Caller, Response};
use klamm_coordinator::{Cluster, Token};
use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_group_heartbeat::{Assignment, ConsumerGroupHeartbeatRequest};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::sync_group::SyncGroupRequest;

pub use self::consumer::Kind;
use self::consumer::{Consumer, Next};
use crate::world::{Catalog, Event, World};

pub type Partitions = BTreeSet<PartitionId>;

const TICK: Duration = Duration::from_millis(100);

pub fn flatten(assignment: &Assignment) -> Partitions {
    let topics = assignment.topic_partitions.iter();
    let ids = topics.flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)));
    ids.map(|(topic, index)| PartitionId { topic, index }).collect()
}

pub fn partitions_of(topics: &[String], catalog: &Catalog) -> Partitions {
    let known = topics.iter().filter_map(|name| catalog.topic_named(name));
    known
        .flat_map(|it| {
            (0..it.partitions as i32).map(move |index| PartitionId { topic: it.id, index })
        })
        .collect()
}

pub struct Fleet {
    pub world: World,
    pub consumers: Vec<Consumer>,
    pub rng: fastrand::Rng,
    /// Of the answers, so many in a hundred never arrive.
    pub loss_percent: u8,
    /// A consumer with partitions to give up does so in one of this many ticks.
    pub sloth: u8,
    requests: u64,
}

impl Fleet {
    pub fn new(seed: u64) -> Self {
        let mut world = World::new();
        (world.config.max_size, world.config.consumer.max_size) = (usize::MAX, usize::MAX);
        world.fail_over();
        let rng = fastrand::Rng::with_seed(seed);
        Self { world, consumers: Vec::new(), rng, loss_percent: 0, sloth: 1, requests: 0 }
    }

    pub fn start(&mut self, kind: Kind, instance_id: Option<String>, topics: Vec<String>) {
        let id = if kind == Kind::Modern { self.rng.u64(..).to_string() } else { String::new() };
        self.consumers.push(Consumer { kind, instance_id, topics, id, ..Default::default() });
    }

    /// A static consumer keeps its place in the group.
    pub fn stop(&mut self, position: usize) -> Consumer {
        let (consumer, caller) = (self.consumers.remove(position), self.caller());
        let (now, World { coordinator, topics, .. }) = (self.world.now(), &mut self.world);
        let (group_id, member_id) = ("g".to_owned(), consumer.id.clone());
        let effects = match (consumer.kind, consumer.instance_id.clone()) {
            (Kind::Modern, instance_id) => {
                let member_epoch = if instance_id.is_some() { -2 } else { -1 };
                let request = ConsumerGroupHeartbeatRequest {
                    group_id,
                    member_id,
                    member_epoch,
                    instance_id,
                    ..Default::default()
                };
                coordinator.consumer_heartbeat(caller, &request, topics, now)
            }
            (_, Some(_)) => return consumer,
            (_, None) => {
                let members = vec![MemberIdentity { member_id, ..Default::default() }];
                let request = LeaveGroupRequest { group_id, members, ..Default::default() };
                coordinator.leave(caller, &request, topics, now)
            }
        };
        self.world.apply(effects);
        consumer
    }

    pub fn fail_over(&mut self) {
        self.deliver();
        self.world.fail_over();
        self.consumers
            .iter_mut()
            .filter(|it| it.waits_for.is_some())
            .for_each(Consumer::miss_answer);
    }

    /// Lets each consumer act once, and checks that no two read the same partition.
    pub fn tick(&mut self) {
        self.world.wait(TICK);
        self.deliver();
        let now = self.world.now().monotonic;
        for position in 0..self.consumers.len() {
            let consumer = &mut self.consumers[position];
            if consumer.owned != consumer.told && self.rng.u8(..self.sloth) == 0 {
                consumer.owned.clone_from(&consumer.told);
                consumer.due = now;
                if consumer.kind == Kind::Cooperative && consumer.waits_for.is_none() {
                    consumer.next = Next::Join;
                }
            }
            if consumer.waits_for.is_none() && consumer.due <= now {
                self.send(position);
                self.deliver();
            }
        }
        let mut read = BTreeSet::new();
        for partition in self.consumers.iter().flat_map(|consumer| &consumer.owned) {
            assert!(read.insert(partition), "two read {partition:?}: {:#?}", self.consumers);
        }
    }

    fn caller(&mut self) -> Caller<'static> {
        self.requests += 1;
        let address = Ipv4Addr::LOCALHOST.into();
        Caller { token: Token(self.requests), version: 5, client_id: "", address }
    }

    fn send(&mut self, position: usize) {
        let (caller, now) = (self.caller(), self.world.now());
        let (me, World { coordinator, topics, .. }) =
            (&mut self.consumers[position], &mut self.world);
        me.waits_for = Some(caller.token);
        let (group_id, member_id) = ("g".to_owned(), me.id.clone());
        let (generation_id, group_instance_id) = (me.epoch, me.instance_id.clone());
        let effects = match &me.next {
            _ if me.kind == Kind::Modern => {
                coordinator.consumer_heartbeat(caller, &me.heartbeat(), topics, now)
            }
            Next::Join => coordinator.join(caller, &me.join(), topics, now),
            Next::Sync(assignments) => {
                let request = SyncGroupRequest {
                    group_id,
                    generation_id,
                    member_id,
                    group_instance_id,
                    assignments: assignments.clone(),
                    ..Default::default()
                };
                coordinator.sync(caller, &request, topics, now)
            }
            Next::Heartbeat => {
                let request =
                    HeartbeatRequest { group_id, generation_id, member_id, group_instance_id };
                coordinator.heartbeat(caller, &request, topics, now)
            }
        };
        self.world.apply(effects);
    }

    fn deliver(&mut self) {
        let now = self.world.now().monotonic;
        for event in mem::take(&mut self.world.events) {
            let (token, response) = match event {
                Event::Answered(token, response) => (token, Some(response)),
                Event::Failed(token) => (token, None),
                _ => continue,
            };
            let Some(me) = self.consumers.iter_mut().find(|it| it.waits_for == Some(token)) else {
                continue;
            };
            (me.waits_for, me.due) = (None, now);
            match response.filter(|_| self.rng.u8(..100) >= self.loss_percent) {
                None => me.miss_answer(),
                Some(Response::ConsumerHeartbeat(response)) => me.hear(response),
                Some(classic) => me.hear_classic(classic, &self.world.topics),
            }
        }
    }
}
