//! Bounds the HTTP connections. The oldest makes way, so that idle peers cannot fail a probe.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use axum::serve::Listener;
use parking_lot::Mutex;
use rustix::net::sockopt::set_tcp_user_timeout;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

const MAX_CONNECTIONS: usize = 32;
/// The kernel ends a connection whose peer takes nothing for this long, which frees its page.
const WRITE_TIMEOUT_MS: u32 = 10_000;

pub struct BoundedListener {
    socket: TcpListener,
    /// Oldest first.
    open: VecDeque<Weak<Mutex<TcpStream>>>,
}

pub struct Stream(Arc<Mutex<TcpStream>>);

impl BoundedListener {
    pub fn new(socket: TcpListener) -> Self {
        Self { socket, open: VecDeque::new() }
    }
}

impl Listener for BoundedListener {
    type Io = Stream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Stream, SocketAddr) {
        // Lets the connection that last made way close before another opens.
        tokio::task::yield_now().await;
        let (stream, peer) = Listener::accept(&mut self.socket).await;
        _ = set_tcp_user_timeout(&stream, WRITE_TIMEOUT_MS);
        self.open.retain(|open| open.strong_count() > 0);
        if self.open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = self.open.pop_front().and_then(|oldest| oldest.upgrade())
        {
            _ = SockRef::from(&*oldest.lock()).shutdown(Shutdown::Both);
        }
        let stream = Arc::new(Mutex::new(stream));
        self.open.push_back(Arc::downgrade(&stream));
        (Stream(stream), peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.lock()).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.lock()).poll_write_vectored(context, slices)
    }

    /// Or the server would copy each page into a buffer of its own.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_shutdown(context)
    }
}
