//! What the operator dials a cluster's brokers with: their own certificate, or their password.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_security::sasl::{Login, Mechanism};
use klamm_security::scram::Hash;
use klamm_security::{Certificate, Dialer, KeyPair, Tls, TlsOptions};
use kube::Client;
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;

use super::files;
use crate::cluster::listeners::BROKER_USER;
use crate::cluster::{KafkaCluster, names};
use crate::context::Context;
use crate::secrets::{self, Files};

/// By cluster, each with the files that it was made from.
#[derive(Default)]
pub struct Dialers(Mutex<HashMap<ObjectRef<KafkaCluster>, (Files, Dialer)>>);

/// None until the brokers have their Secret.
pub async fn dialer(cluster: &KafkaCluster, context: &Context) -> kube::Result<Option<Dialer>> {
    if let Some((_, known)) = context.dialers.0.lock().get(&ObjectRef::from_obj(cluster)) {
        return Ok(Some(known.clone()));
    }
    let files = read(cluster, &context.client).await?;
    Ok(files.and_then(|files| refresh(cluster, &files, context)))
}

/// The same, for a command that has no caches.
pub async fn fresh_dialer(cluster: &KafkaCluster, client: &Client) -> kube::Result<Option<Dialer>> {
    Ok(read(cluster, client).await?.as_ref().and_then(build))
}

async fn read(cluster: &KafkaCluster, client: &Client) -> kube::Result<Option<Files>> {
    let (namespace, name) = (names::namespace(cluster), names::brokers_secret(cluster));
    Ok(secrets::read(client, namespace, &name).await?.map(|secret| secret.files))
}

pub(super) fn refresh(cluster: &KafkaCluster, files: &Files, context: &Context) -> Option<Dialer> {
    let (mut known, key) = (context.dialers.0.lock(), ObjectRef::from_obj(cluster));
    known.retain(|owner, (old, _)| {
        context.clusters.get(owner).is_some() && (*owner != key || old == files)
    });
    if !known.contains_key(&key) {
        known.insert(key.clone(), (files.clone(), build(files)?));
    }
    known.get(&key).map(|(_, dialer)| dialer.clone())
}

fn build(files: &Files) -> Option<Dialer> {
    if let Some(password) = files.get(files::PASSWORD) {
        let login = Login::new(Mechanism::Scram(Hash::Sha512), BROKER_USER, password.into());
        return Some(Dialer { tls: None, login: Some(Arc::new(login)) });
    }
    let keys = KeyPair::from_keystore(files.get(files::BROKER)?).ok()?;
    let trusted = Certificate::all_in(files.get(files::BROKER_CA)?).ok()?;
    let options = TlsOptions { ignores_host: true, ..TlsOptions::default() };
    Some(Dialer {
        tls: Some(Tls::new(Some(&keys), &trusted, options).ok()?.connector?),
        login: None,
    })
}
