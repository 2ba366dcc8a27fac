//! Making appends durable. A flush is planned under the log's lock and runs outside it.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use klamm_wire::Offset;

use super::Log;
use crate::disk;
use crate::error::Result;
use crate::folder::{self, Durable, Folder};
use crate::segment::Segment;
use crate::snapshot::{Point, Snapshot};

/// A log that flushes after every batch moves its recovery point only this often.
const SNAPSHOT_LAG_BYTES: u64 = 1 << 20;
/// The same for its index, which is larger.
const INDEX_LAG_BYTES: u64 = 64 << 20;

/// How much a flush covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushScope {
    /// The sealed segments.
    Rolled,
    /// Every record.
    All,
    /// Every record, and the state that lets the next start scan nothing.
    Final,
}

/// What a log knows to be on disk.
pub(super) struct Progress {
    /// Mirrors [`Durable::generation`], so that planning a flush never waits for a running one.
    pub generation: u64,
    /// Records below this offset are durable.
    pub flushed: Offset,
    /// The base of the first segment that may not be durable as a whole.
    pub recovery_segment: Offset,
    /// Snapshots of the starts of new segments, waiting for the segments before to be durable.
    pub openings: Vec<(Offset, Bytes)>,
    /// Where the newest snapshot is, if it may be inside a segment.
    pub tail: Option<Point>,
}

/// Planned by [`Log::begin_flush`]. It holds no open file until it runs.
#[must_use]
pub struct Flush {
    folder: Arc<Folder>,
    segments: Vec<Offset>,
    openings: Vec<(Offset, Bytes)>,
    tail: Option<Vec<u8>>,
    /// The log starts inside its files, and only a snapshot says where.
    holds_start: bool,
    outcome: Flushed,
}

/// Proof of a flush, for [`Log::finish_flush`].
#[must_use]
pub struct Flushed {
    folder: Weak<Folder>,
    generation: u64,
    flushed: Offset,
    recovery_segment: Offset,
    tail: Option<Point>,
}

impl Log {
    pub fn unflushed_records(&self) -> u64 {
        u64::try_from(self.end_offset() - self.progress.flushed).unwrap_or(0)
    }

    /// Whether a flush of [`FlushScope::Rolled`] has anything to do.
    pub fn has_unflushed_segments(&self) -> bool {
        !self.progress.openings.is_empty()
    }

    /// Whether a crash would bring back records below the start. [`FlushScope::All`] saves it.
    pub fn has_unsaved_start(&self) -> bool {
        self.start > self.first_base()
            && self.progress.tail.is_none_or(|saved| saved.log_start != self.start)
    }

    /// Plans a flush, or returns `None` if there is nothing to do. Several may be under way.
    pub fn begin_flush(&mut self, scope: FlushScope) -> Result<Option<Flush>> {
        self.folder.check_usable()?;
        let tail = self.tail_point(scope)?;
        let flushed = match scope {
            FlushScope::Rolled => self.active.base(),
            FlushScope::All | FlushScope::Final => self.end_offset(),
        };
        match scope {
            FlushScope::Rolled => {}
            FlushScope::All => self.active.save_index(INDEX_LAG_BYTES),
            FlushScope::Final => self.active.save_index(0),
        }
        if flushed <= self.progress.flushed && tail.is_none() && !self.has_unflushed_segments() {
            return Ok(None);
        }

        let unflushed = &self.sealed[self.segment_number(self.progress.flushed)..];
        let mut segments: Vec<_> = unflushed.iter().map(Segment::base).collect();
        if flushed > self.progress.flushed.max(self.active.base()) {
            segments.push(self.active.base());
        }
        Ok(Some(Flush {
            folder: Arc::clone(&self.folder),
            segments,
            openings: self.progress.openings.clone(),
            tail: tail.map(|point| Snapshot::encode(self.folder.id.topic, point, &self.history)),
            holds_start: self.start > self.first_base(),
            outcome: Flushed {
                folder: Arc::downgrade(&self.folder),
                generation: self.progress.generation,
                flushed,
                recovery_segment: self.active.base(),
                tail,
            },
        }))
    }

    /// The log's end, if a flush of this scope should leave a snapshot there.
    fn tail_point(&mut self, scope: FlushScope) -> Result<Option<Point>> {
        let mark = self.active.end(self.config.index_interval_bytes)?;
        let point = Point { segment: self.active.base(), mark, log_start: self.start };
        let saved = self.progress.tail;
        let in_segment = saved.filter(|saved| saved.segment == point.segment);
        let lag_bytes = mark.position.saturating_sub(in_segment.map_or(0, |it| it.mark.position));
        let start_moved = self.has_unsaved_start();
        let is_due = match scope {
            FlushScope::Rolled => false,
            FlushScope::All => start_moved || lag_bytes >= SNAPSHOT_LAG_BYTES,
            FlushScope::Final => start_moved || lag_bytes > 0,
        };
        Ok(is_due.then_some(point))
    }

    /// Notes what a flush achieved, unless the log was truncated since it was planned.
    pub fn finish_flush(&mut self, done: Flushed) {
        let progress = &mut self.progress;
        if done.folder.as_ptr() != Arc::as_ptr(&self.folder)
            || done.generation != progress.generation
        {
            return;
        }
        progress.flushed = progress.flushed.max(done.flushed);
        progress.recovery_segment = progress.recovery_segment.max(done.recovery_segment);
        progress.openings.retain(|&(base, _)| base > done.recovery_segment);
        progress.tail = done.tail.or(progress.tail);
    }
}

impl Flush {
    /// Blocks until the data is on disk. A failed sync takes the log offline until a restart.
    /// A flush of a log that has since been deleted does nothing.
    pub fn run(mut self) -> Result<Flushed> {
        let mut durable = self.folder.durable();
        if !self.folder.is_revoked() {
            self.folder.check_usable()?;
            let is_current = durable.generation == self.outcome.generation;
            self.sync_data(&mut durable, is_current)?;
            match is_current.then(|| self.write_snapshots(&mut durable)) {
                // The records are durable all the same. A later flush moves the recovery point.
                Some(Err(error)) if error.is_out_of_space() => {
                    self.folder.check_usable()?;
                    (self.outcome.recovery_segment, self.outcome.tail) = (Offset::NONE, None);
                }
                written => written.unwrap_or(Ok(()))?,
            }
        }
        drop(durable);
        Ok(self.outcome)
    }

    fn sync_data(&self, durable: &mut Durable, is_current: bool) -> Result<()> {
        let folder = &self.folder;
        // What a flush that overtook this one has covered may already be deleted.
        for &base in self.segments.iter().filter(|&&base| Some(base) >= durable.newest_snapshot) {
            match folder.sync(&folder.file(base, folder::SEGMENT)) {
                Err(error) if error.is_not_found() && !is_current => {}
                synced => synced?,
            }
        }
        if !durable.has_identity {
            folder.sync_identity()?;
            durable.has_identity = true;
        } else if !self.openings.is_empty() {
            folder.sync(&folder.path)?;
        }
        Ok(())
    }

    fn write_snapshots(&self, durable: &mut Durable) -> Result<()> {
        let folder = &self.folder;
        let mut newest = durable.newest_snapshot;
        for (base, snapshot) in &self.openings {
            if Some(*base) > newest {
                disk::replace_whole(&folder.file(*base, folder::SNAPSHOT), snapshot)?;
                newest = Some(*base);
            }
        }
        // Retention relies on these to outlast the segments before them.
        if newest > durable.newest_snapshot {
            folder.sync(&folder.path)?;
            durable.newest_snapshot = newest;
        }
        let Some((snapshot, point)) = self.tail.as_ref().zip(self.outcome.tail) else {
            return Ok(());
        };
        // If another flush has overtaken this one, its segment may have been compacted.
        if Some(point.segment) < newest || Some(point.log_start) < durable.tail_start {
            return Ok(());
        }
        durable.tail_start = Some(point.log_start);
        let path = folder.path.join(folder::TAIL_SNAPSHOT);
        if !self.holds_start {
            // Losing it costs only a scan of the last segment, so it is not synced.
            return disk::replace(&path, snapshot);
        }
        disk::replace_whole(&path, snapshot)?;
        folder.sync(&folder.path)
    }
}
