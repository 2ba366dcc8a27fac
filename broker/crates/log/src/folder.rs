//! One partition's folder: the names of its files, its topic id, and whether it may be used.
//! A log shares this with its flushes and its compaction, which run on other threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{Buf, BufMut};
use klamm_wire::{Offset, PartitionId, TopicId};
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use crate::compaction::merge::Merge;
use crate::disk;
use crate::envelope::Format;
use crate::error::{LogError, Result};
use crate::volume::Directory;

pub const SEGMENT: &str = "log";
pub const INDEX: &str = "sparse";
pub const SNAPSHOT: &str = "state";
pub const TAIL_SNAPSHOT: &str = "tail.state";

const TOPIC_ID_FILE: &str = "topic.id";
const TOPIC_ID_FORMAT: Format = Format { magic: *b"KLid", version: 1 };

pub struct Folder {
    pub path: PathBuf,
    pub id: PartitionId,
    pub directory: Arc<Directory>,
    /// A `Log` exists for this folder.
    in_use: AtomicBool,
    /// The path may now lead to another log's files.
    revoked: AtomicBool,
    failed: AtomicBool,
    durable: Mutex<Durable>,
    /// Apart from `durable`, so that a merge commits without waiting for a flush.
    merge: Mutex<Option<Merge>>,
}

/// What flushes have achieved. Its lock is held throughout a flush and a truncation, so that the
/// two never overlap and no flush can miss an error that the kernel reported to another.
/// A function that takes it and reads nothing of it asks for proof that the lock is held.
#[derive(Default)]
pub struct Durable {
    /// Counts truncations. A flush begun under an earlier count describes bytes that are gone.
    pub generation: u64,
    /// The topic id and the folder's own name are on disk.
    pub has_identity: bool,
    /// The newest segment whose opening snapshot was written in this generation.
    pub newest_snapshot: Option<Offset>,
    /// The log's start in the last tail snapshot of this generation.
    pub tail_start: Option<Offset>,
    /// How far the log is compacted, according to its file.
    pub first_dirty: Offset,
}

impl Folder {
    pub fn new(directory: Arc<Directory>, path: PathBuf, id: PartitionId) -> Arc<Self> {
        Arc::new(Self {
            path,
            id,
            directory,
            in_use: AtomicBool::new(true),
            revoked: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            durable: Mutex::default(),
            merge: Mutex::default(),
        })
    }

    /// The path of a segment, or of one of its side files.
    pub fn file(&self, base: Offset, extension: &str) -> PathBuf {
        self.path.join(format!("{:020}.{extension}", base.0))
    }

    pub fn durable(&self) -> MutexGuard<'_, Durable> {
        self.durable.lock()
    }

    /// The merge of segments that is under way.
    pub fn merge(&self) -> MutexGuard<'_, Option<Merge>> {
        self.merge.lock()
    }

    pub fn check_usable(&self) -> Result<()> {
        if self.is_revoked() {
            Err(LogError::Gone(self.path.clone()))
        } else if self.failed.load(Ordering::Acquire) {
            Err(LogError::Offline(self.path.clone()))
        } else {
            Ok(())
        }
    }

    /// Takes the log offline, because what its files hold is no longer known.
    pub fn fail(&self, cause: &LogError) {
        self.failed.store(true, Ordering::Release);
        self.directory.fail(cause);
    }

    /// Syncs a file or directory. A failure is final: the kernel reports a lost write once, and
    /// a second attempt would succeed without the data.
    pub fn sync(&self, path: &Path) -> Result<()> {
        disk::sync(&disk::open_read_only(path)?, path).inspect_err(|error| self.fail(error))
    }

    /// Makes the folder's topic id and its place in the directory durable.
    pub fn sync_identity(&self) -> Result<()> {
        self.sync(&self.path.join(TOPIC_ID_FILE))?;
        self.sync(&self.path)?;
        self.sync(&self.directory.path)
    }

    pub fn is_in_use(&self) -> bool {
        self.in_use.load(Ordering::Acquire)
    }

    pub fn release(&self) {
        self.in_use.store(false, Ordering::Release);
    }

    pub fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::Acquire)
    }

    /// Waits for a running flush, and keeps all later ones away from the path.
    pub fn revoke(&self) {
        let _no_flush = self.durable();
        self.revoked.store(true, Ordering::Release);
    }
}

/// The base offset and extension in a name that [`Folder::file`] could have produced.
pub fn parse_file_name(name: &str) -> Option<(Offset, &str)> {
    let (digits, extension) = name.split_once('.')?;
    let is_offset = digits.len() == 20 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((Offset(digits.parse().ok().filter(|_| is_offset)?), extension))
}

pub fn write_topic_id(folder: &Path, topic: TopicId) -> Result<()> {
    let bytes = TOPIC_ID_FORMAT.seal(|out| put_topic_id(out, topic));
    disk::replace(&folder.join(TOPIC_ID_FILE), &bytes)
}

/// The folder's topic id, or `None` if its file is missing or damaged.
pub fn read_topic_id(folder: &Path) -> Result<Option<TopicId>> {
    let path = folder.join(TOPIC_ID_FILE);
    TOPIC_ID_FORMAT.open(&disk::read(&path)?.unwrap_or_default(), &path, get_topic_id)
}

pub fn put_topic_id(out: &mut Vec<u8>, topic: TopicId) {
    out.put_u128(topic.0.as_u128());
}

pub fn get_topic_id(body: &mut &[u8]) -> Option<TopicId> {
    Some(TopicId(Uuid::from_u128(body.try_get_u128().ok()?)))
}
