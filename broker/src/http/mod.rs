//! The read-only HTTP routes: `/metrics`, `/healthz` and `/readyz`.

mod listener;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use self::listener::BoundedListener;
use crate::broker::{Broker, Phase};
use crate::metrics;

/// Of a large broker, each is megabytes long.
const MAX_PAGES: usize = 4;

pub async fn serve(socket: TcpListener, broker: Arc<Broker>) -> io::Result<()> {
    axum::serve(BoundedListener::new(socket), routes(broker)).await
}

fn routes(broker: Arc<Broker>) -> Router {
    Router::new()
        .route("/metrics", get(scrape))
        // Never asks the cluster or the store: a restart would not help with their troubles.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(broker)
}

/// A page, which counts against [`MAX_PAGES`] until it is sent.
struct Unsent {
    text: String,
    _place: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

async fn scrape(State(broker): State<Arc<Broker>>) -> Response {
    static PAGES: Semaphore = Semaphore::const_new(MAX_PAGES);
    // Each takes a thread and a copy of every metric, also if its peer has left.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let place = PAGES.acquire().await.expect("it is never closed");
    let turn = ONE_AT_A_TIME.lock().await;
    let render = move || {
        let _turn = turn;
        metrics::render(&broker).map(|text| Bytes::from_owner(Unsent { text, _place: place }))
    };
    match tokio::task::spawn_blocking(render).await {
        Ok(Ok(page)) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], page).into_response(),
        failure => (StatusCode::INTERNAL_SERVER_ERROR, format!("{failure:?}\n")).into_response(),
    }
}

async fn readiness(State(broker): State<Arc<Broker>>) -> (StatusCode, &'static str) {
    let unready = |why| (StatusCode::SERVICE_UNAVAILABLE, why);
    match broker.phase() {
        Phase::Joining => unready("joining the cluster\n"),
        Phase::CatchingUp => unready("catching up with the partitions' leaders\n"),
        Phase::Ready => (StatusCode::OK, "ready\n"),
        Phase::Stopping => unready("stopping\n"),
    }
}
