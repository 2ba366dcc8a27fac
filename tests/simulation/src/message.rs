//! What travels between brokers, the store and clients.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use klamm_coordinator::transactions::{self, Producer, Protocol};
use klamm_log::Aborted;
use klamm_metadata::head::{ControllerEpoch, Head, Proposal};
use klamm_metadata::office::Response;
use klamm_metadata::{Command, Sequence};
use klamm_replica::Answer;
use klamm_wire::batch::Batch;
use klamm_wire::messages::write_txn_markers::WritableTxnMarker;
use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd, ErrorCode, LeaderEpoch, Offset, PartitionId};

use crate::checks::Part;
use crate::store::{Reading, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Broker(BrokerId),
    Store,
    Clients,
}

/// An answer carries its request's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallId(pub u64);

#[derive(Clone, Debug)]
pub struct Packet {
    pub from: Address,
    pub to: Address,
    pub call: CallId,
    pub message: Message,
}

/// Where an answer goes.
pub type Caller = (Address, CallId);

#[derive(Clone, Debug)]
pub enum Message {
    ReadHead,
    Head(Reading),
    /// From the store's watch.
    Hint(Reading),
    Swap {
        expected: Option<Version>,
        proposal: Rc<Proposal>,
    },
    /// `None` if the head was not the expected one.
    Swapped(Option<Reading>),
    CollectGarbage(Rc<Head>),
    ReadLease,
    RenewLease,
    Lease(u64),

    Control {
        epoch: ControllerEpoch,
        sequence: Sequence,
        command: Option<Command>,
    },
    Controlled(Response),
    /// No process listens at the address.
    ConnectionRefused,
    /// A connection to the process of this registration closed, and a new one was refused.
    Died(BrokerEpoch),

    Fetch(Fetch),
    /// `None` is an error.
    Fetched(Fetch, Option<Answer>),

    /// Requests that follow each other on one connection.
    Produce(PartitionId, Vec<Batch>),
    Produced {
        partition: PartitionId,
        batch: Batch,
        outcome: Result<Offset, ErrorCode>,
    },
    CommitOffset {
        group: String,
        offset: Offset,
    },
    FetchOffset {
        group: String,
    },
    /// The offset that was committed or found, and the coordinator's epoch. `None` is an error.
    GroupOffset(Option<(Offset, LeaderEpoch)>),

    /// For a transaction's coordinator, from its producer or from a partition's leader.
    Coordinate {
        id: String,
        request: transactions::Request,
        given_up_at: Duration,
    },
    Coordinated(transactions::Response),
    WriteInTransaction(TransactionalWrite),
    /// For one partition.
    WriteMarker {
        marker: WritableTxnMarker,
        given_up_at: Duration,
    },
    /// The answer to either.
    Written(ErrorCode),
    FetchStable(PartitionId, Offset),
    /// `None` is an error.
    Stable(Option<Stable>),
    FetchStableOffsets,
    /// `None` is an error.
    StableOffsets(Option<Vec<Offset>>),
}

impl Message {
    /// Whether it ends a transaction under the original protocol, and its sender has given up on
    /// it. Nothing would tell it from the next transaction's, so timeouts must outlast any delay.
    pub fn is_stray_ending(&self, now: Duration) -> bool {
        match self {
            Self::WriteMarker { marker, given_up_at } => {
                marker.transaction_version < 2 && *given_up_at <= now
            }
            Self::Coordinate {
                request: transactions::Request::End { protocol, .. },
                given_up_at,
                ..
            } => *protocol == Protocol::Original && *given_up_at <= now,
            _ => false,
        }
    }

    /// What becomes of an answer whose records may not have been committed.
    pub fn failed(self, code: ErrorCode) -> Self {
        match self {
            Self::Produced { partition, batch, .. } => {
                Self::Produced { partition, batch, outcome: Err(code) }
            }
            Self::GroupOffset(_) => Self::GroupOffset(None),
            Self::Coordinated(_) => Self::Coordinated(transactions::Response::Refused(code)),
            Self::Written(_) => Self::Written(code),
            Self::StableOffsets(_) => Self::StableOffsets(None),
            other => unreachable!("{other:?} waits for no commit"),
        }
    }
}

/// A Produce or a TxnOffsetCommit, for a topic's only partition.
#[derive(Clone, Debug)]
pub struct TransactionalWrite {
    pub id: String,
    pub producer: Producer,
    pub protocol: Protocol,
    pub topic: &'static str,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Records(Batch),
    Offset(Part),
}

/// Batches below the last stable offset, and the aborted transactions among them.
#[derive(Clone, Debug)]
pub struct Stable {
    pub records: Bytes,
    pub aborted: Vec<Aborted>,
}

#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    pub partition: PartitionId,
    pub follower: (BrokerId, BrokerEpoch),
    pub epoch: LeaderEpoch,
    pub from: EpochEnd,
}
