//! Which leader epoch wrote which offsets: what replicas compare to find where they diverge.

use bytes::{Buf, BufMut};
use klamm_wire::batch::BatchHeader;
use klamm_wire::{EpochEnd, LeaderEpoch, Offset};

use crate::envelope;

#[derive(Clone, Copy)]
struct EpochStart {
    epoch: LeaderEpoch,
    offset: Offset,
}

#[derive(Default)]
pub struct Epochs {
    /// Epochs that have batches. Both fields rise.
    written: Vec<EpochStart>,
    /// The epoch that this replica leads, until it has a batch. It is never stored.
    begun: Option<EpochStart>,
}

impl Epochs {
    /// The epoch of the last batch, even if retention has removed it.
    pub fn last_written(&self) -> LeaderEpoch {
        self.written.last().map_or(LeaderEpoch::NONE, |start| start.epoch)
    }

    /// Returns the epoch's first offset.
    pub fn begin(&mut self, epoch: LeaderEpoch, end: Offset) -> Offset {
        self.begun = (epoch > self.last_written()).then_some(EpochStart { epoch, offset: end });
        self.written.last().filter(|last| last.epoch == epoch).map_or(end, |last| last.offset)
    }

    pub fn record(&mut self, header: &BatchHeader) {
        self.begun = None;
        if header.leader_epoch > self.last_written() {
            self.written
                .push(EpochStart { epoch: header.leader_epoch, offset: header.base_offset });
        }
    }

    /// The greatest epoch up to `epoch` and where it ends; `None` if `epoch` is newer than all.
    pub fn end_of(&self, epoch: LeaderEpoch, end: Offset) -> Option<EpochEnd> {
        epoch.known()?;
        if epoch == self.begun.map_or(self.last_written(), |begun| begun.epoch) {
            return Some(EpochEnd { epoch, offset: end });
        }
        let (up_to, after) =
            self.written.split_at(self.written.partition_point(|start| start.epoch <= epoch));
        let next = after.first().copied().or(self.begun.filter(|begun| begun.epoch > epoch))?;
        let epoch = up_to.last().map_or(epoch, |start| start.epoch);
        Some(EpochEnd { epoch, offset: next.offset })
    }

    pub fn at(&self, offset: Offset) -> LeaderEpoch {
        let up_to = &self.written[..self.written.partition_point(|start| start.offset <= offset)];
        let begun = self.begun.filter(|begun| begun.offset <= offset);
        begun.or(up_to.last().copied()).map_or(LeaderEpoch::NONE, |start| start.epoch)
    }

    /// The first offset that an epoch newer than `epoch` wrote.
    pub fn first_offset_after(&self, epoch: LeaderEpoch) -> Option<Offset> {
        let newer = self.written.partition_point(|start| start.epoch <= epoch);
        self.written.get(newer).map(|start| start.offset)
    }

    /// The offset of each epoch's first batch, where an earlier epoch may end. None ends at epoch 0.
    pub fn boundaries(&self) -> impl Iterator<Item = Offset> {
        self.written.iter().filter(|start| start.epoch > LeaderEpoch(0)).map(|start| start.offset)
    }

    pub fn truncate_to(&mut self, end: Offset) {
        self.begun = None;
        self.written.truncate(self.written.partition_point(|start| start.offset < end));
    }

    /// Keeps the epoch of the record just before `offset`, which a truncation may make the last.
    pub fn forget_before(&mut self, offset: Offset) {
        let earlier = self.written.partition_point(|start| start.offset < offset);
        self.written.drain(..earlier.saturating_sub(1));
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        envelope::put_list(out, self.written.iter(), |out, start| {
            out.put_i32(start.epoch.0);
            out.put_i64(start.offset.0);
        });
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        let written = envelope::get_list(body, |body| {
            let epoch = LeaderEpoch(body.try_get_i32().ok()?);
            Some(EpochStart { epoch, offset: Offset(body.try_get_i64().ok()?) })
        })?;
        Some(Self { written, begun: None })
    }
}
