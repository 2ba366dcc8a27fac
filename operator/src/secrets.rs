//! Reads and writes Secrets, always by name: the operator has no right to list or watch them.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use klamm_security::KeyPair;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use crate::context::{Context, MANAGER};

/// As cert-manager and Kubernetes name them.
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const CA: &str = "ca.crt";

/// A Secret's content. It has no `Debug`, so that it cannot end up in a message.
#[derive(Clone, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.trim().is_empty())
    }

    pub fn put(&mut self, name: &str, text: impl Into<String>) {
        self.0.insert(name.to_owned(), text.into());
    }

    pub fn key_pair(&self) -> KeyPair {
        let [key, chain] = [KEY, CERTIFICATE].map(|name| self.get(name).unwrap_or_default());
        KeyPair { key: key.into(), chain: chain.to_owned() }
    }

    pub fn put_key_pair(&mut self, keys: &KeyPair) {
        self.put(KEY, keys.key.reveal());
        self.put(CERTIFICATE, &keys.chain);
    }
}

#[derive(Clone)]
pub struct Stored {
    pub metadata: ObjectMeta,
    pub files: Files,
}

pub async fn read(client: &Client, namespace: &str, name: &str) -> kube::Result<Option<Stored>> {
    let found = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await?;
    Ok(found.map(|Secret { metadata, data, .. }| {
        let text =
            |(name, bytes): (_, ByteString)| (name, String::from_utf8_lossy(&bytes.0).into());
        Stored { metadata, files: Files(data.into_iter().flatten().map(text).collect()) }
    }))
}

/// Fails if the Secret is no longer as `old` was read, so that no key is ever overwritten unseen.
pub async fn write(
    context: &Context,
    old: Option<&Stored>,
    mut metadata: ObjectMeta,
    files: &Files,
) -> kube::Result<()> {
    if let Some(old) = old {
        let mut kept = old.metadata.clone();
        for (key, value) in metadata.annotations.into_iter().flatten() {
            kept.annotations.get_or_insert_default().insert(key, value);
        }
        kept.owner_references = metadata.owner_references.or(kept.owner_references);
        if kept == old.metadata && *files == old.files {
            return Ok(());
        }
        metadata = kept;
    }
    let (namespace, name) = (metadata.namespace.clone(), metadata.name.clone());
    let api = Api::namespaced(context.client.clone(), &namespace.unwrap_or_default());
    let data = files.0.iter().map(|(name, text)| (name.clone(), ByteString(text.clone().into())));
    let secret = Secret { metadata, data: Some(data.collect()), ..Secret::default() };
    let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
    context.metrics.record_write("Secret");
    match old {
        Some(_) => api.replace(&name.unwrap_or_default(), &params, &secret).await.map(drop),
        None => api.create(&params, &secret).await.map(drop),
    }
}
