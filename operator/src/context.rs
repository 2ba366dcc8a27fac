//! What all passes share: the Kubernetes client, the caches and the connections to brokers.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::PartialObjectMeta;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::Store;
use kube::{Client, ResourceExt};

use crate::admin::{Admin, Connections};
use crate::claim::Claims;
use crate::cluster::{Applied, ClusterRef, KafkaCluster, Views};
use crate::metrics::Metrics;
use crate::status::Verdict;
use crate::topic::Topic;

/// The operator's name as a field manager, a reporter of events and a Kafka client.
pub const MANAGER: &str = "klamm-operator";

pub struct Context {
    pub client: Client,
    pub recorder: Recorder,
    pub metrics: Metrics,
    /// The image of new clusters that name none.
    pub default_image: String,
    pub clusters: Store<KafkaCluster>,
    pub topic_claims: Claims<Topic>,
    /// Broker pods, without their specs.
    pub pods: Store<Pod>,
    /// Nodes, with the zone label alone.
    pub nodes: Store<PartialObjectMeta<Node>>,
    pub connections: Connections,
    pub applied: Applied,
    pub views: Views,
}

impl Context {
    /// The cluster that `holder` refers to and a way to talk to it, or why `holder` is not ready.
    pub async fn reach(
        &self,
        holder: &impl ResourceExt,
        reference: &ClusterRef,
    ) -> Result<(Arc<KafkaCluster>, Admin<'_>), Verdict> {
        let cluster = self.clusters.get(&reference.resolve(holder)).ok_or_else(|| {
            let message = format!(
                "there is no KafkaCluster {:?} in this namespace; create it",
                reference.name
            );
            Verdict::blocked("ClusterNotFound", message)
        })?;
        let admin = Admin::connect(self, &cluster).await?;
        Ok((cluster, admin))
    }
}
