//! Producers: the last batches of each, to spot retries and gaps, and their open transactions.

mod ending;
mod producer;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::{Buf, BufMut};
use klamm_wire::{Offset, ProducerEpoch, ProducerId};

use self::ending::Ending;
use self::producer::Producer;
use crate::config::has_elapsed;
use crate::error::{LogError, Result};
use crate::{Appended, Outline, envelope};

#[derive(Default)]
pub struct Producers {
    by_id: HashMap<ProducerId, Producer>,
    /// Those that may be forgotten, by where each one's last batch ends. Unlike a clock, that is
    /// the same on every replica.
    by_silence: BTreeSet<(Offset, ProducerId)>,
    /// The others, by the first offset of their open transactions.
    open: BTreeSet<(Offset, ProducerId)>,
    ending: Ending,
    /// No producer's batch ends later, even a forgotten one's.
    written_until: Offset,
    /// The last marker of all forgotten producers. Only writes under way care, so it is not stored.
    forgotten_marker: Offset,
}

/// What DescribeProducers tells of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    pub last_sequence: i32,
    pub last_timestamp: i64,
    /// Of its last marker, or -1.
    pub coordinator_epoch: i32,
    /// The first offset of its open transaction.
    pub transaction_start: Option<Offset>,
}

impl Producers {
    /// Accepts a new batch with `None`, and answers a retry with what its original got. At most
    /// `most_open` transactions may be open.
    pub fn check(&self, outline: &Outline, most_open: usize) -> Result<Option<Appended>> {
        self.check_epochs(outline)?;
        let (header, known) = (&outline.header, self.by_id.get(&outline.header.producer_id));
        // Markers and a coordinator's batches have no sequences.
        if let Some(known) = known.filter(|_| header.base_sequence >= 0)
            && let Some(original) = known.check_sequence(header)?
        {
            return Ok(Some(original));
        }
        let opens = outline.is_in_transaction() && known.is_none_or(|it| it.open.is_none());
        if opens && self.open.len() >= most_open {
            return Err(LogError::TooManyTransactions(most_open));
        }
        Ok(None)
    }

    /// The part of [`Self::check`] that fences earlier incarnations of producers and coordinators.
    pub fn check_epochs(&self, Outline { header, marker }: &Outline) -> Result<()> {
        self.by_id.get(&header.producer_id).map_or(Ok(()), |it| it.check_epochs(header, *marker))
    }

    pub fn knows(&self, producer: ProducerId) -> bool {
        self.by_id.contains_key(&producer)
    }

    /// Of the coordinator that wrote the producer's last marker, or -1.
    pub fn coordinator_epoch(&self, producer: ProducerId) -> i32 {
        self.by_id.get(&producer).map_or(-1, |known| known.last_marker.coordinator_epoch)
    }

    pub fn is_in_transaction(&self, producer: ProducerId, epoch: ProducerEpoch) -> bool {
        self.by_id.get(&producer).is_some_and(|it| it.open.is_some() && it.epoch == epoch)
    }

    /// Whether a marker at `offset` or later may have ended the transaction that the producer has
    /// under its newest epoch.
    pub fn may_have_ended_since(&self, producer: ProducerId, offset: Offset) -> bool {
        let marker = self.by_id.get(&producer).map(|known| known.last_marker);
        match marker.filter(|marker| marker.offset.known().is_some()) {
            Some(marker) => marker.offset >= offset && !marker.bumped_epoch,
            None => self.forgotten_marker >= offset,
        }
    }

    /// Every transaction with a record before this has its marker below `high_watermark`.
    pub fn last_stable_offset(&self, high_watermark: Offset) -> Offset {
        let open = self.open.first().map(|&(first, _)| first);
        open.into_iter()
            .chain(self.ending.first_offset(high_watermark))
            .fold(high_watermark, Ord::min)
    }

    /// Lets go of the transactions that are stable for good.
    pub fn note_committed(&mut self, high_watermark: Offset) {
        self.ending.forget_below(high_watermark);
    }

    /// The producers with an open transaction.
    pub fn in_transaction(&self) -> impl Iterator<Item = ProducerId> {
        self.open.iter().map(|&(_, id)| id)
    }

    /// When the open transaction that is first in the log began. A replayed one begins now.
    pub fn oldest_open_ms(&mut self, now_ms: i64) -> Option<i64> {
        let id = self.in_transaction().next()?;
        Some(*self.by_id.get_mut(&id)?.open.as_mut()?.since_ms.get_or_insert(now_ms))
    }

    /// The longest silent first, and last those with an open transaction.
    pub fn active(&self) -> impl Iterator<Item = ActiveProducer> {
        self.by_silence.iter().chain(&self.open).filter_map(|&(_, id)| {
            let producer = self.by_id.get(&id)?;
            Some(ActiveProducer {
                id,
                epoch: producer.epoch,
                last_sequence: producer.last_sequence(),
                last_timestamp: producer.last_timestamp,
                coordinator_epoch: producer.last_marker.coordinator_epoch,
                transaction_start: producer.open.map(|open| open.first_offset),
            })
        })
    }

    /// The base offset of every remembered batch, and of each producer's last marker.
    pub fn batch_offsets(&self) -> impl Iterator<Item = Offset> {
        self.by_id.values().flat_map(Producer::batch_offsets)
    }

    /// Notes a batch that is in the log.
    pub fn record(&mut self, outline: &Outline, now_ms: Option<i64>) {
        let Outline { header, marker } = outline;
        let counts = header.base_sequence >= 0 || marker.is_some() || outline.is_in_transaction();
        let Some(id) = header.producer_id.known().filter(|_| counts) else { return };
        let producer = self.by_id.entry(id).or_insert_with(|| Producer::new(header.producer_epoch));
        match producer.open {
            Some(open) if marker.is_some() => {
                self.open.remove(&(open.first_offset, id));
                self.ending.push(open.first_offset, header.base_offset);
            }
            Some(_) => {}
            None => _ = self.by_silence.remove(&(producer.end, id)),
        }
        producer.record(outline, now_ms);
        self.written_until = producer.end;
        match producer.open {
            Some(open) => self.open.insert((open.first_offset, id)),
            None => self.by_silence.insert((producer.end, id)),
        };
    }

    /// Of those without an open transaction, forgets the ones that have been silent longest.
    pub fn keep_at_most(&mut self, most: usize) {
        while self.by_silence.len() > most
            && let Some((_, id)) = self.by_silence.pop_first()
            && let Some(forgotten) = self.by_id.remove(&id)
        {
            self.forgotten_marker = self.forgotten_marker.max(forgotten.last_marker.offset);
        }
    }

    pub fn expire(&mut self, expiry: Duration, now_ms: i64) {
        self.by_id.retain(|&id, producer| {
            let is_expired = producer.open.is_none()
                && has_elapsed(expiry, *producer.last_seen_ms.get_or_insert(now_ms), now_ms);
            if is_expired {
                self.by_silence.remove(&(producer.end, id));
                self.forgotten_marker = self.forgotten_marker.max(producer.last_marker.offset);
            }
            !is_expired
        });
        self.by_id.shrink_to_fit();
        self.ending.shrink_to_fit();
    }

    /// Whether truncating to `end` may remove a producer's batch.
    pub fn wrote_after(&self, end: Offset) -> bool {
        self.written_until > end
    }

    /// Puts each producer that wrote after `end` back to its state in `at_end`. Of the forgotten
    /// ones, those come back whose transactions are open again and, if `most` are known, those
    /// that had to make way.
    pub fn truncate_to(&mut self, end: Offset, mut at_end: Self, most: usize) {
        let mut kept = std::mem::take(&mut self.by_id);
        let was_full = kept.len() >= most;
        kept.retain(|id, producer| {
            let earlier = at_end.by_id.remove(id);
            producer.end <= end || earlier.map(|earlier| *producer = earlier).is_some()
        });
        kept.extend(at_end.by_id.into_iter().filter(|(_, it)| was_full || it.open.is_some()));
        *self = Self::of(kept, at_end.ending, end);
        self.keep_at_most(most);
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        envelope::put_list(out, self.by_id.iter(), |out, (id, producer)| {
            out.put_i64(id.0);
            producer.put(out);
        });
        self.ending.put(out);
        out.put_i64(self.written_until.0);
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        let by_id = envelope::get_list(body, |body| {
            Some((ProducerId(body.try_get_i64().ok()?), Producer::get(body)?))
        })?;
        Some(Self::of(by_id, Ending::get(body)?, Offset(body.try_get_i64().ok()?)))
    }

    pub(crate) fn get_version_1(body: &mut &[u8]) -> Option<Self> {
        let by_id: HashMap<_, _> = envelope::get_list(body, |body| {
            Some((ProducerId(body.try_get_i64().ok()?), Producer::get_version_1(body)?))
        })?;
        let written_until = by_id.values().map(|producer| producer.end).max().unwrap_or_default();
        Some(Self::of(by_id, Ending::default(), written_until))
    }

    fn of(by_id: HashMap<ProducerId, Producer>, ending: Ending, written_until: Offset) -> Self {
        let mut all = Self { by_id, ending, written_until, ..Self::default() };
        for (&id, producer) in &all.by_id {
            match producer.open {
                Some(open) => all.open.insert((open.first_offset, id)),
                None => all.by_silence.insert((producer.end, id)),
            };
        }
        all
    }
}
