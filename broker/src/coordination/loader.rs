//! Replays the logs of newly led partitions, a piece of each in turn so that none waits behind a
//! long one.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_coordinator::{Progress, Recovery, RecoveryError};
use klamm_wire::{LeaderEpoch, Offset};
use parking_lot::{Condvar, Mutex};
use tracing::{error, info};

use super::Coordinator;
use super::shard::Shard;
use crate::purgatory::Wakeups;
use crate::replication::{Isolation, PartitionError, Position, Read, Reader, Watcher};

const PIECE_BYTES: usize = 256 * 1024;
const RETRY_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Partition(#[from] PartitionError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
}

pub(super) struct Loader<M: Coordinator> {
    queue: Mutex<VecDeque<Load<M>>>,
    filled: Condvar,
}

struct Load<M: Coordinator> {
    shard: Arc<Shard<M>>,
    recovery: Recovery<M>,
    started: Instant,
}

/// A load that waits for the high watermark to move, or for the leadership to end.
struct Parked<M: Coordinator> {
    loader: Arc<Loader<M>>,
    load: Mutex<Option<Load<M>>>,
}

impl<M: Coordinator> Watcher for Parked<M> {
    fn wake(self: Arc<Self>, _: &mut Wakeups) {
        if let Some(load) = self.load.lock().take() {
            self.loader.push(load);
        }
    }
}

impl<M: Coordinator> Loader<M> {
    pub fn new() -> Self {
        Self { queue: Mutex::default(), filled: Condvar::new() }
    }

    pub fn load(&self, shard: Arc<Shard<M>>) {
        let recovery = Recovery::new(M::empty(&shard.broker));
        self.push(Load { shard, recovery, started: Instant::now() });
    }

    pub fn run(self: &Arc<Self>) -> ! {
        let mut wakeups = Wakeups::default();
        loop {
            let mut queue = self.queue.lock();
            self.filled.wait_while(&mut queue, |queue| queue.is_empty());
            let load = queue.pop_front();
            drop(queue);
            if let Some(load) = load.filter(|load| load.shard.is_loading()) {
                self.advance(load, &mut wakeups);
                wakeups.run();
            }
        }
    }

    fn push(&self, load: Load<M>) {
        self.queue.lock().push_back(load);
        self.filled.notify_one();
    }

    fn advance(self: &Arc<Self>, mut load: Load<M>, wakeups: &mut Wakeups) {
        let shard = load.shard.clone();
        let partition = &shard.partition.name;
        match load.replay_piece(wakeups) {
            Ok(Progress::More) => self.push(load),
            Ok(Progress::AtHighWatermark) => {
                let (loader, seen) = (self.clone(), load.recovery.next);
                let parked: Arc<dyn Watcher> =
                    Arc::new(Parked { loader, load: Mutex::new(Some(load)) });
                if !shard.partition.watch(Reader::Consumer, seen, &parked) {
                    parked.wake(wakeups);
                }
            }
            Ok(Progress::Done) => {
                shard.activate(load.recovery.machine, wakeups);
                let (records, took) = (load.recovery.records, load.started.elapsed());
                if records > 0 {
                    info!(%partition, epoch = %shard.epoch, records, ?took, "coordinating");
                }
            }
            // The epoch is over, and the shard is about to be unloaded.
            Err(LoadError::Partition(PartitionError::NotLeader | PartitionError::Refused(_))) => {}
            Err(error) => {
                // Skipping a record could bring back an older offset, or a fenced member.
                let offset = load.recovery.next;
                error!(%partition, %offset, %error, "cannot load a coordinator's log; will retry");
                let loader = self.clone();
                let retry = move |_: &mut Wakeups| loader.push(load);
                shard.broker.purgatory.schedule(Instant::now() + RETRY_DELAY, retry);
            }
        }
    }
}

impl<M: Coordinator> Load<M> {
    fn replay_piece(&mut self, wakeups: &mut Wakeups) -> Result<Progress, LoadError> {
        let partition = self.shard.partition.clone();
        // Only the shard appends in its epoch, which the read below checks: the end stays put.
        let end = partition.log_end().ok_or(PartitionError::NotLeader)?.offset;
        let from = Position {
            reader: Reader::Consumer,
            offset: self.recovery.next,
            current_epoch: self.shard.epoch,
            last_fetched_epoch: LeaderEpoch::NONE,
            is_fresh: true,
        };
        let read = Read {
            from,
            isolation: Isolation::ReadUncommitted,
            follower_start: Offset::NONE,
            max_bytes: PIECE_BYTES,
            at_least_one: true,
        };
        let fetched = match partition.read(read, wakeups) {
            Err(PartitionError::OutOfRange { log_start }) if log_start > from.offset => {
                self.recovery.next = log_start;
                return Ok(Progress::More);
            }
            fetched => fetched?,
        };
        let batches = fetched.records.map(|slice| slice.to_bytes()).transpose()?;
        Ok(self.recovery.advance(batches, fetched.high_watermark, end)?)
    }
}
