//! DescribeConfigs and IncrementalAlterConfigs, for topics and brokers.

use std::collections::HashSet;
use std::time::Duration;

use klamm_metadata::{Command, ConfigChange, ConfigEdit, ConfigResource, validate_topic_name};
use klamm_settings::{Described, describe_live_defaults};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
    DescribeConfigsResponse, DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterConfigsResourceResponse, AlterableConfig,
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};
use klamm_wire::{ApiError, BrokerId, ErrorCode};

use super::controller::{self, code_and_message};
use crate::api::{Context, Reply};
use crate::replication::Hosted;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
/// The request has no timeout of its own; this is below clients' default for any request.
const ALTER_TIMEOUT: Duration = Duration::from_secs(25);

fn invalid(cause: impl Into<String>) -> ApiError {
    ApiError::new(ErrorCode::INVALID_REQUEST, cause)
}

fn resource(kind: i8, name: &str) -> Result<ConfigResource, ApiError> {
    match (kind, name) {
        (TOPIC, _) => validate_topic_name(name).map(|()| ConfigResource::Topic(name.to_owned())),
        (BROKER, "") => Ok(ConfigResource::Cluster),
        (BROKER, _) => (name.parse().map(|id| ConfigResource::Broker(BrokerId(id))))
            .map_err(|_| invalid("a broker is named by its node.id, and all brokers by \"\"")),
        _ => Err(invalid(format!("resources of type {kind} have no settings here"))),
    }
}

pub fn describe_configs(
    context: Context,
    request: DescribeConfigsRequest,
    reply: Reply<DescribeConfigsRequest>,
) {
    let hosted = context.hosted();
    // A few bytes ask for every setting of a resource, so repeats must not multiply the answer.
    let mut seen = HashSet::new();
    let distinct =
        request.resources.iter().filter(|r| seen.insert((r.resource_type, &r.resource_name)));
    let results = distinct.map(|asked| {
        let described = describe(&hosted, asked);
        let (error_code, error_message) = code_and_message(&described);
        let keys = asked.configuration_keys.as_deref().unwrap_or_default();
        let configs = (described.into_iter().flatten())
            .filter(|config| keys.is_empty() || keys.contains(&config.name))
            .map(|config| entry(config, &request));
        DescribeConfigsResult {
            error_code,
            error_message,
            resource_type: asked.resource_type,
            resource_name: asked.resource_name.clone(),
            configs: configs.collect(),
        }
    });
    reply.send(&DescribeConfigsResponse { results: results.collect(), ..Default::default() });
}

fn describe(hosted: &Hosted, asked: &DescribeConfigsResource) -> Result<Vec<Described>, ApiError> {
    let settings = &hosted.settings;
    match resource(asked.resource_type, &asked.resource_name)? {
        ConfigResource::Topic(name) => match hosted.image().topic_named(&name) {
            Some(topic) => Ok(settings.describe_topic(&topic.configs)),
            None => Err(ApiError::new(
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                format!("there is no topic {name:?}"),
            )),
        },
        ConfigResource::Cluster => Ok(describe_live_defaults(hosted.image().cluster_configs())),
        ConfigResource::Broker(id) if id == settings.node_id => Ok(settings.describe()),
        ConfigResource::Broker(id) => {
            Err(invalid(format!("this is broker {}; ask broker {id} itself", settings.node_id)))
        }
    }
}

fn entry(config: Described, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let synonyms = config.synonyms.into_iter().filter(|_| request.include_synonyms);
    let synonyms = synonyms.map(|synonym| DescribeConfigsSynonym {
        name: synonym.name,
        value: synonym.value,
        source: synonym.source as i8,
    });
    DescribeConfigsResourceResult {
        name: config.name,
        value: config.value,
        read_only: config.read_only,
        config_source: config.source as i8,
        is_sensitive: config.sensitive,
        synonyms: synonyms.collect(),
        config_type: config.kind as i8,
        documentation: request.include_documentation.then(|| config.help.to_owned()),
    }
}

pub fn alter_configs(
    context: Context,
    request: IncrementalAlterConfigsRequest,
    reply: Reply<IncrementalAlterConfigsRequest>,
) {
    let named: Vec<_> =
        request.resources.iter().map(|r| (r.resource_type, r.resource_name.clone())).collect();
    controller::ask::<_, ()>(
        context.broker,
        request.resources.into_iter().map(change),
        |changes| Command::AlterConfigs { changes, validate_only: request.validate_only },
        ALTER_TIMEOUT,
        move |_, outcomes| {
            let responses = named.into_iter().zip(outcomes).map(|(name, outcome)| {
                let (error_code, error_message) = code_and_message(&outcome);
                let (resource_type, resource_name) = name;
                AlterConfigsResourceResponse {
                    error_code,
                    error_message,
                    resource_type,
                    resource_name,
                }
            });
            let responses = responses.collect();
            reply.send(&IncrementalAlterConfigsResponse { responses, ..Default::default() });
        },
    );
}

fn change(asked: AlterConfigsResource) -> Result<ConfigChange, ApiError> {
    Ok(ConfigChange {
        resource: resource(asked.resource_type, &asked.resource_name)?,
        edits: asked.configs.into_iter().map(edit).collect::<Result<_, _>>()?,
    })
}

fn edit(config: AlterableConfig) -> Result<(String, ConfigEdit), ApiError> {
    let AlterableConfig { name, config_operation, value } = config;
    let edit = match (config_operation, value) {
        (0, Some(value)) => ConfigEdit::Set(value),
        (1, _) => ConfigEdit::Delete,
        (2, Some(items)) => ConfigEdit::Append(items),
        (3, Some(items)) => ConfigEdit::Subtract(items),
        (0 | 2 | 3, None) => return Err(invalid(format!("{name} is null"))),
        (other, _) => return Err(invalid(format!("{name} has the unknown operation {other}"))),
    };
    Ok((name, edit))
}
