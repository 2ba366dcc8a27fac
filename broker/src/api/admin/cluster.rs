//! DescribeCluster, and the brokers as the clients of one listener see them.

use klamm_metadata::access::Operation::Describe;
use klamm_metadata::{Broker, Image};
use klamm_settings::Endpoint;
use klamm_wire::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};
use klamm_wire::{BrokerId, ErrorCode};

use crate::api::{Context, Reply};
use crate::replication::Hosted;
use crate::security::{Access, Resource};

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub fn describe_cluster(
    context: Context,
    request: DescribeClusterRequest,
    reply: Reply<DescribeClusterRequest>,
) {
    if request.endpoint_type != BROKER_ENDPOINTS {
        return reply.send(&DescribeClusterResponse {
            error_code: match request.endpoint_type {
                CONTROLLER_ENDPOINTS => ErrorCode::MISMATCHED_ENDPOINT_TYPE,
                _ => ErrorCode::UNSUPPORTED_ENDPOINT_TYPE,
            },
            error_message: Some("this is a broker's endpoint, and there is no other kind".into()),
            ..Default::default()
        });
    }
    let hosted = context.hosted();
    let listener = &*reply.connection().listener;
    let brokers = listed_brokers(hosted.image(), listener, request.include_fenced_brokers);
    let brokers = brokers.map(|(broker, endpoint)| DescribeClusterBroker {
        broker_id: broker.id,
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        rack: broker.rack.clone(),
        is_fenced: broker.is_fenced(),
    });
    let response = DescribeClusterResponse {
        cluster_id: hosted.view.cluster_id.to_string(),
        controller_id: controller_id(&hosted, listener),
        brokers: brokers.collect(),
        cluster_authorized_operations: cluster_operations(
            &reply.access,
            request.include_cluster_authorized_operations,
        ),
        ..Default::default()
    };
    reply.send(&response);
}

/// A client that may not describe the cluster is not told its other rights to it.
pub(super) fn cluster_operations(access: &Access, asked: bool) -> i32 {
    let is_hidden = asked && !access.may(Describe, Resource::Cluster);
    if is_hidden { 0 } else { access.operations(asked, Resource::Cluster) }
}

pub(super) fn listed_brokers<'a>(
    image: &'a Image,
    listener: &'a str,
    include_fenced: bool,
) -> impl Iterator<Item = (&'a Broker, &'a Endpoint)> {
    let brokers = image.brokers().filter(move |broker| include_fenced || !broker.is_fenced());
    brokers.filter_map(move |broker| Some((broker, broker.endpoint(listener)?)))
}

/// Whether the clients of `listener` are told of the broker.
pub(super) fn is_listed(image: &Image, listener: &str, id: BrokerId) -> bool {
    image.broker(id).is_some_and(|it| !it.is_fenced() && it.endpoint(listener).is_some())
}

/// The replicas that count as offline to those clients.
pub(super) fn unlisted(image: &Image, listener: &str, replicas: &[BrokerId]) -> Vec<BrokerId> {
    replicas.iter().copied().filter(|&id| !is_listed(image, listener, id)).collect()
}

/// Where clients should send admin requests: the controller, or failing that any listed broker,
/// which passes them on.
pub(super) fn controller_id(hosted: &Hosted, listener: &str) -> BrokerId {
    let listed = listed_brokers(hosted.image(), listener, false).map(|(broker, _)| broker.id);
    listed.max_by_key(|&id| Some(id) == hosted.view.controller).unwrap_or_default()
}
