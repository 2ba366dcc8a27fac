//! The broker's named threads. They run until the process ends.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::runtime::Builder;

pub fn spawn(name: impl Into<String>, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(run).map(drop)
}

/// Starts a thread with an event loop of its own.
pub fn spawn_event_loop(
    name: String,
    run: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    spawn(name, move || runtime.block_on(run))
}

/// From now on, waking this thread does not interrupt one that is running (`SCHED_BATCH`). On an idle
/// core it still starts at once. On busy cores it finds several requests for one context switch.
#[allow(unsafe_code, reason = "rustix does not wrap sched_setscheduler")]
pub fn wait_for_turns() {
    let parameters = libc::sched_param { sched_priority: 0 };
    // SAFETY: it only reads `parameters`, and 0 names the calling thread. A refusal costs only speed.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &parameters) };
}

/// Lets long work offer its core to the threads that [`wait_for_turns`]. Each of them would
/// otherwise wait behind it until the scheduler's next tick, which is milliseconds away.
pub struct Courtesy {
    steps: Cell<u32>,
    patience: Cell<Duration>,
}

impl Courtesy {
    const STEPS_PER_OFFER: u32 = 256;

    /// It gives away no more than `patience` and one turn, so that busy cores cannot starve the work.
    pub fn new(patience: Duration) -> Self {
        Self { steps: Cell::new(0), patience: Cell::new(patience) }
    }

    /// Counts one small piece of work, such as a line of text. The caller must hold no lock that a request needs.
    pub fn step(&self) {
        self.steps.set((self.steps.get() + 1) % Self::STEPS_PER_OFFER);
        if self.steps.get() == 0 && !self.patience.get().is_zero() {
            let start = Instant::now();
            thread::yield_now();
            self.patience.set(self.patience.get().saturating_sub(start.elapsed()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_offer_of_the_core_is_taken_from_the_patience() {
        let patience = Duration::from_secs(3600);
        let courtesy = Courtesy::new(patience);
        (1..Courtesy::STEPS_PER_OFFER).for_each(|_| courtesy.step());
        assert_eq!(courtesy.patience.get(), patience);
        (0..100 * Courtesy::STEPS_PER_OFFER).for_each(|_| courtesy.step());
        assert!(courtesy.patience.get() < patience);
    }
}
