//! What the transaction coordinator is asked, and what it answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

pub type TransactionalId = Arc<str>;

#[derive(Clone, Copy, Debug)]
pub struct TransactionConfig {
    /// `transaction.max.timeout.ms`
    pub max_timeout: Duration,
    /// `transactional.id.expiration.ms`
    pub id_expiration: Duration,
}

/// One incarnation of a producer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Commit,
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// An epoch lasts for many transactions.
    Original,
    /// KIP-890: the end of each transaction raises the epoch, which fences its late writes.
    V2,
}

impl Protocol {
    /// As `transaction.version` counts.
    pub(super) fn level(self) -> i8 {
        match self {
            Self::Original => 0,
            Self::V2 => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The producer has its epoch, and has begun no transaction.
    Empty,
    Ongoing,
    /// The outcome is final, and its markers are on their way.
    Prepare(Outcome),
    Complete(Outcome),
}

impl State {
    /// In the order of the numbers under which they are stored.
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::Prepare(Outcome::Commit),
        Self::Prepare(Outcome::Abort),
        Self::Complete(Outcome::Commit),
        Self::Complete(Outcome::Abort),
    ];

    pub fn name(self) -> &'static str {
        ["Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"]
            [self.number()]
    }

    pub(super) fn number(self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Ongoing => 1,
            Self::Prepare(outcome) => 2 + outcome as usize,
            Self::Complete(outcome) => 4 + outcome as usize,
        }
    }
}

/// A set of partitions. A transaction knows their topics only by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partitions(BTreeMap<String, BTreeSet<i32>>);

impl Partitions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, topic: &str, index: i32) -> bool {
        self.0.get(topic).is_some_and(|indexes| indexes.contains(&index))
    }

    pub fn insert(&mut self, topic: &str, index: i32) {
        match self.0.get_mut(topic) {
            Some(indexes) => drop(indexes.insert(index)),
            None => drop(self.0.insert(topic.to_owned(), [index].into())),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32)> {
        self.0.iter().flat_map(|(topic, indexes)| indexes.iter().map(|&index| (&**topic, index)))
    }

    /// In the shape that messages have.
    pub fn by_topic(&self) -> impl Iterator<Item = (String, Vec<i32>)> {
        self.0.iter().map(|(topic, indexes)| (topic.clone(), indexes.iter().copied().collect()))
    }

    /// Those that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        self.iter().filter(|&(topic, index)| !other.contains(topic, index)).collect()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        // Estimates, with a share of the nodes of the map and the sets.
        const TOPIC_BYTES: usize = 256;
        const INDEX_BYTES: usize = 12;
        self.0
            .iter()
            .map(|(topic, indexes)| TOPIC_BYTES + topic.len() + INDEX_BYTES * indexes.len())
            .sum()
    }
}

impl<'a> FromIterator<(&'a str, i32)> for Partitions {
    fn from_iter<I: IntoIterator<Item = (&'a str, i32)>>(partitions: I) -> Self {
        let mut set = Self::default();
        partitions.into_iter().for_each(|(topic, index)| set.insert(topic, index));
        set
    }
}

#[derive(Clone, Debug)]
pub enum Request {
    /// InitProducerId. A producer that names itself wants to go on after an error (KIP-360). One
    /// that does not is new, and takes the transactional id over.
    Init { timeout_ms: i32, producer: Option<Producer> },
    /// AddPartitionsToTxn and AddOffsetsToTxn. The caller has checked that the partitions exist.
    Add { producer: Producer, partitions: Partitions, protocol: Protocol },
    /// Whether the open transaction has these partitions.
    Verify { producer: Producer, partitions: Partitions },
    /// EndTxn.
    End { producer: Producer, outcome: Outcome, protocol: Protocol },
}

impl Request {
    /// What any broker can refuse, whether or not it is the coordinator.
    pub fn check(
        &self,
        transactional_id: &str,
        config: &TransactionConfig,
    ) -> Result<(), ErrorCode> {
        let allowed_ms = 1..=config.max_timeout.as_millis() as i64;
        match self {
            _ if transactional_id.is_empty() => Err(ErrorCode::INVALID_REQUEST),
            Self::Init { timeout_ms, .. } if !allowed_ms.contains(&(*timeout_ms).into()) => {
                Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT)
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// With the id and epoch that the producer uses from now on.
    Granted(Producer),
    /// To a [`Request::Verify`]: these are not in the transaction, and the others are.
    Absent(Partitions),
    Refused(ErrorCode),
}

impl Response {
    pub fn granted(self) -> Result<Producer, ErrorCode> {
        match self {
            Self::Granted(producer) => Ok(producer),
            Self::Absent(_) => Err(ErrorCode::TRANSACTION_ABORTABLE),
            Self::Refused(code) => Err(code),
        }
    }

    /// The outcome for one of the partitions that the request named.
    pub fn code_for(&self, topic: &str, index: i32) -> ErrorCode {
        match self {
            Self::Absent(absent) if absent.contains(topic, index) => {
                ErrorCode::TRANSACTION_ABORTABLE
            }
            Self::Granted(_) | Self::Absent(_) => ErrorCode::NONE,
            Self::Refused(code) => *code,
        }
    }
}
