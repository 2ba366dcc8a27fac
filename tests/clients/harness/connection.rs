//! A blocking connection that never retries, and can pipeline requests or send any bytes at all.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use bytes::Bytes;
use klamm_wire::batch::Batch;
use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::messages::list_offsets::ListOffsetsPartitionResponse;
use klamm_wire::messages::metadata::MetadataResponseTopic;
use klamm_wire::messages::produce::{PartitionProduceResponse, ProduceRequest};
use klamm_wire::{ApiKey, ErrorCode, Request, decode_response, encode_request};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use super::{PATIENCE, requests};

pub struct Connection {
    stream: TcpStream,
    last_correlation_id: i32,
}

impl Connection {
    pub fn open(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self { stream, last_correlation_id: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    /// For bytes that the broker may refuse midway.
    pub fn try_write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.stream.write_all(bytes)
    }

    /// Reads until the broker closes the connection, and returns what came.
    #[track_caller]
    pub fn read_until_closed(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let read = self.stream.read_to_end(&mut bytes).map_err(|error| error.kind());
        assert!(matches!(read, Ok(_) | Err(ErrorKind::ConnectionReset)), "still open: {read:?}");
        bytes
    }

    /// Does not wait.
    pub fn is_closed(&self) -> bool {
        let peeked = recv(&self.stream, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        matches!(peeked, Ok((0, _)) | Err(Errno::CONNRESET))
    }

    /// Waits for the first byte of a response, and leaves it unread. False if the broker closes.
    pub fn is_answered(&self) -> bool {
        self.stream.peek(&mut [0]).is_ok_and(|bytes| bytes > 0)
    }

    /// Sends without waiting, and returns the correlation id.
    pub fn send<R: Request>(&mut self, request: &R) -> i32 {
        self.send_in(version::<R>(), request)
    }

    pub fn send_in<R: Request>(&mut self, version: i16, request: &R) -> i32 {
        self.last_correlation_id += 1;
        let frame = encode_request(self.last_correlation_id, "by-hand", version, request);
        self.write(&frame.unwrap().into_bytes().unwrap());
        self.last_correlation_id
    }

    /// The next frame, without its size.
    #[track_caller]
    pub fn read_frame(&mut self) -> Bytes {
        let mut size = [0; 4];
        self.stream.read_exact(&mut size).expect("a response");
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.stream.read_exact(&mut frame).expect("a whole response");
        frame.into()
    }

    /// The next response, which must be the one with this correlation id.
    #[track_caller]
    pub fn receive<R: Request>(&mut self, correlation_id: i32) -> R::Response {
        self.receive_in::<R>(version::<R>(), correlation_id)
    }

    #[track_caller]
    pub fn receive_in<R: Request>(&mut self, version: i16, correlation_id: i32) -> R::Response {
        let (found, response) = decode_response::<R>(self.read_frame(), version).unwrap();
        assert_eq!(found, correlation_id, "responses are out of order");
        response
    }

    #[track_caller]
    pub fn call<R: Request>(&mut self, request: &R) -> R::Response {
        self.call_in(version::<R>(), request)
    }

    #[track_caller]
    pub fn call_in<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        let correlation_id = self.send_in(version, request);
        self.receive_in::<R>(version, correlation_id)
    }

    /// Waits for the broker to close the connection without another word.
    #[track_caller]
    pub fn assert_closed(&mut self) {
        let read = self.stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)), "still open: {read:?}");
    }

    #[track_caller]
    pub fn produced(&mut self, correlation_id: i32) -> PartitionProduceResponse {
        self.receive::<ProduceRequest>(correlation_id)
            .responses
            .remove(0)
            .partition_responses
            .remove(0)
    }

    #[track_caller]
    pub fn produce(&mut self, topic: &str, acks: i16, batch: &Batch) -> PartitionProduceResponse {
        let correlation_id = self.send(&requests::produce(topic, acks, batch));
        self.produced(correlation_id)
    }

    /// Produces a batch that must be accepted, and returns its first offset.
    #[track_caller]
    pub fn append(&mut self, topic: &str, acks: i16, batch: &Batch) -> i64 {
        let response = self.produce(topic, acks, batch);
        assert_eq!(response.error_code, ErrorCode::NONE, "{response:?}");
        response.base_offset.0
    }

    #[track_caller]
    pub fn fetched(&mut self, correlation_id: i32) -> PartitionData {
        self.receive::<FetchRequest>(correlation_id).responses.remove(0).partitions.remove(0)
    }

    #[track_caller]
    pub fn fetch(&mut self, request: &FetchRequest) -> PartitionData {
        let correlation_id = self.send(request);
        self.fetched(correlation_id)
    }

    #[track_caller]
    pub fn list_offset(&mut self, topic: &str, timestamp: i64) -> ListOffsetsPartitionResponse {
        self.call(&requests::list_offset(topic, timestamp)).topics.remove(0).partitions.remove(0)
    }

    /// A topic's metadata, without creating it.
    #[track_caller]
    pub fn topic(&mut self, name: &str) -> MetadataResponseTopic {
        self.call(&requests::metadata(name, false)).topics.remove(0)
    }
}

/// The newest version in which an API still names topics.
pub fn version<R: Request>() -> i16 {
    match R::KEY {
        ApiKey::PRODUCE | ApiKey::FETCH => 12,
        ApiKey::OFFSET_COMMIT | ApiKey::OFFSET_FETCH => 9,
        _ => *R::VERSIONS.end(),
    }
}
