//! Keeps a User's Secret. It is written before the brokers hear of it, and is their source.

use klamm_security::{Purpose, Secret, Subject};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::User;
use super::resource::Credentials;
use super::secret::{self, Entrance, Proof};
use crate::cluster::certificates::{self, files};
use crate::cluster::listeners::{Authentication, Listener};
use crate::cluster::{KafkaCluster, names};
use crate::context::Context;
use crate::secrets::{self, Files, Stored};
use crate::status::Verdict;

/// On the Secret: the [`User::key_id`] that its credentials were made for.
const KEY_ID: &str = "klamm.dev/key-id";

/// Why a User has no credentials that can be used.
pub struct Trouble {
    pub verdict: Verdict,
    /// Whether a password that the brokers have is surely of an earlier rotation or User.
    pub outdates_password: bool,
}

pub async fn converge(
    user: &User,
    cluster: &KafkaCluster,
    context: &Context,
) -> Result<Proof, Trouble> {
    let (namespace, name) = (user.namespace().unwrap_or_default(), user.name_any());
    let unread = |error| Trouble { verdict: failure("read", &error), outdates_password: false };
    let old = secrets::read(&context.client, &namespace, &name).await.map_err(unread)?;
    let is_ours = |it: &Stored| {
        it.metadata
            .owner_references
            .iter()
            .flatten()
            .any(|it| Some(&it.uid) == user.metadata.uid.as_ref())
    };
    if !old.as_ref().is_none_or(is_ours) {
        let message = format!(
            "the Secret {name} is not this User's; remove it, or give the User another name"
        );
        return Err(Trouble {
            verdict: Verdict::blocked("NameTaken", message),
            outdates_password: true,
        });
    }
    let key_id = |it: &Stored| it.metadata.annotations.as_ref()?.get(KEY_ID).cloned();
    let current = old.as_ref().filter(|it| key_id(it) == Some(user.key_id())).map(|it| &it.files);
    let written = write(user, cluster, old.as_ref(), current, context).await;
    written.map_err(|verdict| Trouble { verdict, outdates_password: current.is_none() })
}

/// `current` is the content of `old`, unless that has been rotated away.
async fn write(
    user: &User,
    cluster: &KafkaCluster,
    old: Option<&Stored>,
    current: Option<&Files>,
    context: &Context,
) -> Result<Proof, Verdict> {
    let listener = listener(user, cluster)?;
    let mut published = cluster.status.iter().flat_map(|status| &status.listeners);
    let unready = || {
        Verdict::waiting(
            "WaitingForBrokers",
            format!("the listener {} is not set up yet", listener.name),
        )
    };
    let bootstrap = &published.find(|it| it.name == listener.name).ok_or_else(unready)?.bootstrap;
    let brokers = certificates::read(cluster, &names::brokers_secret(cluster), context).await?;
    let brokers = brokers.map(|it| it.files).unwrap_or_default();
    if listener.tls && brokers.get(&files::keystore_of(listener)).is_none() {
        return Err(unready());
    }

    let proof = match user.spec.authentication {
        Credentials::Scram => Proof::Password(password(current)?),
        Credentials::Certificate => certificate(user, cluster, current, &brokers, context).await?,
    };
    let trusted = brokers.get(&files::trust_of(listener)).filter(|_| listener.tls);
    let files = secret::files(user, &proof, &Entrance { listener, bootstrap, trusted });
    let metadata = ObjectMeta {
        name: user.metadata.name.clone(),
        namespace: user.namespace(),
        annotations: Some([(KEY_ID.to_owned(), user.key_id())].into()),
        owner_references: user.controller_owner_ref(&()).map(|it| vec![it]),
        ..ObjectMeta::default()
    };
    secrets::write(context, old, metadata, &files).await.map_err(|it| failure("write", &it))?;
    Ok(proof)
}

pub(super) fn listener<'a>(
    user: &User,
    cluster: &'a KafkaCluster,
) -> Result<&'a Listener, Verdict> {
    let authentication = match user.spec.authentication {
        Credentials::Scram => Authentication::Scram,
        Credentials::Certificate => Authentication::Certificate,
    };
    let (name, mut all) = (user.spec.listener.as_ref(), cluster.spec.listeners.iter());
    let fits = |it: &&Listener| {
        it.authentication == authentication && name.is_none_or(|name| *name == it.name)
    };
    all.find(fits).ok_or_else(|| {
        let named = name.map(|name| format!(" {name:?}")).unwrap_or_default();
        let message = format!("the cluster has no listener{named} with the authentication {authentication:?}; add one to its spec.listeners");
        Verdict::blocked("ListenerNotFound", message)
    })
}

/// One that a person has put into the Secret stays.
fn password(current: Option<&Files>) -> Result<Secret, Verdict> {
    match current.and_then(|files| files.get(secret::PASSWORD)).map(str::trim) {
        None => Ok(Secret::random()),
        Some(text) if text.chars().all(|c| matches!(c, ' '..='~')) => Ok(text.into()),
        Some(_) => Err(Verdict::blocked(
            "InvalidPassword",
            "the Secret's password must be one line of printable ASCII",
        )),
    }
}

async fn certificate(
    user: &User,
    cluster: &KafkaCluster,
    current: Option<&Files>,
    brokers: &Files,
    context: &Context,
) -> Result<Proof, Verdict> {
    let ca = certificates::read(cluster, &certificates::clients_ca_name(cluster), context).await?;
    let issuer = certificates::clients_issuer(
        cluster,
        ca.as_ref().map(|it| &it.files),
        brokers,
        certificates::now(),
    );
    let subject = Subject {
        name: user.short_name(),
        unit: Some(user.key_id()),
        hosts: Vec::new(),
        purpose: Purpose::Client,
    };
    let keys = issuer.and_then(|it| {
        it.keep_or_issue(current.map(Files::key_pair), &subject, []).map_err(|it| it.to_string())
    });
    keys.map(Proof::Certificate).map_err(|cause| Verdict::blocked("InvalidCertificate", cause))
}

fn failure(step: &str, error: &kube::Error) -> Verdict {
    Verdict::unknown("ApplyFailed", format!("cannot {step} the Secret: {error}"))
}
