//! Passes clients' admin requests on to the controller. Any broker takes them, and none holds a
//! thread while it waits.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::access::Acl;
use klamm_metadata::{ByTopic, Command, Reply, TopicSummary};
use klamm_wire::{ApiError, ErrorCode};

use crate::broker::Broker;
use crate::clock;

/// A request's timeout is held within these. Some clients send 0, and still expect the change.
const MIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TIMEOUT: Duration = Duration::from_secs(120);

/// For requests that have no timeout of their own. It is below clients' default for any request.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(25);

pub fn timeout(requested_ms: i32) -> Duration {
    clock::timeout(requested_ms).clamp(MIN_TIMEOUT, MAX_TIMEOUT)
}

/// What the controller answers for each item of a command.
pub trait Outcome: Sized + Send + 'static {
    fn list_in(reply: Reply) -> Option<Vec<Result<Self, ApiError>>>;
}

impl Outcome for () {
    fn list_in(reply: Reply) -> Option<Vec<Result<(), ApiError>>> {
        if let Reply::Outcomes(outcomes) = reply { Some(outcomes) } else { None }
    }
}

impl Outcome for TopicSummary {
    fn list_in(reply: Reply) -> Option<Vec<Result<Self, ApiError>>> {
        if let Reply::Topics(topics) = reply { Some(topics) } else { None }
    }
}

impl Outcome for Vec<Acl> {
    fn list_in(reply: Reply) -> Option<Vec<Result<Self, ApiError>>> {
        let Reply::DeletedAcls(lists) = reply else { return None };
        Some(lists.into_iter().map(Ok).collect())
    }
}

/// Sends the well-formed `items` as one command, and calls `done` with an outcome for every item,
/// in order. By then this broker's own metadata shows the changes.
pub fn ask<Item, T: Outcome>(
    broker: &Arc<Broker>,
    items: impl Iterator<Item = Result<Item, ApiError>>,
    command: impl FnOnce(Vec<Item>) -> Command,
    timeout: Duration,
    done: impl FnOnce(&Broker, Vec<Result<T, ApiError>>) + Send + 'static,
) {
    let mut well_formed = Vec::new();
    let checks: Vec<_> = items.map(|item| item.map(|item| well_formed.push(item))).collect();
    // A client without rights must not be able to keep the controller busy.
    if well_formed.is_empty() {
        return done(broker, checks.into_iter().filter_map(Result::err).map(Err).collect());
    }
    let command = command(well_formed);
    let shared = broker.clone();
    broker.runtime.spawn(async move {
        let unanswered =
            ApiError::new(ErrorCode::UNKNOWN_SERVER_ERROR, "the controller left this out");
        let (outcomes, otherwise) = match shared.cluster.call(command, timeout).await {
            Ok(Reply::Refused(error)) | Err(error) => (Vec::new(), error),
            Ok(reply) => (T::list_in(reply).unwrap_or_default(), unanswered),
        };
        let mut outcomes = outcomes.into_iter();
        let mut next = || outcomes.next().unwrap_or_else(|| Err(otherwise.clone()));
        let outcomes = checks.into_iter().map(|check| check.and_then(|()| next())).collect();
        // Building a response may take long, and this thread also sends the heartbeats.
        let broker = shared.clone();
        shared.channel.push_task(move |_| done(&broker, outcomes));
    });
}

/// Each partition's index, and what became of it.
pub type PartitionOutcomes = ByTopic<(i32, Result<(), ApiError>)>;

/// Like [`ask`], for a `command` that has one item for each of the `asked` partitions, in order.
pub fn ask_about_partitions(
    broker: &Arc<Broker>,
    asked: ByTopic<i32>,
    command: Command,
    timeout: Duration,
    done: impl FnOnce(PartitionOutcomes) + Send + 'static,
) {
    let count = asked.iter().map(|(_, indexes)| indexes.len()).sum();
    ask::<(), ()>(
        broker,
        iter::repeat_n(Ok(()), count),
        |_| command,
        timeout,
        move |_, outcomes| {
            let mut outcomes = outcomes.into_iter();
            let topics = (asked.into_iter())
                .map(|(name, indexes)| (name, indexes.into_iter().zip(&mut outcomes).collect()));
            done(topics.collect());
        },
    );
}

/// An outcome as the code and message fields of a response.
pub fn code_and_message<T>(outcome: &Result<T, ApiError>) -> (ErrorCode, Option<String>) {
    match outcome {
        Ok(_) => (ErrorCode::NONE, None),
        Err(error) => (error.code, Some(error.message.clone())),
    }
}

/// The same `error` for each of the `asked` partitions.
pub fn refuse_all(asked: ByTopic<i32>, error: &ApiError) -> PartitionOutcomes {
    let refuse =
        |indexes: Vec<i32>| indexes.into_iter().map(|it| (it, Err(error.clone()))).collect();
    asked.into_iter().map(|(name, indexes)| (name, refuse(indexes))).collect()
}
