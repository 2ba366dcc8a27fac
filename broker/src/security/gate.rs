//! What stands between a listener's socket and its first request.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use klamm_security::sasl::Mechanism;
use klamm_security::scram::Credential;
use klamm_security::{Certificate, CertificateError, Dialer};
use klamm_settings::{BrokerSettings, ListenerSecurity, SaslSettings, SettingsError};
use klamm_wire::client::Stream;
use tokio::net::TcpStream;

use super::certificates::Certificates;
use crate::metrics::{ListenerMetrics, Metrics};

/// The user of a connection that has proved nothing.
const ANONYMOUS: &str = "ANONYMOUS";

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("{0}; keystores and truststores are PEM files")]
    Settings(#[from] SettingsError),
    #[error("cannot use the keystore: {0}")]
    Keystore(CertificateError),
    #[error("cannot use the truststore: {0}")]
    Truststore(CertificateError),
    #[error(transparent)]
    Thread(#[from] io::Error),
}

pub struct Gate {
    certificates: Option<Arc<Certificates>>,
    pub(super) sasl: Option<SaslSettings>,
    /// Of the broker's own login. Brokers share it, and so need no metadata to let each other in.
    pub(super) own_credential: Option<Credential>,
    pub metrics: ListenerMetrics,
}

impl Gate {
    pub fn open(
        listener: &str,
        settings: &BrokerSettings,
        metrics: &Metrics,
    ) -> Result<Arc<Self>, GateError> {
        let ListenerSecurity { tls, sasl } = settings.security_of(listener)?;
        let metrics = metrics.listener(listener);
        let certificates = tls.map(|tls| Certificates::load(listener, tls, metrics.clone()));
        let own = sasl.as_ref().and_then(|sasl| sasl.own.as_ref());
        let own_credential = own.and_then(|login| match login.mechanism {
            Mechanism::Scram(hash) => Some(Credential::new(hash, &login.password)),
            Mechanism::Plain => None,
        });
        Ok(Arc::new(Self {
            certificates: certificates.transpose()?,
            sasl,
            own_credential,
            metrics,
        }))
    }

    /// For the listener of this name on other brokers, with the certificates as they are now.
    pub fn dialer(&self) -> Dialer {
        Dialer {
            tls: self.certificates.as_ref().and_then(|it| it.current().connector),
            login: self.sasl.as_ref().and_then(|sasl| sasl.own.clone()),
        }
    }

    pub fn has_tls(&self) -> bool {
        self.certificates.is_some()
    }

    /// Who the clients of a listener without TLS are, unless SASL is to tell.
    pub fn plain_user(&self) -> Option<String> {
        self.sasl.is_none().then(|| ANONYMOUS.to_owned())
    }

    /// Shakes hands, and says who the client is unless SASL is to tell.
    pub async fn encrypt(&self, socket: TcpStream) -> io::Result<(impl Stream, Option<String>)> {
        let certificates = self.certificates.as_ref().ok_or(ErrorKind::Unsupported)?;
        let acceptor = certificates.current().acceptor.ok_or(ErrorKind::Unsupported)?;
        let refuse = |cause: String| {
            self.metrics.failed_authentications.inc();
            io::Error::new(ErrorKind::InvalidData, format!("its TLS handshake failed: {cause}"))
        };
        let stream = acceptor.accept(socket).await.map_err(|error| match error.kind() {
            ErrorKind::InvalidData => refuse(error.to_string()),
            _ => error,
        })?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let Some(shown) = shown.filter(|_| self.sasl.is_none()) else {
            return Ok((stream, self.plain_user()));
        };
        let subject = Certificate::from_der(shown).map_err(|it| refuse(it.to_string()))?.subject;
        let user = certificates.settings.mapping.user(&subject);
        let user =
            user.ok_or_else(|| refuse(format!("no principal mapping rule fits {subject:.200}")))?;
        Ok((stream, Some(user)))
    }
}
