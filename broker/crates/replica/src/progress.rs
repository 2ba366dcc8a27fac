//! What a leader knows of one follower within one leader epoch.

use std::time::Duration;

use klamm_wire::{BrokerEpoch, BrokerId, Offset};

#[derive(Debug)]
pub(crate) struct Progress {
    pub id: BrokerId,
    pub is_full: bool,
    /// Where its log starts, once it has said.
    pub start: Option<Offset>,
    /// Its registration, unless it is fenced or shutting down.
    active_epoch: Option<BrokerEpoch>,
    last_fetch: Option<Fetch>,
    /// The latest time at which the leader had nothing that the follower now lacks.
    caught_up_at: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct Fetch {
    broker_epoch: BrokerEpoch,
    offset: Offset,
    leader_end: Offset,
    at: Duration,
}

impl Progress {
    pub fn new(id: BrokerId) -> Self {
        Self {
            id,
            is_full: false,
            start: None,
            active_epoch: None,
            last_fetch: None,
            caught_up_at: None,
        }
    }

    /// Gives a member of the ISR the whole lag allowance in which to show itself.
    pub fn presume_in_sync(&mut self, now: Duration) {
        self.caught_up_at.get_or_insert(now);
    }

    pub fn record_rest(&mut self, broker_epoch: BrokerEpoch, until: Duration) {
        if self.last_fetch.is_some_and(|fetch| fetch.broker_epoch == broker_epoch) {
            self.caught_up_at = self.caught_up_at.max(Some(until));
        }
    }

    pub fn set_active_epoch(&mut self, epoch: Option<BrokerEpoch>) {
        self.active_epoch = epoch;
        // What an earlier incarnation had may have gone with its page cache or its disk.
        if self.last_fetch.is_some_and(|fetch| Some(fetch.broker_epoch) < epoch) {
            self.start = None;
            self.last_fetch = None;
            self.caught_up_at = None;
        }
    }

    /// Whether `epoch` belongs to an incarnation that has since been replaced.
    pub fn has_outlived(&self, epoch: BrokerEpoch) -> bool {
        Some(epoch) < self.active_epoch.max(self.last_fetch.map(|fetch| fetch.broker_epoch))
    }

    pub fn record_fetch(
        &mut self,
        broker_epoch: BrokerEpoch,
        offset: Offset,
        leader_end: Offset,
        now: Duration,
    ) {
        // Under steady writes no fetch meets the very end; reaching the previous end counts.
        let caught_up_at = if offset >= leader_end {
            Some(now)
        } else {
            self.last_fetch.filter(|last| offset >= last.leader_end).map(|last| last.at)
        };
        self.caught_up_at = self.caught_up_at.max(caught_up_at);
        self.last_fetch = Some(Fetch { broker_epoch, offset, leader_end, at: now });
    }

    /// The end of its log, once it has fetched.
    pub fn end(&self) -> Option<Offset> {
        self.last_fetch.map(|fetch| fetch.offset)
    }

    pub fn active_epoch(&self) -> Option<BrokerEpoch> {
        self.active_epoch
    }

    /// Whether it is active, and it was this very incarnation that fetched.
    pub fn may_join(&self) -> bool {
        self.last_fetch.is_some_and(|fetch| Some(fetch.broker_epoch) == self.active_epoch)
    }

    pub fn keeps_up(&self, leader_end: Offset, max_lag: Duration, now: Duration) -> bool {
        self.end() == Some(leader_end)
            || self.caught_up_at.is_some_and(|at| now.saturating_sub(at) <= max_lag)
    }
}
