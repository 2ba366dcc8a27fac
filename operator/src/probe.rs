//! What `helm test` runs: a record passes through every broker of a cluster, in a topic made for that.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use klamm_settings::Configs;
use klamm_wire::batch::BatchBuilder;
use klamm_wire::client::open_socket;
use klamm_wire::{BrokerId, ErrorCode};
use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout};

use crate::admin::{Admin, AdminError, Connections, Log, Placement};
use crate::cluster::names::{self, Child};
use crate::cluster::{KafkaCluster, brokers_among, certificates};

const REPLICAS: i32 = 3;
/// For a Service to answer, and for a broker to learn of the new topic.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("cannot ask Kubernetes: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error("there is no KafkaCluster {0:?} in this namespace")]
    NoCluster(String),
    #[error(transparent)]
    Brokers(#[from] AdminError),
    #[error("broker {0} does not serve; see the KafkaCluster's status")]
    NotServing(BrokerId),
    #[error("{0} accepts no connections: {1}")]
    Service(String, String),
    #[error("no record passes through broker {0}: {1}")]
    Passage(BrokerId, AdminError),
    #[error("broker {0} gave back another record than it was sent")]
    Altered(BrokerId),
}

/// Probes the cluster of that name in the client's own namespace, and prints what has worked.
pub async fn probe(name: &str) -> Result<(), ProbeError> {
    let client = Client::try_default().await?;
    // The operator's rights allow a list, and no get.
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let mut found = Api::<KafkaCluster>::default_namespaced(client.clone()).list(&named).await?;
    let cluster = found.items.pop().ok_or_else(|| ProbeError::NoCluster(name.to_owned()))?;
    let labelled = ListParams::default().labels(&format!("{}={name}", names::CLUSTER_LABEL));
    let pods = Api::<Pod>::default_namespaced(client.clone()).list(&labelled).await?;

    let (connections, dialer) =
        (Connections::default(), certificates::fresh_dialer(&cluster, &client).await?);
    let admin = Admin::among(&connections, dialer, brokers_among(&pods, &cluster)).await?;
    if let Some(&absent) = admin.roster.not_serving(cluster.spec.replicas).first() {
        return Err(ProbeError::NotServing(absent));
    }
    for listener in &cluster.spec.listeners {
        let address = format!("{}:{}", Child::BootstrapService.host(&cluster), listener.port);
        dial(&address).await?;
        println!("{address} accepts connections");
    }
    pass_records(&admin, cluster.spec.replicas).await
}

/// A Service refuses connections until its endpoints have reached the node.
async fn dial(address: &str) -> Result<(), ProbeError> {
    let mut cause = format!("no answer within {PATIENCE:?}");
    let attempts = async {
        while let Err(error) = open_socket(address).await {
            cause = error.to_string();
            sleep(RETRY).await;
        }
    };
    let opened = timeout(PATIENCE, attempts).await;
    opened.map_err(|_| ProbeError::Service(address.to_owned(), cause))
}

/// Each broker leads the partition with its own number.
async fn pass_records(admin: &Admin<'_>, brokers: i32) -> Result<(), ProbeError> {
    let topic = format!("klamm-probe-{}", Timestamp::now().as_microsecond());
    let replicas =
        |leader| (0..brokers.min(REPLICAS)).map(move |n| BrokerId((leader + n) % brokers));
    let placement = Placement::Explicit((0..brokers).map(|it| replicas(it).collect()).collect());
    // Whatever the cluster's default is, the bytes must come back as they went.
    let configs = Configs::from([("compression.type".to_owned(), "producer".to_owned())]);
    admin.create_topic(&topic, &placement, &configs).await?;
    let layout = admin.layouts([&*topic]).await?.remove(&topic);
    let topic_id = layout.ok_or(AdminError::Incomplete)?.id;

    let passes = async {
        for index in 0..brokers {
            pass_record(admin, Log { topic: &topic, topic_id, index, leader: BrokerId(index) })
                .await?;
            println!("broker {index} took a record with acks=all, and gave it back");
        }
        Ok(())
    };
    let outcome: Result<(), ProbeError> = passes.await;
    match admin.delete_topic(topic_id).await {
        Err(AdminError::Refused { code: ErrorCode::TOPIC_DELETION_DISABLED, .. }) => {
            println!("the topic {topic} stays, since delete.topic.enable is false");
            outcome
        }
        deleted => outcome.and(deleted.map(drop).map_err(Into::into)),
    }
}

async fn pass_record(admin: &Admin<'_>, log: Log<'_>) -> Result<(), ProbeError> {
    let mut batch = BatchBuilder::new(Timestamp::now().as_millisecond());
    batch.push(Some(log.topic.as_bytes()), Some(log.leader.to_string().as_bytes()));
    let (sent, deadline) = (batch.finish(), Instant::now() + PATIENCE);
    let failed = |error| ProbeError::Passage(log.leader, error);
    let offset = loop {
        match admin.append(log, &sent).await {
            Err(AdminError::Refused { code, .. })
                if code.is_retriable() && Instant::now() < deadline =>
            {
                sleep(RETRY).await;
            }
            appended => break appended.map_err(failed)?,
        }
    };
    let read = admin.batch_at(log, offset).await.map_err(failed)?;
    match read.is_some_and(|read| read.body == sent.body) {
        true => Ok(()),
        false => Err(ProbeError::Altered(log.leader)),
    }
}
