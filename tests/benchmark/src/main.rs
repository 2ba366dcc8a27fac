//! Measures Klamm beside Apache Kafka on this machine.

mod cluster;
mod comparison;
mod failover;
mod groups;
mod jvm;
mod load;
mod report;
mod soak;
mod tools;
mod transactions;
mod warm_up;

use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use tempfile::TempDir;

/// Measures Klamm beside Apache Kafka: speed and footprint, unless a command says otherwise.
/// Figures go to standard output, progress to standard error.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    other: Option<Other>,
    #[command(flatten)]
    plan: comparison::Plan,
    #[command(flatten)]
    options: Option<Options>,
}

#[derive(Subcommand)]
enum Other {
    /// Measures how soon a partition takes writes again after its leader fails
    Failover {
        #[command(flatten)]
        plan: failover::Plan,
        #[command(flatten)]
        options: Options,
    },
    /// Measures how soon a group of 200 members on 2,000 partitions settles
    Groups {
        #[command(flatten)]
        plan: groups::Plan,
        #[command(flatten)]
        options: Options,
    },
    /// Checks that memory and open files stay flat under retention, compaction and group churn
    Soak {
        #[command(flatten)]
        plan: soak::Plan,
        #[command(flatten)]
        options: Options,
    },
    /// Measures commits per second, and their p99, for small transactions
    Transactions {
        #[command(flatten)]
        plan: transactions::Plan,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Args)]
struct Options {
    /// The klamm-broker binary to measure
    #[arg(long, env = "KLAMM_BROKER", value_parser = absolute)]
    broker: PathBuf,
    /// The folder of Apache Kafka's jars
    #[arg(long, env = "KAFKA_JARS", value_parser = absolute)]
    kafka_jars: PathBuf,
    /// Where the brokers keep their data during the run
    #[arg(long, default_value = "/var/tmp", value_parser = absolute)]
    data: PathBuf,
}

impl Options {
    fn scratch_folder(&self) -> Result<TempDir> {
        TempDir::with_prefix_in("klamm-benchmark-", &self.data)
            .context("cannot make a folder under --data")
    }

    fn java(&self) -> Command {
        klamm_rig::launch::java(&self.kafka_jars)
    }
}

/// Brokers run in folders of their own.
fn absolute(path: &str) -> std::io::Result<PathBuf> {
    path::absolute(path)
}

fn main() -> ExitCode {
    let Arguments { other, plan, options } = Arguments::parse();
    let outcome = match other {
        Some(Other::Failover { plan, options }) => failover::run(&plan, &options),
        Some(Other::Groups { plan, options }) => groups::run(&plan, &options),
        Some(Other::Soak { plan, options }) => soak::run(&plan, &options),
        Some(Other::Transactions { plan, options }) => transactions::run(&plan, &options),
        None => comparison::run(&plan, &options.expect("required without a command")),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("benchmark: {error:#}");
            ExitCode::FAILURE
        }
    }
}
