//! What admin clients ask of single partitions: moves, and elections.

use klamm_wire::{ApiError, BrokerId, ErrorCode, PartitionId};

use super::validation::check_replicas;
use super::{Controller, election, moves};
use crate::{ByTopic, Election, Partition, Reassignment, Reply};

impl Controller {
    pub(super) fn reassign(&mut self, topics: &ByTopic<Reassignment>, may_resize: bool) -> Reply {
        let outcomes = flat(topics).map(|(name, it)| self.reassign_partition(name, it, may_resize));
        Reply::Outcomes(outcomes.collect())
    }

    fn reassign_partition(
        &mut self,
        topic: &str,
        Reassignment { index, target }: &Reassignment,
        may_resize: bool,
    ) -> Result<(), ApiError> {
        let (id, partition) = self.partition_named(topic, *index)?;
        let target = match (target, &partition.moving) {
            (Some(target), _) => {
                self.check_target(partition, target, may_resize)?;
                target.clone()
            }
            (None, Some(under_way)) => under_way.from.clone(),
            (None, None) => {
                let message = "the partition is not being moved";
                return Err(ApiError::new(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS, message));
            }
        };
        self.revise(id, |partition, _| moves::aim(partition, &target));
        Ok(())
    }

    fn check_target(
        &self,
        partition: &Partition,
        target: &[BrokerId],
        may_resize: bool,
    ) -> Result<(), ApiError> {
        check_replicas(&self.image, target, &partition.replicas).map_err(|fault| {
            ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, format!("the assignment {fault}"))
        })?;
        let (old, new) = (partition.target().len(), target.len());
        if old != new && !may_resize {
            let message = format!("the replication factor would change from {old} to {new}");
            return Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
        }
        Ok(())
    }

    pub(super) fn elect_leaders(&mut self, election: Election, topics: &ByTopic<i32>) -> Reply {
        let outcomes = flat(topics).map(|(name, &index)| self.elect(election, name, index));
        Reply::Outcomes(outcomes.collect())
    }

    fn elect(&mut self, kind: Election, topic: &str, index: i32) -> Result<(), ApiError> {
        let (id, partition) = self.partition_named(topic, index)?;
        let (code, message) = match kind {
            _ if !kind.is_needed(partition) => {
                (ErrorCode::ELECTION_NOT_NEEDED, "the partition has the leader that was asked for")
            }
            Election::Preferred if self.image.has_displaced_leader(partition) => {
                self.revise(id, |partition, _| election::prefer(partition));
                return Ok(());
            }
            Election::Preferred => (
                ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
                "the preferred replica is not in sync, or its disk is full",
            ),
            Election::Unclean => match self.elections().unclean_choice(id, partition) {
                Some(leader) => {
                    self.revise(id, |it, min_isr| election::start_afresh(it, leader, min_isr));
                    return Ok(());
                }
                None => (ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE, "no replica is running"),
            },
        };
        Err(ApiError::new(code, message))
    }

    /// The refusal quotes no name, since a request may get one for each of very many partitions.
    fn partition_named(
        &self,
        topic: &str,
        index: i32,
    ) -> Result<(PartitionId, &Partition), ApiError> {
        let unknown = |message| ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message);
        let topic =
            self.image.topic_named(topic).ok_or_else(|| unknown("there is no such topic"))?;
        let partition =
            topic.partition(index).ok_or_else(|| unknown("the topic has no such partition"))?;
        Ok((PartitionId { topic: topic.id, index }, partition))
    }
}

fn flat<T>(topics: &ByTopic<T>) -> impl Iterator<Item = (&str, &T)> {
    topics.iter().flat_map(|(name, items)| items.iter().map(move |item| (name.as_str(), item)))
}
