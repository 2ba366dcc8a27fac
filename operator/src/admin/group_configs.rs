//! Admin calls about a consumer group's settings.

use std::collections::BTreeMap;

use klamm_settings::{Configs, Source};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{Admin, AdminError, check, only};

const GROUP_RESOURCE: i8 = 32;
const SET: i8 = 0;
const DELETE: i8 = 1;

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

    /// Sets each key to its value, or removes it when it has none.
    pub async fn alter_group(
        &self,
        group: &str,
        edits: &BTreeMap<String, Option<String>>,
    ) -> Result<(), AdminError> {
        let configs = edits.iter().map(|(name, value)| AlterableConfig {
            name: name.clone(),
            config_operation: if value.is_some() { SET } else { DELETE },
            value: value.clone(),
        });
        let resource = AlterConfigsResource {
            resource_type: GROUP_RESOURCE,
            resource_name: group.to_owned(),
            configs: configs.collect(),
        };
        let request =
            IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
        let result = only(self.write(&request).await?.responses)?;
        check(result.error_code, result.error_message)
    }
}
