//! Hands views to this broker's replicas on a thread that may block, and gathers what the
//! controller is waiting to hear about them.

use std::error::Error;
use std::sync::Arc;

use klamm_log::{LogError, MetadataCopy};
use klamm_metadata::View;
use klamm_metadata::member::{Holdings, Report};
use klamm_wire::{BrokerEpoch, ClusterId};
use tokio::sync::{mpsc, oneshot};

use super::{Cluster, ClusterError};

/// The replicas on this broker. Every call comes from the one thread named `metadata`, and may
/// block: heartbeats go on meanwhile.
pub trait LocalReplicas: Holdings + Send + Sync {
    /// Called before the broker registers.
    fn bind_cluster(&self, id: ClusterId) -> Result<(), Box<dyn Error + Send + Sync>>;
    /// Gets only views that hold the registration `epoch`, in order, though some may be skipped
    /// and one that left work undone comes again.
    /// On return the view's deletions and removals are done, unless [`Holdings`] says otherwise.
    fn apply(&self, view: &Arc<View>, epoch: BrokerEpoch);
    /// Called once, before the store is read. Also returns the copy's latest head.
    fn open_metadata_copy(&self) -> Result<(MetadataCopy, Option<Vec<u8>>), LogError>;
}

type Job = Box<dyn FnOnce(&dyn LocalReplicas) + Send>;

pub struct MetadataThread {
    jobs: mpsc::Sender<Job>,
}

impl MetadataThread {
    pub fn spawn(local: Arc<dyn LocalReplicas>) -> Result<Self, ClusterError> {
        let (jobs, mut queue) = mpsc::channel::<Job>(1);
        let work = move || {
            while let Some(job) = queue.blocking_recv() {
                job(&*local);
            }
        };
        let spawned = std::thread::Builder::new().name("metadata".into()).spawn(work);
        spawned.map_err(|error| ClusterError::Thread(error.to_string()))?;
        Ok(Self { jobs })
    }

    pub async fn bind_cluster(&self, id: ClusterId) -> Result<(), ClusterError> {
        let bound = self.run(move |local| local.bind_cluster(id)).await?;
        bound.map_err(|error| ClusterError::Bind(error.to_string()))
    }

    /// Waits for a call that is under way, and lets the thread end.
    pub async fn finish(self) {
        let _ = self.run(|_| ()).await;
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn LocalReplicas) -> T + Send + 'static,
    ) -> Result<T, ClusterError> {
        let (done, result) = oneshot::channel();
        // If the thread is gone, `done` is dropped with the job.
        let _ = self.jobs.send(Box::new(move |local| drop(done.send(job(local))))).await;
        result.await.map_err(|_| ClusterError::Thread("it panicked".into()))
    }
}

/// Applies the newest view whenever there is one, for as long as the thread lives.
pub async fn apply_views(cluster: &Cluster, thread: &MetadataThread) -> ClusterError {
    let mut views = cluster.feed.followed.subscribe();
    let mut epochs = cluster.epoch.subscribe();
    loop {
        if let Err(error) = apply_latest(cluster, thread).await {
            return error;
        }
        let incomplete = cluster.report.borrow().incomplete;
        tokio::select! {
            _ = views.changed() => {}
            _ = epochs.changed() => {}
            () = tokio::time::sleep(cluster.timing.heartbeat_interval), if incomplete => {}
        }
    }
}

async fn apply_latest(cluster: &Cluster, thread: &MetadataThread) -> Result<(), ClusterError> {
    let (Some(followed), Some(epoch)) = (cluster.feed.latest(), cluster.broker_epoch()) else {
        return Ok(());
    };
    let (view, me) = (followed.view.clone(), cluster.me.id);
    // Under any other registration, what the view says of this id is meant for another process.
    if view.image.broker(me).is_none_or(|broker| broker.epoch != epoch) {
        return Ok(());
    }
    let incomplete = cluster.report.borrow().incomplete;
    if incomplete || cluster.view().is_none_or(|applied| applied.sequence < view.sequence) {
        let next = view.clone();
        thread.run(move |local| local.apply(&next, epoch)).await?;
        cluster.applied.send_replace(Some(view.clone()));
    }
    let report = thread.run(move |local| Report::gather(local, &view.image, me, epoch)).await?;
    if *cluster.report.borrow() != report {
        cluster.report.send_replace(report);
    }
    Ok(())
}
