//! CreateTopics, DeleteTopics and CreatePartitions, translated to and from controller commands.

use klamm_metadata::access::Operation::{Alter, Create, Delete, Describe, DescribeConfigs};
use klamm_metadata::{Command, Image, NewPartitions, NewTopic, TopicRef, TopicSummary};
use klamm_settings::{BrokerSettings, Configs};
use klamm_wire::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreatePartitionsTopicResult,
};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreatableTopicConfigs, CreatableTopicResult,
    CreateTopicsRequest, CreateTopicsResponse,
};
use klamm_wire::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicState, DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_wire::{ApiError, ErrorCode, TopicId};

use crate::api::controller::{self, code_and_message};
use crate::api::{Context, Reply};
use crate::security::{Access, Resource};

pub fn create_topics(
    context: Context,
    request: CreateTopicsRequest,
    reply: Reply<CreateTopicsRequest>,
) {
    let asked: Vec<_> =
        request.topics.iter().map(|topic| (topic.name.clone(), topic.configs.clone())).collect();
    let access = reply.access.clone();
    controller::ask(
        context.broker,
        request.topics.into_iter().map(|topic| {
            access.check_on_cluster_or_topic(Create, &topic.name)?;
            new_topic(topic)
        }),
        |topics| Command::CreateTopics { topics, validate_only: request.validate_only },
        controller::timeout(request.timeout_ms),
        move |broker, outcomes| {
            let settings = &broker.hosted().settings;
            let results = asked.into_iter().zip(outcomes);
            let topics = results
                .map(|(asked, outcome)| created(asked, outcome, settings, &reply.access))
                .collect();
            reply.send(&CreateTopicsResponse { topics, ..Default::default() });
        },
    );
}

fn new_topic(mut topic: CreatableTopic) -> Result<NewTopic, ApiError> {
    topic.assignments.sort_by_key(|assignment| assignment.partition_index);
    if !(0..).zip(&topic.assignments).all(|(index, given)| given.partition_index == index) {
        let cause = "the assigned partitions must be numbered from 0, each once, without gaps";
        return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, cause));
    }
    let configs = topic.configs.into_iter().map(|config| match config.value {
        Some(value) => Ok((config.name, value)),
        None => {
            Err(ApiError::new(ErrorCode::INVALID_CONFIG, format!("{:.100} is null", config.name)))
        }
    });
    Ok(NewTopic {
        name: topic.name,
        partitions: Some(topic.num_partitions).filter(|&count| count != -1),
        replication_factor: Some(topic.replication_factor).filter(|&factor| factor != -1),
        assignments: topic.assignments.into_iter().map(|given| given.broker_ids).collect(),
        configs: configs.collect::<Result<Configs, _>>()?,
    })
}

fn created(
    (name, given): (String, Vec<CreatableTopicConfig>),
    outcome: Result<TopicSummary, ApiError>,
    settings: &BrokerSettings,
    access: &Access,
) -> CreatableTopicResult {
    let (error_code, error_message) = code_and_message(&outcome);
    let result = CreatableTopicResult { name, error_code, error_message, ..Default::default() };
    let Ok(topic) = outcome else {
        return CreatableTopicResult { configs: Some(Vec::new()), ..result };
    };
    if !access.may(DescribeConfigs, Resource::Topic(&result.name)) {
        return CreatableTopicResult {
            topic_id: topic.id,
            topic_config_error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            configs: Some(Vec::new()),
            ..result
        };
    }
    let configs = settings.describe_topic(&topic.configs).into_iter();
    // As in Kafka, this response alone has the values as they were spelled.
    let as_given = |name: &str| given.iter().rfind(|it| it.name == name)?.value.clone();
    let configs = configs.map(|config| CreatableTopicConfigs {
        value: as_given(&config.name).or(config.value),
        name: config.name,
        read_only: config.read_only,
        config_source: config.source as i8,
        is_sensitive: config.sensitive,
    });
    CreatableTopicResult {
        topic_id: topic.id,
        num_partitions: topic.partitions,
        replication_factor: topic.replication_factor,
        configs: Some(configs.collect()),
        ..result
    }
}

pub fn delete_topics(
    context: Context,
    request: DeleteTopicsRequest,
    reply: Reply<DeleteTopicsRequest>,
) {
    let by_name = |name| DeleteTopicState { name: Some(name), topic_id: TopicId::NONE };
    let mut asked = request.topics;
    asked.extend(request.topic_names.into_iter().map(by_name));
    let hosted = context.hosted();
    let topics = asked.iter_mut().map(|asked| deletable(asked, hosted.image(), &reply.access));
    let topics: Vec<_> = topics.collect();
    controller::ask::<_, TopicSummary>(
        context.broker,
        topics.into_iter(),
        |topics| Command::DeleteTopics { topics },
        controller::timeout(request.timeout_ms),
        move |_, outcomes| {
            let responses = asked.into_iter().zip(outcomes).map(|(asked, outcome)| {
                let (error_code, error_message) = code_and_message(&outcome);
                let (name, topic_id) = outcome
                    .map_or((asked.name, asked.topic_id), |topic| (Some(topic.name), topic.id));
                DeletableTopicResult { name, topic_id, error_code, error_message }
            });
            let responses = responses.collect();
            reply.send(&DeleteTopicsResponse { responses, ..Default::default() });
        },
    );
}

/// A client that may describe the topic learns its name, or that it does not exist, even so.
fn deletable(
    asked: &mut DeleteTopicState,
    image: &Image,
    access: &Access,
) -> Result<TopicRef, ApiError> {
    let topic = topic_ref(asked.clone())?;
    if access.may(Delete, Resource::Cluster) {
        return Ok(topic);
    }
    let unknown = |code| ApiError::new(code, "the topic does not exist");
    let name = match &topic {
        TopicRef::Name(name) => name,
        TopicRef::Id(id) => {
            &image.topic(*id).ok_or_else(|| unknown(ErrorCode::UNKNOWN_TOPIC_ID))?.name
        }
    };
    let is_shown = access.may(Describe, Resource::Topic(name));
    let is_allowed = access.check(Delete, Resource::Topic(name)).is_ok();
    if is_allowed && (is_shown || asked.name.is_none()) {
        return Ok(topic);
    }
    if is_shown && image.topic_named(name).is_none() {
        return Err(unknown(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    }
    asked.name = asked.name.take().or(is_shown.then(|| name.clone()));
    Err(ApiError::new(
        ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        "the ACLs do not allow deleting the topic",
    ))
}

fn topic_ref(topic: DeleteTopicState) -> Result<TopicRef, ApiError> {
    match (topic.name, topic.topic_id) {
        (Some(name), TopicId::NONE) => Ok(TopicRef::Name(name)),
        (None, id) if id != TopicId::NONE => Ok(TopicRef::Id(id)),
        _ => Err(ApiError::new(ErrorCode::INVALID_REQUEST, "give either a topic's name or its id")),
    }
}

pub fn create_partitions(
    context: Context,
    request: CreatePartitionsRequest,
    reply: Reply<CreatePartitionsRequest>,
) {
    let names: Vec<_> = request.topics.iter().map(|topic| topic.name.clone()).collect();
    let access = reply.access.clone();
    let topics = request.topics.into_iter().map(|topic| {
        access.require(Alter, Resource::Topic(&topic.name))?;
        let assignments = (topic.assignments)
            .map(|given| given.into_iter().map(|assignment| assignment.broker_ids).collect());
        Ok(NewPartitions { name: topic.name, count: topic.count, assignments })
    });
    controller::ask::<_, ()>(
        context.broker,
        topics,
        |topics| Command::CreatePartitions { topics, validate_only: request.validate_only },
        controller::timeout(request.timeout_ms),
        move |_, outcomes| {
            let results = names.into_iter().zip(outcomes).map(|(name, outcome)| {
                let (error_code, error_message) = code_and_message(&outcome);
                CreatePartitionsTopicResult { name, error_code, error_message }
            });
            let results = results.collect();
            reply.send(&CreatePartitionsResponse { results, ..Default::default() });
        },
    );
}
