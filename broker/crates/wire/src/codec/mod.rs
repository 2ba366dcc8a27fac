//! How fields become bytes and back: what the declaring macros expand to.

mod declare;
mod field;
mod reader;
mod writer;

pub(crate) use field::nullable_struct;
pub use field::{Field, Nullable};
pub use reader::{ALLOCATION_FACTOR, ALLOCATION_SLACK_BYTES, DecodeLimits, Reader};
pub use writer::Writer;

/// Kafka's limit, which holds even where a varint length could say more.
pub const MAX_STRING_BYTES: usize = i16::MAX as usize;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{message} has no version {version} in this release of Klamm")]
    UnsupportedVersion { message: &'static str, version: i16 },
    #[error("the message ends before its last field")]
    Truncated,
    #[error("a varint does not fit in 32 bits")]
    VarintTooLong,
    #[error("a field is null in a version that does not allow it")]
    UnexpectedNull,
    #[error("a string has {0} bytes; the protocol allows {MAX_STRING_BYTES}")]
    StringTooLong(usize),
    #[error("the message would take more than {ALLOCATION_FACTOR} times its size in memory")]
    TooLargeInMemory,
    #[error("it has more than {0} topics, partitions and other entries; send it in parts")]
    TooManyEntries(usize),
    #[error("its fields other than records take more than {0} bytes; send it in parts")]
    FieldsTooLarge(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("{message} has no version {version} in this release of Klamm")]
    UnsupportedVersion { message: &'static str, version: i16 },
    #[error("a string has {0} bytes; the protocol allows {MAX_STRING_BYTES}")]
    StringTooLong(usize),
    #[error("a length of {0} does not fit in the protocol's 31 bits")]
    TooLong(usize),
    #[error("records that are in a file cannot be encoded into memory")]
    RecordsInFile,
}
