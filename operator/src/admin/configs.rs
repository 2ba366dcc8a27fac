//! Admin calls about settings.

use std::collections::BTreeMap;

use klamm_settings::{CORDON, Configs, Source};
use klamm_wire::BrokerId;
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{Admin, AdminError, WRITE_TIMEOUT, check, only};
use crate::status::listed;

const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;
const GROUP_RESOURCE: i8 = 32;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// Each key's new value, or none to remove it.
pub type Edits = BTreeMap<String, Option<String>>;

/// For a message.
pub fn describe_edits(edits: &Edits) -> String {
    listed(edits.iter().map(|edit| match edit {
        (key, Some(value)) => format!("set {key}={value}"),
        (key, None) => format!("remove {key}"),
    }))
}

impl Admin<'_> {
    /// The settings made on the topic itself, without those that it gets from the brokers.
    pub async fn topic_overrides(&self, name: &str) -> Result<Configs, AdminError> {
        self.overrides(TOPIC_RESOURCE, name, Source::Topic).await
    }

    /// The settings made on the group itself, which need not exist.
    pub async fn group_overrides(&self, group: &str) -> Result<Configs, AdminError> {
        self.overrides(GROUP_RESOURCE, group, Source::Group).await
    }

    async fn overrides(
        &self,
        resource_type: i8,
        name: &str,
        source: Source,
    ) -> Result<Configs, AdminError> {
        let resource = DescribeConfigsResource {
            resource_type,
            resource_name: name.to_owned(),
            configuration_keys: None,
        };
        let request = DescribeConfigsRequest { resources: vec![resource], ..Default::default() };
        let result = only(self.read(self.contact, &request).await?.results)?;
        check(result.error_code, result.error_message)?;
        let own = result.configs.into_iter().filter(|it| it.config_source == source as i8);
        Ok(own.map(|config| (config.name, config.value.unwrap_or_default())).collect())
    }

    pub async fn alter_cluster(&self, edits: &Edits) -> Result<(), AdminError> {
        self.alter(self.contact, BROKER_RESOURCE, "", edits).await
    }

    pub async fn alter_topic(&self, name: &str, edits: &Edits) -> Result<(), AdminError> {
        self.alter(self.contact, TOPIC_RESOURCE, name, edits).await
    }

    pub async fn alter_group(&self, group: &str, edits: &Edits) -> Result<(), AdminError> {
        self.alter(self.contact, GROUP_RESOURCE, group, edits).await
    }

    /// Keeps new replicas off a running broker, or lets them on again.
    pub async fn set_cordon(&self, broker: BrokerId, cordoned: bool) -> Result<(), AdminError> {
        let edits = Edits::from([(CORDON.to_owned(), cordoned.then(|| "*".to_owned()))]);
        // A broker's own settings change only through that broker.
        self.alter(broker, BROKER_RESOURCE, &broker.to_string(), &edits).await
    }

    async fn alter(
        &self,
        through: BrokerId,
        resource_type: i8,
        name: &str,
        edits: &Edits,
    ) -> Result<(), AdminError> {
        let configs = edits.iter().map(|(name, value)| AlterableConfig {
            name: name.clone(),
            config_operation: if value.is_some() { SET } else { DELETE },
            value: value.clone(),
        });
        let (resource_name, configs) = (name.to_owned(), configs.collect());
        let resources = vec![AlterConfigsResource { resource_type, resource_name, configs }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        let response =
            self.connections.call(self.pod(through)?, None, &request, WRITE_TIMEOUT).await?;
        let result = only(response.responses)?;
        check(result.error_code, result.error_message)
    }
}
