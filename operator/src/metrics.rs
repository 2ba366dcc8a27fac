//! The operator's own Prometheus metrics.

use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, IntGauge, TextEncoder};
use prometheus::{register_histogram_vec, register_int_counter_vec, register_int_gauge};

use crate::census::Census;

/// Handles to series in the default registry, which adds the `process_*` ones.
#[derive(Clone)]
pub struct Metrics {
    pub census: Census,
    leader: IntGauge,
    passes: IntCounterVec,
    pass_seconds: HistogramVec,
    writes: IntCounterVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        Ok(Self {
            census: Census::new()?,
            leader: register_int_gauge!(
                "klamm_operator_leader",
                "1 while this replica holds the Lease, and otherwise 0."
            )?,
            passes: register_int_counter_vec!(
                "klamm_operator_reconciliations_total",
                "Passes over a resource, by its kind and their result.",
                &["kind", "result"]
            )?,
            pass_seconds: register_histogram_vec!(
                "klamm_operator_reconciliation_duration_seconds",
                "How long a pass over a resource took.",
                &["kind"]
            )?,
            writes: register_int_counter_vec!(
                "klamm_operator_kubernetes_writes_total",
                "Applies of objects and statuses sent to Kubernetes, by kind.",
                &["kind"]
            )?,
        })
    }

    pub fn record_leading(&self, is_leader: bool) {
        self.leader.set(is_leader.into());
        // Only the leader has caches to count.
        self.census.clear();
    }

    pub fn record_pass(&self, kind: &str, succeeded: bool, took: Duration) {
        self.passes.with_label_values(&[kind, if succeeded { "success" } else { "error" }]).inc();
        self.pass_seconds.with_label_values(&[kind]).observe(took.as_secs_f64());
    }

    pub fn record_write(&self, kind: &str) {
        self.writes.with_label_values(&[kind]).inc();
    }
}

/// Every series, in Prometheus's text format.
pub fn render() -> prometheus::Result<String> {
    TextEncoder::new().encode_to_string(&prometheus::gather())
}
