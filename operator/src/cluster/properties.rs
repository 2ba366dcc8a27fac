//! The brokers' settings. `server.properties` has defaults, then the static part of `spec.config`,
//! then the keys that the operator owns.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use java_properties::PropertiesWriter;
use klamm_settings::{CORDON, Configs, validate_live_broker};
use kube::ResourceExt;

use super::names::HTTP_PORT;
use super::origin::StartConfig;
use super::scaling::Rebalance;
use super::{KafkaCluster, listeners, min_isr};
use crate::status::listed;

pub const DATA_MOUNT: &str = "/var/lib/klamm";

/// Comes from `spec.rebalance`.
pub const MOVE_RATE: &str = "replica.move.throttled.rate";

pub const DEFAULT_FACTOR: &str = "default.replication.factor";
pub const OFFSETS_FACTOR: &str = "offsets.topic.replication.factor";
pub const TRANSACTIONS_FACTOR: &str = "transaction.state.log.replication.factor";

const SUPER_USERS: &str = "super.users";

/// Keys that would undo the operator's wiring. Each also covers the keys below it.
const OWNED_KEYS: [&str; 28] = [
    "advertised.listeners",
    "allow.everyone.if.no.acl.found",
    "authorizer.class.name",
    "broker.id",
    "broker.rack",
    "config.providers",
    CORDON,
    "http.listener",
    "inter.broker.listener.name",
    "listener.name",
    "listener.security.protocol.map",
    "listeners",
    "log.dir",
    "log.dirs",
    "metadata.kubernetes",
    "metadata.store",
    "node.id",
    MOVE_RATE,
    "sasl.enabled.mechanisms",
    "sasl.jaas.config",
    "sasl.mechanism",
    "security.inter.broker.protocol",
    "ssl.client.auth",
    "ssl.endpoint",
    "ssl.key",
    "ssl.keystore",
    "ssl.principal",
    "ssl.truststore",
];

/// Beyond this many brokers, the replication defaults stay the same.
const MAX_DEFAULT_REPLICAS: i32 = 3;

pub struct Settings {
    pub server_properties: String,
    pub start_config: StartConfig,
    /// In canonical spelling. They stay out of the file, where a value that was later removed from
    /// the spec would live on in the running brokers.
    pub live: Configs,
}

/// The settings, or what is wrong with `spec.config`.
pub fn settings(cluster: &KafkaCluster, brokers: i32) -> Result<Settings, String> {
    let chosen = cluster.spec.config.to_text()?;
    chosen.iter().try_for_each(|(key, value)| check_text(key, value))?;
    let (live, at_start): (Configs, Configs) =
        chosen.into_iter().partition(|(key, _)| is_live(key));
    let sized_for = brokers.min(MAX_DEFAULT_REPLICAS);
    let mut file: Configs =
        [defaults(sized_for), at_start.clone(), wiring(cluster)].into_iter().flatten().collect();
    let super_users =
        listeners::super_users(cluster, at_start.get(SUPER_USERS).map(String::as_str));
    file.insert(SUPER_USERS.to_owned(), super_users);
    let all: Configs = file.clone().into_iter().chain(listeners::settings(cluster)).collect();
    check_settings(&all.clone().into_iter().chain(live.clone()).collect(), brokers)?;
    check_settings(&all, brokers)?;
    Ok(Settings {
        server_properties: render(&file),
        start_config: StartConfig::new(sized_for, &at_start),
        live: validate_live_broker(&live).map_err(|error| error.to_string())?,
    })
}

/// A whole number that `spec.config` sets.
pub fn configured_count(cluster: &KafkaCluster, key: &str) -> Option<usize> {
    cluster.spec.config.to_text().ok()?.get(key)?.trim().parse().ok()
}

/// Whether the setting changes without a restart.
pub fn is_live(key: &str) -> bool {
    static LIVE_KEYS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
        let (defaults, _) =
            klamm_settings::from_pairs(&Configs::new()).expect("defaults are valid");
        defaults.describe().into_iter().filter(|it| !it.read_only).map(|it| it.name).collect()
    });
    LIVE_KEYS.contains(key)
}

fn defaults(replication_factor: i32) -> Configs {
    let min_isr = min_isr::default_for(replication_factor);
    pairs([
        (DEFAULT_FACTOR, replication_factor.to_string()),
        (OFFSETS_FACTOR, replication_factor.to_string()),
        (TRANSACTIONS_FACTOR, replication_factor.to_string()),
        (min_isr::KEY, min_isr.to_owned()),
        (min_isr::TRANSACTIONS_KEY, min_isr.to_owned()),
        (MOVE_RATE, Rebalance::default().rate()),
        // Bounds how long a connection outlives a password that was rotated.
        ("connections.max.reauth.ms", "3600000".to_owned()),
    ])
}

fn wiring(cluster: &KafkaCluster) -> Configs {
    let provider = |kind| format!("org.apache.kafka.common.config.provider.{kind}ConfigProvider");
    pairs([
        (
            "authorizer.class.name",
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer".to_owned(),
        ),
        ("http.listener", format!("0.0.0.0:{HTTP_PORT}")),
        // Below the mount, whose root may hold `lost+found`.
        ("log.dirs", format!("{DATA_MOUNT}/data")),
        ("metadata.store", "kubernetes".to_owned()),
        ("metadata.kubernetes.cluster", cluster.name_any()),
        ("config.providers", "dir,file".to_owned()),
        ("config.providers.dir.class", provider("Directory")),
        ("config.providers.file.class", provider("File")),
    ])
}

fn pairs<const N: usize>(pairs: [(&str, String); N]) -> Configs {
    pairs.map(|(key, value)| (key.to_owned(), value)).into()
}

fn check_text(key: &str, value: &str) -> Result<(), String> {
    let covers = |owned: &&str| {
        key.strip_prefix(owned).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    // Brokers trim keys and ignore their case, which would give an owned key other spellings.
    if !key.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-' | '_')) {
        Err(format!("{key:?} is not the name of a setting: those are lower-case words with dots"))
    } else if OWNED_KEYS.iter().any(covers) {
        Err(format!("{key} is set by the operator; remove it"))
    } else if value.contains("${") {
        // There is no escape for it, and the expanded value could not be checked here.
        Err(format!("{key} contains \"${{\", which brokers would expand; write the value itself"))
    } else if !value.chars().all(|c| matches!(c, ' '..='~')) {
        Err(format!("{key} must be one line of printable ASCII"))
    } else {
        Ok(())
    }
}

/// Stricter than a broker, which starts despite a key that it does not know.
fn check_settings(pairs: &Configs, brokers: i32) -> Result<(), String> {
    let (settings, warnings) = klamm_settings::from_pairs(pairs).map_err(|e| e.to_string())?;
    if !warnings.is_empty() {
        return Err(listed(warnings));
    }
    for (key, factor) in [
        (DEFAULT_FACTOR, Some(settings.default_replication_factor)),
        (OFFSETS_FACTOR, settings.offsets_topic_replication_factor),
        (TRANSACTIONS_FACTOR, settings.transaction_state_log_replication_factor),
    ] {
        if let Some(factor) = factor.filter(|&factor| i32::from(factor) > brokers) {
            return Err(format!("{key} is {factor}, but spec.replicas is only {brokers}"));
        }
    }
    Ok(())
}

/// Printable ASCII pairs as a Java properties file.
pub fn render(pairs: &Configs) -> String {
    let mut bytes = Vec::new();
    let mut writer = PropertiesWriter::new(&mut bytes);
    let written = pairs.iter().try_for_each(|(key, value)| writer.write(key, value));
    written.and_then(|()| writer.finish()).expect("ASCII can always be written to memory");
    String::from_utf8_lossy(&bytes).into_owned()
}
