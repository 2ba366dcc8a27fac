//! How other resources refer to a KafkaCluster, and which of them it lets in.

use kube::runtime::reflector::ObjectRef;
use kube::{KubeSchema, ResourceExt};
use serde::{Deserialize, Serialize};

use super::{KafkaCluster, names};

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("self == oldSelf").message(
    "clusterRef cannot change: create another resource for the other cluster"
))]
pub struct ClusterRef {
    /// The name of a KafkaCluster.
    #[schemars(length(min = 1, max = 40))]
    pub name: String,
    /// Its namespace; by default, this resource's. A cluster in another namespace must list this one in `spec.allowedNamespaces`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

impl ClusterRef {
    /// The cluster that this means in the spec of `holder`.
    pub fn resolve(&self, holder: &impl ResourceExt) -> ObjectRef<KafkaCluster> {
        let namespace = self.namespace.as_ref().or(holder.meta().namespace.as_ref());
        ObjectRef::new(&self.name).within(namespace.map_or("", String::as_str))
    }
}

impl KafkaCluster {
    /// The namespace that a topic's or group's name is kept for: the one before its first dot, if
    /// the cluster knows that one by name.
    pub fn namespace_behind<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (first, _) = name.split_once('.')?;
        (first == names::namespace(self)
            || self.spec.allowed_namespaces.iter().any(|it| it == first))
        .then_some(first)
    }

    /// Whether that leaves the name open to `namespace`. The cluster's own may claim any.
    pub fn lets_claim(&self, namespace: &str, name: &str) -> bool {
        namespace == names::namespace(self)
            || self.namespace_behind(name).is_none_or(|it| it == namespace)
    }

    /// Whether resources in `namespace` may refer to this cluster.
    pub fn allows(&self, namespace: &str) -> bool {
        namespace == names::namespace(self)
            || self.spec.allowed_namespaces.iter().any(|it| it == "*" || it == namespace)
    }
}
