//! The thread that does the logs' slow chores: flushes, checkpoints, retention, unlinking, and
//! watching the disks.

mod cleaner;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use cleaner::Cleaner;
use tracing::error;

use crate::broker::Broker;
use crate::purgatory::Wakeups;
use crate::{memory, threads};

/// Also how late a flush may be under `flush.ms`.
const TICK: Duration = Duration::from_millis(100);
const PURGE_INTERVAL: Duration = Duration::from_secs(1);
/// A full disk cannot wait for `log.retention.check.interval.ms`.
const RETENTION_INTERVAL_WHILE_FULL: Duration = Duration::from_secs(2);

pub(super) fn start(broker: &Arc<Broker>) -> io::Result<()> {
    if broker.settings.log_cleaner_enable {
        let shared = broker.clone();
        threads::spawn("log-cleaner", move || Cleaner::new(&shared).run())?;
    }
    let shared = broker.clone();
    threads::spawn("log-keeper", move || run(&shared))
}

fn run(broker: &Broker) -> ! {
    let replicas = &broker.replicas;
    let mut retention = Every::new(broker.settings.log_retention_check_interval);
    let mut urgent_retention = Every::new(RETENTION_INTERVAL_WHILE_FULL);
    let mut checkpoint = Every::new(broker.settings.replica_high_watermark_checkpoint_interval);
    let mut purge = Every::new(PURGE_INTERVAL);
    let mut changed = BTreeMap::new();
    loop {
        thread::sleep(TICK);
        if let Err(error) = replicas.volume.check_healthy() {
            error!(%error, "stopping, to recover at the next start");
            std::process::exit(1);
        }
        let is_full = replicas.volume.is_full();
        broker.cluster.set_disk_full(is_full);
        if (retention.is_due() || (is_full && urgent_retention.is_due()))
            && let Some(hosted) = replicas.hosted()
        {
            let mut wakeups = Wakeups::default();
            hosted.partitions().for_each(|partition| partition.apply_retention(&mut wakeups));
            // On a handler, since the fetches that they resume may block on the disk.
            broker.channel.push_task(move |_| wakeups.run());
        }
        for partition in replicas.surroundings.unsaved.take() {
            partition.flush_if_due();
            changed.insert(partition.name.id, partition);
        }
        if !changed.is_empty() && checkpoint.is_due() {
            let checkpoints: Vec<_> = changed.values().filter_map(|p| p.checkpoint()).collect();
            match replicas.volume.checkpoint(checkpoints) {
                Ok(()) => changed.clear(),
                Err(error) => error!(%error, "cannot write the checkpoint"),
            }
        }
        if purge.is_due() {
            memory::release_spares();
            if let Err(error) = replicas.volume.purge_deleted() {
                error!(%error, "cannot remove deleted files");
            }
            if let Err(error) = replicas.volume.review_room() {
                error!(%error, "cannot tell how full the disk is");
            }
        }
    }
}

struct Every {
    interval: Duration,
    last: Instant,
}

impl Every {
    fn new(interval: Duration) -> Self {
        Self { interval, last: Instant::now() }
    }

    fn is_due(&mut self) -> bool {
        let due = self.last.elapsed() >= self.interval;
        if due {
            self.last = Instant::now();
        }
        due
    }
}
