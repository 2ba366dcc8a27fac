//! `/metrics`, `/healthz` and `/readyz`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::metrics;

/// `ready` turns true once this replica stands by, or leads with its caches filled.
pub async fn serve(listener: TcpListener, ready: Arc<AtomicBool>) -> io::Result<()> {
    let metrics = async || match metrics::render() {
        Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    let readiness = move || {
        std::future::ready(if ready.load(Ordering::Relaxed) {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "waiting for the Kubernetes API\n")
        })
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness));
    axum::serve(listener, routes).await
}
