//! The cluster's users. They go by any broker's metadata, which may be stale, and never give up.

mod committer;
mod pipelines;
mod producer;
mod reader;
mod transactor;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use klamm_metadata::head::Head;
use klamm_metadata::{Command, Image, NewTopic};
use klamm_wire::{PartitionId, ProducerId};

use self::committer::Committer;
use self::pipelines::Pipelines;
use self::producer::Producer;
use self::reader::{OffsetReader, Reader};
use crate::disk::Followed;
use crate::env::Env;
use crate::message::{Address, CallId, Message, Packet};

const TIMEOUT: Duration = Duration::from_millis(1500);
/// With the second at which each is made: the last in the midst of the faults.
const TOPICS: [(&str, u64); 2] = [("early", 0), ("late", 10)];

#[derive(Default)]
pub struct Clients {
    /// Whether they start anything new.
    pub are_busy: bool,
    producers: BTreeMap<PartitionId, Producer>,
    committer: Committer,
    started: i64,
    pipelines: Pipelines,
    readers: BTreeMap<PartitionId, Reader>,
    offset_reader: OffsetReader,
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
            Message::Coordinated(response) => {
                self.pipelines.answered(
                    packet.call,
                    response.granted().map(Some),
                    self.are_busy,
                    env,
                );
            }
            Message::Written(code) => {
                let answer = if code.is_ok() { Ok(None) } else { Err(code) };
                self.pipelines.answered(packet.call, answer, self.are_busy, env);
            }
            Message::Stable(stable) => {
                for reader in self.readers.values_mut() {
                    reader.answered(packet.call, stable.as_ref(), env);
                }
            }
            Message::StableOffsets(offsets) => {
                self.offset_reader.answered(packet.call, offsets, env)
            }
            _ => {}
        }
    }

    /// `told` is one broker's metadata.
    pub fn tick(&mut self, told: &Rc<Followed>, env: &mut Env) {
        let (head, image) = (&told.head, &told.view.image);
        for (name, from_seconds) in TOPICS {
            match image.topic_named(name) {
                Some(topic) => {
                    let partition = PartitionId { topic: topic.id, index: 0 };
                    self.produce(partition, image, env);
                    self.readers
                        .entry(partition)
                        .or_insert_with(Reader::new)
                        .tick(partition, image, env);
                }
                None if self.are_busy && env.now.as_secs() >= from_seconds => {
                    create(name, head, env)
                }
                None => {}
            }
        }
        self.committer.tick(image, self.are_busy, env);
        self.pipelines.tick(told, self.are_busy, env);
        self.offset_reader.tick(image, env);
    }

    /// They are content again once they have read all that transactions have committed by now.
    pub fn read_to_the_end(&mut self) {
        self.readers.values_mut().for_each(Reader::look_again);
        self.offset_reader = OffsetReader::default();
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
        self.producers.values().all(Producer::is_idle)
            && self.committer.is_content()
            && self.pipelines.are_content()
            && self.readers.values().all(|reader| reader.is_at_end)
            && self.offset_reader.has_read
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
