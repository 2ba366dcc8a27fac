//! Room that a directory holds back, and gives up when its disk fills. Deleting a topic, applying
//! retention and starting the broker all write a little before they free a lot.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;
use tracing::{error, info};

use crate::disk::{self, Space};
use crate::error::{Context, Result};

const FILE: &str = "reserve";
const MOST_BYTES: u64 = 16 << 20;
/// The reserve of a small disk.
const SHARE_OF_DISK: u64 = 8;
/// With less than this free, the disk counts as full before any write has failed.
const LOW_BYTES: u64 = 256 << 10;

pub struct Reserve {
    directory: PathBuf,
    is_held: Mutex<bool>,
    is_full: AtomicBool,
    is_half_spent: AtomicBool,
}

impl Reserve {
    pub fn new(directory: &Path) -> Result<Self> {
        let (is_held, is_full) = (disk::exists(&directory.join(FILE))?.into(), false.into());
        let reserve =
            Self { directory: directory.to_owned(), is_held, is_full, is_half_spent: false.into() };
        if reserve.measure()?.0 < LOW_BYTES {
            reserve.give_up();
        }
        Ok(reserve)
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// As of the last review.
    pub fn is_half_spent(&self) -> bool {
        self.is_half_spent.load(Ordering::Relaxed)
    }

    /// Stops appends, and frees the room.
    pub fn give_up(&self) {
        let mut is_held = self.is_held.lock();
        if !self.is_full.swap(true, Ordering::Relaxed) {
            error!(
                directory = %self.directory.display(),
                "the disk is full: refusing records until there is room; delete topics, lower \
                 their retention or grow the volume"
            );
        }
        if *is_held {
            *is_held = disk::remove(&self.directory.join(FILE)).is_err();
        }
    }

    /// Notices a disk that has filled, and one that has room again.
    pub fn review(&self) -> Result<()> {
        let (free_bytes, reserve_bytes) = self.measure()?;
        if free_bytes < LOW_BYTES || !self.hold(free_bytes, reserve_bytes)? {
            self.give_up();
        }
        let is_half_spent = self.is_full() && self.measure()?.0 < reserve_bytes / 2;
        self.is_half_spent.store(is_half_spent, Ordering::Relaxed);
        Ok(())
    }

    /// Takes the reserve if as much again is left for records. Returns whether it is held.
    fn hold(&self, free_bytes: u64, reserve_bytes: u64) -> Result<bool> {
        let mut is_held = self.is_held.lock();
        if !*is_held {
            if free_bytes < 2 * reserve_bytes {
                return Ok(false);
            }
            let path = self.directory.join(FILE);
            if let Err(error) = allocate(&path, reserve_bytes).context("allocate", &path) {
                disk::remove(&path)?;
                return if error.is_out_of_space() { Ok(false) } else { Err(error) };
            }
            *is_held = true;
        }
        if self.is_full.swap(false, Ordering::Relaxed) {
            info!(directory = %self.directory.display(), "the disk has room again");
        }
        Ok(true)
    }

    /// The free bytes, and how many to hold back.
    fn measure(&self) -> Result<(u64, u64)> {
        Ok(match self.space()? {
            Some(it) => (it.free_bytes, MOST_BYTES.min(it.total_bytes / SHARE_OF_DISK)),
            // Only a failed write can tell.
            None => (u64::MAX, MOST_BYTES),
        })
    }

    /// `None` on a file system that states no size.
    pub fn space(&self) -> Result<Option<Space>> {
        let disk = statvfs(&self.directory).map_err(Into::into);
        disk.context("measure", &self.directory).map(Space::of)
    }
}

/// Asks for twice the size first, since a quota does not show in the free bytes.
fn allocate(path: &Path, bytes: u64) -> io::Result<()> {
    let file = File::create(path)?;
    match fallocate(&file, FallocateFlags::empty(), 0, 2 * bytes) {
        Ok(()) => file.set_len(bytes),
        // Such a file system promises no room in advance.
        Err(Errno::OPNOTSUPP) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
