//! Idempotent producers: the last batches of each, to spot retries and gaps.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::{Buf, BufMut};
use klamm_wire::batch::BatchHeader;
use klamm_wire::{Offset, ProducerEpoch, ProducerId};

use crate::config::has_elapsed;
use crate::error::{LogError, Result};
use crate::{Appended, envelope};

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Default)]
pub struct Producers {
    by_id: HashMap<ProducerId, Producer>,
    /// By where each one's last batch ends. Unlike a clock, that is the same on every replica.
    by_silence: BTreeSet<(Offset, ProducerId)>,
}

/// What DescribeProducers tells of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    pub last_sequence: i32,
    pub last_timestamp: i64,
}

struct Producer {
    epoch: ProducerEpoch,
    /// By the broker's clock, since records may carry any timestamp. A batch replayed from disk
    /// has no such time, and counts from the next expiry pass.
    last_seen_ms: Option<i64>,
    /// Oldest first.
    batches: Vec<Written>,
}

struct Written {
    first_sequence: i32,
    last_sequence: i32,
    base_offset: Offset,
    next_offset: Offset,
    max_timestamp: i64,
}

impl Producers {
    /// Accepts a new batch with `None`, and answers a retry with what its original got.
    pub fn check(&self, header: &BatchHeader) -> Result<Option<Appended>> {
        let (producer, epoch) = (header.producer_id, header.producer_epoch);
        let Some(known) = self.by_id.get(&producer) else { return Ok(None) };
        if epoch < known.epoch {
            return Err(LogError::StaleProducerEpoch { producer, epoch, current: known.epoch });
        }
        let batches = if epoch == known.epoch { &known.batches[..] } else { &[] };
        let sequences = (header.base_sequence, header.last_sequence());
        let original = batches.iter().find(|it| (it.first_sequence, it.last_sequence) == sequences);
        if let Some(&Written { base_offset, next_offset, max_timestamp, .. }) = original {
            return Ok(Some(Appended { base_offset, next_offset, max_timestamp, duplicate: true }));
        }
        let expected = batches.last().and_then(|it| it.last_sequence.checked_add(1)).unwrap_or(0);
        let sequence = header.base_sequence;
        if sequence != expected {
            return Err(LogError::OutOfOrderSequence { producer, sequence, expected });
        }
        Ok(None)
    }

    pub fn knows(&self, producer: ProducerId) -> bool {
        self.by_id.contains_key(&producer)
    }

    /// The longest silent first.
    pub fn active(&self) -> impl Iterator<Item = ActiveProducer> {
        self.by_silence.iter().filter_map(|&(_, id)| {
            let Producer { epoch, batches, .. } = self.by_id.get(&id)?;
            let &Written { last_sequence, max_timestamp: last_timestamp, .. } = batches.last()?;
            Some(ActiveProducer { id, epoch: *epoch, last_sequence, last_timestamp })
        })
    }

    /// The base offset of every remembered batch.
    pub fn batch_offsets(&self) -> impl Iterator<Item = Offset> {
        self.by_id.values().flat_map(|producer| &producer.batches).map(|batch| batch.base_offset)
    }

    /// Notes a batch that is in the log.
    pub fn record(&mut self, header: &BatchHeader, now_ms: Option<i64>) {
        if header.producer_id.known().is_none() || header.base_sequence < 0 {
            return;
        }
        let epoch = header.producer_epoch;
        let producer = self.by_id.entry(header.producer_id).or_insert_with(|| Producer {
            epoch,
            last_seen_ms: None,
            batches: Vec::with_capacity(REMEMBERED_BATCHES),
        });
        self.by_silence.remove(&(producer.end(), header.producer_id));
        self.by_silence.insert((header.next_offset(), header.producer_id));
        if producer.epoch != epoch {
            producer.batches.clear();
        } else if producer.batches.len() >= REMEMBERED_BATCHES {
            producer.batches.remove(0);
        }
        (producer.epoch, producer.last_seen_ms) = (epoch, now_ms);
        producer.batches.push(Written {
            first_sequence: header.base_sequence,
            last_sequence: header.last_sequence(),
            base_offset: header.base_offset,
            next_offset: header.next_offset(),
            max_timestamp: header.max_timestamp,
        });
    }

    /// Forgets those that have been silent longest.
    pub fn keep_at_most(&mut self, most: usize) {
        while self.by_id.len() > most
            && let Some((_, id)) = self.by_silence.pop_first()
        {
            self.by_id.remove(&id);
        }
    }

    pub fn expire(&mut self, expiry: Duration, now_ms: i64) {
        self.by_id.retain(|&id, producer| {
            let is_expired =
                has_elapsed(expiry, *producer.last_seen_ms.get_or_insert(now_ms), now_ms);
            if is_expired {
                self.by_silence.remove(&(producer.end(), id));
            }
            !is_expired
        });
        self.by_id.shrink_to_fit();
    }

    /// Whether truncating to `end` would remove a remembered batch.
    pub fn wrote_after(&self, end: Offset) -> bool {
        self.by_silence.last().is_some_and(|&(last, _)| last > end)
    }

    /// Puts each producer that wrote after `end` back to its state in `at_end`. If `most` are
    /// known, those that had to make way for them come back too.
    pub fn truncate_to(&mut self, end: Offset, mut at_end: Self, most: usize) {
        let mut kept = std::mem::take(&mut self.by_id);
        let was_full = kept.len() >= most;
        kept.retain(|id, producer| {
            let earlier = at_end.by_id.remove(id);
            producer.end() <= end || earlier.map(|earlier| *producer = earlier).is_some()
        });
        if was_full {
            kept.extend(at_end.by_id);
        }
        *self = Self::of(kept);
        self.keep_at_most(most);
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        envelope::put_list(out, self.by_id.iter(), |out, (id, producer)| {
            out.put_i64(id.0);
            out.put_i16(producer.epoch.0);
            out.put_i64(producer.last_seen_ms.unwrap_or(-1));
            envelope::put_list(out, producer.batches.iter(), |out, batch| batch.put(out));
        });
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        let producers = envelope::get_list(body, |body| {
            let id = ProducerId(body.try_get_i64().ok()?);
            let epoch = ProducerEpoch(body.try_get_i16().ok()?);
            let last_seen_ms = Some(body.try_get_i64().ok()?).filter(|&ms| ms >= 0);
            let batches = envelope::get_list(body, Written::get)?;
            Some((id, Producer { epoch, last_seen_ms, batches }))
        });
        producers.map(Self::of)
    }

    fn of(by_id: HashMap<ProducerId, Producer>) -> Self {
        let by_silence = by_id.iter().map(|(&id, producer)| (producer.end(), id)).collect();
        Self { by_id, by_silence }
    }
}

impl Producer {
    /// Where its last batch ends.
    fn end(&self) -> Offset {
        self.batches.last().map_or(Offset::NONE, |last| last.next_offset)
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
