//! Kafka's admin API, spoken to broker pods directly on their inter-broker listener.

mod access;
mod backlog;
mod configs;
mod connections;
mod groups;
mod leaders;
mod moves;
mod offsets;
mod records;
mod topics;

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_security::Dialer;
use klamm_wire::messages::describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
use klamm_wire::{BrokerId, ErrorCode, Request};

pub use backlog::{Backlog, RecordTimes};
pub use configs::{Edits, describe_edits};
pub use connections::Connections;
pub use groups::{Group, GroupMember, RECEIPT_TOPIC, Receipt};
pub use moves::{Disk, Move};
pub use offsets::{Edge, Log, Offsets};
#[cfg(test)]
pub use topics::PartitionLayout;
pub use topics::{Layout, Placement};

use crate::cluster::{BrokerPod, KafkaCluster, broker_pods, certificates};
use crate::context::Context;
use crate::status::Verdict;

/// For what a broker answers from memory.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// For what the controller must commit. The broker gets less, so that its answer comes first.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);
const BROKER_WRITE_TIMEOUT_MS: i32 = 15_000;
const MAX_BROKERS_TRIED: usize = 3;

#[derive(Clone, Debug, thiserror::Error)]
pub enum AdminError {
    #[error("no broker is ready; see the KafkaCluster's status")]
    NoBroker,
    #[error("cannot read the brokers' Secret: {0}")]
    Secret(String),
    #[error("broker {0} has no running pod")]
    NoPod(BrokerId),
    #[error("cannot reach {pod}: {cause}")]
    Unreachable { pod: String, cause: String },
    /// It names no pod: those tried take turns, and each new message would be a write of a status.
    #[error("cannot reach a ready broker: {0}")]
    AllUnreachable(String),
    #[error("the brokers answered {code}{}", .message.iter().map(|it| format!(": {it}")).collect::<String>())]
    Refused { code: ErrorCode, message: Option<String> },
    #[error("a broker's answer left out what was asked")]
    Incomplete,
}

/// The `Ready` condition of a resource that the error kept from being seen or changed.
impl From<AdminError> for Verdict {
    fn from(error: AdminError) -> Self {
        let message = error.to_string();
        match error {
            AdminError::NoBroker => Self::waiting("WaitingForBrokers", message),
            AdminError::Refused { code, .. } if !code.is_retriable() => {
                Self::blocked("Refused", message)
            }
            _ => Self::unknown("ClusterUnavailable", message),
        }
    }
}

fn check(code: ErrorCode, message: Option<String>) -> Result<(), AdminError> {
    if code.is_ok() { Ok(()) } else { Err(AdminError::Refused { code, message }) }
}

/// The one result of a request about one thing.
fn only<T>(results: Vec<T>) -> Result<T, AdminError> {
    results.into_iter().next().ok_or(AdminError::Incomplete)
}

/// Who is in the cluster, according to one of its brokers.
#[derive(Clone, Debug)]
pub struct Roster {
    pub cluster_id: String,
    pub controller: Option<BrokerId>,
    pub registered: BTreeSet<BrokerId>,
    /// Those that are not fenced.
    pub serving: BTreeSet<BrokerId>,
}

impl Roster {
    /// Those of the first `expected` brokers that are fenced or have never registered.
    pub fn not_serving(&self, expected: i32) -> Vec<BrokerId> {
        (0..expected).map(BrokerId).filter(|id| !self.serving.contains(id)).collect()
    }

    fn read(response: DescribeClusterResponse) -> Result<Self, AdminError> {
        check(response.error_code, response.error_message)?;
        let brokers = response.brokers.iter();
        Ok(Self {
            cluster_id: response.cluster_id,
            controller: response.controller_id.known(),
            registered: brokers.clone().map(|broker| broker.broker_id).collect(),
            serving: brokers.filter(|it| !it.is_fenced).map(|broker| broker.broker_id).collect(),
        })
    }
}

/// One pass's dealings with one cluster. Whatever any broker can answer goes to the same one,
/// since a broker shows the effect of a change that it has confirmed and another may not yet.
pub struct Admin<'a> {
    connections: &'a Connections,
    dialer: Dialer,
    pods: Vec<BrokerPod>,
    contact: BrokerId,
    pub roster: Roster,
}

impl<'a> Admin<'a> {
    /// Finds a ready broker that answers.
    pub async fn connect(context: &'a Context, cluster: &KafkaCluster) -> Result<Self, AdminError> {
        let dialer = certificates::dialer(cluster, context).await;
        let dialer = dialer.map_err(|error| AdminError::Secret(error.to_string()))?;
        Self::among(&context.connections, dialer, broker_pods(&context.pods, cluster)).await
    }

    pub async fn among(
        connections: &'a Connections,
        dialer: Option<Dialer>,
        pods: Vec<BrokerPod>,
    ) -> Result<Self, AdminError> {
        let dialer = dialer.ok_or(AdminError::NoBroker)?;
        let mut candidates: Vec<&BrokerPod> = pods.iter().filter(|pod| pod.is_ready()).collect();
        // The pods of a dead node look ready for most of a minute.
        candidates.sort_by_cached_key(|pod| connections.last_failure(pod));
        let request = DescribeClusterRequest { include_fenced_brokers: true, ..Default::default() };
        let mut failure = AdminError::NoBroker;
        for pod in candidates.into_iter().take(MAX_BROKERS_TRIED) {
            match connections
                .call((pod, &dialer), None, &request, READ_TIMEOUT)
                .await
                .and_then(Roster::read)
            {
                Ok(roster) => {
                    return Ok(Self { connections, dialer, contact: pod.id, pods, roster });
                }
                Err(AdminError::Unreachable { cause, .. }) => {
                    failure = AdminError::AllUnreachable(cause);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn pod(&self, broker: BrokerId) -> Result<(&BrokerPod, &Dialer), AdminError> {
        let pod = self.pods.iter().find(|pod| pod.id == broker);
        Ok((pod.ok_or(AdminError::NoPod(broker))?, &self.dialer))
    }

    async fn read<R: Request>(
        &self,
        broker: BrokerId,
        request: &R,
    ) -> Result<R::Response, AdminError> {
        self.connections.call(self.pod(broker)?, None, request, READ_TIMEOUT).await
    }

    /// For requests whose shape depends on the version.
    async fn read_version<R: Request>(
        &self,
        broker: BrokerId,
        version: i16,
        request: &R,
    ) -> Result<R::Response, AdminError> {
        self.connections.call(self.pod(broker)?, Some(version), request, READ_TIMEOUT).await
    }

    async fn write<R: Request>(&self, request: &R) -> Result<R::Response, AdminError> {
        self.connections.call(self.pod(self.contact)?, None, request, WRITE_TIMEOUT).await
    }
}
