//! The client against a scripted peer on loopback.

use bytes::Bytes;
use klamm_wire::client::{Client, ClientError};
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::control::{ControlRequest, ControlResponse};
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::{ApiKey, Request, RequestHeader, encode_response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::join;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

async fn connected() -> (Client, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::connect(&listener.local_addr().unwrap().to_string(), "test").await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

async fn receive(peer: &mut TcpStream) -> RequestHeader {
    let mut frame = vec![0; peer.read_u32().await.unwrap() as usize];
    peer.read_exact(&mut frame).await.unwrap();
    RequestHeader::decode(frame.into()).unwrap().0
}

/// Answers the next request, which must be an `R`, and returns its version.
async fn answer<R: Request>(peer: &mut TcpStream, response: R::Response) -> i16 {
    let header = receive(peer).await;
    assert_eq!(header.api_key, R::KEY);
    let frame = encode_response::<R>(header.correlation_id, header.api_version, &response);
    peer.write_all(&frame.unwrap().into_bytes().unwrap()).await.unwrap();
    header.api_version
}

/// The error from a peer that answers with these bytes and hangs up.
async fn error_after(reply: &[u8]) -> ClientError {
    let (mut client, mut peer) = connected().await;
    let request = ControlRequest::default();
    let (result, ()) = join!(client.send(&request), async move {
        receive(&mut peer).await;
        peer.write_all(reply).await.unwrap();
    });
    result.unwrap_err()
}

#[tokio::test]
async fn versions_are_asked_for_once_and_the_highest_common_one_is_used() {
    let (mut client, mut peer) = connected().await;
    let served = [(ApiKey::METADATA, 9), (ApiKey::HEARTBEAT, 99), (ApiKey::FETCH, 3)];
    let api_keys =
        served.map(|(api_key, max_version)| ApiVersion { api_key, min_version: 0, max_version });
    let serve = async {
        let response = ApiVersionsResponse { api_keys: api_keys.into(), ..Default::default() };
        answer::<ApiVersionsRequest>(&mut peer, response).await;
        assert_eq!(answer::<MetadataRequest>(&mut peer, Default::default()).await, 9);
        assert_eq!(answer::<HeartbeatRequest>(&mut peer, Default::default()).await, 4);
    };
    join!(serve, async {
        client.send(&MetadataRequest::default()).await.unwrap();
        client.send(&HeartbeatRequest::default()).await.unwrap();
        let result = client.send(&FetchRequest::default()).await;
        assert!(matches!(result, Err(ClientError::NoCommonVersion(ApiKey::FETCH))));
    });
}

#[tokio::test]
async fn a_response_larger_than_the_first_buffer_arrives_whole() {
    let (mut client, mut peer) = connected().await;
    let payload = Bytes::from(b"0123456".repeat(1 << 20));
    let (request, response) =
        (ControlRequest::default(), ControlResponse { payload, ..Default::default() });
    let (received, _) =
        join!(client.send(&request), answer::<ControlRequest>(&mut peer, response.clone()));
    assert!(received.unwrap() == response);
}

#[tokio::test]
async fn oversized_misdirected_and_cut_responses_are_errors() {
    assert!(matches!(error_after(b"HTTP/1.1 400").await, ClientError::ResponseTooLarge(_)));
    assert!(matches!(error_after(b"\0\0\0\x09\0").await, ClientError::Io(_)));
    let stray = encode_response::<ControlRequest>(99, 0, &Default::default()).unwrap();
    let error = error_after(&stray.into_bytes().unwrap()).await;
    assert!(matches!(error, ClientError::WrongCorrelationId { received: 99, .. }));
}

#[tokio::test]
async fn closed_waits_for_the_peer_and_can_be_cancelled() {
    let (mut client, mut peer) = connected().await;
    tokio::select! {
        biased;
        () = client.closed() => panic!("the connection is open"),
        () = tokio::task::yield_now() => {}
    }
    let request = ControlRequest::default();
    join!(client.send(&request), answer::<ControlRequest>(&mut peer, Default::default()))
        .0
        .unwrap();
    drop(peer);
    client.closed().await;
}

#[tokio::test]
async fn a_port_where_nothing_listens_is_refused() {
    // Bound, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let result = Client::connect(&socket.local_addr().unwrap().to_string(), "test").await;
    assert!(result.is_err_and(|error| error.is_refused()));
}
