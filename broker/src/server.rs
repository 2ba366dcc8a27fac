//! Starts a broker, and stops it in good order.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::{LogError, Volume};
use klamm_settings::{BrokerSettings, Endpoint};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tracing::{info, warn};

use crate::broker::Broker;
use crate::cluster::{Cluster, ClusterError, Identity};
use crate::limits::Limits;
use crate::member::Member;
use crate::metrics::Metrics;
use crate::network::Listener;
use crate::security::{Gate, GateError};
use crate::transactions::Transactions;
use crate::{groups, http, network, replication, transactions};

/// Leaves time for the flush within the 30 s that process supervisors commonly allow.
const HAND_OFF_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {address} ({setting}): {source}")]
    Listen { setting: &'static str, address: String, source: io::Error },
    #[error("cannot secure the listener {listener}: {source}")]
    Gate { listener: String, source: GateError },
    #[error("cannot start the broker's threads: {0}")]
    Threads(#[from] io::Error),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

/// Runs a broker until SIGTERM or SIGINT, or until it is unregistered. Its threads live on until
/// the process exits.
pub async fn run(settings: BrokerSettings) -> Result<(), ServerError> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop_signal = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let member = start(Arc::new(settings)).await?;
    let broker = member.broker.clone();
    let outcome = tokio::select! {
        failure = serve(member) => Err(failure),
        () = stop_signal() => Ok(()),
        () = broker.cluster.unregistered() => Ok(()),
    };

    info!("stopping");
    broker.start_stopping();
    if outcome.is_ok() && broker.settings.controlled_shutdown_enable {
        tokio::select! {
            handed_off = timeout(HAND_OFF_TIMEOUT, broker.cluster.hand_off()) => {
                if handed_off.is_err() {
                    warn!("no controller moved this broker's leaderships; stopping without");
                }
            }
            () = stop_signal() => warn!("signalled again; stopping without a hand-off"),
        }
    }
    broker.cluster.leave().await;
    close_volume(&broker)?;
    info!("stopped");
    Ok(outcome?)
}

async fn start(settings: Arc<BrokerSettings>) -> Result<Member, ServerError> {
    let limits = Limits::of_process(&settings);
    let volume = Volume::open(&settings.log_dirs, settings.node_id, limits.open_log_files)?;
    volume.review_room()?;
    let metrics = Arc::new(Metrics::new());
    let (listeners, endpoints) = bind(&settings, &metrics)?;
    let between_brokers =
        listeners.iter().find(|it| *it.name == settings.inter_broker_listener_name);
    let gate = between_brokers.expect("the settings name one of the listeners").gate.clone();
    let address = &settings.http_listener;
    let http_socket = TcpListener::bind(address).await.map_err(|source| ServerError::Listen {
        setting: "http.listener",
        address: address.clone(),
        source,
    })?;
    info!(address = %http_socket.local_addr()?, "serving /metrics, /healthz and /readyz");

    let identity = Identity {
        volume: volume.id(),
        cluster_id: volume.cluster_id(),
        clean_epoch: volume.clean_epoch(),
        endpoints,
    };
    let cluster = Cluster::new(settings.clone(), gate, identity);
    cluster.set_disk_full(volume.is_full());
    let (broker, proposals) =
        Broker::new(settings, cluster, volume, Transactions::new()?, metrics, &limits);
    let pools = network::start(&broker, listeners, limits.connections)?;
    replication::start(&broker, proposals)?;
    groups::start(&broker)?;
    transactions::start(&broker)?;
    tokio::spawn(http::serve(http_socket, broker.clone()));
    Ok(Member { broker, pools, live_listeners: Default::default() })
}

/// Returns the listeners, and the endpoints to advertise for them.
fn bind(
    settings: &BrokerSettings,
    metrics: &Metrics,
) -> Result<(Vec<Listener>, Vec<Endpoint>), ServerError> {
    let mut advertised = settings.advertised_listeners.clone();
    let mut listeners = Vec::new();
    for endpoint in &settings.listeners {
        let gate = Gate::open(&endpoint.listener, settings, metrics)
            .map_err(|source| ServerError::Gate { listener: endpoint.listener.clone(), source })?;
        let listener = Listener::bind(endpoint, gate, settings).map_err(|source| {
            ServerError::Listen { setting: "listeners", address: endpoint.address(), source }
        })?;
        let address = listener.address()?;
        info!(listener = endpoint.listener, %address, "listening");
        for any_port in
            advertised.iter_mut().filter(|it| it.listener == endpoint.listener && it.port == 0)
        {
            any_port.port = address.port();
        }
        listeners.push(listener);
    }
    Ok((listeners, advertised))
}

async fn serve(member: Member) -> ClusterError {
    let broker = member.broker.clone();
    if let Err(error) = broker.cluster.join(Arc::new(member), broker.metrics.store.clone()).await {
        return error;
    }
    broker.start_serving();
    let (node, cluster) = (broker.settings.node_id, broker.hosted().view.cluster_id);
    info!(%node, %cluster, version = env!("CARGO_PKG_VERSION"), "the broker is serving");
    broker.cluster.failed().await
}

/// The clean marker comes last, since it vouches for everything before it.
fn close_volume(broker: &Broker) -> Result<(), LogError> {
    let volume = &broker.replicas.volume;
    let is_whole = broker.replicas.close()?;
    match broker.cluster.broker_epoch().or(volume.clean_epoch()) {
        Some(epoch) if is_whole => volume.mark_clean(epoch),
        _ => Ok(()),
    }
}
