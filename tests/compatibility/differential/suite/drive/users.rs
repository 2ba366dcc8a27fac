//! Who a scenario can be, and the settings that let them in.

use anyhow::{Context, Result, ensure};
use klamm_wire::decode_response;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;

use super::cluster::Cluster;
use super::connection::Connection;
use super::probe::frame;

pub const PASSWORD: &str = "secret";
pub const NOBODY: &str = "nobody";
pub const SUPER_USER: &str = "root";
/// Its rights change, so only one scenario may use it.
pub const CHANGING: &str = "changing";

/// Each is named after the one operation that scenarios allow it. Those that delete come last.
pub const HOLDERS: [&str; 18] = [
    "Describe",
    "DescribeConfigs",
    "Read",
    "Write",
    "Create",
    "Alter",
    "AlterConfigs",
    "cluster-Describe",
    "cluster-DescribeConfigs",
    "cluster-IdempotentWrite",
    "cluster-Create",
    "cluster-Alter",
    "cluster-AlterConfigs",
    "cluster-ClusterAction",
    "Delete",
    "All",
    "cluster-Delete",
    "cluster-All",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Caller {
    /// A super user, on the listener without authentication.
    Administrator,
    /// On the SASL listener, and not yet authenticated.
    Stranger,
    User(&'static str),
}

impl Caller {
    pub(super) fn connect(self, cluster: &Cluster, broker: usize) -> Result<Connection> {
        let mut connection = Connection::open(match self {
            Self::Administrator => cluster.address(broker),
            Self::Stranger | Self::User(_) => cluster.sasl_address(broker),
        })?;
        if let Self::User(user) = self {
            connection.send(&frame(1, &handshake("PLAIN")))?;
            connection.receive()?;
            connection.send(&frame(2, &token(&format!("\0{user}\0{PASSWORD}"))))?;
            let answer = connection.receive()?.context("a login closed the connection")?;
            let (_, answer) = decode_response::<SaslAuthenticateRequest>(answer, 2)?;
            ensure!(answer.error_code.is_ok(), "{user} cannot log in: {answer:?}");
        }
        Ok(connection)
    }
}

pub fn handshake(mechanism: &str) -> SaslHandshakeRequest {
    SaslHandshakeRequest { mechanism: mechanism.into() }
}

pub fn token(text: &str) -> SaslAuthenticateRequest {
    SaslAuthenticateRequest { auth_bytes: text.to_owned().into() }
}

pub(super) fn settings() -> String {
    const MODULES: &str = "org.apache.kafka.common.security";
    let users = HOLDERS.into_iter().chain([NOBODY, SUPER_USER, CHANGING]);
    let users: String = users.map(|user| format!(" user_{user}=\"{PASSWORD}\"")).collect();
    format!(
        "
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:{SUPER_USER}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl_plaintext.plain.sasl.jaas.config={MODULES}.plain.PlainLoginModule required{users};
listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config={MODULES}.scram.ScramLoginModule required;
"
    )
}
