//! ApiVersions.

use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::{Api, ApiKey, ErrorCode, Request as _, RequestHeader};

use super::features;
use crate::api::{Context, Reply, served};
use crate::broker::Broker;
use crate::network::Request;

const FIRST_WITH_CLIENT_SOFTWARE: i16 = 3;

pub fn api_versions(
    context: Context,
    request: ApiVersionsRequest,
    reply: Reply<ApiVersionsRequest>,
) {
    let error_code = check(&context, &request, reply.version());
    let mut response = ApiVersionsResponse { error_code, ..Default::default() };
    if error_code.is_ok() {
        response.api_keys = served().map(advertised).collect();
        let as_of = context.broker.replicas.hosted().map(|hosted| hosted.view.sequence);
        features::advertise(&mut response, as_of);
    }
    reply.send(&response);
}

fn check(context: &Context, request: &ApiVersionsRequest, version: i16) -> ErrorCode {
    let software = [&request.client_software_name, &request.client_software_version];
    if version >= FIRST_WITH_CLIENT_SOFTWARE && !software.iter().all(|text| is_software_label(text))
    {
        return ErrorCode::INVALID_REQUEST;
    }
    // A client that reconnects may name the broker it expects at this address (KIP-1242).
    match (&request.cluster_id, request.node_id.known()) {
        (None, None) => ErrorCode::NONE,
        (Some(cluster), Some(node)) => {
            let ours = context.broker.replicas.volume.cluster_id();
            let is_us = node == context.broker.settings.node_id
                && ours.is_none_or(|ours| ours.to_string() == *cluster);
            if is_us { ErrorCode::NONE } else { ErrorCode::REBOOTSTRAP_REQUIRED }
        }
        _ => ErrorCode::INVALID_REQUEST,
    }
}

fn is_software_label(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || c == '.' || c == '-')
}

fn advertised(api: &Api) -> ApiVersion {
    // Old librdkafka stops compressing unless Produce v0 is listed, though it never sends it.
    let min_version = if api.key == ApiKey::PRODUCE { 0 } else { *api.versions.start() };
    ApiVersion { api_key: api.key, min_version, max_version: *api.versions.end() }
}

/// Clients open with their own newest ApiVersions, so that one request must be answered at any
/// version.
pub fn is_too_new(header: &RequestHeader) -> bool {
    header.api_key == ApiKey::API_VERSIONS
        && !ApiVersionsRequest::VERSIONS.contains(&header.api_version)
}

pub fn refuse_version(broker: &Broker, Request { header, responder, .. }: Request) {
    let header = RequestHeader { api_version: 0, ..header };
    Reply::<ApiVersionsRequest>::new(broker, header, responder).send(&ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![advertised(&Api::of::<ApiVersionsRequest>())],
        ..Default::default()
    });
}
