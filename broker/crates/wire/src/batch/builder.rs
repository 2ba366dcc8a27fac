//! Builds batches, for the broker's own topics and for tests.

use super::{Batch, BatchHeader, Compression, HEADER_BYTES, record};
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

/// Builds a batch at offset 0 whose records share one timestamp. The caller keeps it under 2 GiB.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    plain: Vec<u8>,
}

impl BatchBuilder {
    pub fn new(timestamp_ms: i64) -> Self {
        let header = BatchHeader {
            base_offset: Offset(0),
            batch_length: 0,
            leader_epoch: LeaderEpoch::NONE,
            crc: 0,
            attributes: 0,
            last_offset_delta: 0,
            base_timestamp: timestamp_ms,
            max_timestamp: timestamp_ms,
            producer_id: ProducerId::NONE,
            producer_epoch: ProducerEpoch::NONE,
            base_sequence: -1,
            record_count: 0,
        };
        Self { header, plain: Vec::new() }
    }

    #[must_use]
    pub fn producer(mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) -> Self {
        self.header.producer_id = id;
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.header.set_transactional();
        self
    }

    pub(super) fn control(mut self) -> Self {
        self.header.set_control();
        self
    }

    #[must_use]
    pub fn compression(mut self, codec: Compression) -> Self {
        self.header.set_compression(codec);
        self
    }

    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.header.last_offset_delta = self.header.record_count;
        self.header.record_count += 1;
        record::append(&mut self.plain, self.header.last_offset_delta, key, value);
    }

    /// The batch's size so far, before compression.
    pub fn size_bytes(&self) -> usize {
        HEADER_BYTES + self.plain.len()
    }

    pub fn finish(self) -> Batch {
        let body = self.header.compression().compress(&self.plain);
        let mut batch = Batch { header: self.header, body };
        batch.seal();
        batch
    }
}
