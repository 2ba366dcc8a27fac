//! The request that a line of a script stands for.

use std::net::Ipv4Addr;

use bytes::Bytes;
use klamm_coordinator::groups::{Caller, Transaction, TransactionalCommit};
use klamm_coordinator::{Cluster, Token};
use klamm_wire::batch::Marker;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition,
};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicId};

use super::{Client, Options, Script};

/// Reads `orders/0+orders/1`.
fn partitions(text: &str) -> Vec<TopicPartition> {
    let partition = |(topic, index): (&str, &str)| TopicPartition {
        topic: topic.to_owned(),
        partitions: vec![index.parse().unwrap()],
    };
    text.split('+').filter_map(|entry| entry.split_once('/')).map(partition).collect()
}

impl Script {
    fn topic_id(&self, name: &str) -> TopicId {
        self.world.topics.topic_named(name).map_or(TopicId::NONE, |topic| topic.id)
    }

    pub(super) fn send(&mut self, name: &str, request: &str, options: &Options<'_>) {
        let client = self.clients.entry(name.to_owned()).or_default();
        client.instance_id = options.find("instance").or(client.instance_id.take());
        let Client { member_id, instance_id: group_instance_id, generation, assignment } =
            client.clone();
        let member_id = options.text("id", &member_id);
        let generation_id = options.find("generation").or(generation).unwrap_or(-1);
        let group_id = options.text("group", "g");

        self.requests += 1;
        let token = Token(self.requests);
        self.unanswered.insert(token, name.to_owned());
        let caller = |default_version| Caller {
            token,
            version: options.find("v").unwrap_or(default_version),
            client_id: name,
            address: Ipv4Addr::LOCALHOST.into(),
        };
        let (now, cluster) = (self.world.now(), &self.world.topics);
        let (producer, epoch) = (options.find("producer").map(ProducerId), ProducerEpoch(0));

        let effects = match request {
            "join" => {
                let subscription = ConsumerProtocolSubscription {
                    topics: options.list("topics", "orders").map(str::to_owned).collect(),
                    owned_partitions: partitions(&options.text("owns", "")),
                    ..Default::default()
                };
                let protocol = |protocol: &str| JoinGroupRequestProtocol {
                    name: protocol.to_owned(),
                    metadata: subscription.to_bytes(1).unwrap(),
                };
                let request = JoinGroupRequest {
                    group_id,
                    session_timeout_ms: options.find("session").unwrap_or(10) * 1000,
                    rebalance_timeout_ms: options.find("rebalance").unwrap_or(30) * 1000,
                    member_id,
                    group_instance_id,
                    protocol_type: options.text("type", "consumer"),
                    protocols: options.list("protocols", "range").map(protocol).collect(),
                    reason: None,
                };
                // Version 3 is the last to admit a member at once, which keeps scripts short.
                let version = if request.group_instance_id.is_some() { 9 } else { 3 };
                self.world.coordinator.join(caller(version), &request, cluster, now)
            }
            "sync" => {
                let assign = |entry: &str| {
                    let (client, assignment) = entry.split_once(':')?;
                    let real = ConsumerProtocolAssignment {
                        assigned_partitions: partitions(assignment),
                        user_data: options.find::<String>("data").map(Bytes::from),
                    };
                    Some(SyncGroupRequestAssignment {
                        member_id: self.clients.get(client)?.member_id.clone(),
                        assignment: match assignment.contains('/') {
                            true => real.to_bytes(1).unwrap(),
                            false => Bytes::from(assignment.to_owned()),
                        },
                    })
                };
                let request = SyncGroupRequest {
                    group_id,
                    generation_id,
                    member_id,
                    group_instance_id,
                    protocol_type: options.find("type"),
                    protocol_name: options.find("protocol"),
                    assignments: options.list("assign", "").filter_map(assign).collect(),
                };
                self.world.coordinator.sync(caller(5), &request, cluster, now)
            }
            "heartbeat" => {
                let request =
                    HeartbeatRequest { group_id, generation_id, member_id, group_instance_id };
                self.world.coordinator.heartbeat(caller(4), &request, cluster, now)
            }
            "leave" => {
                let identity = MemberIdentity {
                    member_id: member_id.clone(),
                    group_instance_id,
                    reason: None,
                };
                let request = LeaveGroupRequest { group_id, member_id, members: vec![identity] };
                self.world.coordinator.leave(caller(5), &request, cluster, now)
            }
            "commit" => {
                let partition = |index: &str| OffsetCommitRequestPartition {
                    partition_index: index.parse().unwrap(),
                    committed_offset: Offset(options.find("offset").unwrap_or(1)),
                    committed_leader_epoch: LeaderEpoch(options.find("epoch").unwrap_or(-1)),
                    committed_metadata: options.find("metadata"),
                };
                let name = options.text("topic", "orders");
                let topic = OffsetCommitRequestTopic {
                    topic_id: self.topic_id(&name),
                    name,
                    partitions: options.list("partitions", "0").map(partition).collect(),
                };
                let request = OffsetCommitRequest {
                    group_id,
                    generation_id_or_member_epoch: generation_id,
                    member_id,
                    group_instance_id,
                    retention_time_ms: options.find("retention").map_or(-1, |s: i64| s * 1000),
                    topics: vec![topic],
                };
                match producer {
                    Some(producer) => {
                        let transaction = Transaction { producer, epoch };
                        let commit = TransactionalCommit { transaction, offsets: request };
                        self.world.coordinator.commit_in_transaction(
                            caller(5),
                            &commit,
                            cluster,
                            now,
                        )
                    }
                    None => {
                        self.world.coordinator.commit_offsets(caller(9), &request, cluster, now)
                    }
                }
            }
            "commits" | "aborts" => {
                let (producer, commits) = (producer.unwrap(), request == "commits");
                let marker = Marker { producer, epoch, commits, coordinator_epoch: 0 };
                self.world.coordinator.end_transaction(token, marker)
            }
            "fetch" => {
                let topic = |name: String| OffsetFetchRequestTopics {
                    topic_id: self.topic_id(&name),
                    name,
                    partition_indexes: options
                        .list("partitions", "0")
                        .flat_map(str::parse)
                        .collect(),
                };
                let topics = options.find("topic").map(|name| vec![topic(name)]);
                // Only a fetch that states a generation claims to come from a member.
                let stated = options.find("generation");
                let (member_id, member_epoch) = (stated.map(|_| member_id), stated.unwrap_or(-1));
                let request = OffsetFetchRequestGroup { group_id, member_id, member_epoch, topics };
                match options.find("stable") {
                    Some(true) => {
                        self.world.coordinator.fetch_stable_offsets(caller(9), &request, cluster)
                    }
                    _ => self.world.coordinator.fetch_offsets(caller(9), &request, cluster),
                }
            }
            // ConsumerGroupHeartbeat: to join, with no news, and owning just what it was told to.
            "enter" | "beat" | "ack" => {
                let (enters, version) = (request == "enter", caller(1).version);
                let stated = options.find::<String>("owns").map(|owned| {
                    let with_id = |TopicPartition { topic, partitions }| TopicPartitions {
                        topic_id: self.topic_id(&topic),
                        partitions,
                    };
                    partitions(&owned).into_iter().map(with_id).collect()
                });
                let usual = match request {
                    "enter" => Some(Vec::new()),
                    "ack" => Some(assignment),
                    _ => None,
                };
                let names = options.list("topics", "orders").map(str::to_owned).collect();
                let request = ConsumerGroupHeartbeatRequest {
                    group_id,
                    member_id: match member_id.is_empty() && version > 0 {
                        true => format!("{name}-{:036}", 0),
                        false => member_id,
                    },
                    member_epoch: if enters {
                        0
                    } else {
                        options.find("generation").or(generation).unwrap_or(1)
                    },
                    instance_id: group_instance_id,
                    rack_id: None,
                    rebalance_timeout_ms: if enters { 30_000 } else { -1 },
                    subscribed_topic_names: (enters || options.0.contains_key("topics"))
                        .then_some(names),
                    subscribed_topic_regex: options.find("regex"),
                    server_assignor: options.find("assignor"),
                    topic_partitions: stated.or(usual),
                };
                self.world.coordinator.consumer_heartbeat(caller(1), &request, cluster, now)
            }
            "delete-group" => self.world.coordinator.delete_group(token, &group_id),
            "delete-offsets" => {
                let partition = |index: &str| OffsetDeleteRequestPartition {
                    partition_index: index.parse().unwrap(),
                };
                let topics = vec![OffsetDeleteRequestTopic {
                    name: options.text("topic", "orders"),
                    partitions: options.list("partitions", "0").map(partition).collect(),
                }];
                let request = OffsetDeleteRequest { group_id, topics };
                self.world.coordinator.delete_offsets(token, &request, cluster)
            }
            _ => panic!("{request:?} is no request"),
        };
        self.world.apply(effects);
    }
}
