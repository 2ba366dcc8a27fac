//! The series of topics and partitions.
//!
//! Each replica reports its own traffic and size. All else about a partition comes from its leader
//! alone, or from the controller while it has none.

use std::sync::atomic::{AtomicU64, Ordering};

use klamm_metadata::{Partition, Topic};
use klamm_wire::Offset;

use super::page::{Labels, Page};
use crate::replication::{Extent, Hosted};

/// They live as long as this broker hosts the topic.
#[derive(Default)]
pub struct TopicMetrics {
    pub messages_in: Count,
    pub bytes_in: Count,
    pub bytes_out: Count,
    pub produce_requests: Count,
    pub failed_produce_requests: Count,
    pub fetch_requests: Count,
    pub failed_fetch_requests: Count,
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn inc(&self) {
        self.inc_by(1);
    }

    pub fn inc_by(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }
}

/// A partition that this broker speaks for.
struct Row<'a> {
    labels: Labels,
    topic: &'a Topic,
    partition: &'a Partition,
    extent: Option<Extent>,
}

pub(super) fn is_under_replicated(partition: &Partition) -> bool {
    partition.isr.len() + partition.adding.len() < partition.replicas.len()
}

pub(super) fn write(page: &mut Page, hosted: &Hosted, is_controller: bool) {
    write_traffic(page, hosted);
    let mut counts = page.gauges("kafka_topic_partitions", "A topic's partitions.");
    for topic in hosted.image().topics().filter(|_| is_controller) {
        counts.sample(&Labels::of("topic", &topic.name), topic.partitions.len());
    }
    if hosted.settings.metrics_per_partition {
        write_partitions(page, hosted, is_controller);
    }
}

fn write_traffic(page: &mut Page, hosted: &Hosted) {
    let topics: Vec<_> =
        hosted.topics().map(|it| (Labels::of("topic", &it.metadata.name), it)).collect();
    let mut counter = |name, help, pick: fn(&TopicMetrics) -> &Count| {
        let counts = topics.iter().map(|(labels, it)| (labels, &pick(&it.metrics).0));
        page.counters(&format!("kafka_server_brokertopicmetrics_{name}_total"), help)
            .samples(counts.map(|(labels, count)| (labels, count.load(Ordering::Relaxed))));
    };
    counter("messagesin", "Records that producers have written.", |it| &it.messages_in);
    counter("bytesin", "Bytes that producers have written.", |it| &it.bytes_in);
    counter("bytesout", "Bytes that consumers have fetched.", |it| &it.bytes_out);
    counter("totalproducerequests", "Writes to a partition.", |it| &it.produce_requests);
    counter("failedproducerequests", "Writes that were refused.", |it| &it.failed_produce_requests);
    counter("totalfetchrequests", "Reads of a partition.", |it| &it.fetch_requests);
    counter("failedfetchrequests", "Reads that were refused.", |it| &it.failed_fetch_requests);

    let mut sizes = page.gauges("klamm_topic_size_bytes", "Bytes in a topic's replicas here.");
    for (labels, topic) in &topics {
        sizes.sample(labels, topic.partitions().map(|it| it.size_bytes()).sum::<u64>());
    }
}

fn write_partitions(page: &mut Page, hosted: &Hosted, is_controller: bool) {
    let mut sizes = page.gauges("kafka_log_log_size", "Bytes in a replica's log.");
    let mut rows = Vec::new();
    for topic in hosted.image().topics() {
        let of_topic = Labels::of("topic", &topic.name);
        for (id, partition) in topic.partitions_by_id() {
            let is_ours =
                partition.leader.map_or(is_controller, |it| it == hosted.settings.node_id);
            let extent = hosted.partition(id).and_then(|it| it.extent());
            if !is_ours && extent.is_none() {
                continue;
            }
            let labels = of_topic.and("partition", id.index);
            extent.inspect(|it| sizes.sample(&labels, it.size_bytes));
            if is_ours {
                let extent = extent.filter(|_| partition.leader.is_some());
                rows.push(Row { labels, topic, partition, extent });
            }
        }
    }

    let mut offset = |name, help, value: fn(Extent) -> Option<Offset>| {
        let led = rows.iter().filter_map(|row| Some((&row.labels, value(row.extent?)?)));
        page.gauges(name, help).samples(led);
    };
    offset("kafka_topic_partition_current_offset", "The high watermark.", |it| it.high_watermark);
    offset("kafka_topic_partition_oldest_offset", "The log's start.", |it| Some(it.start));

    let mut gauge = |name, help, value: fn(&Topic, &Partition) -> i64| {
        let values = rows.iter().map(|row| (&row.labels, value(row.topic, row.partition)));
        page.gauges(name, help).samples(values);
    };
    gauge("kafka_topic_partition_leader", "The leader's id, or -1.", |_, it| {
        it.leader.map_or(-1, |leader| leader.0.into())
    });
    gauge("kafka_topic_partition_leader_is_preferred", "1 if the first replica leads.", |_, it| {
        (it.leader == it.replicas.first().copied()).into()
    });
    for name in ["kafka_topic_partition_replicas", "kafka_cluster_partition_replicascount"] {
        gauge(name, "Replicas.", |_, it| it.replicas.len() as i64);
    }
    gauge("kafka_topic_partition_in_sync_replica", "Replicas in sync.", |_, it| {
        it.isr.len() as i64
    });
    gauge(
        "kafka_topic_partition_under_replicated_partition",
        "1 if a replica is out of sync.",
        |_, it| is_under_replicated(it).into(),
    );
    gauge(
        "kafka_cluster_partition_atminisr",
        "1 with no in-sync replica to spare.",
        |topic, it| (it.isr.len() == topic.min_isr(it)).into(),
    );
    gauge("kafka_cluster_partition_underminisr", "1 if acks=all is refused.", |topic, it| {
        (it.isr.len() < topic.min_isr(it)).into()
    });
}
