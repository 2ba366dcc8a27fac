//! What a topic's settings mean for its logs.

use klamm_log::{CompactionConfig, LogConfig};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_settings::TopicSettings;
use klamm_wire::LeaderEpoch;

use super::Surroundings;

impl Surroundings {
    pub fn log_config(
        &self,
        name: &str,
        topic: &TopicSettings,
        newest_epoch: LeaderEpoch,
    ) -> LogConfig {
        let deletes = topic.cleanup_policy.delete;
        LogConfig {
            segment_bytes: topic.segment_bytes,
            segment_age: topic.segment_age,
            segment_jitter: topic.segment_jitter,
            index_bytes: topic.segment_index_bytes,
            index_interval_bytes: topic.index_interval_bytes,
            retention: topic.retention.filter(|_| deletes),
            retention_bytes: topic.retention_bytes.filter(|_| deletes),
            compaction: topic.cleanup_policy.compact.then_some(CompactionConfig {
                delete_retention: topic.delete_retention,
                min_lag: topic.min_compaction_lag,
                max_lag: topic.max_compaction_lag,
                min_dirty_ratio: topic.min_cleanable_dirty_ratio,
            }),
            producer_expiry: topic.producer_id_expiration,
            max_producers: self.settings.producer_ids_per_partition_max,
            // A group reads nothing until its assignment is stored, and retention frees nothing
            // behind a transaction that cannot end.
            uses_reserve: name == OFFSETS_TOPIC || name == TRANSACTIONS_TOPIC,
            newest_epoch,
        }
    }
}
