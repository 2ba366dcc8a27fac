//! Which value wins: a topic's or group's own, then this broker's live one, the cluster's, the
//! file's, the default.

use std::fmt;

use crate::broker::BROKER;
use crate::group::GROUP;
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::value::to_millis;
use crate::{BrokerSettings, Configs, GroupSettings, Synonym, TopicSettings};

/// Where a value comes from, numbered as DescribeConfigs numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicDefaultBroker = 3,
    StaticBroker = 4,
    Default = 5,
    BrokerLogger = 6,
    Group = 8,
}

/// A broker's settings as canonical text.
#[derive(Clone, Default)]
pub(crate) struct Layers {
    pub this_broker: Configs,
    pub cluster_wide: Configs,
    /// From the file and the command line.
    pub given: Configs,
    /// Worked out from other settings at start, in place of what was given.
    pub derived: Configs,
}

/// Without the values, some of which are secrets.
impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.given.keys()).finish()
    }
}

impl Layers {
    /// Every value that the named broker settings have, strongest first.
    pub fn candidates(&self, names: &[&str]) -> Vec<Synonym> {
        let mut found = Vec::new();
        for &name in names {
            let default = Setting::find(BROKER, name).and_then(|setting| setting.default);
            let values = [
                (Source::DynamicBroker, self.this_broker.get(name).map(String::as_str)),
                (Source::DynamicDefaultBroker, self.cluster_wide.get(name).map(String::as_str)),
                (Source::StaticBroker, self.given.get(name).map(String::as_str)),
                (Source::Default, default),
            ];
            found.extend(
                values
                    .into_iter()
                    .filter_map(|(source, value)| Some(Synonym::new(name, value?, source))),
            );
        }
        found
    }

    /// The candidates as Kafka describes them: none unless the first of `names` has a value, so a
    /// value that comes from a coarser unit passes for the default.
    pub fn synonyms(&self, names: &[&str]) -> Vec<Synonym> {
        let found = self.candidates(names);
        let is_set = found.first().is_some_and(|strongest| strongest.name == names[0]);
        if is_set { found } else { Vec::new() }
    }

    pub fn value(&self, name: &str) -> Option<String> {
        (self.this_broker.get(name).or(self.derived.get(name)))
            .cloned()
            .or_else(|| self.candidates(&[name]).into_iter().next()?.value)
    }

    /// The value of a topic's or group's setting, and every value that competed for it.
    pub fn resolve(
        &self,
        setting: &Setting,
        overrides: &Configs,
    ) -> (Option<String>, Vec<Synonym>) {
        let own = overrides.get(setting.name).and_then(|text| setting.rule.normalise(text));
        let own = own.map(|value| {
            let is_of_group = Setting::find(GROUP, setting.name).is_some();
            Synonym::new(
                setting.name,
                &value,
                if is_of_group { Source::Group } else { Source::Topic },
            )
        });
        let candidates: Vec<_> = own.into_iter().chain(self.candidates(setting.behind)).collect();
        let strongest = candidates.first().and_then(|Synonym { name, value, .. }| {
            let text = value.as_ref()?;
            Some(
                text.parse()
                    .map_or_else(|_| text.clone(), |amount| to_millis(name, amount).to_string()),
            )
        });
        (strongest.or_else(|| setting.default.map(str::to_owned)), candidates)
    }
}

/// Of broker settings that differ only in unit, just the finest changes live, as in Kafka.
pub(crate) fn is_live(setting: &Setting) -> bool {
    setting.live || TOPIC.iter().any(|it| it.behind.first() == Some(&setting.name))
}

/// Stored configs may have been accepted by a newer broker, so what this one cannot use is passed over.
pub(crate) fn usable_live(configs: &Configs) -> Configs {
    let usable = configs.iter().filter_map(|(name, text)| {
        let setting = Setting::find(BROKER, name).filter(|setting| is_live(setting))?;
        Some((name.clone(), setting.rule.normalise(text)?))
    });
    usable.collect()
}

impl BrokerSettings {
    pub(crate) fn from_layers(layers: &Layers) -> Self {
        Self::read(|name| layers.value(name), layers.clone())
    }

    /// The settings that the broker started with, under these dynamic configs.
    pub fn with_live(&self, cluster_wide: &Configs, this_broker: &Configs) -> BrokerSettings {
        Self::from_layers(&Layers {
            this_broker: usable_live(this_broker),
            cluster_wide: usable_live(cluster_wide),
            ..self.layers.clone()
        })
    }

    /// The settings of a topic that has these configs of its own.
    pub fn topic(&self, overrides: &Configs) -> TopicSettings {
        let text_of = |name: &str| self.layers.resolve(Setting::find(TOPIC, name)?, overrides).0;
        TopicSettings::read(text_of, self.producer_id_expiration)
    }

    /// The settings of a consumer group that has these configs of its own.
    pub fn group(&self, overrides: &Configs) -> GroupSettings {
        let own = self.layers.bounded(overrides);
        GroupSettings::read(|name| self.layers.resolve(Setting::find(GROUP, name)?, &own).0)
    }
}
