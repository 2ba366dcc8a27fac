//! Prometheus metrics, under the names that Strimzi's dashboards use for those of Kafka and Kafka
//! Exporter. This file has the ones that events update. The rest are read off the broker's state at
//! each scrape, so the series of what is deleted or has moved go away by themselves.

mod groups;
mod idleness;
mod latency;
mod page;
mod store;
mod summary;
mod topics;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::ApiKey;
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

pub use self::idleness::Idleness;
pub use self::latency::{Latencies, RequestKind, Timeline};
use self::page::Page;
pub use self::store::StoreMetrics;
pub use self::topics::TopicMetrics;
use crate::api;
use crate::broker::Broker;

pub struct Metrics {
    registry: Registry,
    requests: BTreeMap<i16, IntCounter>,
    /// By index. One that is taken out keeps its counts, for its successor.
    processors: Mutex<Vec<Arc<ProcessorMetrics>>>,
    pub queued_responses: IntGauge,
    pub store: StoreMetrics,
    connections: IntGaugeVec,
    failed_authentications: IntCounterVec,
    expiries: IntGaugeVec,
    pub denials: IntCounter,
    pub throttled: IntCounterVec,
    isr_shrinks: IntCounter,
    isr_expands: IntCounter,
    pub replication_bytes_in: IntCounter,
    pub replication_bytes_out: IntCounter,
    pub parked_produces: IntGauge,
    pub parked_fetches: IntGauge,
}

/// Each processor has its own, so that none waits for another.
#[derive(Default)]
pub struct ProcessorMetrics {
    pub latencies: Latencies,
    pub idleness: Idleness,
}

#[derive(Clone)]
pub struct ListenerMetrics {
    pub connections: IntGauge,
    pub failed_authentications: IntCounter,
    name: String,
    expiries: IntGaugeVec,
}

impl ListenerMetrics {
    pub fn note_expiry(&self, store: &str, since_1970: Duration) {
        self.expiries.with_label_values(&[&self.name, store]).set(since_1970.as_secs() as i64);
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("metric names are valid");
    registry.register(Box::new(metric.clone())).expect("metric names are distinct");
    metric
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let registry = Registry::new();
        registry.register(Box::new(ProcessCollector::for_self())).expect("the registry is empty");
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let counters = |name: &str, help: &str, label| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), &[label]))
        };
        let gauges = |name, help, label| {
            register(&registry, IntGaugeVec::new(Opts::new(name, help), &[label]))
        };

        let requests =
            counters("kafka_network_requestmetrics_requests_total", "Requests.", "request");
        let requests = api::served().map(|api| {
            (api.key.0, requests.with_label_values(&[api.key.name().unwrap_or_default()]))
        });
        let parked = gauges(
            "kafka_server_delayedoperationpurgatory_purgatorysize",
            "Requests that are parked.",
            "delayedOperation",
        );
        Self {
            requests: requests.collect(),
            processors: Mutex::default(),
            queued_responses: register(
                &registry,
                IntGauge::new(
                    "kafka_network_requestchannel_responsequeuesize",
                    "Responses that wait for their processor, or for an earlier response.",
                ),
            ),
            store: StoreMetrics::new(&registry),
            connections: gauges(
                "kafka_server_socket_server_metrics_connection_count",
                "Open connections.",
                "listener",
            ),
            failed_authentications: counters(
                "kafka_server_socket_server_metrics_failed_authentication_total",
                "Connections that failed their TLS handshake or their SASL exchange.",
                "listener",
            ),
            expiries: register(
                &registry,
                IntGaugeVec::new(
                    Opts::new(
                        "klamm_certificate_expiry_timestamp_seconds",
                        "When a listener's certificate expires, or the last of those that it trusts.",
                    ),
                    &["listener", "store"],
                ),
            ),
            denials: counter(
                "klamm_authorization_denials_total",
                "Operations that the ACLs denied.",
            ),
            throttled: counters(
                "klamm_quota_throttled_requests_total",
                "Requests after which a quota made the client pause.",
                "quota",
            ),
            isr_shrinks: counter(
                "kafka_server_replicamanager_isrshrinks_total",
                "Times that the ISR of a partition led here shrank.",
            ),
            isr_expands: counter(
                "kafka_server_replicamanager_isrexpands_total",
                "Times that the ISR of a partition led here grew.",
            ),
            replication_bytes_in: counter(
                "kafka_server_brokertopicmetrics_replicationbytesin_total",
                "Bytes copied from leaders.",
            ),
            replication_bytes_out: counter(
                "kafka_server_brokertopicmetrics_replicationbytesout_total",
                "Bytes sent to followers.",
            ),
            parked_produces: parked.with_label_values(&["Produce"]),
            parked_fetches: parked.with_label_values(&["Fetch"]),
            registry,
        }
    }

    pub fn processor(&self, index: usize) -> Arc<ProcessorMetrics> {
        let mut processors = self.processors.lock();
        if processors.len() <= index {
            processors.resize_with(index + 1, Arc::default);
        }
        processors[index].clone()
    }

    pub fn listener(&self, name: &str) -> ListenerMetrics {
        ListenerMetrics {
            connections: self.connections.with_label_values(&[name]),
            failed_authentications: self.failed_authentications.with_label_values(&[name]),
            name: name.to_owned(),
            expiries: self.expiries.clone(),
        }
    }

    pub fn count_request(&self, key: ApiKey) {
        self.requests.get(&key.0).inspect(|requests| requests.inc());
    }

    pub fn count_isr_change(&self, before: usize, after: usize) {
        self.isr_shrinks.inc_by((after < before).into());
        self.isr_expands.inc_by((after > before).into());
    }
}

/// Every metric, in Prometheus's text format. It blocks: on each partition's lock in turn, and on
/// other brokers.
pub fn render(broker: &Arc<Broker>) -> prometheus::Result<String> {
    let registered = TextEncoder::new().encode_to_string(&broker.metrics.registry.gather())?;
    let mut page = Page::starting_with(registered);
    let processors = broker.metrics.processors.lock().clone();
    latency::write(&mut page, processors.iter().map(|it| &it.latencies));
    let hosted = broker.replicas.hosted();
    summary::write_process(&mut page, broker, hosted.as_deref(), &processors);
    if let Some(hosted) = hosted {
        summary::write_member(&mut page, broker, &hosted);
        topics::write(&mut page, &hosted, broker.cluster.is_controller());
        groups::write(&mut page, broker, &hosted);
    }
    Ok(page.text)
}

/// Adds one to a gauge for as long as it lives.
pub struct Counted(IntGauge);

impl Counted {
    pub fn new(gauge: &IntGauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
