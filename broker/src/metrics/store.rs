//! How the metadata store answers this broker.

use std::time::Duration;

use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntGauge, Registry};

use super::register;

/// Up to the time after which a call is given up.
const BOUNDS_SECONDS: [f64; 12] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];

#[derive(Clone)]
pub struct StoreMetrics {
    durations: HistogramVec,
    failures: IntCounter,
    reachable: IntGauge,
}

impl StoreMetrics {
    pub(super) fn new(registry: &Registry) -> Self {
        let durations = HistogramOpts::new(
            "klamm_metadata_store_request_duration_seconds",
            "How long calls to the metadata store took, failed ones too.",
        );
        let durations = HistogramVec::new(durations.buckets(BOUNDS_SECONDS.into()), &["operation"]);
        let failures = IntCounter::new(
            "klamm_metadata_store_failures_total",
            "Calls to the metadata store that failed or timed out.",
        );
        let reachable = IntGauge::new(
            "klamm_metadata_store_reachable",
            "1 if this broker's last call to the metadata store was answered.",
        );
        Self {
            durations: register(registry, durations),
            failures: register(registry, failures),
            reachable: register(registry, reachable),
        }
    }

    pub fn record(&self, operation: &str, took: Duration, failed: bool) {
        self.durations.with_label_values(&[operation]).observe(took.as_secs_f64());
        self.failures.inc_by(failed.into());
        self.reachable.set((!failed).into());
    }
}
