//! The cluster's CA, and the Secret from which its brokers read keys and certificates.

mod dialers;
pub mod files;
mod issuer;
mod plan;
mod resource;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub use dialers::{Dialers, dialer, fresh_dialer};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
pub use plan::{Needs, clients_ca_name, clients_issuer};
pub use resource::CertificatesSpec;

use super::apply::Failure;
use super::{KafkaCluster, names};
use crate::context::Context;
use crate::secrets::{self, Stored};
use crate::status::Verdict;

#[derive(Default)]
pub struct Outcome {
    pub problem: Option<Verdict>,
    /// Whether a broker that started now would find all that it needs.
    pub is_complete: bool,
    /// What clients trust, if any listener has TLS.
    pub clients_ca: Option<String>,
}

/// In whole seconds, as certificates have it.
pub fn now() -> SystemTime {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

pub async fn converge(cluster: &KafkaCluster, needs: &Needs, context: &Context) -> Outcome {
    let failed = |verdict| Outcome { problem: Some(verdict), ..Outcome::default() };
    try_converge(cluster, needs, context).await.unwrap_or_else(failed)
}

async fn try_converge(
    cluster: &KafkaCluster,
    needs: &Needs,
    context: &Context,
) -> Result<Outcome, Verdict> {
    let (ca_name, brokers_name) = (names::ca_secret(cluster), names::brokers_secret(cluster));
    let (old_ca, old) = tokio::try_join!(
        read_own(cluster, &ca_name, context),
        read_own(cluster, &brokers_name, context)
    )?;
    let spec = &cluster.spec;
    let mut given = BTreeMap::new();
    for name in spec
        .listeners
        .iter()
        .flat_map(|it| &it.certificate_secret)
        .chain(&spec.certificates.ca_secret)
    {
        given.extend(read(cluster, name, context).await?.map(|it| (name.clone(), it.files)));
    }

    let now = now();
    let own_ca = plan::own_ca(cluster, old_ca.as_ref().map(|it| &it.files), now)
        .map_err(|error| Verdict::blocked("InvalidCertificate", plan::unusable(&ca_name, error)))?;
    let old_files = &old.as_ref().map(|it| it.files.clone()).unwrap_or_default();
    let plan = plan::plan(&plan::Situation {
        cluster,
        needs,
        own_ca: &own_ca,
        given: &given,
        old: old_files,
        now,
    });

    // The CA comes first, and has no owner: clients go on trusting a cluster that is made again.
    let owner = cluster.controller_owner_ref(&()).map(|it| vec![it]);
    for (name, old, files, owner_references) in
        [(ca_name, old_ca, &own_ca, None), (brokers_name, old, &plan.files, owner)]
    {
        let (namespace, labels) = (cluster.namespace(), Some(names::labels(cluster)));
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            namespace,
            labels,
            owner_references,
            ..Default::default()
        };
        secrets::write(context, old.as_ref(), metadata, files)
            .await
            .map_err(|it| failure("write", &name, it))?;
    }
    dialers::refresh(cluster, &plan.files, context);
    let clients_ca = plan.files.get(files::CLIENTS_CA).map(str::to_owned);
    Ok(Outcome { problem: plan.problem, is_complete: plan.is_complete, clients_ca })
}

/// A Secret in the cluster's namespace.
pub async fn read(
    cluster: &KafkaCluster,
    name: &str,
    context: &Context,
) -> Result<Option<Stored>, Verdict> {
    secrets::read(&context.client, names::namespace(cluster), name)
        .await
        .map_err(|it| failure("read", name, it))
}

async fn read_own(
    cluster: &KafkaCluster,
    name: &str,
    context: &Context,
) -> Result<Option<Stored>, Verdict> {
    let found = read(cluster, name, context).await?;
    let is_ours = |it: &Stored| {
        it.metadata.labels.as_ref().and_then(|it| it.get(names::CLUSTER_LABEL))
            == cluster.metadata.name.as_ref()
    };
    if found.as_ref().is_none_or(is_ours) {
        return Ok(found);
    }
    let message =
        format!("Secret {name} is not this cluster's; remove it, or give the cluster another name");
    Err(Verdict::blocked("NameTaken", message))
}

fn failure(step: &str, name: &str, error: kube::Error) -> Verdict {
    let failure = Failure::of_kubernetes(format!("{step} Secret {name}"), error);
    Verdict::blocked("ApplyFailed", failure.to_string())
}
