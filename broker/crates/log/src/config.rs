//! The topic settings that a log acts on.

use std::time::Duration;

use klamm_wire::LeaderEpoch;

/// How one log rolls, indexes and forgets. The defaults are Kafka's.
#[derive(Clone, Debug, PartialEq)]
pub struct LogConfig {
    pub segment_bytes: u64,
    /// Measured between record timestamps, from a segment's first batch.
    pub segment_age: Duration,
    /// Each segment takes a random part of this off `segment_age`.
    pub segment_jitter: Duration,
    /// A segment also ends when its index has this size.
    pub index_bytes: u64,
    pub index_interval_bytes: usize,
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub compaction: Option<CompactionConfig>,
    /// How long a silent idempotent producer is remembered.
    pub producer_expiry: Duration,
    /// Bounds the producers with an open transaction, and apart from them the others.
    pub max_producers: usize,
    /// Whether it may go on writing on a full disk, into half of the room held back.
    pub uses_reserve: bool,
    /// No CRC covers a batch's leader epoch, so recovery checks it against this.
    pub newest_epoch: LeaderEpoch,
}

/// When a compacted log is cleaned, and what that spares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionConfig {
    /// How long a tombstone stays after the first pass that meets it, and a marker after the last
    /// of its records.
    pub delete_retention: Duration,
    /// Segments with a younger record are left alone.
    pub min_lag: Duration,
    /// A record this old has its log compacted whatever the dirty ratio.
    pub max_lag: Option<Duration>,
    pub min_dirty_ratio: f64,
}

impl Default for CompactionConfig {
    fn default() -> Self {
        Self {
            delete_retention: Duration::from_hours(24),
            min_lag: Duration::ZERO,
            max_lag: None,
            min_dirty_ratio: 0.5,
        }
    }
}

impl Default for LogConfig {
    fn default() -> Self {
        Self {
            segment_bytes: 1 << 30,
            segment_age: Duration::from_hours(7 * 24),
            segment_jitter: Duration::ZERO,
            index_bytes: 10 << 20,
            index_interval_bytes: 4096,
            retention: Some(Duration::from_hours(7 * 24)),
            retention_bytes: None,
            compaction: None,
            producer_expiry: Duration::from_hours(24),
            max_producers: 10_000,
            uses_reserve: false,
            newest_epoch: LeaderEpoch(i32::MAX),
        }
    }
}

/// Whether more than `limit` lies between two timestamps.
pub(crate) fn has_elapsed(limit: Duration, since_ms: i64, now_ms: i64) -> bool {
    u128::try_from(now_ms.saturating_sub(since_ms)).is_ok_and(|age_ms| age_ms > limit.as_millis())
}
