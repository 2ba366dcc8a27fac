//! A listening socket, and the thread that hands its connections to the processors in turn.

use std::future::pending;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use klamm_settings::{BrokerSettings, Endpoint};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::sync::SetOnce;
use tracing::warn;

use super::{Connection, Pools};
use crate::broker::Broker;
use crate::clock::WarningLimit;
use crate::metrics::Counted;
use crate::security::Gate;

/// How long to let connections close after `accept` failed, as it does when descriptors run out.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(250);

pub struct Listener {
    pub name: Arc<str>,
    pub gate: Arc<Gate>,
    socket: TcpListener,
    closing: Closing,
}

/// Tells a listener's connections that it was removed. One that cannot be costs them nothing.
#[derive(Clone, Default)]
pub(super) struct Closing(Option<Arc<SetOnce<()>>>);

impl Closing {
    pub async fn wait(&self) {
        match &self.0 {
            Some(closed) => *closed.wait().await,
            None => pending().await,
        }
    }
}

/// A connection on its way to a processor.
pub(super) struct Accepted {
    pub stream: TcpStream,
    pub connection: Connection,
    pub gate: Arc<Gate>,
    pub counted: Counted,
    pub closing: Closing,
}

impl Listener {
    pub fn bind(
        endpoint: &Endpoint,
        gate: Arc<Gate>,
        settings: &BrokerSettings,
    ) -> io::Result<Self> {
        let port = endpoint.port;
        let addresses: Vec<SocketAddr> = match endpoint.host.as_str() {
            "" => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
            host => {
                let mut addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
                addresses.sort_by_key(SocketAddr::is_ipv6);
                addresses
            }
        };
        let mut failure = io::Error::other("the host has no address");
        for address in addresses {
            match listen(address, settings) {
                Ok(socket) => {
                    let name = endpoint.listener.as_str().into();
                    return Ok(Self { name, gate, socket, closing: Closing::default() });
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// For a listener that a live setting adds.
    pub fn open(
        endpoint: &Endpoint,
        settings: &BrokerSettings,
        broker: &Broker,
    ) -> io::Result<Self> {
        let gate = Gate::open(&endpoint.listener, settings, &broker.metrics);
        Self::bind(endpoint, gate.map_err(io::Error::other)?, settings)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub(super) fn closable(self) -> Self {
        Self { closing: Closing(Some(Arc::default())), ..self }
    }

    /// Ends the connections of a [closable](Self::closable) listener, and frees its port.
    pub(super) fn close(&self) {
        if let Some(closed) = &self.closing.0 {
            _ = closed.set(());
            // Wakes the thread that waits in `accept`.
            _ = SockRef::from(&self.socket).shutdown(Shutdown::Both);
        }
    }

    pub(super) fn accept_all(&self, broker: &Broker, pools: &Pools) {
        let inter_broker = *self.name == *broker.settings.inter_broker_listener_name;
        // Clients must not be able to lock the other brokers out.
        let unlimited = inter_broker && broker.settings.listeners.len() > 1;
        let refusals = WarningLimit::new();

        for turn in (0..usize::MAX).cycle() {
            let (stream, peer) = match self.socket.accept() {
                Ok(accepted) => accepted,
                Err(_) if self.closing.0.as_ref().is_some_and(|it| it.initialized()) => return,
                Err(error) => {
                    warn!(listener = &*self.name, %error, "cannot accept a connection");
                    thread::sleep(ACCEPT_BACKOFF);
                    continue;
                }
            };
            let seat = if unlimited { None } else { pools.take_seat() };
            if seat.is_none() && !unlimited {
                if refusals.allows() {
                    warn!(
                        %peer,
                        "refusing connections: max.connections is reached, \
                         or what the limits on open files and address space allow"
                    );
                }
                continue;
            }
            let (listener, memory) = (self.name.clone(), broker.memory.clone());
            let queued = broker.metrics.queued_responses.clone();
            let connection = Connection::new(peer, listener, inter_broker, memory, queued, seat);
            let (counted, closing) =
                (Counted::new(&self.gate.metrics.connections), self.closing.clone());
            let accepted =
                Accepted { stream, connection, gate: self.gate.clone(), counted, closing };
            if pools.processor(turn).blocking_send(accepted).is_err() {
                return;
            }
        }
    }
}

/// Accepted sockets inherit these options.
fn listen(address: SocketAddr, settings: &BrokerSettings) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_keepalive(true)?;
    if let Some(bytes) = settings.socket_send_buffer_bytes {
        socket.set_send_buffer_size(bytes)?;
    }
    if let Some(bytes) = settings.socket_receive_buffer_bytes {
        socket.set_recv_buffer_size(bytes)?;
    }
    socket.bind(&address.into())?;
    socket.listen(settings.socket_listen_backlog_size.try_into().unwrap_or(i32::MAX))?;
    Ok(socket.into())
}
