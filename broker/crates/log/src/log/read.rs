//! Finding the file range that answers a fetch.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use bytes::Bytes;
use klamm_wire::{FileRange, Offset};

use super::Log;
use crate::error::{LogError, Result};

/// Whole batches in one segment. It owns its file, so it stays readable after retention.
#[derive(Debug)]
pub struct Slice {
    pub range: FileRange,
    /// The offset after its last batch.
    pub end: Offset,
    /// False while readers hold too many files. The caller then copies the bytes and lets go.
    pub may_stay_open: bool,
    /// More could have been read, but for the limit on bytes or the end of the segment.
    pub is_cut_short: bool,
    hot: bool,
}

impl Slice {
    /// Blocks until the range is in the page cache, so that sending it will not wait for the
    /// disk. Free for batches near the log's end. An error is left for the send to find.
    pub fn prefetch(&self) {
        // Sending to /dev/null reads the pages and copies nothing.
        static NULL: LazyLock<io::Result<File>> =
            LazyLock::new(|| File::options().write(true).open("/dev/null"));
        if self.hot {
            return;
        }
        let Ok(null) = &*NULL else { return };
        let FileRange { file, mut position, len: mut left } = self.range.clone();
        while left > 0
            && let Ok(sent @ 1..) = rustix::fs::sendfile(null, &file, Some(&mut position), left)
        {
            left -= sent;
        }
    }

    pub fn to_bytes(&self) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.range.len];
        self.range.file.read_exact_at(&mut bytes, self.range.position)?;
        Ok(bytes.into())
    }
}

impl Log {
    /// The batch that holds `from` (or the next, in a gap) and those after it in its segment, as
    /// far as they lie wholly below `until` and fit in `max_bytes`. With `at_least_one`, the
    /// first batch need not fit.
    pub fn read(
        &mut self,
        from: Offset,
        until: Offset,
        max_bytes: usize,
        at_least_one: bool,
    ) -> Result<Option<Slice>> {
        self.folder.check_usable()?;
        let (start, end) = (self.start, self.end_offset());
        if !(start..=end).contains(&from) {
            return Err(LogError::OffsetOutOfRange { offset: from, start, end });
        }
        if from >= until.min(end) || (max_bytes == 0 && !at_least_one) {
            return Ok(None);
        }
        let interval_bytes = self.config.index_interval_bytes;
        for number in self.segment_number(from)..self.segment_count() {
            let segment = self.segment(number);
            let first = segment.seek(interval_bytes, |mark| mark.offset <= from)?;
            let Some(after_first) = first.next else { continue };
            let position = first.mark.position;
            let limit = position.saturating_add(max_bytes as u64);
            let fits = after_first.position <= limit;
            if after_first.offset > until || !(fits || at_least_one) {
                break;
            }
            let mut last = after_first;
            if fits {
                let found = segment
                    .seek(interval_bytes, |mark| mark.offset <= until && mark.position <= limit);
                match found {
                    Ok(found) if found.mark.position > last.position => last = found.mark,
                    // Batches before damage are still served, one at a time.
                    Ok(_) | Err(LogError::DamagedSegment { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            let len = (last.position - position) as usize;
            let range = FileRange { file: segment.file()?, position, len };
            let (may_stay_open, is_cut_short) = (segment.is_cached(), last.offset < until.min(end));
            let (end, hot) = (last.offset, first.hot);
            return Ok(Some(Slice { range, end, may_stay_open, is_cut_short, hot }));
        }
        Ok(None)
    }
}
