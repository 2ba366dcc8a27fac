//! Looking records up by timestamp, for ListOffsets.

use std::ops::ControlFlow;

use klamm_wire::batch::BatchHeader;
use klamm_wire::{LeaderEpoch, Offset};

use super::Log;
use crate::error::Result;
use crate::index::{NO_TIMESTAMP, newest_timestamp};
use crate::scan::Scanner;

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
