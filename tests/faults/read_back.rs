//! Reads what the cluster holds once the faults are over.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Buf;
use klamm_metadata::OFFSETS_TOPIC;
use klamm_rig::wait;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::PATIENCE;
use crate::checker::records::History;
use crate::clients::consumer_config;
use crate::cluster::{GROUP, PARTITIONS, TOPIC};
use crate::plain::record_in;

/// The type that starts the key of a committed offset in `__consumer_offsets`.
const OFFSET_KEY: [u8; 2] = 1_i16.to_be_bytes();

#[derive(Clone, Copy)]
pub enum Isolation {
    Committed,
    Uncommitted,
}

pub fn complete(histories: &mut [History], bootstrap: &str) -> Result<()> {
    read(bootstrap, (TOPIC, PARTITIONS), Isolation::Uncommitted, |message| {
        histories[message.partition() as usize].log.insert(message.offset(), record_in(message)?);
        Ok(())
    })?;
    let of_group = [&OFFSET_KEY, &(GROUP.len() as i16).to_be_bytes(), GROUP.as_bytes()].concat();
    read(bootstrap, (OFFSETS_TOPIC, 1), Isolation::Uncommitted, |message| {
        if message.key().is_some_and(|key| key.starts_with(&of_group)) {
            let (index, offset) = commit_in(message).context("a stored commit is malformed")?;
            histories[index].stored_commits.push(offset);
        }
        Ok(())
    })
}

/// The key ends with the partition, and the value's version is followed by the offset.
fn commit_in(message: &impl Message) -> Option<(usize, i64)> {
    let index = u32::from_be_bytes(*message.key()?.last_chunk()?);
    Some((index as usize, message.payload()?.get(2..)?.try_get_i64().ok()?))
}

pub fn from_the_start(topic: &str, partitions: i32) -> Result<TopicPartitionList> {
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_range(topic, 0, partitions - 1);
    assignment.set_all_offsets(Offset::Beginning)?;
    Ok(assignment)
}

pub fn read(
    bootstrap: &str,
    (topic, partitions): (&str, i32),
    isolation: Isolation,
    mut take: impl FnMut(&BorrowedMessage<'_>) -> Result<()>,
) -> Result<()> {
    let level = match isolation {
        Isolation::Committed => "read_committed",
        Isolation::Uncommitted => "read_uncommitted",
    };
    let mut config = consumer_config(bootstrap, "read-back");
    config.set("enable.partition.eof", "true").set("isolation.level", level);
    let consumer: BaseConsumer = config.create()?;
    consumer.assign(&from_the_start(topic, partitions)?)?;
    let mut unfinished: HashSet<_> = (0..partitions).collect();
    wait::until(&format!("the end of {topic}"), PATIENCE, || {
        while let Some(polled) = consumer.poll(Duration::from_millis(20)) {
            match polled {
                Err(KafkaError::PartitionEOF(index)) => _ = unfinished.remove(&index),
                message => take(&message?)?,
            }
        }
        Ok(unfinished.is_empty().then_some(()))
    })
}
