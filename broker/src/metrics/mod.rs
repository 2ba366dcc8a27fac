//! Prometheus metrics, under the names that Strimzi's dashboards use for Kafka's own. This file
//! has those that events update; their handles are resolved once, not for each request.

mod snapshot;

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::ApiKey;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::api;
use crate::broker::Broker;

pub struct Metrics {
    registry: Registry,
    requests: BTreeMap<i16, IntCounter>,
    /// In the order of [`TOPIC_COUNTERS`].
    by_topic: [IntCounterVec; 7],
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

const TOPIC_COUNTERS: [(&str, &str); 7] = [
    ("messagesin", "Records that producers have written."),
    ("bytesin", "Bytes that producers have written."),
    ("bytesout", "Bytes that consumers have fetched."),
    ("totalproducerequests", "Writes to a partition."),
    ("failedproducerequests", "Writes to a partition that were refused."),
    ("totalfetchrequests", "Reads of a partition."),
    ("failedfetchrequests", "Reads of a partition that were refused."),
];

pub struct TopicMetrics {
    pub messages_in: IntCounter,
    pub bytes_in: IntCounter,
    pub bytes_out: IntCounter,
    pub produce_requests: IntCounter,
    pub failed_produce_requests: IntCounter,
    pub fetch_requests: IntCounter,
    pub failed_fetch_requests: IntCounter,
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
            by_topic: TOPIC_COUNTERS.map(|(name, help)| {
                counters(&format!("kafka_server_brokertopicmetrics_{name}_total"), help, "topic")
            }),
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

    pub fn topic(&self, name: &str) -> TopicMetrics {
        let [
            messages_in,
            bytes_in,
            bytes_out,
            produce_requests,
            failed_produce_requests,
            fetch_requests,
            failed_fetch_requests,
        ] = self.by_topic.each_ref().map(|counters| counters.with_label_values(&[name]));
        TopicMetrics {
            messages_in,
            bytes_in,
            bytes_out,
            produce_requests,
            failed_produce_requests,
            fetch_requests,
            failed_fetch_requests,
        }
    }

    pub fn forget_topic(&self, name: &str) {
        for counters in &self.by_topic {
            _ = counters.remove_label_values(&[name]);
        }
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

/// Every metric, in Prometheus's text format. It takes partitions' locks, so it may block.
pub fn render(broker: &Broker) -> prometheus::Result<String> {
    let mut families = broker.metrics.registry.gather();
    families.extend(snapshot::take(broker).gather());
    TextEncoder::new().encode_to_string(&families)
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
