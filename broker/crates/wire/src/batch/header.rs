//! The fixed 61 bytes that open a batch.

use bytes::{Buf, BufMut};
use crc_fast::{CrcAlgorithm, Digest};

use super::{BatchError, Compression};
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

pub const HEADER_BYTES: usize = 61;

/// The base offset and the length itself, which `batch_length` does not count.
const UNCOUNTED_BYTES: usize = 12;
const MIN_BATCH_LENGTH: i32 = (HEADER_BYTES - UNCOUNTED_BYTES) as i32;
const MAGIC: i8 = 2;
const MAGIC_POSITION: usize = 16;
/// Where the CRC's coverage starts.
const ATTRIBUTES_POSITION: usize = 21;

const CODEC_BITS: i16 = 0b111;
const LOG_APPEND_TIME_BIT: i16 = 1 << 3;
const TRANSACTIONAL_BIT: i16 = 1 << 4;
const CONTROL_BIT: i16 = 1 << 5;
const DELETE_HORIZON_BIT: i16 = 1 << 6;

/// Whose clock the records' timestamps come from: the producer's or the broker's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TimestampType {
    #[default]
    CreateTime,
    LogAppendTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHeader {
    pub base_offset: Offset,
    /// The bytes that follow this field.
    pub batch_length: i32,
    pub leader_epoch: LeaderEpoch,
    pub crc: u32,
    pub attributes: i16,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub base_sequence: i32,
    /// Fewer than the offsets that the batch spans, if it has been compacted.
    pub record_count: i32,
}

impl BatchHeader {
    /// Reads the header at the start of `bytes`, and checks all that it can without the body.
    pub fn parse(bytes: &[u8]) -> Result<Self, BatchError> {
        // First, since a whole message of an older format can be shorter than this header.
        let magic = bytes.get(MAGIC_POSITION).ok_or(BatchError::Truncated)?.cast_signed();
        if magic != MAGIC {
            return Err(BatchError::Magic(magic));
        }
        let mut bytes = bytes.get(..HEADER_BYTES).ok_or(BatchError::Truncated)?;
        let (base_offset, batch_length) = (Offset(bytes.get_i64()), bytes.get_i32());
        let (leader_epoch, _magic) = (LeaderEpoch(bytes.get_i32()), bytes.get_i8());
        let header = Self {
            base_offset,
            batch_length,
            leader_epoch,
            crc: bytes.get_u32(),
            attributes: bytes.get_i16(),
            last_offset_delta: bytes.get_i32(),
            base_timestamp: bytes.get_i64(),
            max_timestamp: bytes.get_i64(),
            producer_id: ProducerId(bytes.get_i64()),
            producer_epoch: ProducerEpoch(bytes.get_i16()),
            base_sequence: bytes.get_i32(),
            record_count: bytes.get_i32(),
        };
        if batch_length < MIN_BATCH_LENGTH {
            return Err(BatchError::Length(batch_length));
        }
        let span = header.offset_span();
        if base_offset.0 < 0
            || span < 1
            || base_offset.0.checked_add(span).is_none()
            || !(0..=span).contains(&header.record_count.into())
        {
            return Err(header.offsets_error());
        }
        let codec = header.attributes & CODEC_BITS;
        Compression::from_id(codec).ok_or(BatchError::UnknownCodec(codec))?;
        Ok(header)
    }

    pub fn to_bytes(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let mut rest = &mut bytes[..];
        rest.put_i64(self.base_offset.0);
        rest.put_i32(self.batch_length);
        rest.put_i32(self.leader_epoch.0);
        rest.put_i8(MAGIC);
        rest.put_u32(self.crc);
        rest.put_i16(self.attributes);
        rest.put_i32(self.last_offset_delta);
        rest.put_i64(self.base_timestamp);
        rest.put_i64(self.max_timestamp);
        rest.put_i64(self.producer_id.0);
        rest.put_i16(self.producer_epoch.0);
        rest.put_i32(self.base_sequence);
        rest.put_i32(self.record_count);
        bytes
    }

    /// The size of the whole batch, header included.
    pub fn size_bytes(&self) -> usize {
        UNCOUNTED_BYTES + self.batch_length.max(MIN_BATCH_LENGTH) as usize
    }

    pub fn last_offset(&self) -> Offset {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    pub fn next_offset(&self) -> Offset {
        self.base_offset + self.offset_span()
    }

    /// Sequences wrap from `i32::MAX` to 0. A batch without them gives -1.
    pub fn last_sequence(&self) -> i32 {
        match self.base_sequence {
            ..0 => -1,
            base => base.wrapping_add(self.last_offset_delta) & i32::MAX,
        }
    }

    pub fn compression(&self) -> Compression {
        // `parse` has refused unknown codecs.
        Compression::from_id(self.attributes & CODEC_BITS).unwrap_or_default()
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.attributes & LOG_APPEND_TIME_BIT {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL_BIT != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL_BIT != 0
    }

    /// From when compaction may drop the batch's tombstones, or its marker. It stands in for the
    /// base timestamp.
    pub fn delete_horizon_ms(&self) -> Option<i64> {
        (self.attributes & DELETE_HORIZON_BIT != 0).then_some(self.base_timestamp)
    }

    /// The CRC32C that a batch with this header and body must carry.
    pub fn compute_crc(&self, body: &[u8]) -> u32 {
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        digest.update(&self.to_bytes()[ATTRIBUTES_POSITION..]);
        digest.update(body);
        digest.finalize() as u32
    }

    pub(super) fn offset_span(&self) -> i64 {
        i64::from(self.last_offset_delta) + 1
    }

    pub(super) fn offsets_error(&self) -> BatchError {
        let Self { base_offset, last_offset_delta, record_count, .. } = *self;
        BatchError::Offsets { base_offset, last_offset_delta, record_count }
    }

    pub(super) fn set_body_bytes(&mut self, body_bytes: usize) {
        self.batch_length = i32::try_from(body_bytes + HEADER_BYTES - UNCOUNTED_BYTES)
            .expect("a body came in a frame, or was built or decompressed within a lower limit");
    }

    pub(super) fn set_compression(&mut self, codec: Compression) {
        self.attributes = self.attributes & !CODEC_BITS | codec as i16;
    }

    pub(super) fn set_transactional(&mut self) {
        self.attributes |= TRANSACTIONAL_BIT;
    }

    pub(super) fn set_control(&mut self) {
        self.attributes |= CONTROL_BIT;
    }

    /// The records' timestamps must then be counted from `horizon_ms`.
    pub(super) fn set_delete_horizon(&mut self, horizon_ms: i64) {
        self.attributes |= DELETE_HORIZON_BIT;
        self.base_timestamp = horizon_ms;
    }

    pub(super) fn clear_delete_horizon(&mut self) {
        self.attributes &= !DELETE_HORIZON_BIT;
    }

    pub(super) fn set_timestamp_type(&mut self, timestamp_type: TimestampType) {
        match timestamp_type {
            TimestampType::CreateTime => self.attributes &= !LOG_APPEND_TIME_BIT,
            TimestampType::LogAppendTime => self.attributes |= LOG_APPEND_TIME_BIT,
        }
    }
}
