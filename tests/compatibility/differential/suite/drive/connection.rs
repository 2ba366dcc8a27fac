//! A blocking connection that takes any bytes, and tells a closed connection from a failed one.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use klamm_wire::client::MAX_RESPONSE_BYTES;

const ANSWER_LIMIT: Duration = Duration::from_secs(60);

pub struct Connection(TcpStream);

impl Connection {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(ANSWER_LIMIT))?;
        stream.set_write_timeout(Some(ANSWER_LIMIT))?;
        Ok(Self(stream))
    }

    /// That the broker has closed the connection shows at the next [`Self::receive`].
    pub fn send(&mut self, frame: &[u8]) -> Result<()> {
        unless_closed(self.0.write_all(frame)).map(drop)
    }

    /// The next frame without its size, or none if the broker has closed the connection.
    pub fn receive(&mut self) -> Result<Option<Bytes>> {
        let mut size = [0; 4];
        if unless_closed(self.0.read_exact(&mut size))?.is_none() {
            return Ok(None);
        }
        let size = u32::from_be_bytes(size) as usize;
        ensure!(size <= MAX_RESPONSE_BYTES, "a response of {size} bytes");
        let mut frame = vec![0; size];
        self.0.read_exact(&mut frame)?;
        Ok(Some(frame.into()))
    }
}

fn unless_closed(outcome: io::Result<()>) -> Result<Option<()>> {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof, WouldBlock};
    match outcome {
        Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) => {
            Ok(None)
        }
        Err(error) if error.kind() == WouldBlock => anyhow::bail!("silent for {ANSWER_LIMIT:?}"),
        outcome => Ok(Some(outcome?)),
    }
}
