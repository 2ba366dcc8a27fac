//! Metadata, which also creates missing topics where `auto.create.topics.enable` allows.

use std::collections::HashSet;
use std::time::Duration;

use klamm_metadata::access::Operation::{Create, Describe};
use klamm_metadata::{
    Command, INTERNAL_TOPICS, Image, NewTopic, Partition, Topic, TopicSummary, validate_topic_name,
};
use klamm_wire::messages::metadata::{
    MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataResponseBroker,
    MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_wire::{ApiError, BrokerId, ErrorCode, TopicId};
use tracing::warn;

use super::cluster::{cluster_operations, controller_id, is_listed, listed_brokers, unlisted};
use crate::api::controller;
use crate::api::{Context, Reply};
use crate::clock::WarningLimit;
use crate::replication::{Hosted, TopicKey};
use crate::security::{Access, Resource};

/// Short, since the answer about every other topic waits too. The client simply asks again.
const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_WITH_OFFLINE_REPLICAS_LISTED: i16 = 1;
const FIRST_WITH_LISTENER_NOT_FOUND: i16 = 6;
const FIRST_WITH_LOOKUP_BY_ID: i16 = 12;

pub fn metadata(context: Context, mut request: MetadataRequest, reply: Reply<MetadataRequest>) {
    // Version 0 cannot say null, so there the empty list means every topic.
    request.topics.take_if(|topics| topics.is_empty() && reply.version() == 0);
    let named = request.topics.as_deref().unwrap_or_default();
    let lacks_name = |it: &MetadataRequestTopic| it.name.is_none() || it.topic_id != TopicId::NONE;
    if reply.version() < FIRST_WITH_LOOKUP_BY_ID && named.iter().any(lacks_name) {
        return reply.send(&refusal(named));
    }
    let hosted = context.hosted();
    let wanted = distinct(named);

    let (access, may_create) = (&reply.access, wants_creation(&hosted, &request));
    let missing = wanted.filter(|&key| may_create && hosted.metadata(key).is_err());
    let creatable: Vec<_> = missing
        .filter_map(|key| if let TopicKey::Name(name) = key { Some(name) } else { None })
        .filter(|&name| !INTERNAL_TOPICS.contains(&name) && validate_topic_name(name).is_ok())
        .filter(|&name| access.may(Describe, Resource::Topic(name)))
        .filter(|&name| {
            access.may(Create, Resource::Cluster) || access.may(Create, Resource::Topic(name))
        })
        .map(|name| Ok(NewTopic { name: name.to_owned(), ..Default::default() }))
        .collect();
    if creatable.is_empty() {
        return answer(&hosted, &request, reply);
    }
    controller::ask::<_, TopicSummary>(
        context.broker,
        creatable.into_iter(),
        |topics| Command::CreateTopics { topics, validate_only: false },
        AUTO_CREATE_TIMEOUT,
        move |broker, outcomes| {
            report_refusal(outcomes.into_iter().filter_map(Result::err));
            answer(&broker.hosted(), &request, reply);
        },
    );
}

fn wants_creation(hosted: &Hosted, request: &MetadataRequest) -> bool {
    request.allow_auto_topic_creation && hosted.settings.auto_create_topics_enable
}

/// As with Kafka, the client only hears that the topic is unknown, and asks again.
fn report_refusal(mut errors: impl Iterator<Item = ApiError>) {
    static REFUSALS: WarningLimit = WarningLimit::new();
    let passing = [ErrorCode::TOPIC_ALREADY_EXISTS, ErrorCode::REQUEST_TIMED_OUT];
    if let Some(error) = errors.find(|error| !passing.contains(&error.code))
        && REFUSALS.allows()
    {
        warn!(%error, "cannot auto-create a topic; see num.partitions and default.replication.factor");
    }
}

/// Versions 10 and 11 have fields for topic ids, which Kafka never served.
fn refusal(topics: &[MetadataRequestTopic]) -> MetadataResponse {
    let topics = topics.iter().map(|topic| MetadataResponseTopic {
        error_code: ErrorCode::INVALID_REQUEST,
        name: Some(topic.name.clone().unwrap_or_default()),
        topic_id: topic.topic_id,
        ..Default::default()
    });
    MetadataResponse { topics: topics.collect(), ..Default::default() }
}

fn distinct(topics: &[MetadataRequestTopic]) -> impl Iterator<Item = TopicKey<'_>> {
    let mut seen = HashSet::new();
    // As in Kafka, a request with any id is about ids alone.
    let has_ids = topics.iter().any(|topic| topic.topic_id != TopicId::NONE);
    let asked = topics.iter().filter(move |topic| !has_ids || topic.topic_id != TopicId::NONE);
    let keys = asked.map(|topic| {
        if topic.topic_id != TopicId::NONE {
            TopicKey::Id(topic.topic_id)
        } else {
            TopicKey::Name(topic.name.as_deref().unwrap_or_default())
        }
    });
    keys.filter(move |&key| seen.insert(key))
}

fn answer(hosted: &Hosted, request: &MetadataRequest, reply: Reply<MetadataRequest>) {
    let (listener, access) = (&*reply.connection().listener, &reply.access);
    let describer = Describer {
        image: hosted.image(),
        listener,
        version: reply.version(),
        access,
        with_operations: request.include_topic_authorized_operations,
        wants_creation: wants_creation(hosted, request),
    };
    let topics = match &request.topics {
        None => (hosted.image().topics())
            .filter(|topic| access.may(Describe, Resource::Topic(&topic.name)))
            .map(|topic| describer.topic(topic))
            .collect(),
        Some(topics) => distinct(topics).map(|key| describer.asked(hosted, key)).collect(),
    };
    let brokers = listed_brokers(hosted.image(), listener, false).map(|(broker, endpoint)| {
        MetadataResponseBroker {
            node_id: broker.id,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            rack: broker.rack.clone(),
        }
    });
    let response = MetadataResponse {
        brokers: brokers.collect(),
        cluster_id: Some(hosted.view.cluster_id.to_string()),
        controller_id: controller_id(hosted, listener),
        topics,
        cluster_authorized_operations: cluster_operations(
            access,
            request.include_cluster_authorized_operations,
        ),
        ..Default::default()
    };
    reply.send(&response);
}

pub(super) fn why_unknown(name: &str) -> ErrorCode {
    validate_topic_name(name).err().map_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, |it| it.code)
}

struct Describer<'a> {
    image: &'a Image,
    listener: &'a str,
    version: i16,
    access: &'a Access,
    with_operations: bool,
    wants_creation: bool,
}

impl Describer<'_> {
    fn asked(&self, hosted: &Hosted, key: TopicKey) -> MetadataResponseTopic {
        let allowed = self.access.check_topic(Describe, hosted, key).map_err(|error| error.code());
        let error_code = match (allowed, hosted.metadata(key), key) {
            (Err(code), ..) => code,
            (_, Ok(topic), _) => return self.topic(topic),
            (_, Err(error), TopicKey::Id(_)) => error.code(),
            (_, Err(_), TopicKey::Name(name)) => match self.wants_creation {
                true => self.access.check_on_cluster_or_topic(Create, name).err().map(|it| it.code),
                false => None,
            }
            .unwrap_or_else(|| why_unknown(name)),
        };
        let failed = MetadataResponseTopic { error_code, ..Default::default() };
        match key {
            TopicKey::Id(topic_id) => MetadataResponseTopic { name: None, topic_id, ..failed },
            TopicKey::Name(name) => {
                let is_told =
                    self.with_operations && error_code != ErrorCode::TOPIC_AUTHORIZATION_FAILED;
                let topic_authorized_operations =
                    self.access.operations(is_told, Resource::Topic(name));
                MetadataResponseTopic {
                    name: Some(name.to_owned()),
                    topic_authorized_operations,
                    ..failed
                }
            }
        }
    }

    fn topic(&self, topic: &Topic) -> MetadataResponseTopic {
        MetadataResponseTopic {
            error_code: ErrorCode::NONE,
            name: Some(topic.name.clone()),
            topic_id: topic.id,
            is_internal: topic.is_internal(),
            partitions: (0..).zip(&topic.partitions).map(|(i, p)| self.partition(i, p)).collect(),
            topic_authorized_operations: (self.access)
                .operations(self.with_operations, Resource::Topic(&topic.name)),
        }
    }

    fn partition(&self, partition_index: i32, partition: &Partition) -> MetadataResponsePartition {
        let leader = partition.leader.filter(|&id| is_listed(self.image, self.listener, id));
        let offline_replicas = unlisted(self.image, self.listener, &partition.replicas);
        let hides_offline = self.version < FIRST_WITH_OFFLINE_REPLICAS_LISTED;
        let shown = |replicas: &[BrokerId]| {
            let is_shown = |id: &BrokerId| !(hides_offline && offline_replicas.contains(id));
            replicas.iter().copied().filter(is_shown).collect()
        };
        let error_code = match (leader, partition.leader) {
            (Some(_), _) if hides_offline && !offline_replicas.is_empty() => {
                ErrorCode::REPLICA_NOT_AVAILABLE
            }
            (Some(_), _) => ErrorCode::NONE,
            (None, Some(_)) if self.version >= FIRST_WITH_LISTENER_NOT_FOUND => {
                ErrorCode::LISTENER_NOT_FOUND
            }
            (None, _) => ErrorCode::LEADER_NOT_AVAILABLE,
        };
        MetadataResponsePartition {
            error_code,
            partition_index,
            leader_id: leader.unwrap_or_default(),
            leader_epoch: partition.leader_epoch,
            replica_nodes: shown(&partition.replicas),
            isr_nodes: shown(&partition.isr),
            offline_replicas,
        }
    }
}
