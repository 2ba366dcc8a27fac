//! What a connection's processor shares with the handlers: the requests that wait for a handler,
//! and the queue that puts their responses back in order.

use std::collections::VecDeque;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_wire::{ApiKey, Frame, RequestHeader};
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::Notify;
use tokio::time::sleep_until;
use tracing::info;

use super::Hold;
use super::channel::Room;
use super::haste::Haste;
use super::pools::Seat;
use crate::clock;
use crate::memory::{ALLOWANCE_BYTES, Held, Memory, Pools};
use crate::metrics::{RequestKind, Timeline};
use crate::security::Identity;

/// How many Produce requests of one connection may be unanswered. Any other request takes up the
/// whole pipeline: it starts after the earlier ones are answered, and the next waits for it.
pub(super) const PIPELINE_PLACES: u32 = 64;

pub struct Connection {
    pub peer: SocketAddr,
    /// The name of the listener that accepted it.
    pub listener: Arc<str>,
    /// Whether that listener is the one between brokers.
    pub inter_broker: bool,
    identity: OnceLock<Identity>,
    /// A quota keeps its next request unread until then.
    paused_until: Mutex<Option<Instant>>,
    /// By [`clock::uptime`].
    pub accepted_at: Duration,
    broker: AtomicBool,
    condemned: AtomicBool,
    backlog: Mutex<Backlog>,
    pub haste: Haste,
    pub(super) hold: Mutex<Weak<Hold>>,
    responses: Mutex<ResponseQueue>,
    first_response_ready: Notify,
    /// The responses, of all connections, that no processor has taken yet.
    queued_responses: IntGauge,
    memory: Arc<Memory>,
    evicted: Arc<Notify>,
    /// Counts against `max.connections` until the last request is answered, even if the peer has
    /// left. Otherwise one peer could park any number of requests.
    _seat: Option<Seat>,
}

pub struct Request {
    pub header: RequestHeader,
    pub body: Bytes,
    pub responder: Responder,
    pub room: Option<Room>,
    /// When its last byte was read.
    pub received: Instant,
}

#[derive(Default)]
struct Backlog {
    requests: VecDeque<Request>,
    /// Whether the connection is in the request channel, with a handler, or suspended.
    scheduled: bool,
    /// Under a [`Hold`].
    suspended: bool,
}

#[derive(Default)]
struct ResponseQueue {
    /// One for each unanswered request, oldest first.
    slots: VecDeque<Slot>,
    first_serial: u64,
    /// The socket is closed, so responses are dropped as they come.
    abandoned: bool,
}

struct Slot {
    places: u32,
    /// When the handler left the request unanswered.
    parked_at: Option<Instant>,
    answer: Option<Answer>,
}

pub(super) struct Answer {
    pub response: Response,
    /// Of a request that a handler has served.
    pub timeline: Option<Timeline>,
}

pub(super) enum Response {
    Send { frame: Frame, _memory: Option<Held> },
    Nothing,
    Close,
}

impl Connection {
    pub(super) fn new(
        peer: SocketAddr,
        listener: Arc<str>,
        inter_broker: bool,
        memory: Arc<Memory>,
        queued_responses: IntGauge,
        seat: Option<Seat>,
    ) -> Self {
        Self {
            peer,
            listener,
            inter_broker,
            identity: OnceLock::new(),
            paused_until: Mutex::default(),
            accepted_at: clock::uptime(),
            broker: AtomicBool::new(false),
            condemned: AtomicBool::new(false),
            backlog: Mutex::default(),
            haste: Haste::default(),
            hold: Mutex::default(),
            responses: Mutex::default(),
            first_response_ready: Notify::new(),
            queued_responses,
            memory,
            evicted: Arc::default(),
            _seat: seat,
        }
    }

    /// None until the client has authenticated. After that it never changes.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.get()
    }

    pub fn identify(&self, identity: Identity) {
        _ = self.identity.set(identity);
    }

    pub fn pause(&self, duration: Duration) {
        let mut until = self.paused_until.lock();
        *until = Instant::now().checked_add(duration).max(*until);
    }

    pub(super) async fn sit_out_pause(&self) {
        let until = self.paused_until.lock().take();
        if let Some(until) = until {
            sleep_until(until.into()).await;
        }
    }

    pub fn close_after_responses(self: &Arc<Self>) {
        drop(self.expect_response(0));
    }

    /// Lets this connection's further fetches past a full request channel, and keeps its memory
    /// apart from that of clients.
    pub fn mark_as_broker(&self) {
        self.broker.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_broker(&self) -> bool {
        self.broker.load(Ordering::Relaxed)
    }

    pub fn pools(&self) -> &Pools {
        self.memory.pools(self.is_broker())
    }

    /// Whether a request has failed in a way that closes the connection. Those after it never run.
    pub(super) fn is_condemned(&self) -> bool {
        self.condemned.load(Ordering::Relaxed)
    }

    /// Keeps the next position in the order of responses, for a request that takes up `places`
    /// of the connection's pipeline.
    pub(super) fn expect_response(self: &Arc<Self>, places: u32) -> Responder {
        let mut responses = self.responses.lock();
        let serial = responses.first_serial + responses.slots.len() as u64;
        responses.slots.push_back(Slot { places, parked_at: None, answer: None });
        Responder {
            connection: self.clone(),
            serial,
            places,
            response: Response::Close,
            begun: None,
        }
    }

    /// Notes when a handler was done with a request. Any time until its answer is then a wait.
    pub(super) fn note_handled(&self, serial: u64, now: Instant) {
        let mut responses = self.responses.lock();
        let position = serial.checked_sub(responses.first_serial);
        if let Some(slot) = position.and_then(|it| responses.slots.get_mut(it as usize)) {
            slot.parked_at = Some(now);
        }
    }

    /// Returns whether the caller must put the connection into the request channel.
    pub(super) fn add_to_backlog(&self, mut request: Request) -> bool {
        let mut backlog = self.backlog.lock();
        if backlog.suspended {
            request.room.iter_mut().for_each(Room::step_aside);
        }
        backlog.requests.push_back(request);
        !std::mem::replace(&mut backlog.scheduled, true)
    }

    pub(super) fn take_backlog(&self, into: &mut VecDeque<Request>) {
        into.append(&mut self.backlog.lock().requests);
    }

    /// Takes back what the handler did not get to. Returns whether another turn is needed.
    pub(super) fn end_turn(&self, left: &mut VecDeque<Request>) -> bool {
        let mut backlog = self.backlog.lock();
        left.drain(..).rev().for_each(|request| backlog.requests.push_front(request));
        (backlog.scheduled, backlog.suspended) = (!backlog.requests.is_empty(), false);
        backlog.scheduled
    }

    /// The same, for a turn that a [`Hold`] will end.
    pub(super) fn suspend_turn(&self, left: &mut VecDeque<Request>) {
        let mut backlog = self.backlog.lock();
        left.drain(..).rev().for_each(|request| backlog.requests.push_front(request));
        backlog
            .requests
            .iter_mut()
            .flat_map(|request| &mut request.room)
            .for_each(Room::step_aside);
        backlog.suspended = true;
    }

    /// Waits for the oldest response, and takes it with all that are ready behind it. Returns how
    /// many places of the pipeline their requests took up.
    pub(super) async fn ready_responses(&self, into: &mut Vec<Answer>) -> u32 {
        loop {
            let places = self.responses.lock().take_ready(into);
            if !into.is_empty() {
                self.queued_responses.sub(into.len() as i64);
                return places;
            }
            self.first_response_ready.notified().await;
        }
    }

    /// Resolves when an unread response has had to make way for others.
    pub(super) async fn evicted(&self) {
        self.evicted.notified().await;
    }

    /// Frees the responses of a closed socket, which a parked request would otherwise keep alive.
    pub(super) fn abandon(&self) {
        let abandoned = ResponseQueue { abandoned: true, ..Default::default() };
        let left = std::mem::replace(&mut *self.responses.lock(), abandoned).slots;
        self.queued_responses.sub(left.iter().filter(|it| it.answer.is_some()).count() as i64);
    }
}

impl ResponseQueue {
    fn take_ready(&mut self, into: &mut Vec<Answer>) -> u32 {
        let mut places = 0;
        while let Some(slot) = self.slots.pop_front_if(|slot| slot.answer.is_some()) {
            self.first_serial += 1;
            places += slot.places;
            into.extend(slot.answer);
        }
        places
    }
}

/// The right and duty to answer one request, from any thread. Dropping it unanswered closes the
/// connection, so no client is ever left waiting.
pub struct Responder {
    connection: Arc<Connection>,
    serial: u64,
    places: u32,
    response: Response,
    begun: Option<Begun>,
}

#[derive(Clone, Copy)]
struct Begun {
    key: ApiKey,
    received: Instant,
    started: Instant,
}

impl Request {
    /// Notes that a handler takes it up. Returns its serial number within the connection.
    pub(super) fn begin(&mut self, now: Instant) -> u64 {
        let (key, received) = (self.header.api_key, self.received);
        self.responder.begun = Some(Begun { key, received, started: now });
        self.responder.serial
    }
}

impl Responder {
    pub fn connection(&self) -> &Arc<Connection> {
        &self.connection
    }

    pub fn send(mut self, frame: Frame) {
        // A full pipeline of small responses may take two allowances.
        let share_bytes = 2 * ALLOWANCE_BYTES * self.places as usize / PIPELINE_PLACES as usize;
        let (bytes, connection) = (frame.memory_bytes(), &self.connection);
        let held = (bytes > share_bytes.min(ALLOWANCE_BYTES))
            .then(|| connection.pools().unsent.hold(bytes, &connection.evicted));
        self.response = Response::Send { frame, _memory: held };
    }

    pub fn send_nothing(mut self) {
        self.response = Response::Nothing;
    }

    /// Closes the connection once the earlier responses are sent.
    pub fn close(self, reason: impl Display) {
        info!(peer = %self.connection.peer, reason = reason.to_string(), "closing a connection");
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        let connection = &self.connection;
        let response = std::mem::replace(&mut self.response, Response::Nothing);
        if matches!(response, Response::Close) {
            connection.condemned.store(true, Ordering::Relaxed);
        }
        let answered = Instant::now();
        let mut responses = connection.responses.lock();
        if responses.abandoned {
            return;
        }
        let position = (self.serial - responses.first_serial) as usize;
        let slot = &mut responses.slots[position];
        let timeline = self.begun.map(|Begun { key, received, started }| Timeline {
            kind: RequestKind::of(key, connection.is_broker()),
            moments: [
                received,
                started,
                slot.parked_at.unwrap_or(answered).min(answered),
                answered,
            ],
        });
        slot.answer = Some(Answer { response, timeline });
        connection.queued_responses.inc();
        drop(responses);
        if position == 0 {
            connection.first_response_ready.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::limits::Limits;

    #[test]
    fn responses_leave_in_the_order_of_their_requests() {
        let limits = Limits {
            open_log_files: 1,
            connections: 1,
            pool_bytes: 1,
            group_bytes: 1,
            transaction_bytes: 1,
        };
        let (peer, memory) = (([127, 0, 0, 1], 1).into(), Arc::new(Memory::new(&limits)));
        let queued = IntGauge::new("queued", "Responses.").unwrap();
        let connection = Connection::new(peer, "A".into(), false, memory, queued.clone(), None);
        let connection = Arc::new(connection);
        let [first, second, third] = [1, 2, 4].map(|places| connection.expect_response(places));
        let mut ready = Vec::new();

        second.send_nothing();
        assert_eq!(connection.ready_responses(&mut ready).now_or_never(), None);
        assert_eq!(queued.get(), 1);

        first.send(Frame { chunks: Vec::new() });
        assert_eq!(connection.ready_responses(&mut ready).now_or_never(), Some(3));
        let responses: Vec<_> = ready.iter().map(|it| &it.response).collect();
        assert!(matches!(responses[..], [Response::Send { .. }, Response::Nothing]));

        ready.clear();
        drop(third);
        assert_eq!(connection.ready_responses(&mut ready).now_or_never(), Some(4));
        assert!(matches!(ready[..], [Answer { response: Response::Close, .. }]));
        assert!(connection.is_condemned());

        connection.expect_response(1).send_nothing();
        connection.abandon();
        assert_eq!(queued.get(), 0);
    }
}
