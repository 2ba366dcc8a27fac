//! User: a client's credentials, rights and quotas, and the Secret that its application mounts.

mod guests;
mod issue;
mod orphans;
mod resource;
mod rights;
mod secret;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_metadata::access::Acl;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
pub use orphans::revoke_orphans;
pub use resource::User;

use self::guests::Holders;
use self::resource::UserStatus;
use self::rights::Wanted;
use self::secret::Proof;
use crate::admin::Admin;
use crate::claim;
use crate::cluster::{self, KafkaCluster};
use crate::context::Context;
use crate::group::ConsumerGroup;
use crate::status::{self, Verdict};
use crate::topic::Topic;

/// Secrets are not watched, so this bounds how long an edit to one, or to an ACL, goes unnoticed.
const RECHECK_READY: Duration = Duration::from_secs(60);
const RECHECK_UNREADY: Duration = Duration::from_secs(5);
/// How often a certificate is looked at in its lifetime, at the least.
const LOOKS_PER_LIFETIME: u32 = 16;

pub async fn reconcile(user: &User, context: &Context) -> kube::Result<Duration> {
    if user.metadata.deletion_timestamp.is_some() {
        return Ok(RECHECK_READY);
    }
    let mut status = user.status.clone().unwrap_or_default();
    (status.rotations, status.rotated_for) = user.rotations();
    let cluster = context.clusters.get(&user.cluster());
    let (verdict, recheck) = match claim::admit(user, &user.spec.cluster_ref, cluster) {
        Err(verdict) => (verdict, RECHECK_READY),
        Ok(cluster) => match converge(user, &cluster, &mut status, context).await {
            Ok(verdict) => (
                verdict,
                RECHECK_READY.min(cluster.spec.certificates.lifetime() / LOOKS_PER_LIFETIME),
            ),
            Err(verdict) => (verdict, RECHECK_UNREADY),
        },
    };
    status::publish(context, user, status, &[verdict]).await?;
    Ok(recheck)
}

/// An error is worth another try soon.
async fn converge(
    user: &User,
    cluster: &KafkaCluster,
    status: &mut UserStatus,
    context: &Context,
) -> Result<Verdict, Verdict> {
    let name = user.user_name();
    status.principal = Some(rights::principal(&name));
    let proof = issue::converge(user, cluster, context).await;
    // Rights that were given after a revocation had looked would have no mark, and stay for good.
    let _no_revocation = context.rights.read().await;
    if !is_current(user, context) {
        return Err(Verdict::waiting("Changing", "the User or its cluster has just changed"));
    }
    let image = cluster::read_metadata(cluster, context).await;
    let image =
        image.map_err(|error| Verdict::unknown("MetadataUnreadable", error.to_string()))?.image;

    let (acls, objection) = acls(user, &InCluster(cluster, context));
    let password =
        if let Ok(Proof::Password(password)) = &proof { Some(password.clone()) } else { None };
    let wanted = Wanted { acls, rates: user.spec.quotas.to_rates(), password };
    let is_fellow =
        |it: &User| it.metadata.namespace == user.metadata.namespace && it.belongs_to(cluster);
    let has_room =
        !user.is_guest() || guests::has_room(user, &context.users.state_filter(is_fellow));
    let mut steps = rights::steps(&name, has_room.then_some(wanted), &image);
    // Trouble with the Secret must not keep a right from being withdrawn.
    let keeps_password = has_room && proof.as_ref().is_err_and(|it| !it.outdates_password);
    steps.retain(|step| !(keeps_password && matches!(step, rights::Step::SetPassword(..))));
    if !steps.is_empty() {
        if cluster.spec.paused {
            return Ok(claim::paused("change the user's rights"));
        }
        rights::take(&name, &steps, &Admin::connect(context, cluster).await?).await?;
    }

    if !has_room {
        let message = format!(
            "the Users of one namespace may have {} ACLs in this cluster; this one gets none",
            guests::MAX_ACLS
        );
        return Ok(Verdict::blocked("TooManyRules", message));
    }
    status.certificate_expiry = match proof.map_err(|trouble| trouble.verdict)? {
        Proof::Certificate(keys) => {
            keys.certificate().ok().and_then(|it| it.not_after.try_into().ok()).map(Time)
        }
        Proof::Password(_) => None,
    };
    Ok(match objection {
        Some(cause) => Verdict::blocked("RuleNotAllowed", format!("a rule is left out: {cause}")),
        None => Verdict::ready(format!("the Secret {} has its credentials", user.name_any())),
    })
}

/// Those that it may have, and why it may not have the first of the others.
fn acls(user: &User, holders: &impl Holders) -> (BTreeSet<Acl>, Option<String>) {
    let (principal, namespace) =
        (rights::principal(&user.user_name()), user.namespace().unwrap_or_default());
    let (mut acls, mut first_objection) = (BTreeSet::new(), None);
    for rule in &user.spec.acls {
        match user.is_guest().then(|| guests::objection(rule, &namespace, holders)).flatten() {
            Some(objection) => _ = first_objection.get_or_insert(objection),
            None => acls.extend(rule.to_acls(&principal)),
        }
    }
    (acls, first_objection)
}

struct InCluster<'a>(&'a KafkaCluster, &'a Context);

impl Holders for InCluster<'_> {
    fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        claim::holder(self.0, name, &self.1.topic_claims, self.1)
    }

    fn group(&self, id: &str) -> Option<Arc<ConsumerGroup>> {
        claim::holder(self.0, id, &self.1.group_claims, self.1)
    }

    fn is_kept_for(&self, name: &str, namespace: &str) -> bool {
        self.0.namespace_behind(name) == Some(namespace)
    }
}

/// Whether the caches still show the User, under the same name and in its cluster's favour.
fn is_current(user: &User, context: &Context) -> bool {
    let cached =
        context.users.get(&ObjectRef::from_obj(user)).zip(context.clusters.get(&user.cluster()));
    cached
        .is_some_and(|(it, cluster)| it.belongs_to(&cluster) && it.user_name() == user.user_name())
}

impl User {
    pub fn cluster(&self) -> ObjectRef<KafkaCluster> {
        self.spec.cluster_ref.resolve(self)
    }

    /// Whether its rights depend on who holds a topic or a group of this name.
    pub fn depends_on(&self, name: &str) -> bool {
        self.spec.acls.iter().any(|rule| rule.name.as_deref() == Some(name)) && self.is_guest()
    }

    fn belongs_to(&self, cluster: &KafkaCluster) -> bool {
        self.metadata.deletion_timestamp.is_none()
            && self.cluster() == ObjectRef::from_obj(cluster)
            && cluster.allows(&self.namespace().unwrap_or_default())
    }
}
