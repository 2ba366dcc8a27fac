//! The contract between a coordinator and whatever runs it on a replicated partition.

use std::time::Duration;

use bytes::{Buf, Bytes};
use klamm_wire::batch::{BatchBuilder, BatchHeader};
use klamm_wire::{DecodeError, EncodeError, Message};

use crate::Cluster;

/// Names a request until it is answered. The caller chooses it, and never reuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub u64);

/// One moment on two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Since any fixed origin. Deadlines are on this clock.
    pub monotonic: Duration,
    /// Stamped on records, and compared with their stamps.
    pub unix_ms: i64,
}

impl Now {
    pub(crate) fn after(self, delay: Duration) -> Duration {
        self.monotonic.saturating_add(delay)
    }
}

/// What one request or timer asks of the caller.
///
/// Before the machine is used again, the caller appends the records as one batch and hands each
/// to [`StateMachine::replay`], or all to [`StateMachine::revert`] if the append failed. It sends
/// the responses once everything appended so far is committed.
#[must_use]
pub struct Effects<M: StateMachine> {
    /// Batches to append and replay first, for work that is too large for one. Each stands by
    /// itself, and needs no reverting. If one fails, so does the step.
    pub preliminary: Vec<Vec<M::Record>>,
    pub records: Vec<M::Record>,
    /// For this request or for earlier ones that were waiting. Each token is answered once.
    pub responses: Vec<(Token, M::Response)>,
}

impl<M: StateMachine> Default for Effects<M> {
    fn default() -> Self {
        Self { preliminary: Vec::new(), records: Vec::new(), responses: Vec::new() }
    }
}

impl<M: StateMachine> Effects<M> {
    pub(crate) fn respond(&mut self, token: Token, response: impl Into<M::Response>) {
        self.responses.push((token, response.into()));
    }
}

/// A record as the log holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedRecord {
    pub key: Bytes,
    /// `None` is a tombstone.
    pub value: Option<Bytes>,
}

/// A record that cannot be read from the log, or written to it.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("the record's key or value is too short to hold its version")]
    Unversioned,
    #[error("record type {0} is unknown to this release of Klamm")]
    UnknownType(i16),
    #[error("transaction state {0} is unknown to this release of Klamm")]
    UnknownState(i8),
    #[error("the record cannot be read: {0}")]
    Decode(#[from] DecodeError),
    #[error("the record does not fit its format: {0}")]
    Encode(#[from] EncodeError),
}

/// A key starts with its type and a value with its version, two bytes each.
pub(crate) fn split_version(mut bytes: &[u8]) -> Result<(i16, Bytes), RecordError> {
    let version = bytes.try_get_i16().map_err(|_| RecordError::Unversioned)?;
    Ok((version, Bytes::copy_from_slice(bytes)))
}

pub(crate) fn decode_value<M: Message>(value: &[u8]) -> Result<M, RecordError> {
    let (version, body) = split_version(value)?;
    Ok(M::decode(body, version)?)
}

/// The state kept in one partition of an internal topic.
pub trait StateMachine: Sized {
    type Record;
    type Response;

    fn encode(record: &Self::Record) -> Result<EncodedRecord, RecordError>;

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self::Record, RecordError>;

    /// An empty batch for the records of one step. A machine whose records can be part of a
    /// transaction says so in its header.
    fn begin_batch(_: &[Self::Record], timestamp_ms: i64) -> BatchBuilder {
        BatchBuilder::new(timestamp_ms)
    }

    /// Whether the record is stored even if it exceeds the topic's limit on batches.
    fn ignores_size_limit(_: &Self::Record) -> bool {
        false
    }

    /// Like [`Self::decode`], with the header of the record's batch.
    fn decode_in(
        _: &BatchHeader,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<Self::Record, RecordError> {
        Self::decode(key, value)
    }

    /// Applies a record that is in the log. Stored state changes in no other way.
    fn replay(&mut self, record: Self::Record);

    /// Ends recovery: the whole log has been replayed, and requests may follow.
    fn activate(&mut self, cluster: &dyn Cluster, now: Now);

    /// Undoes the step whose records could not be appended. Returns the waiting requests that
    /// are dropped with it, for the caller to fail along with the step's own responses.
    fn revert(&mut self, records: &[Self::Record], now: Now) -> Vec<Token>;

    /// When [`Self::expire`] next has work. Any other call may change it.
    fn next_deadline(&self) -> Option<Duration>;

    /// Fires the earliest timer, if it is due.
    fn expire(&mut self, cluster: &dyn Cluster, now: Now) -> Option<Effects<Self>>;
}
