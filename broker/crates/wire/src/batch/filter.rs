//! Takes records out of a batch, for compaction. The batch keeps its offsets and its sequences.

use bytes::Bytes;

use super::record::{self, Cursor, NO_TIMESTAMP};
use super::{Batch, BatchError, BatchHeader, Compression, MAX_DECOMPRESSED_BYTES};
use super::{Record, TimestampType};

/// What a record can gain when its timestamp is counted from another base.
const MAX_GROWTH_BYTES: usize = 10;

impl Batch {
    /// The batch with only the records that `keep` accepts, or `None` if it would be the same.
    /// If a tombstone or a marker stays, a batch that has no delete horizon gets `delete_horizon_ms`.
    pub fn filter(
        &self,
        delete_horizon_ms: Option<i64>,
        mut keep: impl FnMut(Record<'_>) -> bool,
    ) -> Result<Option<Self>, BatchError> {
        let codec = self.header.compression();
        codec.with_decompressed(&self.body, MAX_DECOMPRESSED_BYTES, |plain| {
            let mut header =
                BatchHeader { record_count: 0, max_timestamp: NO_TIMESTAMP, ..self.header };
            let (mut verdicts, mut first_ms, mut keeps_tombstone) = (Vec::new(), None, false);
            let mut records = Cursor::new(&self.header, plain);
            while let Some(record) = records.next_record()? {
                let stays = keep(record);
                verdicts.push(stays);
                if stays {
                    header.record_count += 1;
                    header.max_timestamp = header.max_timestamp.max(record.timestamp);
                    first_ms.get_or_insert(record.timestamp);
                    keeps_tombstone |= record.value.is_none() || header.is_control();
                }
            }
            let may_rebase = header.delete_horizon_ms().is_none()
                && plain.len() + verdicts.len() * MAX_GROWTH_BYTES <= MAX_DECOMPRESSED_BYTES;
            match (delete_horizon_ms.filter(|_| keeps_tombstone && may_rebase), first_ms) {
                (Some(horizon_ms), _) => header.set_delete_horizon(horizon_ms),
                _ if header.record_count == self.header.record_count => return Ok(None),
                (None, None) => return Ok(Some(self.emptied())),
                (None, Some(first_ms)) if may_rebase => header.base_timestamp = first_ms,
                (None, Some(_)) => {}
            }
            if header.timestamp_type() == TimestampType::LogAppendTime {
                header.max_timestamp = self.header.max_timestamp;
            }

            let shift_ms = self.header.base_timestamp.wrapping_sub(header.base_timestamp);
            let (mut unread, mut kept) = (plain, Vec::new());
            for (index, stays) in (0..).zip(verdicts) {
                record::transfer(&mut unread, stays.then_some(&mut kept), shift_ms)
                    .ok_or(BatchError::MalformedRecord { index })?;
            }
            let mut batch = Self { header, body: codec.compress(&kept) };
            batch.seal();
            Ok(Some(batch))
        })
    }

    fn emptied(&self) -> Self {
        let mut header =
            BatchHeader { record_count: 0, base_timestamp: NO_TIMESTAMP, ..self.header };
        header.set_compression(Compression::None);
        header.clear_delete_horizon();
        let mut batch = Self { header, body: Bytes::new() };
        batch.seal();
        batch
    }
}
