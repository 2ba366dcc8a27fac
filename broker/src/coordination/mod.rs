//! Runs a state machine on each partition of an internal topic that this broker leads: loads it,
//! appends its records, and holds its responses until those are committed. It knows nothing of
//! what the machine is for.

mod append;
mod catalog;
mod loader;
mod shard;

use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::{Cluster, Effects, StateMachine};
use klamm_settings::BrokerSettings;
use klamm_wire::ErrorCode;
use parking_lot::RwLock;

pub use self::catalog::Catalog;
use self::loader::Loader;
pub use self::shard::{Shard, Turn};
use crate::broker::Broker;
use crate::memory::{Budget, Memory};
use crate::purgatory::Wakeups;
use crate::replication::TopicKey;

/// Work outside a machine that its records call for.
pub type Errand<M> = Box<dyn FnOnce(&Arc<Shard<M>>, &mut Wakeups) + Send>;

/// What the runtime needs to know of a state machine, beyond the machine itself.
pub trait Coordinator: StateMachine<Response: Send> + Send + 'static {
    const TOPIC: &str;

    /// The partition that holds `key`, of so many.
    fn partition_for(key: &str, partitions: usize) -> Option<usize>;

    fn empty(broker: &Arc<Broker>) -> Self;

    /// How long a response may wait for the commit.
    fn commit_timeout(settings: &BrokerSettings) -> Duration;

    fn budget(memory: &Memory) -> &Budget;

    fn memory_bytes(&self) -> usize;

    /// Called after loading and after each change of the metadata, until it returns `None`.
    fn follow_metadata(&mut self, _: &dyn Cluster) -> Option<Effects<Self>> {
        None
    }

    /// Called after loading and after each step. The errand runs once everything appended so far
    /// is committed, and never if the epoch ends first.
    fn take_errand(&mut self) -> Option<Errand<Self>> {
        None
    }
}

pub struct Runtime<M: Coordinator> {
    /// By partition index; `None` where another broker leads. Held only to copy a reference out.
    shards: RwLock<Vec<Option<Arc<Shard<M>>>>>,
    loader: Arc<Loader<M>>,
}

impl<M: Coordinator> Default for Runtime<M> {
    fn default() -> Self {
        Self { shards: RwLock::default(), loader: Arc::new(Loader::new()) }
    }
}

impl<M: Coordinator> Runtime<M> {
    /// The loader's thread.
    pub fn run_loader(&self) -> ! {
        self.loader.run()
    }

    /// Follows the leaderships that the replicas have just taken on. One thread calls it.
    pub fn apply(&self, broker: &Arc<Broker>, wakeups: &mut Wakeups) {
        let Some(hosted) = broker.replicas.hosted() else { return };
        let old = self.shards.read().clone();
        let partitions = hosted.metadata(TopicKey::Name(M::TOPIC)).into_iter();
        let shards = partitions.flat_map(|topic| topic.partitions_by_id()).map(|(id, metadata)| {
            let leads = metadata.leader == Some(broker.settings.node_id);
            let (partition, epoch) =
                (hosted.partition(id).filter(|_| leads)?, metadata.leader_epoch);
            // In any other epoch, another leader may have written to the log.
            let kept = old.get(id.index as usize).and_then(Option::as_ref);
            let kept = kept.filter(|shard| shard.is_on(partition, epoch)).cloned();
            Some(kept.unwrap_or_else(|| {
                let shard = Shard::new(broker.clone(), partition.clone(), epoch);
                self.loader.load(shard.clone());
                shard
            }))
        });
        let shards: Vec<_> = shards.collect();
        self.shards.write().clone_from(&shards);

        for (index, shard) in old.iter().enumerate() {
            let Some(shard) = shard else { continue };
            match shards.get(index) {
                Some(Some(current)) if Arc::ptr_eq(shard, current) => {
                    shard.follow_metadata(wakeups)
                }
                _ => shard.unload(wakeups),
            }
        }
    }

    /// Gives a request to the machine that holds `key`. `done` gets its response, which may come
    /// from a later step, once all that the response rests on is committed.
    pub fn write(
        &self,
        key: &str,
        wakeups: &mut Wakeups,
        step: impl FnOnce(&mut M, Turn) -> Effects<M>,
        done: impl FnOnce(Result<M::Response, ErrorCode>) + Send + 'static,
    ) {
        self.write_then(key, wakeups, step, |outcome, _| done(outcome));
    }

    /// The same for a caller that has more to do than to send the response.
    pub fn write_then(
        &self,
        key: &str,
        wakeups: &mut Wakeups,
        step: impl FnOnce(&mut M, Turn) -> Effects<M>,
        done: impl FnOnce(Result<M::Response, ErrorCode>, &mut Wakeups) + Send + 'static,
    ) {
        match self.shard_for(key) {
            Ok(shard) => shard.write(step, Box::new(done), wakeups),
            Err(code) => wakeups.push(move |wakeups| done(Err(code), wakeups)),
        }
    }

    /// The machine of the partition with that index, if this broker leads it.
    pub fn shard(&self, index: i32) -> Option<Arc<Shard<M>>> {
        self.shards.read().get(usize::try_from(index).ok()?)?.clone()
    }

    /// Of the partitions led here.
    pub fn shards(&self) -> Vec<Arc<Shard<M>>> {
        self.shards.read().iter().flatten().cloned().collect()
    }

    /// Looks at the machine that holds `key`. It may be ahead of what is committed.
    pub fn read<T>(&self, key: &str, look: impl FnOnce(&M) -> T) -> Result<T, ErrorCode> {
        self.shard_for(key)?.read(look)
    }

    /// Looks at the machine of each partition led here. The errors are of those still loading.
    pub fn read_all<T>(&self, mut look: impl FnMut(&M) -> T) -> Vec<Result<T, ErrorCode>> {
        let outcomes = self.shards().into_iter().map(|shard| shard.read(&mut look));
        outcomes.filter(|outcome| !matches!(outcome, Err(ErrorCode::NOT_COORDINATOR))).collect()
    }

    pub fn shard_for(&self, key: &str) -> Result<Arc<Shard<M>>, ErrorCode> {
        let shards = self.shards.read();
        let index =
            M::partition_for(key, shards.len()).ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
        shards.get(index).cloned().flatten().ok_or(ErrorCode::NOT_COORDINATOR)
    }
}
