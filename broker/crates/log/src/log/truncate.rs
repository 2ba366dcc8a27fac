//! Removing a log's end, when it diverges from its leader's.
//!
//! Every step leaves a prefix of the old log on disk, and the last is durable before anything is
//! appended, so a crash can never splice old batches after new ones.

use std::sync::Arc;

use klamm_wire::Offset;

use super::Log;
use crate::compaction::merge;
use crate::compaction::progress::CompactionProgress;
use crate::disk;
use crate::error::{LogError, Result};
use crate::folder::{self, Durable};
use crate::index::Mark;
use crate::producers::Producers;
use crate::segment::Segment;
use crate::snapshot::{History, Snapshot};

impl Log {
    /// Removes every batch that reaches `offset` or beyond, so the log may end before `offset`.
    /// Also forgets an epoch that was begun and has no batch.
    pub fn truncate_to(&mut self, offset: Offset) -> Result<()> {
        self.folder.check_usable()?;
        if offset >= self.end_offset() {
            self.history.epochs.truncate_to(self.end_offset());
            return Ok(());
        }
        if offset < self.first_base() {
            return self.restart_at(offset);
        }
        let (number, interval_bytes) =
            (self.segment_number(offset), self.config.index_interval_bytes);
        let end = self.segment(number).seek(interval_bytes, |mark| mark.offset <= offset)?.mark;
        let producers = if self.history.producers.wrote_after(end.offset) {
            Some(self.replay_producers(number, end.offset)?)
        } else {
            None
        };

        let base = self.segment(number).base();
        self.rewrite(Some(base), |log| {
            log.delete_segments_after(number)?;
            log.cut_active(end)?;
            log.folder.sync(&log.folder.path)?;
            log.history.epochs.truncate_to(end.offset);
            if let Some(at_end) = producers {
                log.history.producers.truncate_to(end.offset, at_end, log.config.max_producers);
            }
            log.sealed.iter_mut().chain([&mut log.active]).for_each(Segment::forget_fates);
            log.history.segment_born_ms = None;
            log.start = log.start.min(end.offset);
            log.high_watermark = log.high_watermark.min(end.offset);
            log.progress.flushed = log.progress.flushed.min(end.offset);
            log.progress.recovery_segment = log.progress.recovery_segment.min(base);
            if end.position > 0 { log.roll() } else { Ok(()) }
        })
    }

    /// Followers refuse a batch that changed on its way. Consumers may not check, so records that
    /// they can have been sent are cut off by a copy, if the disk has room for one.
    fn cut_active(&mut self, end: Mark) -> Result<()> {
        if end.position == 0 || end.offset < self.high_watermark {
            match self.active.truncate_by_copy(end) {
                Err(error) if error.is_out_of_space() && end.position > 0 => {}
                copied => return copied,
            }
        }
        self.active.truncate_in_place(end, self.config.index_interval_bytes)
    }

    /// Drops every record, epoch and producer, and continues at `offset`.
    pub fn restart_at(&mut self, offset: Offset) -> Result<()> {
        self.folder.check_usable()?;
        if offset.known().is_none() {
            let (start, end) = (self.start, self.end_offset());
            return Err(LogError::OffsetOutOfRange { offset, start, end });
        }
        self.rewrite(None, |log| {
            log.delete_segments_after(0)?;
            log.active.delete()?;
            log.active = Segment::create(&log.folder, offset)?;
            log.folder.sync(&log.folder.path)?;
            log.history = History::default();
            (log.start, log.high_watermark) = (offset, offset);
            (log.progress.flushed, log.progress.recovery_segment) = (offset, offset);
            log.note_opening();
            Ok(())
        })
    }

    /// Voids planned flushes and compaction, and durably lowers the recovery point to the start of
    /// segment `kept`, then runs `change`. A failure leaves memory and disk at odds, so the log
    /// goes offline.
    fn rewrite(
        &mut self,
        kept: Option<Offset>,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let folder = Arc::clone(&self.folder);
        let mut durable = folder.durable();
        folder.check_usable()?;
        durable.generation += 1;
        (durable.newest_snapshot, durable.tail_start) = (None, None);
        self.progress.generation = durable.generation;
        self.progress.openings.retain(|&(base, _)| Some(base) <= kept);
        self.progress.tail = None;
        merge::settle(&folder, &mut durable)
            .and_then(|()| self.forget_compaction_after(kept, &mut durable))
            .and_then(|()| self.remove_snapshots_after(kept))
            .and_then(|()| change(self))
            .inspect_err(|error| folder.fail(error))
    }

    /// Records that will take the place of compacted ones must not pass for compacted.
    pub(super) fn forget_compaction_after(
        &mut self,
        kept: Option<Offset>,
        durable: &mut Durable,
    ) -> Result<()> {
        if durable.first_dirty.known() > kept {
            CompactionProgress::erase(&self.folder, durable)?;
            self.compacted = CompactionProgress::default();
        }
        Ok(())
    }

    fn remove_snapshots_after(&self, kept: Option<Offset>) -> Result<()> {
        let folder = &self.folder;
        let mut removed = disk::remove(&folder.path.join(folder::TAIL_SNAPSHOT))?;
        let bases = self.sealed.iter().chain([&self.active]).map(Segment::base);
        for base in bases.rev().take_while(|&base| Some(base) > kept) {
            removed |= disk::remove(&folder.file(base, folder::SNAPSHOT))?;
        }
        if removed { folder.sync(&folder.path) } else { Ok(()) }
    }

    /// Deletes from the newest back, until the segment with that number is the active one.
    fn delete_segments_after(&mut self, number: usize) -> Result<()> {
        while self.sealed.len() > number
            && let Some(previous) = self.sealed.pop()
        {
            self.sealed_bytes -= previous.size_bytes();
            std::mem::replace(&mut self.active, previous).delete()?;
        }
        Ok(())
    }

    /// The producers as they were at `end`, in the segment with that number.
    fn replay_producers(&mut self, last: usize, end: Offset) -> Result<Producers> {
        let (mut first, mut producers) = (0, Producers::default());
        for number in (0..=last).rev() {
            if let Some(snapshot) = self.opening_snapshot(number)? {
                (first, producers) = (number, snapshot.history.producers);
                break;
            }
        }
        let (max_producers, high_watermark) = (self.config.max_producers, self.high_watermark);
        for number in first..=last {
            let segment = self.segment(number);
            let mut scanner = segment.scan(Mark::start_of(segment.base()))?;
            while scanner.mark().offset < end
                && let Some(outline) = scanner.peek_outline()?
            {
                producers.record(&outline, None);
                producers.note_committed(high_watermark);
                producers.keep_at_most(max_producers);
                scanner.skip(&outline.header);
            }
        }
        Ok(producers)
    }

    fn opening_snapshot(&mut self, number: usize) -> Result<Option<Snapshot>> {
        let base = self.segment(number).base();
        let path = self.folder.file(base, folder::SNAPSHOT);
        match self.progress.openings.iter().find(|(opening, _)| *opening == base) {
            Some((_, unwritten)) => Snapshot::decode(unwritten, &path),
            None => Snapshot::read(&path),
        }
    }
}
