//! The files in the brokers' Secret.

use crate::cluster::listeners::Listener;

/// The key and certificate with which brokers, and the operator, know each other.
pub const BROKER: &str = "broker.pem";
pub const BROKER_SUBJECT: &str = "CN=broker,OU=klamm";
/// The operator's own CA, which signs it.
pub const BROKER_CA: &str = "broker-ca.crt";
/// Stands in for those two where brokers do not encrypt.
pub const PASSWORD: &str = "broker.password";
/// What listeners show to clients, unless they have a certificate of their own.
pub const SERVER: &str = "server.pem";
/// The CA of that, and of Users.
pub const CLIENTS_CA: &str = "clients-ca.crt";

pub fn keystore_of(listener: &Listener) -> String {
    own(listener, "pem").unwrap_or(SERVER.to_owned())
}

/// What the listener's clients trust. It is absent where their system's own CAs will do.
pub fn trust_of(listener: &Listener) -> String {
    own(listener, "crt").unwrap_or(CLIENTS_CA.to_owned())
}

fn own(listener: &Listener, extension: &str) -> Option<String> {
    listener.certificate_secret.as_ref().map(|_| format!("listener-{}.{extension}", listener.name))
}
