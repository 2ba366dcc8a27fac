//! The plain load: idempotent producers and a group's consumer, which note all that they are told.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use crate::PATIENCE;
use crate::checker::records::{History, Record};
use crate::clients::{Client, Diary, config, consumer_config, numbers_in, strands};
use crate::cluster::{GROUP, PARTITIONS, TOPIC};

const SEND_INTERVAL: Duration = Duration::from_millis(5);
const COMMIT_INTERVAL: Duration = Duration::from_millis(10);
/// The others go on, so that every fault meets commits.
const MAX_FROZEN_PARTITIONS: usize = 3;

/// What the clients share with the harness.
pub struct Ledger {
    /// By partition.
    pub histories: Mutex<Vec<History>>,
    /// The consumer commits nothing for partitions below this, or a later commit would hide the
    /// loss of an earlier one from an audit.
    pub frozen_partitions: AtomicUsize,
    failed_send: Mutex<Option<String>>,
}

impl Ledger {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            histories: Mutex::new(vec![History::default(); PARTITIONS as usize]),
            frozen_partitions: AtomicUsize::new(0),
            failed_send: Mutex::default(),
        })
    }

    /// Producers retry without end, so a send fails only if a broker has broken their sequence.
    pub fn ensure_no_send_failed(&self) -> Result<()> {
        self.failed_send.lock().take().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }
}

/// Writes to each partition in turn.
pub fn start_producer(bootstrap: &str, producer: usize, ledger: &Arc<Ledger>) -> Result<Client> {
    let client: BaseProducer<_> = config(bootstrap)
        .set("enable.idempotence", "true")
        .set("acks", "all")
        .set("linger.ms", "0")
        .set("message.timeout.ms", "0")
        .set("request.timeout.ms", "1000")
        .create_with_context(Deliveries { producer, ledger: ledger.clone() })?;
    Ok(Client::spawn(move |stopping| {
        for number in (0..).take_while(|_| !stopping.load(Ordering::Relaxed)) {
            let value = format!("{producer} {number}");
            let record = BaseRecord::<(), _, _>::with_opaque_to(TOPIC, number).payload(&value);
            let sent = client.send(record.partition((number % PARTITIONS as usize) as i32));
            sent.map_err(|(error, _)| anyhow!("{error}: {:?}", client.client().fatal_error()))?;
            thread::sleep(SEND_INTERVAL);
            client.poll(Duration::ZERO);
        }
        client.flush(PATIENCE).context("a producer's last records got no answer")
    }))
}

/// Reads all partitions as a group's only member, and commits its position in each in turn.
pub fn start_consumer(bootstrap: &str, ledger: &Arc<Ledger>, log: &Path) -> Result<Client> {
    let client: BaseConsumer<_> = consumer_config(bootstrap, GROUP)
        .set("debug", "cgrp,topic")
        .set_log_level(RDKafkaLogLevel::Debug)
        .create_with_context(Logged { diary: Diary::create(log)?, is_stranded: false.into() })?;
    client.subscribe(&[TOPIC])?;
    let ledger = ledger.clone();
    Ok(Client::spawn(move |stopping| {
        thread::scope(|scope| {
            // A commit may block for seconds, and the reading must go on meanwhile.
            let committer = scope.spawn(|| commit(&client, &ledger, stopping));
            while !committer.is_finished() {
                if client.context().is_stranded.swap(false, Ordering::Relaxed) {
                    client.unsubscribe();
                    client.subscribe(&[TOPIC])?;
                }
                // Errors are to be expected, and librdkafka recovers from all others.
                let Some(Ok(message)) = client.poll(COMMIT_INTERVAL) else { continue };
                let record =
                    record_in(&message).inspect_err(|_| stopping.store(true, Ordering::Relaxed))?;
                let history = &mut ledger.histories.lock()[message.partition() as usize];
                history.consumed.push((record, message.offset()));
            }
            committer.join().unwrap_or_else(|_| bail!("the committer panicked"))
        })
    }))
}

fn commit(client: &BaseConsumer<Logged>, ledger: &Ledger, stopping: &AtomicBool) -> Result<()> {
    let mut tried = [0; PARTITIONS as usize];
    let turns = (0..PARTITIONS as usize).cycle();
    for index in turns.take_while(|_| !stopping.load(Ordering::Relaxed)) {
        thread::sleep(COMMIT_INTERVAL);
        let read = ledger.histories.lock()[index].consumed.last().map_or(0, |&(_, at)| at + 1);
        let frozen = ledger.frozen_partitions.load(Ordering::Relaxed);
        if index < frozen.min(MAX_FROZEN_PARTITIONS) || read <= tried[index] {
            continue;
        }
        // A commit between memberships is refused, and makes librdkafka begin its join again.
        if client.assignment_lost() || client.assignment()?.count() == 0 {
            continue;
        }
        tried[index] = read;
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(TOPIC, index as i32, Offset::Offset(read))?;
        if client.commit(&offsets, CommitMode::Sync).is_ok() {
            ledger.histories.lock()[index].commits.push(read);
        }
    }
    Ok(())
}

pub fn record_in(message: &impl Message) -> Result<Record> {
    numbers_in(message).map(|[producer, number]| Record { producer, number })
}

struct Logged {
    diary: Diary,
    is_stranded: AtomicBool,
}

impl ClientContext for Logged {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.is_stranded.fetch_or(strands(message), Ordering::Relaxed);
        self.diary.note(&format!("{facility} {message}"));
    }
}

impl ConsumerContext for Logged {}

struct Deliveries {
    producer: usize,
    ledger: Arc<Ledger>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let record = Record { producer: self.producer, number };
        match result {
            Ok(message) => {
                let offset = Some(message.offset()).filter(|&offset| offset >= 0);
                let history = &mut self.ledger.histories.lock()[message.partition() as usize];
                history.acknowledged.push((record, offset));
            }
            Err((error, _)) => {
                self.ledger.failed_send.lock().get_or_insert(format!("{record:?}: {error}"));
            }
        }
    }
}
