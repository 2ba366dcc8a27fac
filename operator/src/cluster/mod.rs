//! KafkaCluster: a StatefulSet of brokers and the objects around it.

mod apply;
mod manifests;
pub mod names;
mod observe;
mod plan;
mod pods;
mod properties;
mod reference;
mod resource;
mod storage;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use apply::Applied;
pub use observe::{watched_kinds, zones};
pub use pods::{BrokerPod, broker_pods};
#[cfg(test)]
pub use pods::{Digests, Health};
pub use reference::ClusterRef;
pub use resource::KafkaCluster;

use crate::context::Context;
use crate::status::{self, Verdict};

/// Watches report every change but two: a broker that registers, and a new controller.
const RECHECK_READY: Duration = Duration::from_secs(10);
const RECHECK_UNREADY: Duration = Duration::from_secs(2);

pub async fn reconcile(cluster: &KafkaCluster, context: &Context) -> kube::Result<Duration> {
    // A foreground deletion removes the children first, and must not see them come back.
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(RECHECK_READY);
    }
    let observed = observe::observe(cluster, context).await?;
    let plan = plan::plan(cluster, &observed);
    let verdict = match apply::apply(cluster, &plan.children, &observed, context).await {
        Ok(()) => plan.verdict,
        Err(failure) => Verdict::blocked("ApplyFailed", failure.to_string()),
    };
    let recheck = if verdict.holds() { RECHECK_READY } else { RECHECK_UNREADY };
    status::publish(context, cluster, plan.status, &[verdict]).await?;
    Ok(recheck)
}
