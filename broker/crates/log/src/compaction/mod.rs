//! Compaction: keeping only each key's newest record.
//!
//! A pass notes the newest offset of each key in the part of the log that no pass has seen. Then it
//! rewrites the segments, oldest first and each durably before the next, so a tombstone never goes
//! while a record that it deleted remains. It takes the log's lock only to look and to swap.

mod aborts;
mod key_map;
pub(crate) mod merge;
mod output;
mod pass;
pub(crate) mod progress;
mod sieve;

use klamm_wire::Offset;

pub(crate) use output::Output;
use pass::{Halt, Pass};

use crate::Log;
use crate::error::Result;

/// Whoever has a log compacted.
pub trait CompactionHost {
    /// Runs `action` under the log's lock, unless the log has been closed.
    fn with_log<T>(&mut self, action: impl FnOnce(&mut Log) -> T) -> Option<T>;

    /// Hears of bytes that were read or written, and may sleep. The lock is not held.
    fn pace(&mut self, _bytes: u64) {}
}

impl CompactionHost for Log {
    fn with_log<T>(&mut self, action: impl FnOnce(&mut Log) -> T) -> Option<T> {
        Some(action(self))
    }
}

/// What one pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compacted {
    /// Below this offset no two records have the same key.
    pub until: Offset,
    /// The distinct keys among the records that were new to it.
    pub keys: usize,
    /// The size of the segments that it covered.
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// Makes one pass over the host's log, with at most `buffer_bytes` for keys. Returns `None` if the
/// log needs none, or was truncated, closed or given other settings meanwhile.
///
/// One log takes one pass at a time. After an error the log is whole, and only partly compacted.
pub fn compact(
    host: &mut impl CompactionHost,
    buffer_bytes: usize,
    now_ms: i64,
) -> Result<Option<Compacted>> {
    let planned = host.with_log(|log| log.plan_compaction(now_ms)).transpose()?;
    let Some(plan) = planned.flatten() else { return Ok(None) };
    let mut pass = Pass::new(host, &plan);
    match pass.run(buffer_bytes) {
        Ok(compacted) => Ok(Some(compacted)),
        // A truncation or a deletion pulls files from under a pass, which is no fault of the disk.
        Err(Halt::Failed(error)) if pass.check_wanted().is_ok() => Err(error),
        Err(_) => Ok(None),
    }
}
