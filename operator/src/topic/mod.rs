//! Topic: a Kafka topic, made and kept through the admin API.

mod apply;
mod observe;
mod placement;
mod plan;
mod resource;
mod sweep;
#[cfg(test)]
mod tests;
mod waking;

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::reflector::ObjectRef;
pub use resource::Topic;
use resource::TopicStatus;
pub use sweep::sweep;

use crate::admin::Admin;
use crate::claim::{self, Claimant, Standing};
use crate::cluster::KafkaCluster;
use crate::context::Context;
use crate::status::{self, Verdict};

/// While the brokers work on a change, or a deletion waits for them.
const RECHECK_BUSY: Duration = Duration::from_secs(2);
/// Otherwise the watches and the sweep ask for passes.
const RECHECK_IDLE: Duration = Duration::from_secs(3600);

pub async fn reconcile(topic: &Topic, context: &Context) -> kube::Result<Duration> {
    let standing = claim::settle(topic, &context.topic_claims, context).await?;
    let (topic, status, verdict) = match standing {
        Standing::Gone => return Ok(RECHECK_BUSY),
        Standing::Barred { resource, verdict } => {
            let status = plan::status_unseen(&resource, &verdict);
            (resource, status, verdict)
        }
        Standing::Holder { resource, cluster } => {
            let mut status = resource.status.clone().unwrap_or_default();
            status.topic_name = Some(resource.claimed_name().to_owned());
            let (Ok(verdict) | Err(verdict)) =
                converge(&resource, &cluster, &mut status, context).await;
            (resource, status, verdict)
        }
    };
    let is_busy = topic.metadata.deletion_timestamp.is_some()
        || [plan::APPLYING, placement::MOVING].contains(&verdict.reason);
    status::publish(context, &*topic, status, &[verdict]).await?;
    Ok(if is_busy { RECHECK_BUSY } else { RECHECK_IDLE })
}

/// Leaves in `status` what was last seen of the topic.
async fn converge(
    topic: &Topic,
    cluster: &KafkaCluster,
    status: &mut TopicStatus,
    context: &Context,
) -> Result<Verdict, Verdict> {
    let configs = plan::wanted_configs(topic)?;
    let admin = Admin::connect(context, cluster).await?;
    let mut look = async || {
        let (live, hosts) = observe::observe(topic, cluster, &admin).await?;
        let (roster, now) = (&admin.roster, Timestamp::now());
        let observed = plan::Observed { cluster, roster, hosts: &hosts, live, now };
        let plan = plan::plan(topic, &configs, status, &observed);
        *status = plan.status.clone();
        Ok::<_, Verdict>(plan)
    };
    let plan = look().await?;
    if plan.steps.is_empty() {
        return Ok(plan.verdict);
    }
    let applied = apply::apply(topic, &plan.steps, &admin, context).await;
    // Ready is what the brokers show, not what they were asked.
    let after = look().await;
    applied?;
    Ok(after?.verdict)
}

/// The names of the cluster's topics whose resources say where each partition is.
pub fn pinned(context: &Context, cluster: &KafkaCluster) -> BTreeSet<String> {
    let (claims, cluster) = (&context.topic_claims, ObjectRef::from_obj(cluster));
    let mut topics = claims.store.state_filter(|topic| !topic.spec.assignments.is_empty());
    topics.retain(|topic| {
        topic.cluster_ref().resolve(&**topic) == cluster
            && claim::held_cluster(&**topic, claims, context).is_ok()
    });
    topics.iter().map(|topic| topic.claimed_name().to_owned()).collect()
}
