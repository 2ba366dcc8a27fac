//! What Topics and ConsumerGroups share: each claims a name in a cluster, and may delete what
//! bears it.

mod finalizer;
mod index;
mod plan;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

pub use finalizer::remove_finalizers;
pub use index::Claims;
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::events::EventType;
use kube::{Api, Resource, ResourceExt};
use plan::Disposal;
pub use plan::{admit, is_refusal, paused};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::admin::Admin;
use crate::cluster::{ClusterRef, KafkaCluster};
use crate::context::Context;
use crate::status::{Summary, Verdict, announce};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

/// A resource that stands for one named thing in a cluster.
pub trait Claimant:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + 'static
{
    /// The thing, in messages.
    const NOUN: &'static str;

    fn cluster_ref(&self) -> &ClusterRef;
    fn claimed_name(&self) -> &str;
    fn deletion_policy(&self) -> DeletionPolicy;
    fn summary(&self) -> Option<&Summary>;
    /// Says whether there was anything to delete. An error says why the deletion waits.
    async fn delete_claimed(&self, admin: &Admin<'_>) -> Result<bool, Verdict>;
}

/// Where a resource stands. `resource` is the version whose status may be written.
pub enum Standing<'a, K: Clone> {
    Holder {
        resource: Cow<'a, K>,
        cluster: Arc<KafkaCluster>,
    },
    /// It must not touch the cluster, or its deletion waits.
    Barred {
        resource: Cow<'a, K>,
        verdict: Verdict,
    },
    /// Deleted, or replaced by a version that gets a pass of its own.
    Gone,
}

/// Begins a pass: decides the claim, keeps the finalizer in step, and carries out a deletion.
pub async fn settle<'a, K: Claimant>(
    resource: &'a K,
    claims: &Claims<K>,
    context: &Context,
) -> kube::Result<Standing<'a, K>> {
    let held = held_cluster(resource, claims, context);
    let disposal = plan::disposal(resource, held.is_ok());
    if let (Disposal::Delete, Ok(cluster)) = (disposal, &held) {
        if !is_current(resource, context).await? {
            return Ok(Standing::Gone);
        }
        if let Err(cause) = delete(resource, cluster, context).await {
            let verdict = plan::deletion_waits::<K>(&cause);
            return Ok(Standing::Barred { resource: Cow::Borrowed(resource), verdict });
        }
    }
    let current = finalizer::set(resource, disposal == Disposal::Guard, context).await?;
    Ok(match (current.filter(|it| it.meta().deletion_timestamp.is_none()), held) {
        (None, _) => Standing::Gone,
        (Some(resource), Ok(cluster)) => Standing::Holder { resource, cluster },
        (Some(resource), Err(verdict)) => Standing::Barred { resource, verdict },
    })
}

/// The cluster in which `resource` holds its claim, or why it holds none. It reads caches alone.
pub fn held_cluster<K: Claimant>(
    resource: &K,
    claims: &Claims<K>,
    context: &Context,
) -> Result<Arc<KafkaCluster>, Verdict> {
    let cluster = context.clusters.get(&resource.cluster_ref().resolve(resource));
    plan::hold(resource, cluster, &claims.rivals(resource))
}

/// The resource that holds `name` in `cluster`.
pub fn holder<K: Claimant>(
    cluster: &KafkaCluster,
    name: &str,
    claims: &Claims<K>,
    context: &Context,
) -> Option<Arc<K>> {
    let mut claimants = claims.on(cluster, name).into_iter();
    claimants.find(|it| {
        it.meta().deletion_timestamp.is_none() && held_cluster(&**it, claims, context).is_ok()
    })
}

/// Whether [`settle`] may have work to do that no new generation announces.
pub fn is_unsettled(resource: &impl Claimant) -> bool {
    finalizer::is_on(resource) != (plan::disposal(resource, true) == Disposal::Guard)
}

/// No data is deleted on a cache's word: the policy may have been changed to `Retain` since.
async fn is_current<K: Claimant>(resource: &K, context: &Context) -> kube::Result<bool> {
    let namespace = resource.namespace().unwrap_or_default();
    let api = Api::<K>::namespaced(context.client.clone(), &namespace);
    let stored = api.get_opt(&resource.name_any()).await?;
    Ok(stored.is_some_and(|stored| stored.resource_version() == resource.resource_version()))
}

async fn delete<K: Claimant>(
    resource: &K,
    cluster: &KafkaCluster,
    context: &Context,
) -> Result<(), Verdict> {
    if cluster.spec.paused {
        return Err(paused("delete it"));
    }
    if resource.delete_claimed(&Admin::connect(context, cluster).await?).await? {
        let note = format!("deleted the {} {:?}", K::NOUN, resource.claimed_name());
        announce(context, resource, EventType::Normal, "Deleted", &note).await;
    }
    Ok(())
}
