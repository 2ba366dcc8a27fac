//! Reads the brokers' own metadata from Kubernetes, which needs no broker to be up.

use std::collections::{BTreeMap, HashMap};

use klamm_metadata::View;
use klamm_metadata::head::{Chunk, ControllerEpoch, Head, HeadError};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;

use super::{KafkaCluster, names};
use crate::context::Context;

/// A chunk goes missing when a newer head has replaced the one that named it.
const REREADS: usize = 2;

#[derive(Clone, Debug, thiserror::Error)]
pub enum MetadataError {
    #[error("cannot read the brokers' metadata: {0}")]
    Store(String),
    #[error(transparent)]
    Head(#[from] HeadError),
}

impl From<kube::Error> for MetadataError {
    fn from(error: kube::Error) -> Self {
        Self::Store(error.to_string())
    }
}

/// The last view of each cluster, so that a pass parses only the records that are new.
#[derive(Default)]
pub struct Views(Mutex<HashMap<ObjectRef<KafkaCluster>, (Term, View)>>);

/// The head's UID and epoch. Only within one of these is a head sure to continue an earlier one.
type Term = (Option<String>, ControllerEpoch);

pub fn metadata_kind() -> ApiResource {
    let kind = GroupVersionKind::gvk("klamm.dev", "v1", "ClusterMetadata");
    ApiResource::from_gvk_with_plural(&kind, "clustermetadata")
}

/// The metadata as last committed. It is empty, and has no controller, while there is no head.
pub async fn read(cluster: &KafkaCluster, context: &Context) -> Result<View, MetadataError> {
    for _ in 0..REREADS {
        match read_once(cluster, context).await {
            Err(MetadataError::Head(HeadError::MissingChunk(_))) => {}
            outcome => return outcome,
        }
    }
    read_once(cluster, context).await
}

async fn read_once(cluster: &KafkaCluster, context: &Context) -> Result<View, MetadataError> {
    let (client, name) = (context.client.clone(), cluster.name_any());
    let api = Api::namespaced_with(client, names::namespace(cluster), &metadata_kind());
    let Some(object): Option<DynamicObject> = api.get_opt(&format!("{name}-head")).await? else {
        return Ok(View::default());
    };
    let uid = object.uid();
    let head = Head::from_json(spec(object))?;

    let (key, term) = (ObjectRef::from_obj(cluster), (uid, head.controller_epoch));
    let known = context.views.0.lock().get(&key).cloned();
    let previous = known.filter(|(known, _)| *known == term).map(|(_, view)| view);
    let mut chunks = BTreeMap::new();
    for chunk in head.chunks_to_read(previous.as_ref()) {
        let object = api.get_opt(&format!("{name}-chunk-{chunk}")).await?;
        let object = object.ok_or(HeadError::MissingChunk(chunk))?;
        chunks.insert(chunk, Chunk::from_json(spec(object))?);
    }
    let view = head.view(previous.as_ref(), &chunks)?;

    let mut views = context.views.0.lock();
    views.retain(|owner, _| context.clusters.get(owner).is_some());
    views.insert(key, (term, view.clone()));
    Ok(view)
}

fn spec(mut object: DynamicObject) -> Value {
    object.data.get_mut("spec").map(Value::take).unwrap_or_default()
}
