//! A log's state at one boundary, so that it need not be replayed from the batches before.
//!
//! A snapshot is also a recovery point: it is written only once all before it is durable, and is
//! durably removed before any of that changes.

use std::path::Path;

use bytes::{Buf, BufMut};
use klamm_wire::{Offset, TopicId};

use crate::envelope::{self, Format};
use crate::epochs::Epochs;
use crate::error::Result;
use crate::folder::{get_topic_id, put_topic_id};
use crate::index::Mark;
use crate::producers::Producers;
use crate::{Outline, disk};

/// Version 1 had no transactions. It is still read, since no replay could bring back the log's
/// start, or the producers whose batches retention has taken.
const FORMAT: Format = Format { magic: *b"KLst", version: 2 };

/// What a log has learned from its batches.
#[derive(Default)]
pub struct History {
    pub epochs: Epochs,
    pub producers: Producers,
    /// The timestamp of the active segment's first batch, from which its age is measured.
    pub segment_born_ms: Option<i64>,
}

impl History {
    /// Notes a batch that is in the log. `now_ms` is absent when it is replayed from disk.
    pub fn record(&mut self, outline: &Outline, now_ms: Option<i64>, max_producers: usize) {
        let header = &outline.header;
        self.epochs.record(header);
        self.producers.record(outline, now_ms);
        self.producers.keep_at_most(max_producers);
        let timestamp = Some(header.max_timestamp).filter(|&ms| ms >= 0);
        self.segment_born_ms = self.segment_born_ms.or(timestamp).or(now_ms);
    }
}

/// Where a snapshot was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub segment: Offset,
    pub mark: Mark,
    pub log_start: Offset,
}

pub struct Snapshot {
    pub topic: TopicId,
    pub point: Point,
    pub history: History,
}

impl Snapshot {
    pub fn encode(topic: TopicId, point: Point, history: &History) -> Vec<u8> {
        FORMAT.seal(|out| {
            put_topic_id(out, topic);
            out.put_i64(point.segment.0);
            point.mark.put(out);
            out.put_i64(point.log_start.0);
            envelope::put_optional_ms(out, history.segment_born_ms);
            history.epochs.put(out);
            history.producers.put(out);
        })
    }

    /// `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::decode(&disk::read(path)?.unwrap_or_default(), path)
    }

    pub fn decode(bytes: &[u8], path: &Path) -> Result<Option<Self>> {
        FORMAT.open_with_older(bytes, path, |version, body| {
            let topic = get_topic_id(body)?;
            let point = Point {
                segment: Offset(body.try_get_i64().ok()?),
                mark: Mark::get(body)?,
                log_start: Offset(body.try_get_i64().ok()?),
            };
            let history = History {
                segment_born_ms: envelope::get_optional_ms(body)?,
                epochs: Epochs::get(body)?,
                producers: match version {
                    1 => Producers::get_version_1(body)?,
                    _ => Producers::get(body)?,
                },
            };
            Some(Self { topic, point, history })
        })
    }
}
