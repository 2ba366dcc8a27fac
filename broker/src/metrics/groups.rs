//! The series of consumer groups, each from the group's coordinator alone.

use std::sync::Arc;

use klamm_coordinator::groups::{GroupCoordinator, OffsetKey};
use klamm_wire::{Offset, PartitionId};

use super::page::{Labels, Page};
use crate::broker::Broker;
use crate::clock;
use crate::groups::{Backlog, Times};
use crate::replication::Hosted;

/// An id is repeated on each of its group's lines, and may be 32 KiB long. Longer ones get no series.
const MAX_ID_BYTES: usize = 255;

/// One group in one topic.
struct Reading {
    labels: Labels,
    partitions: Vec<Position>,
}

struct Position {
    id: PartitionId,
    committed: Offset,
    backlog: Option<Backlog>,
}

pub(super) fn write(page: &mut Page, broker: &Arc<Broker>, hosted: &Hosted) {
    let mut members = page.gauges("kafka_consumergroup_members", "A group's members.");
    let counts = broker.groups.read_all(GroupCoordinator::member_counts);
    for (id, count) in counts.iter().flatten().flatten().filter(|it| it.0.len() <= MAX_ID_BYTES) {
        members.sample(&Labels::of("consumergroup", id), count);
    }

    let mut readings = readings(broker, hosted);
    let commits = readings.iter().flat_map(|it| &it.partitions).map(|it| (it.id, it.committed));
    let backlogs = broker.backlogs.measure(broker, hosted, commits);
    for position in readings.iter_mut().flat_map(|it| &mut it.partitions) {
        position.backlog = backlogs.get(&(position.id, position.committed)).copied();
    }
    write_topics(page, &readings);
    if hosted.settings.metrics_per_partition {
        write_partitions(page, &readings);
    }
}

fn readings(broker: &Broker, hosted: &Hosted) -> Vec<Reading> {
    let shards = broker.groups.read_all(|groups| {
        groups.committed_offsets().map(|(key, it)| (key, it.offset)).collect::<Vec<_>>()
    });
    let same = |(a, _): &(OffsetKey, _), (b, _): &(OffsetKey, _)| {
        (&a.group, &a.topic) == (&b.group, &b.topic)
    };
    let reading = |offsets: &[(OffsetKey, Offset)]| {
        let (key, _) = offsets.first().filter(|(key, _)| key.group.len() <= MAX_ID_BYTES)?;
        let topic = hosted.image().topic_named(&key.topic)?;
        let position = |&(ref key, committed): &(OffsetKey, Offset)| {
            let id = PartitionId { topic: topic.id, index: key.partition };
            Position { id, committed, backlog: None }
        };
        // Clients commit -1 to say that they have no position.
        let partitions: Vec<_> = offsets.iter().filter(|it| it.1.0 >= 0).map(position).collect();
        let labels = Labels::of("consumergroup", &key.group).and("topic", &key.topic);
        (!partitions.is_empty()).then_some(Reading { labels, partitions })
    };
    shards.iter().flatten().flat_map(|it| it.chunk_by(same)).filter_map(reading).collect()
}

impl Reading {
    /// A lag that lacks a partition is absent, since it would pass for good news.
    fn lag_records(&self) -> Option<i128> {
        self.partitions.iter().map(|it| Some(i128::from(it.backlog?.records))).sum()
    }

    /// The longest over the partitions. `span_ms` is given the first unread and the newest time.
    fn longest_seconds(&self, span_ms: impl Fn(i64, i64) -> i64) -> Option<f64> {
        self.lag_records()?;
        let times = self.partitions.iter().map(|it| it.backlog?.times);
        let spans = times.clone().flatten().filter_map(|times| match times {
            Times::Between { first_ms, newest_ms } => Some(span_ms(first_ms, newest_ms).max(0)),
            Times::Nothing => None,
        });
        let is_caught_up = || times.clone().all(|it| it.is_some()).then_some(0);
        spans.max().or_else(is_caught_up).map(|ms| ms as f64 / 1000.0)
    }
}

fn write_topics(page: &mut Page, readings: &[Reading]) {
    let each = || readings.iter().map(|it| (&it.labels, it));
    let sum =
        |it: &Reading| it.partitions.iter().map(|it| i128::from(it.committed.0)).sum::<i128>();
    page.gauges("kafka_consumergroup_current_offset_sum", "A group's commits in a topic, summed.")
        .samples(each().map(|(labels, it)| (labels, sum(it))));
    page.gauges("kafka_consumergroup_lag_sum", "A group's lag in a topic, in offsets.")
        .samples(each().filter_map(|(labels, it)| Some((labels, it.lag_records()?))));

    let mut seconds = |name, help, span_ms: &dyn Fn(i64, i64) -> i64| {
        let known = each().filter_map(|(labels, it)| Some((labels, it.longest_seconds(span_ms)?)));
        page.gauges(name, help).samples(known);
    };
    seconds(
        "kafka_consumergroup_lag_seconds",
        "From a group's first unread record in a topic to the newest record.",
        &|first_ms, newest_ms| newest_ms.saturating_sub(first_ms),
    );
    let now_ms = clock::wall_ms();
    seconds(
        "kafka_consumergroup_oldest_unread_age_seconds",
        "From a group's first unread record in a topic until now.",
        &|first_ms, _| now_ms.saturating_sub(first_ms),
    );
}

fn write_partitions(page: &mut Page, readings: &[Reading]) {
    let rows = readings.iter().flat_map(|reading| {
        reading.partitions.iter().map(|it| (reading.labels.and("partition", it.id.index), it))
    });
    let rows: Vec<_> = rows.collect();
    page.gauges("kafka_consumergroup_current_offset", "A group's commit in a partition.")
        .samples(rows.iter().map(|(labels, it)| (labels, it.committed.0)));
    page.gauges("kafka_consumergroup_lag", "The high watermark less that commit.")
        .samples(rows.iter().filter_map(|(labels, it)| Some((labels, it.backlog?.records))));
}
