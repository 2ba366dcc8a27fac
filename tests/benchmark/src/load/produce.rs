//! Produces in a closed loop: each connection sends its next request when an earlier one is answered.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use klamm_wire::Records;
use klamm_wire::batch::Batch;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};

use super::link::{self, Link};
use super::{Generator, Shape, Topic};

#[derive(Clone, Copy)]
pub struct Traffic {
    pub shape: Shape,
    pub partitions: usize,
    /// Each writes to one partition.
    pub connections: usize,
    /// A connection's unanswered requests.
    pub in_flight: u64,
}

/// A turn ends at whichever comes first.
#[derive(Clone, Copy)]
pub struct Extent {
    pub time: Duration,
    /// Before compression, and without replicas.
    pub bytes: usize,
}

/// What has been acknowledged.
pub struct Sent {
    pub batch: Batch,
    pub requests: u64,
    pub time: Duration,
}

impl Sent {
    pub fn records(&self) -> u64 {
        self.requests * self.batch.header.record_count as u64
    }
}

impl Generator {
    /// With `acks=all`.
    pub fn produce(&self, topic: &Topic, traffic: Traffic, extent: Extent) -> Result<Sent> {
        let batch = traffic.shape.batch();
        self.run("producing", async {
            let senders = self.senders(topic, traffic.connections, &batch).await?;
            pump(senders, batch, traffic, extent, check_acknowledged).await
        })
    }

    /// Writes `batch` to every partition, with one request to each leader. Returns the records.
    pub fn write_to_all(&self, topic: &Topic, batch: &Batch) -> Result<u64> {
        let write = async |broker| {
            let indexes: Vec<_> = topic.led_by(broker).collect();
            if !indexes.is_empty() {
                let mut link = Link::open(self.brokers[broker], &self.dialer).await?;
                link.outgoing.send(&request(topic, &indexes, batch)?).await?;
                check_acknowledged(link.incoming.frame().await?)?;
            }
            anyhow::Ok(())
        };
        self.run("writing to every partition", try_join_all((0..self.brokers.len()).map(write)))?;
        Ok(topic.leaders.len() as u64 * batch.header.record_count as u64)
    }

    /// Each connection, with the request that it sends over and over.
    pub(super) async fn senders(
        &self,
        topic: &Topic,
        connections: usize,
        batch: &Batch,
    ) -> Result<Vec<(Link, Bytes)>> {
        let mut senders = Vec::new();
        for (index, &leader) in (0..).zip(&topic.leaders).cycle().take(connections) {
            let link = Link::open(self.brokers[leader], &self.dialer).await?;
            senders.push((link, request(topic, &[index], batch)?));
        }
        Ok(senders)
    }
}

pub(super) async fn pump(
    senders: Vec<(Link, Bytes)>,
    batch: Batch,
    traffic: Traffic,
    extent: Extent,
    check: fn(Bytes) -> Result<()>,
) -> Result<Sent> {
    let request_bytes = traffic.shape.record_bytes * batch.header.record_count as usize;
    let most = extent.bytes.div_ceil(request_bytes * senders.len()) as u64;
    let start = Instant::now();
    let pump_one = async |(mut link, frame): (Link, Bytes)| {
        let (mut sent, mut answered) = (0, 0);
        loop {
            while sent < most.min(answered + traffic.in_flight) && start.elapsed() < extent.time {
                link.outgoing.send(&frame).await?;
                sent += 1;
            }
            if answered == sent {
                return anyhow::Ok(sent);
            }
            check(link.incoming.frame().await?)?;
            answered += 1;
        }
    };
    let requests = try_join_all(senders.into_iter().map(pump_one)).await?.iter().sum();
    Ok(Sent { batch, requests, time: start.elapsed() })
}

fn request(topic: &Topic, indexes: &[i32], batch: &Batch) -> Result<Bytes> {
    let records = Records::Bytes(batch.to_bytes());
    let data = |&index: &i32| PartitionProduceData { index, records: records.clone() };
    let partition_data = indexes.iter().map(data).collect();
    let topic = TopicProduceData { topic_id: topic.id, partition_data, ..Default::default() };
    link::encode(&ProduceRequest {
        acks: -1,
        timeout_ms: 60_000,
        topic_data: vec![topic],
        ..Default::default()
    })
}

pub(super) fn check_acknowledged(frame: Bytes) -> Result<()> {
    let response = link::decode::<ProduceRequest>(frame)?;
    for answer in response.responses.iter().flat_map(|topic| &topic.partition_responses) {
        ensure!(answer.error_code.is_ok(), "partition {}: {}", answer.index, answer.error_code);
    }
    Ok(())
}
