//! The state that all of a broker's threads share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use klamm_log::Volume;
use klamm_settings::BrokerSettings;
use klamm_wire::ProducerId;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use crate::api::FetchSessions;
use crate::cluster::Cluster;
use crate::groups::{Backlogs, Groups};
use crate::limits::Limits;
use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::network::RequestChannel;
use crate::purgatory::Purgatory;
use crate::replication::{Hosted, Proposals, Refusals, Replicas, Throttle};
use crate::security::Meters;
use crate::transactions::Transactions;

pub struct Broker {
    /// As they were at the start. [`Hosted::settings`] has the live ones.
    pub settings: Arc<BrokerSettings>,
    pub cluster: Arc<Cluster>,
    pub replicas: Replicas,
    pub meters: Meters,
    pub refusals: Refusals,
    /// Under `leader.replication.throttled.rate`.
    pub outbound: Throttle,
    pub consumer_sessions: FetchSessions,
    /// Apart, so that consumers cannot crowd them out.
    pub follower_sessions: FetchSessions,
    pub groups: Groups,
    pub backlogs: Backlogs,
    pub transactions: Transactions,
    pub channel: RequestChannel,
    pub memory: Arc<Memory>,
    pub purgatory: Purgatory,
    pub metrics: Arc<Metrics>,
    /// The main thread's event loop, which talks to the controller. Nothing may block it.
    pub runtime: Handle,
    joined: SetOnce<()>,
    phase: Mutex<Phase>,
    producers: AtomicU64,
}

/// A broker's life, which runs one way. Falling out of an ISR later does not make it unready:
/// that would take it from clients while it may still lead other partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Joining,
    /// Serving, but not yet back in all of its ISRs.
    CatchingUp,
    Ready,
    Stopping,
}

impl Broker {
    /// Call it within the main thread's runtime.
    pub fn new(
        settings: Arc<BrokerSettings>,
        cluster: Arc<Cluster>,
        volume: Volume,
        transactions: Transactions,
        metrics: Arc<Metrics>,
        limits: &Limits,
    ) -> (Arc<Self>, Proposals) {
        let (replicas, proposals) =
            Replicas::new(settings.clone(), metrics.clone(), cluster.gate.clone(), volume);
        let channel =
            RequestChannel::new(settings.queued_max_requests, settings.queued_max_request_bytes);
        let sessions = || FetchSessions::new(settings.fetch_session_slots, limits.pool_bytes);
        let (consumer_sessions, follower_sessions) = (sessions(), sessions());
        let broker = Self {
            meters: Meters::new(&settings),
            settings,
            cluster,
            replicas,
            refusals: Refusals::default(),
            outbound: Throttle::default(),
            consumer_sessions,
            follower_sessions,
            groups: Groups::default(),
            backlogs: Backlogs::new(Handle::current()),
            transactions,
            channel,
            memory: Arc::new(Memory::new(limits)),
            purgatory: Purgatory::default(),
            metrics,
            runtime: Handle::current(),
            joined: SetOnce::new(),
            phase: Mutex::new(Phase::Joining),
            producers: AtomicU64::new(0),
        };
        (Arc::new(broker), proposals)
    }

    /// The newest metadata, and the replicas here. Only for use once [`Self::joined`].
    pub fn hosted(&self) -> Arc<Hosted> {
        self.replicas.hosted().expect("requests wait until the broker has joined")
    }

    /// Waits until the broker knows the cluster, and may answer clients.
    pub async fn joined(&self) {
        self.joined.wait().await;
    }

    pub fn start_serving(&self) {
        *self.phase.lock() = Phase::CatchingUp;
        _ = self.joined.set(());
    }

    pub fn start_stopping(&self) {
        *self.phase.lock() = Phase::Stopping;
    }

    pub fn phase(&self) -> Phase {
        let mut phase = self.phase.lock();
        if *phase == Phase::CatchingUp && self.hosted().image().is_in_sync(self.settings.node_id) {
            *phase = Phase::Ready;
        }
        *phase
    }

    /// No two registrations share an epoch, so ids that start with it need no coordination.
    pub fn new_producer_id(&self) -> Option<ProducerId> {
        let epoch = self.cluster.broker_epoch()?;
        let counter = u32::try_from(self.producers.fetch_add(1, Ordering::Relaxed)).ok()?;
        Some(ProducerId(epoch.0 << 32 | i64::from(counter)))
    }
}
