//! Replays a partition's log into a machine.
//!
//! A recovery reads only committed records, and ends only at the end of the log. A new leader's
//! high watermark may trail what its predecessor acknowledged, so stopping there could miss a commit.

use std::ops::ControlFlow;

use bytes::Bytes;
use klamm_wire::Offset;
use klamm_wire::batch::{self, Batch, BatchError};

use crate::{RecordError, StateMachine};

#[derive(Debug, thiserror::Error)]
pub enum RecoveryError {
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Record(#[from] RecordError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    /// The rest of the log is not committed yet.
    AtHighWatermark,
    Done,
}

pub struct Recovery<M> {
    pub machine: M,
    /// Where to read next.
    pub next: Offset,
    pub records: u64,
}

impl<M: StateMachine> Recovery<M> {
    pub fn new(machine: M) -> Self {
        Self { machine, next: Offset(0), records: 0 }
    }

    /// Takes in the committed `batches` from [`Self::next`] on, or that there are none.
    pub fn advance(
        &mut self,
        batches: Option<Bytes>,
        high_watermark: Offset,
        log_end: Offset,
    ) -> Result<Progress, RecoveryError> {
        let Some(batches) = batches else {
            self.next = high_watermark;
            return Ok(if self.next >= log_end {
                Progress::Done
            } else {
                Progress::AtHighWatermark
            });
        };
        let from = self.next;
        for batch in batch::split(batches) {
            self.replay_batch(&batch?)?;
        }
        if self.next > from { Ok(Progress::More) } else { Err(BatchError::Truncated.into()) }
    }

    /// Replays all of the batch or none of it, so that a retry can start with it.
    fn replay_batch(&mut self, batch: &Batch) -> Result<(), RecoveryError> {
        batch.verify_crc()?;
        let mut decoded = Vec::new();
        batch.for_each_record(|record| {
            decoded.push(M::decode_in(&batch.header, record.key.unwrap_or_default(), record.value));
            ControlFlow::Continue(())
        })?;
        for record in decoded.into_iter().collect::<Result<Vec<_>, _>>()? {
            self.machine.replay(record);
            self.records += 1;
        }
        self.next = batch.header.next_offset();
        Ok(())
    }
}
