//! The handlers, processors and seats for connections, whose numbers change while the broker runs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use klamm_settings::BrokerSettings;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::mpsc;

use super::acceptor::Accepted;
use super::channel::Job;
use super::{handle_requests, processor};
use crate::broker::Broker;
use crate::threads;

/// Accepted connections that may wait for each processor. Beyond it, the listen backlog fills.
const HANDOVER_QUEUE: usize = 64;

pub struct Pools {
    broker: Arc<Broker>,
    handlers: Mutex<Handlers>,
    /// A processor that is taken out ends with its last connection.
    processors: Mutex<Vec<mpsc::Sender<Accepted>>>,
    /// What the process's limits allow, whatever `max.connections` says.
    most_seats: usize,
    seats: AtomicUsize,
    seats_taken: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Handlers {
    running: usize,
    /// Numbers the threads. Any handler may be the one that retires.
    started: usize,
}

/// One connection's share of `max.connections`.
pub(super) struct Seat(Arc<AtomicUsize>);

impl Pools {
    pub(super) fn new(broker: Arc<Broker>, most_seats: usize) -> Self {
        Self {
            broker,
            handlers: Mutex::default(),
            processors: Mutex::default(),
            most_seats,
            seats: AtomicUsize::new(0),
            seats_taken: Arc::default(),
        }
    }

    /// Interrupts no request and closes no connection. After a failure, call it again.
    pub fn resize(&self, settings: &BrokerSettings) -> io::Result<()> {
        self.seats.store(settings.max_connections.min(self.most_seats), Ordering::Relaxed);
        self.resize_handlers(settings.num_io_threads)?;
        self.resize_processors(settings.num_network_threads)
    }

    fn resize_handlers(&self, wanted: usize) -> io::Result<()> {
        let mut handlers = self.handlers.lock();
        while handlers.running < wanted {
            let broker = self.broker.clone();
            threads::spawn(format!("handler-{}", handlers.started), move || {
                handle_requests(&broker);
            })?;
            handlers.started += 1;
            handlers.running += 1;
        }
        while handlers.running > wanted {
            self.broker.channel.push(Job::Retire);
            handlers.running -= 1;
        }
        Ok(())
    }

    fn resize_processors(&self, wanted: usize) -> io::Result<()> {
        let mut processors = self.processors.lock();
        processors.truncate(wanted);
        for index in processors.len()..wanted {
            let (sender, accepted) = mpsc::channel(HANDOVER_QUEUE);
            let metrics = self.broker.metrics.processor(index);
            let (parking, waking) = (metrics.clone(), metrics.clone());
            let event_loop = Builder::new_current_thread()
                .enable_all()
                .on_thread_park(move || parking.idleness.fall_asleep())
                .on_thread_unpark(move || waking.idleness.wake())
                .build()?;
            let run = processor::run(self.broker.clone(), metrics, accepted);
            threads::spawn(format!("processor-{index}"), move || event_loop.block_on(run))?;
            processors.push(sender);
        }
        Ok(())
    }

    /// The processor whose turn it is.
    pub(super) fn processor(&self, turn: usize) -> mpsc::Sender<Accepted> {
        let processors = self.processors.lock();
        processors[turn % processors.len()].clone()
    }

    pub(super) fn take_seat(&self) -> Option<Seat> {
        let taken = self.seats_taken.fetch_add(1, Ordering::Relaxed);
        let seat = Seat(self.seats_taken.clone());
        (taken < self.seats.load(Ordering::Relaxed)).then_some(seat)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
