//! Topic: a Kafka topic, made and kept through the admin API.

mod apply;
mod observe;
mod plan;
mod resource;
#[cfg(test)]
mod tests;
mod waking;

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::reflector::ObjectRef;
pub use resource::Topic;
use resource::TopicStatus;

use crate::admin::Admin;
use crate::claim::{self, Claimant, Standing};
use crate::cluster::KafkaCluster;
use crate::context::Context;
use crate::status::{self, Verdict};

/// Bounds how long a change made through Kafka's own tools lasts.
const RECHECK_READY: Duration = Duration::from_secs(60);
const RECHECK_UNREADY: Duration = Duration::from_secs(5);

pub async fn reconcile(topic: &Topic, context: &Context) -> kube::Result<Duration> {
    let (topic, cluster) = match claim::settle(topic, &context.topic_claims, context).await? {
        Standing::Holder { resource, cluster } => (resource, cluster),
        Standing::Barred { resource, verdict } => {
            let status = resource.status.clone().unwrap_or_default();
            status::publish(context, &*resource, status, &[verdict]).await?;
            return Ok(RECHECK_UNREADY);
        }
        Standing::Gone => return Ok(RECHECK_UNREADY),
    };
    let topic = &*topic;
    // When the topic cannot be seen, the status keeps what was last known of it.
    let mut status = topic.status.clone().unwrap_or_default();
    let verdict =
        converge(topic, &cluster, &mut status, context).await.unwrap_or_else(|verdict| verdict);
    let recheck = if verdict.holds() { RECHECK_READY } else { RECHECK_UNREADY };
    status::publish(context, topic, status, &[verdict]).await?;
    Ok(recheck)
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

async fn converge(
    topic: &Topic,
    cluster: &KafkaCluster,
    status: &mut TopicStatus,
    context: &Context,
) -> Result<Verdict, Verdict> {
    let configs = plan::wanted_configs(topic)?;
    let admin = Admin::connect(context, cluster).await?;
    let mut look = async || {
        let live = observe::observe(topic, &admin).await?;
        let now = Timestamp::now();
        let observed = plan::Observed { cluster, roster: &admin.roster, live, now };
        let plan = plan::plan(&topic.spec, &configs, status, &observed);
        *status = plan.status.clone();
        Ok::<_, Verdict>(plan)
    };
    let plan = look().await?;
    if plan.steps.is_empty() {
        return Ok(plan.verdict);
    }
    apply::apply(topic, &plan.steps, &admin, context).await?;
    // Ready is what the brokers show, not what they were asked.
    Ok(look().await?.verdict)
}
