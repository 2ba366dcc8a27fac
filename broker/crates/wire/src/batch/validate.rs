//! Checks what a producer sent before it enters a log. Every produced byte passes through here.

use bytes::Bytes;

use super::record::{Cursor, NO_TIMESTAMP};
use super::{
    Batch, BatchError, BatchHeader, Compression, HEADER_BYTES, MAX_DECOMPRESSED_BYTES,
    RefusedRecord, TimestampType, take_batch,
};
use crate::Offset;

/// A produced batch may decompress to this many times the topic's size limit, but always to
/// [`MIN_DECOMPRESSED_LIMIT_BYTES`] and never beyond [`MAX_DECOMPRESSED_BYTES`].
const MAX_EXPANSION: usize = 32;
const MIN_DECOMPRESSED_LIMIT_BYTES: usize = 32 << 20;

/// The check of a batch ends once it has refused this many records.
const MAX_REFUSED_RECORDS: usize = 1000;

/// What the topic's settings and the request's version ask of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProduceRules {
    pub max_batch_bytes: usize,
    /// `None` keeps the producer's codec.
    pub compression: Option<Compression>,
    pub timestamp_type: TimestampType,
    pub timestamp_before_max_ms: i64,
    pub timestamp_after_max_ms: i64,
    pub require_keys: bool,
    pub zstd_allowed: bool,
    pub now_ms: i64,
}

/// Checks that `records` is exactly one sound batch, and returns it ready for an offset and epoch.
///
/// The body is a slice of `records` unless the rules name another codec, and an uncompressed batch
/// costs no allocation.
pub fn validate_produced(records: Bytes, rules: &ProduceRules) -> Result<Batch, BatchError> {
    validate_produced_within(records, rules, &mut { usize::MAX })
}

/// The same for one of several batches that may decompress to `allowance_bytes` between them.
/// The batch that overdraws it is still taken.
pub fn validate_produced_within(
    mut records: Bytes,
    rules: &ProduceRules,
    allowance_bytes: &mut usize,
) -> Result<Batch, BatchError> {
    if records.is_empty() {
        return Err(BatchError::NotOneBatch);
    }
    let mut batch = take_batch(&mut records)?;
    let received = batch.header;
    let codec = received.compression();
    if codec == Compression::Zstd && !rules.zstd_allowed {
        return Err(BatchError::ZstdNotAllowed);
    }
    if !records.is_empty() {
        return Err(BatchError::NotOneBatch);
    }
    check_size(&batch.body, rules)?;
    batch.verify_crc()?;
    check_header(&received, rules)?;

    let header = &mut batch.header;
    let stored_codec = rules.compression.unwrap_or(codec);
    header.set_compression(stored_codec);
    header.set_timestamp_type(rules.timestamp_type);
    let limit_bytes = (rules.max_batch_bytes.saturating_mul(MAX_EXPANSION))
        .clamp(MIN_DECOMPRESSED_LIMIT_BYTES, MAX_DECOMPRESSED_BYTES);
    let is_compressed = codec != Compression::None;
    if is_compressed && *allowance_bytes == 0 {
        return Err(BatchError::DecompressionSpent);
    }
    // A body that fails to decompress may have come close to the limit first.
    let mut plain_bytes = limit_bytes;
    let recompressed = codec.with_decompressed(&batch.body, limit_bytes, |plain| {
        plain_bytes = plain.len();
        header.max_timestamp = check_records(header, plain, rules)?;
        Ok((stored_codec != codec).then(|| stored_codec.compress(plain)))
    });
    if is_compressed {
        *allowance_bytes = allowance_bytes.saturating_sub(plain_bytes);
    }
    if let Some(body) = recompressed? {
        check_size(&body, rules)?;
        batch.body = body;
    }
    if batch.header != received {
        batch.seal();
    }
    Ok(batch)
}

fn check_size(body: &[u8], rules: &ProduceRules) -> Result<(), BatchError> {
    let size_bytes = HEADER_BYTES + body.len();
    let max_bytes = rules.max_batch_bytes.min(i32::MAX as usize);
    if size_bytes > max_bytes {
        return Err(BatchError::TooLarge { size_bytes, max_bytes });
    }
    Ok(())
}

fn check_header(header: &BatchHeader, rules: &ProduceRules) -> Result<(), BatchError> {
    if header.base_offset != Offset(0) || header.offset_span() != header.record_count.into() {
        return Err(header.offsets_error());
    }
    if header.is_control() {
        return Err(BatchError::Control);
    }
    let producer_is_sound = match header.producer_id.known() {
        Some(_) => header.producer_epoch.known().is_some() && header.base_sequence >= 0,
        None => !header.is_transactional(),
    };
    if !producer_is_sound {
        return Err(BatchError::Producer);
    }
    // On a CreateTime topic Kafka clears the claim instead, and so does the caller.
    if header.timestamp_type() == TimestampType::LogAppendTime
        && rules.timestamp_type == TimestampType::LogAppendTime
    {
        return Err(BatchError::ClaimsLogAppendTime);
    }
    Ok(())
}

/// Returns the max timestamp that the batch must carry.
fn check_records(
    header: &BatchHeader,
    plain: &[u8],
    rules: &ProduceRules,
) -> Result<i64, BatchError> {
    let (earliest, latest) = match rules.timestamp_type {
        TimestampType::CreateTime => (
            rules.now_ms.saturating_sub(rules.timestamp_before_max_ms),
            rules.now_ms.saturating_add(rules.timestamp_after_max_ms),
        ),
        TimestampType::LogAppendTime => (i64::MIN, i64::MAX),
    };
    let mut max_timestamp = NO_TIMESTAMP;
    let mut records = Cursor::new(header, plain);
    let (mut index, mut refused) = (0, Vec::new());
    while refused.len() < MAX_REFUSED_RECORDS
        && let Some(record) = records.next_record()?
    {
        let (delta, timestamp) = (record.offset.0, record.timestamp);
        if delta != i64::from(index) {
            return Err(BatchError::OffsetDelta { index, delta });
        }
        if rules.require_keys && record.key.is_none() {
            refused.push(RefusedRecord::MissingKey { index });
        } else if !(earliest..=latest).contains(&timestamp) && timestamp != NO_TIMESTAMP {
            refused.push(RefusedRecord::Timestamp { index, timestamp, earliest, latest });
        }
        max_timestamp = max_timestamp.max(timestamp);
        index += 1;
    }
    if !refused.is_empty() {
        return Err(BatchError::Records(refused));
    }
    Ok(match rules.timestamp_type {
        TimestampType::CreateTime => max_timestamp,
        TimestampType::LogAppendTime => rules.now_ms,
    })
}
