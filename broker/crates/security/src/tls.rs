//! Both ends of TLS, from one key pair and one set of trusted certificates.

use std::sync::Arc;
use std::time::SystemTime;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    SupportedProtocolVersion, version,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{Certificate, CertificateError, KeyPair};

/// Whether a server asks its clients for certificates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ClientAuth {
    #[default]
    None,
    Requested,
    Required,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TlsOptions {
    pub client_auth: ClientAuth,
    pub refuses_1_2: bool,
    pub refuses_1_3: bool,
    /// Whether a server may bear any name, so long as a trusted CA has vouched for it.
    pub ignores_host: bool,
}

/// Sessions are never resumed, so each connection is checked against the present certificates.
#[derive(Clone)]
pub struct Tls {
    /// There is none without a key pair.
    pub acceptor: Option<TlsAcceptor>,
    /// There is none without trusted certificates.
    pub connector: Option<TlsConnector>,
    pub certificate_expires: Option<SystemTime>,
    /// When the last of the trusted certificates does.
    pub trust_expires: Option<SystemTime>,
}

impl Tls {
    pub fn new(
        keys: Option<&KeyPair>,
        trusted: &[Certificate],
        options: TlsOptions,
    ) -> Result<Self, CertificateError> {
        let mut roots = RootCertStore::empty();
        trusted.iter().try_for_each(|it| roots.add(it.der.clone()))?;
        let roots = Arc::new(roots);
        let own = keys.map(certified).transpose()?.map(|it| Arc::new(SingleCertAndKey::from(it)));
        let server = own.clone().map(|own| server(own, roots.clone(), options)).transpose()?;
        let client = (!roots.is_empty()).then(|| client(own, roots, options)).transpose()?;
        Ok(Self {
            acceptor: server.map(|config| Arc::new(config).into()),
            connector: client.map(|config| Arc::new(config).into()),
            certificate_expires: keys.map(KeyPair::expiry).transpose()?,
            trust_expires: trusted.iter().map(|it| it.not_after).max(),
        })
    }
}

#[expect(deprecated, reason = "it lacks post-quantum key exchange, but is the one that kube links")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn certified(keys: &KeyPair) -> Result<CertifiedKey, CertificateError> {
    let chain = Certificate::all_in(&keys.chain)?.into_iter().map(|it| it.der).collect();
    CertifiedKey::from_der(chain, keys.key_der()?, &provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => CertificateError::WrongKey,
        other => other.into(),
    })
}

fn versions(options: TlsOptions) -> Vec<&'static SupportedProtocolVersion> {
    let all = [(&version::TLS13, options.refuses_1_3), (&version::TLS12, options.refuses_1_2)];
    all.into_iter().filter(|(_, is_refused)| !is_refused).map(|(version, _)| version).collect()
}

fn server(
    own: Arc<SingleCertAndKey>,
    roots: Arc<RootCertStore>,
    options: TlsOptions,
) -> Result<ServerConfig, CertificateError> {
    let clients = WebPkiClientVerifier::builder_with_provider(roots, provider());
    let clients = match options.client_auth {
        ClientAuth::None => WebPkiClientVerifier::no_client_auth(),
        ClientAuth::Requested => clients.allow_unauthenticated().build()?,
        ClientAuth::Required => clients.build()?,
    };
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(options))?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(own);
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

fn client(
    own: Option<Arc<SingleCertAndKey>>,
    roots: Arc<RootCertStore>,
    options: TlsOptions,
) -> Result<ClientConfig, CertificateError> {
    let servers = WebPkiServerVerifier::builder_with_provider(roots, provider()).build()?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(options))?;
    let config = match options.ignores_host {
        true => config.dangerous().with_custom_certificate_verifier(Arc::new(AnyHost(servers))),
        false => config.with_webpki_verifier(servers),
    };
    Ok(match own {
        Some(own) => config.with_client_cert_resolver(own),
        None => config.with_no_client_auth(),
    })
}

/// Checks all but the name, which the inner verifier looks at last.
#[derive(Debug)]
struct AnyHost(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyHost {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use rustls::CertificateError::{NotValidForName, NotValidForNameContext};
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                NotValidForName | NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Authority, Purpose, Subject};

    const HOUR: Duration = Duration::from_secs(3600);

    async fn is_accepted(keys: &KeyPair, authority: &Authority, ignores_host: bool) -> bool {
        let options = TlsOptions { ignores_host, ..TlsOptions::default() };
        let tls = Tls::new(Some(keys), std::slice::from_ref(&authority.certificate), options);
        let (tls, (near, far)) = (tls.unwrap(), tokio::io::duplex(1 << 16));
        let connecting = tls.connector.unwrap().connect("dialled".try_into().unwrap(), near);
        tokio::join!(connecting, tls.acceptor.unwrap().accept(far)).0.is_ok()
    }

    #[tokio::test]
    async fn ignoring_the_host_still_needs_a_current_servers_certificate_from_a_trusted_ca() {
        let now = SystemTime::now();
        let [ours, other] = [(); 2].map(|()| Authority::new("ca", now - HOUR..now + HOUR).unwrap());
        let issue = |authority: &Authority, purpose, until| {
            let hosts = vec!["elsewhere".to_owned()];
            let subject = Subject { name: "broker".into(), unit: None, hosts, purpose };
            authority.issue(&subject, now - 2 * HOUR..until).unwrap()
        };
        let good = issue(&ours, Purpose::Server, now + HOUR);
        assert!(is_accepted(&good, &ours, true).await);
        assert!(!is_accepted(&good, &ours, false).await);
        assert!(is_accepted(&good, &ours.renewed("ca", now..now + HOUR).unwrap(), true).await);
        for bad in [
            issue(&other, Purpose::Server, now + HOUR),
            issue(&ours, Purpose::Client, now + HOUR),
            issue(&ours, Purpose::Server, now - HOUR),
        ] {
            assert!(!is_accepted(&bad, &ours, true).await);
        }
    }
}
