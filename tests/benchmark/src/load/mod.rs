//! A load generator that costs far less than the broker it drives: one thread, batches encoded once,
//! and responses read no deeper than their checks need.

mod bare;
mod batches;
mod consume;
mod latency;
mod link;
mod members;
mod produce;
mod topic;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
pub use bare::BareLoop;
pub use batches::{RECORD_BYTES, Shape};
use klamm_security::Dialer;
use klamm_wire::Request;
use klamm_wire::client::Client;
pub use latency::Latencies;
pub use produce::{Extent, Sent, Traffic};
use tokio::runtime::{self, Runtime};
use tokio::time::timeout;
pub use topic::Topic;

const CLIENT_ID: &str = "klamm-benchmark";
/// No step of a sound run comes near it.
const STEP_LIMIT: Duration = Duration::from_secs(300);

pub struct Generator {
    runtime: Runtime,
    dialer: Dialer,
    /// By broker id.
    brokers: Vec<SocketAddr>,
}

impl Generator {
    pub fn new(brokers: Vec<SocketAddr>, dialer: Dialer) -> Result<Self> {
        Ok(Self { runtime: event_loop()?, dialer, brokers })
    }

    /// Connections to the first broker that have made one request each, as a client's have.
    pub fn open_idle(&self, count: usize) -> Result<Vec<Client>> {
        self.run("opening idle connections", async {
            let mut clients = Vec::new();
            for _ in 0..count {
                let mut client = self.client(0).await?;
                client.send(&topic::describe(&[])).await?;
                clients.push(client);
            }
            Ok(clients)
        })
    }

    fn run<T>(&self, what: &str, step: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.runtime.block_on(async { timeout(STEP_LIMIT, step).await? });
        outcome.with_context(|| what.to_owned())
    }

    async fn client(&self, broker: usize) -> Result<Client> {
        Ok(self.dialer.connect(&self.brokers[broker].to_string(), CLIENT_ID).await?)
    }

    /// On a connection of its own.
    async fn call<R: Request>(&self, broker: usize, request: &R) -> Result<R::Response> {
        Ok(self.client(broker).await?.send(request).await?)
    }
}

fn event_loop() -> Result<Runtime> {
    Ok(runtime::Builder::new_current_thread().enable_all().build()?)
}
