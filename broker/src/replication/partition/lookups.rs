//! A replica's answers about its log: offsets by time, by place and by epoch, and its producers.

use klamm_log::{ActiveProducer, Log, TimestampedOffset};
use klamm_replica::Replica;
use klamm_wire::messages::describe_backlogs::{Backlog, Position};
use klamm_wire::{BrokerId, EpochEnd, LeaderEpoch, Offset};

use super::{Isolation, Partition};
use crate::replication::PartitionError;

/// What ListOffsets has in place of a broker's id.
const CONSUMER: BrokerId = BrokerId(-1);
const DEBUGGER: BrokerId = BrokerId(-2);

#[derive(Clone, Copy)]
pub enum OffsetQuery {
    Earliest,
    Latest,
    MaxTimestamp,
    /// The first record at or after this time.
    Timestamp(i64),
    /// A position in tiered storage, where nothing is.
    Tiered,
}

/// What a replica's log holds, at one moment.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size_bytes: u64,
    pub start: Offset,
    /// Only on a leader that is sure of it.
    pub high_watermark: Option<Offset>,
}

/// A new leader's may still be below what its predecessor had shown.
fn settled_high_watermark(replica: &Replica<Log>) -> Result<Offset, PartitionError> {
    let high_watermark = replica.log.high_watermark();
    let is_settled = replica.leader()?.has_reached_epoch_start(high_watermark);
    is_settled.then_some(high_watermark).ok_or(PartitionError::OffsetNotAvailable)
}

impl Partition {
    /// A consumer sees committed records, and any other `asker` the whole log. Only a debugger
    /// may ask a follower.
    pub fn find_offset(
        &self,
        query: OffsetQuery,
        (asker, isolation): (BrokerId, Isolation),
        current_epoch: LeaderEpoch,
    ) -> Result<Option<TimestampedOffset>, PartitionError> {
        let replica = &mut self.lock()?.replica;
        let high_watermark = replica.log.high_watermark();
        let (visible_end, settled) = match (replica.leader_in(current_epoch), asker) {
            (Ok(leader), CONSUMER) => {
                let visible_end = match isolation {
                    Isolation::ReadUncommitted => high_watermark,
                    Isolation::ReadCommitted => replica.log.last_stable_offset(),
                };
                (visible_end, leader.has_reached_epoch_start(high_watermark))
            }
            (Ok(_), _) | (Err(PartitionError::NotLeader), DEBUGGER) => {
                (replica.log.end_offset(), true)
            }
            (Err(error), _) => return Err(error),
        };
        let (epoch, log) = (replica.epoch(), &mut replica.log);
        let untimed = |offset, epoch| Some(TimestampedOffset { offset, timestamp: -1, epoch });
        match query {
            OffsetQuery::Tiered => Ok(None),
            OffsetQuery::Earliest => {
                Ok(untimed(log.start_offset(), log.epoch_at(log.start_offset())))
            }
            OffsetQuery::Latest | OffsetQuery::MaxTimestamp if !settled => {
                Err(PartitionError::OffsetNotAvailable)
            }
            OffsetQuery::Latest => Ok(untimed(visible_end, epoch)),
            OffsetQuery::MaxTimestamp => Ok(log.max_timestamp(visible_end)?),
            OffsetQuery::Timestamp(timestamp_ms) => match log.offset_for_timestamp(timestamp_ms)? {
                Some(found) if found.offset < visible_end => Ok(Some(found)),
                _ if settled => Ok(None),
                _ => Err(PartitionError::OffsetNotAvailable),
            },
        }
    }

    /// Unless it `may_read`, it tells only what is in memory.
    pub fn backlog(&self, position: &Position, may_read: bool) -> Result<Backlog, PartitionError> {
        let replica = &mut self.lock()?.replica;
        let (high_watermark, log) = (settled_high_watermark(replica)?, &mut replica.log);
        let (log_start, from) = (log.start_offset(), position.offset);
        let mut backlog =
            Backlog { log_start, high_watermark, clear_until: from, ..Default::default() };
        if may_read && from < high_watermark {
            if !position.has_first || from < log_start {
                let (reached, first_ms) = log.next_record_time(from)?;
                (backlog.clear_until, backlog.first_ms) = (reached, first_ms.unwrap_or(-1));
            }
            if position.has_last_below != high_watermark && backlog.clear_until < high_watermark {
                backlog.last_ms = log.last_record_time()?.unwrap_or(-1);
            }
        }
        Ok(backlog)
    }

    pub fn extent(&self) -> Option<Extent> {
        let replica = &self.lock().ok()?.replica;
        Some(Extent {
            size_bytes: replica.log.size_bytes(),
            start: replica.log.start_offset(),
            high_watermark: settled_high_watermark(replica).ok(),
        })
    }

    pub fn log_start(&self) -> Option<Offset> {
        self.lend_log(|log| log.start_offset())
    }

    pub fn active_producers(&self) -> Result<Vec<ActiveProducer>, PartitionError> {
        Ok(self.lock()?.replica.log.producers().active().collect())
    }

    /// When the oldest open transaction began here, by the wall clock.
    pub fn oldest_open_transaction_ms(&self, now_ms: i64) -> Option<i64> {
        self.lend_log(|log| log.oldest_open_transaction_ms(now_ms))?
    }

    pub fn end_of_epoch(
        &self,
        epoch: LeaderEpoch,
        current_epoch: LeaderEpoch,
    ) -> Result<Option<EpochEnd>, PartitionError> {
        let replica = &self.lock()?.replica;
        replica.leader_in(current_epoch).map(|_| replica.log.end_of_epoch(epoch))
    }
}
