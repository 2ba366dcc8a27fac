//! Takes away the one pod that a plan has chosen.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::api::{DeleteParams, EvictParams, Preconditions};
use kube::runtime::events::{Event, EventType};
use kube::{Api, Resource};
use tracing::{info, warn};

use super::apply::Failure;
use super::roll::{Means, Restart};
use super::{KafkaCluster, names};
use crate::context::Context;

/// The client repeats a refused eviction for minutes, by when the plan behind it would be stale.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn restart(
    cluster: &KafkaCluster,
    restart: &Restart,
    context: &Context,
) -> Result<(), Failure> {
    let pod = &restart.pod;
    let api = Api::<Pod>::namespaced(context.client.clone(), names::namespace(cluster));
    // Never its successor of the same name.
    let this_one = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
    let delete = DeleteParams::default().preconditions(this_one);
    let evict = EvictParams { delete_options: Some(delete.clone()), ..EvictParams::default() };
    let request = async {
        match restart.means {
            Means::Eviction => api.evict(&pod.name, &evict).await.map(drop),
            Means::Deletion => api.delete(&pod.name, &delete).await.map(drop),
        }
    };
    context.metrics.record_write("Pod");
    match tokio::time::timeout(PATIENCE, request).await {
        Ok(Ok(())) => announce(cluster, restart, context).await,
        // A drain came first. The next pass sees what became of the pod.
        Ok(Err(kube::Error::Api(refusal))) if refusal.is_conflict() || refusal.is_not_found() => {}
        Err(_) => info!("Kubernetes has not let {} go yet", pod.name),
        Ok(Err(error)) => {
            return Err(Failure::of_kubernetes(format!("restart {}", pod.name), error));
        }
    }
    Ok(())
}

async fn announce(cluster: &KafkaCluster, restart: &Restart, context: &Context) {
    info!("{}", restart.note);
    let event = Event {
        type_: EventType::Normal,
        reason: "RestartingBroker".to_owned(),
        note: Some(restart.note.clone()),
        action: format!("{:?}", restart.means),
        // Without it, a roll's events would be counted as repeats of the first.
        secondary: Some(ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: cluster.metadata.namespace.clone(),
            name: Some(restart.pod.name.clone()),
            uid: Some(restart.pod.uid.clone()),
            ..ObjectReference::default()
        }),
    };
    if let Err(error) = context.recorder.publish(&event, &cluster.object_ref(&())).await {
        warn!("cannot record the event {}: {error}", event.reason);
    }
}
