//! Finds the Topics that changes outside Kubernetes have left behind. One read of a cluster's
//! metadata serves all its Topics, and only those whose plan has news get a pass.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use klamm_metadata::{Host, Image};
use kube::runtime::reflector::ObjectRef;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::Topic;
use super::observe::LiveTopic;
use super::plan::{self, Observed, Plan};
use super::resource::TopicStatus;
use crate::admin::{Admin, Roster};
use crate::claim::{self, Claimant};
use crate::cluster::{self, KafkaCluster};
use crate::context::Context;
use crate::control_loop::Queue;
use crate::status::Verdict;

/// Bounds how long a change made through Kafka's own tools lasts.
const PAUSE: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const CONCURRENT_CLUSTERS: usize = 8;

/// Runs for ever.
pub async fn sweep(context: &Context, queue: &Queue<Topic>) {
    loop {
        sleep(PAUSE).await;
        let mut by_cluster: HashMap<_, Vec<_>> = HashMap::new();
        for topic in context.topic_claims.store.state() {
            by_cluster.entry(topic.cluster_ref().resolve(&*topic)).or_default().push(topic);
        }
        let sweep_one = async |(cluster, topics): (ObjectRef<KafkaCluster>, Vec<Arc<Topic>>)| {
            let Some(cluster) = context.clusters.get(&cluster) else { return };
            for topic in behind(&cluster, topics, context).await {
                queue.push(ObjectRef::from_obj(&*topic)).await;
            }
        };
        stream::iter(by_cluster).for_each_concurrent(CONCURRENT_CLUSTERS, sweep_one).await;
    }
}

async fn behind(
    cluster: &KafkaCluster,
    mut topics: Vec<Arc<Topic>>,
    context: &Context,
) -> Vec<Arc<Topic>> {
    // Whatever changes a claim, or makes a spec valid, comes through a watch.
    topics.retain(|topic| claim::held_cluster(&**topic, &context.topic_claims, context).is_ok());
    topics.retain(|topic| plan::wanted_configs(topic).is_ok());
    let roster = match Admin::connect(context, cluster).await {
        Ok(admin) => admin.roster,
        Err(error) => {
            let reason = Verdict::from(error).reason;
            topics.retain(|topic| topic.ready().is_none_or(|shown| shown.reason != reason));
            return topics;
        }
    };
    match timeout(READ_TIMEOUT, cluster::read_metadata(cluster, context)).await {
        Ok(Ok(view)) => {
            let hosts = cluster::staying_hosts(cluster, &view.image);
            topics.retain(|topic| is_behind(topic, cluster, &roster, &hosts, &view.image));
        }
        Ok(Err(error)) => {
            warn!("every Topic of {} gets a pass: {error}", ObjectRef::from_obj(cluster))
        }
        Err(_) => topics.clear(),
    }
    topics
}

fn is_behind(
    topic: &Topic,
    cluster: &KafkaCluster,
    roster: &Roster,
    hosts: &[Host],
    image: &Image,
) -> bool {
    let (Some(status), Ok(configs)) = (&topic.status, plan::wanted_configs(topic)) else {
        return true;
    };
    let live = image.topic_named(topic.claimed_name()).map(|live| LiveTopic::from(&**live));
    let observed = Observed { cluster, roster, hosts, live, now: Timestamp::now() };
    has_news(topic, plan::plan(topic, &configs, status, &observed))
}

/// Whether a pass that came to `plan` would write anything.
pub(super) fn has_news(topic: &Topic, Plan { steps, status, verdict }: Plan) -> bool {
    let summary = topic.summary().cloned().unwrap_or_default();
    !steps.is_empty()
        || topic
            .ready()
            .is_none_or(|it| it.reason != verdict.reason || it.message != verdict.message)
        || topic.status != Some(TopicStatus { summary, ..status })
}
