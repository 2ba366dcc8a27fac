//! What a partition remembers of one producer, and the rules for its next batch.

use bytes::{Buf, BufMut};
use klamm_wire::batch::{BatchHeader, Marker};
use klamm_wire::{Offset, ProducerEpoch};

use crate::error::{LogError, Result};
use crate::{Appended, Outline, envelope};

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;

pub struct Producer {
    pub epoch: ProducerEpoch,
    /// By the broker's clock, since records may carry any timestamp. A batch replayed from disk
    /// has no such time, and counts from the next expiry pass.
    pub last_seen_ms: Option<i64>,
    /// Where its last batch or marker ends.
    pub end: Offset,
    pub last_timestamp: i64,
    pub open: Option<Open>,
    pub last_marker: LastMarker,
    /// Oldest first.
    batches: Vec<Written>,
}

/// A transaction that has records here, and no marker yet.
#[derive(Clone, Copy)]
pub struct Open {
    pub first_offset: Offset,
    /// By the broker's clock, so it is unknown after a replay, like `last_seen_ms`.
    pub since_ms: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct LastMarker {
    pub offset: Offset,
    pub coordinator_epoch: i32,
    /// It ended a transaction of an earlier epoch. Only writes under way care, so it is not stored.
    pub bumped_epoch: bool,
}

struct Written {
    first_sequence: i32,
    last_sequence: i32,
    base_offset: Offset,
    next_offset: Offset,
    max_timestamp: i64,
}

impl Producer {
    pub fn new(epoch: ProducerEpoch) -> Self {
        let last_marker =
            LastMarker { offset: Offset::NONE, coordinator_epoch: -1, bumped_epoch: false };
        Self {
            epoch,
            last_seen_ms: None,
            end: Offset::NONE,
            last_timestamp: -1,
            open: None,
            last_marker,
            batches: Vec::with_capacity(REMEMBERED_BATCHES),
        }
    }

    pub fn last_sequence(&self) -> i32 {
        self.batches.last().map_or(-1, |last| last.last_sequence)
    }

    /// The base offsets of the batches from which a replay would learn all this.
    pub fn batch_offsets(&self) -> impl Iterator<Item = Offset> {
        self.batches.iter().map(|batch| batch.base_offset).chain(self.last_marker.offset.known())
    }

    /// Refuses what comes from an earlier incarnation of the producer, or of its coordinator.
    pub fn check_epochs(&self, header: &BatchHeader, marker: Option<Marker>) -> Result<()> {
        let (producer, epoch) = (header.producer_id, header.producer_epoch);
        if epoch < self.epoch {
            return Err(LogError::StaleProducerEpoch { producer, epoch, current: self.epoch });
        }
        let current = self.last_marker.coordinator_epoch;
        match marker.map(|marker| marker.coordinator_epoch) {
            Some(epoch) if epoch < current => {
                Err(LogError::StaleCoordinatorEpoch { producer, epoch, current })
            }
            _ => Ok(()),
        }
    }

    /// Accepts a new batch with `None`, and answers a retry with what its original got.
    pub fn check_sequence(&self, header: &BatchHeader) -> Result<Option<Appended>> {
        let batches = if header.producer_epoch == self.epoch { &self.batches[..] } else { &[] };
        let sequences = (header.base_sequence, header.last_sequence());
        let original = batches.iter().find(|it| (it.first_sequence, it.last_sequence) == sequences);
        if let Some(&Written { base_offset, next_offset, max_timestamp, .. }) = original {
            return Ok(Some(Appended { base_offset, next_offset, max_timestamp, duplicate: true }));
        }
        let expected = batches.last().and_then(|it| it.last_sequence.checked_add(1)).unwrap_or(0);
        let (producer, sequence) = (header.producer_id, header.base_sequence);
        if sequence != expected {
            return Err(LogError::OutOfOrderSequence { producer, sequence, expected });
        }
        if self.open.is_some() && !header.is_transactional() {
            return Err(LogError::OutsideTransaction(producer));
        }
        Ok(None)
    }

    pub fn record(&mut self, outline: &Outline, now_ms: Option<i64>) {
        let header = &outline.header;
        if let Some(Marker { coordinator_epoch, .. }) = outline.marker {
            let bumped_epoch = self.open.take().is_some() && header.producer_epoch > self.epoch;
            self.last_marker =
                LastMarker { offset: header.base_offset, coordinator_epoch, bumped_epoch };
        } else if outline.is_in_transaction() {
            self.open.get_or_insert(Open { first_offset: header.base_offset, since_ms: now_ms });
        }
        if self.epoch != header.producer_epoch {
            self.batches.clear();
        }
        (self.epoch, self.last_seen_ms) = (header.producer_epoch, now_ms);
        (self.end, self.last_timestamp) = (header.next_offset(), header.max_timestamp);
        if header.base_sequence < 0 {
            return;
        }
        if self.batches.len() >= REMEMBERED_BATCHES {
            self.batches.remove(0);
        }
        self.batches.push(Written {
            first_sequence: header.base_sequence,
            last_sequence: header.last_sequence(),
            base_offset: header.base_offset,
            next_offset: header.next_offset(),
            max_timestamp: header.max_timestamp,
        });
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_i16(self.epoch.0);
        envelope::put_optional_ms(out, self.last_seen_ms);
        out.put_i64(self.end.0);
        out.put_i64(self.last_timestamp);
        out.put_i64(self.open.map_or(-1, |open| open.first_offset.0));
        envelope::put_optional_ms(out, self.open.and_then(|open| open.since_ms));
        out.put_i64(self.last_marker.offset.0);
        out.put_i32(self.last_marker.coordinator_epoch);
        envelope::put_list(out, self.batches.iter(), |out, batch| batch.put(out));
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        Some(Self {
            epoch: ProducerEpoch(body.try_get_i16().ok()?),
            last_seen_ms: envelope::get_optional_ms(body)?,
            end: Offset(body.try_get_i64().ok()?),
            last_timestamp: body.try_get_i64().ok()?,
            open: Some(Open {
                first_offset: Offset(body.try_get_i64().ok()?),
                since_ms: envelope::get_optional_ms(body)?,
            })
            .filter(|open| open.first_offset.known().is_some()),
            last_marker: LastMarker {
                offset: Offset(body.try_get_i64().ok()?),
                coordinator_epoch: body.try_get_i32().ok()?,
                bumped_epoch: false,
            },
            batches: envelope::get_list(body, Written::get)?,
        })
    }

    pub fn get_version_1(body: &mut &[u8]) -> Option<Self> {
        let blank = Self::new(ProducerEpoch(body.try_get_i16().ok()?));
        let last_seen_ms = envelope::get_optional_ms(body)?;
        let batches: Vec<_> = envelope::get_list(body, Written::get)?;
        let &Written { next_offset: end, max_timestamp: last_timestamp, .. } = batches.last()?;
        Some(Self { last_seen_ms, end, last_timestamp, batches, ..blank })
    }
}

impl Written {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_i32(self.first_sequence);
        out.put_i32(self.last_sequence);
        out.put_i64(self.base_offset.0);
        out.put_i64(self.next_offset.0);
        out.put_i64(self.max_timestamp);
    }

    fn get(body: &mut &[u8]) -> Option<Self> {
        Some(Self {
            first_sequence: body.try_get_i32().ok()?,
            last_sequence: body.try_get_i32().ok()?,
            base_offset: Offset(body.try_get_i64().ok()?),
            next_offset: Offset(body.try_get_i64().ok()?),
            max_timestamp: body.try_get_i64().ok()?,
        })
    }
}
