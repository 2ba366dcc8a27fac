//! The `klamm-broker` command.

use std::path::PathBuf;
use std::process::{self, ExitCode};

use clap::Parser;
use tracing::{error, warn};

/// A Kafka-compatible broker. With no arguments: on 127.0.0.1:9092, with its data in ./data.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A server.properties file, as Kafka takes it
    properties: Option<PathBuf>,
    /// A setting that takes precedence over the file
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

fn main() -> ExitCode {
    let Arguments { properties, overrides } = Arguments::parse();
    let (settings, warnings) = match klamm_settings::load(properties.as_deref(), &overrides) {
        Ok(loaded) => loaded,
        Err(error) => {
            eprintln!("klamm-broker: {error}");
            return ExitCode::FAILURE;
        }
    };
    klamm_broker::logging::start(&settings);
    warnings.iter().for_each(|warning| warn!("{warning}"));
    abort_on_panic();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(klamm_broker::server::run(settings));
        // Other threads still hold its handle, and a name look-up may never return.
        std::mem::forget(runtime);
        outcome
    });
    outcome.inspect_err(|error| error!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// A panic means a broken invariant. Carrying on without the thread could lose records.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
}
