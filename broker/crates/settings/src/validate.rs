//! Checks on the configs that arrive through the admin API.

use crate::broker::BROKER;
use crate::error::nearest;
use crate::foreign::{self, UNSUPPORTED_TOPIC};
use crate::group::GROUP;
use crate::layers::is_live;
use crate::rule::unquote;
use crate::security::setting_of;
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::{Configs, Kind, SettingsError};

/// A topic's configs in canonical spelling, less any unsupported setting at Kafka's default.
pub fn validate_topic(configs: &Configs) -> Result<Configs, SettingsError> {
    let mut valid = Configs::new();
    for (key, text) in configs {
        if let Some(setting) = Setting::find(TOPIC, key) {
            valid.insert(key.clone(), setting.check(text)?);
        } else if let Some((_, _, default, _)) =
            UNSUPPORTED_TOPIC.iter().find(|(name, ..)| name == key)
        {
            if !unquote(text).eq_ignore_ascii_case(default) {
                let reason =
                    format!("the setting is not supported; expected Kafka's default, {default:?}");
                return Err(SettingsError::invalid(key, text, reason));
            }
        } else {
            let meant = match TOPIC.iter().find(|setting| setting.behind.contains(&key.as_str())) {
                Some(setting) => setting.name,
                None => nearest(key, TOPIC.iter().map(|setting| setting.name)),
            };
            return Err(SettingsError::refused(
                key,
                format!("is not a known topic setting; the nearest is {meant}"),
            ));
        }
    }
    Ok(valid)
}

/// Dynamic configs of one broker or of the whole cluster, in canonical spelling.
pub fn validate_live_broker(configs: &Configs) -> Result<Configs, SettingsError> {
    let check = |(key, text): (&String, &String)| match setting_of(key) {
        Some(setting) if is_live(setting) => Ok((key.clone(), setting.check(text)?)),
        Some(_) => Err(SettingsError::refused(
            key,
            "cannot change live; set it in the broker's settings and restart",
        )),
        None => Err(SettingsError::refused(key, foreign::explain(key))),
    };
    configs.iter().map(check).collect()
}

/// A group's configs in canonical spelling.
pub fn validate_group(configs: &Configs) -> Result<Configs, SettingsError> {
    let check = |(key, text): (&String, &String)| match Setting::find(GROUP, key) {
        Some(setting) => Ok((key.clone(), setting.check(text)?)),
        None => Err(SettingsError::refused(key, foreign::explain_for_group(key))),
    };
    configs.iter().map(check).collect()
}

/// Whether a topic or broker setting is a list, and so takes APPEND and SUBTRACT.
pub fn is_list(key: &str) -> bool {
    find(key).is_some_and(|setting| setting.rule.kind() == Kind::List)
}

/// The default of a topic setting, or of a broker setting behind one.
pub fn topic_default(key: &str) -> Option<&'static str> {
    find(key).filter(|setting| !setting.behind.is_empty() || is_live(setting))?.default
}

fn find(key: &str) -> Option<&'static Setting> {
    Setting::find(TOPIC, key).or_else(|| Setting::find(BROKER, key))
}
