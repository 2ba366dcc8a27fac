//! Brokers with a secured listener, and a client for it.

use klamm_security::Dialer;
use klamm_security::sasl::{Login, Mechanism};
use klamm_security::scram::Hash;
use klamm_wire::client::{Client, ClientError};
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::{ErrorCode, Request};
use tokio::runtime::{Builder, Runtime};

use crate::harness::{Broker, Cluster, Connection, PATIENCE, Port};

pub const AUTHORIZER: &str =
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
pub const SCRAM: Mechanism = Mechanism::Scram(Hash::Sha512);
/// Of `ann` and of `bob`, under PLAIN.
pub const PASSWORD: &str = "plain-hunter2";
/// The newest version of Produce and of Fetch that names topics.
pub const BY_NAME: i16 = 12;

/// Adds the listener GUARDED. The usual one stays open, to a super user.
pub fn guard(broker: &mut Broker, protocol: &str) -> Port {
    let port = Port::reserve();
    let usual = [
        format!("listeners=PLAINTEXT://{},GUARDED://{port}", broker.port),
        format!("listener.security.protocol.map=PLAINTEXT:PLAINTEXT,GUARDED:{protocol}"),
        "super.users=User:ANONYMOUS;User:broker;User:CN=broker".into(),
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".into(),
        format!(
            "listener.name.guarded.plain.sasl.jaas.config=\
             Plain required user_ann=\"{PASSWORD}\" user_bob=\"{PASSWORD}\";"
        ),
    ];
    broker.overrides.extend(usual);
    port
}

pub struct Guarded {
    pub cluster: Cluster,
    pub port: Port,
}

impl Guarded {
    pub fn start(protocol: &str, settings: &[impl AsRef<str>]) -> Self {
        let mut broker = Broker::new(0, &Vec::from_iter(settings.iter().map(AsRef::as_ref)));
        let port = guard(&mut broker, protocol);
        Self { cluster: Cluster::of(broker), port }
    }

    pub fn stranger(&self) -> Connection {
        Connection::open(self.port.address())
    }

    /// Without TLS.
    pub fn plain_login(&self, user: &str) -> Connection {
        let mut connection = self.stranger();
        connection.call(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
        let auth_bytes = format!("\0{user}\0{PASSWORD}").into();
        let answer = connection.call(&SaslAuthenticateRequest { auth_bytes });
        assert_eq!(answer.error_code, ErrorCode::NONE);
        connection
    }
}

pub fn login(mechanism: Mechanism, user: &str, password: &str) -> Dialer {
    Dialer { tls: None, login: Some(Login::new(mechanism, user, password.into()).into()) }
}

pub struct Session {
    client: Client,
    runtime: Runtime,
}

fn finish<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await.expect("an outcome") })
}

impl Session {
    /// Also sends a request, since under TLS 1.3 only that shows a refused certificate.
    pub fn open(port: &Port, dialer: &Dialer) -> Result<Self, ClientError> {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let client = finish(&runtime, dialer.connect(&port.to_string(), "secured"))?;
        let mut session = Self { client, runtime };
        session.ping().map(|()| session)
    }

    pub fn ping(&mut self) -> Result<(), ClientError> {
        self.try_call(BY_NAME, &crate::harness::requests::metadata("none", false)).map(drop)
    }

    pub fn try_call<R: Request>(
        &mut self,
        version: i16,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        finish(&self.runtime, self.client.send_version(version, request))
    }

    #[track_caller]
    pub fn call<R: Request>(&mut self, request: &R) -> R::Response {
        self.try_call(BY_NAME.min(*R::VERSIONS.end()), request).unwrap()
    }

    pub fn authenticate(&mut self, dialer: &Dialer) -> Result<(), ClientError> {
        finish(&self.runtime, dialer.login.as_ref().unwrap().authenticate(&mut self.client))
    }
}
