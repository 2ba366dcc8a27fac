//! Which partition is in which folder, and the renames that change that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use klamm_wire::{Offset, PartitionId, TopicId};
use tracing::warn;
use uuid::Uuid;

use super::{Checkpoint, Directory, checkpoint};
use crate::error::{LogError, Result};
use crate::folder::{self, Folder};
use crate::snapshot::Snapshot;
use crate::{LogName, disk, log, name};

pub struct Catalog {
    shelves: Vec<Shelf>,
    entries: BTreeMap<PartitionId, Entry>,
}

/// A directory, and what the catalog knows of it.
struct Shelf {
    directory: Arc<Directory>,
    logs: usize,
    /// Its checkpoint file no longer matches the entries.
    is_stale: bool,
}

struct Entry {
    name: LogName,
    shelf: usize,
    /// The folder is in its topic's place under `set-aside`.
    is_aside: bool,
    checkpoint: Option<Checkpoint>,
    /// Alive while a log or a flush uses the folder.
    user: Weak<Folder>,
}

impl Catalog {
    /// Finds the folders. Also says whether every log that had committed records is still there.
    pub fn scan(directories: &[Arc<Directory>]) -> Result<(Self, bool)> {
        let shelf = |it| Shelf { directory: Arc::clone(it), logs: 0, is_stale: false };
        let shelves = directories.iter().map(shelf).collect();
        let mut catalog = Self { shelves, entries: BTreeMap::new() };
        for (shelf, directory) in directories.iter().enumerate() {
            catalog.scan_folders(shelf, &directory.path, None)?;
            for name in disk::list(&directory.set_aside())? {
                if let Ok(topic) = name.parse() {
                    catalog.scan_folders(shelf, &directory.set_aside().join(name), Some(topic))?;
                }
            }
        }
        let mut is_complete = true;
        for (shelf, directory) in directories.iter().enumerate() {
            for checkpoint in checkpoint::read(directory)? {
                match catalog.entries.get_mut(&checkpoint.partition) {
                    Some(entry) => entry.checkpoint = Some(checkpoint),
                    None => {
                        is_complete &= checkpoint.high_watermark == Offset(0);
                        catalog.shelves[shelf].is_stale = true;
                    }
                }
            }
        }
        Ok((catalog, is_complete))
    }

    /// A log that is not as a clean stop left it, and so may have lost committed records.
    pub fn find_altered(&self) -> Option<PathBuf> {
        let is_altered = |entry: &&Entry| {
            let committed = entry.checkpoint.map_or(Offset(0), |it| it.high_watermark);
            !log::closed_at(&self.path(entry)).is_ok_and(|end| end >= Some(committed))
        };
        self.entries.values().filter(|it| !it.is_aside).find(is_altered).map(|it| self.path(it))
    }

    fn scan_folders(&mut self, shelf: usize, parent: &Path, aside: Option<TopicId>) -> Result<()> {
        for folder in disk::list(parent)? {
            let path = parent.join(&folder);
            let Some((topic, index)) = name::parse_folder(&folder).filter(|_| path.is_dir()) else {
                continue;
            };
            let Some(topic_id) = aside.map_or_else(|| identify(&path), |id| Ok(Some(id)))? else {
                continue;
            };
            let id = PartitionId { topic: topic_id, index };
            if let Some(first) = self.entries.get(&id) {
                return Err(LogError::DuplicateFolder { first: self.path(first), second: path });
            }
            self.insert(LogName { topic: topic.to_owned(), id }, shelf, aside.is_some());
        }
        Ok(())
    }

    fn insert(&mut self, name: LogName, shelf: usize, is_aside: bool) {
        self.shelves[shelf].logs += 1;
        let entry = Entry { name, shelf, is_aside, checkpoint: None, user: Weak::new() };
        self.entries.insert(entry.name.id, entry);
    }

    fn directory(&self, entry: &Entry) -> &Arc<Directory> {
        &self.shelves[entry.shelf].directory
    }

    fn path(&self, entry: &Entry) -> PathBuf {
        let (directory, folder) = (self.directory(entry), entry.name.to_string());
        if entry.is_aside {
            directory.set_aside().join(entry.name.id.topic.to_string()).join(folder)
        } else {
            directory.path.join(folder)
        }
    }

    pub fn names_on(&self, shelf: usize) -> Vec<LogName> {
        let in_place = self.entries.values().filter(|it| it.shelf == shelf && !it.is_aside);
        in_place.map(|it| it.name.clone()).collect()
    }

    pub fn partitions_of(&self, topic: TopicId) -> Vec<PartitionId> {
        let partition = |index| PartitionId { topic, index };
        self.entries.range(partition(0)..=partition(i32::MAX)).map(|(&id, _)| id).collect()
    }

    /// Reserves the log's folder for one `Log`, after creating it or moving it into place.
    pub fn claim(&mut self, name: &LogName) -> Result<(Arc<Folder>, Option<Checkpoint>)> {
        let folder_name = name.folder()?;
        let entry = self.entries.get(&name.id);
        if let Some(user) = entry.and_then(|entry| entry.user.upgrade()) {
            if user.is_in_use() && !user.is_revoked() {
                return Err(LogError::AlreadyOpen(user.path.clone()));
            }
            user.revoke();
        }
        let emptiest = || (0..self.shelves.len()).min_by_key(|&it| self.shelves[it].logs);
        let shelf = entry.map(|entry| entry.shelf).or_else(emptiest).unwrap_or(0);
        let directory = Arc::clone(&self.shelves[shelf].directory);
        let path = directory.path.join(&folder_name);

        let found_at = entry.map(|entry| self.path(entry));
        if found_at.as_ref() != Some(&path) {
            (0..self.shelves.len()).try_for_each(|shelf| self.make_way(shelf, name))?;
            if let Some(found_at) = found_at {
                disk::rename(&found_at, &path)?;
                directory.sync(&directory.path)?;
            } else {
                disk::create_dir(&path)?;
                folder::write_topic_id(&path, name.id.topic)?;
                self.insert(name.clone(), shelf, false);
            }
        }
        let folder = Folder::new(directory, path, name.id);
        let checkpoint = self.entries.get_mut(&name.id).and_then(|entry| {
            (entry.name, entry.is_aside) = (name.clone(), false);
            entry.user = Arc::downgrade(&folder);
            entry.checkpoint
        });
        Ok((folder, checkpoint))
    }

    /// Sets aside whatever has the folder name that `name` needs.
    fn make_way(&mut self, shelf: usize, name: &LogName) -> Result<()> {
        let directory = Arc::clone(&self.shelves[shelf].directory);
        let path = directory.path.join(name.to_string());
        if !disk::exists(&path)? {
            return Ok(());
        }
        let owner = identify(&path)?.map(|topic| PartitionId { topic, index: name.id.index });
        let entry = owner.and_then(|id| self.entries.get_mut(&id));
        let entry = entry.filter(|it| it.shelf == shelf && !it.is_aside);
        let entry = entry.filter(|it| it.name.topic == name.topic);
        let parent = directory.set_aside().join(match &entry {
            Some(entry) => {
                entry.user.upgrade().inspect(|user| user.revoke());
                entry.name.id.topic.to_string()
            }
            None if is_blank(&path)? => return directory.discard(&path),
            None => format!("unknown-{}", Uuid::new_v4().simple()),
        });
        disk::create_dir(&parent)?;
        disk::rename(&path, &parent.join(name.to_string()))?;
        if let Some(entry) = entry {
            entry.is_aside = true;
        }
        warn!(
            folder = %path.display(),
            kept_in = %parent.display(),
            "a folder is not known to belong to topic id {}, and was set aside",
            name.id.topic
        );
        [&parent, &directory.set_aside(), &directory.path]
            .into_iter()
            .try_for_each(|path| directory.sync(path))
    }

    /// Moves a log's folder to the trash. Returns the folder that it was in, for the caller to sync.
    pub fn discard(&mut self, id: PartitionId) -> Result<Option<(Arc<Directory>, PathBuf)>> {
        let Some(entry) = self.entries.get(&id) else { return Ok(None) };
        entry.user.upgrade().inspect(|user| user.revoke());
        let (directory, mut path) = (Arc::clone(self.directory(entry)), self.path(entry));
        if disk::exists(&path)? {
            directory.discard(&path)?;
        }
        let shelf = &mut self.shelves[entry.shelf];
        shelf.logs -= 1;
        shelf.is_stale |= entry.checkpoint.is_some();
        self.entries.remove(&id);
        path.pop();
        Ok(Some((directory, path)))
    }

    pub fn update(&mut self, checkpoint: Checkpoint) {
        // No entry at all says the same as a high watermark of 0.
        let new = Some(checkpoint).filter(|it| it.high_watermark > Offset(0));
        if let Some(entry) = self.entries.get_mut(&checkpoint.partition)
            && entry.checkpoint != new
        {
            entry.checkpoint = new;
            self.shelves[entry.shelf].is_stale = true;
        }
    }

    /// What a directory's checkpoint file should hold, if it holds something else. The caller
    /// writes it, or calls [`mark_stale`](Self::mark_stale).
    pub fn take_stale(&mut self, shelf: usize) -> Option<Vec<Checkpoint>> {
        let on_shelf = self.entries.values().filter(|entry| entry.shelf == shelf);
        std::mem::take(&mut self.shelves[shelf].is_stale)
            .then(|| on_shelf.filter_map(|entry| entry.checkpoint).collect())
    }

    pub fn mark_stale(&mut self, shelf: usize) {
        self.shelves[shelf].is_stale = true;
    }
}

/// The topic that a folder belongs to. Every snapshot repeats the id, and can restore its file.
fn identify(path: &Path) -> Result<Option<TopicId>> {
    if let Some(topic) = folder::read_topic_id(path)? {
        return Ok(Some(topic));
    }
    for name in disk::list(path)? {
        let file = path.join(name);
        if file.extension().is_some_and(|extension| extension == folder::SNAPSHOT)
            && let Some(Snapshot { topic, .. }) = Snapshot::read(&file)?
        {
            warn!(folder = %path.display(), "restored a lost topic id from a snapshot");
            folder::write_topic_id(path, topic)?;
            return Ok(Some(topic));
        }
    }
    Ok(None)
}

/// Whether a folder holds only empty files, as one does that was created just before a power cut.
fn is_blank(path: &Path) -> Result<bool> {
    for name in disk::list(path)? {
        let file = path.join(name);
        if !file.is_file() || disk::size_bytes(&file)? > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
