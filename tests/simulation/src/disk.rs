//! A broker's volume in memory, which knows what of it a power loss would take.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use bytes::Bytes;
use fastrand::Rng;
use klamm_log::{Appended, Epochs, LogError, Outline, Producers, TransactionIndex};
use klamm_metadata::View;
use klamm_metadata::head::Head;
use klamm_replica::ReplicaLog;
use klamm_wire::batch::{self, Batch, BatchHeader};
use klamm_wire::{BrokerEpoch, EpochEnd, LeaderEpoch, Offset, PartitionId, VolumeId};
use uuid::Uuid;

use crate::message::Stable;
use crate::store::Version;

#[derive(Default)]
pub struct Volume {
    pub id: VolumeId,
    /// Those that no process has open.
    pub logs: BTreeMap<PartitionId, MemoryLog>,
    pub kept: Option<Rc<Followed>>,
    pub clean_epoch: Option<BrokerEpoch>,
    pub is_full: bool,
}

/// A head, and the state that it describes.
pub struct Followed {
    pub head: Rc<Head>,
    pub version: Version,
    pub view: View,
}

impl Volume {
    pub fn empty(rng: &mut Rng) -> Self {
        Self { id: VolumeId(Uuid::from_u128(rng.u128(..))), ..Self::default() }
    }
}

/// A log of one segment, without retention. Epochs, producers and aborted transactions are tracked
/// by the real log's own types.
#[derive(Default)]
pub struct MemoryLog {
    pub batches: Vec<Batch>,
    pub is_full: bool,
    /// How many batches the checks have compared with the committed ones.
    pub checked: usize,
    flushed: usize,
    high_watermark: i64,
    checkpoint: i64,
    epochs: Epochs,
    producers: Producers,
    transactions: TransactionIndex,
}

impl MemoryLog {
    /// Up to `most` batches from `from`, as far as they lie below `until`.
    pub fn read(&self, from: Offset, until: Offset, most: usize) -> Option<Bytes> {
        let batches = &self.batches[self.count_below(from)..self.count_below(until.max(from))];
        let bytes: Vec<_> = batches.iter().take(most).map(Batch::to_bytes).collect();
        (!bytes.is_empty()).then(|| bytes.concat().into())
    }

    pub fn last_stable_offset(&self) -> Offset {
        self.producers.last_stable_offset(self.high_watermark())
    }

    /// Up to `most` batches from `from`, as `read_committed` gets them.
    pub fn read_stable(&self, from: Offset, most: usize) -> Stable {
        let beyond = self.batches.get(self.count_below(from) + most);
        let until = beyond.map_or(self.end().offset, |batch| batch.header.base_offset);
        let until = until.min(self.last_stable_offset());
        let mut aborted: Vec<_> = self.transactions.aborted(from, until).collect();
        aborted.sort_unstable_by_key(|aborted| aborted.first_offset);
        Stable { records: self.read(from, until, most).unwrap_or_default(), aborted }
    }

    pub fn count_below(&self, offset: Offset) -> usize {
        self.batches.partition_point(|batch| batch.header.next_offset() <= offset)
    }

    pub fn flush(&mut self) {
        (self.flushed, self.checkpoint) = (self.batches.len(), self.high_watermark);
    }

    /// The process has ended, and the next one recovers the log.
    pub fn reopen(&mut self) {
        self.high_watermark = self.checkpoint;
        self.keep(self.batches.len());
    }

    /// The kernel may have written back some of what was never flushed.
    pub fn lose_unflushed(&mut self, rng: &mut Rng) {
        let written = rng.usize(self.flushed..=self.batches.len());
        self.keep(if rng.bool() { self.flushed } else { written });
    }

    fn keep(&mut self, count: usize) {
        let mut batches = std::mem::take(&mut self.batches);
        batches.truncate(count);
        (self.epochs, self.producers, self.transactions) = Default::default();
        batches.into_iter().for_each(|batch| self.push(batch));
        (self.flushed, self.checked) = (self.flushed.min(count), self.checked.min(count));
        let end = self.end().offset.0;
        (self.high_watermark, self.checkpoint) =
            (self.high_watermark.min(end), self.checkpoint.min(end));
    }

    fn push(&mut self, batch: Batch) {
        let (end, header) = (self.end(), batch.header);
        assert!(
            header.base_offset == end.offset && header.leader_epoch >= end.epoch,
            "a log that ends at {end:?} was given {header:?}"
        );
        self.epochs.record(&header);
        let outline = Outline::of(&batch);
        self.producers.record(&outline, None);
        self.transactions.push(&outline);
        self.batches.push(batch);
    }

    fn check_room(&self) -> Result<(), LogError> {
        if self.is_full { Err(LogError::Full(PathBuf::new())) } else { Ok(()) }
    }
}

impl ReplicaLog for MemoryLog {
    fn start_offset(&self) -> Offset {
        Offset(0)
    }

    fn end(&self) -> EpochEnd {
        let offset = self.batches.last().map_or(Offset(0), |batch| batch.header.next_offset());
        EpochEnd { epoch: self.epochs.last_written(), offset }
    }

    fn high_watermark(&self) -> Offset {
        Offset(self.high_watermark)
    }

    fn set_high_watermark(&mut self, offset: Offset) {
        self.high_watermark = offset.min(self.end().offset).0;
        self.producers.note_committed(Offset(self.high_watermark));
    }

    fn begin_epoch(&mut self, epoch: LeaderEpoch) -> Offset {
        self.epochs.begin(epoch, self.end().offset)
    }

    fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        self.epochs.end_of(epoch, self.end().offset)
    }

    fn producers(&self) -> &Producers {
        &self.producers
    }

    fn append(&mut self, batch: Batch, epoch: LeaderEpoch, _: i64) -> Result<Appended, LogError> {
        let base_offset = self.end().offset;
        let header = BatchHeader { base_offset, leader_epoch: epoch, ..batch.header };
        let outline = Outline { header, marker: batch.marker() };
        if let Some(original) = self.producers.check(&outline, usize::MAX)? {
            return Ok(original);
        }
        self.check_room()?;
        self.push(Batch { header, body: batch.body });
        let (next_offset, max_timestamp) = (header.next_offset(), header.max_timestamp);
        Ok(Appended { base_offset, next_offset, max_timestamp, duplicate: false })
    }

    fn append_replicated(&mut self, records: Bytes, _: i64) -> Result<(), LogError> {
        self.check_room()?;
        batch::split(records).try_for_each(|batch| batch.map(|batch| self.push(batch)))?;
        Ok(())
    }

    fn truncate_to(&mut self, offset: Offset) -> Result<(), LogError> {
        self.keep(self.count_below(offset));
        Ok(())
    }

    fn restart_at(&mut self, offset: Offset) -> Result<(), LogError> {
        assert_eq!(offset, Offset(0), "no log starts anywhere else");
        self.truncate_to(offset)
    }

    fn advance_start(&mut self, _: Offset) -> Result<(), LogError> {
        Ok(())
    }
}
