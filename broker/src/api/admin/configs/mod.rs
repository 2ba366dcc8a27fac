//! The settings of topics, brokers and groups, and ListConfigResources.

mod alter;
mod describe;
mod listeners;
mod loggers;

use klamm_metadata::access::Operation::DescribeConfigs;
use klamm_metadata::{ConfigResource, validate_topic_name};
use klamm_wire::messages::list_config_resources::{
    self as listed, ListConfigResourcesRequest, ListConfigResourcesResponse,
};
use klamm_wire::{ApiError, BrokerId, ErrorCode};

pub use self::alter::{alter_incrementally, replace};
pub use self::describe::describe_configs;
use super::cluster::listed_brokers;
use crate::api::{Context, Reply};
use crate::security::Resource;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const BROKER_LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;
const RESOURCE_TYPES: [i8; 5] = [GROUP, CLIENT_METRICS, BROKER_LOGGER, BROKER, TOPIC];

fn invalid(cause: impl Into<String>) -> ApiError {
    ApiError::new(ErrorCode::INVALID_REQUEST, cause)
}

/// A broker's own settings are the business of that broker, `me`, as in Kafka.
fn require_me(name: &str, me: BrokerId) -> Result<(), ApiError> {
    match name.parse().map(BrokerId) {
        Ok(id) if id == me => Ok(()),
        Ok(id) => Err(invalid(format!("this is broker {me}; ask broker {id} itself"))),
        Err(_) => Err(invalid("a broker is named by its node.id")),
    }
}

/// What an ACL must name for a client to reach these settings.
fn guard(kind: i8, name: &str) -> Resource<'_> {
    match kind {
        TOPIC => Resource::Topic(name),
        GROUP => Resource::Group(name),
        _ => Resource::Cluster,
    }
}

fn resource(kind: i8, name: &str, me: BrokerId) -> Result<ConfigResource, ApiError> {
    match (kind, name) {
        (TOPIC, _) => validate_topic_name(name).map(|()| ConfigResource::Topic(name.to_owned())),
        (BROKER, "") => Ok(ConfigResource::Cluster),
        (BROKER, _) => require_me(name, me).map(|()| ConfigResource::Broker(me)),
        (GROUP, "") => Err(invalid("name a group: the defaults for groups are broker settings")),
        (GROUP, _) => Ok(ConfigResource::Group(name.to_owned())),
        (BROKER_LOGGER, _) => Err(invalid("log levels change through IncrementalAlterConfigs")),
        (CLIENT_METRICS, _) => Err(invalid("Klamm collects no metrics from clients")),
        _ => Err(invalid(format!("resources of type {kind} have no settings"))),
    }
}

pub fn list_resources(
    context: Context,
    request: ListConfigResourcesRequest,
    reply: Reply<ListConfigResourcesRequest>,
) {
    if let Err(error_code) = reply.access.check(DescribeConfigs, Resource::Cluster) {
        return reply.send(&ListConfigResourcesResponse { error_code, ..Default::default() });
    }
    let asked = match &request.resource_types[..] {
        [] if reply.version() == 0 => &[CLIENT_METRICS],
        [] => &RESOURCE_TYPES[..],
        types => types,
    };
    if !asked.iter().all(|kind| RESOURCE_TYPES.contains(kind)) {
        let error_code = ErrorCode::UNSUPPORTED_VERSION;
        return reply.send(&ListConfigResourcesResponse { error_code, ..Default::default() });
    }
    let hosted = context.hosted();
    let image = hosted.image();
    let mut config_resources = Vec::new();
    for resource_type in RESOURCE_TYPES.into_iter().filter(|kind| asked.contains(kind)) {
        let names = match resource_type {
            GROUP => image.configured_groups().map(str::to_owned).collect(),
            BROKER | BROKER_LOGGER => (listed_brokers(image, &reply.connection().listener, true))
                .map(|(broker, _)| broker.id.to_string())
                .collect(),
            TOPIC => image.topics().map(|topic| topic.name.clone()).collect(),
            _ => Vec::new(),
        };
        let resource = |resource_name| listed::ConfigResource { resource_name, resource_type };
        config_resources.extend(names.into_iter().map(resource));
    }
    reply.send(&ListConfigResourcesResponse { config_resources, ..Default::default() });
}
