//! From a `server.properties` and overrides to checked settings.

use std::net::IpAddr;
use std::path::Path;

use crate::broker::CORDON;
use crate::layers::Layers;
use crate::rule::{items, unquote};
use crate::security::setting_of;
use crate::{
    BrokerSettings, Configs, SettingsError, StoreLocation, Warning, foreign, listeners, properties,
    providers,
};

/// Reads the file, applies `key=value` overrides in order, and resolves config providers.
pub fn load(
    file: Option<&Path>,
    overrides: &[String],
) -> Result<(BrokerSettings, Vec<Warning>), SettingsError> {
    let mut pairs = file.map(properties::read).transpose()?.unwrap_or_default();
    for argument in overrides {
        let (key, value) = argument.split_once('=').ok_or_else(|| {
            // What follows a mistyped separator may be a secret.
            let key = argument.trim().split([' ', '\t', ':']).next().unwrap_or_default();
            SettingsError::Override(key.to_owned())
        })?;
        pairs.push((key.to_owned(), value.to_owned()));
    }
    let written: Configs = pairs.into_iter().map(|(key, value)| (canonical(&key), value)).collect();

    let mut expanded = written.clone();
    // An ignored setting may refer to a secret that this broker was never given.
    for (key, value) in expanded.iter_mut().filter(|(key, _)| setting_of(key).is_some()) {
        *value = providers::expand(value, &written)
            .map_err(|reason| SettingsError::invalid(key, value, reason))?;
    }
    from_pairs(&expanded).map_err(|error| match error {
        // Show the reference, not what may be a secret behind it.
        SettingsError::Invalid { key, reason, .. } if written.get(&key) != expanded.get(&key) => {
            SettingsError::invalid(&key, written.get(&key).map_or("", String::as_str), reason)
        }
        error => error,
    })
}

/// Checks settings that are already text. Config providers are not resolved, so whoever wrote the
/// pairs cannot read the caller's files or environment through them.
pub fn from_pairs(pairs: &Configs) -> Result<(BrokerSettings, Vec<Warning>), SettingsError> {
    let mut layers = Layers::default();
    let mut warnings = Vec::new();
    let mut quorum_listeners = "";
    for (key, text) in pairs {
        let key = canonical(key);
        match setting_of(&key) {
            Some(setting)
                if setting.default.is_none()
                    && setting.name == key
                    && key != "log.dirs"
                    && unquote(text).is_empty() => {}
            Some(_) if key == CORDON => {
                let reason = "does not apply from a file: set it live for this broker";
                warnings.extend((!unquote(text).is_empty()).then(|| Warning::new(CORDON, reason)));
            }
            Some(setting) => {
                let value = setting.check_as(&key, text)?;
                layers.given.insert(key, value);
            }
            None if providers::is_class_key(&key) => {}
            None => {
                if key == "controller.listener.names" {
                    quorum_listeners = unquote(text);
                }
                warnings.extend(foreign::judge(&key, text)?);
            }
        }
    }
    resolve_id(&mut layers)?;
    resolve_log_dirs(&mut layers, &mut warnings);
    listeners::resolve(&mut layers, quorum_listeners, &mut warnings)?;
    let settings = BrokerSettings::from_layers(&layers);
    settings.check()?;
    warnings.extend(settings.check_security()?);
    warnings.extend(warn_of_isolation(pairs, &layers, &settings));
    Ok((settings, warnings))
}

/// A file from one of Kafka's clusters starts, but may leave this broker by itself or out of reach.
fn warn_of_isolation(pairs: &Configs, layers: &Layers, settings: &BrokerSettings) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let quorums =
        ["controller.quorum.voters", "controller.quorum.bootstrap.servers", "zookeeper.connect"];
    let has_peers = |(key, list): (&String, &String)| {
        quorums.contains(&canonical(key).as_str()) && items(unquote(list)).count() > 1
    };
    if settings.metadata_store == StoreLocation::Embedded && pairs.iter().any(has_peers) {
        let reason = "is embedded, so this broker forms a cluster of its own: brokers that belong \
                      together need one shared store";
        warnings.push(Warning::new("metadata.store", reason));
    }
    let is_local =
        |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if !layers.given.contains_key("listeners")
        && !settings.advertised_listeners.iter().all(|it| is_local(&it.host))
    {
        let reason = "is not set, so only this machine can connect to the advertised address: for \
                      Kafka's default, set it to PLAINTEXT://:9092";
        warnings.push(Warning::new("listeners", reason));
    }
    warnings
}

fn canonical(key: &str) -> String {
    key.trim().to_ascii_lowercase()
}

fn resolve_id(layers: &mut Layers) -> Result<(), SettingsError> {
    let broker_id = layers.given.get("broker.id").filter(|id| *id != "-1");
    let id = match (layers.given.get("node.id"), broker_id) {
        (Some(node_id), Some(broker_id)) if node_id != broker_id => {
            let reason = format!("it is another name for node.id; expected {node_id} or no value");
            return Err(SettingsError::invalid("broker.id", broker_id, reason));
        }
        (_, Some(id)) => Some(id.clone()),
        (node_id, None) => node_id.cloned(),
    };
    match id {
        // As in Kafka, either name counts as both.
        Some(id) => {
            layers.given.extend(["node.id", "broker.id"].map(|key| (key.into(), id.clone())))
        }
        None => layers.derived.extend(layers.value("node.id").map(|id| ("broker.id".into(), id))),
    }
    Ok(())
}

fn resolve_log_dirs(layers: &mut Layers, warnings: &mut Vec<Warning>) {
    if !layers.given.contains_key("log.dirs") {
        let dirs = layers.value("log.dir").unwrap_or_default();
        layers.derived.insert("log.dirs".into(), dirs);
    } else if layers.given.contains_key("log.dir") {
        warnings.push(Warning::new("log.dir", "does not apply: log.dirs is set"));
    }
}
