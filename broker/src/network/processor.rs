//! A processor's event loop: for each of its connections, reads requests and writes responses.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use klamm_wire::{ApiKey, RequestHeader};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::net::tcp::ReadHalf;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info};

use super::acceptor::{Accepted, Closing};
use super::channel::{Job, Room};
use super::connection::{Connection, PIPELINE_PLACES, Request, Response};
use super::framing::Frames;
use super::transmit;
use crate::api;
use crate::broker::Broker;

const EVICTED: &str =
    "it left a response unread while others needed the memory (socket.memory.pool.bytes)";

/// Returns once no connection is left, and none can come.
pub(super) async fn run(broker: Arc<Broker>, mut accepted: mpsc::Receiver<Accepted>) {
    let (busy, mut idle) = mpsc::channel::<()>(1);
    while let Some(Accepted { stream, connection, counted, closing }) = accepted.recv().await {
        let session = Session {
            broker: broker.clone(),
            connection: Arc::new(connection),
            pipeline: Semaphore::new(PIPELINE_PLACES as usize),
            last_active: Mutex::new(Instant::now()),
        };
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

/// Clients' requests wait for these, so a channel that is full of them must not keep these out.
fn is_urgent(connection: &Connection, header: &RequestHeader) -> bool {
    const FIRST_BETWEEN_BROKERS: i16 = 4;
    match header.api_key {
        ApiKey::FETCH => connection.is_broker(),
        ApiKey::WRITE_TXN_MARKERS => connection.inter_broker,
        ApiKey::ADD_PARTITIONS_TO_TXN => {
            connection.inter_broker && header.api_version >= FIRST_BETWEEN_BROKERS
        }
        _ => false,
    }
}

struct Session {
    broker: Arc<Broker>,
    connection: Arc<Connection>,
    pipeline: Semaphore,
    last_active: Mutex<Instant>,
}

impl Session {
    async fn serve(&self, stream: std::net::TcpStream, closing: Closing) -> io::Result<()> {
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream)?;
        let (reading, writing) = stream.split();
        tokio::select! {
            biased;
            ended = self.write_responses(writing.as_ref()) => ended,
            ended = self.read_requests(reading) => ended,
            () = self.connection.evicted() => Err(io::Error::new(ErrorKind::QuotaExceeded, EVICTED)),
            () = closing.wait() => Err(io::Error::other("its listener was removed")),
            () = self.idled_out() => Err(io::Error::other("idle for connections.max.idle.ms")),
        }
    }

    /// While this waits, for the pipeline, a pool or the channel, it reads nothing from the socket.
    async fn read_requests(&self, reading: ReadHalf<'_>) -> io::Result<()> {
        let Self { broker, connection, .. } = self;
        let mut frames = Frames::new(reading, broker.settings.socket_request_max_bytes);
        while let Some(head) = frames.head().await? {
            // A frame reserves memory only once nothing but the channel can keep it waiting.
            let key = head.key;
            let places = if key == ApiKey::PRODUCE { 1 } else { PIPELINE_PLACES };
            self.pipeline.acquire_many(places).await.map_err(io::Error::other)?.forget();
            if key != ApiKey::API_VERSIONS && key != ApiKey::CONTROL {
                broker.joined().await;
            }
            let for_broker =
                connection.inter_broker && matches!(key, ApiKey::FETCH | ApiKey::CONTROL);
            let intake = broker.memory.intake(for_broker, head.size_bytes);
            let (frame, reserved) = frames.body(head, intake).await?;
            self.note_activity();

            let (header, body) = RequestHeader::decode(frame)
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            let urgent = is_urgent(connection, &header);
            let responder = connection.expect_response(places);
            let mut request =
                Request { header, body, responder, room: reserved.map(Room::outside) };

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

    async fn write_responses(&self, stream: &TcpStream) -> io::Result<()> {
        loop {
            let mut ready = Vec::new();
            let places = self.connection.ready_responses(&mut ready).await;
            let (mut chunks, mut held) = (Vec::new(), Vec::new());
            let mut closing = false;
            for response in ready {
                match response {
                    Response::Send(frame, memory) => {
                        chunks.extend(frame.chunks);
                        held.extend(memory);
                    }
                    Response::Nothing => {}
                    Response::Close => {
                        closing = true;
                        break;
                    }
                }
            }
            transmit::send(stream, &chunks, || self.note_activity()).await?;
            if closing {
                return Ok(());
            }
            self.pipeline.add_permits(places as usize);
        }
    }

    fn note_activity(&self) {
        *self.last_active.lock() = Instant::now();
    }

    async fn idled_out(&self) {
        loop {
            let deadline = *self.last_active.lock() + self.broker.settings.connections_max_idle;
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }
}
