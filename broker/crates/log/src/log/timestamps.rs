//! Looking records up by timestamp, for ListOffsets, and timestamps by offset, for lag.

use std::ops::ControlFlow;

use klamm_wire::batch::BatchHeader;
use klamm_wire::{LeaderEpoch, Offset};

use super::Log;
use crate::error::Result;
use crate::index::{NO_TIMESTAMP, newest_timestamp};
use crate::scan::Scanner;

/// Bounds how long one search for a record holds its partition.
const MAX_BATCHES_SKIPPED: usize = 64;

/// One record's place and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimestampedOffset {
    pub offset: Offset,
    pub timestamp: i64,
    pub epoch: LeaderEpoch,
}

impl Log {
    /// The first record with at least this timestamp. It may lie above the high watermark.
    pub fn offset_for_timestamp(&mut self, timestamp_ms: i64) -> Result<Option<TimestampedOffset>> {
        self.folder.check_usable()?;
        let (start, interval_bytes) = (self.start, self.config.index_interval_bytes);
        for number in self.segment_number(start)..self.segment_count() {
            let segment = self.segment(number);
            let before = segment.seek(interval_bytes, |mark| {
                mark.max_timestamp < timestamp_ms || mark.offset <= start
            })?;
            if before.next.is_none() {
                continue;
            }
            let mut scanner = segment.scan(before.mark)?;
            while let Some(header) = scanner.peek()? {
                if header.max_timestamp >= timestamp_ms {
                    let mut found = None;
                    visit_records(&mut scanner, header, start, |record| {
                        if record.timestamp < timestamp_ms {
                            return ControlFlow::Continue(());
                        }
                        found = Some(record);
                        ControlFlow::Break(())
                    })?;
                    if found.is_some() {
                        return Ok(found);
                    }
                }
                scanner.skip(&header);
            }
        }
        Ok(None)
    }

    /// The first record with the greatest timestamp, among the batches wholly below `until`.
    pub fn max_timestamp(&mut self, until: Offset) -> Result<Option<TimestampedOffset>> {
        self.folder.check_usable()?;
        let mut greatest = NO_TIMESTAMP;
        for number in self.segment_number(self.start)..=self.segment_number(until) {
            greatest = greatest.max(self.max_timestamp_in(number, until)?);
        }
        if greatest == NO_TIMESTAMP {
            return Ok(None);
        }
        self.offset_for_timestamp(greatest)
    }

    /// Looks for a record with a timestamp, from `from` up to the high watermark. Markers do not
    /// count. Returns how far it came, and if a record is there, the newest timestamp in its batch.
    pub fn next_record_time(&mut self, from: Offset) -> Result<(Offset, Option<i64>)> {
        self.folder.check_usable()?;
        let (until, interval_bytes) = (self.high_watermark(), self.config.index_interval_bytes);
        let (mut reached, mut skipped) = (from.max(self.start), 0);
        for number in self.segment_number(reached)..self.segment_count() {
            if reached >= until {
                break;
            }
            let segment = self.segment(number);
            let first = segment.seek(interval_bytes, |mark| mark.offset <= reached)?;
            let mut scanner = segment.scan(first.mark)?;
            while let Some(header) = scanner.peek()? {
                if header.base_offset >= until {
                    return Ok((until, None));
                }
                if let Some(timestamp_ms) = record_time(&header) {
                    return Ok((reached, Some(timestamp_ms)));
                }
                (reached, skipped) = (header.next_offset(), skipped + 1);
                if skipped == MAX_BATCHES_SKIPPED {
                    return Ok((reached, None));
                }
                scanner.skip(&header);
            }
        }
        Ok((reached.max(until), None))
    }

    /// The same, looking back from the high watermark.
    pub fn last_record_time(&mut self) -> Result<Option<i64>> {
        self.folder.check_usable()?;
        let (mut until, interval_bytes) = (self.high_watermark(), self.config.index_interval_bytes);
        for _ in 0..MAX_BATCHES_SKIPPED {
            if until <= self.start {
                break;
            }
            let segment = self.segment(self.segment_number(Offset(until.0 - 1)));
            let before = segment.seek(interval_bytes, |mark| mark.offset < until)?.mark;
            let header = segment.scan(before)?.peek()?.filter(|it| it.base_offset < until);
            if let Some(timestamp_ms) = header.as_ref().and_then(record_time) {
                return Ok(Some(timestamp_ms));
            }
            until = before.offset;
        }
        Ok(None)
    }

    fn max_timestamp_in(&mut self, number: usize, until: Offset) -> Result<i64> {
        let (start, interval_bytes) = (self.start, self.config.index_interval_bytes);
        let segment = self.segment(number);
        let last = segment.seek(interval_bytes, |mark| mark.offset <= until)?.mark;
        if start <= segment.base() {
            return Ok(last.max_timestamp);
        }
        let first = segment.seek(interval_bytes, |mark| mark.offset <= start)?;
        if first.next.is_some_and(|next| next.max_timestamp < last.max_timestamp) {
            return Ok(last.max_timestamp);
        }

        // The segment's greatest timestamp may belong to a record before the log's start.
        let mut greatest = NO_TIMESTAMP;
        let mut scanner = segment.scan(first.mark)?;
        while let Some(header) = scanner.peek()?.filter(|header| header.next_offset() <= until) {
            if header.base_offset >= start {
                greatest = greatest.max(newest_timestamp(&header));
            } else {
                visit_records(&mut scanner, header, start, |record| {
                    greatest = greatest.max(record.timestamp);
                    ControlFlow::Continue(())
                })?;
            }
            scanner.skip(&header);
        }
        Ok(greatest)
    }
}

/// Markers bear the broker's time, whatever the records around them have.
fn record_time(header: &BatchHeader) -> Option<i64> {
    Some(newest_timestamp(header)).filter(|&timestamp| timestamp >= 0 && !header.is_control())
}

/// Visits the records of the scanner's next batch, from offset `start` on.
fn visit_records(
    scanner: &mut Scanner,
    header: BatchHeader,
    start: Offset,
    mut visit: impl FnMut(TimestampedOffset) -> ControlFlow<()>,
) -> Result<()> {
    let visited = scanner.batch(header)?.for_each_record(|record| {
        let (offset, timestamp, epoch) = (record.offset, record.timestamp, header.leader_epoch);
        if offset < start {
            return ControlFlow::Continue(());
        }
        visit(TimestampedOffset { offset, timestamp, epoch })
    });
    visited.map_err(|error| scanner.damage(error))
}
