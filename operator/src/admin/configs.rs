//! Admin calls about settings, other than those that a topic is read with.

use std::collections::BTreeMap;

use klamm_settings::{Configs, Source};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{Admin, AdminError, check, only};

pub(super) const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;
const GROUP_RESOURCE: i8 = 32;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// Each key's new value, or none to remove it.
type Edits = BTreeMap<String, Option<String>>;

impl Admin<'_> {
    /// The settings made on the group itself, which need not exist.
    pub async fn group_overrides(&self, group: &str) -> Result<Configs, AdminError> {
        let resource = DescribeConfigsResource {
            resource_type: GROUP_RESOURCE,
            resource_name: group.to_owned(),
            configuration_keys: None,
        };
        let request = DescribeConfigsRequest { resources: vec![resource], ..Default::default() };
        let result = only(self.read(self.contact, &request).await?.results)?;
        check(result.error_code, result.error_message)?;
        let own = result.configs.into_iter().filter(|it| it.config_source == Source::Group as i8);
        Ok(own.map(|config| (config.name, config.value.unwrap_or_default())).collect())
    }

    pub async fn alter_cluster(&self, edits: &Edits) -> Result<(), AdminError> {
        self.alter(BROKER_RESOURCE, "", edits).await
    }

    pub async fn alter_topic(&self, name: &str, edits: &Edits) -> Result<(), AdminError> {
        self.alter(TOPIC_RESOURCE, name, edits).await
    }

    pub async fn alter_group(&self, group: &str, edits: &Edits) -> Result<(), AdminError> {
        self.alter(GROUP_RESOURCE, group, edits).await
    }

    async fn alter(&self, resource_type: i8, name: &str, edits: &Edits) -> Result<(), AdminError> {
        let configs = edits.iter().map(|(name, value)| AlterableConfig {
            name: name.clone(),
            config_operation: if value.is_some() { SET } else { DELETE },
            value: value.clone(),
        });
        let (resource_name, configs) = (name.to_owned(), configs.collect());
        let resources = vec![AlterConfigsResource { resource_type, resource_name, configs }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        let result = only(self.write(&request).await?.responses)?;
        check(result.error_code, result.error_message)
    }
}
