//! Reads a topic, and checks that it holds what was sent: no gap, no repeat, no other batch.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use klamm_wire::Offset;
use klamm_wire::batch::{self, Batch, BatchHeader};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};

use super::link::{self, Link};
use super::produce::Sent;
use super::{Generator, Topic};

/// The Java consumer's defaults.
const MAX_WAIT_MS: i32 = 500;
const PARTITION_MAX_BYTES: usize = 1 << 20;
/// The epoch that ends a session.
const CLOSE: i32 = -1;

/// The offsets that are still to be read, by partition.
pub(super) type Unread = BTreeMap<i32, Range<i64>>;

/// How far a reader looks into batches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Headers,
    Bodies,
}

impl Generator {
    /// How long it takes to read a topic that has taken `sent` and nothing else, with a connection
    /// for each partition. Only headers are checked, or the reader would set the pace.
    pub fn time_reading(&self, topic: &Topic, sent: &Sent) -> Result<Duration> {
        self.read_from(topic, &mut vec![0; topic.leaders.len()], sent, Depth::Headers)
    }

    /// Checks every byte of such a topic.
    pub fn verify(&self, topic: &Topic, sent: &Sent) -> Result<()> {
        self.verify_from(topic, &mut vec![0; topic.leaders.len()], sent)
    }

    /// The same for what lies beyond `positions`, which then move to the ends.
    pub fn verify_from(&self, topic: &Topic, positions: &mut [i64], sent: &Sent) -> Result<()> {
        self.read_from(topic, positions, sent, Depth::Bodies).map(drop)
    }

    fn read_from(
        &self,
        topic: &Topic,
        positions: &mut [i64],
        sent: &Sent,
        depth: Depth,
    ) -> Result<Duration> {
        self.run("reading back", async {
            let ends = self.ends(topic).await?;
            let stored = ends.iter().sum::<i64>() - positions.iter().sum::<i64>();
            let records = sent.records();
            ensure!(
                stored as u64 == records,
                "{records} records were acknowledged, {stored} stored"
            );
            let mut readers = Vec::new();
            for (index, &leader) in topic.leaders.iter().enumerate() {
                let link = Link::open(self.brokers[leader], &self.dialer).await?;
                let unread = Unread::from([(index as i32, positions[index]..ends[index])]);
                readers.push(read(link, topic, unread, (&sent.batch, depth), |_, _| ()));
            }
            let start = Instant::now();
            try_join_all(readers).await?;
            positions.copy_from_slice(&ends);
            Ok(start.elapsed())
        })
    }
}

/// Tells `arrived` of each batch's partition and first offset.
pub(super) async fn read(
    mut link: Link,
    topic: &Topic,
    mut unread: Unread,
    (sent, depth): (&Batch, Depth),
    mut arrived: impl FnMut(i32, i64),
) -> Result<()> {
    // In a session, as clients fetch: a request names only the partitions that have moved.
    let (mut session, mut moved) = ((0, 0), unread.clone());
    while unread.values().any(|offsets| !offsets.is_empty()) {
        link.outgoing.send(&link::encode(&request(topic, session, &take(&mut moved)))?).await?;
        let response = link::decode::<FetchRequest>(link.incoming.frame().await?)?;
        ensure!(response.session_id != 0, "no fetch session: {}", response.error_code);
        session = (response.session_id, session.1 + 1);
        ensure!(response.error_code.is_ok(), "{}", response.error_code);
        for data in response.responses.into_iter().flat_map(|topic| topic.partitions) {
            let index = data.partition_index;
            ensure!(data.error_code.is_ok(), "partition {index}: {}", data.error_code);
            let offsets = unread.get_mut(&index).context("an answer for another partition")?;
            for batch in batch::split(data.records.into_bytes().unwrap_or_default()) {
                let Batch { header, body } = batch?;
                ensure!(depth == Depth::Headers || body == sent.body, "a batch has changed");
                check_next(&header, &sent.header, offsets)?;
                arrived(index, offsets.start);
                offsets.start = header.next_offset().0;
            }
            moved.insert(index, offsets.clone());
        }
    }
    link.outgoing.send(&link::encode(&request(topic, (session.0, CLOSE), &Unread::new()))?).await?;
    link.incoming.frame().await.map(drop)
}

fn check_next(header: &BatchHeader, sent: &BatchHeader, unread: &Range<i64>) -> Result<()> {
    let base = header.base_offset.0;
    ensure!(base == unread.start && base < unread.end, "a batch at {base}, with {unread:?} to go");
    ensure!(header.crc == sent.crc, "the batch at {base} is not the one that was sent");
    Ok(())
}

fn request(
    topic: &Topic,
    (session_id, session_epoch): (i32, i32),
    unread: &Unread,
) -> FetchRequest {
    let from = |(&partition, offsets): (&i32, &Range<i64>)| FetchPartition {
        partition,
        fetch_offset: Offset(offsets.start),
        partition_max_bytes: PARTITION_MAX_BYTES as i32,
        ..Default::default()
    };
    let partitions = unread.iter().map(from).collect();
    let topics = vec![FetchTopic { topic_id: topic.id, partitions, ..Default::default() }];
    let min_bytes = (session_epoch != CLOSE).into();
    FetchRequest {
        max_wait_ms: MAX_WAIT_MS,
        min_bytes,
        session_id,
        session_epoch,
        topics,
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::Shape;

    #[test]
    fn a_gap_a_repeat_a_surplus_and_another_batch_each_fail_the_turn() {
        let sent = Shape::USUAL.batch().header;
        let at = |base| BatchHeader { base_offset: Offset(base), ..sent };
        assert!(check_next(&at(15), &sent, &(15..45)).is_ok());
        assert!(check_next(&at(30), &sent, &(15..45)).is_err());
        assert!(check_next(&at(0), &sent, &(15..45)).is_err());
        assert!(check_next(&at(45), &sent, &(45..45)).is_err());
        assert!(check_next(&Shape::SINGLE.batch().header, &sent, &(0..45)).is_err());
    }
}
