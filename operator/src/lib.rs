//! The Kubernetes operator that runs Klamm.
//!
//! Each resource has a folder, and each pass over a resource has three steps: `observe` reads,
//! `plan` decides without I/O, and `apply` writes.

mod admin;
mod census;
mod claim;
mod cluster;
mod config;
mod context;
mod control_loop;
pub mod crds;
mod election;
#[cfg(test)]
mod fixtures;
mod group;
mod http;
mod loops;
mod metrics;
mod operator;
mod probe;
mod secrets;
mod status;
mod topic;
mod user;
mod watch;

pub use claim::remove_finalizers;
pub use operator::{Options, StartError, run};
pub use probe::{ProbeError, probe};
