//! The frame around every binary file of ours: magic, version, body, and a CRC32C of all three.

use std::path::Path;

use bytes::{Buf, BufMut};

use crate::error::{LogError, Result};

/// What a frame adds to its body.
pub const OVERHEAD_BYTES: usize = 12;

/// One kind of file.
pub struct Format {
    pub magic: [u8; 4],
    pub version: u32,
}

impl Format {
    pub fn seal(&self, write_body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = self.magic.to_vec();
        bytes.put_u32(self.version);
        write_body(&mut bytes);
        bytes.put_u32(checksum(&bytes));
        bytes
    }

    /// Decodes the body, or returns `None` if the frame is damaged or of an older version. Only an
    /// intact frame can be refused as newer, so damage is never taken for an upgrade.
    pub fn open<T>(
        &self,
        bytes: &[u8],
        path: &Path,
        read_body: impl FnOnce(&mut &[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        self.open_with_older(bytes, path, |version, body| {
            if version == self.version { read_body(body) } else { None }
        })
    }

    /// Like [`Self::open`], for a reader that is told the version, and knows the older ones.
    pub fn open_with_older<T>(
        &self,
        bytes: &[u8],
        path: &Path,
        read_body: impl FnOnce(u32, &mut &[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((found, mut body)) = self.unwrap_frame(bytes) else { return Ok(None) };
        if found > self.version {
            let (path, supported) = (path.to_owned(), self.version);
            return Err(LogError::NewerFormat { path, found, supported });
        }
        Ok(read_body(found, &mut body).filter(|_| body.is_empty()))
    }

    fn unwrap_frame<'a>(&self, bytes: &'a [u8]) -> Option<(u32, &'a [u8])> {
        let (framed, crc) = bytes.split_last_chunk()?;
        let mut body = framed.strip_prefix(&self.magic)?;
        let version = body.try_get_u32().ok()?;
        (checksum(framed) == u32::from_be_bytes(*crc)).then_some((version, body))
    }
}

/// Writes a count and then each item.
pub fn put_list<T>(
    out: &mut Vec<u8>,
    items: impl ExactSizeIterator<Item = T>,
    mut put: impl FnMut(&mut Vec<u8>, T),
) {
    out.put_u64(items.len() as u64);
    items.for_each(|item| put(out, item));
}

/// Reads what [`put_list`] wrote. Memory grows with the items read, not with the count.
pub fn get_list<T, C: FromIterator<T>>(
    body: &mut &[u8],
    mut get: impl FnMut(&mut &[u8]) -> Option<T>,
) -> Option<C> {
    (0..body.try_get_u64().ok()?).map(|_| get(body)).collect()
}

/// Writes a time that may be unknown, which is stored as -1.
pub fn put_optional_ms(out: &mut Vec<u8>, time_ms: Option<i64>) {
    out.put_i64(time_ms.unwrap_or(-1));
}

/// Reads what [`put_optional_ms`] wrote. The outer `None` is a body that ends too soon.
pub fn get_optional_ms(body: &mut &[u8]) -> Option<Option<i64>> {
    let time_ms = body.try_get_i64().ok()?;
    Some((time_ms >= 0).then_some(time_ms))
}

fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
