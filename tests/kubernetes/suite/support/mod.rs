//! What the tests stand on: an installation of their own, the tools that run inside it, and waiting.

pub mod client;
mod command;
pub mod commits;
mod install;
pub mod lab;
pub mod operator;
pub mod prometheus;
pub mod resources;
pub mod restarts;
pub mod secret;
pub mod traffic;
mod turn;

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

pub use command::run;
pub use install::{Install, PLAIN_MANIFEST, SUITE_LABEL, remove_plain_operator};

/// How long anything may take before it counts as never happening.
pub const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Polls until `check` succeeds. Its error says what it saw instead, and the last one is reported.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => {
                println!("after {:.1?}: {what}", start.elapsed());
                return value;
            }
            Err(seen) => assert!(
                start.elapsed() < PATIENCE,
                "gave up waiting until {what}; last seen: {seen}"
            ),
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Polls until what `observe` returns satisfies `holds`, and returns that.
#[track_caller]
pub fn observe_until<T: std::fmt::Debug>(
    what: &str,
    mut observe: impl FnMut() -> Result<T, String>,
    holds: impl Fn(&T) -> bool,
) -> T {
    eventually(what, || {
        let seen = observe()?;
        if holds(&seen) { Ok(seen) } else { Err(format!("{seen:?}")) }
    })
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
