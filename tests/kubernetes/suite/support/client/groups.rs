//! The client's dealings with a group's offsets and settings. See `tools/Groups.java`.

use serde_json::Value;

use super::Client;

impl Client<'_> {
    /// Gives each partition 100 records, whose timestamps are a minute apart from the start of 2026.
    pub fn backfill(&self, topics: &[&str]) {
        self.ask::<u64>(&["backfill", &topics.join(",")]).unwrap();
    }

    /// The group's `offsets`, and its own `settings`.
    pub fn group(&self, group: &str) -> Result<Value, String> {
        self.ask(&["group", group])
    }

    /// Each setting is written as `NAME=VALUE`.
    pub fn configure_group(&self, group: &str, settings: &[&str]) {
        self.ask::<bool>(&["configure-group", group, &settings.join(",")]).unwrap();
    }
}
