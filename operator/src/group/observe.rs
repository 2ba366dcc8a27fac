//! Reads a group from its coordinator, and its topics' offsets and times from their leaders.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use klamm_settings::Configs;
use klamm_wire::Offset;

use super::position::Place;
use super::resource::ConsumerGroupSpec;
use super::{ConsumerGroup, reset};
use crate::admin::{Admin, AdminError, Backlog, Edge, Group, Layout, Log, Offsets, RecordTimes};

/// Timing a backlog can take a fetch, so only the partitions with the most unread records are timed.
const MAX_TIMED_PARTITIONS: usize = 500;

#[derive(Clone, Default)]
pub struct Observed {
    pub group: Group,
    pub overrides: Configs,
    /// The topics whose lag counts and those of a reset, as far as they exist.
    pub topics: BTreeMap<String, Layout>,
    pub starts: Offsets,
    pub ends: Offsets,
    /// By each time that is needed: the first record at or after it, or `Offset::NONE`.
    pub by_time: BTreeMap<i64, Offsets>,
    pub backlogs: BTreeMap<String, Vec<Backlog>>,
}

/// A topic's name and a partition's number.
pub type Partition<'a> = (&'a str, i32);

impl Observed {
    /// The topics whose lag counts, whether or not they exist.
    pub fn counted<'a>(&'a self, spec: &'a ConsumerGroupSpec) -> BTreeSet<&'a str> {
        match spec.topics.as_slice() {
            [] => self.group.commits.keys().map(String::as_str).collect(),
            named => named.iter().map(String::as_str).collect(),
        }
    }

    /// The partitions of those of the topics that exist.
    pub fn partitions<'a>(&self, topics: impl IntoIterator<Item = &'a str>) -> Vec<Partition<'a>> {
        let of_topic = |name: &'a str| {
            let partitions = self.topics.get(name).into_iter().flat_map(|it| &it.partitions);
            partitions.map(move |partition| (name, partition.index))
        };
        let mut partitions: Vec<_> = topics.into_iter().flat_map(of_topic).collect();
        partitions.sort_unstable();
        partitions
    }

    pub fn commit(&self, partition: Partition) -> Option<Offset> {
        find(&self.group.commits, partition)
    }

    /// Where the group stands: at its commit, or else at the start of the log.
    pub fn position(&self, partition: Partition) -> Option<Offset> {
        self.commit(partition).or(find(&self.starts, partition))
    }

    /// `None` if the partition's leader did not answer.
    pub fn offset_at(&self, place: Place, partition: Partition) -> Option<Offset> {
        match place {
            Place::Earliest => find(&self.starts, partition),
            Place::Latest => find(&self.ends, partition),
            Place::Time(unix_ms) => find(self.by_time.get(&unix_ms)?, partition)?
                .known()
                .or(find(&self.ends, partition)),
        }
    }

    /// The nearest offset that is in the log or at its end.
    pub fn within_log(&self, offset: Offset, partition: Partition) -> Option<Offset> {
        Some(offset.max(find(&self.starts, partition)?).min(find(&self.ends, partition)?))
    }

    pub fn lag(&self, partition: Partition) -> Option<i64> {
        Some((find(&self.ends, partition)? - self.position(partition)?).max(0))
    }

    fn logs<'a>(&self, partitions: impl IntoIterator<Item = Partition<'a>>) -> Vec<Log<'a>> {
        let log = |(topic, index): Partition<'a>| Log::of(topic, self.topics.get(topic)?, index);
        partitions.into_iter().filter_map(log).collect()
    }
}

fn find(offsets: &Offsets, (topic, index): Partition) -> Option<Offset> {
    offsets.get(topic)?.get(&index).copied()
}

pub async fn observe(
    resource: &ConsumerGroup,
    admin: &Admin<'_>,
    times: &RecordTimes,
) -> Result<Observed, AdminError> {
    let (spec, id) = (&resource.spec, resource.group_id());
    let mut seen = Observed {
        group: admin.group(id).await?,
        overrides: admin.group_overrides(id).await?,
        ..Default::default()
    };
    let reset = reset::pending(spec, &resource.ledger());
    let mut names = seen.counted(spec);
    names.extend(reset.into_iter().flat_map(|reset| reset::topics(reset, spec, &seen)));
    let names: Vec<String> = names.into_iter().map(str::to_owned).collect();
    seen.topics = admin.layouts(names.iter().map(String::as_str)).await?;

    // In this order no commit or start has passed its end, and an end that stands in for a time
    // with no record yet skips none that arrived meanwhile.
    let logs = seen.logs(seen.partitions(names.iter().map(String::as_str)));
    seen.starts = admin.log_edges(&logs, Edge::Start).await;
    seen.ends = admin.log_edges(&logs, Edge::HighWatermark).await;
    let has_uncommitted = logs.iter().any(|log| seen.commit((log.topic, log.index)).is_none());
    let start = spec.start_from.as_ref().filter(|_| has_uncommitted);
    for position in start.into_iter().chain(reset.and_then(|reset| reset.to.as_ref())) {
        if let Ok(Place::Time(unix_ms)) = position.place() {
            seen.by_time.insert(unix_ms, admin.offsets_at_time(&logs, unix_ms).await);
        }
    }

    let mut behind = seen.partitions(seen.counted(spec));
    behind.retain(|&partition| seen.lag(partition) > Some(0));
    behind.sort_by_key(|&partition| Reverse(seen.lag(partition)));
    behind.truncate(MAX_TIMED_PARTITIONS);
    let next_unread = |log: Log<'_>| {
        let partition = (log.topic, log.index);
        seen.within_log(seen.position(partition)?, partition)
    };
    let unread: Vec<_> =
        seen.logs(behind).into_iter().filter_map(|log| Some((log, next_unread(log)?))).collect();
    seen.backlogs = admin.backlogs(&unread, times).await;
    Ok(seen)
}
