//! Runs three brokers and real clients under faults, and checks that nothing acknowledged is lost.

mod broker;
mod checker;
mod clients;
mod cluster;
mod inject;
mod pipeline;
mod plain;
mod plan;
mod power_loss;
mod read_back;
mod run;
mod transactional;
mod transactions;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use klamm_rig::sandbox::{self, Sandbox};
use klamm_rig::wait;
use tempfile::TempDir;

use cluster::Cluster;
use run::Run;

/// How long anything may take that should happen by itself, such as recovery from an episode.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs three brokers and real clients under faults, and checks what the clients were told.
#[derive(Parser)]
struct Options {
    /// How many faults to inject
    #[arg(long, default_value_t = 25, value_parser = value_parser!(u16).range(1..=5000))]
    faults: u16,
    /// Picks the faults, their aims and their delays [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// How the harness starts a process of its pipeline
    #[arg(long, hide = true, num_args = 2, value_names = ["ID", "BOOTSTRAP"])]
    worker: Vec<String>,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("faults: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let [id, bootstrap] = &options.worker[..] {
        match pipeline::worker::run(id, bootstrap)? {}
    }
    let sandbox = sandbox::enter()?;
    wait::catch_signals()?;
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let mut folder = TempDir::with_prefix_in("faults-", env!("CARGO_TARGET_TMPDIR"))?;
    println!("--seed {seed} --faults {}, in {}", options.faults, folder.path().display());

    let outcome = endure(seed, options.faults.into(), &sandbox, folder.path());
    folder.disable_cleanup(outcome.is_err());
    outcome.with_context(|| {
        format!("seed {seed} failed, and its logs and volumes are in {}", folder.path().display())
    })
}

fn endure(seed: u64, faults: usize, sandbox: &Sandbox, folder: &Path) -> Result<()> {
    let mut run = Run::start(Cluster::start(sandbox, folder)?, folder, seed)?;
    plan::episodes(seed, faults).iter().try_for_each(|waves| run.episode(waves))?;
    run.finish()
}

/// In UTC, as in the brokers' logs.
fn time_of_day() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let (seconds, millis) = (now.as_secs(), now.subsec_millis());
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{hour:02}:{minute:02}:{second:02}.{millis:03}")
}
