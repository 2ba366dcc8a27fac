//! Reads what exists of a cluster, from Kubernetes and from its brokers.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, Node, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use klamm_metadata::View;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta};
use kube::runtime::reflector::Store;
use kube::{Api, ResourceExt};

use super::listeners::{Exposure, Nodes};
use super::metadata::{self, MetadataError};
use super::names::{self, Child};
use super::origin::Origin;
use super::resource::Storage;
use super::roll::Budget;
use super::scaling::{self, Disks};
use super::storage::Claim;
use super::{BrokerPod, KafkaCluster, pods};
use crate::admin::{Admin, AdminError, Roster};
use crate::context::Context;
use crate::topic;

pub struct Observed {
    /// The objects that bear the children's names, whoever made them.
    pub children: BTreeMap<Child, ObjectMeta>,
    pub stateful_set: Option<LiveSet>,
    pub budget: Budget,
    pub pods: Vec<BrokerPod>,
    /// Why the StatefulSet could not make a pod that is missing.
    pub pod_refusal: Option<String>,
    /// The brokers' metadata, read after the pods.
    pub view: Result<View, MetadataError>,
    pub claims: Vec<Claim>,
    /// Empty unless a rebalance is owed.
    pub disks: Disks,
    /// The topics whose resources say where their replicas are.
    pub pinned: BTreeSet<String>,
    pub nodes: Nodes,
    /// The Services of external listeners, by name.
    pub exposures: BTreeMap<String, Exposure>,
    pub operator_namespace: String,
    pub roster: Result<Roster, AdminError>,
    /// The image that a cluster created now would get.
    pub default_image: String,
}

/// The parts of the StatefulSet that an apply must respect.
pub struct LiveSet {
    pub replicas: i32,
    pub storage: Storage,
    pub default_image: Option<String>,
    /// Of the pod template.
    pub origin: Origin,
    /// The time of the last `kubectl rollout restart`.
    pub rollout: Option<String>,
    /// Whether the StatefulSet's controller has seen this version.
    pub is_observed: bool,
}

pub async fn observe(
    cluster: &KafkaCluster,
    admin: &Result<Admin<'_>, AdminError>,
    context: &Context,
) -> kube::Result<Observed> {
    let (client, namespace) = (&context.client, names::namespace(cluster));
    // First, since it may take seconds, and sizes need not be as fresh as the rest.
    let disks = match admin {
        Ok(admin) => scaling::disks(cluster, admin).await,
        Err(_) => Disks::new(),
    };
    let children = try_join_all(Child::ALL.map(async |child| {
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &child.kind());
        let found = api.get_metadata_opt(&child.name(cluster)).await?;
        Ok::<_, kube::Error>(found.map(|object| (child, object.metadata)))
    }));
    let children: BTreeMap<_, _> = children.await?.into_iter().flatten().collect();

    let sets = Api::<StatefulSet>::namespaced(client.clone(), namespace);
    let stateful_set = sets.get_opt(&Child::StatefulSet.name(cluster)).await?.and_then(live_set);

    let ours = ListParams::default().labels_from(&names::labels(cluster).into_iter().collect());
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let claims = claims.list(&ours).await?.into_iter().filter_map(Claim::read).collect();

    let services = Api::<Service>::namespaced(client.clone(), namespace).list(&ours).await?;
    let external =
        services.into_iter().filter(|it| it.labels().contains_key(names::LISTENER_LABEL));
    let exposures = external.map(Exposure::read).collect();

    let budgets = Api::<PodDisruptionBudget>::namespaced(client.clone(), namespace);
    let budget = budgets.get_opt(&Child::DisruptionBudget.name(cluster)).await?;
    let budget = budget.map_or(Budget::Spent, live_budget);

    // Not from the cache, which may not yet show the pod that the last pass took away.
    let pods = Api::<Pod>::namespaced(client.clone(), namespace).list(&ours).await?;
    let pods = pods::brokers_among(&pods.items, cluster);
    let lacks_pods = stateful_set.as_ref().is_some_and(|set| set.replicas as usize > pods.len());
    let pod_refusal = match children.get(&Child::StatefulSet).filter(|_| lacks_pods) {
        Some(set) => last_refusal(set, Api::namespaced(client.clone(), namespace)).await?,
        None => None,
    };
    let view = metadata::read(cluster, context).await;
    let roster = admin.as_ref().map(|admin| admin.roster.clone()).map_err(AdminError::clone);
    Ok(Observed {
        children,
        stateful_set,
        budget,
        pods,
        pod_refusal,
        view,
        claims,
        disks,
        pinned: topic::pinned(context, cluster),
        nodes: nodes(&context.nodes),
        exposures,
        operator_namespace: client.default_namespace().to_owned(),
        roster,
        default_image: context.default_image.clone(),
    })
}

/// A StatefulSet's status does not say that a pod was refused; only its events do.
async fn last_refusal(set: &ObjectMeta, events: Api<Event>) -> kube::Result<Option<String>> {
    let about = format!("involvedObject.uid={}", set.uid.as_deref().unwrap_or_default());
    let events = events.list(&ListParams::default().fields(&about)).await?;
    let is_refusal = |event: &Event| event.reason.as_deref() == Some("FailedCreate");
    let last = events.into_iter().max_by_key(|it| (it.last_timestamp.clone(), !is_refusal(it)));
    Ok(last.filter(is_refusal).and_then(|event| event.message))
}

fn live_set(set: StatefulSet) -> Option<LiveSet> {
    let default_image = set.annotations().get(names::DEFAULT_IMAGE).cloned();
    let observed_generation = set.status.and_then(|status| status.observed_generation);
    let spec = set.spec?;
    let annotations = spec.template.metadata.and_then(|it| it.annotations).unwrap_or_default();
    Some(LiveSet {
        replicas: spec.replicas?,
        storage: storage(spec.volume_claim_templates?.into_iter().next()?)?,
        default_image,
        origin: Origin::read(&annotations),
        rollout: annotations.get(names::ROLLOUT_RESTART).cloned(),
        is_observed: observed_generation >= set.metadata.generation,
    })
}

fn live_budget(budget: PodDisruptionBudget) -> Budget {
    let status = budget.status.filter(|it| it.observed_generation >= budget.metadata.generation);
    if budget.spec.and_then(|spec| spec.max_unavailable) == Some(IntOrString::Int(0)) {
        Budget::Closed
    } else if status.is_some_and(|status| status.disruptions_allowed > 0) {
        Budget::Open
    } else {
        Budget::Spent
    }
}

fn storage(claim: PersistentVolumeClaim) -> Option<Storage> {
    let spec = claim.spec?;
    let size = spec.resources?.requests?.remove("storage")?.0;
    Some(Storage { size, class_name: spec.storage_class_name })
}

pub fn nodes(nodes: &Store<Node>) -> Nodes {
    Nodes::read(nodes.state().iter().map(|node| &**node))
}

/// The kinds, besides pods and nodes, in which a change calls for a pass over a cluster.
pub fn watched_kinds() -> Vec<ApiResource> {
    let mut kinds = Vec::from(Child::ALL.map(Child::kind));
    kinds.dedup();
    kinds.push(ApiResource::erase::<PersistentVolumeClaim>(&()));
    kinds
}
