//! Admin calls about all brokers at once: their live settings, and who leads.

use std::collections::BTreeMap;

use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{Admin, AdminError, BROKER_WRITE_TIMEOUT_MS, check, only};

const BROKER_RESOURCE: i8 = 4;
const SET: i8 = 0;
const DELETE: i8 = 1;
const PREFERRED: i8 = 0;

impl Admin<'_> {
    /// Sets each key to its value for every broker, or removes it when it has none.
    pub async fn alter_cluster(
        &self,
        edits: &BTreeMap<String, Option<String>>,
    ) -> Result<(), AdminError> {
        let configs = edits.iter().map(|(name, value)| AlterableConfig {
            name: name.clone(),
            config_operation: if value.is_some() { SET } else { DELETE },
            value: value.clone(),
        });
        let resource = AlterConfigsResource {
            resource_type: BROKER_RESOURCE,
            resource_name: String::new(),
            configs: configs.collect(),
        };
        let request =
            IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
        let result = only(self.write(&request).await?.responses)?;
        check(result.error_code, result.error_message)
    }

    /// Hands each partition to its first replica, where that is in sync.
    pub async fn elect_preferred_leaders(&self) -> Result<(), AdminError> {
        let request = ElectLeadersRequest {
            election_type: PREFERRED,
            topic_partitions: None,
            timeout_ms: BROKER_WRITE_TIMEOUT_MS,
        };
        check(self.write(&request).await?.error_code, None)
    }
}
