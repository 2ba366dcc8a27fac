//! How other resources refer to a KafkaCluster.

use kube::runtime::reflector::ObjectRef;
use kube::{KubeSchema, ResourceExt};
use serde::{Deserialize, Serialize};

use super::KafkaCluster;

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("self == oldSelf").message(
    "clusterRef cannot change: create another resource for the other cluster"
))]
pub struct ClusterRef {
    /// The name of a KafkaCluster in the same namespace.
    #[schemars(length(min = 1, max = 40))]
    pub name: String,
}

impl ClusterRef {
    /// The cluster that this means in the spec of `holder`.
    pub fn resolve(&self, holder: &impl ResourceExt) -> ObjectRef<KafkaCluster> {
        ObjectRef::new(&self.name).within(&holder.namespace().unwrap_or_default())
    }
}
