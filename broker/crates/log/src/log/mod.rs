//! One partition's log: its segments, and the offsets and epochs that describe them.

mod append;
mod cleaning;
mod flush;
mod read;
mod recovery;
mod retention;
mod timestamps;
mod transactions;
mod truncate;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use klamm_wire::{EpochEnd, LeaderEpoch, Offset};

pub use append::Appended;
pub(crate) use cleaning::{Group, Plan, Source};
pub use flush::{Flush, FlushScope, Flushed};
pub use read::Slice;
pub(crate) use recovery::closed_at;
pub use timestamps::TimestampedOffset;

use crate::compaction::progress::CompactionProgress;
use crate::error::Result;
use crate::folder::Folder;
use crate::index::Mark;
use crate::segment::Segment;
use crate::snapshot::{History, Point, Snapshot};
use crate::{Checkpoint, LogConfig, Producers};

/// How many sealed segments may have their index in memory at once.
const WARM_SEGMENTS: usize = 8;

/// One partition's records. Its methods block on the disk; the caller provides the lock.
pub struct Log {
    folder: Arc<Folder>,
    config: LogConfig,
    /// Oldest first. Each segment is named for the offset at which the one before ends, so
    /// recovery can tell a lost tail from a gap in offsets.
    sealed: Vec<Segment>,
    sealed_bytes: u64,
    active: Segment,
    /// The sealed segments used last, most recent at the back.
    warm: VecDeque<Offset>,
    start: Offset,
    high_watermark: Offset,
    history: History,
    progress: flush::Progress,
    compacted: CompactionProgress,
    /// The next recovery is known to accept gaps in offsets.
    allows_gaps: bool,
    holds_tombstones: bool,
    is_needed_while_full: bool,
}

impl Log {
    pub fn start_offset(&self) -> Offset {
        self.start
    }

    /// The offset that the next record will get.
    pub fn end_offset(&self) -> Offset {
        self.active.end_offset()
    }

    /// The epoch of the last batch written, and the end offset. Retention does not change it.
    pub fn end(&self) -> EpochEnd {
        EpochEnd { epoch: self.history.epochs.last_written(), offset: self.end_offset() }
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    /// Sets the high watermark, as far as the log's bounds allow.
    pub fn set_high_watermark(&mut self, offset: Offset) {
        self.high_watermark = offset.min(self.end_offset()).max(self.start);
        self.history.producers.note_committed(self.high_watermark);
    }

    pub fn size_bytes(&self) -> u64 {
        self.sealed_bytes + self.active.size_bytes()
    }

    pub fn segment_count(&self) -> usize {
        self.sealed.len() + 1
    }

    pub fn set_config(&mut self, config: LogConfig) {
        self.config = config;
    }

    /// Notes that this replica now leads `epoch`, and returns the epoch's first offset.
    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) -> Offset {
        self.history.epochs.begin(epoch, self.end_offset())
    }

    /// The greatest epoch up to `epoch`, and where it ends: the answer to OffsetForLeaderEpoch.
    /// `None` if `epoch` is newer than any that this log has seen.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        self.history.epochs.end_of(epoch, self.end_offset())
    }

    /// The epoch that wrote `offset`, or that would write it next.
    pub fn epoch_at(&self, offset: Offset) -> LeaderEpoch {
        self.history.epochs.at(offset)
    }

    pub fn producers(&self) -> &Producers {
        &self.history.producers
    }

    /// See [`Producers::oldest_open_ms`].
    pub fn oldest_open_transaction_ms(&mut self, now_ms: i64) -> Option<i64> {
        self.history.producers.oldest_open_ms(now_ms)
    }

    /// This log's entry for [`Volume::checkpoint`](crate::Volume::checkpoint).
    pub fn checkpoint(&self) -> Checkpoint {
        let high_watermark = self.high_watermark;
        let epoch = self.epoch_at(high_watermark + -1);
        Checkpoint { partition: self.folder.id, high_watermark, epoch }
    }

    fn first_base(&self) -> Offset {
        self.sealed.first().unwrap_or(&self.active).base()
    }

    /// The number, counted from the oldest, of the segment that `offset` falls in.
    fn segment_number(&self, offset: Offset) -> usize {
        self.sealed.partition_point(|segment| segment.end_offset() <= offset)
    }

    /// The segment with that number, for a use that may fill its caches.
    fn segment(&mut self, number: usize) -> &mut Segment {
        if let Some(base) = self.sealed.get(number).map(Segment::base) {
            self.keep_warm(base);
        }
        self.sealed.get_mut(number).unwrap_or(&mut self.active)
    }

    fn keep_warm(&mut self, base: Offset) {
        self.warm.retain(|&warm| warm != base);
        self.warm.push_back(base);
        if self.warm.len() > WARM_SEGMENTS
            && let Some(coldest) = self.warm.pop_front()
            && let Ok(number) = self.sealed.binary_search_by_key(&coldest, Segment::base)
        {
            self.sealed[number].cool();
        }
    }

    /// Seals the active segment, which must not be empty, and starts another.
    pub(crate) fn roll(&mut self) -> Result<()> {
        // Recovery notices any lost segment but the first, whose loss would pass for retention.
        // So the first one's name must be durable before there is a second.
        if self.sealed.is_empty() && self.progress.flushed == Offset(0) {
            self.folder.sync(&self.folder.path)?;
        }
        let next = Segment::create(&self.folder, self.end_offset())?;
        self.continue_in(next);
        Ok(())
    }

    fn continue_in(&mut self, next: Segment) {
        let mut sealed = std::mem::replace(&mut self.active, next);
        sealed.save_index(0);
        self.sealed_bytes += sealed.size_bytes();
        let base = sealed.base();
        self.sealed.push(sealed);
        self.keep_warm(base);
        self.note_opening();
    }

    /// Captures the state at the start of the empty active segment, for the next flush to write.
    fn note_opening(&mut self) {
        self.history.segment_born_ms = None;
        let segment = self.active.base();
        let point = Point { segment, mark: Mark::start_of(segment), log_start: self.start };
        let snapshot = Snapshot::encode(self.folder.id.topic, point, &self.history);
        self.progress.openings.push((segment, snapshot.into()));
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.folder.release();
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Log({}, {}..{})", self.folder.path.display(), self.start, self.end_offset())
    }
}
