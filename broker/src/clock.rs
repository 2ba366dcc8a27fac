//! The two clocks: one for timeouts, one for record timestamps.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// Monotonic time, in the form that the I/O-free crates take.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Milliseconds since 1970.
pub fn wall_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// A timeout as requests give it. A negative one has run out already.
pub fn timeout(ms: i32) -> Duration {
    Duration::from_millis(ms.try_into().unwrap_or(0))
}

/// Keeps a warning that peers can cause at will to one a minute.
pub struct WarningLimit(Mutex<Option<Instant>>);

impl WarningLimit {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn allows(&self) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= Duration::from_mins(1));
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}
