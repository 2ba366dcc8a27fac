//! Applies a cluster's objects server-side, skipping those that have not changed on either side.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Service;
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams};
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::debug;

use super::KafkaCluster;
use super::manifests::{self, Manifests};
use super::names::{self, Child};
use super::observe::Observed;
use super::plan::Plan;
use crate::context::{Context, MANAGER};

/// The last apply of each object. Without it an idle cluster would cost a write request per object
/// and pass; losing it costs one.
#[derive(Default)]
pub struct Applied(Mutex<HashMap<(ObjectRef<KafkaCluster>, String), Receipt>>);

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
        let version = observed.children.get(&child).and_then(|it| it.resource_version.clone());
        if let Err(error) = apply_one(cluster, &child.kind(), manifest, version, context).await {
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

/// Applies the Services of external listeners, and deletes those that are obsolete.
pub async fn services(
    cluster: &KafkaCluster,
    plan: &Plan,
    observed: &Observed,
    context: &Context,
) -> Vec<Failure> {
    let api = Api::<Service>::namespaced(context.client.clone(), names::namespace(cluster));
    let (kind, mut failures) = (Child::BootstrapService.kind(), Vec::new());
    for (name, manifest) in &plan.services {
        let step = format!("apply Service {name}");
        let version = observed.exposures.get(name).and_then(|it| it.version.clone());
        let rival = if version.is_none() { api.get_metadata_opt(name).await } else { Ok(None) };
        let outcome = match rival {
            Ok(Some(_)) => {
                failures.push(Failure::new(step, "it is not this cluster's; rename the listener"));
                continue;
            }
            Ok(None) => apply_one(cluster, &kind, manifest, version, context).await,
            Err(error) => Err(error),
        };
        failures.extend(outcome.err().map(|error| Failure::of_kubernetes(step, error)));
    }
    for name in &plan.obsolete_services {
        context.metrics.record_write("Service");
        match api.delete(name, &DeleteParams::default()).await {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => {}
            Err(error) => {
                failures.push(Failure::of_kubernetes(format!("delete Service {name}"), error))
            }
            Ok(_) => {}
        }
    }
    failures
}

/// `resource_version` is that of the object as it was observed.
async fn apply_one(
    cluster: &KafkaCluster,
    kind: &ApiResource,
    manifest: &Value,
    resource_version: Option<String>,
    context: &Context,
) -> kube::Result<()> {
    let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
    let key = (ObjectRef::from_obj(cluster), format!("{} {name}", kind.kind));
    let mut receipt =
        Receipt { manifest_digest: manifests::digest(&manifest.to_string()), resource_version };
    if context.applied.0.lock().get(&key) == Some(&receipt) {
        return Ok(());
    }

    let namespace = names::namespace(cluster);
    let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, kind);
    let params = PatchParams::apply(MANAGER).force().validation_strict();
    debug!("applying {}", key.1);
    context.metrics.record_write(&kind.kind);
    let applied = api.patch_metadata(name, &params, &Patch::Apply(manifest)).await?;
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
