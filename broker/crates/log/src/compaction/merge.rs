//! Putting one rewritten segment in the place of several, safely against a crash at any point.
//!
//! 1. The new file is synced under a temporary name, and a marker `BASE.END.merging` made durable.
//! 2. It is renamed over the first old segment, which is the commit.
//! 3. Once that is durable the other old segments go, and once that is durable the marker does.
//!
//! Recovery that finds a marker looks where segment `BASE` ends. If that is `END`, it does step 3.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_wire::Offset;

use crate::disk;
use crate::error::{LogError, Result};
use crate::folder::{self, Durable, Folder};
use crate::index::Mark;
use crate::scan::Scanner;

const MARKER_SUFFIX: &str = ".merging";

/// A merge whose marker is on disk.
#[derive(Clone)]
pub struct Merge {
    base: Offset,
    end: Offset,
    /// The segments whose files are now redundant. None until the commit.
    pub absorbed: Vec<Offset>,
}

impl Merge {
    fn marker(&self, folder: &Folder) -> PathBuf {
        folder.file(self.base, &format!("{}{MARKER_SUFFIX}", self.end))
    }

    fn from_marker(name: &str) -> Option<Self> {
        let (base, extension) = folder::parse_file_name(name)?;
        let end = Offset(extension.strip_suffix(MARKER_SUFFIX)?.parse().ok()?);
        Some(Self { base, end, absorbed: Vec::new() })
    }

    fn finish(&self, folder: &Folder) -> Result<()> {
        if !self.absorbed.is_empty() {
            folder.sync(&folder.path)?;
        }
        for &base in &self.absorbed {
            disk::remove(&folder.file(base, folder::SNAPSHOT))?;
            disk::remove(&folder.file(base, folder::INDEX))?;
            match folder.directory.discard(&folder.file(base, folder::SEGMENT)) {
                Err(error) if error.is_not_found() => {}
                discarded => discarded?,
            }
        }
        folder.sync(&folder.path)?;
        disk::remove(&self.marker(folder)).map(drop)
    }

    fn is_committed(&self, folder: &Folder) -> Result<bool> {
        let path = folder.file(self.base, folder::SEGMENT);
        if !disk::exists(&path)? {
            return Ok(false);
        }
        let (file, size_bytes) = (Arc::new(disk::open(&path)?), disk::size_bytes(&path)?);
        let mut scanner = Scanner::new(file, path, Mark::start_of(self.base), size_bytes);
        loop {
            match scanner.peek() {
                Ok(Some(header)) => scanner.skip(&header),
                Ok(None) => return Ok(scanner.mark().offset == self.end),
                Err(LogError::DamagedSegment { .. }) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }
}

/// Announces that the segments from `base` to `end` are about to become one.
pub fn begin(folder: &Folder, durable: &mut Durable, base: Offset, end: Offset) -> Result<()> {
    settle(folder, durable)?;
    let merge = Merge { base, end, absorbed: Vec::new() };
    disk::touch(&merge.marker(folder))?;
    *folder.merge() = Some(merge);
    folder.sync(&folder.path)
}

/// Finishes a merge that has committed, and calls off one that has not. Whatever else removes
/// segments does this first, since recovery judges by the merged one.
pub fn settle(folder: &Folder, _: &mut Durable) -> Result<()> {
    let Some(merge) = folder.merge().clone() else { return Ok(()) };
    merge.finish(folder)?;
    *folder.merge() = None;
    Ok(())
}

/// Settles the merges that a crash interrupted, given the folder's files. Says if there were any.
pub fn recover(folder: &Folder, names: &[String]) -> Result<bool> {
    let mut found = false;
    for mut merge in names.iter().filter_map(|name| Merge::from_marker(name)) {
        found = true;
        if merge.is_committed(folder)? {
            let files = names.iter().filter_map(|name| folder::parse_file_name(name));
            let segments = files.filter(|&(_, extension)| extension == folder::SEGMENT);
            let bases = segments.map(|(base, _)| base);
            merge.absorbed = bases.filter(|&base| merge.base < base && base < merge.end).collect();
        }
        // It may describe either file.
        disk::remove(&folder.file(merge.base, folder::INDEX))?;
        merge.finish(folder)?;
    }
    Ok(found)
}
