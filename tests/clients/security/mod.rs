//! TLS, SASL, ACLs and quotas.

mod acls;
pub mod admin;
mod between_brokers;
mod certificates;
mod every_api;
pub mod guarded;
mod quotas;
mod rows;
mod sasl;
mod secrets;
mod tls;
