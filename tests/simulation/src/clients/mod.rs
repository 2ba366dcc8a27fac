//! The cluster's users. They go by any broker's metadata, which may be stale, and never give up.

mod committer;
mod producer;

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_metadata::head::Head;
use klamm_metadata::{Command, Image, NewTopic};
use klamm_wire::{PartitionId, ProducerId};

use self::committer::Committer;
use self::producer::Producer;
use crate::env::Env;
use crate::message::{Address, CallId, Message, Packet};

const TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Clients {
    /// Whether they start anything new.
    pub are_busy: bool,
    producers: BTreeMap<PartitionId, Producer>,
    committer: Committer,
    started: i64,
}

impl Clients {
    pub fn receive(&mut self, packet: Packet, env: &mut Env) {
        match packet.message {
            Message::Produced { partition, batch, outcome } => {
                if let Ok(offset) = outcome {
                    env.checks.of(partition).acknowledged(&batch.header, offset);
                }
                if let Some(producer) = self.producers.get_mut(&partition) {
                    producer.answered(&batch.header, outcome.err(), env);
                }
            }
            Message::GroupOffset(offset) => self.committer.answered(packet.call, offset, env),
            _ => {}
        }
    }

    /// `head` and `image` are what one broker last told them.
    pub fn tick(&mut self, head: &Head, image: &Image, env: &mut Env) {
        // The second topic is made in the midst of the faults.
        for (name, from_seconds) in [("early", 0), ("late", 10)] {
            match image.topic_named(name) {
                Some(topic) => self.produce(PartitionId { topic: topic.id, index: 0 }, image, env),
                None if self.are_busy && env.now.as_secs() >= from_seconds => {
                    create(name, head, env)
                }
                None => {}
            }
        }
        self.committer.tick(image, self.are_busy, env);
    }

    fn produce(&mut self, partition: PartitionId, image: &Image, env: &mut Env) {
        // A producer's first batches are a case of their own, so producers come and go.
        let is_done = |it: &Producer| it.is_idle() && env.one_in(20);
        if self.producers.get(&partition).is_none_or(is_done) {
            self.started += 1;
            self.producers.insert(partition, Producer::new(ProducerId(self.started)));
        }
        let leader = image.partition(partition).and_then(|it| Some((it.leader_epoch, it.leader?)));
        if let (Some(producer), Some(leader)) = (self.producers.get_mut(&partition), leader) {
            producer.tick(partition, leader, self.are_busy, env);
        }
    }

    /// Whether all that they sent is acknowledged, and every committed offset has been read back.
    pub fn are_content(&self) -> bool {
        self.producers.values().all(Producer::is_idle) && self.committer.is_content()
    }
}

fn create(name: &str, head: &Head, env: &mut Env) {
    let topics = vec![NewTopic { name: name.into(), ..NewTopic::default() }];
    ask_controller(Command::CreateTopics { topics, validate_only: false }, head, env);
}

/// Once, and without waiting for the answer.
pub fn ask_controller(command: Command, head: &Head, env: &mut Env) {
    let command = Some(command);
    let message =
        Message::Control { epoch: head.controller_epoch, sequence: head.sequence, command };
    env.send(Address::Clients, Address::Broker(head.controller.id), CallId::default(), message);
}
