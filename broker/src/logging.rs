//! The broker's own log, and the levels of its parts, which change while it runs.

use std::collections::BTreeMap;
use std::io::stderr;
use std::sync::OnceLock;

use klamm_settings::{BrokerSettings, LogFormat};
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

/// Stands in for every logger that has no level of its own.
pub const ROOT: &str = "root";
const LIBRARIES: &str = "libraries";

/// The names are public, so they are not those of the modules, which may move.
const LOGGERS: [(&str, &[&str]); 7] = [
    ("klamm.api", &["klamm_broker::api"]),
    ("klamm.cluster", &["klamm_broker::cluster", "klamm_metadata"]),
    (
        "klamm.coordinator",
        &[
            "klamm_broker::coordination",
            "klamm_broker::groups",
            "klamm_broker::transactions",
            "klamm_coordinator",
        ],
    ),
    ("klamm.log", &["klamm_log"]),
    ("klamm.network", &["klamm_broker::network"]),
    ("klamm.replication", &["klamm_broker::replication", "klamm_replica"]),
    ("klamm.security", &["klamm_broker::security"]),
];

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
static LEVELS: Mutex<Levels> = Mutex::new(Levels(BTreeMap::new()));

/// The loggers that have a level of their own.
struct Levels(BTreeMap<&'static str, LevelFilter>);

impl Levels {
    fn of(&self, logger: &str) -> LevelFilter {
        let root = self.0.get(ROOT).copied().unwrap_or(LevelFilter::INFO);
        // Libraries log their own retries as errors; the broker reports what they come to.
        let is_muted = logger == LIBRARIES && root <= LevelFilter::INFO;
        self.0.get(logger).copied().unwrap_or(if is_muted { LevelFilter::OFF } else { root })
    }

    fn filter(&self) -> Targets {
        let parts = LOGGERS.iter().flat_map(|(logger, modules)| {
            modules.iter().map(move |&module| (module, self.of(logger)))
        });
        Targets::new()
            .with_default(self.of(LIBRARIES))
            .with_target("klamm", self.of(ROOT))
            .with_targets(parts)
    }
}

/// Logs to standard error from now on. Call it once.
pub fn start(settings: &BrokerSettings) {
    let mut levels = LEVELS.lock();
    levels.0.extend(settings.logging_level.parse().ok().map(|level| (ROOT, level)));
    let (filter, handle) = reload::Layer::new(levels.filter());
    _ = FILTER.set(handle);
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let lines = match settings.logging_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
}

pub(crate) fn loggers() -> impl Iterator<Item = &'static str> {
    LOGGERS.iter().map(|&(logger, _)| logger).chain([LIBRARIES, ROOT])
}

pub(crate) fn level(logger: &str) -> LevelFilter {
    LEVELS.lock().of(logger)
}

/// Until the broker restarts. With no level, the logger follows [`ROOT`] again.
pub(crate) fn set_level(logger: &'static str, level: Option<LevelFilter>) {
    let mut levels = LEVELS.lock();
    match level {
        Some(level) => levels.0.insert(logger, level),
        None => levels.0.remove(logger),
    };
    if let Some(filter) = FILTER.get() {
        // Fails only without a subscriber, when nothing is logged anyway.
        _ = filter.reload(levels.filter());
    }
}
