//! A connection that carries ready-made frames, several at a time.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use klamm_security::Dialer;
use klamm_wire::client::{Stream, open_socket};
use klamm_wire::{Request, decode_response, encode_request};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf, split};

use super::CLIENT_ID;

const SIZE_BYTES: usize = 4;
const MIN_READ_BYTES: usize = 4096;

pub struct Link {
    pub outgoing: Outgoing,
    pub incoming: Incoming,
}

pub struct Outgoing(WriteHalf<Box<dyn Stream>>);

pub struct Incoming {
    stream: ReadHalf<Box<dyn Stream>>,
    /// Used again once the frames from it are dropped.
    buffer: BytesMut,
}

impl Link {
    pub async fn open(address: SocketAddr, dialer: &Dialer) -> Result<Self> {
        let socket = open_socket(&address.to_string()).await?;
        let stream: Box<dyn Stream> = match &dialer.tls {
            Some(tls) => Box::new(tls.connect(address.ip().into(), socket).await?),
            None => Box::new(socket),
        };
        let (stream, writing) = split(stream);
        let incoming = Incoming { stream, buffer: BytesMut::new() };
        Ok(Self { outgoing: Outgoing(writing), incoming })
    }
}

impl Outgoing {
    pub async fn send(&mut self, frame: &[u8]) -> Result<()> {
        self.0.write_all(frame).await?;
        Ok(self.0.flush().await?)
    }
}

impl Incoming {
    /// The next frame, without its size.
    pub async fn frame(&mut self) -> Result<Bytes> {
        self.fill(SIZE_BYTES).await?;
        let size = self.buffer.get_u32() as usize;
        self.fill(size).await?;
        Ok(self.buffer.split_to(size).freeze())
    }

    async fn fill(&mut self, bytes: usize) -> Result<()> {
        while let Some(missing @ 1..) = bytes.checked_sub(self.buffer.len()) {
            if self.buffer.capacity() < bytes {
                self.buffer.reserve(missing.max(MIN_READ_BYTES));
            }
            ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the peer has closed");
        }
        Ok(())
    }
}

/// In the newest version, which both contenders serve. Responses come in order, so they need no id.
pub fn encode<R: Request>(request: &R) -> Result<Bytes> {
    Ok(encode_request(0, CLIENT_ID, *R::VERSIONS.end(), request)?.into_bytes()?)
}

pub fn decode<R: Request>(frame: Bytes) -> Result<R::Response> {
    Ok(decode_response::<R>(frame, *R::VERSIONS.end())?.1)
}
