//! The timestamps of what a group has yet to read. No request gives the time at an offset, so that
//! takes a fetch.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use futures::future::join_all;
use klamm_wire::batch::{Batch, Compression, TimestampType};
use klamm_wire::{BrokerId, Offset, TopicId};
use parking_lot::Mutex;

use super::{Admin, AdminError, Log};

const MAX_REMEMBERED_TIMES: usize = 25_000;
/// Transaction markers and batches that compaction has emptied hold no record to read.
const MAX_BATCHES_SKIPPED: usize = 8;

/// The unread records of one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backlog {
    Spans {
        first_ms: i64,
        newest_ms: i64,
    },
    /// They are only transaction markers, or have no timestamps.
    Untimed,
    /// The leader did not answer.
    Unknown,
}

/// The times at offsets, so that a group that stands still costs no fetches.
#[derive(Default)]
pub struct RecordTimes(Mutex<HashMap<(TopicId, i32, Offset), i64>>);

impl RecordTimes {
    fn get(&self, log: Log, offset: Offset) -> Option<i64> {
        self.0.lock().get(&(log.topic_id, log.index, offset)).copied()
    }

    fn remember(&self, log: Log, offset: Offset, unix_ms: i64) {
        let mut times = self.0.lock();
        if times.len() >= MAX_REMEMBERED_TIMES {
            times.clear();
        }
        times.insert((log.topic_id, log.index, offset), unix_ms);
    }
}

impl Admin<'_> {
    /// What follows each of these offsets, by topic. A leader gets one fetch at a time.
    pub async fn backlogs(
        &self,
        unread: &[(Log<'_>, Offset)],
        times: &RecordTimes,
    ) -> BTreeMap<String, Vec<Backlog>> {
        let logs: Vec<Log> = unread.iter().map(|&(log, _)| log).collect();
        let newest = self.newest_times(&logs).await;
        let mut by_leader = BTreeMap::<BrokerId, Vec<_>>::new();
        for &(log, offset) in unread {
            by_leader.entry(log.leader).or_default().push((log, offset));
        }
        let timed = join_all(by_leader.into_values().map(async |unread| {
            let (mut timed, mut answers) = (Vec::new(), true);
            for (log, offset) in unread {
                let mut backlog = Backlog::Unknown;
                let newest_ms = newest.get(log.topic).and_then(|times| times.get(&log.index));
                if let Some(&newest_ms) = newest_ms.filter(|_| answers) {
                    match self.time_at(log, offset, times).await {
                        Ok(Some(first_ms @ 0..)) => {
                            backlog = Backlog::Spans { first_ms, newest_ms }
                        }
                        Ok(_) => backlog = Backlog::Untimed,
                        // Each further fetch from a silent leader would wait out its timeout.
                        Err(error) => answers = matches!(error, AdminError::Refused { .. }),
                    }
                }
                timed.push((log.topic, backlog));
            }
            timed
        }));
        let mut backlogs = BTreeMap::<String, Vec<_>>::new();
        for (topic, backlog) in timed.await.into_iter().flatten() {
            backlogs.entry(topic.to_owned()).or_default().push(backlog);
        }
        backlogs
    }

    /// The timestamp of the first record at or after `offset`, if there is one.
    async fn time_at(
        &self,
        log: Log<'_>,
        offset: Offset,
        times: &RecordTimes,
    ) -> Result<Option<i64>, AdminError> {
        if let Some(known) = times.get(log, offset) {
            return Ok(Some(known));
        }
        let mut next = offset;
        for skipped in 0..=MAX_BATCHES_SKIPPED {
            let Some(batch) = self.batch_at(log, next).await? else { break };
            let near_enough =
                (skipped == MAX_BATCHES_SKIPPED).then_some(batch.header.max_timestamp);
            if let Some(unix_ms) = first_time(&batch, next).or(near_enough) {
                times.remember(log, offset, unix_ms);
                return Ok(Some(unix_ms));
            }
            next = batch.header.next_offset();
        }
        Ok(None)
    }
}

/// The timestamp of the batch's first record at or after `from`. A compressed batch could unpack to
/// more than the operator's memory, so its header speaks for all its records.
fn first_time(batch: &Batch, from: Offset) -> Option<i64> {
    let header = &batch.header;
    if header.is_control() || header.record_count == 0 {
        return None;
    }
    // A delete horizon takes the place of the first timestamp.
    if header.timestamp_type() == TimestampType::LogAppendTime
        || header.delete_horizon_ms().is_some()
    {
        return Some(header.max_timestamp);
    }
    if header.compression() != Compression::None {
        return Some(header.base_timestamp);
    }
    let mut found = None;
    let visited = batch.for_each_record(|record| {
        found = (record.offset >= from).then_some(record.timestamp);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    visited.map_or(Some(header.base_timestamp), |()| found)
}

#[cfg(test)]
mod tests {
    use klamm_wire::batch::BatchBuilder;

    use super::*;

    /// Two records, at the offsets 0 and 1.
    fn batch(codec: Compression) -> Batch {
        let mut builder = BatchBuilder::new(5000).compression(codec);
        builder.push(None, Some(b"a"));
        builder.push(None, Some(b"b"));
        builder.finish()
    }

    #[test]
    fn a_batch_has_a_time_only_if_a_record_in_it_is_unread() {
        let plain = batch(Compression::None);
        assert_eq!([1, 2].map(|from| first_time(&plain, Offset(from))), [Some(5000), None]);

        const CONTROL: i16 = 1 << 5;
        let mut marker = plain;
        marker.header.attributes |= CONTROL;
        assert_eq!(first_time(&marker, Offset(0)), None);
    }

    #[test]
    fn a_compressed_batch_is_not_unpacked() {
        let mut packed = batch(Compression::Gzip);
        packed.header.base_timestamp = 4000;
        assert_eq!(first_time(&packed, Offset(2)), Some(4000));
    }
}
