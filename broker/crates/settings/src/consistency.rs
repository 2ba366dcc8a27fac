//! Settings that only make sense in one order, such as a minimum and its maximum.

use crate::group::GROUP;
use crate::layers::Layers;
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::{BrokerSettings, Configs, SettingsError};

#[derive(Clone, Copy)]
enum Relation {
    Below,
    AtMost,
    AtLeast,
}

use Relation::{AtLeast, AtMost, Below};

type Order<'a> = (&'a str, Relation, &'a str);

const BROKER_ORDERS: &[Order] = &[
    ("broker.heartbeat.interval.ms", Below, "broker.session.timeout.ms"),
    ("replica.fetch.wait.max.ms", AtMost, "replica.lag.time.max.ms"),
    ("replica.fetch.wait.max.ms", AtMost, "replica.socket.timeout.ms"),
    ("group.min.session.timeout.ms", AtMost, "group.max.session.timeout.ms"),
    ("group.consumer.heartbeat.interval.ms", Below, "group.consumer.session.timeout.ms"),
    ("log.cleaner.min.compaction.lag.ms", AtMost, "log.cleaner.max.compaction.lag.ms"),
];

const TOPIC_ORDER: Order = ("min.compaction.lag.ms", AtMost, "max.compaction.lag.ms");
const GROUP_ORDER: Order = ("consumer.heartbeat.interval.ms", Below, "consumer.session.timeout.ms");

/// The broker settings between which a group's setting, and its default, must lie.
fn bounds_of(setting: &Setting) -> [String; 2] {
    let rest = setting.name.trim_start_matches("consumer.");
    ["min", "max"].map(|end| format!("group.consumer.{end}.{rest}"))
}

fn check(
    (key, relation, limit_key): Order,
    text_of: impl Fn(&str) -> Option<String>,
) -> Result<(), SettingsError> {
    let number = |key| text_of(key)?.parse::<i64>().ok();
    let Some((value, limit)) = number(key).zip(number(limit_key)) else { return Ok(()) };
    let relation = match relation {
        Below if value >= limit => "less than",
        AtMost if value > limit => "at most",
        AtLeast if value < limit => "at least",
        _ => return Ok(()),
    };
    let reason = format!("expected {relation} {limit_key}, which is {limit}");
    Err(SettingsError::invalid(key, &value.to_string(), reason))
}

fn check_bounds(
    key: &str,
    setting: &Setting,
    text_of: impl Fn(&str) -> Option<String>,
) -> Result<(), SettingsError> {
    let [min, max] = bounds_of(setting);
    check((key, AtLeast, &min), &text_of).and(check((key, AtMost, &max), &text_of))
}

impl Layers {
    /// A group's own configs, each held within this broker's bounds. Those may have narrowed since
    /// the controller accepted it.
    pub fn bounded(&self, group: &Configs) -> Configs {
        let bounded = GROUP.iter().filter_map(|setting| {
            let value: i64 = group.get(setting.name)?.parse().ok()?;
            let [min, max] = bounds_of(setting).map(|name| self.value(&name)?.parse::<i64>().ok());
            Some((setting.name.to_owned(), value.max(min?).min(max?).to_string()))
        });
        bounded.collect()
    }
}

impl BrokerSettings {
    /// Whether the settings, live ones included, fit together.
    pub fn check(&self) -> Result<(), SettingsError> {
        let text_of = |key: &str| self.layers.value(key);
        if self.group_consumer_assignors.is_empty() {
            let reason = "expected uniform, range or both";
            return Err(SettingsError::invalid("group.consumer.assignors", "", reason));
        }
        BROKER_ORDERS.iter().try_for_each(|&order| check(order, text_of))?;
        GROUP.iter().try_for_each(|setting| {
            setting.behind.iter().try_for_each(|default| check_bounds(default, setting, text_of))
        })
    }

    /// Whether a topic's own configs fit together, and with the defaults that they leave in force.
    pub fn check_topic(&self, own: &Configs) -> Result<(), SettingsError> {
        check(TOPIC_ORDER, |key| self.layers.resolve(Setting::find(TOPIC, key)?, own).0)
    }

    /// The same for a group, whose configs must also lie within the broker's bounds.
    pub fn check_group(&self, own: &Configs) -> Result<(), SettingsError> {
        let text_of = |key: &str| match Setting::find(GROUP, key) {
            Some(setting) => self.layers.resolve(setting, own).0,
            None => self.layers.value(key),
        };
        GROUP.iter().try_for_each(|setting| check_bounds(setting.name, setting, text_of))?;
        check(GROUP_ORDER, text_of)
    }
}
