//! The brokers' `server.properties`: defaults, then `spec.config`, then the keys the operator owns.

use java_properties::PropertiesWriter;
use klamm_settings::Configs;
use kube::ResourceExt;

use super::KafkaCluster;
use super::names::{CLIENT_PORT, HTTP_PORT, INTERNAL_PORT};
use crate::status::listed;

pub const DATA_MOUNT: &str = "/var/lib/klamm";

/// Keys that would undo the operator's wiring. Each also covers the keys below it.
const OWNED_KEYS: [&str; 14] = [
    "advertised.listeners",
    "broker.id",
    "broker.rack",
    "config.providers",
    "http.listener",
    "inter.broker.listener.name",
    "listener.security.protocol.map",
    "listeners",
    "log.dir",
    "log.dirs",
    "metadata.kubernetes",
    "metadata.store",
    "node.id",
    "security.inter.broker.protocol",
];

/// The file's text, or what is wrong with `spec.config`.
pub fn server_properties(cluster: &KafkaCluster) -> Result<String, String> {
    let chosen = cluster.spec.config.to_text()?;
    chosen.iter().try_for_each(|(key, value)| check_text(key, value))?;
    let mut pairs = defaults(cluster.spec.replicas);
    pairs.extend(chosen);
    pairs.extend(wiring(cluster));
    check_settings(&pairs, cluster.spec.replicas)?;
    Ok(render(&pairs))
}

fn defaults(brokers: i32) -> Configs {
    let replication_factor = brokers.min(3);
    let min_isr = if brokers >= 3 { "2" } else { "1" };
    pairs([
        ("default.replication.factor", replication_factor.to_string()),
        ("offsets.topic.replication.factor", replication_factor.to_string()),
        ("transaction.state.log.replication.factor", replication_factor.to_string()),
        ("min.insync.replicas", min_isr.to_owned()),
        ("transaction.state.log.min.isr", min_isr.to_owned()),
    ])
}

fn wiring(cluster: &KafkaCluster) -> Configs {
    let file_provider = "org.apache.kafka.common.config.provider.FileConfigProvider";
    pairs([
        ("listeners", format!("CLIENT://:{CLIENT_PORT},INTERNAL://:{INTERNAL_PORT}")),
        ("listener.security.protocol.map", "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT".to_owned()),
        ("inter.broker.listener.name", "INTERNAL".to_owned()),
        ("http.listener", format!("0.0.0.0:{HTTP_PORT}")),
        // Below the mount, whose root may hold `lost+found`.
        ("log.dirs", format!("{DATA_MOUNT}/data")),
        ("metadata.store", "kubernetes".to_owned()),
        ("metadata.kubernetes.cluster", cluster.name_any()),
        ("config.providers", "file".to_owned()),
        ("config.providers.file.class", file_provider.to_owned()),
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
        ("default.replication.factor", Some(settings.default_replication_factor)),
        ("offsets.topic.replication.factor", settings.offsets_topic_replication_factor),
        (
            "transaction.state.log.replication.factor",
            settings.transaction_state_log_replication_factor,
        ),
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
