//! The part of a segment's index that tells which of its records were aborted.
//!
//! It is derived from that segment's batches alone, so nothing that happens to other segments can
//! make it stale. A transaction that the segment leaves open is ended by its producer's first
//! marker in a later one.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use klamm_wire::{Offset, ProducerId};

use crate::{Outline, envelope};

const ENTRY_BYTES: u64 = 24;

/// An aborted transaction, as far as one segment holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aborted {
    pub producer: ProducerId,
    /// Of its first batch in that segment.
    pub first_offset: Offset,
    pub marker: Offset,
}

/// How a transaction ended.
#[derive(Clone, Copy)]
pub struct Fate {
    pub marker: Offset,
    pub commits: bool,
}

#[derive(Default)]
pub struct TransactionIndex {
    /// In the order of their markers.
    aborted: Vec<Aborted>,
    /// The most offsets that any of those spans.
    longest: i64,
    /// With the offset of each one's first batch.
    open: BTreeMap<ProducerId, Offset>,
    first_markers: BTreeMap<ProducerId, Fate>,
    /// Damage has hidden some batches from this offset on.
    pub hidden_from: Option<Offset>,
}

impl TransactionIndex {
    pub fn is_empty(&self) -> bool {
        self.size_bytes() == 0 && self.hidden_from.is_none()
    }

    pub fn size_bytes(&self) -> u64 {
        (self.aborted.len() + self.open.len() + self.first_markers.len()) as u64 * ENTRY_BYTES
    }

    pub fn push(&mut self, outline: &Outline) {
        let (producer, offset) = (outline.header.producer_id, outline.header.base_offset);
        if outline.is_in_transaction() {
            self.open.entry(producer).or_insert(offset);
        }
        let Some(commits) = outline.marker.map(|marker| marker.commits) else { return };
        self.first_markers.entry(producer).or_insert(Fate { marker: offset, commits });
        if let Some(first_offset) = self.open.remove(&producer).filter(|_| !commits) {
            self.longest = self.longest.max(offset - first_offset);
            self.aborted.push(Aborted { producer, first_offset, marker: offset });
        }
    }

    /// Those that begin before `until`, and that a marker in this segment aborts at `from` or later.
    pub fn aborted(&self, from: Offset, until: Offset) -> impl Iterator<Item = Aborted> {
        let later = &self.aborted[self.aborted.partition_point(|it| it.marker < from)..];
        let near = later.iter().take_while(move |it| it.marker - until < self.longest);
        near.filter(move |it| it.first_offset < until).copied()
    }

    /// Those that begin before `until`, and have no marker in this segment.
    pub fn left_open(&self, until: Offset) -> impl Iterator<Item = (ProducerId, Offset)> {
        self.open.iter().map(|(&id, &first)| (id, first)).filter(move |&(_, first)| first < until)
    }

    pub fn first_marker(&self, producer: ProducerId) -> Option<Fate> {
        self.first_markers.get(&producer).copied()
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        envelope::put_list(out, self.aborted.iter(), |out, aborted| {
            put_pair(out, aborted.producer, aborted.first_offset);
            out.put_i64(aborted.marker.0);
        });
        envelope::put_list(out, self.open.iter(), |out, (&id, &first)| put_pair(out, id, first));
        envelope::put_list(out, self.first_markers.iter(), |out, (&id, fate)| {
            put_pair(out, id, fate.marker);
            out.put_u8(fate.commits.into());
        });
        out.put_i64(self.hidden_from.unwrap_or_default().0);
    }

    pub fn get(body: &mut &[u8]) -> Option<Self> {
        let aborted: Vec<_> = envelope::get_list(body, |body| {
            let (producer, first_offset) = get_pair(body)?;
            Some(Aborted { producer, first_offset, marker: Offset(body.try_get_i64().ok()?) })
        })?;
        Some(Self {
            longest: aborted.iter().map(|it| it.marker - it.first_offset).max().unwrap_or(0),
            aborted,
            open: envelope::get_list(body, get_pair)?,
            first_markers: envelope::get_list(body, |body| {
                let (producer, marker) = get_pair(body)?;
                Some((producer, Fate { marker, commits: body.try_get_u8().ok()? != 0 }))
            })?,
            hidden_from: Offset(body.try_get_i64().ok()?).known(),
        })
    }
}

fn put_pair(out: &mut Vec<u8>, producer: ProducerId, offset: Offset) {
    out.put_i64(producer.0);
    out.put_i64(offset.0);
}

fn get_pair(body: &mut &[u8]) -> Option<(ProducerId, Offset)> {
    Some((ProducerId(body.try_get_i64().ok()?), Offset(body.try_get_i64().ok()?)))
}
