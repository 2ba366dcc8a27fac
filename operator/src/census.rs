//! Gauges of what the statuses say: how many resources are ready, and how far groups lag.

use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use prometheus::{IntGaugeVec, register_int_gauge_vec};

use crate::claim::Claimant;
use crate::context::Context;
use crate::status::{READY, Summary};

const INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Census {
    resources: IntGaugeVec,
    ready_brokers: IntGaugeVec,
    lag_records: IntGaugeVec,
    lag_seconds: IntGaugeVec,
}

impl Census {
    pub fn new() -> prometheus::Result<Self> {
        // Prometheus's own `namespace` label is that of the operator's pod.
        let of_topic = &["resource_namespace", "resource_name", "topic"];
        Ok(Self {
            resources: register_int_gauge_vec!(
                "klamm_operator_resources",
                "Resources, by their kind and the status and reason of their Ready condition.",
                &["kind", "ready", "reason"]
            )?,
            ready_brokers: register_int_gauge_vec!(
                "klamm_operator_ready_brokers",
                "A KafkaCluster's pods that are ready.",
                &of_topic[..2]
            )?,
            lag_records: register_int_gauge_vec!(
                "klamm_operator_consumergroup_lag_records",
                "Records that a ConsumerGroup has yet to commit in a topic.",
                of_topic
            )?,
            lag_seconds: register_int_gauge_vec!(
                "klamm_operator_consumergroup_lag_seconds",
                "Seconds from a ConsumerGroup's next unread record in a topic to the newest.",
                of_topic
            )?,
        })
    }

    /// Runs for ever.
    pub async fn run(&self, context: &Context) {
        loop {
            // A scrape runs on this same thread, so it never sees a count in progress.
            self.clear();
            let clusters = context.clusters.state();
            self.count(&clusters, |it| Some(&it.status.as_ref()?.summary));
            for cluster in clusters {
                let labels = [cluster.namespace().unwrap_or_default(), cluster.name_any()];
                let ready = cluster.status.as_ref().and_then(|it| it.ready_brokers);
                self.ready_brokers.with_label_values(&labels).set(ready.unwrap_or(0).into());
            }
            self.count(&context.topic_claims.store.state(), Claimant::summary);
            self.count(&context.users.state(), |it| Some(&it.status.as_ref()?.summary));
            let groups = context.group_claims.store.state();
            self.count(&groups, Claimant::summary);
            for group in groups {
                let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
                for topic in group.status.iter().flat_map(|status| &status.topics) {
                    let (records, seconds) = (topic.lag.lag, topic.lag.lag_seconds);
                    for (gauge, value) in
                        [(&self.lag_records, records), (&self.lag_seconds, seconds)]
                    {
                        let Some(value) = value else { continue };
                        gauge.with_label_values(&[&namespace, &name, &topic.name]).set(value);
                    }
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    pub fn clear(&self) {
        for gauge in [&self.resources, &self.ready_brokers, &self.lag_records, &self.lag_seconds] {
            gauge.reset();
        }
    }

    fn count<K: Resource<DynamicType = ()>>(
        &self,
        resources: &[Arc<K>],
        summary: impl Fn(&K) -> Option<&Summary>,
    ) {
        for resource in resources {
            let ready = summary(resource).and_then(|summary| summary.condition(READY));
            let (status, reason) =
                ready.map_or(("Unknown", "New"), |it| (&*it.status, &*it.reason));
            self.resources.with_label_values(&[&*K::kind(&()), status, reason]).inc();
        }
    }
}
