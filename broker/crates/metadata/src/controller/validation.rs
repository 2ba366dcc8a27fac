//! Checks on what admin clients send, with the error codes that Kafka gives.

use std::collections::HashSet;
use std::hash::Hash;

use klamm_wire::{ApiError, BrokerId, ErrorCode};

use crate::Image;

/// The most partitions that one request may create, as in Kafka.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;

/// Requests are refused that would take the cluster beyond this many partitions.
pub const MAX_PARTITIONS_PER_CLUSTER: usize = 200_000;

/// Leaves room for the partition index in a folder name of 255 bytes.
pub(super) const MAX_TOPIC_NAME_BYTES: usize = 249;

/// Accepts the names that Kafka does, all of which are safe in a path.
pub fn validate_topic_name(name: &str) -> Result<(), ApiError> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let message = if name.len() > MAX_TOPIC_NAME_BYTES {
        format!("a topic name has at most {MAX_TOPIC_NAME_BYTES} characters, not {}", name.len())
    } else if matches!(name, "" | "." | "..") {
        format!("a topic cannot be named {name:?}")
    } else if let Some(illegal) = name.chars().find(|&c| !is_legal(c)) {
        format!(
            "topic name {name:?} contains {illegal:?}: use only ASCII letters, digits, '.', '_' \
             and '-'"
        )
    } else {
        return Ok(());
    };
    Err(ApiError::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message))
}

/// The items that a request names more than once. Every mention of such an item is refused.
pub(super) struct Repeats<T>(HashSet<T>);

impl<T: Copy + Eq + Hash> Repeats<T> {
    pub fn among(items: impl IntoIterator<Item = T>) -> Self {
        let mut seen = HashSet::new();
        Self(items.into_iter().filter(|&item| !seen.insert(item)).collect())
    }

    pub fn check(&self, item: T, noun: &str) -> Result<(), ApiError> {
        if self.0.contains(&item) {
            let message = format!("the request names this {noun} more than once");
            return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
        }
        Ok(())
    }
}

/// Takes the partitions that each item of a request would add.
pub(super) fn check_request_size(added: impl Iterator<Item = usize>) -> Result<(), ApiError> {
    let total = added.fold(0, usize::saturating_add);
    if total > MAX_PARTITIONS_PER_REQUEST {
        let message = format!(
            "the request creates {total} partitions, and one request may create \
             {MAX_PARTITIONS_PER_REQUEST}: split it, or add partitions in steps"
        );
        return Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message));
    }
    Ok(())
}

pub(super) fn check_cluster_size(image: &Image, added: usize) -> Result<(), ApiError> {
    let existing = image.load().partitions();
    if existing.saturating_add(added) > MAX_PARTITIONS_PER_CLUSTER {
        let message = format!(
            "the cluster has {existing} partitions, and {added} more would pass its limit of \
             {MAX_PARTITIONS_PER_CLUSTER}: delete topics first"
        );
        return Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message));
    }
    Ok(())
}

/// Checks the replicas that a client chose for the partitions from `first_index` on.
pub(super) fn check_assignments(
    image: &Image,
    assignments: &[Vec<BrokerId>],
    first_index: usize,
    replication_factor: usize,
) -> Result<(), ApiError> {
    for (index, replicas) in (first_index..).zip(assignments) {
        let fault = if let Err(fault) = check_replicas(image, replicas, &[]) {
            fault
        } else if replicas.len() != replication_factor {
            format!("has {} replicas, and the others have {replication_factor}", replicas.len())
        } else if !replicas.iter().any(|&id| image.is_active(id)) {
            "names only brokers that are fenced or shutting down".to_owned()
        } else {
            continue;
        };
        let message = format!("the assignment of partition {index} {fault}");
        return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    Ok(())
}

/// What is wrong with one partition's replicas, in words that follow "the assignment". A
/// cordoned broker may keep a replica that it has `already`.
pub(super) fn check_replicas(
    image: &Image,
    replicas: &[BrokerId],
    already: &[BrokerId],
) -> Result<(), String> {
    let mut seen = HashSet::new();
    if replicas.is_empty() {
        Err("has no replicas".to_owned())
    } else if let Some(id) = replicas.iter().find(|&&id| image.broker(id).is_none()) {
        Err(format!("names broker {id}, which is not registered"))
    } else if let Some(id) = replicas.iter().find(|&&id| !seen.insert(id)) {
        Err(format!("names broker {id} more than once"))
    } else if let Some(id) =
        replicas.iter().find(|&&id| image.is_cordoned(id) && !already.contains(&id))
    {
        Err(format!("names broker {id}, which is cordoned"))
    } else {
        Ok(())
    }
}

pub(super) fn invalid_config(reason: impl ToString) -> ApiError {
    ApiError::new(ErrorCode::INVALID_CONFIG, reason.to_string())
}
