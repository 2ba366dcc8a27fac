//! One process of the pipeline. It keeps nothing, and knows where to go on only from its group.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{
    BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata, Rebalance,
};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::{GROUP, PARTITIONS, TOPIC};
use crate::checker::pipeline::Source;
use crate::checker::records::Record;
use crate::clients::{consumer_config, strands};
use crate::plain::record_in;
use crate::transactional::{config, persist, settle};
use crate::{cluster, time_of_day};

pub const SESSION_TIMEOUT_MS: u64 = 1200;
/// In the log, once for each transaction.
pub const COMMITTED: &str = "has committed";
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(4);
/// `send_offsets_to_transaction` can block past its timeout for good, if librdkafka looks for the
/// group's coordinator at a broker that has just died. The other worker then takes over.
const MAX_POLL_INTERVAL_MS: &str = "20000";
const GATHERING: Duration = Duration::from_millis(30);
const MAX_BATCH: usize = 500;

#[derive(Default)]
struct Membership {
    /// The generation that gave it its partitions. A later one must not vouch for earlier reads.
    generation: Mutex<Option<ConsumerGroupMetadata>>,
    /// Those read in that generation, and not yet transformed.
    inputs: Mutex<Vec<(Source, Record)>>,
    is_stranded: AtomicBool,
}

pub fn run(id: &str, bootstrap: &str) -> Result<Infallible> {
    let note = |event: &str| println!("{} {id} {event}", time_of_day());
    let start_producer = || {
        let producer: BaseProducer = config(bootstrap, id, TRANSACTION_TIMEOUT).create()?;
        persist(|limit| producer.init_transactions(limit)).map(|()| producer)
    };
    note("starts");
    let consumer: BaseConsumer<_> = consumer_config(bootstrap, GROUP)
        .set("isolation.level", "read_committed")
        .set("session.timeout.ms", SESSION_TIMEOUT_MS.to_string())
        .set("max.poll.interval.ms", MAX_POLL_INTERVAL_MS)
        .set("debug", "cgrp")
        .set_log_level(RDKafkaLogLevel::Debug)
        .create_with_context(Membership::default())?;
    let membership = consumer.context();
    let mut producer = start_producer()?;
    consumer.subscribe(&[cluster::TOPIC])?;
    loop {
        gather(&consumer)?;
        let inputs = std::mem::take(&mut *membership.inputs.lock());
        let outcome = match &*membership.generation.lock() {
            Some(generation) if !inputs.is_empty() => transform(&producer, &inputs, generation)
                .inspect(|offsets| note(&format!("{COMMITTED} {offsets:?}")))
                .map(drop),
            _ => Ok(()),
        };
        if let Err(error) = &outcome {
            note(&format!("aborts: {error}"));
            let aborted =
                settle(&producer).and_then(|()| persist(|limit| producer.abort_transaction(limit)));
            if let Err(error) = aborted {
                note(&format!("replaces its producer: {error}"));
                producer = start_producer()?;
            }
        }
        // Joining again takes it back to the committed offsets.
        if membership.is_stranded.swap(false, Ordering::Relaxed) || outcome.is_err() {
            *membership.generation.lock() = None;
            consumer.unsubscribe();
            consumer.subscribe(&[cluster::TOPIC])?;
        }
    }
}

fn gather(consumer: &BaseConsumer<Membership>) -> Result<()> {
    let (started, inputs) = (Instant::now(), &consumer.context().inputs);
    while started.elapsed() < GATHERING && inputs.lock().len() < MAX_BATCH {
        if let Some(Ok(message)) = consumer.poll(GATHERING) {
            inputs.lock().push(((message.partition(), message.offset()), record_in(&message)?));
        }
    }
    Ok(())
}

/// Returns the offsets that it has committed.
fn transform(
    producer: &BaseProducer,
    inputs: &[(Source, Record)],
    generation: &ConsumerGroupMetadata,
) -> KafkaResult<BTreeMap<i32, i64>> {
    producer.begin_transaction()?;
    let mut next = BTreeMap::new();
    for &((index, offset), Record { producer: author, number }) in inputs {
        let value = format!("{index} {offset} {author} {number}");
        let partition = (offset % i64::from(PARTITIONS)) as i32;
        let output = BaseRecord::<(), _>::to(TOPIC).partition(partition).payload(&value);
        producer.send(output).map_err(|(error, _)| error)?;
        next.insert(index, offset + 1);
    }
    let mut offsets = TopicPartitionList::new();
    for (&index, &offset) in &next {
        offsets.add_partition_offset(cluster::TOPIC, index, Offset::Offset(offset))?;
    }
    settle(producer)?;
    persist(|limit| producer.send_offsets_to_transaction(&offsets, generation, limit))?;
    persist(|limit| producer.commit_transaction(limit))?;
    Ok(next)
}

impl ClientContext for Membership {
    fn log(&self, _: RDKafkaLogLevel, _: &str, message: &str) {
        self.is_stranded.fetch_or(strands(message), Ordering::Relaxed);
    }
}

impl ConsumerContext for Membership {
    /// The default assignors are eager: every partition is taken away before any is given.
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.inputs.lock().clear();
        let is_assigned = matches!(rebalance, Rebalance::Assign(_));
        *self.generation.lock() = consumer.group_metadata().filter(|_| is_assigned);
    }
}
