//! The control batch that ends a transaction in a partition.

use std::ops::ControlFlow;

use bytes::Buf;

use super::{Batch, BatchBuilder, BatchHeader};
use crate::{ProducerEpoch, ProducerId};

/// Of the key and of the value. A later one may only add fields.
const VERSION: i16 = 0;
const ABORT: i16 = 0;
const COMMIT: i16 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub producer: ProducerId,
    pub epoch: ProducerEpoch,
    pub commits: bool,
    /// Fences the markers of a coordinator that has been replaced.
    pub coordinator_epoch: i32,
}

impl Marker {
    /// `None` for any other record, control records of other kinds included.
    pub fn decode(header: &BatchHeader, mut key: &[u8], mut value: &[u8]) -> Option<Self> {
        let producer = header.producer_id.known().filter(|_| header.is_control())?;
        let _versions = (key.try_get_i16().ok()?, value.try_get_i16().ok()?);
        let kind = key.try_get_i16().ok().filter(|&kind| kind == ABORT || kind == COMMIT)?;
        let (epoch, coordinator_epoch) = (header.producer_epoch, value.try_get_i32().ok()?);
        Some(Self { producer, epoch, commits: kind == COMMIT, coordinator_epoch })
    }

    pub fn key(&self) -> Vec<u8> {
        [VERSION, if self.commits { COMMIT } else { ABORT }].map(i16::to_be_bytes).concat()
    }

    pub fn value(&self) -> Vec<u8> {
        [&VERSION.to_be_bytes()[..], &self.coordinator_epoch.to_be_bytes()].concat()
    }

    /// A batch that lacks only the marker's key and value.
    pub fn begin_batch(&self, timestamp_ms: i64) -> BatchBuilder {
        let batch = BatchBuilder::new(timestamp_ms).producer(self.producer, self.epoch, -1);
        batch.transactional().control()
    }

    pub fn to_batch(&self, timestamp_ms: i64) -> Batch {
        let mut batch = self.begin_batch(timestamp_ms);
        batch.push(Some(&self.key()), Some(&self.value()));
        batch.finish()
    }
}

impl Batch {
    /// Reads no body but a control batch's. Does not check the CRC.
    pub fn marker(&self) -> Option<Marker> {
        let mut marker = None;
        if self.header.is_control() {
            let visited = self.for_each_record(|record| {
                let (key, value) = (record.key.unwrap_or_default(), record.value);
                marker = Marker::decode(&self.header, key, value.unwrap_or_default());
                ControlFlow::Break(())
            });
            visited.ok()?;
        }
        marker
    }
}
