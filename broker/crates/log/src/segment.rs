//! One segment file, and the caches that find batches in it.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use klamm_wire::{Offset, ProducerId};
use tracing::{error, warn};

use crate::error::{Context, LogError, Result};
use crate::file_cache::CachedFile;
use crate::folder::{self, Folder};
use crate::index::{Index, Mark};
use crate::scan::Scanner;
use crate::transaction_index::Fate;
use crate::{Outline, disk};

/// Readers within this many batches of the end are served without a system call.
const TAIL_MARKS: usize = 128;
/// An index of less than this is as quick to rebuild as to read, and gets no file.
pub const MIN_INDEXED_BYTES: u64 = 8 << 10;

pub struct Segment {
    folder: Arc<Folder>,
    base: Offset,
    end_offset: Offset,
    size_bytes: u64,
    /// Unknown for a sealed segment that nothing has looked into since the log was opened.
    max_timestamp: Option<i64>,
    /// Known once something has asked.
    born_ms: Option<i64>,
    /// Absent while the segment is cold.
    caches: Option<Box<Caches>>,
}

#[derive(Default)]
struct Caches {
    file: Option<CachedFile>,
    index: Option<Index>,
    /// Every boundary near the end, the end included.
    tail: VecDeque<Mark>,
    /// How the transactions ended that it left open, as far as readers have asked.
    fates: BTreeMap<ProducerId, Fate>,
    used: bool,
}

/// The result of [`Segment::seek`].
pub struct Found {
    pub mark: Mark,
    /// The boundary after `mark`, unless the segment ends there.
    pub next: Option<Mark>,
    /// What follows `mark` was written recently, so it is probably in the page cache.
    pub hot: bool,
}

impl Segment {
    pub fn create(folder: &Arc<Folder>, base: Offset) -> Result<Self> {
        disk::create(&folder.file(base, folder::SEGMENT))?;
        Ok(Self::ending_at(folder, base, Mark::start_of(base)))
    }

    /// An existing file whose contents are known up to `end`.
    pub fn ending_at(folder: &Arc<Folder>, base: Offset, end: Mark) -> Self {
        let max_timestamp = Some(end.max_timestamp);
        Self { max_timestamp, ..Self::sealed(folder, base, end.offset, end.position) }
    }

    /// An existing file that is trusted without being read.
    pub fn sealed(folder: &Arc<Folder>, base: Offset, end_offset: Offset, size_bytes: u64) -> Self {
        let folder = Arc::clone(folder);
        Self {
            folder,
            base,
            end_offset,
            size_bytes,
            max_timestamp: None,
            born_ms: None,
            caches: None,
        }
    }

    pub fn base(&self) -> Offset {
        self.base
    }

    pub fn end_offset(&self) -> Offset {
        self.end_offset
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn path(&self) -> PathBuf {
        self.folder.file(self.base, folder::SEGMENT)
    }

    fn index_path(&self) -> PathBuf {
        self.folder.file(self.base, folder::INDEX)
    }

    fn caches(&mut self) -> &mut Caches {
        let caches = self.caches.get_or_insert_default();
        caches.used = true;
        caches
    }

    pub fn file(&mut self) -> Result<Arc<File>> {
        if let Some(file) = self.caches().file.as_ref().and_then(CachedFile::get) {
            return Ok(file);
        }
        let file = Arc::new(disk::open(&self.path())?);
        self.caches().file = self.folder.directory.files.insert(&file);
        Ok(file)
    }

    pub fn fates(&mut self) -> &mut BTreeMap<ProducerId, Fate> {
        &mut self.caches().fates
    }

    pub fn forget_fates(&mut self) {
        self.caches.iter_mut().for_each(|caches| caches.fates.clear());
    }

    /// Whether the last [`file`](Self::file) found a place in the cache.
    pub fn is_cached(&self) -> bool {
        self.caches.as_ref().is_some_and(|caches| caches.file.is_some())
    }

    pub fn scan(&mut self, from: Mark) -> Result<Scanner> {
        Ok(Scanner::new(self.file()?, self.path(), from, self.size_bytes))
    }

    /// The last boundary, with the greatest timestamp of the whole segment.
    pub fn end(&mut self, interval_bytes: usize) -> Result<Mark> {
        let max_timestamp = match self.max_timestamp {
            Some(known) => known,
            None => self.find_max_timestamp(interval_bytes)?,
        };
        self.max_timestamp = Some(max_timestamp);
        Ok(Mark { offset: self.end_offset, position: self.size_bytes, max_timestamp })
    }

    fn find_max_timestamp(&mut self, interval_bytes: usize) -> Result<i64> {
        let file = self.file()?;
        let end = match Index::read_end(&self.index_path(), &file) {
            Some(end) if end.position == self.size_bytes => end,
            _ => self.index(interval_bytes)?.end(),
        };
        if end.position == self.size_bytes {
            return Ok(end.max_timestamp);
        }
        // Damage hides the rest, which retention must not take for older than it is.
        Ok(end.max_timestamp.max(self.modified_ms()?))
    }

    /// A segment is as old as its newest record, or as its file if no record has a timestamp.
    pub fn newest_ms(&mut self, interval_bytes: usize) -> Result<i64> {
        match self.end(interval_bytes)?.max_timestamp {
            timestamp @ 0.. => Ok(timestamp),
            _ => self.modified_ms(),
        }
    }

    /// The timestamp of a sealed segment's first batch, or else of its file.
    pub fn born_ms(&mut self) -> Result<i64> {
        if let Some(known) = self.born_ms {
            return Ok(known);
        }
        let born_ms = match self.scan(Mark::start_of(self.base))?.peek()? {
            Some(first) if first.max_timestamp >= 0 => first.max_timestamp,
            _ => self.modified_ms()?,
        };
        Ok(*self.born_ms.insert(born_ms))
    }

    fn modified_ms(&self) -> Result<i64> {
        let path = self.path();
        let time =
            fs::metadata(&path).and_then(|file| file.modified()).context("inspect", &path)?;
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX))
    }

    /// The index, read or rebuilt if it is not in memory.
    pub fn index(&mut self, interval_bytes: usize) -> Result<&mut Index> {
        let index = match self.caches().index.take() {
            Some(index) => index,
            None => {
                let file = self.file()?;
                let stored = Index::read(&self.index_path(), self.base, &file);
                self.fit(stored.unwrap_or_else(|| Index::new(self.base)), interval_bytes)?
            }
        };
        Ok(self.caches().index.insert(index))
    }

    /// Makes an index end where the segment does, or at damage, which readers then run into.
    fn fit(&mut self, mut index: Index, interval_bytes: usize) -> Result<Index> {
        if index.end().position > self.size_bytes {
            index.rewind(self.size_bytes);
        }
        let mut scanner = self.scan(index.end())?;
        loop {
            match scanner.peek_outline() {
                Ok(Some(outline)) => {
                    index.push(scanner.mark(), &outline, interval_bytes);
                    scanner.skip(&outline.header);
                }
                Ok(None) => return Ok(index),
                Err(damage @ LogError::DamagedSegment { .. }) => {
                    error!(offset = scanner.mark().offset.0, "{damage}");
                    return Ok(index);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Finds the last boundary that satisfies `holds`, which must stay false once it is false.
    /// The segment's start counts as satisfying it.
    pub fn seek(&mut self, interval_bytes: usize, holds: impl Fn(&Mark) -> bool) -> Result<Found> {
        let end = self.end(interval_bytes)?;
        if holds(&end) {
            return Ok(Found { mark: end, next: None, hot: true });
        }
        let tail = &self.caches().tail;
        let passed = tail.partition_point(&holds);
        if let Some(&mark) = passed.checked_sub(1).and_then(|last| tail.get(last)) {
            return Ok(Found { mark, next: tail.get(passed).copied(), hot: true });
        }
        let floor = self.index(interval_bytes)?.floor(&holds);
        let mut scanner = self.scan(floor)?;
        while let Some(header) = scanner.peek()? {
            let (mark, next) = (scanner.mark(), scanner.mark().after(&header));
            if !holds(&next) {
                return Ok(Found { mark, next: Some(next), hot: false });
            }
            scanner.skip(&header);
        }
        Ok(Found { mark: scanner.mark(), next: None, hot: false })
    }

    /// Appends the bytes of `batches`, given in two parts. On failure nothing has changed.
    pub fn append(
        &mut self,
        head: &[u8],
        body: &[u8],
        batches: &[Outline],
        interval_bytes: usize,
    ) -> Result<()> {
        // Everything else that can fail comes before the write.
        self.index(interval_bytes)?;
        self.end(interval_bytes)?;
        let file = self.file()?;
        if let Err(error) = disk::write_at(&file, head, body, self.size_bytes) {
            // No reader was ever shown these bytes, so this file may be appended to again.
            let undone = disk::set_len(&file, self.size_bytes);
            if let Err(cause) = undone.context("undo an append to", &self.path()) {
                self.folder.fail(&cause);
            }
            return Err(error).context("append to", &self.path());
        }
        batches.iter().try_for_each(|outline| self.extend(outline, interval_bytes))
    }

    /// Takes in a batch that is already in the file, just past the end.
    pub fn extend(&mut self, outline: &Outline, interval_bytes: usize) -> Result<()> {
        let at = self.end(interval_bytes)?;
        self.index(interval_bytes)?.push(at, outline, interval_bytes);
        let end = at.after(&outline.header);
        let tail = &mut self.caches().tail;
        if tail.is_empty() {
            tail.push_back(at);
        } else if tail.len() == TAIL_MARKS {
            tail.pop_front();
        }
        tail.push_back(end);
        self.set_end(end);
        Ok(())
    }

    fn set_end(&mut self, end: Mark) {
        (self.end_offset, self.size_bytes) = (end.offset, end.position);
        self.max_timestamp = Some(end.max_timestamp);
    }

    /// Cuts the segment at `end` by putting a shorter file in its place, so sockets that point at
    /// the old one's pages send them unchanged. The caller syncs the folder.
    pub fn truncate_by_copy(&mut self, end: Mark) -> Result<()> {
        disk::remove(&self.index_path())?;
        self.caches = None;
        match end.position {
            0 => disk::replace(&self.path(), &[])?,
            bytes => disk::replace_by_start(&self.path(), bytes)?,
        }
        self.born_ms = None;
        self.set_end(end);
        Ok(())
    }

    /// Cuts the file at `end`, which zeroes the rest of its last page. Sockets may still point at
    /// its pages, so the caller must seal it. The caller syncs the folder.
    pub fn truncate_in_place(&mut self, end: Mark, interval_bytes: usize) -> Result<()> {
        let path = self.path();
        // The stored index can be told from a stale one only while the file is whole.
        self.index(interval_bytes)?;
        let file = self.file()?;
        disk::set_len(&file, end.position).context("truncate", &path)?;
        self.folder.sync(&path)?;
        self.set_end(end);
        self.caches().tail.clear();
        if let Some(index) = self.caches().index.take() {
            self.caches().index = Some(self.fit(index, interval_bytes)?);
        }
        Ok(())
    }

    /// Moves the file to the trash, and removes its side files.
    pub fn delete(&mut self) -> Result<()> {
        self.caches = None;
        self.folder.directory.discard(&self.path())?;
        for extension in [folder::INDEX, folder::SNAPSHOT] {
            // The next open removes side files that have no segment.
            if let Err(error) = disk::remove(&self.folder.file(self.base, extension)) {
                warn!("{error}");
            }
        }
        Ok(())
    }

    /// Writes the index out if its file lags by more than `lag_bytes` of the segment.
    pub fn save_index(&mut self, lag_bytes: u64) {
        let path = self.index_path();
        if let Some(index) = self.caches.as_mut().and_then(|caches| caches.index.as_mut())
            && index.unsaved_bytes() > lag_bytes
            && index.end().position >= MIN_INDEXED_BYTES
            && let Err(error) = index.save(&path)
        {
            warn!("{error}; the index will be rebuilt when it is needed");
        }
    }

    /// Gives up the open file and all memory.
    pub fn cool(&mut self) {
        if self.caches.is_some() {
            self.save_index(0);
            self.caches = None;
        }
    }

    /// Cools the segment unless it was used since the last call.
    pub fn cool_if_idle(&mut self) {
        if !self.caches.as_mut().is_some_and(|caches| std::mem::take(&mut caches.used)) {
            self.cool();
        }
    }
}
