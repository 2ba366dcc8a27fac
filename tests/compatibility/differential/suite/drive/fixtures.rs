//! Topics and records that a scenario needs before it starts, and waiting for metadata to settle.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use klamm_wire::batch::Batch;
use klamm_wire::messages::create_topics::CreatableTopic;
use klamm_wire::{ErrorCode, TopicId};
use uuid::Uuid;

use super::probe::Probe;
use super::requests::{self, LATEST, SET, TOPIC};

pub const UNKNOWN_ID: TopicId = TopicId(Uuid::from_u128(0x0123_4567_89ab_cdef));

static MARKS: AtomicU64 = AtomicU64::new(1);

/// Both of a topic's names, so that one request serves the versions that use either.
#[derive(Clone)]
pub struct Topic {
    pub name: String,
    pub id: TopicId,
}

impl Topic {
    pub fn without_id(name: &str) -> Self {
        Self { name: name.into(), id: TopicId::NONE }
    }

    pub fn invalid() -> Self {
        Self::without_id("not a name!")
    }
}

impl Probe<'_> {
    pub fn unknown_topic(&mut self) -> Topic {
        self.alias(&UNKNOWN_ID, "unknown");
        Topic { name: self.name("unknown"), id: UNKNOWN_ID }
    }

    /// A topic on broker 0 that is ready for records.
    pub fn topic(&mut self, name: &str, partitions: usize) -> Result<Topic> {
        self.placed_topic(name, &vec![&[0][..]; partitions], &[])
    }

    /// Such a topic, once the coordinators know it too.
    pub fn known_topic(&mut self, name: &str, partitions: usize) -> Result<Topic> {
        let topic = self.topic(name, partitions)?;
        self.settle()?;
        Ok(topic)
    }

    pub fn topic_with(&mut self, name: &str, configs: &[(&str, &str)]) -> Result<Topic> {
        self.placed_topic(name, &[&[0]], configs)
    }

    /// `replicas` has each partition's brokers, the leader first.
    pub fn placed_topic(
        &mut self,
        name: &str,
        replicas: &[&[i32]],
        configs: &[(&str, &str)],
    ) -> Result<Topic> {
        let placed = requests::placed_topic(&self.name(name), replicas);
        let topic = CreatableTopic { configs: requests::topic_configs(configs), ..placed };
        let created = self.call(&requests::create_topics([topic]))?.topics.remove(0);
        ensure!(created.error_code.is_ok(), "cannot create a topic: {created:?}");
        let topic = Topic { name: created.name, id: created.topic_id };
        self.alias(&topic.id, name);
        for (partition, brokers) in (0..).zip(replicas) {
            self.await_leader(&topic, partition, brokers[0] as usize)?;
        }
        Ok(topic)
    }

    pub fn await_leader(&mut self, topic: &Topic, partition: i32, broker: usize) -> Result<()> {
        let request = requests::list_offsets(&[(topic, partition, LATEST)]);
        self.on(broker, |probe| {
            let ready = probe.until("a leader to serve", &request, |response| {
                response.topics[0].partitions[0].error_code.is_ok()
            });
            ready.map(drop)
        })
    }

    pub fn append(&mut self, topic: &Topic, partition: i32, batch: &Batch) -> Result<()> {
        let response = self.call(&requests::produce(&[(topic, partition, batch.to_bytes())]))?;
        let code = response.responses[0].partition_responses[0].error_code;
        ensure!(code == ErrorCode::NONE, "cannot append to {}: {code}", topic.name);
        Ok(())
    }

    pub fn configure(&mut self, kind: i8, name: &str, key: &str, value: &str) -> Result<()> {
        self.set_config(kind, name, key, value)?;
        self.settle()
    }

    /// Returns once every broker has acted on all that the controller has decided so far.
    ///
    /// Brokers apply changes in order, but show one before they have finished acting on it and on
    /// those that came with it. So it takes a second mark to prove the first one done.
    pub fn settle(&mut self) -> Result<()> {
        const KEY: &str = "retention.bytes";
        let describe = requests::describe_configs(TOPIC, self.marker, Some(&[KEY]));
        for _ in 0..2 {
            let mark = MARKS.fetch_add(1, Ordering::Relaxed).to_string();
            self.on(0, |probe| probe.set_config(TOPIC, probe.marker, KEY, &mark))?;
            for broker in 0..self.cluster.size() {
                self.on(broker, |probe| {
                    probe.until("metadata to settle", &describe, |response| {
                        let configs = &response.results[0].configs;
                        configs.iter().any(|config| config.value.as_ref() == Some(&mark))
                    })
                })?;
            }
        }
        Ok(())
    }

    fn set_config(&mut self, kind: i8, name: &str, key: &str, value: &str) -> Result<()> {
        let request = requests::change_configs(kind, name, &[(key, SET, Some(value))]);
        let response = self.call(&request)?.responses.remove(0);
        ensure!(response.error_code.is_ok(), "cannot set {key}: {response:?}");
        Ok(())
    }

    fn on<T>(&mut self, broker: usize, act: impl FnOnce(&mut Self) -> T) -> T {
        let usual = std::mem::replace(&mut self.broker, broker);
        let outcome = act(self);
        self.broker = usual;
        outcome
    }
}
