//! How far a log is compacted. The file's mere presence says that the log's offsets may have gaps.

use bytes::{Buf, BufMut};
use klamm_wire::Offset;

use crate::disk;
use crate::envelope::{self, Format};
use crate::error::{Context, Result};
use crate::folder::{Durable, Folder};

const FILE: &str = "compaction.progress";
const FORMAT: Format = Format { magic: *b"KLcp", version: 1 };

#[derive(Clone, Copy, Default)]
pub struct CompactionProgress {
    /// The first offset whose key no pass has seen.
    pub first_dirty: Offset,
    /// Where the passes under way set out to get. It is further if the keys did not fit in one.
    pub goal: Offset,
    /// When the last of the tombstones and markers that were kept may go.
    pub last_horizon_ms: Option<i64>,
}

impl CompactionProgress {
    /// `None` if there is no file. An empty or damaged one stands for no progress.
    pub fn read(folder: &Folder) -> Result<Option<Self>> {
        let path = folder.path.join(FILE);
        let Some(bytes) = disk::read(&path)? else { return Ok(None) };
        let stored = FORMAT.open(&bytes, &path, |body| {
            Some(Self {
                first_dirty: Offset(body.try_get_i64().ok()?),
                goal: Offset(body.try_get_i64().ok()?),
                last_horizon_ms: envelope::get_optional_ms(body)?,
            })
        })?;
        Ok(Some(stored.unwrap_or_default()))
    }

    /// Losing this to a power cut costs only another pass, so the folder is not synced.
    pub fn write(&self, folder: &Folder, durable: &mut Durable) -> Result<()> {
        let bytes = FORMAT.seal(|out| {
            out.put_i64(self.first_dirty.0);
            out.put_i64(self.goal.0);
            envelope::put_optional_ms(out, self.last_horizon_ms);
        });
        disk::replace_whole(&folder.path.join(FILE), &bytes)?;
        durable.first_dirty = self.first_dirty;
        Ok(())
    }

    /// Durably forgets all progress, before offsets that it covers are written anew. It needs no
    /// room on the disk.
    pub fn erase(folder: &Folder, durable: &mut Durable) -> Result<()> {
        let path = folder.path.join(FILE);
        disk::set_len(&disk::open(&path)?, 0).context("truncate", &path)?;
        folder.sync(&path)?;
        folder.sync(&folder.path)?;
        durable.first_dirty = Offset::NONE;
        Ok(())
    }
}

/// Tells recovery to accept gaps, for good. The caller syncs the folder before it makes one.
pub fn allow_gaps(folder: &Folder, _: &mut Durable) -> Result<()> {
    disk::touch(&folder.path.join(FILE))
}
