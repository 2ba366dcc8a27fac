//! Why an operation on a partition failed, and the Kafka error code that says so.

use klamm_log::LogError;
use klamm_wire::batch::BatchError;
use klamm_wire::{ErrorCode, Offset};

use crate::{Guard, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum PartitionError {
    #[error("no topic has this id")]
    UnknownTopicId,
    #[error("there is no such topic or partition")]
    Unknown,
    #[error("the ACLs do not allow this on the topic")]
    Forbidden,
    #[error("this broker does not lead the partition")]
    NotLeader,
    #[error("this broker cannot open the partition's log; its own log says why")]
    Offline,
    #[error("cannot read the partition's log: {0}")]
    Unreadable(std::io::Error),
    #[error("{in_sync} replicas are in sync, and min.insync.replicas asks for {required}")]
    NotEnoughReplicas { in_sync: usize, required: usize },
    #[error("an in-sync replica's disk is full, and min.insync.replicas cannot be met without it")]
    FollowerFull,
    #[error("the producer's earlier batches may not have arrived; send the oldest again")]
    MayOvertake,
    #[error("the in-sync replicas fell below min.insync.replicas before the write was committed")]
    NotEnoughReplicasAfterAppend,
    #[error("the in-sync replicas did not all copy the write within the request's timeout")]
    TimedOut,
    #[error("the offset is outside the log, which starts at {log_start}")]
    OutOfRange { log_start: Offset },
    #[error("the new leader does not know the high watermark yet")]
    OffsetNotAvailable,
    #[error("clients cannot write to an internal topic")]
    InternalTopic,
    #[error("records of a topic whose cleanup.policy is compact alone cannot be deleted")]
    CompactOnly,
    #[error("acks must be 0, 1 or -1 (all)")]
    InvalidAcks,
    #[error("transactional records need a transactional id that the ACLs let the producer write")]
    NoTransactionalId,
    #[error("the transactional records of one request must be of one producer and epoch")]
    MixedProducers,
    #[error("the coordinator has yet to confirm that the partition is part of the transaction")]
    Unverified(Guard),
    #[error("the transaction's coordinator refused the write: {0}")]
    NotInTransaction(ErrorCode),
    #[error("cannot learn whether the partition is part of the transaction: {0}")]
    Unverifiable(ErrorCode),
    #[error("the marker is for a transaction before the producer's open one")]
    LateMarker,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Log(#[from] LogError),
}

impl PartitionError {
    /// Whether a leader may well take the same write later.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(self.code(), ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::KAFKA_STORAGE_ERROR)
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::UnknownTopicId => ErrorCode::UNKNOWN_TOPIC_ID,
            Self::Unknown => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Self::Forbidden => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            Self::NotLeader | Self::Refused(Refusal::NotAFollower) => {
                ErrorCode::NOT_LEADER_OR_FOLLOWER
            }
            Self::Offline | Self::Unreadable(_) => ErrorCode::KAFKA_STORAGE_ERROR,
            // Every client retries this code, in order and under the same producer epoch.
            Self::NotEnoughReplicas { .. }
            | Self::FollowerFull
            | Self::MayOvertake
            | Self::Unverified(_)
            | Self::Unverifiable(_) => ErrorCode::NOT_ENOUGH_REPLICAS,
            Self::NotEnoughReplicasAfterAppend => ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
            Self::TimedOut => ErrorCode::REQUEST_TIMED_OUT,
            Self::OutOfRange { .. } => ErrorCode::OFFSET_OUT_OF_RANGE,
            Self::OffsetNotAvailable => ErrorCode::OFFSET_NOT_AVAILABLE,
            Self::InternalTopic => ErrorCode::INVALID_TOPIC_EXCEPTION,
            Self::CompactOnly => ErrorCode::POLICY_VIOLATION,
            Self::InvalidAcks => ErrorCode::INVALID_REQUIRED_ACKS,
            Self::NoTransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            Self::MixedProducers => ErrorCode::INVALID_PRODUCER_ID_MAPPING,
            Self::NotInTransaction(code) => *code,
            Self::LateMarker => ErrorCode::INVALID_PRODUCER_EPOCH,
            Self::Refused(Refusal::OlderEpoch) => ErrorCode::FENCED_LEADER_EPOCH,
            Self::Refused(Refusal::NewerEpoch) => ErrorCode::UNKNOWN_LEADER_EPOCH,
            Self::Batch(error) => error.code(),
            Self::Log(error) => error.code(),
        }
    }
}
