//! What can be wrong with a batch, and the code with which a producer is told.

use super::Compression;
use crate::{ErrorCode, Offset};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the bytes end before the record batch does")]
    Truncated,
    #[error("the record batch has format {0}; only format 2 (Kafka 0.11 and newer) is supported")]
    Magic(i8),
    #[error("the record batch claims a length of {0} bytes, less than its own header")]
    Length(i32),
    #[error(
        "the record batch's base offset {base_offset}, last offset delta {last_offset_delta} \
         and count of {record_count} records do not agree"
    )]
    Offsets { base_offset: Offset, last_offset_delta: i32, record_count: i32 },
    #[error(
        "the record batch is corrupt: its CRC is {stored:#010x}, its bytes give {computed:#010x}"
    )]
    Crc { stored: u32, computed: u32 },
    #[error("the record batch names compression codec {0}, which is unknown")]
    UnknownCodec(i16),
    #[error("zstd needs Produce version 7 or newer; upgrade the client or choose another codec")]
    ZstdNotAllowed,
    #[error("the record batch is not valid {codec}: {reason}")]
    Decompression { codec: Compression, reason: String },
    #[error("the record batch decompresses to more than {max_bytes} bytes; send smaller batches")]
    DecompressedTooLarge { max_bytes: usize },
    #[error("the request's earlier batches used up what it may decompress to; send this one again")]
    DecompressionSpent,
    #[error(
        "the record batch has {size_bytes} bytes and the topic allows {max_bytes}; \
         send smaller batches or raise max.message.bytes"
    )]
    TooLarge { size_bytes: usize, max_bytes: usize },
    #[error("a Produce request must hold exactly one record batch for each partition")]
    NotOneBatch,
    #[error("clients may not write control batches")]
    Control,
    #[error("a transactional or idempotent record batch needs a producer id, epoch and sequence")]
    Producer,
    #[error("record {index} of the batch is missing or malformed")]
    MalformedRecord { index: i32 },
    #[error("the record batch has bytes after its last record")]
    TrailingBytes,
    #[error("record {index} of the batch has offset delta {delta}; deltas must count up from 0")]
    OffsetDelta { index: i32, delta: i64 },
    /// At least one.
    #[error("{}", .0.first().map(ToString::to_string).unwrap_or_default())]
    Records(Vec<RefusedRecord>),
    #[error("only the broker may mark a record batch as LogAppendTime")]
    ClaimsLogAppendTime,
}

/// A sound record that the topic's settings do not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RefusedRecord {
    #[error("record {index} of the batch has no key, which a compacted topic requires")]
    MissingKey { index: i32 },
    #[error(
        "record {index} of the batch has timestamp {timestamp}, outside {earliest} to {latest}; \
         check the producer's clock and the topic's message.timestamp.before.max.ms and \
         message.timestamp.after.max.ms"
    )]
    Timestamp { index: i32, timestamp: i64, earliest: i64, latest: i64 },
}

impl RefusedRecord {
    /// Its place in the batch.
    pub fn index(&self) -> i32 {
        let (Self::MissingKey { index } | Self::Timestamp { index, .. }) = *self;
        index
    }

    fn is_mistimed(&self) -> bool {
        matches!(self, Self::Timestamp { .. })
    }
}

impl BatchError {
    /// Producers retry `CORRUPT_MESSAGE`, so it is only for damage that may have happened on the way.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Magic(0 | 1) => ErrorCode::INVALID_RECORD,
            Self::Magic(_) | Self::Length(_) | Self::Crc { .. } => ErrorCode::CORRUPT_MESSAGE,
            Self::UnknownCodec(_) | Self::ZstdNotAllowed => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
            Self::TooLarge { .. } | Self::DecompressedTooLarge { .. } => {
                ErrorCode::MESSAGE_TOO_LARGE
            }
            // Producers retry it, and each request gets at least one batch through.
            Self::DecompressionSpent => ErrorCode::REQUEST_TIMED_OUT,
            Self::ClaimsLogAppendTime => ErrorCode::INVALID_TIMESTAMP,
            Self::Records(refused) if refused.iter().any(RefusedRecord::is_mistimed) => {
                ErrorCode::INVALID_TIMESTAMP
            }
            Self::Truncated
            | Self::Offsets { .. }
            | Self::Decompression { .. }
            | Self::NotOneBatch
            | Self::Control
            | Self::Producer
            | Self::MalformedRecord { .. }
            | Self::TrailingBytes
            | Self::OffsetDelta { .. }
            | Self::Records(_) => ErrorCode::INVALID_RECORD,
        }
    }

    pub(super) fn decompression(codec: Compression, reason: impl ToString) -> Self {
        Self::Decompression { codec, reason: reason.to_string() }
    }
}
