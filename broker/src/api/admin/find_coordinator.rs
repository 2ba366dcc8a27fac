//! FindCoordinator.

use klamm_coordinator::groups::partition_for;
use klamm_metadata::access::Operation::Describe;
use klamm_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::{ApiError, ErrorCode};
use tracing::warn;

use crate::api::{Context, Reply};
use crate::clock::WarningLimit;
use crate::security::Resource;

const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;
const SHARE_KEY: i8 = 2;
const FIRST_WITH_MANY_KEYS: i16 = 4;

/// An internal topic, whose leaders are the coordinators.
struct Home {
    topic: &'static str,
    /// The setting that says how many brokers the topic waits for.
    waits_for: &'static str,
}

const GROUPS: Home = Home { topic: OFFSETS_TOPIC, waits_for: "offsets.topic.replication.factor" };
const TRANSACTIONS: Home =
    Home { topic: TRANSACTIONS_TOPIC, waits_for: "transaction.state.log.replication.factor" };

pub fn find_coordinator(
    context: Context,
    request: FindCoordinatorRequest,
    reply: Reply<FindCoordinatorRequest>,
) {
    let (hosted, listener) = (context.hosted(), reply.connection().listener.clone());
    let refuse = |why| Err(ApiError::new(ErrorCode::INVALID_REQUEST, why));
    let find = |key: String| {
        let look_up = |home: &Home, resource: Resource| {
            reply.access.require(Describe, resource)?;
            home.coordinator(hosted.image(), &key, &listener)
        };
        let found = match request.key_type {
            GROUP_KEY => look_up(&GROUPS, Resource::Group(&key)),
            TRANSACTION_KEY => look_up(&TRANSACTIONS, Resource::TransactionalId(&key)),
            SHARE_KEY => refuse("this broker does not support share groups"),
            _ => refuse("the key type is unknown"),
        };
        let found = found.unwrap_or_else(|ApiError { code, message }| Coordinator {
            error_code: code,
            error_message: Some(message),
            port: -1,
            ..Default::default()
        });
        Coordinator { key, ..found }
    };
    let response = if reply.version() >= FIRST_WITH_MANY_KEYS {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        FindCoordinatorResponse { coordinators, ..Default::default() }
    } else {
        let Coordinator { node_id, host, port, error_code, error_message, .. } = find(request.key);
        FindCoordinatorResponse {
            error_code,
            // In these versions Kafka spells out a success.
            error_message: error_message.or_else(|| Some(error_code.to_string())),
            node_id,
            host,
            port,
            ..Default::default()
        }
    };
    reply.send(&response);
}

impl Home {
    fn coordinator(
        &self,
        image: &Image,
        key: &str,
        listener: &str,
    ) -> Result<Coordinator, ApiError> {
        let Self { topic, waits_for } = self;
        let unavailable = |why| ApiError::new(ErrorCode::COORDINATOR_NOT_AVAILABLE, why);
        let partitions = image.topic_named(topic).map_or(&[][..], |it| &it.partitions);
        let index = partition_for(key, partitions.len()).ok_or_else(|| {
            static WAITS: WarningLimit = WarningLimit::new();
            let cause = format!("{topic} waits for {waits_for} brokers");
            if WAITS.allows() {
                warn!(cause, "a client finds no coordinator");
            }
            unavailable(cause)
        })?;
        let leader = partitions[index].leader.and_then(|id| image.broker(id));
        let leader = leader.ok_or_else(|| unavailable(format!("{topic}-{index} has no leader")))?;
        let endpoint = leader.endpoint(listener);
        let endpoint = endpoint.ok_or_else(|| {
            unavailable(format!("broker {} has no listener {listener}", leader.id))
        })?;
        let (host, port) = (endpoint.host.clone(), endpoint.port.into());
        Ok(Coordinator { node_id: leader.id, host, port, ..Default::default() })
    }
}
