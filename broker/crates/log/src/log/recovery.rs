//! Opening a log: trust everything before the newest snapshot, and verify everything after it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_wire::Offset;
use tracing::warn;
use uuid::Uuid;

use super::Log;
use super::append::follow;
use super::flush::Progress;
use crate::compaction::merge;
use crate::compaction::progress::CompactionProgress;
use crate::error::{Context, LogError, Result};
use crate::folder::{self, Folder};
use crate::index::Mark;
use crate::scan::Scanner;
use crate::segment::Segment;
use crate::snapshot::{History, Point, Snapshot};
use crate::{Checkpoint, LogConfig, Outline, disk};

#[derive(Clone, Copy)]
struct SegmentFile {
    base: Offset,
    size_bytes: u64,
}

impl Log {
    pub(crate) fn open(
        folder: &Arc<Folder>,
        config: LogConfig,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Self> {
        let files = list_segments(folder)?;
        let snapshot = newest_snapshot(folder, &files)?;
        folder.durable().has_identity = snapshot.is_some();
        let compacted = CompactionProgress::read(folder)?;
        let may_have_gaps = compacted.is_some() || config.compaction.is_some();
        let compacted = compacted.unwrap_or_default();
        folder.durable().first_dirty = compacted.first_dirty;
        let first = files.first().map_or(Offset(0), |file| file.base);
        let beginning = Point { segment: first, mark: Mark::start_of(first), log_start: first };
        let (point, history) = snapshot
            .map_or((beginning, History::default()), |snapshot| (snapshot.point, snapshot.history));

        let trusted = files.partition_point(|file| file.base < point.segment);
        let sealed: Vec<_> = (files.iter().zip(files.iter().skip(1)).take(trusted))
            .map(|(file, next)| Segment::sealed(folder, file.base, next.base, file.size_bytes))
            .collect();
        let start = point.log_start.max(first);
        let mut log = Self {
            folder: Arc::clone(folder),
            config,
            sealed_bytes: sealed.iter().map(Segment::size_bytes).sum(),
            sealed,
            active: Segment::ending_at(folder, point.segment, point.mark),
            warm: VecDeque::new(),
            start,
            high_watermark: start,
            history,
            progress: Progress {
                generation: 0,
                flushed: point.mark.offset,
                recovery_segment: point.segment,
                openings: Vec::new(),
                tail: Some(point),
            },
            compacted,
            allows_gaps: false,
            holds_tombstones: false,
            is_needed_while_full: false,
        };
        log.recover(&files[trusted..], may_have_gaps)?;
        log.forget_compaction_after(Some(log.active.base()), &mut folder.durable())?;
        log.sealed.iter_mut().chain([&mut log.active]).for_each(Segment::cool);
        log.history.epochs.forget_before(first);

        if let Some(Checkpoint { high_watermark, epoch, .. }) = checkpoint {
            // What a newer epoch wrote replaced the records that the checkpoint spoke of.
            let replaced = log.history.epochs.first_offset_after(epoch);
            log.set_high_watermark(replaced.map_or(high_watermark, |it| it.min(high_watermark)));
        }
        Ok(log)
    }

    /// Takes in the rest of the active segment, which is the first of `files`, then the others.
    fn recover(&mut self, mut files: &[SegmentFile], may_have_gaps: bool) -> Result<()> {
        while let [file, later @ ..] = files {
            match self.verify_active(file.size_bytes, may_have_gaps) {
                Err(LogError::DamagedSegment { cause, .. }) => return self.cut(&cause, later),
                verified => verified?,
            }
            match later.first().map(|next| next.base) {
                Some(next) if next == self.end_offset() => {
                    self.continue_in(Segment::ending_at(&self.folder, next, Mark::start_of(next)));
                }
                Some(next) => {
                    return self.cut(&format!("the next segment starts at {next}"), later);
                }
                None => {}
            }
            files = later;
        }
        Ok(())
    }

    fn verify_active(&mut self, file_bytes: u64, may_have_gaps: bool) -> Result<()> {
        if self.active.size_bytes() == file_bytes {
            return Ok(());
        }
        let interval_bytes = self.config.index_interval_bytes;
        let from = self.active.end(interval_bytes)?;
        let mut scanner = Scanner::new(self.active.file()?, self.active.path(), from, file_bytes);
        while let Some(header) = scanner.peek()? {
            follow(self.end(), &header).map_err(|error| scanner.damage(error))?;
            if header.leader_epoch > self.config.newest_epoch {
                return Err(
                    scanner.damage(format!("no leader has had epoch {}", header.leader_epoch))
                );
            }
            // No CRC covers the offset either.
            if header.base_offset != self.end_offset() && !may_have_gaps {
                return Err(scanner.damage(format!("the offset jumps to {}", header.base_offset)));
            }
            let outline = Outline::of(&scanner.batch(header)?);
            scanner.skip(&header);
            self.active.extend(&outline, interval_bytes)?;
            self.history.record(&outline, None, self.config.max_producers);
        }
        Ok(())
    }

    /// Ends the log where verification stopped, and keeps all that follows in `.cut` files.
    fn cut(&mut self, cause: &str, later: &[SegmentFile]) -> Result<()> {
        let (path, position) = (self.active.path(), self.active.size_bytes());
        let mut kept_in = Vec::new();
        for file in later.iter().rev() {
            let segment = self.folder.file(file.base, folder::SEGMENT);
            disk::remove(&self.folder.file(file.base, folder::INDEX))?;
            if file.size_bytes == 0 {
                disk::remove(&segment)?;
            } else {
                let aside = cut_path(&segment, 0);
                disk::rename(&segment, &aside)?;
                kept_in.push(aside);
            }
        }
        let mut file = disk::open(&path)?;
        if let tail_bytes @ 1.. = disk::size_bytes(&path)?.saturating_sub(position) {
            let aside = cut_path(&path, position);
            // Opening is retried, and a copy that cannot fit would fill the disk each time.
            check_room(&file, tail_bytes).context("copy a damaged tail to", &aside)?;
            let mut copy = disk::create(&aside)?;
            file.seek(SeekFrom::Start(position)).context("read", &path)?;
            if let Err(error) = io::copy(&mut file, &mut copy) {
                disk::remove(&aside)?;
                return Err(error).context("copy a damaged tail to", &aside);
            }
            disk::sync(&copy, &aside)?;
            kept_in.push(aside);
        }
        disk::remove(&self.folder.file(self.active.base(), folder::INDEX))?;
        self.folder.sync(&self.folder.path)?;
        disk::set_len(&file, position).context("truncate", &path)?;
        self.folder.sync(&path)?;
        warn!(
            file = %path.display(),
            position,
            offset = self.end_offset().0,
            ?kept_in,
            "recovery cut the log short: {cause}"
        );
        Ok(())
    }
}

/// Where the log in `folder` ends, if it is as a clean stop leaves it. Reads no segment.
pub(crate) fn closed_at(folder: &Path) -> Result<Option<Offset>> {
    let names = disk::list(folder)?;
    let segments = names.iter().filter_map(|name| match folder::parse_file_name(name)? {
        (base, folder::SEGMENT) => Some((base, name)),
        _ => None,
    });
    let Some((base, name)) = segments.max() else { return Ok(Some(Offset(0))) };
    let size_bytes = disk::size_bytes(&folder.join(name))?;
    if size_bytes == 0 {
        return Ok(Some(base));
    }
    let tail = Snapshot::read(&folder.join(folder::TAIL_SNAPSHOT))?.map(|tail| tail.point);
    let tail = tail.filter(|tail| (tail.segment, tail.mark.position) == (base, size_bytes));
    Ok(tail.map(|tail| tail.mark.offset))
}

fn check_room(beside: &File, bytes: u64) -> io::Result<()> {
    if disk::room(beside)?.is_some_and(|room| room.free_bytes < bytes) {
        return Err(rustix::io::Errno::NOSPC.into());
    }
    Ok(())
}

/// A name of its own for the bytes of `segment` from `position` on.
fn cut_path(segment: &Path, position: u64) -> PathBuf {
    segment.with_extension(format!("{position}.{}.cut", Uuid::new_v4().simple()))
}

/// The segments in order, at least one. Removes what a crash left behind.
fn list_segments(folder: &Arc<Folder>) -> Result<Vec<SegmentFile>> {
    let mut names = disk::list(&folder.path)?;
    if merge::recover(folder, &names)? {
        names = disk::list(&folder.path)?;
    }
    let mut files = Vec::new();
    for name in &names {
        if let Some((base, folder::SEGMENT)) = folder::parse_file_name(name) {
            files
                .push(SegmentFile { base, size_bytes: disk::size_bytes(&folder.path.join(name))? });
        }
    }
    files.sort_unstable_by_key(|file| file.base);

    let mut removed_snapshot = false;
    for name in &names {
        let orphan = folder::parse_file_name(name)
            .filter(|(base, _)| files.binary_search_by_key(base, |file| file.base).is_err())
            .map(|(_, extension)| extension);
        if matches!(orphan, Some(folder::INDEX | folder::SNAPSHOT))
            || name.ends_with(disk::TEMPORARY_SUFFIX)
        {
            disk::remove(&folder.path.join(name))?;
            removed_snapshot |= orphan == Some(folder::SNAPSHOT);
        }
    }
    if removed_snapshot {
        folder.sync(&folder.path)?;
    }
    if files.is_empty() {
        files.push(SegmentFile { base: Segment::create(folder, Offset(0))?.base(), size_bytes: 0 });
    }
    Ok(files)
}

/// The newest snapshot that is intact and lies within the files.
fn newest_snapshot(folder: &Folder, files: &[SegmentFile]) -> Result<Option<Snapshot>> {
    let mut tail = usable_snapshot(folder, &folder.path.join(folder::TAIL_SNAPSHOT), files)?;
    for file in files.iter().rev() {
        if let Some(tail) = tail.take_if(|tail| tail.point.segment == file.base) {
            return Ok(Some(tail));
        }
        let path = folder.file(file.base, folder::SNAPSHOT);
        if let Some(opening) = usable_snapshot(folder, &path, std::slice::from_ref(file))? {
            return Ok(Some(opening));
        }
    }
    Ok(None)
}

/// Reads a snapshot. One that does not fit is removed, before new appends can make it seem to.
fn usable_snapshot(
    folder: &Folder,
    path: &Path,
    files: &[SegmentFile],
) -> Result<Option<Snapshot>> {
    let Some(bytes) = disk::read(path)? else { return Ok(None) };
    let file_of = |point: Point| files.iter().find(|file| file.base == point.segment);
    let fault = match Snapshot::decode(&bytes, path)? {
        None => "is damaged",
        Some(snapshot) if snapshot.topic != folder.id.topic => "is another topic's",
        Some(snapshot) => match file_of(snapshot.point) {
            Some(file) if snapshot.point.mark.position <= file.size_bytes => {
                return Ok(Some(snapshot));
            }
            // Retention has passed it.
            None if files.iter().all(|file| file.base > snapshot.point.segment) => return Ok(None),
            _ => "describes flushed records that are gone",
        },
    };
    warn!(file = %path.display(), "a snapshot {fault}; recovering from an earlier point");
    disk::remove(path)?;
    folder.sync(&folder.path)?;
    Ok(None)
}
