//! Adds and removes brokers, and moves partitions onto and off them.

mod resource;

pub use resource::{Rebalance, RebalanceStatus};
