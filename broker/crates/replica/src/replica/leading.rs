//! A leader's writes: appending, committing, and keeping the ISR.

use std::time::Duration;

use klamm_log::{Appended, LogError, Outline};
use klamm_metadata::IsrChange;
use klamm_wire::batch::Batch;
use klamm_wire::{LeaderEpoch, Offset, PartitionEpoch, PartitionId};

use super::{Replica, Role, Terms};
use crate::{IsrAnswer, PartitionError, ReplicaLog};

/// Who must have a write before it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    Leader,
    /// Every in-sync replica, and there must be enough of them.
    All,
}

#[derive(Clone)]
pub struct Write {
    /// Already validated.
    pub batch: Batch,
    pub acks: Acks,
    /// A coordinator's write is refused under any other leader epoch. It is not refused for a
    /// follower's full disk, since its log draws on the disk's reserve.
    pub only_in: Option<LeaderEpoch>,
    /// The broker has lately turned writes away before they reached a leader.
    pub after_refusals: bool,
}

/// Records that a leader has appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uncommitted {
    /// Under another epoch, the same offsets may hold other records.
    pub epoch: LeaderEpoch,
    /// The high watermark that commits them.
    pub until: Offset,
}

impl<L: ReplicaLog> Replica<L> {
    /// A duplicate is uncommitted for as long as its original is.
    pub fn append(
        &mut self,
        write: Write,
        terms: Terms,
        now: Duration,
        now_ms: i64,
    ) -> Result<(Appended, Uncommitted), PartitionError> {
        let epoch = self.leader()?.epoch();
        let header = write.batch.header;
        let producer = header.producer_id.known().filter(|_| header.base_sequence >= 0);
        let in_doubt = write.after_refusals || epoch > LeaderEpoch(0);
        let may_overtake = producer.is_some() && self.gaps.may_overtake(&header, in_doubt, now);
        let appended = self.admit_write(&write).and_then(|()| {
            if may_overtake && !self.log.producers().knows(header.producer_id) {
                return Err(PartitionError::MayOvertake);
            }
            if header.is_transactional() {
                self.admit_transactional(&Outline::of(&write.batch), terms)?;
            }
            self.log.append(write.batch, epoch, now_ms).map_err(|error| match error {
                LogError::OutOfOrderSequence { .. } if may_overtake => PartitionError::MayOvertake,
                error => error.into(),
            })
        });
        match (producer, &appended) {
            (None, _) => {}
            (Some(_), Err(error)) if error.is_passing() => self.gaps.refused(&header, now),
            (Some(producer), _) => self.gaps.forget(producer),
        }
        appended.map(|appended| (appended, Uncommitted { epoch, until: appended.next_offset }))
    }

    fn admit_write(&self, write: &Write) -> Result<(), PartitionError> {
        let leader = self.leader()?;
        let (in_sync, required) = (leader.isr_size(), leader.min_isr());
        // A full follower still takes coordinators' records and markers, out of its reserve.
        let is_urgent = write.only_in.is_some() || write.batch.header.is_control();
        match write.acks {
            _ if write.only_in.is_some_and(|expected| expected != leader.epoch()) => {
                Err(PartitionError::NotLeader)
            }
            Acks::All if in_sync < required => {
                Err(PartitionError::NotEnoughReplicas { in_sync, required })
            }
            Acks::All if !is_urgent && leader.needs_full_follower() => {
                Err(PartitionError::FollowerFull)
            }
            Acks::All | Acks::Leader => Ok(()),
        }
    }

    /// What to tell the writer, once there is something to tell. After an error the records may
    /// or may not be committed.
    pub fn fate(&self, write: Uncommitted) -> Option<Result<(), PartitionError>> {
        match self.leader() {
            Ok(leader) if leader.epoch() != write.epoch => Some(Err(PartitionError::NotLeader)),
            Ok(_) if self.log.high_watermark() >= write.until => Some(Ok(())),
            Ok(leader) if leader.is_under_min_isr() => {
                Some(Err(PartitionError::NotEnoughReplicasAfterAppend))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }

    /// Gives up the records below `offset`, or with -1 all that are committed. Returns the offset
    /// that the low watermark must reach.
    pub fn delete_records(&mut self, offset: Offset) -> Result<Offset, PartitionError> {
        let high_watermark = self.leader().map(|_| self.log.high_watermark())?;
        let offset = if offset == Offset::NONE { high_watermark } else { offset };
        if !(Offset(0)..=high_watermark).contains(&offset) {
            return Err(PartitionError::OutOfRange { log_start: self.log.start_offset() });
        }
        self.log.advance_start(offset)?;
        Ok(offset)
    }

    /// Returns the high watermark if it has moved.
    pub fn advance_high_watermark(&mut self, now: Duration) -> Option<Offset> {
        let (current, log_end) = (self.log.high_watermark(), self.log.end().offset);
        let next = self.leader().ok()?.next_high_watermark(current, log_end, now)?;
        self.log.set_high_watermark(next);
        Some(next)
    }

    /// Proposes to drop the followers that lag. Returns whether there is a new proposal.
    pub fn propose_shrink(&mut self, now: Duration) -> bool {
        let Role::Leader(leader) = &mut self.role else { return false };
        leader.propose_shrink(self.log.end().offset, now)
    }

    /// The ISR change that the controller has yet to decide on.
    pub fn proposal(&self, partition: PartitionId) -> Option<IsrChange> {
        let leader = self.leader().ok()?;
        let (partition_epoch, isr) = leader.proposal()?;
        let (leader_epoch, isr) = (leader.epoch(), isr.to_vec());
        Some(IsrChange { partition, leader_epoch, partition_epoch, isr })
    }

    /// A proposal that still stands afterwards must be sent again.
    pub fn handle_isr_answer(&mut self, based_on: PartitionEpoch, answer: IsrAnswer) {
        if let Role::Leader(leader) = &mut self.role {
            leader.handle_answer(based_on, answer);
        }
    }
}
