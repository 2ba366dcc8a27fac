//! What a topic's settings mean for its logs.

use klamm_log::LogConfig;
use klamm_metadata::OFFSETS_TOPIC;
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
            index_interval_bytes: topic.index_interval_bytes,
            retention: topic.retention.filter(|_| deletes),
            retention_bytes: topic.retention_bytes.filter(|_| deletes),
            producer_expiry: self.settings.producer_id_expiration,
            // A group reads nothing until its assignment is stored.
            uses_reserve: name == OFFSETS_TOPIC,
            may_have_gaps: false,
            newest_epoch,
        }
    }
}
