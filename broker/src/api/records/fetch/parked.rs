//! A fetch that waits for records. Whichever thread brings them, or the deadline, resumes it.

use std::sync::Arc;

use klamm_wire::Offset;
use parking_lot::Mutex;

use super::Fetch;
use crate::broker::Broker;
use crate::metrics::Counted;
use crate::purgatory::{Timer, Wakeups};
use crate::replication::{Partition, Watcher};

struct ParkedFetch {
    broker: Arc<Broker>,
    /// Each partition, and how far it was visible when the fetch last looked.
    seen: Vec<(Arc<Partition>, Offset)>,
    /// Taken by the first wake-up.
    waiting: Mutex<Option<(Fetch, Timer, Counted)>>,
}

pub(super) fn park(
    broker: &Arc<Broker>,
    fetch: Fetch,
    seen: Vec<(Arc<Partition>, Offset)>,
    wakeups: &mut Wakeups,
) {
    let parked = Arc::new(ParkedFetch { broker: broker.clone(), seen, waiting: Mutex::new(None) });
    let watcher: Arc<dyn Watcher> = parked.clone();
    // An early wake-up blocks on this lock, and so finds the fetch on every list it must leave.
    let mut waiting = parked.waiting.lock();
    let unchanged =
        parked.seen.iter().all(|(partition, seen)| partition.watch(fetch.reader, *seen, &watcher));
    let expiring = watcher.clone();
    let timer = broker.purgatory.schedule(fetch.deadline, |wakeups| expiring.wake(wakeups));
    *waiting = Some((fetch, timer, Counted::new(&broker.metrics.parked_fetches)));
    if !unchanged {
        wakeups.push(|wakeups| watcher.wake(wakeups));
    }
}

impl Watcher for ParkedFetch {
    fn wake(self: Arc<Self>, wakeups: &mut Wakeups) {
        let Some((fetch, timer, _)) = self.waiting.lock().take() else { return };
        let reader = fetch.reader;
        fetch.attempt(&self.broker, false, wakeups);

        self.broker.purgatory.cancel(timer);
        let watcher: Arc<dyn Watcher> = self.clone();
        self.seen.iter().for_each(|(partition, _)| partition.unwatch(reader, &watcher));
    }
}
