//! Connections to broker pods, kept between passes.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::FutureExt;
use klamm_security::Dialer;
use klamm_wire::Request;
use klamm_wire::client::{Client, ClientError};
use parking_lot::Mutex;

use super::AdminError;
use crate::cluster::BrokerPod;
use crate::context::MANAGER;

/// An address unused for this long is forgotten, with its connections: its pod is probably gone.
const FORGET_AFTER: Duration = Duration::from_secs(120);

/// Holds no more connections to a pod than were once in use at the same time.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<SocketAddr, Peer>>);

struct Peer {
    idle: Vec<Client>,
    last_used: Instant,
    last_failure: Option<Instant>,
}

impl Connections {
    /// Sends one request, at `version` or else the highest that both sides know.
    pub(super) async fn call<R: Request>(
        &self,
        (pod, dialer): (&BrokerPod, &Dialer),
        version: Option<i16>,
        request: &R,
        timeout: Duration,
    ) -> Result<R::Response, AdminError> {
        let address = pod.address.ok_or(AdminError::NoPod(pod.id))?;
        let exchange = async {
            let mut client = match self.take_idle(address) {
                Some(client) => client,
                None => dialer.connect(&address.to_string(), MANAGER).await?,
            };
            let response = match version {
                Some(version) => client.send_version(version, request).await?,
                None => client.send(request).await?,
            };
            self.update(address, |peer| peer.idle.push(client));
            Ok::<_, ClientError>(response)
        };
        let cause = match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {timeout:?}"),
        };
        self.update(address, |peer| {
            peer.idle.clear();
            peer.last_failure = Some(Instant::now());
        });
        Err(AdminError::Unreachable { pod: pod.name.clone(), cause })
    }

    pub(super) fn last_failure(&self, pod: &BrokerPod) -> Option<Instant> {
        self.0.lock().get(&pod.address?)?.last_failure
    }

    fn take_idle(&self, address: SocketAddr) -> Option<Client> {
        let mut peers = self.0.lock();
        let idle = &mut peers.get_mut(&address)?.idle;
        std::iter::from_fn(|| idle.pop())
            .find_map(|mut client| client.closed().now_or_never().is_none().then_some(client))
    }

    fn update(&self, address: SocketAddr, change: impl FnOnce(&mut Peer)) {
        let now = Instant::now();
        let mut peers = self.0.lock();
        if !peers.contains_key(&address) {
            peers.retain(|_, peer| now - peer.last_used < FORGET_AFTER);
        }
        let new = Peer { idle: Vec::new(), last_used: now, last_failure: None };
        let peer = peers.entry(address).or_insert(new);
        peer.last_used = now;
        change(peer);
    }
}

#[cfg(test)]
mod tests {
    use klamm_wire::messages::describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
    use klamm_wire::{BrokerId, RequestHeader, encode_response};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    const PATIENT: Duration = Duration::from_secs(30);

    async fn broker() -> (TcpListener, BrokerPod) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let pod = BrokerPod {
            id: BrokerId(0),
            name: "main-broker-0".to_owned(),
            address: listener.local_addr().ok(),
            ..BrokerPod::default()
        };
        (listener, pod)
    }

    async fn ask(
        connections: &Connections,
        pod: &BrokerPod,
        timeout: Duration,
    ) -> Result<(), AdminError> {
        connections
            .call((pod, &Dialer::default()), Some(2), &DescribeClusterRequest::default(), timeout)
            .await
            .map(drop)
    }

    /// Accepts one connection, and answers that many requests on it.
    async fn answer(listener: &TcpListener, requests: usize) -> TcpStream {
        let (mut stream, _) = listener.accept().await.unwrap();
        for _ in 0..requests {
            let mut frame = vec![0; stream.read_u32().await.unwrap() as usize];
            stream.read_exact(&mut frame).await.unwrap();
            let (header, _) = RequestHeader::decode(frame.into()).unwrap();
            let response = DescribeClusterResponse::default();
            let frame =
                encode_response::<DescribeClusterRequest>(header.correlation_id, 2, &response);
            stream.write_all(&frame.unwrap().into_bytes().unwrap()).await.unwrap();
        }
        stream
    }

    #[tokio::test]
    async fn calls_in_turn_share_one_connection() {
        let ((listener, pod), connections) = (broker().await, Connections::default());
        let calls = async {
            for _ in 0..3 {
                ask(&connections, &pod, PATIENT).await.unwrap();
            }
        };
        tokio::join!(calls, answer(&listener, 3));
        assert_eq!(connections.last_failure(&pod), None);
    }

    #[tokio::test]
    async fn a_silent_broker_is_named_and_its_connection_is_not_used_again() {
        let ((listener, pod), connections) = (broker().await, Connections::default());
        let (first, _stream) = tokio::join!(ask(&connections, &pod, PATIENT), answer(&listener, 1));
        first.unwrap();

        let error = ask(&connections, &pod, Duration::from_millis(10)).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot reach main-broker-0: no answer within 10ms");
        assert!(connections.last_failure(&pod).is_some());

        let (again, _) = tokio::join!(ask(&connections, &pod, PATIENT), answer(&listener, 1));
        again.unwrap();
    }
}
