//! DescribeConfigs.

use std::collections::HashSet;

use klamm_metadata::access::Operation::DescribeConfigs;
use klamm_metadata::{ConfigResource, MAX_CONFIGURED_GROUPS};
use klamm_settings::{Described, describe_live_defaults};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
    DescribeConfigsResponse, DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_wire::{ApiError, ErrorCode};

use super::{BROKER_LOGGER, GROUP, guard, invalid, loggers, require_me, resource};
use crate::api::controller::code_and_message;
use crate::api::{Context, Reply};
use crate::replication::Hosted;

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
    // Nor may made-up groups, which have settings too.
    let mut groups = 0;
    let results = distinct.map(|asked| {
        groups += usize::from(asked.resource_type == GROUP);
        let allowed =
            reply.access.require(DescribeConfigs, guard(asked.resource_type, &asked.resource_name));
        let described = if let Err(denial) = allowed {
            Err(denial)
        } else if asked.resource_type == GROUP && groups > MAX_CONFIGURED_GROUPS {
            Err(invalid(format!("one request describes at most {MAX_CONFIGURED_GROUPS} groups")))
        } else if asked.resource_type == BROKER_LOGGER {
            require_me(&asked.resource_name, hosted.settings.node_id)
                .map(|()| loggers::describe().collect::<Vec<_>>())
        } else {
            describe(&hosted, asked)
                .map(|configs| configs.into_iter().map(|it| entry(it, &request)).collect())
        };
        let (error_code, error_message) = code_and_message(&described);
        let keys = asked.configuration_keys.as_deref().unwrap_or_default();
        let configs = (described.into_iter().flatten())
            .filter(|config| keys.is_empty() || keys.contains(&config.name));
        DescribeConfigsResult {
            error_code,
            error_message,
            resource_type: asked.resource_type,
            resource_name: asked.resource_name.clone(),
            configs: configs.collect(),
        }
    });
    let response = DescribeConfigsResponse { results: results.collect(), ..Default::default() };
    reply.send(&response);
}

fn describe(hosted: &Hosted, asked: &DescribeConfigsResource) -> Result<Vec<Described>, ApiError> {
    let settings = &hosted.settings;
    match resource(asked.resource_type, &asked.resource_name, settings.node_id)? {
        ConfigResource::Topic(name) => match hosted.image().topic_named(&name) {
            Some(topic) => Ok(settings.describe_topic(&topic.configs)),
            None => Err(ApiError::new(
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                format!("there is no topic {name:?}"),
            )),
        },
        ConfigResource::Group(id) => Ok(settings.describe_group(hosted.image().group_configs(&id))),
        ConfigResource::Cluster => Ok(describe_live_defaults(hosted.image().cluster_configs())),
        ConfigResource::Broker(_) => Ok(settings.describe()),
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
