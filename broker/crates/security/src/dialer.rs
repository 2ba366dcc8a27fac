//! Opens connections to a listener, over TLS and with a login where it needs them.

use std::io;
use std::sync::Arc;

use klamm_wire::client::{Client, ClientError, open_socket};
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::sasl::Login;

/// The default one speaks plain text, as nobody.
#[derive(Clone, Default)]
pub struct Dialer {
    pub tls: Option<TlsConnector>,
    pub login: Option<Arc<Login>>,
}

impl Dialer {
    pub async fn connect(&self, address: &str, client_id: &str) -> Result<Client, ClientError> {
        self.secure(open_socket(address).await?, address, client_id).await
    }

    /// `address` is the `host:port` that the socket was opened for.
    pub async fn secure(
        &self,
        socket: TcpStream,
        address: &str,
        client_id: &str,
    ) -> Result<Client, ClientError> {
        let mut client = match &self.tls {
            Some(tls) => Client::over(tls.connect(server_name(address)?, socket).await?, client_id),
            None => Client::over(socket, client_id),
        };
        if let Some(login) = &self.login {
            login.authenticate(&mut client).await?;
        }
        Ok(client)
    }
}

impl Login {
    /// On a new connection, or again on one whose session is to go on.
    pub async fn authenticate(&self, client: &mut Client) -> Result<(), ClientError> {
        let mechanism = self.mechanism.name().to_owned();
        let offer = client.send_version(1, &SaslHandshakeRequest { mechanism }).await?;
        if !offer.error_code.is_ok() {
            let cause = format!("{}; it offers {:?}", offer.error_code, offer.mechanisms);
            return Err(ClientError::Authentication(cause));
        }
        let (mut attempt, first) = self.attempt();
        let mut next = Some(first);
        while let Some(token) = next {
            let request = SaslAuthenticateRequest { auth_bytes: token.into() };
            let answer = client.send_version(2, &request).await?;
            if !answer.error_code.is_ok() {
                let cause = answer.error_message.unwrap_or_else(|| answer.error_code.to_string());
                return Err(ClientError::Authentication(cause));
            }
            let step = attempt.step(&answer.auth_bytes);
            next = step.map_err(|cause| ClientError::Authentication(cause.to_owned()))?;
        }
        Ok(())
    }
}

fn server_name(address: &str) -> io::Result<ServerName<'static>> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)
}
