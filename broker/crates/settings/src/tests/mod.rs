//! Tests of the crate's public behaviour, and what they share.

mod configs;
mod files;
mod reference;
mod security;
mod start;

use crate::{BrokerSettings, Configs, from_pairs};

/// Pairs from `key=value` words.
fn configs(words: &str) -> Configs {
    let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn settings(words: &str) -> BrokerSettings {
    from_pairs(&configs(words)).unwrap().0
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is missing from: {message}");
    }
}
