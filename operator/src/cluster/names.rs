//! The names, labels and ports of a cluster's objects.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::ResourceExt;
use kube::api::ApiResource;
use kube::runtime::reflector::ObjectRef;

use super::KafkaCluster;
use crate::context::MANAGER;

pub const INTERNAL_PORT: u16 = 9091;
pub const CLIENT_PORT: u16 = 9092;
pub const HTTP_PORT: u16 = 9404;

pub const CLUSTER_LABEL: &str = "klamm.dev/cluster";
pub const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// On the Services of an external listener.
pub const LISTENER_LABEL: &str = "klamm.dev/listener";
/// On nodes that are not meant to take traffic from outside.
pub const NO_ENTRANCE_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";

pub const CONTAINER: &str = "broker";
/// The claim template, and so the volume with the logs.
pub const DATA_VOLUME: &str = "data";

/// On a pod: its origin.
pub const MADE_FROM: &str = "klamm.dev/made-from";
/// On a KafkaCluster, each new value restarts every broker. On a pod, it restarts that one.
pub const RESTART: &str = "klamm.dev/restart";
/// What `kubectl rollout restart` puts on the pod template.
pub const ROLLOUT_RESTART: &str = "kubectl.kubernetes.io/restartedAt";
/// On the StatefulSet: the image to use while the spec names none.
pub const DEFAULT_IMAGE: &str = "klamm.dev/default-image";
/// On the ConfigMap that outlives a cluster.
pub const NOTES: &str = "klamm.dev/notes";

/// The objects that make up a cluster, in the order of applying: pods need all that precedes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Child {
    ServiceAccount,
    Role,
    RoleBinding,
    BootstrapService,
    BrokersService,
    DisruptionBudget,
    NetworkPolicy,
    Ca,
    Notes,
    Zones,
    Addresses,
    Settings,
    StatefulSet,
}

impl Child {
    pub const ALL: [Self; 13] = [
        Self::ServiceAccount,
        Self::Role,
        Self::RoleBinding,
        Self::BootstrapService,
        Self::BrokersService,
        Self::DisruptionBudget,
        Self::NetworkPolicy,
        Self::Ca,
        Self::Notes,
        Self::Zones,
        Self::Addresses,
        Self::Settings,
        Self::StatefulSet,
    ];

    pub fn name(self, cluster: &KafkaCluster) -> String {
        let suffix = match self {
            Self::BootstrapService => "bootstrap",
            Self::BrokersService => "brokers",
            Self::Ca => "ca",
            Self::Addresses => "addresses",
            Self::Notes => "notes",
            Self::Zones => "zones",
            _ => "broker",
        };
        format!("{}-{suffix}", cluster.name_any())
    }

    pub fn kind(self) -> ApiResource {
        match self {
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::Role => ApiResource::erase::<Role>(&()),
            Self::RoleBinding => ApiResource::erase::<RoleBinding>(&()),
            Self::BootstrapService | Self::BrokersService => ApiResource::erase::<Service>(&()),
            Self::DisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Self::Ca | Self::Notes | Self::Zones | Self::Addresses | Self::Settings => {
                ApiResource::erase::<ConfigMap>(&())
            }
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        }
    }

    /// Whether a pod that starts without it as planned would fail, or run with old settings.
    pub fn is_needed_by_pods(self) -> bool {
        !matches!(
            self,
            Self::BootstrapService
                | Self::DisruptionBudget
                | Self::NetworkPolicy
                | Self::Ca
                | Self::Notes
        )
    }

    /// As `kubectl` would take it: "Service main-bootstrap".
    pub fn title(self, cluster: &KafkaCluster) -> String {
        format!("{} {}", self.kind().kind, self.name(cluster))
    }

    /// A Service's host name. It ends before the cluster domain, which every pod's resolver adds.
    pub fn host(self, cluster: &KafkaCluster) -> String {
        format!("{}.{}.svc", self.name(cluster), namespace(cluster))
    }
}

pub fn namespace(cluster: &KafkaCluster) -> &str {
    cluster.metadata.namespace.as_deref().unwrap_or_default()
}

pub fn brokers_secret(cluster: &KafkaCluster) -> String {
    Child::StatefulSet.name(cluster)
}

pub fn ca_secret(cluster: &KafkaCluster) -> String {
    format!("{}-ca", brokers_secret(cluster))
}

pub fn pod(cluster: &KafkaCluster, index: i32) -> String {
    format!("{}-{index}", Child::StatefulSet.name(cluster))
}

/// As the StatefulSet names a broker's volume claim.
pub fn claim(cluster: &KafkaCluster, index: i32) -> String {
    format!("{DATA_VOLUME}-{}", pod(cluster, index))
}

pub fn pod_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix(DATA_VOLUME)?.strip_prefix('-')
}

/// The labels of all of a cluster's objects, pods and claims. They are also the StatefulSet's
/// selector, which cannot change.
pub fn labels(cluster: &KafkaCluster) -> BTreeMap<String, String> {
    [
        ("app.kubernetes.io/name", "klamm-broker"),
        (MANAGED_BY_LABEL, MANAGER),
        (CLUSTER_LABEL, &cluster.name_any()),
    ]
    .map(|(key, value)| (key.to_owned(), value.to_owned()))
    .into()
}

/// Selects the objects of all clusters.
pub fn managed_selector() -> String {
    format!("{MANAGED_BY_LABEL}={MANAGER}")
}

/// The cluster that an object is labelled as a part of.
pub fn cluster_of<K: ResourceExt>(object: &K) -> Option<ObjectRef<KafkaCluster>> {
    Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
}
