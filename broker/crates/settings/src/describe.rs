//! Settings as DescribeConfigs and CreateTopics report them.

use crate::broker::BROKER;
use crate::foreign::{UNSUPPORTED_TOPIC, UnsupportedSetting};
use crate::group::GROUP;
use crate::layers::{Layers, is_live, usable_live};
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::{BrokerSettings, Configs, Kind, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: String,
    pub value: Option<String>,
    pub source: Source,
    pub read_only: bool,
    pub sensitive: bool,
    pub kind: Kind,
    pub help: &'static str,
    /// Every value that competes for the setting, strongest first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: String,
    pub value: Option<String>,
    pub source: Source,
}

impl Synonym {
    pub(crate) fn new(name: &str, value: &str, source: Source) -> Self {
        Self { name: name.to_owned(), value: Some(value.to_owned()), source }
    }
}

impl Described {
    fn new(setting: &Setting, value: Option<String>, mut synonyms: Vec<Synonym>) -> Self {
        let sensitive = setting.rule.kind() == Kind::Password;
        synonyms.iter_mut().filter(|_| sensitive).for_each(|synonym| synonym.value = None);
        Self {
            name: setting.name.to_owned(),
            value: value.filter(|_| !sensitive),
            source: synonyms.first().map_or(Source::Default, |strongest| strongest.source),
            read_only: false,
            sensitive,
            kind: setting.rule.kind(),
            help: setting.help,
            synonyms,
        }
    }

    fn resolved(setting: &Setting, layers: &Layers, overrides: &Configs) -> Self {
        let (value, mut synonyms) = layers.resolve(setting, overrides);
        synonyms.retain(|it| matches!(it.source, Source::Topic | Source::Group));
        synonyms.extend(layers.synonyms(setting.behind));
        Self::new(setting, value, synonyms)
    }

    fn unsupported(&(name, kind, default, behind): &UnsupportedSetting) -> Self {
        Self {
            name: name.to_owned(),
            value: Some(default.to_owned()),
            source: Source::Default,
            read_only: false,
            sensitive: false,
            kind,
            help: "Not supported: any other value is refused.",
            synonyms: behind.iter().map(|it| Synonym::new(it, default, Source::Default)).collect(),
        }
    }

    fn of_broker(setting: &Setting, layers: &Layers) -> Self {
        let name = [setting.name];
        let with_coarser = TOPIC.iter().find_map(|topic| {
            topic.behind.iter().position(|it| *it == setting.name).map(|at| &topic.behind[at..])
        });
        let synonyms = layers.synonyms(with_coarser.unwrap_or(&name));
        let own = Self::new(setting, layers.value(setting.name), synonyms);
        Self { read_only: !is_live(setting), ..own }
    }
}

impl BrokerSettings {
    /// Every broker setting.
    pub fn describe(&self) -> Vec<Described> {
        BROKER.iter().map(|setting| Described::of_broker(setting, &self.layers)).collect()
    }

    /// Every setting that Kafka has for a topic, given these configs of its own.
    pub fn describe_topic(&self, overrides: &Configs) -> Vec<Described> {
        let supported = TOPIC.iter().map(|it| Described::resolved(it, &self.layers, overrides));
        supported.chain(UNSUPPORTED_TOPIC.iter().map(Described::unsupported)).collect()
    }

    /// Every setting of a group that has these configs of its own.
    pub fn describe_group(&self, overrides: &Configs) -> Vec<Described> {
        let own = self.layers.bounded(overrides);
        GROUP.iter().map(|setting| Described::resolved(setting, &self.layers, &own)).collect()
    }
}

/// The broker resource with the empty name: only what has been set for the whole cluster.
pub fn describe_live_defaults(cluster_wide: &Configs) -> Vec<Described> {
    let layers = Layers { cluster_wide: usable_live(cluster_wide), ..Layers::default() };
    let set = BROKER.iter().filter(|setting| layers.cluster_wide.contains_key(setting.name));
    let described = set.map(|setting| {
        let mut described = Described::of_broker(setting, &layers);
        described.synonyms.retain(|it| it.source == Source::DynamicDefaultBroker);
        described
    });
    described.collect()
}
