//! One consumer: what it asks next, and what it makes of the answer.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_coordinator::groups::Response;
use klamm_coordinator::{Cluster, Token};
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition,
};
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use klamm_wire::messages::sync_group::SyncGroupRequestAssignment;
use klamm_wire::{ErrorCode, PartitionId};

use super::{Partitions, flatten, partitions_of};
use crate::world::{Catalog, name_of};

const CLASSIC_HEARTBEAT: Duration = Duration::from_secs(3);
const TIMEOUT_MS: i32 = 45_000;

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
pub enum Next {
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
    pub told: Partitions,
    /// What the coordinator knows it to own and to subscribe to, if that is certain.
    pub reported: Option<(Partitions, Vec<String>)>,
    pub id: String,
    pub epoch: i32,
    pub next: Next,
    pub due: Duration,
    pub waits_for: Option<Token>,
}

impl Consumer {
    /// Whether it reads what it should, and has nothing to tell.
    pub fn is_at_rest(&self) -> bool {
        let has_joined = matches!(self.next, Next::Heartbeat);
        has_joined && self.owned == self.told
    }

    pub fn miss_answer(&mut self) {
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
    pub fn heartbeat(&mut self) -> ConsumerGroupHeartbeatRequest {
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

    pub fn hear(&mut self, response: ConsumerGroupHeartbeatResponse) {
        if !response.error_code.is_ok() {
            return self.start_over();
        }
        (self.epoch, self.next) = (response.member_epoch, Next::Heartbeat);
        self.due += Duration::from_millis(response.heartbeat_interval_ms as u64);
        response.assignment.iter().for_each(|assignment| self.take(flatten(assignment)));
    }

    pub fn join(&mut self) -> JoinGroupRequest {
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

    pub fn hear_classic(&mut self, response: Response, catalog: &Catalog) {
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
