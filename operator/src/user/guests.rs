//! What a User from another namespace than its cluster's may be allowed. No I/O.

use std::sync::Arc;

use klamm_metadata::access::WILDCARD;
use kube::ResourceExt;

use super::resource::{AclRule, Kind, Operation, User};
use crate::group::ConsumerGroup;
use crate::topic::Topic;

/// Of one namespace in one cluster. Every broker holds them, and each check reads those of its resource.
pub const MAX_ACLS: usize = 5000;

/// Who has which names in the cluster.
pub trait Holders {
    fn topic(&self, name: &str) -> Option<Arc<Topic>>;
    fn group(&self, id: &str) -> Option<Arc<ConsumerGroup>>;
    /// Whether the name is kept for `namespace` by the way it starts.
    fn is_kept_for(&self, name: &str, namespace: &str) -> bool;
}

/// Why a User in `namespace` cannot have this rule.
pub fn objection(rule: &AclRule, namespace: &str, holders: &impl Holders) -> Option<String> {
    if rule.deny {
        return None;
    }
    let Some(name) = rule.name.as_deref().filter(|&name| name != WILDCARD) else {
        return Some(
            "only a User in the cluster's namespace can have rights to * or to the Cluster"
                .to_owned(),
        );
    };
    let is_own = |holder: Option<String>| holder.as_deref() == Some(namespace);
    let (is_allowed, advice) = match rule.resource {
        _ if holders.is_kept_for(name, namespace) => return None,
        Kind::Topic if !rule.prefix => {
            let allows =
                |topic: Arc<Topic>| is_own(topic.namespace()) || shares(&topic, rule, namespace);
            (
                holders.topic(name).is_some_and(allows),
                "a Topic here, or one that has this namespace in readableBy or writableBy, or ",
            )
        }
        Kind::Group if !rule.prefix => (
            holders.group(name).is_some_and(|it| is_own(it.namespace())),
            "a ConsumerGroup here, or ",
        ),
        _ => (false, ""),
    };
    (!is_allowed).then(|| {
        format!(
            "the {:?} {name:?} needs {advice}a name that starts with \"{namespace}.\" in a cluster whose \
             allowedNamespaces has {namespace} by name",
            rule.resource
        )
    })
}

/// Whether `user` still fits, after the older of the Users that share its namespace and cluster.
pub fn has_room(user: &User, fellows: &[Arc<User>]) -> bool {
    let rank = |it: &User| (it.creation_timestamp(), it.name_any());
    let older = fellows.iter().map(|it| &**it).filter(|it| rank(it) < rank(user));
    // One more for its mark.
    let count =
        |it: &User| 1 + it.spec.acls.iter().map(|rule| rule.operations.len()).sum::<usize>();
    older.chain([user]).map(count).sum::<usize>() <= MAX_ACLS
}

fn shares(topic: &Topic, rule: &AclRule, namespace: &str) -> bool {
    let lists = |namespaces: &[String]| namespaces.iter().any(|it| it == namespace || it == "*");
    let (reads, writes) = (lists(&topic.spec.readable_by), lists(&topic.spec.writable_by));
    rule.operations.iter().all(|operation| match operation {
        Operation::Read => reads,
        Operation::Write => writes,
        Operation::Describe | Operation::DescribeConfigs => reads || writes,
        _ => false,
    })
}
