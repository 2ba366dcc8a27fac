//! The bounded request channel between processors and handlers.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Connection;
use crate::metrics::Idleness;
use crate::purgatory::{Task, Wakeups};

pub(super) enum Job {
    /// A connection with a backlog. It is in the channel, or with a handler, at most once, which
    /// keeps its requests in order.
    Requests(Arc<Connection>),
    Task(Task),
    /// Ends the handler that takes it.
    Retire,
}

pub struct RequestChannel {
    lanes: Mutex<Lanes>,
    /// Of the handlers.
    pub idleness: Idleness,
    max_requests: usize,
    max_bytes: u32,
    free_requests: Arc<Semaphore>,
    free_bytes: Arc<Semaphore>,
}

#[derive(Default)]
struct Lanes {
    /// Brokers' requests and expired waits, which must not queue behind a flood of clients.
    urgent: VecDeque<Job>,
    ordinary: VecDeque<Job>,
    last_was_urgent: bool,
    /// The idle handlers. The last is woken first, since its caches are the warmest.
    sleepers: Vec<Sleeper>,
    /// A handler has been woken, and has yet to look at the lanes.
    is_waking: bool,
}

/// What one handler sleeps on.
pub(super) type Sleeper = Arc<Condvar>;

/// One request's room in the channel, given back when a handler is done with it.
pub struct Room {
    request: Option<OwnedSemaphorePermit>,
    _bytes: OwnedSemaphorePermit,
}

impl Room {
    /// For a request that passes the channel by, and keeps what its frame reserved instead.
    pub(super) fn outside(reserved: OwnedSemaphorePermit) -> Self {
        Self { request: None, _bytes: reserved }
    }

    /// For a request that waits for something other than a handler. Its bytes still count.
    pub(super) fn step_aside(&mut self) {
        self.request = None;
    }
}

impl RequestChannel {
    pub fn new(max_requests: usize, max_bytes: usize) -> Self {
        let max_requests = max_requests.min(Semaphore::MAX_PERMITS);
        let max_bytes = u32::try_from(max_bytes).unwrap_or(u32::MAX);
        Self {
            lanes: Mutex::default(),
            idleness: Idleness::default(),
            max_requests,
            max_bytes,
            free_requests: Arc::new(Semaphore::new(max_requests)),
            free_bytes: Arc::new(Semaphore::new(max_bytes as usize)),
        }
    }

    /// Waits, first come first served, until the request fits. One that is larger than the whole
    /// channel waits until it is empty.
    pub(super) async fn reserve(&self, request_bytes: usize) -> Room {
        const OPEN: &str = "the channel's semaphores are never closed";
        let bytes = u32::try_from(request_bytes).unwrap_or(u32::MAX).min(self.max_bytes);
        Room {
            request: Some(self.free_requests.clone().acquire_owned().await.expect(OPEN)),
            _bytes: self.free_bytes.clone().acquire_many_owned(bytes).await.expect(OPEN),
        }
    }

    /// How many clients' requests are queued or with a handler.
    pub fn requests(&self) -> usize {
        self.max_requests - self.free_requests.available_permits()
    }

    /// Has a handler go on with a request that was admitted earlier.
    pub fn push_task(&self, task: impl FnOnce(&mut Wakeups) + Send + 'static) {
        self.push(Job::Task(Box::new(task)));
    }

    pub(super) fn push(&self, job: Job) {
        let mut lanes = self.lanes.lock();
        lanes.ordinary.push_back(job);
        wake_next(lanes);
    }

    pub(super) fn push_urgent(&self, job: Job) {
        let mut lanes = self.lanes.lock();
        lanes.urgent.push_back(job);
        wake_next(lanes);
    }

    /// Blocks until there is a job. The lanes take turns, so that neither starves the other.
    pub(super) fn pop(&self, sleeper: &Sleeper) -> Job {
        let mut lanes = self.lanes.lock();
        loop {
            let urgent =
                !lanes.urgent.is_empty() && (!lanes.last_was_urgent || lanes.ordinary.is_empty());
            lanes.last_was_urgent = urgent;
            let lane = if urgent { &mut lanes.urgent } else { &mut lanes.ordinary };
            if let Some(job) = lane.pop_front() {
                wake_next(lanes);
                return job;
            }
            lanes.sleepers.push(sleeper.clone());
            self.idleness.fall_asleep();
            // This condition variable never wakes by itself.
            sleeper.wait(&mut lanes);
            self.idleness.wake();
            lanes.is_waking = false;
        }
    }
}

/// Handlers wake one at a time, each the next if it leaves jobs behind. So a burst costs only as
/// many wake-ups as it keeps handlers busy, and no job waits for a handler that is blocked.
fn wake_next(mut lanes: MutexGuard<Lanes>) {
    if lanes.is_waking || (lanes.urgent.is_empty() && lanes.ordinary.is_empty()) {
        return;
    }
    if let Some(sleeper) = lanes.sleepers.pop() {
        lanes.is_waking = true;
        drop(lanes);
        sleeper.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};
    use std::thread;
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_full_channel_holds_back_the_next_request() {
        let channel = RequestChannel::new(2, 100);
        let first = channel.reserve(60).now_or_never().unwrap();
        assert!(channel.reserve(41).now_or_never().is_none(), "over the byte limit");
        let second = channel.reserve(10).now_or_never().unwrap();
        assert!(channel.reserve(1).now_or_never().is_none(), "over the request limit");
        assert_eq!(channel.requests(), 2);

        drop((first, second));
        assert!(channel.reserve(5000).now_or_never().is_some(), "a large request goes alone");
    }

    #[test]
    fn no_job_waits_for_a_blocked_handler_while_another_sleeps() {
        const HANDLERS: usize = 8;
        let channel = Arc::new(RequestChannel::new(1, 1));
        for channel in std::iter::repeat_n(channel.clone(), HANDLERS) {
            thread::spawn(move || {
                let sleeper = Sleeper::default();
                while let Job::Task(task) = channel.pop(&sleeper) {
                    task(&mut Wakeups::default());
                }
            });
        }
        let (sender, passed) = mpsc::channel();
        for _ in 0..200 {
            // No job ends before all have begun.
            for barrier in std::iter::repeat_n(Arc::new(Barrier::new(HANDLERS)), HANDLERS) {
                let sender = sender.clone();
                channel.push_task(move |_| sender.send(barrier.wait()).unwrap());
            }
            (0..HANDLERS).for_each(|_| _ = passed.recv_timeout(Duration::from_mins(1)).unwrap());
        }
        (0..HANDLERS).for_each(|_| channel.push(Job::Retire));
    }

    #[test]
    fn urgent_jobs_overtake_without_starving_the_rest() {
        let channel = RequestChannel::new(1, 1);
        let (sender, ran) = mpsc::channel();
        let job = |name: &'static str| {
            let sender = sender.clone();
            Job::Task(Box::new(move |_| sender.send(name).unwrap()))
        };
        ["a", "b", "c"].into_iter().for_each(|name| channel.push(job(name)));
        ["X", "Y"].into_iter().for_each(|name| channel.push_urgent(job(name)));

        for _ in 0..5 {
            let Job::Task(task) = channel.pop(&Sleeper::default()) else { unreachable!() };
            task(&mut Wakeups::default());
        }
        assert_eq!(ran.try_iter().collect::<String>(), "XaYbc");
    }
}
