//! A control connection to one broker process, which can tell a dead one from a silent one.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::office::Response;
use klamm_wire::client::{Client, open_socket};
use klamm_wire::messages::control::ControlRequest;
use tokio::net::lookup_host;
use tokio::time::timeout;

use super::rpc::{self, Request};
use crate::security::Gate;

const CLIENT_ID: &str = "klamm-control";
/// A pod's old address swallows packets, so no attempt may wait for the kernel to give up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ADDRESSES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was sent.
    #[error("its address refuses connections")]
    Dead,
    /// Nothing was acted on.
    #[error("{0}")]
    Unreached(String),
    /// The request may have been acted on.
    #[error("{0}")]
    Unanswered(String),
}

pub struct Peer {
    address: String,
    gate: Arc<Gate>,
    /// Where the peer itself last answered.
    pub answered_at: Option<SocketAddr>,
    connection: Option<(Client, SocketAddr)>,
}

impl Peer {
    pub fn new(address: String, gate: &Arc<Gate>) -> Peer {
        Peer { address, gate: gate.clone(), answered_at: None, connection: None }
    }

    /// Cancelling drops the connection.
    pub async fn exchange(
        &mut self,
        request: &Request,
        limit: Duration,
    ) -> Result<Response, Failure> {
        let payload = rpc::encode(request).map_err(|error| Failure::Unreached(error.message))?;
        let (mut client, socket) = match self.connection.take() {
            Some(connection) => connection,
            None => self.dial().await?,
        };
        let answer = timeout(limit, client.send_version(0, &ControlRequest { payload }))
            .await
            .map_err(|_| Failure::Unanswered(format!("no answer in {limit:?}")))?
            .map_err(|error| Failure::Unanswered(error.to_string()))?;
        if !answer.error_code.is_ok() {
            self.answered_at = None;
            let reason = String::from_utf8_lossy(&answer.payload);
            return Err(Failure::Unreached(format!("{}: {reason}", answer.error_code)));
        }
        let response = rpc::decode(&answer.payload).map_err(|e| Failure::Unanswered(e.message))?;
        self.answered_at = Some(socket);
        self.connection = Some((client, socket));
        Ok(response)
    }

    /// Resolves when the peer closes the idle connection, and never if there is none.
    pub async fn closed(&mut self) {
        match &mut self.connection {
            Some((client, _)) => client.closed().await,
            None => std::future::pending().await,
        }
        self.connection = None;
    }

    /// A refusal means death only at an address that is surely the peer's: one where it has
    /// answered, or one that no lagging DNS can have supplied.
    async fn dial(&self) -> Result<(Client, SocketAddr), Failure> {
        let mut failure = Failure::Unreached(format!("{} has no address", self.address));
        if let Some(socket) = self.answered_at {
            match self.connect(socket).await {
                Err(unreached @ Failure::Unreached(_)) => failure = unreached,
                settled => return settled,
            }
        }
        let unresolved = |cause| Failure::Unreached(format!("{}: {cause}", self.address));
        let resolved = timeout(RESOLVE_TIMEOUT, lookup_host(&self.address))
            .await
            .map_err(|_| unresolved("the name lookup timed out".to_owned()))?
            .map_err(|error| unresolved(error.to_string()))?;
        let is_literal = self.address.parse::<SocketAddr>().is_ok();
        let mut may_live = self.answered_at.is_some();
        for socket in resolved.filter(|s| Some(*s) != self.answered_at).take(MAX_ADDRESSES) {
            match self.connect(socket).await {
                Ok(connection) => return Ok(connection),
                Err(Failure::Dead) if !may_live && (is_literal || socket.ip().is_loopback()) => {
                    failure = Failure::Dead;
                }
                Err(cause) => {
                    may_live = true;
                    failure = Failure::Unreached(format!("{socket}: {cause}"));
                }
            }
        }
        Err(failure)
    }

    async fn connect(&self, socket: SocketAddr) -> Result<(Client, SocketAddr), Failure> {
        let connect = async {
            let opened = open_socket(&socket.to_string()).await?;
            self.gate.dialer().secure(opened, &self.address, CLIENT_ID).await
        };
        match timeout(CONNECT_TIMEOUT, connect).await {
            Ok(Ok(client)) => Ok((client, socket)),
            Ok(Err(error)) if error.is_refused() => Err(Failure::Dead),
            Ok(Err(error)) => Err(Failure::Unreached(error.to_string())),
            Err(_) => Err(Failure::Unreached(format!("no connection in {CONNECT_TIMEOUT:?}"))),
        }
    }
}
