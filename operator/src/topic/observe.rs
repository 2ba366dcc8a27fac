//! Reads a topic from the brokers.

use klamm_settings::Configs;

use super::Topic;
use crate::admin::{Admin, AdminError, Layout};
use crate::claim::Claimant;

pub struct LiveTopic {
    pub layout: Layout,
    pub overrides: Configs,
}

/// `None` if the brokers have no such topic.
pub async fn observe(topic: &Topic, admin: &Admin<'_>) -> Result<Option<LiveTopic>, AdminError> {
    let name = topic.claimed_name().to_owned();
    let Some(layout) = admin.layouts([name.as_str()]).await?.remove(&name) else {
        return Ok(None);
    };
    Ok(Some(LiveTopic { layout, overrides: admin.topic_overrides(&name).await? }))
}
