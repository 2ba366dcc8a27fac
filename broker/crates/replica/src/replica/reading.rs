//! Who may read a log, how far, and what a follower's read says about the follower.

use std::time::Duration;

use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd, LeaderEpoch, Offset};

use super::{Replica, Role};
use crate::divergence::divergence;
use crate::leader::check_epoch;
use crate::{Leader, PartitionError, ReplicaLog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Sees committed records only.
    Consumer,
    /// The same, and a follower may serve it (KIP-392).
    RoamingConsumer,
    Follower(BrokerId, BrokerEpoch),
}

/// An offset of a replica whose moving a request can wait for. All but one are a leader's only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    LogEnd,
    HighWatermark,
    /// As far as this replica knows, whatever its role.
    KnownHighWatermark,
    /// The lowest start among the live replicas.
    LowWatermark,
}

/// The bound up to which a reader sees.
impl From<Reader> for Bound {
    fn from(reader: Reader) -> Self {
        match reader {
            Reader::Consumer => Self::HighWatermark,
            Reader::RoamingConsumer => Self::KnownHighWatermark,
            Reader::Follower(..) => Self::LogEnd,
        }
    }
}

/// Where a reader stands.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub reader: Reader,
    pub offset: Offset,
    /// The epoch that the reader takes for current, if it says.
    pub current_epoch: LeaderEpoch,
    /// The epoch of the record before `offset` in the reader's copy, if it says.
    pub last_fetched_epoch: LeaderEpoch,
    /// False when a parked fetch looks again: by then `offset` is old news of a follower.
    pub is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admitted {
    Reads,
    /// A follower has told how far its log reaches, which may commit records.
    Follows {
        proposed: bool,
    },
    /// The reader's copy is no prefix of this log, and must be truncated.
    Diverges(EpochEnd),
}

impl<L: ReplicaLog> Replica<L> {
    /// The leader, for a request that takes `current_epoch` for the partition's.
    pub fn leader_in(&self, current_epoch: LeaderEpoch) -> Result<&Leader, PartitionError> {
        check_epoch(current_epoch, self.epoch())?;
        self.leader()
    }

    pub fn admit_read(
        &mut self,
        from: Position,
        now: Duration,
    ) -> Result<Admitted, PartitionError> {
        self.check_reader(from)?;
        Ok(match (self.locate(from)?, from.reader, &mut self.role) {
            (Some(parting), ..) => Admitted::Diverges(parting),
            (None, Reader::Follower(id, epoch), Role::Leader(leader)) if from.is_fresh => {
                leader.record_fetch((id, epoch), from.offset, self.log.end().offset, now);
                Admitted::Follows { proposed: leader.propose_growth(self.log.high_watermark()) }
            }
            _ => Admitted::Reads,
        })
    }

    /// Whether a reader has everything, all of it is committed, and reading again would change
    /// nothing here. That holds until the log or the assignment changes.
    pub fn is_settled(&self, from: Position) -> bool {
        let is_known = match from.reader {
            Reader::Follower(id, _) => {
                self.leader().is_ok_and(|it| it.has_in_sync(id, from.offset))
            }
            Reader::Consumer | Reader::RoamingConsumer => true,
        };
        is_known
            && [self.log.high_watermark(), self.log.end().offset] == [from.offset; 2]
            && self.check_reader(from).is_ok()
    }

    /// A reader that was [settled](Self::is_settled) is no longer, and last fetched at `fetched_at`.
    pub fn end_rest(&mut self, reader: Reader, fetched_at: Duration) {
        if let (Reader::Follower(id, epoch), Role::Leader(leader)) = (reader, &mut self.role) {
            leader.record_rest((id, epoch), fetched_at);
        }
    }

    fn check_reader(&self, from: Position) -> Result<(), PartitionError> {
        check_epoch(from.current_epoch, self.epoch())?;
        match from.reader {
            Reader::Consumer => _ = self.leader()?,
            Reader::RoamingConsumer => {}
            Reader::Follower(id, epoch) => self.leader()?.admit(id, epoch)?,
        }
        Ok(())
    }

    pub fn visible_end(&self, reader: Reader) -> Offset {
        match reader {
            Reader::Consumer | Reader::RoamingConsumer => self.log.high_watermark(),
            Reader::Follower(..) => self.log.end().offset,
        }
    }

    pub fn bound(&self, bound: Bound) -> Result<Offset, PartitionError> {
        match bound {
            Bound::LogEnd => self.leader().map(|_| self.log.end().offset),
            Bound::HighWatermark => self.leader().map(|_| self.log.high_watermark()),
            Bound::KnownHighWatermark => Ok(self.log.high_watermark()),
            Bound::LowWatermark => Ok(self.leader()?.low_watermark(self.log.start_offset())),
        }
    }

    /// Notes where an admitted follower's log starts. Returns whether that is news.
    pub fn record_follower_start(&mut self, id: BrokerId, start: Offset) -> bool {
        let Role::Leader(leader) = &mut self.role else { return false };
        leader.record_start(id, start)
    }

    /// Checks that the read starts within the log, or finds where the reader's copy parts from it.
    fn locate(&self, from: Position) -> Result<Option<EpochEnd>, PartitionError> {
        let log_start = self.log.start_offset();
        let out_of_range = || PartitionError::OutOfRange { log_start };
        if from.offset < log_start {
            return Err(out_of_range());
        }
        let diverging = match from.last_fetched_epoch.known() {
            Some(epoch) => {
                let ours = self.log.end_of_epoch(epoch).ok_or_else(out_of_range)?;
                divergence(EpochEnd { epoch, offset: from.offset }, ours)
            }
            None => None,
        };
        if diverging.is_none() && from.offset > self.log.end().offset {
            return Err(out_of_range());
        }
        Ok(diverging)
    }
}
