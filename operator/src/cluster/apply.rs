//! Applies a cluster's objects server-side, skipping those that have not changed on either side.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::debug;

use super::KafkaCluster;
use super::manifests::{self, Manifests};
use super::names::{self, Child};
use super::observe::Observed;
use crate::context::{Context, MANAGER};

/// The last apply of each object. Without it an idle cluster would cost a write request per object
/// and pass; losing it costs one.
#[derive(Default)]
pub struct Applied(Mutex<HashMap<(ObjectRef<KafkaCluster>, Child), Receipt>>);

#[derive(PartialEq)]
struct Receipt {
    manifest_digest: String,
    resource_version: Option<String>,
}

/// A step of a pass that did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}")]
pub struct Failure {
    step: String,
    cause: String,
}

impl Failure {
    pub fn new(step: impl Into<String>, cause: impl Display) -> Self {
        Self { step: step.into(), cause: cause.to_string() }
    }

    pub fn of_kubernetes(step: impl Into<String>, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(refusal) => Self::new(step, &refusal.message),
            other => Self::new(step, other),
        }
    }
}

/// Goes on past a failure. Only the pod template waits for others: for what its pods need.
pub async fn apply(
    cluster: &KafkaCluster,
    children: &Manifests,
    observed: &Observed,
    context: &Context,
) -> BTreeMap<Child, Failure> {
    context.applied.0.lock().retain(|(owner, _), _| context.clusters.get(owner).is_some());
    let mut failures = BTreeMap::<Child, Failure>::new();
    for (&child, manifest) in children {
        if child == Child::StatefulSet && failures.keys().any(|it| it.is_needed_by_pods()) {
            continue;
        }
        if let Err(error) = apply_child(cluster, child, manifest, observed, context).await {
            let step = format!("apply {}", child.title(cluster));
            failures.insert(child, Failure::of_kubernetes(step, error));
        }
    }

    let replicas = children.get(&Child::StatefulSet).map(|set| &set["spec"]["replicas"]);
    if let (Some(replicas), Some(live)) = (replicas, &observed.stateful_set)
        && *replicas != live.replicas
        && failures.keys().any(|it| it.is_needed_by_pods())
        && let Err(error) = resize(cluster, replicas, context).await
    {
        let step = format!("resize {}", Child::StatefulSet.title(cluster));
        failures.entry(Child::StatefulSet).or_insert(Failure::of_kubernetes(step, error));
    }
    failures
}

async fn apply_child(
    cluster: &KafkaCluster,
    child: Child,
    manifest: &Value,
    observed: &Observed,
    context: &Context,
) -> kube::Result<()> {
    let key = (ObjectRef::from_obj(cluster), child);
    let live = observed.children.get(&child);
    let mut receipt = Receipt {
        manifest_digest: manifests::digest(&manifest.to_string()),
        resource_version: live.and_then(|metadata| metadata.resource_version.clone()),
    };
    if context.applied.0.lock().get(&key) == Some(&receipt) {
        return Ok(());
    }

    let (kind, namespace) = (child.kind(), names::namespace(cluster));
    let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
    let params = PatchParams::apply(MANAGER).force().validation_strict();
    debug!("applying {}", child.title(cluster));
    context.metrics.record_write(&kind.kind);
    let applied =
        api.patch_metadata(&child.name(cluster), &params, &Patch::Apply(manifest)).await?;
    receipt.resource_version = applied.metadata.resource_version;
    context.applied.0.lock().insert(key, receipt);
    Ok(())
}

/// Scales a StatefulSet that has to keep its old template.
async fn resize(cluster: &KafkaCluster, replicas: &Value, context: &Context) -> kube::Result<()> {
    let api = Api::<StatefulSet>::namespaced(context.client.clone(), names::namespace(cluster));
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
    context.metrics.record_write("StatefulSet");
    api.patch_metadata(&Child::StatefulSet.name(cluster), &params, &patch).await.map(drop)
}
