//! The command line, start-up, terms as the leader, and shutdown.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::election::{Election, ElectionOptions};
use crate::metrics::Metrics;
use crate::watch::Scope;
use crate::{crds, http, loops};

/// What the command line decides.
#[derive(clap::Args)]
pub struct Options {
    /// The image of new clusters that name none.
    #[arg(long)]
    broker_image: String,
    /// Watch this namespace alone, instead of all of them.
    #[arg(long)]
    namespace: Option<String>,
    /// Where to serve /metrics, /healthz and /readyz.
    #[arg(long, default_value = "127.0.0.1:8080")]
    http_listener: SocketAddr,
    #[command(flatten)]
    election: ElectionOptions,
}

/// Why the operator could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot serve HTTP on {0}: {1}; choose another address with --http-listener")]
    Http(SocketAddr, io::Error),
    #[error("cannot find a Kubernetes cluster; set KUBECONFIG or run in a pod: {0}")]
    Client(kube::Error),
    #[error("cannot apply the custom resource definition {0}: {1}")]
    Definition(String, Box<kube::Error>),
    #[error("cannot register metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("cannot listen for signals: {0}")]
    Signal(io::Error),
}

/// Runs the operator until SIGTERM or SIGINT. Any pass may be cut short: the next one finishes it.
pub async fn run(options: Options) -> Result<(), StartError> {
    let address = options.http_listener;
    let listener = TcpListener::bind(address).await.map_err(|e| StartError::Http(address, e))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(StartError::Signal)?;
    let metrics = Metrics::new()?;
    let client = Client::try_default().await.map_err(StartError::Client)?;
    let mut election = Election::new(client.clone(), options.election);
    let scope = Scope { client, namespace: options.namespace };
    let ready = Arc::new(AtomicBool::new(false));
    let outcome = tokio::select! {
        served = http::serve(listener, ready.clone()) => {
            served.map_err(|error| StartError::Http(address, error))
        }
        failed = operate(&mut election, &scope, &options.broker_image, &metrics, &ready) => failed,
        _ = terminate.recv() => Ok(()),
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    election.release().await;
    outcome
}

/// Stands by and leads in turn. Each term starts afresh, and its end drops every pass.
async fn operate(
    election: &mut Election,
    scope: &Scope,
    broker_image: &str,
    metrics: &Metrics,
    ready: &AtomicBool,
) -> Result<(), StartError> {
    loop {
        let until = election.win(|| ready.store(true, Ordering::Relaxed)).await;
        metrics.record_leading(true);
        let lead = async {
            // The leader alone, since a replica that stands by may be of another version.
            crds::install(&scope.client).await?;
            loops::run(scope, broker_image.to_owned(), metrics.clone(), ready).await;
            Ok::<_, StartError>(())
        };
        tokio::select! {
            // A process that was frozen must see that its term is over before it acts again.
            biased;
            () = election.hold(until) => metrics.record_leading(false),
            ended = lead => return ended,
        }
    }
}
