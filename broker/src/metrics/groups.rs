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
/// Bounds a scrape's memory, since clients choose how many offsets there are. It is about 100,000
/// of them with names of a usual length.
const MAX_OFFSETS_BYTES: usize = 48 << 20;
/// For an offset in the lists and maps that its lag passes through.
const WORKING_BYTES: usize = 200;
/// For a line, without the names of its group and its topic.
const LINE_BYTES: usize = 100;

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

    let (mut readings, left_out) = readings(broker, hosted);
    page.gauge(
        "klamm_consumergroup_offsets_left_out",
        "Committed offsets without series, since there are too many or their group's id is too long.",
        left_out,
    );
    let commits = readings.iter().flat_map(|it| &it.partitions).map(|it| (it.id, it.committed));
    let backlogs = broker.backlogs.measure(broker, hosted, commits, &page.courtesy);
    for position in readings.iter_mut().flat_map(|it| &mut it.partitions) {
        position.backlog = backlogs.get(&(position.id, position.committed)).copied();
    }
    write_topics(page, &readings);
    if hosted.settings.metrics_per_partition {
        write_partitions(page, &readings);
    }
}

/// Also returns how many offsets found no room.
fn readings(broker: &Broker, hosted: &Hosted) -> (Vec<Reading>, usize) {
    let (mut readings, mut room_bytes, mut left_out) = (Vec::new(), MAX_OFFSETS_BYTES, 0);
    let same = |(a, _): &(OffsetKey, _), (b, _): &(OffsetKey, _)| {
        (&a.group, &a.topic) == (&b.group, &b.topic)
    };
    // Clients commit -1 to say that they have no position.
    let copy = |groups: &GroupCoordinator| {
        let offsets = groups.committed_offsets().map(|(key, it)| (key, it.offset));
        offsets.filter(|it| it.1.0 >= 0).collect::<Vec<_>>()
    };
    for shard in broker.groups.shards().iter().filter_map(|it| it.read(copy).ok()) {
        for offsets in shard.chunk_by(same) {
            let OffsetKey { group, topic, .. } = &offsets[0].0;
            let Some(topic) = hosted.image().topic_named(topic) else { continue };
            let lines = 4 + 2 * offsets.len() * usize::from(hosted.settings.metrics_per_partition);
            let bytes = lines * (LINE_BYTES + group.len() + topic.name.len())
                + offsets.len() * WORKING_BYTES;
            if group.len() > MAX_ID_BYTES || bytes > room_bytes {
                left_out += offsets.len();
                continue;
            }
            room_bytes -= bytes;
            let position = |&(ref key, committed): &(OffsetKey, Offset)| {
                let id = PartitionId { topic: topic.id, index: key.partition };
                Position { id, committed, backlog: None }
            };
            let labels = Labels::of("consumergroup", group).and("topic", &topic.name);
            readings.push(Reading { labels, partitions: offsets.iter().map(position).collect() });
        }
    }
    (readings, left_out)
}

impl Reading {
    /// A lag that lacks a partition is absent, since it would pass for good news.
    fn lag_records(&self) -> Option<i128> {
        self.partitions.iter().map(|it| Some(i128::from(it.backlog?.records))).sum()
    }

    /// The longest over the partitions. `span_ms` is given the first unread and the last time.
    fn longest_seconds(&self, span_ms: impl Fn(i64, i64) -> i64) -> Option<f64> {
        self.lag_records()?;
        let times = self.partitions.iter().map(|it| it.backlog?.times);
        let spans = times.clone().flatten().filter_map(|times| match times {
            Times::Between { first_ms, last_ms } => Some(span_ms(first_ms, last_ms).max(0)),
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
        "klamm_consumergroup_lag_seconds",
        "From a group's first unread record in a topic to the last record.",
        &|first_ms, last_ms| last_ms.saturating_sub(first_ms),
    );
    let now_ms = clock::wall_ms();
    seconds(
        "klamm_consumergroup_oldest_unread_age_seconds",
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
