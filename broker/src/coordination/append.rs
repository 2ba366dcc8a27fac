//! Why a step's records could not be stored, and what a client is told of it.

use klamm_coordinator::RecordError;
use klamm_wire::ErrorCode;

use crate::replication::PartitionError;

#[derive(Debug, thiserror::Error)]
pub(super) enum AppendError {
    #[error("the records take more than {0} bytes: raise the topic's max.message.bytes")]
    TooLarge(usize),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Partition(#[from] PartitionError),
}

impl AppendError {
    /// Clients of a coordinator know none of a producer's errors. These are Kafka's stand-ins:
    /// the first two make a client look for the coordinator again and retry.
    pub fn code(&self) -> ErrorCode {
        let Self::Partition(error) = self else { return ErrorCode::UNKNOWN_SERVER_ERROR };
        match error.code() {
            ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::KAFKA_STORAGE_ERROR => {
                ErrorCode::NOT_COORDINATOR
            }
            ErrorCode::NOT_ENOUGH_REPLICAS
            | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND
            | ErrorCode::REQUEST_TIMED_OUT => ErrorCode::COORDINATOR_NOT_AVAILABLE,
            _ => ErrorCode::UNKNOWN_SERVER_ERROR,
        }
    }
}
