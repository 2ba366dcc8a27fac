//! What a User from another namespace than its cluster's may be allowed. No I/O.

use std::sync::Arc;

use kube::ResourceExt;

use super::resource::{AclRule, Kind, Operation};
use crate::group::ConsumerGroup;
use crate::topic::Topic;

/// The resources that hold a name in the cluster.
pub trait Holders {
    fn topic(&self, name: &str) -> Option<Arc<Topic>>;
    fn group(&self, id: &str) -> Option<Arc<ConsumerGroup>>;
}

/// Why a User in `namespace` cannot have this rule.
pub fn objection(rule: &AclRule, namespace: &str, holders: &impl Holders) -> Option<String> {
    if rule.deny {
        return None;
    }
    let Some(name) = rule.name.as_deref() else {
        return Some(
            "only a User in the cluster's namespace can have rights to the Cluster".to_owned(),
        );
    };
    let own_prefix = format!("{namespace}.");
    let is_own = |holder: Option<String>| holder.as_deref() == Some(namespace);
    let (is_allowed, advice) = match rule.resource {
        _ if name.starts_with(&own_prefix) => return None,
        Kind::Topic if !rule.prefix => {
            let allows =
                |topic: Arc<Topic>| is_own(topic.namespace()) || shares(&topic, rule, namespace);
            (
                holders.topic(name).is_some_and(allows),
                "a Topic here, or one that names this namespace in readableBy or writableBy, or ",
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
            "the {:?} {name:?} needs {advice}a name that starts with {own_prefix:?}",
            rule.resource
        )
    })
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
