//! Judges what the clients saw against what the cluster holds at the end. It does no I/O.

pub mod pipeline;
pub mod records;
pub mod transactions;
