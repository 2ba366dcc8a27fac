//! Consumers of every kind that behave as real ones do, in one group, in simulated time.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::net::Ipv4Addr;
use std::time::Duration;

use klamm_coordinator::groups::{Caller, Response};
use klamm_coordinator::{Cluster, Token};
use klamm_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition,
};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use klamm_wire::{ErrorCode, PartitionId};

use crate::world::{Catalog, Event, World, name_of};

pub type Partitions = BTreeSet<PartitionId>;

const TICK: Duration = Duration::from_millis(100);
const CLASSIC_HEARTBEAT: Duration = Duration::from_secs(3);
const TIMEOUT_MS: i32 = 45_000;

pub fn flatten(assignment: &Assignment) -> Partitions {
    let topics = assignment.topic_partitions.iter();
    let ids = topics.flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)));
    ids.map(|(topic, index)| PartitionId { topic, index }).collect()
}

fn by_name(partitions: &Partitions) -> Vec<TopicPartition> {
    let named =
        |it: &PartitionId| TopicPartition { topic: name_of(it.topic), partitions: vec![it.index] };
    partitions.iter().map(named).collect()
}

fn by_id(topics: &[TopicPartition], catalog: &Catalog) -> Partitions {
    let known = topics.iter().filter_map(|it| Some((catalog.topic_named(&it.topic)?.id, it)));
    known
        .flat_map(|(topic, it)| {
            it.partitions.iter().map(move |&index| PartitionId { topic, index })
        })
        .collect()
}

pub fn partitions_of(topics: &[String], catalog: &Catalog) -> Partitions {
    let known = topics.iter().filter_map(|name| catalog.topic_named(name));
    known
        .flat_map(|it| {
            (0..it.partitions as i32).map(move |index| PartitionId { topic: it.id, index })
        })
        .collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Modern,
    /// Classic, and gives up everything before it joins.
    Eager,
    /// Classic, and gives up only what it has to.
    Cooperative,
}

#[derive(Debug, Default)]
enum Next {
    #[default]
    Join,
    Sync(Vec<SyncGroupRequestAssignment>),
    Heartbeat,
}

#[derive(Debug, Default)]
pub struct Consumer {
    pub kind: Kind,
    pub instance_id: Option<String>,
    pub topics: Vec<String>,
    /// What it is reading.
    pub owned: Partitions,
    /// What it was last told to read. It lets go of the rest in its own time.
    told: Partitions,
    /// What the coordinator knows it to own and to subscribe to, if that is certain.
    reported: Option<(Partitions, Vec<String>)>,
    id: String,
    epoch: i32,
    next: Next,
    due: Duration,
    waits_for: Option<Token>,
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

impl Consumer {
    /// Whether it reads what it should, and has nothing to tell.
    pub fn is_at_rest(&self) -> bool {
        let has_joined = matches!(self.next, Next::Heartbeat);
        has_joined && self.owned == self.told
    }

    fn miss_answer(&mut self) {
        (self.waits_for, self.reported) = (None, None);
        if matches!(self.next, Next::Sync(_)) {
            self.next = Next::Join;
        }
    }

    fn take(&mut self, partitions: Partitions) {
        self.owned.extend(&partitions);
        self.told = partitions;
    }

    fn start_over(&mut self) {
        (self.owned, self.told) = Default::default();
        (self.epoch, self.next, self.reported) = (0, Next::Join, None);
    }

    /// Says only what has changed, unless it may have missed something.
    fn heartbeat(&mut self) -> ConsumerGroupHeartbeatRequest {
        let old = self.reported.replace((self.owned.clone(), self.topics.clone()));
        let with_id =
            |it: &PartitionId| TopicPartitions { topic_id: it.topic, partitions: vec![it.index] };
        ConsumerGroupHeartbeatRequest {
            group_id: "g".to_owned(),
            member_id: self.id.clone(),
            member_epoch: self.epoch,
            instance_id: self.instance_id.clone(),
            rebalance_timeout_ms: if old.is_none() { TIMEOUT_MS } else { -1 },
            subscribed_topic_names: (old.as_ref().is_none_or(|(_, topics)| *topics != self.topics))
                .then(|| self.topics.clone()),
            topic_partitions: (old.is_none_or(|(owned, _)| owned != self.owned))
                .then(|| self.owned.iter().map(with_id).collect()),
            ..Default::default()
        }
    }

    fn hear(&mut self, response: ConsumerGroupHeartbeatResponse) {
        if !response.error_code.is_ok() {
            return self.start_over();
        }
        (self.epoch, self.next) = (response.member_epoch, Next::Heartbeat);
        self.due += Duration::from_millis(response.heartbeat_interval_ms as u64);
        response.assignment.iter().for_each(|assignment| self.take(flatten(assignment)));
    }

    fn join(&mut self) -> JoinGroupRequest {
        if self.kind == Kind::Eager {
            self.told.clear();
        }
        self.owned.clone_from(&self.told);
        let subscription = ConsumerProtocolSubscription {
            topics: self.topics.clone(),
            owned_partitions: by_name(&self.owned),
            ..Default::default()
        };
        let metadata = subscription.to_bytes(1).unwrap();
        JoinGroupRequest {
            group_id: "g".to_owned(),
            session_timeout_ms: TIMEOUT_MS,
            rebalance_timeout_ms: TIMEOUT_MS,
            member_id: self.id.clone(),
            group_instance_id: self.instance_id.clone(),
            protocol_type: "consumer".to_owned(),
            protocols: vec![JoinGroupRequestProtocol { name: "any".to_owned(), metadata }],
            reason: None,
        }
    }

    fn hear_classic(&mut self, response: Response, catalog: &Catalog) {
        let code = match response {
            Response::Join(joined) if joined.error_code.is_ok() => {
                self.next = Next::Sync(assign(&joined, catalog));
                return (self.id, self.epoch) = (joined.member_id, joined.generation_id);
            }
            Response::Join(joined) if joined.error_code == ErrorCode::MEMBER_ID_REQUIRED => {
                return self.id = joined.member_id;
            }
            Response::Sync(synced) if synced.error_code.is_ok() => {
                let assignment = ConsumerProtocolAssignment::parse(synced.assignment).unwrap();
                self.take(by_id(&assignment.assigned_partitions, catalog));
                ErrorCode::NONE
            }
            Response::Join(joined) => joined.error_code,
            Response::Sync(synced) => synced.error_code,
            Response::Heartbeat(beat) => beat.error_code,
            other => panic!("nobody asked for {other:?}"),
        };
        match code {
            ErrorCode::NONE => {
                (self.next, self.due) = (Next::Heartbeat, self.due + CLASSIC_HEARTBEAT)
            }
            ErrorCode::REBALANCE_IN_PROGRESS => self.next = Next::Join,
            ErrorCode::ILLEGAL_GENERATION => self.start_over(),
            _ => {
                self.id.clear();
                self.start_over();
            }
        }
    }
}

/// A classic leader's work. Whatever has to move is first given to nobody.
fn assign(joined: &JoinGroupResponse, catalog: &Catalog) -> Vec<SyncGroupRequestAssignment> {
    let (mut readers, mut owners) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for (position, member) in joined.members.iter().enumerate() {
        let subscription = ConsumerProtocolSubscription::parse(member.metadata.clone()).unwrap();
        for partition in partitions_of(&subscription.topics, catalog) {
            readers.entry(partition).or_default().push(position);
        }
        let owned = by_id(&subscription.owned_partitions, catalog);
        owners.extend(owned.into_iter().map(|partition| (partition, position)));
    }
    let mut shares = vec![Partitions::new(); joined.members.len()];
    for (partition, readers) in readers {
        let reader = readers[partition.index as usize % readers.len()];
        if owners.get(&partition).is_none_or(|&owner| owner == reader) {
            shares[reader].insert(partition);
        }
    }
    let assignments = joined.members.iter().zip(&shares).map(|(member, share)| {
        let assignment =
            ConsumerProtocolAssignment { assigned_partitions: by_name(share), user_data: None };
        SyncGroupRequestAssignment {
            member_id: member.member_id.clone(),
            assignment: assignment.to_bytes(1).unwrap(),
        }
    });
    assignments.collect()
}
