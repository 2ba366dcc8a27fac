//! Removing a log's oldest segments, and the housekeeping that goes with it.

use klamm_wire::Offset;

use super::{FlushScope, Log};
use crate::compaction::merge;
use crate::config::has_elapsed;
use crate::error::Result;
use crate::segment::Segment;

impl Log {
    /// Raises the start offset, up to the high watermark. Retention removes what falls below it.
    pub fn advance_start(&mut self, offset: Offset) -> Result<()> {
        self.folder.check_usable()?;
        self.start = self.start.max(offset.min(self.high_watermark));
        Ok(())
    }

    /// Moves segments that are too old, too many or below the start to the trash, and returns how
    /// many. Also forgets silent producers, and frees the memory and the files of segments that
    /// nothing has used since the last call.
    pub fn apply_retention(&mut self, now_ms: i64) -> Result<usize> {
        self.folder.check_usable()?;
        self.history.producers.expire(self.config.producer_expiry, now_ms);
        let expired = self.count_expired(now_ms)?;
        if expired > 0 {
            self.delete_oldest(expired)?;
        }
        self.sealed.iter_mut().chain([&mut self.active]).for_each(Segment::cool_if_idle);
        Ok(expired)
    }

    fn count_expired(&mut self, now_ms: i64) -> Result<usize> {
        let mut left_bytes = self.size_bytes();
        let (mut expired, stable) = (0, self.last_stable_offset());
        let active = Some(&mut self.active).filter(|active| active.size_bytes() > 0);
        for segment in self.sealed.iter_mut().chain(active) {
            if segment.end_offset() > stable {
                break;
            }
            left_bytes -= segment.size_bytes();
            let is_expired = segment.end_offset() <= self.start
                || self.config.retention_bytes.is_some_and(|limit| left_bytes >= limit)
                || match self.config.retention {
                    Some(limit) => {
                        let newest_ms = segment.newest_ms(self.config.index_interval_bytes)?;
                        has_elapsed(limit, newest_ms, now_ms)
                    }
                    None => false,
                };
            if !is_expired {
                break;
            }
            segment.cool();
            expired += 1;
        }
        Ok(expired)
    }

    fn delete_oldest(&mut self, count: usize) -> Result<()> {
        if self.folder.merge().is_some() {
            merge::settle(&self.folder, &mut self.folder.durable())?;
        }
        // On a full disk this fails, and what is below the recovery point must go all the same.
        let secured = self.secure_segment(count);
        let count = count.min(self.segment_number(self.progress.recovery_segment));
        let mut deleted = 0;
        let mut oldest = self.sealed.iter_mut().take(count);
        let outcome = oldest.try_for_each(|segment| segment.delete().map(|()| deleted += 1));
        self.sealed_bytes -= self.sealed.drain(..deleted).map(|it| it.size_bytes()).sum::<u64>();
        self.start = self.start.max(self.first_base());
        self.history.epochs.forget_before(self.first_base());
        secured.and(outcome)
    }

    /// Makes the segment with that number exist, durably and with its opening snapshot. Once those
    /// before it are gone, nothing else holds the end offset, the epochs and the producers.
    fn secure_segment(&mut self, number: usize) -> Result<()> {
        if number == self.segment_count() {
            self.roll()?;
        }
        let base = self.sealed.get(number).unwrap_or(&self.active).base();
        if base > self.progress.recovery_segment
            && let Some(flush) = self.begin_flush(FlushScope::Rolled)?
        {
            self.finish_flush(flush.run()?);
        }
        Ok(())
    }
}
