//! The thread that compacts logs, one pass at a time and the most urgent first.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use klamm_log::{Compacted, CompactionHost, Log, LogError};
use klamm_settings::BrokerSettings;
use klamm_wire::PartitionId;
use tracing::{error, info, warn};

use crate::broker::Broker;
use crate::clock;
use crate::replication::Partition;

/// The longest sleep, and so how late a changed setting or a closed log is noticed.
const NAP: Duration = Duration::from_millis(500);
const MIN_BACKOFF: Duration = Duration::from_millis(10);
const RETRY_WITHOUT_ROOM: Duration = Duration::from_secs(30);
const RETRY_AFTER_ERROR: Duration = Duration::from_mins(10);

pub(super) struct Cleaner<'a> {
    broker: &'a Broker,
    /// Logs that failed, and when to try each again. They do not hold up the others.
    shelved: HashMap<PartitionId, Instant>,
}

impl<'a> Cleaner<'a> {
    pub fn new(broker: &'a Broker) -> Self {
        Self { broker, shelved: HashMap::new() }
    }

    pub fn run(mut self) -> ! {
        let mut last_roll = Instant::now();
        loop {
            // Records with old timestamps are overdue at once, and must not get a segment each.
            let rolls = last_roll.elapsed() >= self.backoff();
            if rolls {
                last_roll = Instant::now();
            }
            let due = self.find_due(rolls);
            let is_idle = due.is_empty();
            due.into_iter().for_each(|(_, partition)| self.clean(&partition));
            if is_idle {
                let since = Instant::now();
                while let Some(left) = self.backoff().checked_sub(since.elapsed()) {
                    thread::sleep(left.min(NAP));
                }
            }
        }
    }

    fn backoff(&self) -> Duration {
        live_settings(self.broker).log_cleaner_backoff.max(MIN_BACKOFF)
    }

    fn find_due(&mut self, rolls: bool) -> Vec<(f64, Arc<Partition>)> {
        let now = Instant::now();
        self.shelved.retain(|_, until| *until > now);
        let Some(hosted) = self.broker.replicas.hosted() else { return Vec::new() };
        let compacted = hosted.topics().filter(|topic| topic.settings.cleanup_policy.compact);
        let mut due = Vec::new();
        for partition in compacted.flat_map(|topic| topic.partitions()) {
            if self.shelved.contains_key(&partition.name.id) {
                continue;
            }
            let rolled = if rolls { partition.roll_for_compaction() } else { Ok(()) };
            match rolled.and_then(|()| partition.compaction_urgency()) {
                Ok(urgency) => due.extend(urgency.map(|urgency| (urgency, partition.clone()))),
                Err(error) => self.shelve(partition, &error),
            }
        }
        due.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        due
    }

    fn clean(&mut self, partition: &Partition) {
        let started = Instant::now();
        let buffer_bytes = live_settings(self.broker).log_cleaner_dedupe_buffer_size;
        let mut host = Paced { broker: self.broker, partition, last_paced: started };
        match klamm_log::compact(&mut host, buffer_bytes, clock::wall_ms()) {
            Ok(Some(Compacted { until, keys, bytes_before, bytes_after })) => {
                let (partition, took) = (&partition.name, started.elapsed());
                info!(%partition, %until, keys, bytes_before, bytes_after, ?took, "compacted");
            }
            Ok(None) => {}
            Err(error) => self.shelve(partition, &error),
        }
    }

    fn shelve(&mut self, partition: &Partition, error: &LogError) {
        let partition = &partition.name;
        let retry_in = if error.is_out_of_space() {
            warn!(%partition, "the disk has no room to compact a log; will retry");
            RETRY_WITHOUT_ROOM
        } else {
            error!(%partition, %error, "cannot compact a log; will retry");
            RETRY_AFTER_ERROR
        };
        self.shelved.insert(partition.id, Instant::now() + retry_in);
    }
}

fn live_settings(broker: &Broker) -> Arc<BrokerSettings> {
    broker.replicas.hosted().map_or_else(|| broker.settings.clone(), |it| it.settings.clone())
}

/// Holds one pass to `log.cleaner.io.max.bytes.per.second`.
struct Paced<'a> {
    broker: &'a Broker,
    partition: &'a Partition,
    last_paced: Instant,
}

impl CompactionHost for Paced<'_> {
    fn with_log<T>(&mut self, action: impl FnOnce(&mut Log) -> T) -> Option<T> {
        self.partition.lend_log(action)
    }

    fn pace(&mut self, bytes: u64) {
        loop {
            let rate = live_settings(self.broker).log_cleaner_io_max_bytes_per_second;
            let left_s = bytes as f64 / rate - self.last_paced.elapsed().as_secs_f64();
            if left_s <= 0.0 || self.with_log(|_| ()).is_none() {
                break;
            }
            thread::sleep(Duration::try_from_secs_f64(left_s).map_or(NAP, |left| left.min(NAP)));
        }
        self.last_paced = Instant::now();
    }
}
