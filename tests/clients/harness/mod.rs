//! Starts brokers, talks to them, and waits on what they do.

mod broker;
mod cluster;
mod connection;
mod librdkafka;
mod load;
pub mod requests;

use std::time::{Duration, Instant, SystemTime};

pub use broker::Broker;
pub use cluster::Cluster;
pub use connection::{Connection, version};
pub use klamm_rig::port::Port;
pub use librdkafka::{Producer, block_on};
pub use load::Load;

/// Only a failing test waits this long, so it is generous enough for a crowded machine.
pub const PATIENCE: Duration = Duration::from_secs(45);
/// For timeouts that must never be what ends a wait.
pub const FOREVER_MS: i32 = 600_000;

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from: {text}");
    }
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis().try_into().unwrap()
}

/// Record values that show their own order.
pub fn numbered(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// Splits `key=value` words.
fn pairs<'a>(words: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    words.iter().map(|word| word.split_once('=').unwrap())
}
