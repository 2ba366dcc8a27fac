//! Changes the settings of topics, brokers and groups, and keeps up what follows from them.

use std::collections::HashSet;

use klamm_settings::{
    CORDON, Configs, SettingsError, is_list, topic_default, validate_group, validate_live_broker,
    validate_topic,
};
use klamm_wire::{ApiError, BrokerId, ErrorCode, TopicId};

use super::validation::{Repeats, invalid_config};
use super::{Controller, election};
use crate::{ConfigChange, ConfigEdit, ConfigResource, Record, Reply};

/// The most groups with settings of their own. Those outlive the group, so nothing else bounds them.
pub const MAX_CONFIGURED_GROUPS: usize = 10_000;
const MAX_CONFIGURED_GROUP_ID_BYTES: usize = 1000;

/// Elections go by these, so they cannot differ from broker to broker.
const CLUSTER_WIDE_ONLY: [&str; 2] = ["min.insync.replicas", "unclean.leader.election.enable"];

type Outcome = Result<(), ApiError>;

impl Controller {
    pub(super) fn alter_configs(&mut self, changes: &[ConfigChange], validate_only: bool) -> Reply {
        let repeats = Repeats::among(changes.iter().map(|change| &change.resource));
        let outcomes = changes.iter().map(|change| {
            repeats.check(&change.resource, "resource")?;
            match &change.resource {
                ConfigResource::Topic(name) => self.alter_topic(name, change, validate_only),
                ConfigResource::Broker(id) => self.alter_broker(*id, change, validate_only),
                ConfigResource::Cluster => self.alter_cluster(change, validate_only),
                ConfigResource::Group(id) => self.alter_group(id, change, validate_only),
            }
        });
        Reply::Outcomes(outcomes.collect())
    }

    fn alter_topic(&mut self, name: &str, change: &ConfigChange, validate_only: bool) -> Outcome {
        let topic = self.topic_named(name);
        let inherited = |key: &str| topic_default(key).map(str::to_owned);
        let validate = |new: &Configs| validate_topic(new).map_err(invalid_config);
        // As in Kafka, a bad value is reported before a missing topic.
        let none = Configs::new();
        let configs =
            edit(topic.as_ref().map_or(&none, |it| &it.configs), change, inherited, validate)?;
        let topic = topic?;
        self.settings.check_topic(&configs).map_err(invalid_config)?;
        if !validate_only {
            self.configure_topic(topic.id, configs);
        }
        Ok(())
    }

    fn alter_broker(
        &mut self,
        id: BrokerId,
        change: &ConfigChange,
        validate_only: bool,
    ) -> Outcome {
        self.broker_with_id(id)?;
        let configs = self.edit_live(self.image.broker_configs(id), change)?;
        if let Some(key) = CLUSTER_WIDE_ONLY.iter().find(|&&key| configs.contains_key(key)) {
            return Err(invalid_config(format!(
                "{key} cannot differ between brokers: set it for all of them, or for a topic"
            )));
        }
        let settings = self.static_settings.with_live(self.image.cluster_configs(), &configs);
        settings.check().map_err(invalid_live)?;
        if !validate_only && configs != *self.image.broker_configs(id) {
            let was_cordoned = self.image.is_cordoned(id);
            self.emit(Record::BrokerConfigs { id, configs });
            if was_cordoned {
                self.provide_internal_topics();
            }
        }
        Ok(())
    }

    fn alter_cluster(&mut self, change: &ConfigChange, validate_only: bool) -> Outcome {
        let configs = self.edit_live(self.image.cluster_configs(), change)?;
        if configs.contains_key(CORDON) {
            let message = format!("{CORDON} is about one broker: name the broker to set it for");
            return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
        }
        let settings = self.static_settings.with_live(&configs, &Configs::new());
        settings.check().map_err(invalid_live)?;
        if !validate_only && configs != *self.image.cluster_configs() {
            self.settings = settings;
            self.emit(Record::ClusterConfigs(configs));
            self.apply_settings_to_topics();
        }
        Ok(())
    }

    fn edit_live(&self, configs: &Configs, change: &ConfigChange) -> Result<Configs, ApiError> {
        let inherited =
            |key: &str| self.settings.describe().into_iter().find(|it| it.name == key)?.value;
        edit(configs, change, inherited, |new| validate_live_broker(new).map_err(invalid_live))
    }

    fn alter_group(&mut self, group: &str, change: &ConfigChange, validate_only: bool) -> Outcome {
        let old = self.image.group_configs(group);
        let validate = |new: &Configs| validate_group(new).map_err(invalid_config);
        let configs = edit(old, change, |_| None, validate)?;
        self.settings.check_group(&configs).map_err(invalid_config)?;
        if configs == *old {
            return Ok(());
        }
        let is_crowded = self.image.configured_groups().len() >= MAX_CONFIGURED_GROUPS;
        if old.is_empty() && (is_crowded || group.len() > MAX_CONFIGURED_GROUP_ID_BYTES) {
            let message = format!(
                "at most {MAX_CONFIGURED_GROUPS} groups can have settings of their own, and only \
                 with ids of up to {MAX_CONFIGURED_GROUP_ID_BYTES} bytes"
            );
            return Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message));
        }
        if !validate_only {
            self.emit(Record::GroupConfigs { group: group.to_owned(), configs });
        }
        Ok(())
    }

    /// Brings every topic in line with changed cluster-wide or static settings.
    pub(super) fn apply_settings_to_topics(&mut self) {
        let topics: Vec<_> =
            self.image.topics().map(|topic| (topic.id, topic.configs.clone())).collect();
        for (id, configs) in topics {
            self.configure_topic(id, configs);
        }
    }

    fn configure_topic(&mut self, id: TopicId, configs: Configs) {
        let Some(old) = self.image.topic(id).cloned() else { return };
        let min_insync_replicas = self.settings.topic(&configs).min_insync_replicas;
        if configs != old.configs || min_insync_replicas != old.min_insync_replicas {
            self.emit(Record::Topic { id, name: old.name.clone(), configs, min_insync_replicas });
        }
        for (id, partition) in old.partitions_by_id() {
            if partition.min_isr(min_insync_replicas) != old.min_isr(partition) {
                self.revise(id, |partition, _| election::clear_eligible(partition));
            } else if partition.leader.is_none() || partition.moving.is_some() {
                // An unclean election may have been allowed, or a move may need fewer in sync.
                self.revise(id, |_, _| {});
            }
        }
    }
}

/// Kafka gives this code, and not `INVALID_CONFIG`, for a broker's settings.
fn invalid_live(error: SettingsError) -> ApiError {
    ApiError::new(ErrorCode::INVALID_REQUEST, error.to_string())
}

/// `configs` after the change. A list that is not set starts from its `inherited` value.
///
/// Only new values are validated: the others may have been accepted by a newer controller.
fn edit(
    configs: &Configs,
    ConfigChange { edits, replaces_all, .. }: &ConfigChange,
    inherited: impl Fn(&str) -> Option<String>,
    validate: impl Fn(&Configs) -> Result<Configs, ApiError>,
) -> Result<Configs, ApiError> {
    let repeats = Repeats::among(edits.iter().map(|(key, _)| key));
    let mut edited = if *replaces_all { Configs::new() } else { configs.clone() };
    let mut new_values = Configs::new();
    for (key, edit) in edits {
        repeats.check(key, "setting")?;
        if matches!(edit, ConfigEdit::Append(_) | ConfigEdit::Subtract(_)) && !is_list(key) {
            let cause = format!("{key:.100} is not a list, so it can only be set or deleted");
            return Err(invalid_config(cause));
        }
        let list = || configs.get(key).cloned().or_else(|| inherited(key)).unwrap_or_default();
        match edit.applied_to(list) {
            Some(value) => new_values.insert(key.clone(), value),
            None => edited.remove(key),
        };
    }
    edited.extend(validate(&new_values)?);
    Ok(edited)
}

impl ConfigEdit {
    /// The setting's new value, if it has one. `list` gives the present one.
    pub fn applied_to(&self, list: impl FnOnce() -> String) -> Option<String> {
        match self {
            Self::Set(value) => Some(value.clone()),
            Self::Append(added) => Some(join_distinct(items(&list()).chain(items(added)), "")),
            Self::Subtract(removed) => Some(join_distinct(items(&list()), removed)),
            Self::Delete => None,
        }
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn join_distinct<'a>(list: impl Iterator<Item = &'a str>, except: &'a str) -> String {
    let mut seen: HashSet<_> = items(except).collect();
    list.filter(|&item| seen.insert(item)).collect::<Vec<_>>().join(",")
}
