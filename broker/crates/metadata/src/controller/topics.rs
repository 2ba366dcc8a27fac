//! Creates, grows and deletes topics.

use std::collections::BTreeSet;

use klamm_settings::Configs;
use klamm_wire::{
    ApiError, BrokerId, ErrorCode, LeaderEpoch, PartitionEpoch, PartitionId, TopicId,
};
use uuid::Builder;

use super::Controller;
use super::validation::{
    Repeats, check_assignments, check_cluster_size, check_request_size, invalid_config,
    validate_topic_name,
};
use crate::image::fold_name;
use crate::{
    Broker, Candidate, Deletion, INTERNAL_TOPICS, Load, NewPartitions, NewTopic, Partition, Record,
    Reply, Topic, TopicRef, TopicSummary, place,
};

/// Kafka's name for its own metadata log, which its tools treat specially.
const KAFKA_METADATA_TOPIC: &str = "__cluster_metadata";

impl Controller {
    pub(super) fn create_topics(&mut self, topics: &[NewTopic]) -> Reply {
        let repeats = Repeats::among(topics.iter().map(|topic| &topic.name));
        let absent = topics.iter().filter(|topic| self.image.topic_named(&topic.name).is_none());
        let size = check_request_size(absent.map(|topic| self.partitions_of(topic)));
        let outcomes = topics.iter().map(|topic| {
            repeats.check(&topic.name, "topic")?;
            self.check_name_is_free(&topic.name)?;
            size.clone()?;
            self.create_topic(topic)
        });
        Reply::Topics(outcomes.collect())
    }

    fn partitions_of(&self, topic: &NewTopic) -> usize {
        match topic.assignments.len() {
            0 => count(topic.partitions.unwrap_or(self.settings.num_partitions)),
            assigned => assigned,
        }
    }

    fn check_name_is_free(&self, name: &str) -> Result<(), ApiError> {
        validate_topic_name(name)?;
        let (code, message) = if self.image.topic_named(name).is_some() {
            (ErrorCode::TOPIC_ALREADY_EXISTS, format!("Topic '{name}' already exists."))
        } else if let Some(other) = self.image.topic_named_like(name) {
            let message = format!(
                "topic {name:?} collides with {:?}: '.' and '_' are the same in metric names",
                other.name
            );
            (ErrorCode::INVALID_TOPIC_EXCEPTION, message)
        } else if INTERNAL_TOPICS.contains(&&*fold_name(name)) || name == KAFKA_METADATA_TOPIC {
            (ErrorCode::INVALID_REQUEST, format!("the name {name:?} is kept for an internal topic"))
        } else {
            return Ok(());
        };
        Err(ApiError::new(code, message))
    }

    fn create_topic(&mut self, new: &NewTopic) -> Result<TopicSummary, ApiError> {
        let configs = klamm_settings::validate_topic(&new.configs).map_err(invalid_config)?;
        self.settings.check_topic(&configs).map_err(invalid_config)?;
        check_cluster_size(&self.image, self.partitions_of(new))?;
        let assignments = match new.assignments.first() {
            None => self.place_topic(new)?,
            Some(_) if new.partitions.is_some() || new.replication_factor.is_some() => {
                let message = "with assignments, leave the number of partitions and the \
                               replication factor unset (-1)";
                return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
            }
            Some(first) => {
                check_assignments(&self.image, &new.assignments, 0, first.len())?;
                new.assignments.clone()
            }
        };
        let id = self.add_topic(&new.name, configs, assignments);
        self.topic_with_id(id).map(summary)
    }

    fn place_topic(&self, new: &NewTopic) -> Result<Vec<Vec<BrokerId>>, ApiError> {
        let replicas = new.replication_factor.unwrap_or(self.settings.default_replication_factor);
        if replicas < 1 {
            let message = format!("the replication factor must be at least 1, not {replicas}");
            return Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
        }
        let partitions = new.partitions.unwrap_or(self.settings.num_partitions);
        if partitions < 1 {
            let message = format!("a topic needs at least 1 partition, not {partitions}");
            return Err(ApiError::new(ErrorCode::INVALID_PARTITIONS, message));
        }
        self.place(&Load::default(), count(partitions), count(replicas))
    }

    pub(super) fn place(
        &self,
        topic: &Load,
        partitions: usize,
        replication_factor: usize,
    ) -> Result<Vec<Vec<BrokerId>>, ApiError> {
        let brokers: Vec<_> = self.open_brokers().map(Candidate::from).collect();
        place(&brokers, self.image.load(), topic, partitions, replication_factor).map_err(|error| {
            let message = match self.image.brokers().count() - brokers.len() {
                0 => error.to_string(),
                cordoned => format!("{error} (cordoned brokers, {cordoned} here, do not count)"),
            };
            ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, message)
        })
    }

    /// The brokers that are not cordoned.
    pub(super) fn open_brokers(&self) -> impl Iterator<Item = &Broker> {
        self.image.brokers().filter(|broker| !self.image.is_cordoned(broker.id))
    }

    pub(super) fn add_topic(
        &mut self,
        name: &str,
        configs: Configs,
        assignments: Vec<Vec<BrokerId>>,
    ) -> TopicId {
        let id = self.unused_topic_id();
        let min_insync_replicas = self.settings.topic(&configs).min_insync_replicas;
        self.emit(Record::Topic { id, name: name.to_owned(), configs, min_insync_replicas });
        self.add_partitions(PartitionId { topic: id, index: 0 }, assignments);
        id
    }

    fn unused_topic_id(&mut self) -> TopicId {
        loop {
            let id =
                TopicId(Builder::from_random_bytes(self.rng.u128(..).to_be_bytes()).into_uuid());
            // On a command line, a leading dash would read as an option.
            let usable = !id.to_string().starts_with('-');
            if usable && self.image.topic(id).is_none() && self.image.deletion(id).is_none() {
                return id;
            }
        }
    }

    fn add_partitions(&mut self, first: PartitionId, assignments: Vec<Vec<BrokerId>>) {
        for (index, replicas) in (first.index..).zip(assignments) {
            let isr: Vec<_> =
                replicas.iter().copied().filter(|&id| self.image.is_active(id)).collect();
            let partition = Partition {
                leader: isr.first().copied(),
                replicas,
                isr,
                leader_epoch: LeaderEpoch(0),
                partition_epoch: PartitionEpoch(0),
                ..Partition::default()
            };
            self.emit_partition(PartitionId { index, ..first }, partition);
        }
    }

    pub(super) fn create_partitions(&mut self, topics: &[NewPartitions]) -> Reply {
        let repeats = Repeats::among(topics.iter().map(|topic| &topic.name));
        let size = check_request_size(topics.iter().filter_map(|new| {
            let topic = self.image.topic_named(&new.name)?;
            count(new.count).checked_sub(topic.partitions.len())
        }));
        let outcomes = topics.iter().map(|new| {
            repeats.check(&new.name, "topic")?;
            size.clone()?;
            self.grow_topic(new)
        });
        Reply::Outcomes(outcomes.collect())
    }

    fn grow_topic(&mut self, new: &NewPartitions) -> Result<(), ApiError> {
        let topic = self.topic_named(&new.name)?;
        check_not_internal(topic, "given more partitions")?;
        let existing = topic.partitions.len();
        let added = count(new.count).saturating_sub(existing);
        if added == 0 {
            let message = format!(
                "topic {:?} already has {existing} partitions, and {} is not an increase",
                topic.name, new.count
            );
            return Err(ApiError::new(ErrorCode::INVALID_PARTITIONS, message));
        }
        check_cluster_size(&self.image, added)?;

        let TopicSummary { id, partitions, replication_factor, .. } = summary(topic);
        let assignments = match &new.assignments {
            None => {
                let load = topic.partitions.iter().map(Partition::target).collect();
                self.place(&load, added, count(replication_factor))?
            }
            Some(assignments) if assignments.len() != added => {
                let message = format!(
                    "the request adds {added} partitions, and has assignments for {}",
                    assignments.len()
                );
                return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
            }
            Some(assignments) => {
                check_assignments(&self.image, assignments, existing, count(replication_factor))?;
                assignments.clone()
            }
        };
        self.add_partitions(PartitionId { topic: id, index: partitions }, assignments);
        Ok(())
    }

    pub(super) fn delete_topics(&mut self, topics: &[TopicRef]) -> Reply {
        let repeated_refs = Repeats::among(topics);
        let ids: Vec<_> = topics.iter().map(|topic| self.deletable(topic)).collect();
        let repeated_ids = Repeats::among(ids.iter().flatten().copied());
        let outcomes = topics.iter().zip(ids).map(|(topic, id)| {
            repeated_refs.check(topic, "topic")?;
            let id = id?;
            repeated_ids.check(id, "topic")?;
            self.delete_topic(id)
        });
        Reply::Topics(outcomes.collect())
    }

    fn deletable(&self, topic: &TopicRef) -> Result<TopicId, ApiError> {
        if !self.settings.delete_topic_enable {
            let message = "topics cannot be deleted while delete.topic.enable is false";
            return Err(ApiError::new(ErrorCode::TOPIC_DELETION_DISABLED, message));
        }
        let topic = match topic {
            TopicRef::Name(name) => self.topic_named(name)?,
            TopicRef::Id(id) => self.topic_with_id(*id)?,
        };
        check_not_internal(topic, "deleted")?;
        Ok(topic.id)
    }

    fn delete_topic(&mut self, id: TopicId) -> Result<TopicSummary, ApiError> {
        let topic = self.topic_with_id(id)?;
        let deleted = summary(topic);
        let mut holders = BTreeSet::new();
        for partition in &topic.partitions {
            holders.extend(partition.replicas.iter().copied());
            holders.extend(partition.removed.iter().map(|&(former, _)| former));
        }
        let unconfirmed = holders.into_iter().collect();
        self.emit(Record::Deletion(Deletion {
            topic: id,
            name: deleted.name.clone(),
            unconfirmed,
        }));
        Ok(deleted)
    }
}

/// A number from a request or a setting as a count, taking negative ones as none.
pub(super) fn count(number: impl TryInto<usize>) -> usize {
    number.try_into().unwrap_or(0)
}

fn check_not_internal(topic: &Topic, action: &str) -> Result<(), ApiError> {
    if topic.is_internal() {
        let message = format!("topic {:?} is internal, and cannot be {action}", topic.name);
        return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
    }
    Ok(())
}

fn summary(topic: &Topic) -> TopicSummary {
    let replicas = topic.partitions.first().map_or(0, |partition| partition.target().len());
    TopicSummary {
        id: topic.id,
        name: topic.name.clone(),
        partitions: topic.partitions.len().try_into().unwrap_or(i32::MAX),
        replication_factor: replicas.try_into().unwrap_or(i16::MAX),
        configs: topic.configs.clone(),
    }
}
