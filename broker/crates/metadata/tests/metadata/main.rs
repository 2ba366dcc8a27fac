//! The metadata crate through its public API.

mod access;
mod admin;
mod brokers;
mod cluster;
mod flow;
mod format;
mod moves;
mod placement;
mod random;
mod rebalance;
mod removal;
mod scenarios;
mod script;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run. `PROPTEST_CASES` asks for more.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
