//! One replica: its log, its role and its waiters, behind one lock that no other partition shares.

mod config;
mod following;
mod leading;
mod lookups;
mod reading;
mod resting;
mod upkeep;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;
use std::time::Duration;

use klamm_log::{Log, LogName};
use klamm_metadata::{self as metadata, Image};
use klamm_replica::{Assigned, Leader, Replica};
use klamm_settings::{BrokerSettings, TopicSettings};
use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd};
pub use leading::Written;
pub use lookups::{Extent, OffsetQuery};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
pub use reading::{Fetched, Isolation, Read};
pub use resting::Tripwire;
use tracing::debug;
pub(super) use upkeep::flush;

use super::waiters::Waiters;
use super::worklist::Worklist;
use super::{Bound, PartitionError, Throttle};
use crate::clock;
use crate::metrics::Metrics;
use crate::purgatory::Wakeups;
use crate::security::Gate;

/// What all of a broker's partitions have in common.
pub(super) struct Surroundings {
    pub settings: Arc<BrokerSettings>,
    pub metrics: Arc<Metrics>,
    /// Of the inter-broker listener.
    pub gate: Arc<Gate>,
    /// Partitions that may have something to flush or to checkpoint.
    pub unsaved: Worklist,
    /// Led partitions with a follower that is behind.
    pub trailing: Worklist,
    /// Led partitions with an ISR change for the controller.
    pub proposals: Sender<Arc<Partition>>,
    /// Under `follower.replication.throttled.rate`.
    pub inbound: Throttle,
}

impl Surroundings {
    pub fn new(
        settings: Arc<BrokerSettings>,
        metrics: Arc<Metrics>,
        gate: Arc<Gate>,
        proposals: Sender<Arc<Partition>>,
    ) -> Self {
        let unsaved = Worklist::new(|partition| &partition.listed_as_unsaved);
        let trailing = Worklist::new(|partition| &partition.listed_as_trailing);
        Self { settings, metrics, gate, unsaved, trailing, proposals, inbound: Throttle::default() }
    }
}

pub struct Partition {
    pub name: LogName,
    surroundings: Arc<Surroundings>,
    /// `None` once the replica has stopped. Requests that still hold the partition then fail.
    state: Mutex<Option<State>>,
    listed_as_unsaved: AtomicBool,
    listed_as_trailing: AtomicBool,
}

struct State {
    replica: Replica<Log>,
    settings: Arc<TopicSettings>,
    waiters: Waiters,
    resting: resting::Resting,
    /// When the oldest record that no flush has begun on was appended.
    unflushed_since: Option<Duration>,
}

impl Partition {
    pub(super) fn new(
        name: LogName,
        log: Log,
        settings: Arc<TopicSettings>,
        surroundings: Arc<Surroundings>,
    ) -> Arc<Self> {
        let replica = Replica::new(log, surroundings.settings.replica_lag_time_max);
        let state = State {
            replica,
            settings,
            waiters: Waiters::default(),
            resting: Default::default(),
            unflushed_since: None,
        };
        let partition = Arc::new(Self {
            name,
            surroundings,
            state: Mutex::new(Some(state)),
            listed_as_unsaved: AtomicBool::new(false),
            listed_as_trailing: AtomicBool::new(false),
        });
        // What recovery found in the page cache is under `flush.messages` and `flush.ms` too.
        if let Ok(mut state) = partition.lock()
            && state.replica.log.unflushed_records() > 0
        {
            partition.note_append(&mut state, clock::uptime());
        }
        partition
    }

    fn lock(&self) -> Result<MappedMutexGuard<'_, State>, PartitionError> {
        MutexGuard::try_map(self.state.lock(), Option::as_mut)
            .map_err(|_| PartitionError::NotLeader)
    }

    /// Takes on the role and the settings that the metadata gives this replica.
    pub(super) fn assign(
        self: &Arc<Self>,
        me: (BrokerId, BrokerEpoch),
        image: &Image,
        (partition, min_isr): (&metadata::Partition, usize),
        settings: &Arc<TopicSettings>,
        wakeups: &mut Wakeups,
    ) {
        let Ok(mut state) = self.lock() else { return };
        let state = &mut *state;
        if state.settings != *settings {
            state.replica.log.set_config(self.surroundings.log_config(
                &self.name.topic,
                settings,
                partition.leader_epoch,
            ));
            self.surroundings.unsaved.add(self);
        }
        state.settings = settings.clone();
        state.replica.log.hold_tombstones(partition.isr.len() < partition.replicas.len());
        let is_needed = image.is_full(me.0) && partition.isr.contains(&me.0);
        state.replica.log.set_needed_while_full(is_needed);

        let now = clock::uptime();
        let isr_before = state.replica.leader().map(Leader::isr_size);
        let assigned = state.replica.assign(me, image, partition, min_isr, now);
        self.stir_later(state, wakeups);
        if assigned == Assigned::NewEpoch {
            let (epoch, leads) = (partition.leader_epoch, state.replica.leader().is_ok());
            debug!(partition = %self.name, %epoch, leads, "new leader epoch");
            state.waiters.leadership_ended(wakeups);
        }
        if let Ok(leader) = state.replica.leader() {
            if let (Assigned::SameEpoch, Ok(before)) = (assigned, isr_before) {
                self.surroundings.metrics.count_isr_change(before, leader.isr_size());
            }
            if leader.is_under_min_isr() {
                state
                    .waiters
                    .fail_commits(|| PartitionError::NotEnoughReplicasAfterAppend, wakeups);
            }
            // A follower that has been fenced no longer holds the low watermark back.
            state.waiters.wake(Bound::LowWatermark, wakeups);
            self.surroundings.trailing.add(self);
            self.advance_high_watermark(state, now, wakeups);
        }
    }

    /// Ends the replica's life in this process, and hands over its log.
    pub(super) fn stop(&self, wakeups: &mut Wakeups) -> Option<Log> {
        let mut state = self.state.lock().take()?;
        state.waiters.leadership_ended(wakeups);
        self.stir(&mut state, wakeups);
        Some(state.replica.log)
    }

    pub fn log_end(&self) -> Option<EpochEnd> {
        self.lock().ok().map(|state| state.replica.log.end())
    }

    pub fn size_bytes(&self) -> u64 {
        self.lock().map_or(0, |state| state.replica.log.size_bytes())
    }
}
