//! The finalizer of `deletionPolicy: Delete`.

use std::borrow::Cow;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

use super::Claimant;
use crate::context::{Context, MANAGER};
use crate::group::ConsumerGroup;
use crate::topic::Topic;
use crate::watch::Scope;

const FINALIZER: &str = "klamm.dev/deletion-policy";
const PAGE_SIZE: u32 = 500;
const CONCURRENT_PATCHES: usize = 16;
const MAX_ATTEMPTS: usize = 5;

pub fn is_on(resource: &impl Resource) -> bool {
    resource.finalizers().iter().any(|it| it == FINALIZER)
}

/// Returns the resource as it is afterwards, or `None` if it has changed or gone meanwhile.
pub async fn set<'a, K: Claimant>(
    resource: &'a K,
    wanted: bool,
    context: &Context,
) -> kube::Result<Option<Cow<'a, K>>> {
    if is_on(resource) == wanted {
        return Ok(Some(Cow::Borrowed(resource)));
    }
    context.metrics.record_write(&K::kind(&()));
    match patch(resource, wanted, &context.client).await {
        Ok(patched) => Ok(Some(Cow::Owned(patched))),
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

async fn patch<K: Claimant>(resource: &K, wanted: bool, client: &Client) -> kube::Result<K> {
    let others = resource.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
    let finalizers: Vec<&str> = others.chain(wanted.then_some(FINALIZER)).collect();
    // The version keeps a list from a stale cache from undoing another controller's change.
    let patch = json!({
        "metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers},
    });
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
    let api = Api::<K>::namespaced(client.clone(), &resource.namespace().unwrap_or_default());
    api.patch(&resource.name_any(), &params, &Patch::Merge(patch)).await
}

/// Takes the finalizer off every resource in `namespace`, or in all namespaces, and says off how
/// many. It is for when the operator is gone: one that runs puts them back.
pub async fn remove_finalizers(namespace: Option<String>) -> kube::Result<usize> {
    let scope = Scope { client: Client::try_default().await?, namespace };
    Ok(remove_from::<Topic>(&scope).await? + remove_from::<ConsumerGroup>(&scope).await?)
}

async fn remove_from<K: Claimant>(scope: &Scope) -> kube::Result<usize> {
    let (mut params, mut removed) = (ListParams::default().limit(PAGE_SIZE), 0);
    loop {
        let page = scope.api::<K>().list(&params).await?;
        let guarded: Vec<K> = page.items.into_iter().filter(is_on).collect();
        removed += guarded.len();
        stream::iter(guarded)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_PATCHES, |it| remove(it, &scope.client))
            .await?;
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params.continue_token = Some(token),
            None => return Ok(removed),
        }
    }
}

async fn remove<K: Claimant>(mut resource: K, client: &Client) -> kube::Result<()> {
    let api = Api::<K>::namespaced(client.clone(), &resource.namespace().unwrap_or_default());
    let mut attempts = 0;
    loop {
        attempts += 1;
        match patch(&resource, false, client).await {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => return Ok(()),
            Err(kube::Error::Api(refusal)) if refusal.is_conflict() && attempts < MAX_ATTEMPTS => {}
            done => return done.map(drop),
        }
        match api.get_opt(&resource.name_any()).await? {
            Some(newer) => resource = newer,
            None => return Ok(()),
        }
    }
}
