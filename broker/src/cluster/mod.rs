//! This broker's membership of its cluster: following the metadata store, heartbeats, calls to the
//! controller, and being the controller when its turn comes.

mod backoff;
mod call;
mod commit;
mod copy;
mod driver;
mod election;
mod error;
mod feed;
mod follower;
mod founding;
mod local;
mod membership;
mod monitor;
mod peer;
mod rebuild;
mod rpc;
mod store;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::head::{Candidacy, ControllerEpoch, Holder, Timing};
use klamm_metadata::member::{Phase, Report};
use klamm_metadata::{Command, Reply, Sequence, View};
use klamm_settings::{BrokerSettings, Endpoint};
use klamm_wire::{BrokerEpoch, ClusterId, VolumeId};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tracing::{error, info, warn};

use self::copy::VolumeCopy;
use self::driver::Inbox;
pub use self::error::ClusterError;
use self::feed::Feed;
use self::follower::Follower;
use self::founding::find_or_found;
pub use self::local::LocalReplicas;
use self::local::MetadataThread;
use self::store::{Store, StoredHead};
use crate::metrics::StoreMetrics;
use crate::security::Gate;

/// Each call to a remote controller has a connection of its own.
const MAX_CONCURRENT_CALLS: usize = 64;
/// How long a broker that leaves waits for its last commit as controller.
const VACATE_TIMEOUT: Duration = Duration::from_secs(2);

/// What a broker knows of itself before it joins.
#[derive(Clone, Debug)]
pub struct Identity {
    pub volume: VolumeId,
    /// The cluster that the volume is bound to.
    pub cluster_id: Option<ClusterId>,
    /// The epoch in the volume's clean-shutdown marker.
    pub clean_epoch: Option<BrokerEpoch>,
    /// As advertised, with the ports that were bound.
    pub endpoints: Vec<Endpoint>,
}

/// One broker's part in the cluster.
pub struct Cluster {
    settings: Arc<BrokerSettings>,
    /// Of the inter-broker listener.
    pub(crate) gate: Arc<Gate>,
    identity: Identity,
    me: Holder,
    timing: Timing,
    started: Instant,
    task: Mutex<Option<JoinHandle<()>>>,
    phase: watch::Sender<Phase>,
    failure: watch::Sender<Option<ClusterError>>,
    unregistered: Notify,

    feed: Feed,
    applied: watch::Sender<Option<Arc<View>>>,
    report: watch::Sender<Report>,
    disk_full: watch::Sender<bool>,
    epoch: watch::Sender<Option<BrokerEpoch>>,
    /// The commit that completed this broker's hand-off.
    handed_off_at: watch::Sender<Option<Sequence>>,

    candidacy: Mutex<Candidacy>,
    controller_died: Notify,
    /// Where heartbeats have found the controller, so that calls need no name lookup.
    controller_at: Mutex<Option<(ControllerEpoch, SocketAddr)>>,
    calls: Semaphore,
    /// The way to this broker's own controller, once it has been one.
    inbox: Mutex<Option<Inbox>>,
}

impl Cluster {
    pub(crate) fn new(
        settings: Arc<BrokerSettings>,
        gate: Arc<Gate>,
        identity: Identity,
    ) -> Arc<Cluster> {
        let listener = &settings.inter_broker_listener_name;
        let endpoint = identity.endpoints.iter().find(|endpoint| endpoint.listener == *listener);
        let address = endpoint.map(Endpoint::address).unwrap_or_default();
        let incarnation = fastrand::u64(..1 << 53);
        let timing = Timing::of(&settings);
        let candidacy = Candidacy::new(timing, ControllerEpoch::default(), Duration::ZERO);
        Arc::new(Cluster {
            me: Holder { id: settings.node_id, address, volume: identity.volume, incarnation },
            settings,
            gate,
            identity,
            timing,
            started: Instant::now(),
            task: Mutex::default(),
            phase: watch::Sender::new(Phase::Joining),
            failure: watch::Sender::default(),
            unregistered: Notify::new(),
            feed: Feed::default(),
            applied: watch::Sender::default(),
            report: watch::Sender::default(),
            disk_full: watch::Sender::default(),
            epoch: watch::Sender::default(),
            handed_off_at: watch::Sender::default(),
            candidacy: Mutex::new(candidacy),
            controller_died: Notify::new(),
            controller_at: Mutex::default(),
            calls: Semaphore::new(MAX_CONCURRENT_CALLS),
            inbox: Mutex::default(),
        })
    }

    /// Returns once this broker is registered and unfenced, and has applied a view that says so.
    /// Waits out an outage of the store. The listeners must be accepting already.
    pub(crate) async fn join(
        self: &Arc<Self>,
        local: Arc<dyn LocalReplicas>,
        metrics: StoreMetrics,
    ) -> Result<(), ClusterError> {
        let store = Store::open(&self.settings, metrics).await?;
        let thread = MetadataThread::spawn(local)?;
        let copy = thread.run(VolumeCopy::open).await??;
        let (cluster_id, founded) =
            find_or_found(&store, self.identity.cluster_id, &self.me).await?;
        let run = self.clone().run(store, thread, copy, cluster_id, founded);
        *self.task.lock() = Some(tokio::spawn(run));
        let is_in = |view: &View| view.image.broker(self.me.id).is_some_and(|me| !me.is_fenced());
        tokio::select! {
            biased;
            error = self.failed() => return Err(error),
            _ = wait_until(&self.applied, |view| view.clone().filter(|view| is_in(view))) => {}
        }
        self.advance(Phase::Serving);
        info!(cluster = %cluster_id, epoch = %self.broker_epoch().unwrap_or_default(), "joined the cluster");
        Ok(())
    }

    /// The newest view that [`LocalReplicas::apply`] has returned from.
    pub fn view(&self) -> Option<Arc<View>> {
        self.applied.borrow().clone()
    }

    pub fn broker_epoch(&self) -> Option<BrokerEpoch> {
        *self.epoch.borrow()
    }

    /// A change goes to the controller at once.
    pub fn set_disk_full(&self, is_full: bool) {
        self.disk_full.send_if_modified(|known| std::mem::replace(known, is_full) != is_full);
    }

    pub fn is_controller(&self) -> bool {
        self.inbox.lock().as_ref().is_some_and(Inbox::is_open)
    }

    /// Passes on the controller's role and has leaderships moved. Returns when [`Cluster::view`]
    /// shows it, which is never while the store is away: the caller sets the limit.
    pub async fn hand_off(&self) {
        self.advance(Phase::HandingOff);
        if self.broker_epoch().is_none() {
            return;
        }
        let handed_off = async {
            self.applied_through(wait_until(&self.handed_off_at, |at| *at).await).await;
        };
        tokio::select! {
            () = handed_off => {}
            () = self.reached(Phase::Left) => {}
        }
    }

    /// Has this broker fenced, stops heartbeats, and gives up the controller's role and the Lease.
    /// Gives up on each after a few seconds.
    pub async fn leave(&self) {
        self.advance(Phase::Leaving);
        if let Some(epoch) = self.broker_epoch() {
            let command = Command::Leave { id: self.me.id, epoch };
            match self.call(command, self.timing.session_timeout).await {
                Ok(Reply::Refused(cause)) | Err(cause) => {
                    warn!(%cause, "leaving without the controller's answer");
                }
                Ok(_) => info!("left the cluster"),
            }
        }
        self.advance(Phase::Left);
        let task = self.task.lock().take();
        if let Some(mut task) = task
            && timeout(VACATE_TIMEOUT, &mut task).await.is_err()
        {
            task.abort();
        }
    }

    /// Resolves if this broker must stop.
    pub async fn failed(&self) -> ClusterError {
        wait_until(&self.failure, Option::clone).await
    }

    /// Resolves if an administrator takes this broker out of the cluster.
    pub async fn unregistered(&self) {
        self.unregistered.notified().await;
    }

    async fn run(
        self: Arc<Self>,
        store: Store,
        thread: MetadataThread,
        copy: VolumeCopy,
        cluster_id: ClusterId,
        founded: Option<StoredHead>,
    ) {
        let mut follower = Follower::new(&self, &store, cluster_id, copy);
        let member = async {
            thread.bind_cluster(cluster_id).await?;
            tokio::select! {
                error = membership::attend(&self) => Err(error),
                error = local::apply_views(&self, &thread) => Err(error),
                () = election::stand(&self, &store, founded) => Ok(()),
            }
        };
        let failure = tokio::select! {
            result = member => result.err(),
            error = follower.follow() => match error {
                // A restart would fare no better, so a running broker stays up.
                ClusterError::Head(_) if self.phase() > Phase::Joining => {
                    error!(%error, "no longer following the metadata store: serving as last told");
                    None
                }
                error => Some(error),
            },
        };
        self.failure.send_replace(failure);
        self.advance(Phase::Left);
        thread.finish().await;
    }

    /// The monotonic clock that the I/O-free rules are given.
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    fn advance(&self, to: Phase) {
        self.phase.send_modify(|phase| *phase = to.max(*phase));
    }

    async fn reached(&self, phase: Phase) {
        wait_until(&self.phase, |now| (*now >= phase).then_some(())).await;
    }

    async fn applied_through(&self, sequence: Sequence) {
        let shows = |view: &Option<Arc<View>>| (view.as_ref()?.sequence >= sequence).then_some(());
        wait_until(&self.applied, shows).await;
    }
}

/// The first thing that `pick` finds in the channel's value, now or after a change.
async fn wait_until<T, U>(channel: &watch::Sender<T>, mut pick: impl FnMut(&T) -> Option<U>) -> U {
    let mut receiver = channel.subscribe();
    loop {
        if let Some(found) = pick(&receiver.borrow_and_update()) {
            return found;
        }
        // The sender is borrowed, so the channel cannot close.
        let _ = receiver.changed().await;
    }
}
