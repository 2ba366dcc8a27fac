//! Revokes the users that the operator has made and that no User stands for any more.

use std::collections::HashSet;

use klamm_metadata::{Image, View};
use kube::runtime::reflector::ObjectRef;
use tracing::info;

use super::rights;
use crate::admin::{Admin, AdminError};
use crate::cluster::listeners::BROKER_USER;
use crate::cluster::{self, KafkaCluster};
use crate::context::Context;

pub async fn revoke_orphans(
    cluster: &KafkaCluster,
    image: &Image,
    admin: &Admin<'_>,
    context: &Context,
) -> Result<(), AdminError> {
    if orphans(cluster, image, context).is_empty() {
        return Ok(());
    }
    let _no_grant = context.rights.write().await;
    let Ok(View { image, .. }) = cluster::read_metadata(cluster, context).await else {
        return Ok(());
    };
    for orphan in orphans(cluster, &image, context) {
        rights::take(&orphan, &rights::steps(&orphan, None, &image), admin).await?;
        info!(user = orphan, "revoked a user");
    }
    Ok(())
}

/// A User is in the cache before it has any right, so `image` must be the older of the two.
fn orphans(cluster: &KafkaCluster, image: &Image, context: &Context) -> Vec<String> {
    let Some(cluster) = context.clusters.get(&ObjectRef::from_obj(cluster)) else {
        return Vec::new();
    };
    let users = context.users.state_filter(|user| user.belongs_to(&cluster));
    let known: HashSet<String> = users.iter().map(|user| user.user_name()).collect();
    // On a client's listener, a password under the brokers' name would be a super user's.
    let impostor = image.credentials().contains_key(BROKER_USER).then(|| BROKER_USER.to_owned());
    rights::marked(image).into_iter().filter(|name| !known.contains(name)).chain(impostor).collect()
}
