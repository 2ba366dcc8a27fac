//! All of a broker's `log.dirs`, taken as one volume.

mod catalog;
mod checkpoint;
mod directory;
mod identity;
mod metadata_copy;
mod reserve;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use klamm_wire::{BrokerEpoch, BrokerId, ClusterId, PartitionId, TopicId, VolumeId};
use parking_lot::Mutex;
use tracing::warn;

use catalog::Catalog;
pub use checkpoint::Checkpoint;
pub(crate) use directory::Directory;
use identity::Identity;
pub use metadata_copy::MetadataCopy;

use crate::disk::Space;
use crate::error::{Context, LogError, Result};
use crate::file_cache::FileCache;
use crate::{Log, LogConfig, LogName, disk};

/// A broker's directories, locked until this and every [`Log`] from it are dropped.
pub struct Volume {
    /// At least one.
    directories: Vec<Arc<Directory>>,
    identity: Mutex<Identity>,
    clean_epoch: Option<BrokerEpoch>,
    catalog: Mutex<Catalog>,
    /// Keeps checkpoints in order without holding the catalog while they are written.
    checkpointing: Mutex<()>,
}

/// What one of the directories holds.
#[derive(Debug)]
pub struct DirectoryUsage {
    pub path: PathBuf,
    /// `None` on a file system that states no size.
    pub space: Result<Option<Space>>,
    pub logs: Vec<LogName>,
}

impl Volume {
    /// Locks the directories, creating those that are missing, and finds the logs in them.
    /// Logs keep at most `max_open_files` segments open, with those that readers hold.
    pub fn open(dirs: &[PathBuf], node: BrokerId, max_open_files: usize) -> Result<Self> {
        if dirs.is_empty() {
            return Err(io::Error::other("no directory is given"))
                .context("open", Path::new("log.dirs"));
        }
        for dir in dirs {
            if disk::exists(&dir.join("meta.properties"))? {
                return Err(LogError::KafkaData(dir.clone()));
            }
        }
        let files = FileCache::new(max_open_files);
        let directories = dirs
            .iter()
            .map(|dir| Directory::lock(dir, Arc::clone(&files)).map(Arc::new))
            .collect::<Result<Vec<_>>>()?;
        let identity = Identity::establish(&directories, node)?;
        let (catalog, is_complete) = Catalog::scan(&directories)?;

        let mut markers = Vec::new();
        for directory in &directories {
            directory.create_trash()?;
            markers.push(identity::take_clean_marker(directory, identity.volume)?);
        }
        // A directory restored from a snapshot carries an older marker, or none.
        let mut clean_epoch = markers.into_iter().reduce(|a, b| a.filter(|_| a == b)).flatten();
        if !is_complete && clean_epoch.take().is_some() {
            warn!(
                "a partition's folder vanished while the broker was down; starting as if crashed"
            );
        }
        if let Some(folder) = clean_epoch.and_then(|_| catalog.find_altered()) {
            warn!(
                folder = %folder.display(),
                "a log has changed while the broker was down; starting as if crashed"
            );
            clean_epoch = None;
        }
        Ok(Self {
            directories,
            identity: Mutex::new(identity),
            clean_epoch,
            catalog: Mutex::new(catalog),
            checkpointing: Mutex::new(()),
        })
    }

    pub fn id(&self) -> VolumeId {
        self.identity.lock().volume
    }

    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.identity.lock().cluster
    }

    /// Durably ties the volume to a cluster. Refuses if it belongs to another.
    pub fn bind_cluster(&self, id: ClusterId) -> Result<()> {
        let mut identity = self.identity.lock();
        match identity.cluster {
            Some(found) if found == id => Ok(()),
            Some(found) => {
                let path = self.directories[0].path.clone();
                Err(LogError::OtherCluster { path, found, expected: id })
            }
            None => {
                identity.cluster = Some(id);
                identity.write(&self.directories).inspect_err(|_| identity.cluster = None)
            }
        }
    }

    /// The broker epoch at which the volume was last closed, if it was closed cleanly.
    pub fn clean_epoch(&self) -> Option<BrokerEpoch> {
        self.clean_epoch
    }

    /// Opens and recovers a log, or creates it in the directory with the fewest. A folder of the
    /// same name and another topic id is set aside. Logs may be opened from many threads at once.
    pub fn open_log(&self, name: &LogName, config: LogConfig) -> Result<Log> {
        let (folder, checkpoint) = self.catalog.lock().claim(name)?;
        Log::open(&folder, config, checkpoint)
    }

    /// Durably moves all of a topic's folders to the trash, whether or not they were opened.
    pub fn delete_topic(&self, topic: TopicId) -> Result<()> {
        let partitions = self.catalog.lock().partitions_of(topic);
        self.delete_logs(&partitions)
    }

    /// The same for these logs, of which any may be gone already.
    pub fn delete_logs(&self, partitions: &[PartitionId]) -> Result<()> {
        let mut parents = BTreeMap::new();
        let discarded = partitions.iter().try_for_each(|&id| {
            let left = self.catalog.lock().discard(id)?;
            parents.extend(left.map(|(directory, parent)| (parent, directory)));
            Ok(())
        });
        parents.iter().try_for_each(|(parent, directory)| directory.sync(parent)).and(discarded)
    }

    /// Unlinks deleted logs and expired segments, which can take long.
    pub fn purge_deleted(&self) -> Result<()> {
        self.directories.iter().try_for_each(|directory| directory.empty_trash())
    }

    /// Stores high watermarks. Logs that are not given keep theirs, and a directory in which
    /// nothing changed is not written.
    pub fn checkpoint(&self, logs: impl IntoIterator<Item = Checkpoint>) -> Result<()> {
        let _one_at_a_time = self.checkpointing.lock();
        // The iterator may take partitions' locks, so the catalog's is not held across it.
        logs.into_iter().for_each(|log| self.catalog.lock().update(log));
        for (shelf, directory) in self.directories.iter().enumerate() {
            let Some(entries) = self.catalog.lock().take_stale(shelf) else { continue };
            checkpoint::write(directory, &entries)
                .inspect_err(|_| self.catalog.lock().mark_stale(shelf))?;
        }
        Ok(())
    }

    /// The copy, and its latest head. Call it once.
    pub fn open_metadata_copy(&self) -> Result<(MetadataCopy, Option<Vec<u8>>)> {
        MetadataCopy::open(&self.directories)
    }

    /// Looks at the disks' free space. Logs on a full one refuse records until a later call.
    pub fn review_room(&self) -> Result<()> {
        self.directories.iter().try_for_each(|directory| directory.reserve.review())
    }

    /// In the order of `log.dirs`.
    pub fn usage(&self) -> Vec<DirectoryUsage> {
        let usage = self.spaces().enumerate().map(|(shelf, (path, space))| DirectoryUsage {
            path: path.to_owned(),
            space,
            logs: self.catalog.lock().names_on(shelf),
        });
        usage.collect()
    }

    /// The same without the logs.
    pub fn spaces(&self) -> impl Iterator<Item = (&Path, Result<Option<Space>>)> {
        let directories = self.directories.iter();
        directories.map(|it| (&*it.path, it.check_healthy().and_then(|()| it.reserve.space())))
    }

    pub fn is_full(&self) -> bool {
        self.directories.iter().any(|directory| directory.reserve.is_full())
    }

    /// Fails for good once a sync or a truncation has failed. Only recovery can go on from there.
    pub fn check_healthy(&self) -> Result<()> {
        self.directories.iter().try_for_each(|directory| directory.check_healthy())
    }

    /// Records that nothing was lost. Call it after every log's final flush and a last checkpoint.
    /// Refuses if a sync has failed since the volume was opened.
    pub fn mark_clean(&self, epoch: BrokerEpoch) -> Result<()> {
        self.check_healthy()?;
        let volume = self.id();
        self.directories.iter().try_for_each(|it| identity::write_clean_marker(it, volume, epoch))
    }
}

impl fmt::Debug for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.directories.iter().map(|directory| &directory.path)).finish()
    }
}
