//! The `klamm-operator` command line.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use klamm_operator::{Options, crds};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The Kubernetes operator that runs Klamm.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, on the cluster of KUBECONFIG or of the pod's service account.
    Run {
        #[command(flatten)]
        options: Options,
        /// The least severe level to log: error, warn, info, debug or trace.
        #[arg(long, default_value = "info")]
        log_level: Level,
        /// How to write log lines.
        #[arg(long, default_value = "text")]
        log_format: LogFormat,
    },
    /// Once the operator is gone, let Topics and ConsumerGroups be deleted without it. Their data stays.
    RemoveFinalizers {
        /// In this namespace alone, instead of all of them.
        #[arg(long)]
        namespace: Option<String>,
    },
    /// Pass a record through every broker of a KafkaCluster in the current namespace.
    Probe {
        /// The KafkaCluster's name.
        cluster: String,
    },
    /// Write the custom resource definitions into each directory.
    Crds {
        #[arg(required = true)]
        directories: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn main() -> ExitCode {
    match execute(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("klamm-operator: {error}");
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match command {
        Command::Run { options, log_level, log_format } => {
            start_logging(log_level, log_format);
            runtime.block_on(klamm_operator::run(options))?;
        }
        Command::RemoveFinalizers { namespace } => {
            let count = runtime.block_on(klamm_operator::remove_finalizers(namespace))?;
            println!("removed the finalizer of {count} resources");
        }
        Command::Probe { cluster } => runtime.block_on(klamm_operator::probe(&cluster))?,
        Command::Crds { directories } => {
            for (file_name, yaml) in crds::files()? {
                for directory in &directories {
                    let path = directory.join(&file_name);
                    std::fs::create_dir_all(directory)
                        .and_then(|()| std::fs::write(&path, &yaml))
                        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
                }
            }
        }
    }
    Ok(())
}

fn start_logging(level: Level, format: LogFormat) {
    // Libraries stay at `info` or quieter: below it they log every HTTP exchange.
    let filter =
        Targets::new().with_default(level.min(Level::INFO)).with_target("klamm_operator", level);
    let registry = tracing_subscriber::registry().with(filter);
    let lines = tracing_subscriber::fmt::layer().with_target(false);
    match format {
        LogFormat::Text => registry.with(lines).init(),
        LogFormat::Json => registry.with(lines.json()).init(),
    }
}
