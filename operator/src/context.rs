//! What all passes share: the Kubernetes client, the caches and the connections to brokers.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Client;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::Store;

use crate::admin::Connections;
use crate::claim::Claims;
use crate::cluster::certificates::Dialers;
use crate::cluster::{Applied, KafkaCluster, Views};
use crate::group::ConsumerGroup;
use crate::metrics::Metrics;
use crate::topic::Topic;
use crate::user::User;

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
    pub group_claims: Claims<ConsumerGroup>,
    pub users: Store<User>,
    /// Broker pods, without their specs.
    pub pods: Store<Pod>,
    /// Nodes, with only their addresses and the labels that count.
    pub nodes: Store<Node>,
    pub connections: Connections,
    /// Held to read while a User gets its rights, and to write while former ones lose theirs.
    pub rights: tokio::sync::RwLock<()>,
    pub dialers: Dialers,
    pub applied: Applied,
    pub views: Views,
}
