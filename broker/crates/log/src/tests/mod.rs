//! Tests through the public API, and what they share.

mod compaction;
mod crashes;
pub mod faults;
mod formats;
mod model;
mod producers;
mod reading;
mod recovery;
mod retention;
mod transactions;
mod volume;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::batch::{self, Batch, BatchBuilder, HEADER_BYTES, Marker};
use klamm_wire::{BrokerId, LeaderEpoch, Offset, PartitionId, ProducerEpoch, ProducerId, TopicId};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{Appended, FlushScope, Log, LogConfig, LogError, LogName, Volume};

const NODE: BrokerId = BrokerId(1);

fn name(topic: &str, topic_id: u128, index: i32) -> LogName {
    let id = PartitionId { topic: TopicId(Uuid::from_u128(topic_id)), index };
    LogName { topic: topic.to_owned(), id }
}

fn segments_of(segment_bytes: u64) -> LogConfig {
    let producer_expiry = Duration::MAX;
    LogConfig { segment_bytes, retention: None, producer_expiry, ..LogConfig::default() }
}

/// A directory for one log, `orders-0`, that can be opened again and again.
struct Disk {
    root: TempDir,
    config: LogConfig,
}

impl Disk {
    fn new(config: LogConfig) -> Self {
        Self { root: TempDir::new().unwrap(), config }
    }

    /// For tests that sync thousands of times.
    fn in_memory(config: LogConfig) -> Self {
        Self { root: TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap(), config }
    }

    fn volume(&self) -> Volume {
        Volume::open(&[self.root.path().to_owned()], NODE, 2).unwrap()
    }

    fn open_in(&self, volume: &Volume) -> Result<Log, LogError> {
        volume.open_log(&name("orders", 1, 0), self.config.clone())
    }

    fn open(&self) -> Log {
        self.open_in(&self.volume()).unwrap()
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("orders-0")
    }

    /// The folder's files with this extension, in order.
    fn files(&self, extension: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> = paths.filter(|it| it.extension().unwrap() == extension).collect();
        paths.sort();
        paths
    }

    fn bases(&self) -> Vec<i64> {
        let base = |path: &PathBuf| path.file_stem().unwrap().to_str().unwrap().parse().unwrap();
        self.files("log").iter().map(base).collect()
    }
}

/// A batch with one record for each timestamp, each with a value of `value_bytes`.
fn batch_at(timestamps: &[i64], value_bytes: usize) -> Batch {
    fn put_varint(out: &mut Vec<u8>, value: i64) {
        let mut rest = ((value << 1) ^ (value >> 63)) as u64;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
    let mut body = Vec::new();
    for (delta, timestamp) in timestamps.iter().enumerate() {
        let mut record = vec![0];
        for field in [timestamp - timestamps[0], delta as i64, -1, value_bytes as i64] {
            put_varint(&mut record, field);
        }
        record.resize(record.len() + value_bytes, b'v');
        record.push(0);
        put_varint(&mut body, record.len() as i64);
        body.extend(record);
    }
    let mut header = BatchBuilder::new(timestamps[0]).finish().header;
    header.batch_length = (HEADER_BYTES - 12 + body.len()) as i32;
    header.record_count = timestamps.len() as i32;
    header.last_offset_delta = header.record_count - 1;
    header.max_timestamp = *timestamps.iter().max().unwrap();
    sealed(Batch { header, body: body.into() })
}

/// One record in exactly 100 bytes.
fn record_at(timestamp: i64) -> Batch {
    batch_at(&[timestamp], 32)
}

fn sealed(mut batch: Batch) -> Batch {
    batch.header.crc = batch.header.compute_crc(&batch.body);
    batch
}

fn produced_by(mut batch: Batch, id: i64, epoch: i16, sequence: i32) -> Batch {
    batch.header.producer_id = ProducerId(id);
    batch.header.producer_epoch = ProducerEpoch(epoch);
    batch.header.base_sequence = sequence;
    sealed(batch)
}

fn in_transaction(mut batch: Batch) -> Batch {
    batch.header.attributes |= BatchBuilder::new(0).transactional().finish().header.attributes;
    sealed(batch)
}

fn marker(id: i64, epoch: i16, commits: bool) -> Marker {
    Marker { producer: ProducerId(id), epoch: ProducerEpoch(epoch), commits, coordinator_epoch: 0 }
}

/// The marker that ends the transaction of `batches[0]`.
fn ending_of(batches: &[Batch]) -> Option<(Offset, Marker)> {
    let mut own =
        batches.iter().filter(|it| it.header.producer_id == batches[0].header.producer_id);
    own.find_map(|batch| Some((batch.header.base_offset, batch.marker()?)))
}

/// What a consumer of committed records keeps, fetching so many bytes at a time. Like Kafka's
/// clients, it skips a producer from an aborted transaction's first offset to its abort marker.
fn read_committed(log: &mut Log, mut from: Offset, max_bytes: usize) -> Vec<Batch> {
    let mut kept = Vec::new();
    while let Some(slice) = log.read(from, log.last_stable_offset(), max_bytes, true).unwrap() {
        let aborted = log.aborted_between(from, slice.end).unwrap();
        assert!(aborted.is_sorted_by_key(|it| it.first_offset));
        let (mut aborted, mut skipped) = (aborted.into_iter().peekable(), BTreeSet::new());
        for batch in batch::split(slice.to_bytes().unwrap()).map(Result::unwrap) {
            let header = batch.header;
            while let Some(begun) = aborted.next_if(|it| it.first_offset <= header.last_offset()) {
                skipped.insert(begun.producer);
            }
            match batch.marker() {
                Some(marker) if marker.commits => {}
                Some(marker) => _ = skipped.remove(&marker.producer),
                None if header.is_transactional() && skipped.contains(&header.producer_id) => {}
                None => kept.push(batch),
            }
        }
        from = slice.end;
    }
    kept
}

/// The same, from a list of all the batches that were ever written.
fn committed_of(batches: &[Batch], from: Offset, until: Offset) -> Vec<Batch> {
    let is_kept = |&at: &usize| {
        let header = batches[at].header;
        (from < header.next_offset() && header.next_offset() <= until && !header.is_control())
            && (!header.is_transactional() || ending_of(&batches[at..]).unwrap().1.commits)
    };
    (0..batches.len()).filter(is_kept).map(|at| batches[at].clone()).collect()
}

/// The first offset of the transactions that have no marker below `high_watermark`.
fn stable_end_of(batches: &[Batch], high_watermark: Offset) -> Offset {
    let is_unstable = |&at: &usize| {
        let header = batches[at].header;
        (header.is_transactional() && !header.is_control())
            && ending_of(&batches[at..]).is_none_or(|(marker, _)| marker >= high_watermark)
    };
    let first = (0..batches.len()).find(is_unstable).map(|at| batches[at].header.base_offset);
    first.unwrap_or(high_watermark)
}

fn placed(mut batch: Batch, offset: i64, epoch: i32) -> Batch {
    batch.header.base_offset = Offset(offset);
    batch.header.leader_epoch = LeaderEpoch(epoch);
    batch
}

fn concat<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> Bytes {
    batches.into_iter().map(Batch::to_bytes).collect::<Vec<_>>().concat().into()
}

fn append(log: &mut Log, batch: Batch) -> Result<Appended, LogError> {
    log.append(batch, log.end().epoch.max(LeaderEpoch(0)), 0)
}

/// Appends `count` batches of 100 bytes, each stamped with ten times its offset.
fn fill(log: &mut Log, count: usize) {
    for _ in 0..count {
        append(log, record_at(log.end_offset().0 * 10)).unwrap();
    }
}

fn try_flush(log: &mut Log, scope: FlushScope) -> Result<(), LogError> {
    if let Some(flush) = log.begin_flush(scope)? {
        log.finish_flush(flush.run()?);
    }
    Ok(())
}

fn flush(log: &mut Log, scope: FlushScope) {
    try_flush(log, scope).unwrap();
}

fn stop(mut log: Log) {
    flush(&mut log, FlushScope::Final);
}

fn read(log: &mut Log, from: i64, until: i64, max_bytes: usize, at_least_one: bool) -> Bytes {
    let slice = log.read(Offset(from), Offset(until), max_bytes, at_least_one).unwrap();
    slice.inspect(|slice| slice.prefetch()).map_or_else(Bytes::new, |it| it.to_bytes().unwrap())
}

fn read_all(log: &mut Log) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    loop {
        let from = batches.last().map_or(log.start_offset(), |last| last.header.next_offset());
        let bytes = read(log, from.0, i64::MAX, usize::MAX, true);
        if bytes.is_empty() {
            return batches;
        }
        batches.extend(batch::split(bytes).map(Result::unwrap));
    }
}

fn offsets(log: &mut Log) -> Vec<i64> {
    read_all(log).iter().map(|batch| batch.header.base_offset.0).collect()
}

fn set_len(path: &Path, len: usize) {
    File::options().write(true).open(path).unwrap().set_len(len as u64).unwrap();
}

fn flip_byte(path: &Path, position: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[position] ^= 0xff;
    fs::write(path, bytes).unwrap();
}
