//! What can go wrong in storage, and the Kafka error code for each.

use std::io;
use std::path::{Path, PathBuf};

use klamm_wire::batch::BatchError;
use klamm_wire::{BrokerId, ClusterId, ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId};

/// An error from a log or a volume.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("offset {offset} is outside the log, which runs from {start} to {end}")]
    OffsetOutOfRange { offset: Offset, start: Offset, end: Offset },
    #[error("producer {producer} sent sequence {sequence}, but {expected} comes next")]
    OutOfOrderSequence { producer: ProducerId, sequence: i32, expected: i32 },
    #[error("producer {producer} sent epoch {epoch}, but has since written with epoch {current}")]
    StaleProducerEpoch { producer: ProducerId, epoch: ProducerEpoch, current: ProducerEpoch },
    #[error(
        "the marker for producer {producer} is from coordinator epoch {epoch}, \
         but epoch {current} has since written one"
    )]
    StaleCoordinatorEpoch { producer: ProducerId, epoch: i32, current: i32 },
    #[error("producer {0} has an open transaction, and sent records outside it")]
    OutsideTransaction(ProducerId),
    #[error("{0} transactions are open, all that producer.ids.per.partition.max allows")]
    TooManyTransactions(usize),
    #[error("a batch of leader epoch {epoch} cannot follow one of epoch {latest}")]
    StaleLeaderEpoch { epoch: LeaderEpoch, latest: LeaderEpoch },
    #[error("a batch at offset {offset} cannot follow records that end at {end}")]
    OutOfOrderOffset { offset: Offset, end: Offset },
    #[error("a batch of {size_bytes} bytes is larger than segment.bytes ({segment_bytes})")]
    BatchTooLarge { size_bytes: u64, segment_bytes: u64 },
    #[error(transparent)]
    InvalidBatch(#[from] BatchError),
    #[error("{path} is damaged at byte {position} ({cause}); refill it from another replica")]
    DamagedSegment { path: PathBuf, position: u64, cause: String },
    #[error("damage in {0} may hide how transactions ended; refill it from another replica")]
    HiddenMarkers(PathBuf),

    #[error(
        "{0:?} cannot name a partition: a topic has 1 to 249 letters, digits, '.', '_' or '-', \
         and an index is not negative"
    )]
    InvalidName(String),
    #[error("the log in {0} is already open")]
    AlreadyOpen(PathBuf),
    #[error("the log that was in {0} has been deleted or set aside")]
    Gone(PathBuf),
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the disk that holds {0} is full")]
    Full(PathBuf),
    #[error("{0} is offline after a disk error; check the disk and restart the broker")]
    Offline(PathBuf),

    #[error("{0} is in use by another broker, or listed twice; give each broker its own log.dirs")]
    Locked(PathBuf),
    #[error(
        "{0} holds Apache Kafka's data (it has a meta.properties) and was left untouched; \
         point log.dirs at an empty directory"
    )]
    KafkaData(PathBuf),
    #[error("{path} belongs to broker {found}, not {expected}; correct node.id or log.dirs")]
    OtherNode { path: PathBuf, found: BrokerId, expected: BrokerId },
    #[error(
        "{path} belongs to cluster {found}, not {expected}; correct metadata.store or log.dirs"
    )]
    OtherCluster { path: PathBuf, found: ClusterId, expected: ClusterId },
    #[error("{first} and {second} hold the same partition; move one out of log.dirs")]
    DuplicateFolder { first: PathBuf, second: PathBuf },
    #[error(
        "{path} has format version {found}, and this broker reads up to {supported}; \
         run the newer release that wrote it"
    )]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("{path} is unreadable ({cause}); restore it, or remove it to rejoin as a new volume")]
    DamagedIdentity { path: PathBuf, cause: String },
}

impl LogError {
    /// The code that a client is told.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::OffsetOutOfRange { .. } => ErrorCode::OFFSET_OUT_OF_RANGE,
            Self::OutOfOrderSequence { .. } => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
            Self::StaleProducerEpoch { .. } => ErrorCode::INVALID_PRODUCER_EPOCH,
            Self::StaleCoordinatorEpoch { .. } => ErrorCode::TRANSACTION_COORDINATOR_FENCED,
            Self::OutsideTransaction(_) => ErrorCode::INVALID_TXN_STATE,
            // Every client retries this code.
            Self::TooManyTransactions(_) => ErrorCode::NOT_ENOUGH_REPLICAS,
            Self::StaleLeaderEpoch { .. } => ErrorCode::FENCED_LEADER_EPOCH,
            Self::BatchTooLarge { .. } => ErrorCode::RECORD_LIST_TOO_LARGE,
            Self::InvalidBatch(error) => error.code(),
            Self::OutOfOrderOffset { .. }
            | Self::DamagedSegment { .. }
            | Self::HiddenMarkers(_) => ErrorCode::CORRUPT_MESSAGE,
            Self::InvalidName(_) => ErrorCode::INVALID_TOPIC_EXCEPTION,
            Self::Gone(_) => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            Self::AlreadyOpen(_)
            | Self::Io { .. }
            | Self::Full(_)
            | Self::Offline(_)
            | Self::Locked(_)
            | Self::KafkaData(_)
            | Self::OtherNode { .. }
            | Self::OtherCluster { .. }
            | Self::DuplicateFolder { .. }
            | Self::NewerFormat { .. }
            | Self::DamagedIdentity { .. } => ErrorCode::KAFKA_STORAGE_ERROR,
        }
    }

    pub fn is_out_of_space(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self {
            Self::Io { source, .. } => matches!(source.kind(), StorageFull | QuotaExceeded),
            other => matches!(other, Self::Full(_)),
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }
}

pub(crate) type Result<T, E = LogError> = std::result::Result<T, E>;

/// Adds the action and the path to an I/O error.
pub(crate) trait Context<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| LogError::Io { action, path: path.to_owned(), source })
    }
}
