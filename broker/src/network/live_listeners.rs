//! Listeners that a live setting adds and removes. As in Kafka, they are not advertised.

use std::sync::Arc;

use klamm_settings::{BrokerSettings, Endpoint};
use parking_lot::Mutex;
use tracing::{error, info};

use super::{Listener, Pools};
use crate::broker::Broker;
use crate::threads;

/// Each that is wanted, with its socket unless that could not be bound.
#[derive(Default)]
pub struct LiveListeners(Mutex<Vec<(Endpoint, Option<Arc<Listener>>)>>);

impl LiveListeners {
    pub fn follow(&self, settings: &BrokerSettings, broker: &Arc<Broker>, pools: &Arc<Pools>) {
        let (mut known, wanted) = (self.0.lock(), settings.live_listeners());
        for (endpoint, listener) in known.extract_if(.., |(it, _)| !wanted.contains(it)) {
            listener.inspect(|it| it.close());
            info!(listener = endpoint.listener, "no longer listening");
        }
        for endpoint in wanted {
            if known.iter().any(|(other, _)| *other == endpoint) {
                continue;
            }
            let opened = Listener::open(&endpoint, settings, broker).and_then(|listener| {
                let (listener, address) = (Arc::new(listener.closable()), endpoint.address());
                let (accepting, broker, pools) = (listener.clone(), broker.clone(), pools.clone());
                threads::spawn("acceptor-live", move || accepting.accept_all(&broker, &pools))?;
                info!(listener = endpoint.listener, address, "listening");
                Ok(listener)
            });
            let opened = opened.inspect_err(|error| error!(%endpoint, %error, "cannot listen"));
            known.push((endpoint, opened.ok()));
        }
    }
}
