//! Listeners: their syntax, and which are bound, advertised and used between brokers.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use crate::layers::Layers;
use crate::rule::items;
use crate::{BrokerSettings, SettingsError, Warning};

pub(crate) const PROTOCOLS: &[&str] = &["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

const BOUND: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const INTER_BROKER: &str = "inter.broker.listener.name";
const INTER_BROKER_PROTOCOL: &str = "security.inter.broker.protocol";
const PROTOCOL_MAP: &str = "listener.security.protocol.map";

/// Those that change live, each for one broker.
pub const LISTENER_SETTINGS: [&str; 2] = [BOUND, PROTOCOL_MAP];
/// Each costs a thread.
const MAX_LIVE_LISTENERS: usize = 16;

/// A listener's address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The listener's name, in upper case.
    pub listener: String,
    /// Without brackets. Empty means every interface.
    pub host: String,
    /// 0 means whichever port gets bound.
    pub port: u16,
}

impl Endpoint {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (listener, address) = text.split_once("://")?;
        let (host, port) = split_address(address)?;
        Some(Self { listener: name(listener)?, host: host.to_owned(), port })
    }

    /// `host:port`, with an IPv6 host in brackets.
    pub fn address(&self) -> String {
        join_address(&self.host, self.port)
    }

    fn has_wildcard_address(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.listener, self.address())
    }
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// A listener's name in its canonical, upper case.
pub(crate) fn name(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty() && is_plain(text)).then(|| text.to_ascii_uppercase())
}

pub(crate) fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let (ip, zone) = host.split_once('%').unwrap_or((host, ""));
    let valid = is_plain(host) || (ip.parse::<Ipv6Addr>().is_ok() && is_plain(zone));
    valid.then_some((host, port.parse().ok()?))
}

pub(crate) fn join_address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Derives the three listener settings. `quorum` is Kafka's `controller.listener.names`.
pub(crate) fn resolve(
    layers: &mut Layers,
    quorum: &str,
    warnings: &mut Vec<Warning>,
) -> Result<(), SettingsError> {
    let quorum: Vec<_> = items(quorum).filter_map(name).collect();
    let bound = in_use(layers, BOUND, &quorum, warnings)?;
    if bound.is_empty() {
        let reason = "expected a listener for clients, besides those in controller.listener.names";
        return Err(invalid(layers, BOUND, reason));
    }
    bound.iter().try_for_each(|it| protocol(layers, &it.listener).map(drop))?;
    let advertised = advertise(layers, &bound, &in_use(layers, ADVERTISED, &quorum, warnings)?)?;
    let inter_broker = inter_broker(layers, &bound)?;

    let list = |endpoints: &[Endpoint]| {
        endpoints.iter().map(Endpoint::to_string).collect::<Vec<_>>().join(",")
    };
    layers.derived.insert(BOUND.into(), list(&bound));
    layers.derived.insert(ADVERTISED.into(), list(&advertised));
    layers.derived.insert(INTER_BROKER.into(), inter_broker);
    Ok(())
}

impl BrokerSettings {
    /// The listeners that a live setting adds to those that the broker started with.
    pub fn live_listeners(&self) -> Vec<Endpoint> {
        let fixed = self.fixed_listeners();
        let is_added = |it: &&Endpoint| fixed.iter().all(|other| other.listener != it.listener);
        // The file may have changed since the setting was accepted.
        let is_usable = |it: &&Endpoint| self.security_of(&it.listener).is_ok();
        self.listeners.iter().filter(is_added).filter(is_usable).cloned().collect()
    }

    /// The same, or why the live settings cannot take effect as they stand.
    pub fn checked_live_listeners(&self) -> Result<Vec<Endpoint>, SettingsError> {
        let (layers, fixed) = (&self.layers, self.fixed_listeners());
        if self.listeners.len() > fixed.len() + MAX_LIVE_LISTENERS {
            let reason = format!("expected at most {MAX_LIVE_LISTENERS} more than at the start");
            return Err(invalid(layers, BOUND, reason));
        }
        let bound = in_use(layers, BOUND, &[], &mut Vec::new())?;
        bound.iter().try_for_each(|it| self.security_of(&it.listener).map(drop))?;
        if let Some(lost) = fixed.iter().find(|endpoint| !bound.contains(endpoint)) {
            let reason = format!("{lost} is advertised, so it stays until the broker restarts");
            return Err(invalid(layers, BOUND, reason));
        }
        Ok(self.live_listeners())
    }

    fn fixed_listeners(&self) -> Vec<Endpoint> {
        let list = self.layers.derived.get(BOUND).map_or("", String::as_str);
        items(list).filter_map(Endpoint::parse).collect()
    }
}

fn invalid(layers: &Layers, key: &str, reason: impl Into<String>) -> SettingsError {
    SettingsError::invalid(key, &layers.value(key).unwrap_or_default(), reason)
}

fn in_use(
    layers: &Layers,
    key: &str,
    quorum: &[String],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Endpoint>, SettingsError> {
    let mut kept: Vec<Endpoint> = Vec::new();
    for endpoint in items(&layers.value(key).unwrap_or_default()).filter_map(Endpoint::parse) {
        if quorum.contains(&endpoint.listener) {
            warnings.push(Warning::new(
                key,
                format!("entry {endpoint} is dropped: Klamm has no controller quorum"),
            ));
        } else if kept.iter().any(|other| other.listener == endpoint.listener) {
            let reason =
                format!("{} appears twice; expected a different name for each", endpoint.listener);
            return Err(invalid(layers, key, reason));
        } else if key == BOUND
            && endpoint.port != 0
            && kept.iter().any(|other| other.address() == endpoint.address())
        {
            let reason =
                format!("port {} appears twice; expected a different port for each", endpoint.port);
            return Err(invalid(layers, key, reason));
        } else {
            kept.push(endpoint);
        }
    }
    Ok(kept)
}

/// One of [`PROTOCOLS`].
pub(crate) fn protocol(layers: &Layers, listener: &str) -> Result<String, SettingsError> {
    let map = layers.value(PROTOCOL_MAP).unwrap_or_default();
    let mapped = items(&map).filter_map(|entry| entry.strip_prefix(listener)?.strip_prefix(':'));
    match mapped.collect::<Vec<_>>()[..] {
        [protocol] => Ok(protocol.to_owned()),
        [] if PROTOCOLS.contains(&listener) => Ok(listener.to_owned()),
        [] => {
            let reason = format!(
                "{listener} has no security protocol; expected an entry such as {listener}:PLAINTEXT in {PROTOCOL_MAP}"
            );
            Err(invalid(layers, BOUND, reason))
        }
        _ => Err(invalid(
            layers,
            PROTOCOL_MAP,
            format!("{listener} appears twice; expected it once"),
        )),
    }
}

fn advertise(
    layers: &Layers,
    bound: &[Endpoint],
    given: &[Endpoint],
) -> Result<Vec<Endpoint>, SettingsError> {
    for endpoint in given {
        if !bound.iter().any(|other| other.listener == endpoint.listener) {
            let reason = format!(
                "{} is not in listeners; expected one of {}",
                endpoint.listener,
                names(bound)
            );
            return Err(invalid(layers, ADVERTISED, reason));
        }
        if endpoint.has_wildcard_address() {
            let reason = format!(
                "nobody can connect to {}; expected a host that clients can reach",
                endpoint.host
            );
            return Err(invalid(layers, ADVERTISED, reason));
        }
    }
    let advertise_one = |own: &Endpoint| {
        let mut endpoint =
            given.iter().find(|other| other.listener == own.listener).unwrap_or(own).clone();
        if endpoint.port == 0 {
            endpoint.port = own.port;
        }
        if endpoint.host.is_empty() || endpoint.has_wildcard_address() {
            endpoint.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            if endpoint.host.is_empty() || !is_plain(&endpoint.host) {
                let reason = format!(
                    "must be set: the machine's name, {:?}, is not a host name",
                    endpoint.host
                );
                return Err(SettingsError::refused(ADVERTISED, reason));
            }
        }
        Ok(endpoint)
    };
    bound.iter().map(advertise_one).collect()
}

fn inter_broker(layers: &Layers, bound: &[Endpoint]) -> Result<String, SettingsError> {
    let exists = |name: &str| bound.iter().any(|endpoint| endpoint.listener == name);
    let by_protocol = layers.value(INTER_BROKER_PROTOCOL).unwrap_or_default();
    let is_chosen = layers.given.contains_key(INTER_BROKER_PROTOCOL);
    let name = match (layers.value(INTER_BROKER), bound) {
        (Some(name), _) if exists(&name) => Ok(name),
        (Some(_), _) => {
            Err(invalid(layers, INTER_BROKER, format!("expected one of {}", names(bound))))
        }
        (None, [only]) => Ok(only.listener.clone()),
        (None, _) if exists(&by_protocol) => Ok(by_protocol.clone()),
        (None, _) => Err(SettingsError::refused(
            INTER_BROKER,
            format!("must be set to one of {}", names(bound)),
        )),
    }?;
    let actual = protocol(layers, &name)?;
    if is_chosen && actual != by_protocol {
        let reason = format!("brokers meet on {name}; expected {actual} or no value");
        return Err(invalid(layers, INTER_BROKER_PROTOCOL, reason));
    }
    Ok(name)
}

fn names(endpoints: &[Endpoint]) -> String {
    endpoints.iter().map(|endpoint| endpoint.listener.as_str()).collect::<Vec<_>>().join(", ")
}
