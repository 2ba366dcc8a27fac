//! The wiring of watches to control loops.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Node, NodeStatus, Pod};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use tracing::info;

use crate::admin::RecordTimes;
use crate::claim::{self, Claimant, Claims};
use crate::cluster::{self, KafkaCluster, names};
use crate::context::{Context, MANAGER};
use crate::control_loop::ControlLoop;
use crate::group::{self, ConsumerGroup};
use crate::metrics::Metrics;
use crate::topic::{self, Topic};
use crate::user::{self, User};
use crate::watch::{Change, Scope, follow};

/// Runs for ever, and sets `ready` once the caches are full.
pub async fn run(scope: &Scope, default_image: String, metrics: Metrics, ready: &AtomicBool) {
    let client = scope.client.clone();
    let (clusters, cluster_writer, cluster_queue) = ControlLoop::<KafkaCluster>::new();
    let (topics, topic_writer, topic_queue) = ControlLoop::<Topic>::new();
    let (groups, group_writer, group_queue) = ControlLoop::<ConsumerGroup>::new();
    let (users, user_writer, user_queue) = ControlLoop::<User>::new();
    let (pods, pod_writer) = reflector::store::<Pod>();
    let (nodes, node_writer) = reflector::store::<Node>();
    let context = Arc::new(Context {
        recorder: Recorder::new(client.clone(), MANAGER.into()),
        client: client.clone(),
        metrics,
        default_image,
        clusters: clusters.store(),
        topic_claims: Claims::new(topics.store()),
        group_claims: Claims::new(groups.store()),
        users: users.store(),
        pods,
        nodes,
        connections: Default::default(),
        rights: Default::default(),
        dialers: Default::default(),
        applied: Default::default(),
        views: Default::default(),
    });

    let everything = Config::default;
    let ours = || Config::default().labels(&names::managed_selector());
    let mut seen_by_users = HashMap::new();
    let on_cluster = async |change| match change {
        Change::Touched(cluster) => {
            let cluster = ObjectRef::from_obj(&cluster);
            cluster_queue.push(cluster.clone()).await;
            let current = context.clusters.get(&cluster);
            topic_queue.push_matching(|topic| topic.awaits(&cluster, current.as_deref())).await;
            // The rest of a status changes often, and is nothing to them.
            let before = match current.map(|it| {
                (it.uid(), it.metadata.generation, it.status.clone().map(|it| it.listeners))
            }) {
                Some(now) => seen_by_users.insert(cluster.clone(), now),
                None => seen_by_users.remove(&cluster),
            };
            if before.as_ref() != seen_by_users.get(&cluster) {
                user_queue.push_matching(|user| user.cluster() == cluster).await;
            }
        }
        Change::Relisted => {
            cluster_queue.push_all().await;
            topic_queue.push_all().await;
            user_queue.push_all().await;
        }
    };
    let on_topic = async |change| {
        for rival in context.topic_claims.follow(&change) {
            topic_queue.push(rival).await;
        }
        if let Change::Touched(topic) = &change {
            user_queue.push_matching(|user| user.depends_on(topic.claimed_name())).await;
        }
        let edited = |it: &Topic| it.needs_pass().then(|| ObjectRef::from_obj(it));
        topic_queue.push_change(change, edited).await;
    };
    let on_group = async |change| {
        for rival in context.group_claims.follow(&change) {
            group_queue.push(rival).await;
        }
        if let Change::Touched(group) = &change
            && (group.has_new_spec()
                || context.group_claims.store.get(&ObjectRef::from_obj(group)).is_none())
        {
            user_queue.push_matching(|user| user.depends_on(group.claimed_name())).await;
        }
        // Lag moves all the time, so a pass for each status write would never rest.
        let edited = |it: &ConsumerGroup| {
            (it.has_new_spec() || claim::is_unsettled(it)).then(|| ObjectRef::from_obj(it))
        };
        group_queue.push_change(change, edited).await;
    };
    // The cluster's pass revokes what a User has ceased to stand for.
    let on_user = async |change: Change<User>| match change {
        Change::Touched(user) => {
            user_queue.push(ObjectRef::from_obj(&user)).await;
            cluster_queue.push(user.cluster()).await;
        }
        Change::Relisted => user_queue.push_all().await,
    };
    let on_pod = async |change| cluster_queue.push_change(change, names::cluster_of).await;
    let on_child = async |change| cluster_queue.push_change(change, names::cluster_of).await;
    let mut known_nodes = None;
    let on_node = async |_| {
        let nodes = Some(cluster::nodes(&context.nodes));
        if nodes != known_nodes {
            known_nodes = nodes;
            cluster_queue.push_all().await;
        }
    };
    let child_watch = |kind, config| {
        follow(scope.metadata_api(&kind), config, Writer::new(kind), whole, on_child)
    };
    let watches = async {
        tokio::join!(
            follow(scope.api(), everything(), cluster_writer, whole, on_cluster),
            follow(scope.api(), everything(), topic_writer, without_annotations, on_topic),
            follow(scope.api(), everything(), group_writer, whole, on_group),
            follow(scope.api(), everything(), user_writer, whole, on_user),
            follow(scope.api(), ours(), pod_writer, without_spec, on_pod),
            follow(Api::all(client), everything(), node_writer, whereabouts_only, on_node),
            join_all(cluster::watched_kinds().into_iter().map(|kind| child_watch(kind, ours()))),
            child_watch(cluster::metadata_kind(), everything()),
        )
    };

    let loops = async {
        // An empty cache would read as "no pods" or "no such cluster".
        listed(&context.clusters).await;
        listed(&context.pods).await;
        listed(&context.nodes).await;
        listed(&topics.store()).await;
        listed(&groups.store()).await;
        listed(&context.users).await;
        info!("watching {}", scope.namespace.as_deref().unwrap_or("all namespaces"));
        ready.store(true, Ordering::Relaxed);
        let times = RecordTimes::default();
        tokio::join!(
            clusters.run(&context, cluster::reconcile),
            topics.run(&context, topic::reconcile),
            topic::sweep(&context, &topic_queue),
            groups.run(&context, async |it, context| group::reconcile(it, context, &times).await),
            users.run(&context, user::reconcile),
            context.metrics.census.run(&context),
        )
    };
    tokio::join!(watches, loops);
}

fn whole<K>(_: &mut K) {}

/// `kubectl apply` keeps a second copy of the resource in one.
fn without_annotations(topic: &mut Topic) {
    topic.metadata.annotations = None;
}

fn without_spec(pod: &mut Pod) {
    pod.spec = None;
}

fn whereabouts_only(node: &mut Node) {
    (node.metadata.annotations, node.spec) = (None, None);
    node.status =
        node.status.take().map(|it| NodeStatus { addresses: it.addresses, ..Default::default() });
    node.labels_mut()
        .retain(|key, _| [names::ZONE_LABEL, names::NO_ENTRANCE_LABEL].contains(&key.as_str()));
}

async fn listed<K: kube::Resource<DynamicType = ()> + Clone>(store: &Store<K>) {
    store.wait_until_ready().await.expect("watches outlive the control loops");
}
