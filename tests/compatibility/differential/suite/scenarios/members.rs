//! Members of either group protocol, for the scenarios about groups.

use anyhow::ensure;
use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};

use super::prelude::*;

/// Nobody times out, however slow the machine.
const PATIENCE_MS: i32 = 600_000;

pub fn describe_classic(groups: &[&str]) -> DescribeGroupsRequest {
    DescribeGroupsRequest { groups: strings(groups), ..default() }
}

pub fn describe_consumers(groups: &[&str]) -> ConsumerGroupDescribeRequest {
    ConsumerGroupDescribeRequest { group_ids: strings(groups), ..default() }
}

pub fn await_state(probe: &mut Probe, group: &str, state: &str) -> Result<()> {
    let described = probe.until(state, &describe_classic(&[group]), |response| {
        response.groups[0].group_state == state
    });
    described.map(drop)
}

#[derive(Clone)]
pub struct Classic {
    pub name: &'static str,
    pub group: String,
    pub id: String,
    pub instance: Option<String>,
    pub generation: i32,
    pub subscription: Bytes,
}

impl Classic {
    pub fn new(name: &'static str, group: &str, topics: &[&str]) -> Self {
        let subscription = ConsumerProtocolSubscription { topics: strings(topics), ..default() };
        let subscription = subscription.to_bytes(3).expect("it is small");
        Self {
            name,
            group: group.into(),
            id: String::new(),
            instance: None,
            generation: -1,
            subscription,
        }
    }

    pub fn of_instance(self, instance: &str) -> Self {
        Self { instance: Some(instance.into()), ..self }
    }

    /// The same member, but under an id that the group does not know.
    pub fn stranger(&self) -> Self {
        Self { id: "stranger".into(), ..self.clone() }
    }

    pub fn in_generation(&self, generation: i32) -> Self {
        Self { generation, ..self.clone() }
    }

    pub fn in_group(&self, group: &str) -> Self {
        Self { group: group.into(), ..self.clone() }
    }

    pub fn join(&self) -> JoinGroupRequest {
        let metadata = self.subscription.clone();
        JoinGroupRequest {
            group_id: self.group.clone(),
            session_timeout_ms: PATIENCE_MS,
            rebalance_timeout_ms: PATIENCE_MS,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: "consumer".into(),
            protocols: vec![JoinGroupRequestProtocol { name: "range".into(), metadata }],
            reason: None,
        }
    }

    pub fn sync(&self, assignments: &[(&Self, &[u8])]) -> SyncGroupRequest {
        let assign = |&(member, bytes): &(&Self, &[u8])| SyncGroupRequestAssignment {
            member_id: member.id.clone(),
            assignment: Bytes::copy_from_slice(bytes),
        };
        SyncGroupRequest {
            group_id: self.group.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: Some("consumer".into()),
            protocol_name: Some("range".into()),
            assignments: assignments.iter().map(assign).collect(),
        }
    }

    pub fn heartbeat(&self) -> HeartbeatRequest {
        let Self { group, id, instance, generation, .. } = self.clone();
        HeartbeatRequest {
            group_id: group,
            generation_id: generation,
            member_id: id,
            group_instance_id: instance,
        }
    }

    pub fn leave(&self) -> LeaveGroupRequest {
        let Self { group, id, instance, .. } = self.clone();
        let member =
            MemberIdentity { member_id: id.clone(), group_instance_id: instance, reason: None };
        LeaveGroupRequest { group_id: group, member_id: id, members: vec![member] }
    }

    /// Takes the id and generation that a response gives.
    pub fn learn(&mut self, probe: &mut Probe, response: &JoinGroupResponse) {
        probe.alias(&response.member_id, self.name);
        (self.id, self.generation) = (response.member_id.clone(), response.generation_id);
    }

    /// Gets an id, if the version under test asks for that before the join itself.
    pub fn introduce(&mut self, probe: &mut Probe) {
        if self.instance.is_none() && probe.version_of::<JoinGroupRequest>() >= 4 {
            let response = probe.check(&format!("{} asks for an id", self.name), &self.join());
            self.learn(probe, &response);
        }
    }

    /// Joins a group in which no other member has to rejoin first.
    pub fn enter(mut self, probe: &mut Probe) -> Result<Self> {
        self.introduce(probe);
        let response = probe.check(&format!("{} joins", self.name), &self.join());
        ensure!(response.error_code == ErrorCode::NONE, "{} cannot join: {response:?}", self.name);
        self.learn(probe, &response);
        Ok(self)
    }

    /// Makes a stable group of its own, with an empty assignment.
    pub fn found(self, probe: &mut Probe) -> Result<Self> {
        let member = self.enter(probe)?;
        probe.check(&format!("{} syncs", member.name), &member.sync(&[(&member, b"")]));
        Ok(member)
    }
}

/// A member under KIP-848, which takes whatever it is given.
#[derive(Clone)]
pub struct Consumer {
    pub group: String,
    pub id: String,
    pub instance: Option<String>,
    pub epoch: i32,
    pub owned: Vec<TopicPartitions>,
}

impl Consumer {
    pub fn new(id: &str, group: &str) -> Self {
        Self { group: group.into(), id: id.into(), instance: None, epoch: 0, owned: Vec::new() }
    }

    pub fn join(&self, topics: &[&str]) -> ConsumerGroupHeartbeatRequest {
        ConsumerGroupHeartbeatRequest {
            rebalance_timeout_ms: PATIENCE_MS,
            subscribed_topic_names: Some(strings(topics)),
            topic_partitions: Some(Vec::new()),
            ..self.in_epoch(0)
        }
    }

    /// A heartbeat that says nothing else.
    pub fn in_epoch(&self, member_epoch: i32) -> ConsumerGroupHeartbeatRequest {
        let Self { group, id, instance, .. } = self.clone();
        ConsumerGroupHeartbeatRequest {
            group_id: group,
            member_id: id,
            member_epoch,
            instance_id: instance,
            ..default()
        }
    }

    pub fn heartbeat(&self) -> ConsumerGroupHeartbeatRequest {
        self.in_epoch(self.epoch)
    }

    pub fn acknowledge(&self) -> ConsumerGroupHeartbeatRequest {
        with(self.heartbeat(), |it| it.topic_partitions = Some(self.owned.clone()))
    }

    pub fn send(&mut self, probe: &mut Probe, case: &str, request: ConsumerGroupHeartbeatRequest) {
        let response = probe.check(case, &request);
        if response.error_code.is_ok() {
            self.epoch = response.member_epoch;
        }
        if let Some(assignment) = response.assignment {
            self.owned = assignment.topic_partitions;
        }
    }
}
