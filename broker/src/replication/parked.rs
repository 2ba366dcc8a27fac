//! A request that waits for one of several partitions to move. Whichever thread moves one, or the
//! deadline, resumes it.

use std::sync::Arc;
use std::time::Instant;

use klamm_wire::Offset;
use parking_lot::Mutex;

use super::{Bound, Partition, Watcher};
use crate::broker::Broker;
use crate::purgatory::{Task, Timer, Wakeups};

/// Where a bound stood when the request last looked.
pub struct Seen {
    pub partition: Arc<Partition>,
    pub bound: Bound,
    pub at: Offset,
}

struct Parked {
    broker: Arc<Broker>,
    seen: Vec<Seen>,
    /// Taken by the first wake-up.
    waiting: Mutex<Option<(Task, Timer)>>,
}

/// Runs `resume` once, as a wake-up.
pub fn await_change(
    broker: &Arc<Broker>,
    seen: Vec<Seen>,
    deadline: Instant,
    wakeups: &mut Wakeups,
    resume: impl FnOnce(&mut Wakeups) + Send + 'static,
) {
    await_change_or(broker, seen, |_| true, deadline, wakeups, resume);
}

/// `watch_more` watches something else too, and returns false if that has happened already.
pub fn await_change_or(
    broker: &Arc<Broker>,
    seen: Vec<Seen>,
    watch_more: impl FnOnce(&Arc<dyn Watcher>) -> bool,
    deadline: Instant,
    wakeups: &mut Wakeups,
    resume: impl FnOnce(&mut Wakeups) + Send + 'static,
) {
    let parked = Arc::new(Parked { broker: broker.clone(), seen, waiting: Mutex::new(None) });
    let watcher: Arc<dyn Watcher> = parked.clone();
    // An early wake-up blocks on this lock, and so finds the request on every list it must leave.
    let mut waiting = parked.waiting.lock();
    let unchanged = watch_more(&watcher)
        && parked.seen.iter().all(|seen| seen.partition.watch(seen.bound, seen.at, &watcher));
    let expiring = watcher.clone();
    let timer = broker.purgatory.schedule(deadline, |wakeups| expiring.wake(wakeups));
    *waiting = Some((Box::new(resume), timer));
    if !unchanged {
        wakeups.push(|wakeups| watcher.wake(wakeups));
    }
}

impl Watcher for Parked {
    fn wake(self: Arc<Self>, wakeups: &mut Wakeups) {
        let Some((resume, timer)) = self.waiting.lock().take() else { return };
        resume(wakeups);

        self.broker.purgatory.cancel(timer);
        let watcher: Arc<dyn Watcher> = self.clone();
        self.seen.iter().for_each(|seen| seen.partition.unwatch(seen.bound, &watcher));
    }
}
