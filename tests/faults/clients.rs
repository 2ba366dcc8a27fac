//! What the clients of every load share: a thread, settings, a log, and the form of their records.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rdkafka::{ClientConfig, Message};

use crate::time_of_day;

/// A client on a thread of its own.
pub struct Client {
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<Result<()>>,
}

impl Client {
    pub fn spawn(work: impl FnOnce(&AtomicBool) -> Result<()> + Send + 'static) -> Self {
        let stopping = Arc::new(AtomicBool::new(false));
        Self { stopping: stopping.clone(), thread: thread::spawn(move || work(&stopping)) }
    }

    pub fn ask_to_stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    /// A producer first waits for an answer to every record.
    pub fn stop(self) -> Result<()> {
        self.ask_to_stop();
        self.thread.join().unwrap_or_else(|_| bail!("a client panicked"))
    }
}

/// Sleeps for `time`, or until `stopping` is set.
pub fn rest(time: Duration, stopping: &AtomicBool) {
    let started = Instant::now();
    while started.elapsed() < time && !stopping.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(20));
    }
}

/// Keeps the clients' side of the story, for when a run fails.
pub struct Diary(File);

impl Diary {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self(File::create(path)?))
    }

    pub fn note(&self, event: &str) {
        _ = (&self.0).write_all(format!("{} {event}\n", time_of_day()).as_bytes());
    }
}

/// librdkafka does not retry an OffsetFetch that meets NOT_COORDINATOR. It leaves the partitions
/// idle until the application rejoins, and only its log tells that error from the passing ones.
pub fn strands(logged: &str) -> bool {
    logged.contains("Offset fetch error")
}

/// Quick to give up on a connection, so that retries race with the requests that they repeat.
pub fn config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", bootstrap)
        .set("socket.timeout.ms", "1500")
        .set("socket.connection.setup.timeout.ms", "1000")
        .set("reconnect.backoff.max.ms", "200")
        .set("retry.backoff.max.ms", "200")
        .set("topic.metadata.refresh.interval.ms", "1000")
        .set("metadata.max.age.ms", "900000");
    config
}

pub fn consumer_config(bootstrap: &str, group: &str) -> ClientConfig {
    let mut config = config(bootstrap);
    config
        .set("group.id", group)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        .set("check.crcs", "true")
        .set("session.timeout.ms", "3000")
        .set("heartbeat.interval.ms", "200")
        .set("fetch.wait.max.ms", "100")
        .set("fetch.error.backoff.ms", "100");
    config
}

/// Every record of the harness is a few numbers, with spaces between them.
pub fn numbers_in<const N: usize>(message: &impl Message) -> Result<[usize; N]> {
    let parse = || {
        let words = str::from_utf8(message.payload()?).ok()?.split(' ');
        words.map(|word| word.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    parse().with_context(|| format!("no producer wrote {:?}", message.payload()))
}
