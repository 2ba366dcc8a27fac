//! A leader's answers about its log: offsets by time, by place and by epoch.

use klamm_log::TimestampedOffset;
use klamm_wire::{EpochEnd, LeaderEpoch};

use super::Partition;
use crate::replication::PartitionError;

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

impl Partition {
    /// Looks among the committed records.
    pub fn find_offset(
        &self,
        query: OffsetQuery,
        current_epoch: LeaderEpoch,
    ) -> Result<Option<TimestampedOffset>, PartitionError> {
        let replica = &mut self.lock()?.replica;
        let (leader, high_watermark) =
            (replica.leader_in(current_epoch)?, replica.log.high_watermark());
        let (epoch, settled) = (leader.epoch(), leader.has_reached_epoch_start(high_watermark));
        let log = &mut replica.log;
        let untimed = |offset, epoch| Some(TimestampedOffset { offset, timestamp: -1, epoch });
        match query {
            OffsetQuery::Tiered => Ok(None),
            OffsetQuery::Earliest => {
                Ok(untimed(log.start_offset(), log.epoch_at(log.start_offset())))
            }
            OffsetQuery::Latest | OffsetQuery::MaxTimestamp if !settled => {
                Err(PartitionError::OffsetNotAvailable)
            }
            OffsetQuery::Latest => Ok(untimed(high_watermark, epoch)),
            OffsetQuery::MaxTimestamp => Ok(log.max_timestamp(high_watermark)?),
            OffsetQuery::Timestamp(timestamp_ms) => match log.offset_for_timestamp(timestamp_ms)? {
                Some(found) if found.offset < high_watermark => Ok(Some(found)),
                _ if settled => Ok(None),
                _ => Err(PartitionError::OffsetNotAvailable),
            },
        }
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
