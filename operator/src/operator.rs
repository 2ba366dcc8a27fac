//! The command line, start-up and shutdown.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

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
    let ready = Arc::new(AtomicBool::new(false));
    tokio::select! {
        served = http::serve(listener, ready.clone()) => {
            served.map_err(|error| StartError::Http(address, error))
        }
        operated = operate(options, metrics, &ready) => operated,
        _ = terminate.recv() => Ok(()),
        _ = tokio::signal::ctrl_c() => Ok(()),
    }
}

async fn operate(options: Options, metrics: Metrics, ready: &AtomicBool) -> Result<(), StartError> {
    let client = Client::try_default().await.map_err(StartError::Client)?;
    crds::install(&client).await?;

    let scope = Scope { client, namespace: options.namespace };
    loops::run(scope, options.broker_image, metrics, ready).await;
    Ok(())
}
