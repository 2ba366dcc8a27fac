//! What a user is told about settings that are refused or ignored.

use std::fmt;
use std::path::PathBuf;

use crate::Kind;
use crate::security::setting_of;

/// Settings that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    #[error("--override {0:?} has no value: expected key=value")]
    Override(String),
    #[error("invalid value {value:?} for {key}: {reason}")]
    Invalid { key: String, value: String, reason: String },
    #[error("{key} {reason}")]
    Refused { key: String, reason: String },
}

impl SettingsError {
    pub(crate) fn invalid(key: &str, value: &str, reason: impl Into<String>) -> Self {
        let is_secret = setting_of(key).is_some_and(|it| it.rule.kind() == Kind::Password);
        let value = if is_secret { "[hidden]" } else { value };
        Self::Invalid { key: excerpt(key), value: shorten(value), reason: reason.into() }
    }

    pub(crate) fn refused(key: &str, reason: impl Into<String>) -> Self {
        Self::Refused { key: excerpt(key), reason: reason.into() }
    }
}

/// A setting that has no effect. Its value is never shown, since it may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub key: String,
    pub reason: String,
}

impl Warning {
    pub(crate) fn new(key: &str, reason: impl Into<String>) -> Self {
        Self { key: excerpt(key), reason: reason.into() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.reason)
    }
}

/// Names and values also come from the network, and a message must fit a protocol string.
const MAX_QUOTED_CHARS: usize = 300;

fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A name with its invisible characters spelled out.
fn excerpt(key: &str) -> String {
    shorten(key).escape_debug().to_string()
}

/// The name that is fewest edits away from `key`.
pub(crate) fn nearest(key: &str, names: impl Iterator<Item = &'static str>) -> &'static str {
    let key = shorten(key).to_ascii_lowercase();
    names.min_by_key(|name| strsim::osa_distance(&key, name)).unwrap_or_default()
}
