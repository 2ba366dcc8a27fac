//! Requests to one broker, of any make, that may be down or silent.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_wire::client::Client;
use klamm_wire::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreateTopicsRequest,
};
use klamm_wire::messages::metadata::{
    MetadataRequest, MetadataResponse, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_wire::{BrokerId, Request};
use tokio::runtime::{self, Runtime};

pub struct Peer {
    address: SocketAddr,
    limit: Duration,
    client: Option<Client>,
    runtime: Runtime,
}

impl Peer {
    /// Connects when it is first used, and again after each failure. A call takes at most `limit`.
    pub fn new(address: SocketAddr, limit: Duration) -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { address, limit, client: None, runtime })
    }

    pub fn call<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        let exchange = async {
            let mut client = match self.client.take() {
                Some(client) => client,
                None => Client::connect(&self.address.to_string(), "klamm-rig").await?,
            };
            let response = client.send(request).await?;
            self.client = Some(client);
            anyhow::Ok(response)
        };
        let answer =
            self.runtime.block_on(async { tokio::time::timeout(self.limit, exchange).await });
        answer.with_context(|| format!("{} did not answer a {}", self.address, R::NAME))?
    }

    pub fn view(&mut self) -> Result<View> {
        self.call(&MetadataRequest { topics: None, ..Default::default() }).map(View)
    }

    /// As [`placed_topic`] places it.
    pub fn create_topic(&mut self, name: &str, leaders: &[usize], brokers: usize) -> Result<()> {
        let topics = vec![placed_topic(name, leaders, brokers)];
        for result in self.call(&CreateTopicsRequest { topics, ..Default::default() })?.topics {
            ensure!(result.error_code.is_ok(), "cannot create {name}: {}", result.error_code);
        }
        Ok(())
    }
}

/// A partition for each of `leaders`, led by it and replicated on all `brokers`.
pub fn placed_topic(name: &str, leaders: &[usize], brokers: usize) -> CreatableTopic {
    let assign = |(partition_index, leader): (i32, &usize)| CreatableReplicaAssignment {
        partition_index,
        broker_ids: (0..brokers).map(|step| broker_id((leader + step) % brokers)).collect(),
    };
    CreatableTopic {
        name: name.into(),
        num_partitions: -1,
        replication_factor: -1,
        assignments: (0..).zip(leaders).map(assign).collect(),
        configs: Vec::new(),
    }
}

/// The cluster as one broker describes it.
#[derive(Debug)]
pub struct View(pub MetadataResponse);

impl View {
    pub fn topic(&self, name: &str) -> Option<&MetadataResponseTopic> {
        self.0.topics.iter().find(|topic| topic.name.as_deref() == Some(name))
    }

    pub fn leader(&self, topic: &str, index: i32) -> Option<usize> {
        let mut partitions = self.topic(topic)?.partitions.iter();
        host_of(partitions.find(|partition| partition.partition_index == index)?.leader_id)
    }

    /// By partition, if each has one.
    pub fn leaders(&self, topic: &str) -> Option<Vec<usize>> {
        let mut partitions: Vec<_> = self.topic(topic)?.partitions.iter().collect();
        partitions.sort_by_key(|partition| partition.partition_index);
        partitions.iter().map(|partition| host_of(partition.leader_id)).collect()
    }

    /// Whether all `brokers` are listed, and each partition has a leader and all of them in sync.
    pub fn is_whole(&self, brokers: usize) -> bool {
        self.0.brokers.len() == brokers
            && self.partitions().all(|partition| {
                partition.leader_id.known().is_some() && partition.isr_nodes.len() == brokers
            })
    }

    /// Rises with every election of a partition's leader.
    pub fn leader_epochs(&self) -> i64 {
        self.partitions().map(|partition| i64::from(partition.leader_epoch.0)).sum()
    }

    fn partitions(&self) -> impl Iterator<Item = &MetadataResponsePartition> {
        self.0.topics.iter().flat_map(|topic| &topic.partitions)
    }
}

/// A broker's id is the number of its host.
fn host_of(id: BrokerId) -> Option<usize> {
    id.0.try_into().ok()
}

fn broker_id(host: usize) -> BrokerId {
    BrokerId(host as i32)
}
