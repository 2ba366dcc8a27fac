//! The records inside a batch, once decompressed.

use super::{BatchError, BatchHeader, TimestampType};
use crate::Offset;
use crate::codec::Writer;

pub(super) const NO_TIMESTAMP: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    /// As a consumer sees it: the batch's own, under LogAppendTime.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Reads exactly the records that a header promises, checking the framing of each.
pub(super) struct Cursor<'a> {
    header: &'a BatchHeader,
    unread: &'a [u8],
    index: i32,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(header: &'a BatchHeader, plain: &'a [u8]) -> Self {
        Self { header, unread: plain, index: 0 }
    }

    #[inline]
    pub(super) fn next_record(&mut self) -> Result<Option<Record<'a>>, BatchError> {
        let index = self.index;
        if index >= self.header.record_count {
            return if self.unread.is_empty() { Ok(None) } else { Err(BatchError::TrailingBytes) };
        }
        self.index += 1;
        match self.parse() {
            Some(record) => Ok(Some(record)),
            None => Err(BatchError::MalformedRecord { index }),
        }
    }

    #[inline]
    fn parse(&mut self) -> Option<Record<'a>> {
        let fields = &mut nullable_bytes(&mut self.unread)??;
        let _attributes = fields.split_off_first()?;
        let timestamp_delta = varlong(fields)?;
        let offset_delta = varint(fields)?;
        let key = nullable_bytes(fields)?;
        let value = nullable_bytes(fields)?;
        for _ in 0..u32::try_from(varint(fields)?).ok()? {
            let _header_key = nullable_bytes(fields)??;
            let _header_value = nullable_bytes(fields)?;
        }
        let timestamp = match self.header.timestamp_type() {
            // Wraps because the producer's subtraction did.
            TimestampType::CreateTime => self.header.base_timestamp.wrapping_add(timestamp_delta),
            TimestampType::LogAppendTime => self.header.max_timestamp,
        };
        let offset = self.header.base_offset + i64::from(offset_delta);
        fields.is_empty().then_some(Record { offset, timestamp, key, value })
    }
}

/// The outer `None` is malformed input, the inner one a null.
#[inline]
fn nullable_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint(bytes)? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

#[inline]
fn varint(bytes: &mut &[u8]) -> Option<i32> {
    zigzag::<5>(bytes)?.try_into().ok()
}

#[inline]
fn varlong(bytes: &mut &[u8]) -> Option<i64> {
    zigzag::<10>(bytes)
}

/// Consumers refuse a number padded beyond `MAX_BYTES`, so it must not reach the log.
#[inline]
fn zigzag<const MAX_BYTES: u32>(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for position in 0..MAX_BYTES {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some((value >> 1).cast_signed() ^ -(value & 1).cast_signed());
        }
    }
    None
}

/// Appends a record that has no headers and the batch's base timestamp.
pub(super) fn append(
    plain: &mut Vec<u8>,
    offset_delta: i32,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
) {
    let start = plain.len();
    let (attributes, timestamp_delta, header_count) = (0, 0, 0);
    plain.extend([attributes, timestamp_delta]);
    put_zigzag(plain, offset_delta.into());
    for field in [key, value] {
        put_zigzag(plain, field.map_or(-1, |bytes| bytes.len() as i64));
        plain.extend_from_slice(field.unwrap_or_default());
    }
    plain.push(header_count);
    put_length_before(plain, start);
}

/// Takes the next record off `unread`, and appends it to `plain`, if that is given, with `shift_ms`
/// added to its timestamp delta. `None` if the record is malformed.
pub(super) fn transfer(
    unread: &mut &[u8],
    plain: Option<&mut Vec<u8>>,
    shift_ms: i64,
) -> Option<()> {
    let fields = &mut nullable_bytes(unread)??;
    if let Some(plain) = plain {
        let start = plain.len();
        plain.push(*fields.split_off_first()?);
        put_zigzag(plain, varlong(fields)?.wrapping_add(shift_ms));
        plain.extend_from_slice(fields);
        put_length_before(plain, start);
    }
    Some(())
}

/// A record's length goes first, but is known only once the rest is written.
fn put_length_before(plain: &mut Vec<u8>, start: usize) {
    let end = plain.len();
    put_zigzag(plain, (end - start) as i64);
    let width = plain.len() - end;
    plain[start..].rotate_right(width);
}

fn put_zigzag(plain: &mut Vec<u8>, value: i64) {
    Writer::put_varint(plain, ((value << 1) ^ (value >> 63)).cast_unsigned());
}
