//! The share of their time that some threads have spent asleep.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A ratio covers at least this long, however often it is read.
const WINDOW: Duration = Duration::from_secs(10);

pub struct Idleness(Mutex<State>);

struct State {
    asleep: u32,
    latest: Reading,
    /// The start of the window, and what will be that once it is old enough.
    marks: [Reading; 2],
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// Summed over the threads.
    slept: Duration,
}

impl Default for Idleness {
    fn default() -> Self {
        Self(Mutex::new(State::new(Instant::now())))
    }
}

impl Idleness {
    pub fn fall_asleep(&self) {
        self.0.lock().advance(Instant::now()).asleep += 1;
    }

    pub fn wake(&self) {
        self.0.lock().advance(Instant::now()).asleep -= 1;
    }

    /// From 0 to 1, since an earlier call. A thread that is stuck counts as busy at once.
    pub(super) fn ratio(&self, threads: usize) -> f64 {
        self.0.lock().advance(Instant::now()).ratio(threads)
    }
}

impl State {
    fn new(now: Instant) -> Self {
        let latest = Reading { at: now, slept: Duration::ZERO };
        Self { asleep: 0, latest, marks: [latest; 2] }
    }

    fn advance(&mut self, now: Instant) -> &mut Self {
        let slept = self.latest.slept + (now - self.latest.at) * self.asleep;
        self.latest = Reading { at: now, slept };
        self
    }

    fn ratio(&mut self, threads: usize) -> f64 {
        let Self { latest, marks, .. } = self;
        if latest.at - marks[1].at >= WINDOW {
            *marks = [marks[1], *latest];
        }
        let (slept, elapsed) = (latest.slept - marks[0].slept, latest.at - marks[0].at);
        // More may sleep than there are now, just after a pool has shrunk.
        (slept.div_duration_f64(elapsed) / threads as f64).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_of_all_threads_and_forgets_what_is_old() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut state = State::new(start);
        state.asleep = 2;
        state.advance(at(4)).asleep = 1;
        assert_eq!(state.advance(at(8)).ratio(2), 0.75);

        state.asleep = 0;
        assert_eq!(state.advance(at(12)).ratio(2), 0.5);
        assert_eq!(
            state.advance(at(16)).ratio(2),
            0.375,
            "a quick second reader shares the window"
        );
        assert_eq!(state.advance(at(24)).ratio(2), 0.0);
    }
}
