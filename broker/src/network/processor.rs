//! A processor's event loop: for each of its connections, reads requests and writes responses.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Instant;

use klamm_metadata::access::Operation;
use klamm_wire::{ApiKey, RequestHeader};
use parking_lot::Mutex;
use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, sleep_until};
use tracing::{debug, info};

use super::acceptor::{Accepted, Closing};
use super::channel::{Job, Room};
use super::connection::{Connection, PIPELINE_PLACES, Request, Response};
use super::framing::{Frames, Limit};
use super::transmit::{Encrypted, Outlet};
use crate::broker::Broker;
use crate::metrics::ProcessorMetrics;
use crate::security::{Access, Gate, Identity, Passage, Resource, SaslSession};
use crate::{api, threads};

const EVICTED: &str =
    "it left a response unread while others needed the memory (socket.memory.pool.bytes)";
const UNKNOWN: &str = "it did not authenticate within connections.max.authentication.ms";

/// Returns once no connection is left, and none can come.
pub(super) async fn run(
    broker: Arc<Broker>,
    metrics: Arc<ProcessorMetrics>,
    mut accepted: mpsc::Receiver<Accepted>,
) {
    threads::wait_for_turns();
    let (busy, mut idle) = mpsc::channel::<()>(1);
    while let Some(Accepted { stream, connection, gate, counted, closing }) = accepted.recv().await
    {
        let session = Arc::new(Session {
            broker: broker.clone(),
            metrics: metrics.clone(),
            connection: Arc::new(connection),
            gate,
            pipeline: Semaphore::new(PIPELINE_PLACES as usize),
            last_active: Mutex::new(Instant::now()),
        });
        let busy = busy.clone();
        tokio::spawn(async move {
            let peer = session.connection.peer;
            match session.serve(stream, closing).await {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::InvalidData | ErrorKind::QuotaExceeded | ErrorKind::OutOfMemory
                    ) =>
                {
                    info!(%peer, reason = error.to_string(), "closing a connection");
                }
                Err(error) => debug!(%peer, %error, "a connection ended"),
                Ok(()) => {}
            }
            session.connection.abandon();
            drop((counted, busy));
        });
    }
    drop(busy);
    idle.recv().await;
}

struct Session {
    broker: Arc<Broker>,
    metrics: Arc<ProcessorMetrics>,
    connection: Arc<Connection>,
    gate: Arc<Gate>,
    pipeline: Semaphore,
    last_active: Mutex<Instant>,
}

impl Session {
    async fn serve(
        self: &Arc<Self>,
        stream: std::net::TcpStream,
        closing: Closing,
    ) -> io::Result<()> {
        stream.set_nonblocking(true)?;
        let (session, stream) = (self.clone(), TcpStream::from_std(stream)?);
        // A task of its own, or every request would also poll all that can end the connection.
        let mut conversation = tokio::spawn(async move { session.converse(stream).await });
        let cut_short = tokio::select! {
            biased;
            ended = &mut conversation => return ended?,
            () = self.connection.evicted() => Err(io::Error::new(ErrorKind::QuotaExceeded, EVICTED)),
            () = closing.wait() => Err(io::Error::other("its listener was removed")),
            () = self.idled_out() => Err(io::Error::other("idle for connections.max.idle.ms")),
            () = self.stayed_unknown() => Err(io::Error::new(ErrorKind::QuotaExceeded, UNKNOWN)),
        };
        conversation.abort();
        conversation.await.unwrap_or(cut_short)
    }

    async fn converse(&self, mut socket: TcpStream) -> io::Result<()> {
        if !self.gate.has_tls() {
            let (reading, writing) = socket.split();
            return self.exchange(self.gate.plain_user(), reading, writing.as_ref()).await;
        }
        // Boxed, so that a plain connection does not carry the room for it.
        let encrypted = Box::pin(async {
            let (stream, user) = self.gate.encrypt(socket).await?;
            let (reading, writing) = tokio::io::split(stream);
            self.exchange(user, reading, Encrypted(writing)).await
        });
        encrypted.await
    }

    async fn exchange(
        &self,
        user: Option<String>,
        reading: impl AsyncRead + Unpin,
        outlet: impl Outlet,
    ) -> io::Result<()> {
        if let Some(user) = user {
            self.connection.identify(Identity::new(&user, &self.broker.settings));
        }
        tokio::select! {
            biased;
            ended = self.write_responses(outlet) => ended,
            ended = self.read_requests(reading) => ended,
        }
    }

    /// While this waits, for the pipeline, a pool or the channel, it reads nothing from the socket.
    async fn read_requests(&self, reading: impl AsyncRead + Unpin) -> io::Result<()> {
        let Self { broker, connection, .. } = self;
        let mut frames = Frames::new(reading);
        let mut sasl = SaslSession::new(broker, connection, &self.gate).map(Box::new);
        while let Some(head) = frames.head(self.frame_limit(sasl.as_deref())).await? {
            let key = head.key;
            let passage = sasl.as_ref().map_or(Passage::Request, |sasl| sasl.passage(key));
            let places = match passage {
                Passage::Barred(cause) => {
                    return Err(io::Error::new(ErrorKind::InvalidData, cause));
                }
                Passage::Request if key == ApiKey::PRODUCE => 1,
                Passage::Request | Passage::Sasl => PIPELINE_PLACES,
            };
            // A frame reserves memory only once nothing but the channel can keep it waiting.
            self.enter_pipeline(places).await?;
            connection.sit_out_pause().await;
            if let (Passage::Sasl, Some(sasl)) = (passage, &mut sasl) {
                let (frame, _) = frames.body(head, broker.memory.intake(false, 0)).await?;
                Box::pin(sasl.serve(frame, connection.expect_response(places))).await;
                continue;
            }
            if key != ApiKey::API_VERSIONS && key != ApiKey::CONTROL {
                broker.joined().await;
            }
            let for_broker = matches!(key, ApiKey::FETCH | ApiKey::CONTROL) && self.is_broker(key);
            let intake = broker.memory.intake(for_broker, head.size_bytes);
            let (frame, reserved) = frames.body(head, intake).await?;
            let received = self.note_activity();

            let (header, body) = RequestHeader::decode(frame)
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            let urgent = self.is_urgent(&header);
            let responder = connection.expect_response(places);
            let room = reserved.map(Room::outside);
            let mut request = Request { header, body, responder, room, received };

            // Heartbeats travel this way, and must get through however busy the handlers are.
            if key == ApiKey::CONTROL {
                tokio::spawn(api::handle_control(broker.clone(), request));
                continue;
            }
            if !urgent {
                request.room = Some(broker.channel.reserve(head.size_bytes).await);
            }
            if connection.add_to_backlog(request) {
                let job = Job::Requests(connection.clone());
                if urgent { broker.channel.push_urgent(job) } else { broker.channel.push(job) }
            }
        }
        Ok(())
    }

    async fn enter_pipeline(&self, places: u32) -> io::Result<()> {
        let Self { broker, connection, pipeline, .. } = self;
        let presses = places == PIPELINE_PLACES && pipeline.available_permits() < places as usize;
        if presses && let Some(parked) = connection.haste.press() {
            broker.channel.push_urgent(Job::Task(Box::new(|wakeups| parked.wake(wakeups))));
        }
        pipeline.acquire_many(places).await.map_err(io::Error::other)?.forget();
        if presses {
            connection.haste.release();
        }
        Ok(())
    }

    fn frame_limit(&self, sasl: Option<&SaslSession>) -> Limit {
        let settings = &self.broker.settings;
        match sasl.is_none_or(SaslSession::is_admitted) {
            true => (settings.socket_request_max_bytes, "socket.request.max.bytes"),
            false => (settings.sasl_server_max_receive_size, "sasl.server.max.receive.size"),
        }
    }

    fn is_broker(&self, key: ApiKey) -> bool {
        let access = || Access::of(&self.broker, &self.connection, key);
        self.connection.inter_broker && access().may(Operation::ClusterAction, Resource::Cluster)
    }

    /// Clients' requests wait for these, so a channel that is full of them must not keep these out.
    fn is_urgent(&self, header: &RequestHeader) -> bool {
        const FIRST_BETWEEN_BROKERS: i16 = 4;
        match header.api_key {
            // The second is what a follower hurries its fetch with.
            ApiKey::FETCH | ApiKey::API_VERSIONS => self.connection.is_broker(),
            // The second, since lag matters most when the brokers are busy.
            key @ (ApiKey::WRITE_TXN_MARKERS | ApiKey::DESCRIBE_BACKLOGS) => self.is_broker(key),
            key @ ApiKey::ADD_PARTITIONS_TO_TXN => {
                header.api_version >= FIRST_BETWEEN_BROKERS && self.is_broker(key)
            }
            _ => false,
        }
    }

    async fn write_responses(&self, mut outlet: impl Outlet) -> io::Result<()> {
        loop {
            let mut ready = Vec::new();
            let places = self.connection.ready_responses(&mut ready).await;
            let close = ready.iter().position(|it| matches!(it.response, Response::Close));
            ready.truncate(close.unwrap_or(ready.len()));
            // `ready` goes on holding the responses' share of the memory pool until they are sent.
            let mut chunks = Vec::new();
            for answer in &mut ready {
                if let Response::Send { frame, .. } = &mut answer.response {
                    chunks.append(&mut frame.chunks);
                }
            }
            outlet.send(&chunks, || _ = self.note_activity()).await?;
            self.metrics.latencies.record(ready.iter().flat_map(|it| &it.timeline), Instant::now());
            if close.is_some() {
                return Ok(());
            }
            self.pipeline.add_permits(places as usize);
        }
    }

    fn note_activity(&self) -> Instant {
        let now = Instant::now();
        *self.last_active.lock() = now;
        now
    }

    async fn stayed_unknown(&self) {
        if self.connection.identity().is_none() {
            sleep(self.broker.settings.connections_max_authentication).await;
        }
        if self.connection.identity().is_some() {
            pending().await
        }
    }

    async fn idled_out(&self) {
        loop {
            let deadline = *self.last_active.lock() + self.broker.settings.connections_max_idle;
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline.into()).await;
        }
    }
}
