//! The table of topic settings.

use std::time::Duration;

use klamm_wire::batch::{Compression, TimestampType};

use crate::table::settings;
use crate::{CleanupPolicy, ThrottledReplicas};

pub(crate) const CLEANUP_POLICIES: &[&str] = &["delete", "compact"];
pub(crate) const COMPRESSION_TYPES: &[&str] =
    &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"];
pub(crate) const TIMESTAMP_TYPES: &[&str] = &["CreateTime", "LogAppendTime"];
pub(crate) const MIN_SEGMENT_BYTES: i64 = 1 << 20;

settings! {
    /// The settings in force for one topic.
    #[derive(Clone, Debug, PartialEq)]
    pub struct TopicSettings {
        /// The broker's, which no topic overrides. It is here so that a change reaches every log.
        pub producer_id_expiration: Duration
    }
    static TOPIC;

    /// With delete, old segments go by age and size. With compact, only each key's newest record
    /// is sure to stay. With an empty list, everything stays.
    "cleanup.policy": AnyOf(CLEANUP_POLICIES) = "delete", behind ["log.cleanup.policy"]
        => cleanup_policy: CleanupPolicy;
    /// The codec of stored batches. With producer, batches are stored as they arrive.
    "compression.type": OneOf(COMPRESSION_TYPES) = "producer", behind ["compression.type"]
        => compression_type: Option<Compression>;
    /// How long a compacted log keeps a tombstone, from the first cleaning that meets it.
    "delete.retention.ms": Long(0) = "86400000", behind ["log.cleaner.delete.retention.ms"]
        => delete_retention: Duration;
    /// Sync the log to disk after this many records. By default, replication gives durability.
    "flush.messages": Long(1) = "9223372036854775807", behind ["log.flush.interval.messages"]
        => flush_messages: Option<u64>;
    /// Sync the log to disk once records have waited this long.
    "flush.ms": Long(0) = "9223372036854775807", behind ["log.flush.interval.ms"]
        => flush_interval: Option<Duration>;
    /// The followers that copy no faster than follower.replication.throttled.rate while out of sync.
    "follower.replication.throttled.replicas": ThrottledReplicas = ""
        => follower_throttled_replicas: ThrottledReplicas;
    /// Bytes of log between entries of the offset index.
    "index.interval.bytes": Int(0) = "4096", behind ["log.index.interval.bytes"]
        => index_interval_bytes: usize;
    /// The leaders that serve followers out of sync no faster than leader.replication.throttled.rate.
    "leader.replication.throttled.replicas": ThrottledReplicas = ""
        => leader_throttled_replicas: ThrottledReplicas;
    /// A record that has waited this long has its log compacted, whatever the dirty ratio.
    "max.compaction.lag.ms": Long(1) = "9223372036854775807",
        behind ["log.cleaner.max.compaction.lag.ms"] => max_compaction_lag: Option<Duration>;
    /// The largest record batch accepted, after compression.
    "max.message.bytes": Int(0) = "1048588", behind ["message.max.bytes"]
        => max_message_bytes: usize;
    /// How far ahead of the broker's clock a producer's timestamp may be.
    "message.timestamp.after.max.ms": Long(0) = "3600000",
        behind ["log.message.timestamp.after.max.ms"] => message_timestamp_after_max_ms: i64;
    /// How far behind the broker's clock a producer's timestamp may be.
    "message.timestamp.before.max.ms": Long(0) = "9223372036854775807",
        behind ["log.message.timestamp.before.max.ms"] => message_timestamp_before_max_ms: i64;
    /// Whether records carry the producer's time or the time of their append.
    "message.timestamp.type": OneOf(TIMESTAMP_TYPES) = "CreateTime",
        behind ["log.message.timestamp.type"] => message_timestamp_type: TimestampType;
    /// Compact a log once this share of it has never been compacted.
    "min.cleanable.dirty.ratio": Double(0.0, 1.0) = "0.5",
        behind ["log.cleaner.min.cleanable.ratio"] => min_cleanable_dirty_ratio: f64;
    /// Compaction leaves records alone until they are this old.
    "min.compaction.lag.ms": Long(0) = "0", behind ["log.cleaner.min.compaction.lag.ms"]
        => min_compaction_lag: Duration;
    /// With fewer replicas in sync, acks=all is refused and new records stay hidden from consumers.
    "min.insync.replicas": Int(1) = "1", behind ["min.insync.replicas"]
        => min_insync_replicas: usize;
    /// Delete a partition's oldest segments while this many bytes would remain; below 0, never.
    "retention.bytes": Long(i64::MIN) = "-1", behind ["log.retention.bytes"]
        => retention_bytes: Option<u64>;
    /// Delete a segment once its newest record is this old; -1 sets no limit.
    "retention.ms": LongOrNone(0) = "604800000",
        behind ["log.retention.ms", "log.retention.minutes", "log.retention.hours"]
        => retention: Option<Duration>;
    /// Start a new segment at this size. Retention deletes whole segments.
    "segment.bytes": Int(MIN_SEGMENT_BYTES) = "1073741824", behind ["log.segment.bytes"]
        => segment_bytes: u64;
    /// Start a new segment once the current one's index has this size.
    "segment.index.bytes": Int(4) = "10485760", behind ["log.index.size.max.bytes"]
        => segment_index_bytes: u64;
    /// Take up to this much off segment.ms, at random, so that logs do not all roll together.
    "segment.jitter.ms": Long(0) = "0", behind ["log.roll.jitter.ms", "log.roll.jitter.hours"]
        => segment_jitter: Duration;
    /// Start a new segment once the current one is this old.
    "segment.ms": Long(1) = "604800000", behind ["log.roll.ms", "log.roll.hours"]
        => segment_age: Duration;
    /// When no replica is known to be complete, elect one anyway and lose the records that it lacks.
    "unclean.leader.election.enable": Boolean = "false", behind ["unclean.leader.election.enable"]
        => unclean_leader_election_enable: bool;
}
