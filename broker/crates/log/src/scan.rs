//! Walks the batches of a segment file, trusting none of its bytes.

use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use klamm_wire::batch::{Batch, BatchHeader, HEADER_BYTES};

use crate::Outline;
use crate::error::{Context, LogError, Result};
use crate::index::Mark;

/// Covers a default index interval, so that a lookup is one read.
const FIRST_READ_BYTES: usize = 8 << 10;
const MAX_READ_AHEAD_BYTES: usize = 256 << 10;

pub struct Scanner {
    file: Arc<File>,
    path: PathBuf,
    mark: Mark,
    end_position: u64,
    window: Bytes,
    window_position: u64,
    read_ahead_bytes: usize,
}

impl Scanner {
    pub fn new(file: Arc<File>, path: PathBuf, from: Mark, end_position: u64) -> Self {
        Self {
            file,
            path,
            mark: from,
            end_position,
            window: Bytes::new(),
            window_position: 0,
            read_ahead_bytes: FIRST_READ_BYTES,
        }
    }

    /// The boundary that the walk has reached.
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// The header of the next batch, which is in order and lies wholly within the file.
    pub fn peek(&mut self) -> Result<Option<BatchHeader>> {
        let left_bytes = self.end_position.saturating_sub(self.mark.position);
        if left_bytes == 0 {
            return Ok(None);
        }
        if left_bytes < HEADER_BYTES as u64 {
            return Err(self.damage("the file ends inside a batch header"));
        }
        let bytes = self.read(self.mark.position, HEADER_BYTES)?;
        let header = BatchHeader::parse(&bytes).map_err(|error| self.damage(error))?;
        if header.size_bytes() as u64 > left_bytes {
            return Err(self.damage("the file ends inside a batch"));
        }
        if header.base_offset < self.mark.offset {
            return Err(self.damage(format_args!("offsets fall back to {}", header.base_offset)));
        }
        Ok(Some(header))
    }

    /// The whole batch that [`peek`](Self::peek) announced, with its CRC verified.
    pub fn batch(&mut self, header: BatchHeader) -> Result<Batch> {
        let position = self.mark.position + HEADER_BYTES as u64;
        let body = self.read(position, header.size_bytes().saturating_sub(HEADER_BYTES))?;
        let batch = Batch { header, body };
        batch.verify_crc().map_err(|error| self.damage(error))?;
        Ok(batch)
    }

    /// Like [`peek`](Self::peek), and reads the body too if that may be a marker.
    pub fn peek_outline(&mut self) -> Result<Option<Outline>> {
        let Some(header) = self.peek()? else { return Ok(None) };
        let marker = if header.is_control() { self.batch(header)?.marker() } else { None };
        Ok(Some(Outline { header, marker }))
    }

    /// Steps over the batch that [`peek`](Self::peek) announced.
    pub fn skip(&mut self, header: &BatchHeader) {
        self.mark = self.mark.after(header);
        // Reading ahead pays for small batches; between large ones it would copy only bodies.
        self.read_ahead_bytes = if header.size_bytes() > FIRST_READ_BYTES {
            HEADER_BYTES
        } else {
            self.read_ahead_bytes.max(FIRST_READ_BYTES)
        };
    }

    /// An error about the batch at the current boundary.
    pub fn damage(&self, cause: impl Display) -> LogError {
        let (path, position) = (self.path.clone(), self.mark.position);
        LogError::DamagedSegment { path, position, cause: cause.to_string() }
    }

    fn read(&mut self, position: u64, len: usize) -> Result<Bytes> {
        let window_end = self.window_position + self.window.len() as u64;
        if position < self.window_position || position + len as u64 > window_end {
            let left_bytes = self.end_position.saturating_sub(position);
            let ahead = left_bytes.min(self.read_ahead_bytes as u64) as usize;
            let mut window = vec![0; len.max(ahead)];
            self.file.read_exact_at(&mut window, position).context("read", &self.path)?;
            (self.window, self.window_position) = (window.into(), position);
            self.read_ahead_bytes = (self.read_ahead_bytes * 2).min(MAX_READ_AHEAD_BYTES);
        }
        let start = (position - self.window_position) as usize;
        Ok(self.window.slice(start..start + len))
    }
}
