//! Decodes a request, and encodes its response at the same version.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use klamm_wire::{ApiKey, DecodeLimits, RequestHeader, encode_response};

use crate::broker::Broker;
use crate::memory::{ALLOWANCE_BYTES, Budget, Charge};
use crate::network::{Connection, Request, Responder, Room};
use crate::security::Access;

/// A parked request is kept with its response and its places in lists, each of a like size.
const PARKED_FACTOR: usize = 3;

/// The way back to the client that sent an `R`.
pub struct Reply<R> {
    header: RequestHeader,
    responder: Responder,
    pub access: Access,
    decoded_bytes: usize,
    /// Set if a large request outlives its handler.
    parked: Option<Arc<OnceLock<Charge>>>,
    request: PhantomData<fn(R)>,
}

/// A request that cannot be decoded closes its connection: there is no way to phrase an answer.
pub(super) fn open<R: klamm_wire::Request>(
    broker: &Broker,
    request: Request,
    limits: DecodeLimits,
) -> Option<(R, Reply<R>, Option<Room>)> {
    let Request { header, body, responder, room, .. } = request;
    let version = header.api_version;
    let reply = Reply::new(broker, header, responder);
    match R::decode_within(body, version, limits) {
        Ok((decoded, decoded_bytes)) => Some((decoded, Reply { decoded_bytes, ..reply }, room)),
        Err(error) => {
            reply.close(format_args!("cannot read a {} v{version}: {error}", R::NAME));
            None
        }
    }
}

impl<R: klamm_wire::Request> Reply<R> {
    pub(super) fn new(broker: &Broker, header: RequestHeader, responder: Responder) -> Self {
        let access = Access::of(broker, responder.connection(), R::KEY);
        Self { header, responder, access, decoded_bytes: 0, parked: None, request: PhantomData }
    }

    /// Runs the request's handler. If that parks a large request, `parked` pays until it is answered.
    pub(super) fn hand_to(mut self, parked: &Budget, handler: impl FnOnce(Self)) {
        // Long polls and members have budgets of their own.
        let bytes =
            self.parked_bytes().filter(|_| !matches!(R::KEY, ApiKey::FETCH | ApiKey::JOIN_GROUP));
        let Some(bytes) = bytes else { return handler(self) };
        if parked.is_spent() {
            return self.close(format_args!(
                "a large {} came while parked requests fill socket.memory.pool.bytes",
                R::NAME
            ));
        }
        let charge = self.parked.insert(Arc::default()).clone();
        handler(self);
        if Arc::strong_count(&charge) > 1 {
            charge.get_or_init(|| parked.charge(bytes));
        }
    }

    /// The memory that the request takes while it is parked, unless that is little.
    pub(super) fn parked_bytes(&self) -> Option<usize> {
        (self.decoded_bytes > ALLOWANCE_BYTES).then_some(self.decoded_bytes * PARKED_FACTOR)
    }

    pub fn version(&self) -> i16 {
        self.header.api_version
    }

    pub fn client_id(&self) -> &str {
        self.header.client_id.as_deref().unwrap_or_default()
    }

    pub fn connection(&self) -> &Arc<Connection> {
        self.responder.connection()
    }

    pub fn send(self, response: &R::Response) {
        match encode_response::<R>(self.header.correlation_id, self.version(), response) {
            Ok(frame) => self.responder.send(frame),
            Err(error) => self.close(format_args!("cannot answer a {}: {error}", R::NAME)),
        }
    }

    pub fn send_nothing(self) {
        self.responder.send_nothing();
    }

    pub fn close(self, reason: impl Display) {
        self.responder.close(reason);
    }
}
