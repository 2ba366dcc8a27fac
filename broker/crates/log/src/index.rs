//! A segment's sparse index, by offset and by time at once, and with it the segment's transactions.
//!
//! The file is derived data and is never synced. It may cover only a prefix of its segment, and it
//! names the last batch that it covers, which exposes an index that outlived the bytes it described.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::{Buf, BufMut};
use klamm_wire::batch::{BatchHeader, HEADER_BYTES};
use klamm_wire::{LeaderEpoch, Offset};

use crate::envelope::{self, Format};
use crate::error::Result;
use crate::transaction_index::TransactionIndex;
use crate::{Outline, disk};

pub const NO_TIMESTAMP: i64 = -1;

/// The file is two frames, so that the summary can be read without the marks.
const SUMMARY_FORMAT: Format = Format { magic: *b"KLis", version: 1 };
/// Version 1 had no transactions, and is rebuilt.
const MARKS_FORMAT: Format = Format { magic: *b"KLim", version: 2 };
const SUMMARY_BYTES: usize = envelope::OVERHEAD_BYTES + 40;
const MARK_BYTES: u64 = 24;

/// How much of a segment an index of `index_bytes` is sure to cover.
pub fn covered_bytes(index_bytes: u64, interval_bytes: usize) -> u64 {
    index_bytes.div_ceil(MARK_BYTES).saturating_mul(interval_bytes.max(HEADER_BYTES) as u64)
}

/// The timestamp of a batch's newest record. One that compaction has emptied has none.
pub fn newest_timestamp(header: &BatchHeader) -> i64 {
    if header.record_count > 0 { header.max_timestamp } else { NO_TIMESTAMP }
}

/// A boundary between batches. No field ever falls along a segment, so each can be searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The offset after the batch before. The next batch starts here, or later after a gap.
    pub offset: Offset,
    pub position: u64,
    /// The greatest timestamp before this point in the segment.
    pub max_timestamp: i64,
}

impl Mark {
    pub fn start_of(base: Offset) -> Self {
        Self { offset: base, position: 0, max_timestamp: NO_TIMESTAMP }
    }

    /// The boundary after a batch that starts at this one.
    pub fn after(self, header: &BatchHeader) -> Self {
        Self {
            offset: header.next_offset(),
            position: self.position.saturating_add(header.size_bytes() as u64),
            max_timestamp: self.max_timestamp.max(newest_timestamp(header)),
        }
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_i64(self.offset.0);
        out.put_u64(self.position);
        out.put_i64(self.max_timestamp);
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        Some(Self {
            offset: Offset(body.try_get_i64().ok()?),
            position: body.try_get_u64().ok()?,
            max_timestamp: body.try_get_i64().ok()?,
        })
    }
}

/// Where an index ends, and which batch it ends with.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Summary {
    end: Mark,
    last_position: u64,
    last_crc: u32,
    last_epoch: LeaderEpoch,
}

impl Summary {
    fn empty(end: Mark) -> Self {
        Self { end, last_position: 0, last_crc: 0, last_epoch: LeaderEpoch::NONE }
    }

    fn put(&self, out: &mut Vec<u8>) {
        self.end.put(out);
        out.put_u64(self.last_position);
        out.put_u32(self.last_crc);
        out.put_i32(self.last_epoch.0);
    }

    fn get(body: &mut &[u8]) -> Option<Self> {
        Some(Self {
            end: Mark::get(body)?,
            last_position: body.try_get_u64().ok()?,
            last_crc: body.try_get_u32().ok()?,
            last_epoch: LeaderEpoch(body.try_get_i32().ok()?),
        })
    }

    /// Reads the first frame of an index, if it is intact and true of `segment`.
    fn read(index: &mut File, path: &Path, segment: &File) -> Option<Self> {
        let mut frame = [0; SUMMARY_BYTES];
        index.read_exact(&mut frame).ok()?;
        let summary = SUMMARY_FORMAT.open(&frame, path, Self::get).ok()??;
        let mut header = [0; HEADER_BYTES];
        segment.read_exact_at(&mut header, summary.last_position).ok()?;
        let header = BatchHeader::parse(&header).ok()?;
        let end = Mark { position: summary.last_position, ..summary.end }.after(&header);
        let last = (summary.last_crc, summary.last_epoch);
        (end == summary.end && (header.crc, header.leader_epoch) == last).then_some(summary)
    }
}

pub struct Index {
    base: Offset,
    marks: Vec<Mark>,
    pub transactions: TransactionIndex,
    summary: Summary,
    /// How much of the segment the file on disk covers.
    saved_bytes: u64,
}

impl Index {
    pub fn new(base: Offset) -> Self {
        let summary = Summary::empty(Mark::start_of(base));
        let transactions = TransactionIndex::default();
        Self { base, marks: Vec::new(), transactions, summary, saved_bytes: 0 }
    }

    /// Reads the index of `segment`. Whatever is wrong with it, the cure is to build another.
    pub fn read(path: &Path, base: Offset, segment: &File) -> Option<Self> {
        let mut file = File::open(path).ok()?;
        let summary = Summary::read(&mut file, path, segment)?;
        let mut frame = Vec::new();
        file.read_to_end(&mut frame).ok()?;
        let read = MARKS_FORMAT.open(&frame, path, |body| {
            Some((envelope::get_list(body, Mark::get)?, TransactionIndex::get(body)?))
        });
        let (marks, transactions) = read.ok()??;
        Some(Self { base, marks, transactions, summary, saved_bytes: summary.end.position })
    }

    /// Reads only where the index of `segment` ends.
    pub fn read_end(path: &Path, segment: &File) -> Option<Mark> {
        Some(Summary::read(&mut File::open(path).ok()?, path, segment)?.end)
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        let mut bytes = SUMMARY_FORMAT.seal(|out| self.summary.put(out));
        bytes.extend(MARKS_FORMAT.seal(|out| {
            envelope::put_list(out, self.marks.iter(), |out, mark| mark.put(out));
            self.transactions.put(out);
        }));
        disk::replace(path, &bytes)?;
        self.saved_bytes = self.end().position;
        Ok(())
    }

    pub fn end(&self) -> Mark {
        self.summary.end
    }

    pub fn size_bytes(&self) -> u64 {
        self.marks.len() as u64 * MARK_BYTES + self.transactions.size_bytes()
    }

    /// The bytes of the segment that would have to be walked if this index were dropped.
    pub fn unsaved_bytes(&self) -> u64 {
        self.end().position.saturating_sub(self.saved_bytes)
    }

    /// Covers the batch that starts at `at`.
    pub fn push(&mut self, at: Mark, outline: &Outline, interval_bytes: usize) {
        let (header, end) = (&outline.header, self.end());
        if at.position > end.position {
            self.transactions.hidden_from.get_or_insert(end.offset);
        }
        self.transactions.push(outline);
        let previous = self.marks.last().map_or(0, |mark| mark.position);
        if at.position.saturating_sub(previous) > interval_bytes as u64 {
            self.marks.push(at);
        }
        self.summary = Summary {
            end: at.after(header),
            last_position: at.position,
            last_crc: header.crc,
            last_epoch: header.leader_epoch,
        };
    }

    /// Goes back to the last mark before `position`, or to the start if there are transactions,
    /// which may be open again. The caller pushes the batches in between.
    pub fn rewind(&mut self, position: u64) {
        if !self.transactions.is_empty() {
            *self = Self::new(self.base);
        }
        self.marks.truncate(self.marks.partition_point(|mark| mark.position < position));
        self.summary = Summary::empty(self.floor(|_| true));
        self.saved_bytes = 0;
    }

    /// The last mark that satisfies `holds`, or else the segment's start.
    pub fn floor(&self, holds: impl Fn(&Mark) -> bool) -> Mark {
        let passed = &self.marks[..self.marks.partition_point(holds)];
        passed.last().copied().unwrap_or(Mark::start_of(self.base))
    }
}
