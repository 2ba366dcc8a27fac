//! Decides who holds a claim, and what a deletion does. No I/O.

use std::sync::Arc;

use kube::ResourceExt;

use super::{Claimant, DeletionPolicy, finalizer};
use crate::cluster::{ClusterRef, KafkaCluster};
use crate::status::{READY, Verdict};

const CONFLICT: &str = "Conflict";
const NAMESPACE_NOT_ALLOWED: &str = "NamespaceNotAllowed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disposal {
    /// No finalizer: the resource may go, and nothing goes with it.
    Release,
    /// A finalizer, so that the operator hears of the resource's deletion.
    Guard,
    /// Delete what it claims, and then release it.
    Delete,
}

/// The cluster in which `resource` holds its claim against `rivals`, or why it holds none.
pub fn hold<K: Claimant>(
    resource: &K,
    cluster: Option<Arc<KafkaCluster>>,
    rivals: &[Arc<K>],
) -> Result<Arc<KafkaCluster>, Verdict> {
    let cluster = admit(resource, resource.cluster_ref(), cluster);
    if cluster.as_ref().is_err_and(|refusal| refusal.reason == NAMESPACE_NOT_ALLOWED) {
        return cluster;
    }
    let (own, home) = (namespace(resource), resource.cluster_ref().resolve(resource).namespace);
    let name = resource.claimed_name();
    let barring = cluster.as_ref().ok().filter(|it| !it.lets_claim(own, name));
    if let Some(other) = barring.and_then(|it| it.namespace_behind(name)) {
        let message =
            format!("names that start with \"{other}.\" belong to that namespace; choose another");
        return Err(Verdict::blocked(CONFLICT, message));
    }
    let is_allowed = |namespace: &str| match &cluster {
        Ok(cluster) => cluster.allows(namespace) && cluster.lets_claim(namespace, name),
        Err(_) => namespace == own || home.as_deref() == Some(namespace),
    };

    let contenders = rivals.iter().map(|rival| &**rival);
    let contenders = contenders.filter(|it| is_allowed(namespace(*it)) && !has_let_go(*it));
    let first = contenders.min_by_key(|rival| rank(*rival));
    if let Some(holder) = first.filter(|rival| rank(*rival) < rank(resource)) {
        let message = format!(
            "the {} {:?} belongs to the older {} {}/{}, so this resource has no effect; delete one of the two",
            K::NOUN,
            resource.claimed_name(),
            K::kind(&()),
            namespace(holder),
            holder.name_any(),
        );
        return Err(Verdict::blocked(CONFLICT, message));
    }

    cluster
}

/// The cluster that `resource` refers to, if that exists and lets its namespace in.
pub fn admit(
    resource: &impl ResourceExt,
    reference: &ClusterRef,
    cluster: Option<Arc<KafkaCluster>>,
) -> Result<Arc<KafkaCluster>, Verdict> {
    let cluster = cluster.filter(|it| it.metadata.deletion_timestamp.is_none());
    let reference = reference.resolve(resource);
    let (name, home) = (&reference.name, reference.namespace.as_deref().unwrap_or_default());
    let own = namespace(resource);
    if cluster.as_ref().is_some_and(|cluster| !cluster.allows(own)) {
        let message = format!(
            "the KafkaCluster {home}/{name} does not allow the namespace {own}; add it to the cluster's spec.allowedNamespaces"
        );
        return Err(Verdict::blocked(NAMESPACE_NOT_ALLOWED, message));
    }
    cluster.ok_or_else(|| {
        let place = if home == own {
            "this namespace".to_owned()
        } else {
            format!("the namespace {home}, or the operator does not watch that namespace")
        };
        let message = format!("there is no KafkaCluster {name:?} in {place}; create it");
        Verdict::blocked("ClusterNotFound", message)
    })
}

/// Whether this reason for not being ready means that the resource has no right to what it claims.
pub fn is_refusal(reason: &str) -> bool {
    [CONFLICT, NAMESPACE_NOT_ALLOWED].contains(&reason)
}

/// For a holder that has `work` to do in a paused cluster.
pub fn paused(work: &str) -> Verdict {
    Verdict::waiting("ClusterPaused", format!("the cluster's spec.paused holds this up: {work}"))
}

/// Only the holder of a claim has a finalizer, so none is left to hang once a cluster is gone.
pub fn disposal(resource: &impl Claimant, holds: bool) -> Disposal {
    if !holds || resource.deletion_policy() == DeletionPolicy::Retain || has_let_go(resource) {
        Disposal::Release
    } else if resource.meta().deletion_timestamp.is_some() {
        Disposal::Delete
    } else {
        Disposal::Guard
    }
}

pub fn deletion_waits<K: Claimant>(cause: &Verdict) -> Verdict {
    let message = format!(
        "the {} is not deleted yet: {}; to keep it and let this resource go, set spec.deletionPolicy to Retain",
        K::NOUN,
        cause.message
    );
    Verdict::blocked("DeletionWaiting", message)
}

/// Deleted, and held back by others' finalizers at most.
fn has_let_go(resource: &impl Claimant) -> bool {
    resource.meta().deletion_timestamp.is_some() && !finalizer::is_on(resource)
}

/// The lowest holds the claim. Kubernetes records ages in whole seconds, and within one second a
/// resource that has been given the claim keeps it.
fn rank<K: Claimant>(resource: &K) -> impl Ord {
    let ready = resource.summary().and_then(|summary| summary.condition(READY));
    let is_newcomer = ready.is_none_or(|it| is_refusal(&it.reason));
    let meta = resource.meta();
    (meta.creation_timestamp.as_ref().map(|time| time.0), is_newcomer, &meta.namespace, &meta.name)
}

fn namespace(resource: &impl ResourceExt) -> &str {
    resource.meta().namespace.as_deref().unwrap_or_default()
}
