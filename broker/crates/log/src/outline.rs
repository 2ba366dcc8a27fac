//! All that a log learns from one batch.

use klamm_wire::batch::{Batch, BatchHeader, Marker};

#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub header: BatchHeader,
    pub marker: Option<Marker>,
}

impl Outline {
    pub fn of(batch: &Batch) -> Self {
        Self { header: batch.header, marker: batch.marker() }
    }

    /// Whether these are a transaction's records, or what compaction has left of them.
    pub(crate) fn is_in_transaction(&self) -> bool {
        self.header.is_transactional() && !self.header.is_control()
    }
}
