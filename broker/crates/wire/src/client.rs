//! A connection that sends one request at a time, for followers, the operator and tests.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use crate::{
    ApiKey, DecodeError, EncodeError, ErrorCode, Request, decode_response, encode_request,
};

/// Far above any fetch, and below what a TLS or HTTP server's first bytes spell.
pub const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// What is reserved on the peer's word alone. Beyond it, the buffer doubles as it fills.
const FIRST_RESERVATION_BYTES: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error("cannot encode the request: {0}")]
    Encode(#[from] EncodeError),
    #[error("cannot decode the response: {0}")]
    Decode(#[from] DecodeError),
    #[error(
        "the peer announced a response of {0} bytes, and the limit is {MAX_RESPONSE_BYTES}; \
         check that the address is a Kafka listener, and whether it expects TLS"
    )]
    ResponseTooLarge(usize),
    #[error("the peer answered request {received} when request {expected} was due")]
    WrongCorrelationId { expected: i32, received: i32 },
    #[error("the peer refused to list its API versions: {0}")]
    VersionsRefused(ErrorCode),
    #[error("the peer serves no version of {0} that this release of Klamm knows")]
    NoCommonVersion(ApiKey),
    #[error("cannot authenticate: {0}")]
    Authentication(String),
}

impl ClientError {
    /// Whether the host answered that nothing listens on the port.
    pub fn is_refused(&self) -> bool {
        matches!(self, Self::Connect { cause, .. } if cause.kind() == io::ErrorKind::ConnectionRefused)
    }
}

/// A socket, or TLS over one.
pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin + 'static> Stream for S {}

/// A socket to `host:port`.
pub async fn open_socket(address: &str) -> Result<TcpStream, ClientError> {
    let stream = TcpStream::connect(address)
        .await
        .map_err(|cause| ClientError::Connect { address: address.to_owned(), cause })?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Has no timeouts of its own. Drop it after an error or a cancelled call, which may leave half
/// a message on the connection.
pub struct Client {
    stream: BufReader<Box<dyn Stream>>,
    client_id: String,
    correlation_id: i32,
    peer_versions: Option<Vec<ApiVersion>>,
}

impl Client {
    /// Connects to `host:port` in plain text, and sends nothing.
    pub async fn connect(address: &str, client_id: &str) -> Result<Self, ClientError> {
        Ok(Self::over(open_socket(address).await?, client_id))
    }

    pub fn over(stream: impl Stream, client_id: &str) -> Self {
        Self {
            stream: BufReader::new(Box::new(stream)),
            client_id: client_id.to_owned(),
            correlation_id: 0,
            peer_versions: None,
        }
    }

    /// Sends the request in the highest version that both sides know.
    pub async fn send<R: Request>(&mut self, request: &R) -> Result<R::Response, ClientError> {
        let version = self.common_version::<R>().await?;
        self.send_version(version, request).await
    }

    /// Waits for a response, so this is not for Produce with `acks` 0.
    pub async fn send_version<R: Request>(
        &mut self,
        version: i16,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        let sent = self.write(version, request).await?;
        self.read::<R>(version, sent).await
    }

    /// The same, but if `haste` resolves before the response begins, another request follows, whose
    /// answer is dropped. A Klamm leader then answers a follower's parked fetch at once.
    pub async fn send_in_haste<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        haste: impl Future<Output = ()>,
    ) -> Result<R::Response, ClientError> {
        let sent = self.write(version, request).await?;
        let nudge = tokio::select! {
            biased;
            begun = self.stream.fill_buf() => begun.map(|_| None)?,
            () = haste => Some(self.write(0, &ApiVersionsRequest::default()).await?),
        };
        let response = self.read::<R>(version, sent).await?;
        if let Some(nudge) = nudge {
            self.read::<ApiVersionsRequest>(0, nudge).await?;
        }
        Ok(response)
    }

    /// Returns the request's correlation id.
    async fn write<R: Request>(&mut self, version: i16, request: &R) -> Result<i32, ClientError> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let frame = encode_request(self.correlation_id, &self.client_id, version, request)?;
        self.stream.write_all(&frame.into_bytes()?).await?;
        self.stream.flush().await?;
        Ok(self.correlation_id)
    }

    async fn read<R: Request>(
        &mut self,
        version: i16,
        expected: i32,
    ) -> Result<R::Response, ClientError> {
        let (received, response) = decode_response::<R>(self.read_frame().await?, version)?;
        if received != expected {
            return Err(ClientError::WrongCorrelationId { expected, received });
        }
        Ok(response)
    }

    /// Resolves when an idle connection is of no more use: the peer has closed it, or sent bytes
    /// that nobody asked for. Cancel-safe.
    pub async fn closed(&mut self) {
        let _ = self.stream.fill_buf().await;
    }

    async fn common_version<R: Request>(&mut self) -> Result<i16, ClientError> {
        let (oldest, newest) = R::VERSIONS.into_inner();
        // Nothing to choose, and Klamm's own API need not be advertised to be used.
        if oldest == newest {
            return Ok(newest);
        }
        if self.peer_versions.is_none() {
            // Every broker reads version 0, and it tells all that is needed.
            let response = self.send_version(0, &ApiVersionsRequest::default()).await?;
            if !response.error_code.is_ok() {
                return Err(ClientError::VersionsRefused(response.error_code));
            }
            self.peer_versions = Some(response.api_keys);
        }
        let peer = self.peer_versions.iter().flatten().find(|api| api.api_key == R::KEY);
        peer.filter(|peer| peer.min_version <= newest && peer.max_version >= oldest)
            .map(|peer| peer.max_version.min(newest))
            .ok_or(ClientError::NoCommonVersion(R::KEY))
    }

    async fn read_frame(&mut self) -> Result<Bytes, ClientError> {
        let size = self.stream.read_u32().await? as usize;
        if size > MAX_RESPONSE_BYTES {
            return Err(ClientError::ResponseTooLarge(size));
        }
        let mut frame = Vec::new();
        let mut body = (&mut self.stream).take(size as u64);
        while frame.len() < size {
            if frame.len() == frame.capacity() {
                let step = frame.len().max(FIRST_RESERVATION_BYTES);
                frame.reserve_exact(step.min(size - frame.len()));
            }
            if body.read_buf(&mut frame).await? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        Ok(frame.into())
    }
}
