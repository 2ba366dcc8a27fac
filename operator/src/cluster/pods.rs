//! What the operator needs to know of a broker's pod.

use std::net::{IpAddr, SocketAddr};

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use klamm_wire::BrokerId;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};

use super::origin::Origin;
use super::{KafkaCluster, names};

/// Time enough to pull an image, or to move a volume between nodes.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub struct BrokerPod {
    pub id: BrokerId,
    pub name: String,
    pub uid: String,
    /// Of the inter-broker listener.
    pub address: Option<SocketAddr>,
    pub health: Health,
    /// It has been starting, or stopping, for too long.
    pub is_overdue: bool,
    pub origin: Origin,
    /// Someone has put the restart annotation on this very pod.
    pub asks_restart: bool,
    /// It tells clients of an address that is no longer its own.
    pub has_old_address: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    Ready,
    /// Its process runs, and may be in some ISRs already.
    CatchingUp,
    /// The same, after a process in this pod has ended.
    Recovering,
    /// It was ready when its node last reported. Its process may still run.
    Unheard,
    /// It has had no process yet.
    #[default]
    Starting,
    /// It has no process, for this reason.
    Failing(String),
    Stopping,
}

impl Health {
    /// Whether a process runs that has not been told to stop.
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Ready | Self::CatchingUp | Self::Recovering | Self::Unheard)
    }
}

impl BrokerPod {
    pub fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }

    /// Its health, for a person.
    pub fn describe(&self) -> &str {
        match &self.health {
            Health::Ready => "ready",
            Health::CatchingUp => "catching up",
            Health::Recovering => "catching up after a crash",
            Health::Unheard => "its node is not ready",
            Health::Starting if self.is_overdue => "slow to start; see its events",
            Health::Starting => "starting",
            Health::Failing(reason) => reason,
            Health::Stopping if self.is_overdue => "past its time to stop; see its node",
            Health::Stopping => "stopping",
        }
    }

    /// Why it must restart; empty if it is current.
    pub(super) fn changes_to(&self, wanted: &Origin) -> Vec<String> {
        let mut changes = self.origin.changes_to(wanted);
        if changes.is_empty() && self.has_old_address {
            changes.push("its address".to_owned());
        }
        if changes.is_empty() && self.asks_restart {
            changes.push(names::RESTART.to_owned());
        }
        changes
    }

    fn read(pod: &Pod) -> Option<Self> {
        let ip =
            pod.status.as_ref().and_then(|status| status.pod_ip.as_ref()?.parse::<IpAddr>().ok());
        let health = match (&pod.metadata.deletion_timestamp, &pod.status) {
            (Some(_), _) => Health::Stopping,
            (None, None) => Health::Starting,
            (None, Some(status)) => health(status),
        };
        // The deletion timestamp is the end of the grace period.
        let since = match health {
            Health::Starting => pod.metadata.creation_timestamp.as_ref(),
            _ => pod.metadata.deletion_timestamp.as_ref(),
        };
        Some(Self {
            id: BrokerId(pod.labels().get(names::POD_INDEX_LABEL)?.parse().ok()?),
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            address: ip.map(|ip| SocketAddr::new(ip, names::INTERNAL_PORT)),
            health,
            is_overdue: since.is_some_and(|it| Timestamp::now().duration_since(it.0) > PATIENCE),
            origin: Origin::read(pod.annotations()),
            asks_restart: pod.annotations().contains_key(names::RESTART),
            has_old_address: false,
        })
    }
}

fn health(status: &PodStatus) -> Health {
    let condition = |kind, truth| {
        status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == truth)
    };
    if condition("Ready", "True").is_some() {
        return Health::Ready;
    }
    // For a lost node, Kubernetes takes back `Ready` alone. A kubelet would give a reason.
    let is_overruled = condition("Ready", "False").is_some_and(|it| it.reason.is_none());
    if is_overruled && condition("ContainersReady", "True").is_some() {
        return Health::Unheard;
    }
    if let Some(unscheduled) = condition("PodScheduled", "False") {
        return Health::Failing(unscheduled.message.clone().unwrap_or("unschedulable".to_owned()));
    }
    // A webhook may have added other containers.
    let broker = status.container_statuses.iter().flatten().find(|it| it.name == names::CONTAINER);
    let Some((broker, state)) = broker.and_then(|it| Some((it, it.state.as_ref()?))) else {
        return Health::Starting;
    };
    match state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref()) {
        _ if state.running.is_some() && broker.restart_count > 0 => Health::Recovering,
        _ if state.running.is_some() => Health::CatchingUp,
        _ if state.terminated.is_some() => Health::Failing("its process has ended".to_owned()),
        None | Some("ContainerCreating" | "PodInitializing") => Health::Starting,
        Some(reason) => Health::Failing(reason.to_owned()),
    }
}

/// The cluster's pods as last watched, by broker id.
pub fn broker_pods(pods: &Store<Pod>, cluster: &KafkaCluster) -> Vec<BrokerPod> {
    let owner = Some(ObjectRef::from_obj(cluster));
    let ours = pods.state_filter(|pod| names::cluster_of(pod) == owner);
    brokers_among(ours.iter().map(|pod| &**pod), cluster)
}

pub fn brokers_among<'a>(
    pods: impl IntoIterator<Item = &'a Pod>,
    cluster: &KafkaCluster,
) -> Vec<BrokerPod> {
    let mut brokers: Vec<BrokerPod> = pods.into_iter().filter_map(BrokerPod::read).collect();
    brokers.retain(|broker| broker.name == names::pod(cluster, broker.id.0));
    brokers.sort_by_key(|broker| broker.id);
    brokers
}
