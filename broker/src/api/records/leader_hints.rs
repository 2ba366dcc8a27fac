//! Names a partition's leader beside an error that says it has moved, so that the client can retry
//! there at once instead of backing off and asking for metadata (KIP-951).

use klamm_metadata::Broker;
use klamm_wire::messages::fetch::{self, FetchResponse};
use klamm_wire::messages::produce::{self, ProduceResponse};
use klamm_wire::{BrokerId, ErrorCode, LeaderEpoch, TopicId};

use crate::replication::{Hosted, TopicKey};

/// Fetch has had the leader's id since version 12, but that is of no use without its address.
const FIRST_FETCH_WITH_ENDPOINTS: i16 = 16;

/// Versions that lack the fields are encoded without them.
pub(super) fn add_to_produce(response: &mut ProduceResponse, hosted: &Hosted, listener: &str) {
    let mut hints = Hints { hosted, listener, named: Vec::new() };
    for topic in &mut response.responses {
        let key = key_of(&topic.name, topic.topic_id);
        for answer in &mut topic.partition_responses {
            if let Some((leader_id, leader_epoch)) =
                hints.leader(key, answer.index, answer.error_code)
            {
                answer.current_leader = produce::LeaderIdAndEpoch { leader_id, leader_epoch };
            }
        }
    }
    response.node_endpoints = hints.endpoints(|node_id, host, port, rack| produce::NodeEndpoint {
        node_id,
        host,
        port,
        rack,
    });
}

pub(super) fn add_to_fetch(
    response: &mut FetchResponse,
    version: i16,
    hosted: &Hosted,
    listener: &str,
) {
    if version < FIRST_FETCH_WITH_ENDPOINTS {
        return;
    }
    let mut hints = Hints { hosted, listener, named: Vec::new() };
    for topic in &mut response.responses {
        let key = TopicKey::Id(topic.topic_id);
        for answer in &mut topic.partitions {
            if let Some((leader_id, leader_epoch)) =
                hints.leader(key, answer.partition_index, answer.error_code)
            {
                answer.current_leader = fetch::LeaderIdAndEpoch { leader_id, leader_epoch };
            }
        }
    }
    response.node_endpoints = hints.endpoints(|node_id, host, port, rack| fetch::NodeEndpoint {
        node_id,
        host,
        port,
        rack,
    });
}

fn key_of(name: &str, id: TopicId) -> TopicKey<'_> {
    if id == TopicId::NONE { TopicKey::Name(name) } else { TopicKey::Id(id) }
}

struct Hints<'a> {
    hosted: &'a Hosted,
    listener: &'a str,
    named: Vec<&'a Broker>,
}

impl Hints<'_> {
    fn leader(
        &mut self,
        topic: TopicKey,
        index: i32,
        error: ErrorCode,
    ) -> Option<(BrokerId, LeaderEpoch)> {
        if !matches!(error, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH) {
            return None;
        }
        let partition = self.hosted.metadata(topic).ok()?.partition(index)?;
        let Some(leader) = partition.leader else {
            return Some((BrokerId::NONE, partition.leader_epoch));
        };
        let leader = self.hosted.image().broker(leader)?;
        leader.endpoint(self.listener)?;
        if self.named.iter().all(|named| named.id != leader.id) {
            self.named.push(leader);
        }
        Some((leader.id, partition.leader_epoch))
    }

    /// Each message declares an endpoint type of its own.
    fn endpoints<T>(&self, build: impl Fn(BrokerId, String, i32, Option<String>) -> T) -> Vec<T> {
        let describe = |broker: &&Broker| {
            let endpoint = broker.endpoint(self.listener)?;
            Some(build(broker.id, endpoint.host.clone(), endpoint.port.into(), broker.rack.clone()))
        };
        self.named.iter().filter_map(describe).collect()
    }
}
