//! The custom resource definitions, generated from the Rust types.

#[cfg(test)]
mod reference;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON,
};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, CustomResource, CustomResourceExt, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::StartError;
use crate::cluster::KafkaCluster;
use crate::group::ConsumerGroup;
use crate::topic::Topic;
use crate::user::User;

/// The head or a chunk of a cluster's metadata, in a format that the brokers define and version.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "klamm.dev", version = "v1", kind = "ClusterMetadata", namespaced)]
#[kube(plural = "clustermetadata")]
#[kube(doc = "Internal: where brokers keep their cluster's metadata. Do not edit or delete.")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct ClusterMetadataSpec {}

fn definitions() -> [CustomResourceDefinition; 5] {
    [
        reporting::<KafkaCluster>(),
        reporting::<Topic>(),
        reporting::<ConsumerGroup>(),
        reporting::<User>(),
        ClusterMetadata::crd(),
    ]
}

/// The definition of `K`, with what all kinds that report a `Ready` condition share.
fn reporting<K: CustomResourceExt>() -> CustomResourceDefinition {
    let column =
        |name: &str, kind: &str, json_path: &str, priority| CustomResourceColumnDefinition {
            name: name.to_owned(),
            type_: kind.to_owned(),
            json_path: json_path.to_owned(),
            priority,
            ..Default::default()
        };
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let mut definition = K::crd();
    for version in &mut definition.spec.versions {
        version.additional_printer_columns.get_or_insert_default().extend([
            column("Ready", "string", &ready("status"), None),
            column("Reason", "string", &ready("reason"), None),
            column("Age", "date", ".metadata.creationTimestamp", None),
            column("Message", "string", &ready("message"), Some(1)),
        ]);
        let root = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut());
        if let Some(status) = root.and_then(|root| root.properties.as_mut()?.get_mut("status")) {
            // `helm --wait` takes a resource with no status at all for ready.
            status.default = Some(JSON(json!({"observedGeneration": 0})));
        }
    }
    definition
}

/// Each definition as YAML, by file name.
pub fn files() -> Result<BTreeMap<String, String>, serde_saphyr::ser::Error> {
    let header = "# Generated from the operator's types by `klamm-operator crds`. Do not edit.";
    let file = |definition: CustomResourceDefinition| {
        let yaml = serde_saphyr::to_string(&definition)?;
        Ok((format!("{}.yaml", definition.spec.names.plural), format!("{header}\n{yaml}")))
    };
    definitions().into_iter().map(file).collect()
}

/// Brings the definitions up to date, which Helm never does after the first install.
pub(crate) async fn install(client: &Client) -> Result<(), StartError> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    // Under any other manager's name, the next `helm install` would meet a conflict.
    let params = PatchParams::apply("helm").force();
    for definition in definitions() {
        let name = definition.name_any();
        let applied = api.patch_metadata(&name, &params, &Patch::Apply(definition)).await;
        applied.map_err(|error| StartError::Definition(name, Box::new(error)))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    #[test]
    fn checked_in_definitions_match_the_types() {
        for directory in ["crds", "charts/klamm/crds"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
            let on_disk: BTreeMap<String, String> = fs::read_dir(path)
                .unwrap()
                .map(Result::unwrap)
                .map(|file| {
                    (
                        file.file_name().into_string().unwrap(),
                        fs::read_to_string(file.path()).unwrap(),
                    )
                })
                .collect();
            assert!(
                on_disk == files().unwrap(),
                "{directory} has drifted: run `cargo run -p klamm-operator -- crds crds charts/klamm/crds`"
            );
        }
    }
}
