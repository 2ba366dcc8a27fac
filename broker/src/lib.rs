//! A Kafka-compatible broker. `docs/architecture.md` is the map.

mod api;
mod broker;
mod clock;
pub mod cluster;
mod coordination;
mod courier;
mod groups;
mod http;
mod limits;
pub mod logging;
mod member;
mod memory;
mod metrics;
mod network;
mod purgatory;
mod replication;
mod security;
pub mod server;
mod threads;
mod transactions;
