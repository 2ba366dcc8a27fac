//! What the cluster needs of a metadata store, and the limits that hold for every call to one.

mod directory;
mod kubernetes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use klamm_metadata::head::{Chunk, ChunkName, Head, HeadError};
use klamm_settings::{BrokerSettings, StoreLocation};
use klamm_wire::BrokerId;
use parking_lot::Mutex;
use tracing::{info, warn};

use self::directory::DirectoryStore;
use self::kubernetes::KubernetesStore;
use super::ClusterError;
use crate::metrics::StoreMetrics;

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const CONCURRENT_CHUNK_READS: usize = 4;

/// One state of the stored head, in the store's own terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// Changes if the head is deleted and made again.
    pub identity: String,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredHead {
    pub head: Head,
    pub version: Version,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Worth trying again. A write may have happened, or may yet.
    #[error("{0}")]
    Away(String),
    #[error(transparent)]
    Unusable(#[from] HeadError),
}

pub type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Storage with compare-and-swap. Reads see every write that has returned, and only durable ones.
pub trait Backend: Send + Sync {
    fn read_head(&self) -> Answer<'_, Option<StoredHead>>;
    /// Writes `head` if the stored one is `expected` (`None`: absent). `None` if it is not.
    fn swap_head<'a>(
        &'a self,
        expected: Option<&'a Version>,
        head: &'a Head,
    ) -> Answer<'a, Option<Version>>;
    /// Yields when the head may have changed, with the head if that is at hand. Events may be
    /// late or missing.
    fn watch_head(&self) -> BoxStream<'static, Option<StoredHead>>;

    fn read_chunk(&self, name: ChunkName) -> Answer<'_, Option<Chunk>>;
    /// Succeeds if the chunk exists already: a name has only ever one content.
    fn write_chunk<'a>(&'a self, name: ChunkName, chunk: &'a Chunk) -> Answer<'a, ()>;
    fn list_chunks(&self) -> Answer<'_, Vec<ChunkName>>;
    fn delete_chunk(&self, name: ChunkName) -> Answer<'_, ()>;

    /// Something that changes with each renewal of the Lease.
    fn read_lease(&self) -> Answer<'_, Option<String>>;
    fn renew_lease(&self, holder: BrokerId, duration: Duration) -> Answer<'_, ()>;
    /// Does nothing if the Lease has passed to another.
    fn release_lease(&self, holder: BrokerId) -> Answer<'_, ()>;
}

/// A backend whose calls time out, and whose outages are logged once each.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    /// The kind of call that failed last, during an outage.
    failing: Arc<Mutex<Option<Access>>>,
    metrics: StoreMetrics,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read,
    Write,
}

impl Store {
    pub async fn open(
        settings: &BrokerSettings,
        metrics: StoreMetrics,
    ) -> Result<Store, ClusterError> {
        let backend: Arc<dyn Backend> = match &settings.metadata_store {
            StoreLocation::Kubernetes => {
                Arc::new(KubernetesStore::open(&settings.metadata_kubernetes_cluster).await?)
            }
            StoreLocation::Dir(path) => Arc::new(DirectoryStore::open(path.clone()).await?),
            StoreLocation::Embedded => {
                let log_dir = settings.log_dirs.first();
                let log_dir = log_dir.ok_or(ClusterError::Open("log.dirs is empty".into()))?;
                Arc::new(DirectoryStore::open(log_dir.join("metadata")).await?)
            }
        };
        Ok(Store { backend, failing: Arc::default(), metrics })
    }

    pub async fn read_head(&self) -> Result<Option<StoredHead>, StoreError> {
        self.tracked(Access::Read, "read_head", self.backend.read_head()).await
    }

    /// For those to whom a missing head is an outage, which a rebuild ends.
    pub async fn reread_head(&self) -> Result<StoredHead, StoreError> {
        let gone = || StoreError::Away("the metadata head has been deleted".into());
        let read = async { self.backend.read_head().await?.ok_or_else(gone) };
        self.tracked(Access::Read, "read_head", Box::pin(read)).await
    }

    pub async fn swap_head(
        &self,
        expected: Option<&Version>,
        head: &Head,
    ) -> Result<Option<Version>, StoreError> {
        self.tracked(Access::Write, "swap_head", self.backend.swap_head(expected, head)).await
    }

    pub fn watch_head(&self) -> BoxStream<'static, Option<StoredHead>> {
        self.backend.watch_head()
    }

    /// Those of the chunks that exist.
    pub async fn read_chunks(
        &self,
        names: &BTreeSet<ChunkName>,
    ) -> Result<BTreeMap<ChunkName, Chunk>, StoreError> {
        let read = |name| async move {
            let chunk =
                self.tracked(Access::Read, "read_chunk", self.backend.read_chunk(name)).await?;
            Ok::<_, StoreError>(chunk.map(|chunk| (name, chunk)))
        };
        let reads = stream::iter(names.clone()).map(read).buffer_unordered(CONCURRENT_CHUNK_READS);
        Ok(reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub async fn write_chunk(&self, name: ChunkName, chunk: &Chunk) -> Result<(), StoreError> {
        self.tracked(Access::Write, "write_chunk", self.backend.write_chunk(name, chunk)).await
    }

    /// Deletes the chunks that `committed`, a head of this broker's own, has left behind.
    pub async fn collect_garbage(&self, committed: &Head) -> Result<(), StoreError> {
        for name in
            committed.garbage(self.bounded("list_chunks", self.backend.list_chunks()).await?)
        {
            self.bounded("delete_chunk", self.backend.delete_chunk(name)).await?;
        }
        Ok(())
    }

    pub async fn read_lease(&self) -> Result<Option<String>, StoreError> {
        self.bounded("read_lease", self.backend.read_lease()).await
    }

    pub async fn renew_lease(
        &self,
        holder: BrokerId,
        duration: Duration,
    ) -> Result<(), StoreError> {
        self.bounded("renew_lease", self.backend.renew_lease(holder, duration)).await
    }

    pub async fn release_lease(&self, holder: BrokerId) -> Result<(), StoreError> {
        self.bounded("release_lease", self.backend.release_lease(holder)).await
    }

    /// Ends an outage on the evidence that some broker has written the head.
    pub fn saw_write(&self) {
        self.works(Access::Write);
    }

    async fn tracked<T>(
        &self,
        access: Access,
        operation: &str,
        call: Answer<'_, T>,
    ) -> Result<T, StoreError> {
        let result = self.bounded(operation, call).await;
        if let Err(StoreError::Away(cause)) = &result {
            if self.failing.lock().replace(access).is_none() {
                warn!(
                    cause,
                    "the metadata store is away: elections, ISR changes, topic changes and broker \
                     starts wait for it"
                );
            }
        } else {
            self.works(access);
        }
        result
    }

    /// A full store still reads, so a read does not clear a failed write.
    fn works(&self, access: Access) {
        if self.failing.lock().take_if(|failed| *failed <= access).is_some() {
            info!("the metadata store is back");
        }
    }

    async fn bounded<T>(&self, operation: &str, call: Answer<'_, T>) -> Result<T, StoreError> {
        let start = Instant::now();
        let result = tokio::time::timeout(CALL_TIMEOUT, call).await;
        let result = result
            .unwrap_or_else(|_| Err(StoreError::Away(format!("no answer in {CALL_TIMEOUT:?}"))));
        let is_away = matches!(result, Err(StoreError::Away(_)));
        self.metrics.record(operation, start.elapsed(), is_away);
        result
    }
}
