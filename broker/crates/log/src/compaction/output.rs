//! A rewritten segment and its index, under temporary names until they are swapped in.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use klamm_wire::Offset;
use klamm_wire::batch::Batch;
use tracing::warn;
use uuid::Uuid;

use crate::error::{Context, LogError, Result};
use crate::folder::{self, Folder};
use crate::index::{Index, Mark};
use crate::segment::MIN_INDEXED_BYTES;
use crate::{Outline, disk};

const WRITE_BYTES: usize = 256 << 10;
/// Compaction leaves this much of the disk free, or a sixteenth of a small one. That is half of
/// the reserve, so it can make room on a full disk, and does not itself fill one.
const HEADROOM_BYTES: u64 = 8 << 20;
const HEADROOM_SHARE_OF_DISK: u64 = 16;

pub struct Output {
    folder: Arc<Folder>,
    base: Offset,
    file: File,
    /// No other pass has these names, even in a later folder at the same path.
    path: PathBuf,
    index_path: PathBuf,
    index: Index,
    index_interval_bytes: usize,
    unwritten: Vec<u8>,
}

impl Output {
    pub fn create(folder: &Arc<Folder>, base: Offset, index_interval_bytes: usize) -> Result<Self> {
        let unique = Uuid::new_v4().simple();
        let [path, index_path] = [folder::SEGMENT, folder::INDEX]
            .map(|kind| folder.file(base, &format!("{unique}.{kind}{}", disk::TEMPORARY_SUFFIX)));
        Ok(Self {
            folder: Arc::clone(folder),
            base,
            file: disk::create(&path)?,
            path,
            index_path,
            index: Index::new(base),
            index_interval_bytes,
            unwritten: Vec::new(),
        })
    }

    pub fn base(&self) -> Offset {
        self.base
    }

    pub fn end(&self) -> Mark {
        self.index.end()
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        self.index.push(self.end(), &Outline::of(batch), self.index_interval_bytes);
        self.unwritten.extend_from_slice(&batch.header.to_bytes());
        self.unwritten.extend_from_slice(&batch.body);
        if self.unwritten.len() >= WRITE_BYTES { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        let bytes = self.unwritten.len() as u64;
        if let Some(room) = disk::room(&self.file).context("measure", &self.path)? {
            let headroom_bytes = HEADROOM_BYTES.min(room.total_bytes / HEADROOM_SHARE_OF_DISK);
            if room.free_bytes < bytes + headroom_bytes {
                return Err(LogError::Full(self.folder.path.clone()));
            }
        }
        let position = self.end().position - bytes;
        disk::write_at(&self.file, &[], &self.unwritten, position).context("write", &self.path)?;
        self.unwritten.clear();
        Ok(())
    }

    /// Makes the segment durable. Records without timestamps go on ageing from `modified`.
    pub fn finish(&mut self, modified: SystemTime) -> Result<()> {
        self.write()?;
        self.file.set_modified(modified).context("date", &self.path)?;
        // A failure loses nothing but this copy, so the log stays online.
        disk::sync(&self.file, &self.path)?;
        if self.has_index_file() { self.index.save(&self.index_path) } else { Ok(()) }
    }

    fn has_index_file(&self) -> bool {
        self.end().position >= MIN_INDEXED_BYTES
    }

    /// Takes the place of the segment with the same base. After an error that one is still there.
    pub fn install(&self) -> Result<()> {
        let index_path = self.folder.file(self.base, folder::INDEX);
        disk::remove(&index_path)?;
        disk::rename(&self.path, &self.folder.file(self.base, folder::SEGMENT))?;
        if self.has_index_file()
            && let Err(error) = disk::rename(&self.index_path, &index_path)
        {
            warn!("{error}; the index will be rebuilt when it is needed");
        }
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // The next open removes what cannot go now.
        _ = disk::remove(&self.path);
        _ = disk::remove(&self.index_path);
    }
}
