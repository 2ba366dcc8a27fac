//! Writes responses to a socket: headers with one vectored write, and file ranges with `sendfile`.
//! Under TLS, both go through a buffer.

use std::io::{self, IoSlice};
use std::os::unix::fs::FileExt;

use klamm_wire::{Chunk, FileRange};
use rustix::net::sockopt::set_tcp_cork;
use socket2::SockRef;
use tokio::io::{AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::TcpStream;

/// Four full records, which is what rustls takes at once. It is held only while responses are sent.
const TLS_BUFFER_BYTES: usize = 64 << 10;

/// What one system call takes (`IOV_MAX`).
const MAX_SLICES: usize = 1024;

pub trait Outlet {
    /// Sends all of `chunks`, and calls `progress` whenever the peer has taken some.
    async fn send(&mut self, chunks: &[Chunk], progress: impl Fn()) -> io::Result<()>;
}

impl Outlet for &TcpStream {
    async fn send(&mut self, chunks: &[Chunk], progress: impl Fn()) -> io::Result<()> {
        send_plain(self, chunks, progress).await
    }
}

pub struct Encrypted<W>(pub W);

impl<W: AsyncWrite + Unpin> Outlet for Encrypted<W> {
    async fn send(&mut self, chunks: &[Chunk], progress: impl Fn()) -> io::Result<()> {
        let total: usize = chunks.iter().map(Chunk::len).sum();
        let (mut buffer, mut filled) = (vec![0; total.min(TLS_BUFFER_BYTES)], 0);
        for chunk in chunks {
            let mut done = 0;
            while done < chunk.len() {
                let step = (chunk.len() - done).min(buffer.len() - filled);
                copy(chunk, done, &mut buffer[filled..filled + step])?;
                (done, filled) = (done + step, filled + step);
                if filled == buffer.len() {
                    self.0.write_all(&buffer).await?;
                    progress();
                    filled = 0;
                }
            }
        }
        self.0.write_all(&buffer[..filled]).await?;
        self.0.flush().await
    }
}

fn copy(chunk: &Chunk, from: usize, into: &mut [u8]) -> io::Result<()> {
    match chunk {
        Chunk::Bytes(bytes) => {
            into.copy_from_slice(&bytes[from..from + into.len()]);
            Ok(())
        }
        Chunk::File(range) => {
            let read = range.file.read_exact_at(into, range.position + from as u64);
            read.map_err(
                |it| if it.kind() == io::ErrorKind::UnexpectedEof { truncated() } else { it },
            )
        }
    }
}

/// The frame's size is on the wire already, so there is no way to go on.
fn truncated() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the log was truncated under a response")
}

async fn send_plain(stream: &TcpStream, chunks: &[Chunk], progress: impl Fn()) -> io::Result<()> {
    let is_file = |chunk: &Chunk| matches!(chunk, Chunk::File(_));
    // Uncorked, each header and each range would travel, and wake the peer, by itself.
    let corked = chunks.iter().any(is_file);
    if corked {
        set_tcp_cork(stream, true)?;
    }
    let mut slices = Vec::new();
    for chunk in chunks {
        match chunk {
            Chunk::Bytes(bytes) => slices.push(IoSlice::new(bytes)),
            Chunk::File(range) => {
                send_slices(stream, &mut slices, &progress).await?;
                slices.clear();
                send_range(stream, range, &progress).await?;
            }
        }
    }
    send_slices(stream, &mut slices, &progress).await?;
    if corked {
        set_tcp_cork(stream, false)?;
    }
    Ok(())
}

async fn send_slices(
    stream: &TcpStream,
    mut slices: &mut [IoSlice<'_>],
    progress: impl Fn(),
) -> io::Result<()> {
    while !slices.is_empty() {
        // Quicker than `writev`, which goes through the file layer.
        let write = || SockRef::from(stream).send_vectored(&slices[..slices.len().min(MAX_SLICES)]);
        let sent = stream.async_io(Interest::WRITABLE, write).await?;
        IoSlice::advance_slices(&mut slices, sent);
        progress();
    }
    Ok(())
}

async fn send_range(stream: &TcpStream, range: &FileRange, progress: impl Fn()) -> io::Result<()> {
    let mut position = range.position;
    let mut left = range.len;
    while left > 0 {
        let send = || Ok(rustix::fs::sendfile(stream, &*range.file, Some(&mut position), left)?);
        let sent = stream.async_io(Interest::WRITABLE, send).await?;
        if sent == 0 {
            return Err(truncated());
        }
        left -= sent;
        progress();
    }
    Ok(())
}
