//! Runs one side's brokers and plays scenarios against them.

pub mod batches;
pub mod cluster;
mod connection;
pub mod fixtures;
pub mod play;
pub mod probe;
pub mod requests;
pub mod users;
