//! A leader's rules for one epoch: the high watermark, and proposals to change the ISR.

use std::cmp::Ordering;
use std::time::Duration;

use klamm_metadata::Partition;
use klamm_wire::{ApiError, BrokerEpoch, BrokerId, ErrorCode, LeaderEpoch, Offset, PartitionEpoch};

use crate::progress::Progress;

mod starts;

/// Why a replica turns a request away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the request's leader epoch is older than the partition's")]
    OlderEpoch,
    #[error("the request's leader epoch is newer than any this broker has seen")]
    NewerEpoch,
    #[error("the fetching broker is no current replica of the partition")]
    NotAFollower,
}

/// Compares the epoch that a request names, if it names one, with the partition's.
pub fn check_epoch(requested: LeaderEpoch, current: LeaderEpoch) -> Result<(), Refusal> {
    match requested.known().map(|requested| requested.cmp(&current)) {
        Some(Ordering::Less) => Err(Refusal::OlderEpoch),
        Some(Ordering::Greater) => Err(Refusal::NewerEpoch),
        Some(Ordering::Equal) | None => Ok(()),
    }
}

/// What the cluster's metadata says about a partition.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub partition: &'a Partition,
    pub min_isr: usize,
    /// A broker's epoch, unless it is fenced or shutting down.
    pub active_epoch: &'a dyn Fn(BrokerId) -> Option<BrokerEpoch>,
    pub is_full: &'a dyn Fn(BrokerId) -> bool,
}

/// What came of sending a proposal. Success arrives as metadata, through [`Leader::update`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsrAnswer {
    /// The controller turned this attempt down, and holds the ISR that we hold.
    Refused,
    /// It may have taken effect, or may yet.
    Unknown,
}

impl From<&ApiError> for IsrAnswer {
    /// Only a fault in the proposed ISR itself is a definite refusal. Other errors say that the
    /// controller knows something newer, which may be an earlier attempt's success.
    fn from(error: &ApiError) -> Self {
        match error.code {
            ErrorCode::INELIGIBLE_REPLICA | ErrorCode::INVALID_REQUEST => Self::Refused,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug)]
struct Proposal {
    isr: Vec<(BrokerId, BrokerEpoch)>,
    /// Followers that this proposal, or an attempt still under way, would add.
    joining: Vec<BrokerId>,
    /// Whether an attempt went unanswered, and so may still reach the controller.
    in_doubt: bool,
}

#[derive(Debug)]
pub struct Leader {
    me: BrokerId,
    my_epoch: BrokerEpoch,
    epoch: LeaderEpoch,
    epoch_start: Offset,
    max_lag: Duration,
    partition_epoch: PartitionEpoch,
    isr: Vec<BrokerId>,
    min_isr: usize,
    followers: Vec<Progress>,
    proposal: Option<Proposal>,
}

impl Leader {
    pub fn new(
        (me, my_epoch): (BrokerId, BrokerEpoch),
        assignment: Assignment,
        epoch_start: Offset,
        max_lag: Duration,
        now: Duration,
    ) -> Self {
        let mut leader = Self {
            me,
            my_epoch,
            epoch: assignment.partition.leader_epoch,
            epoch_start,
            max_lag,
            partition_epoch: PartitionEpoch::NONE,
            isr: Vec::new(),
            min_isr: 0,
            followers: Vec::new(),
            proposal: None,
        };
        leader.update(assignment, now);
        leader
    }

    /// Takes in newer metadata of the same leader epoch.
    pub fn update(&mut self, assignment: Assignment, now: Duration) {
        let Assignment { partition, min_isr, active_epoch, is_full } = assignment;
        if partition.partition_epoch != self.partition_epoch {
            // A proposal is a compare-and-set on the old epoch: it has won by now, or never will.
            self.proposal = None;
        }
        self.partition_epoch = partition.partition_epoch;
        self.isr.clone_from(&partition.isr);
        self.min_isr = min_isr;

        self.followers.retain(|follower| partition.replicas.contains(&follower.id));
        for &id in &partition.replicas {
            if id != self.me && self.follower(id).is_none() {
                self.followers.push(Progress::new(id));
            }
        }
        for follower in &mut self.followers {
            follower.set_active_epoch(active_epoch(follower.id));
            follower.is_full = is_full(follower.id);
            if self.isr.contains(&follower.id) {
                follower.presume_in_sync(now);
            }
        }
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    pub fn isr_size(&self) -> usize {
        self.isr.len()
    }

    pub fn min_isr(&self) -> usize {
        self.min_isr
    }

    pub fn is_under_min_isr(&self) -> bool {
        self.isr.len() < self.min_isr
    }

    /// Whether the minimum ISR is met only with a follower that can copy nothing more.
    pub fn needs_full_follower(&self) -> bool {
        let full = self.followers.iter().filter(|it| it.is_full && self.isr.contains(&it.id));
        self.isr.len() - full.count() < self.min_isr
    }

    /// Until then the high watermark may be below one that an earlier leader showed to clients.
    pub fn has_reached_epoch_start(&self, high_watermark: Offset) -> bool {
        high_watermark >= self.epoch_start
    }

    /// Whether this incarnation of a broker may fetch as a follower.
    pub fn admit(&self, id: BrokerId, epoch: BrokerEpoch) -> Result<(), Refusal> {
        let admitted = self.follower(id).is_some_and(|follower| !follower.has_outlived(epoch));
        admitted.then_some(()).ok_or(Refusal::NotAFollower)
    }

    /// Notes that an admitted follower's log agrees with ours up to `offset`.
    pub fn record_fetch(
        &mut self,
        (id, epoch): (BrokerId, BrokerEpoch),
        offset: Offset,
        log_end: Offset,
        now: Duration,
    ) {
        if let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == id) {
            follower.record_fetch(epoch, offset, log_end, now);
        }
    }

    /// Whether the ISR has the follower, and its log is known to end at `offset`.
    pub fn has_in_sync(&self, id: BrokerId, offset: Offset) -> bool {
        self.isr.contains(&id) && self.follower(id).is_some_and(|it| it.end() == Some(offset))
    }

    /// Notes that a follower still had everything at a fetch that did not name this partition.
    pub fn record_rest(&mut self, (id, epoch): (BrokerId, BrokerEpoch), until: Duration) {
        if let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == id) {
            follower.record_rest(epoch, until);
        }
    }

    /// Where the high watermark moves to from `current`, if it moves.
    pub fn next_high_watermark(
        &self,
        current: Offset,
        log_end: Offset,
        now: Duration,
    ) -> Option<Offset> {
        // Replicas that drop out from here on stay eligible to lead, so they must miss nothing.
        if self.is_under_min_isr() {
            return None;
        }
        let mut lowest = log_end;
        for follower in &self.followers {
            // Waiting for one that is about to join lets it reach a watermark that keeps moving.
            if self.isr.contains(&follower.id)
                || self.proposal.as_ref().is_some_and(|p| p.joining.contains(&follower.id))
                || (self.may_join(follower) && follower.keeps_up(log_end, self.max_lag, now))
            {
                lowest = lowest.min(follower.end()?);
            }
        }
        (lowest > current).then_some(lowest)
    }

    /// Proposes to add the followers that have caught up. Returns whether there is a new proposal.
    pub fn propose_growth(&mut self, high_watermark: Offset) -> bool {
        if self.proposal.is_some() || self.isr.len() > self.followers.len() {
            return false;
        }
        let needed = Some(high_watermark.max(self.epoch_start));
        let joining: Vec<_> = (self.followers.iter())
            .filter(|f| !self.isr.contains(&f.id) && self.may_join(f) && f.end() >= needed)
            .map(|follower| follower.id)
            .collect();
        if !joining.is_empty() {
            let isr = self.with_epochs(self.isr.iter().chain(&joining));
            self.proposal = Some(Proposal { isr, joining, in_doubt: false });
        }
        self.proposal.is_some()
    }

    /// Proposes to drop the followers that lag. Returns whether there is a new proposal.
    pub fn propose_shrink(&mut self, log_end: Offset, now: Duration) -> bool {
        if self.proposal.is_some() {
            return false;
        }
        let stays = |&&id: &&BrokerId| {
            self.follower(id).is_none_or(|follower| follower.keeps_up(log_end, self.max_lag, now))
        };
        let isr = self.with_epochs(self.isr.iter().filter(stays));
        if isr.len() < self.isr.len() {
            self.proposal = Some(Proposal { isr, joining: Vec::new(), in_doubt: false });
        }
        self.proposal.is_some()
    }

    /// Whether the mere passing of time can change the ISR or the high watermark.
    pub fn awaits_followers(&self, log_end: Offset, now: Duration) -> bool {
        self.followers.iter().any(|follower| {
            follower.end() != Some(log_end)
                && (self.isr.contains(&follower.id)
                    || follower.keeps_up(log_end, self.max_lag, now))
        })
    }

    /// The ISR to ask the controller for, and the partition epoch that the change is based on.
    pub fn proposal(&self) -> Option<(PartitionEpoch, &[(BrokerId, BrokerEpoch)])> {
        self.proposal.as_ref().map(|proposal| (self.partition_epoch, proposal.isr.as_slice()))
    }

    /// Takes in the answer to the proposal based on `partition_epoch`. One that still stands
    /// afterwards must be sent again.
    pub fn handle_answer(&mut self, partition_epoch: PartitionEpoch, answer: IsrAnswer) {
        if partition_epoch != self.partition_epoch {
            return;
        }
        let Some(proposal) = self.proposal.take() else { return };
        self.proposal = match answer {
            IsrAnswer::Unknown => Some(Proposal { in_doubt: true, ..proposal }),
            // An earlier attempt could still win. Asking for the present ISR uses up the
            // partition epoch, and with it that attempt's chance.
            IsrAnswer::Refused if proposal.in_doubt => {
                Some(Proposal { isr: self.with_epochs(self.isr.iter()), ..proposal })
            }
            IsrAnswer::Refused => None,
        };
    }

    /// One with a full disk is let in only so that the records it has can be committed and read.
    fn may_join(&self, follower: &Progress) -> bool {
        follower.may_join() && (!follower.is_full || self.is_under_min_isr())
    }

    fn follower(&self, id: BrokerId) -> Option<&Progress> {
        self.followers.iter().find(|follower| follower.id == id)
    }

    fn with_epochs<'a>(
        &self,
        ids: impl Iterator<Item = &'a BrokerId>,
    ) -> Vec<(BrokerId, BrokerEpoch)> {
        let epoch_of = |id| match self.follower(id) {
            Some(follower) => follower.active_epoch().unwrap_or(BrokerEpoch::NONE),
            None => self.my_epoch,
        };
        ids.map(|&id| (id, epoch_of(id))).collect()
    }
}

#[cfg(test)]
mod tests;
