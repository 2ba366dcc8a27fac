//! The broker's named threads. They run until the process ends.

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
