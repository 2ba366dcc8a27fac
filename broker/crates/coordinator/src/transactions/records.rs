//! The records of `__transaction_state`, in Kafka's formats. Each holds all that is known of one
//! transactional id, so the last of a key is all that compaction needs to keep.

use klamm_wire::{Message, ProducerEpoch, ProducerId, message, structs};

use super::{Partitions, Producer, Protocol, State, TransactionalId};
use crate::machine::{decode_value, split_version};
use crate::{EncodedRecord, RecordError};

const KEY_TYPE: i16 = 0;
const VALUE_VERSION: i16 = 1;

message!(TransactionLogKey, versions KEY_TYPE..=KEY_TYPE);
message!(TransactionLogValue, versions 0..=1, flexible from 1);

structs! {
    struct TransactionLogKey {
        transactional_id: String,
    }

    struct TransactionLogValue {
        producer_id: ProducerId,
        producer_epoch: ProducerEpoch,
        transaction_timeout_ms: i32,
        transaction_status: i8,
        transaction_partitions: Option<Vec<PartitionsSchema>>,
        transaction_last_update_timestamp_ms: i64,
        transaction_start_timestamp_ms: i64,
        previous_producer_id: ProducerId [1.., tag 0],
        next_producer_id: ProducerId [1.., tag 1],
        client_transaction_version: i16 [1.., tag 2],
        /// Ours, and skipped by Kafka. Kafka keeps this only in memory, and so fences a producer
        /// whose retry of InitProducerId reaches the next coordinator.
        previous_producer_epoch: ProducerEpoch [1.., tag 10_000],
    }

    struct PartitionsSchema {
        topic: String,
        partition_ids: Vec<i32>,
    }
}

/// A transactional id's producer, and its open or its last transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    /// What `producer` was before its epoch rose, while it may have missed the news. A request
    /// under it is a retry. `None` once another producer has taken over.
    pub previous: Option<Producer>,
    /// Replaces the producer's id once the markers have gone out with its very last epoch.
    pub next_id: Option<ProducerId>,
    pub timeout_ms: i32,
    pub state: State,
    pub protocol: Protocol,
    pub partitions: Partitions,
    /// -1 in the state `Empty`.
    pub started_ms: i64,
    pub updated_ms: i64,
}

/// With `None`, a tombstone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub TransactionalId, pub Option<Transaction>);

impl Record {
    pub(super) fn encode(&self) -> Result<EncodedRecord, RecordError> {
        let Self(id, transaction) = self;
        let key = TransactionLogKey { transactional_id: id.to_string() };
        let value = transaction.as_ref().map(|it| it.to_value().encode_versioned(VALUE_VERSION));
        Ok(EncodedRecord { key: key.encode_versioned(KEY_TYPE)?, value: value.transpose()? })
    }

    pub(super) fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, RecordError> {
        let (kind, key) = split_version(key)?;
        if kind != KEY_TYPE {
            return Err(RecordError::UnknownType(kind));
        }
        let TransactionLogKey { transactional_id } = Message::decode(key, kind)?;
        let transaction = value.map(|value| Transaction::from_value(decode_value(value)?));
        Ok(Self(transactional_id.into(), transaction.transpose()?))
    }
}

impl Transaction {
    fn to_value(&self) -> TransactionLogValue {
        let topics = (self.partitions.by_topic())
            .map(|(topic, partition_ids)| PartitionsSchema { topic, partition_ids });
        let previous = self.previous.unwrap_or_default();
        TransactionLogValue {
            producer_id: self.producer.id,
            producer_epoch: self.producer.epoch,
            transaction_timeout_ms: self.timeout_ms,
            transaction_status: self.state.number() as i8,
            transaction_partitions: (self.state != State::Empty).then(|| topics.collect()),
            transaction_last_update_timestamp_ms: self.updated_ms,
            transaction_start_timestamp_ms: self.started_ms,
            previous_producer_id: previous.id,
            next_producer_id: self.next_id.unwrap_or_default(),
            client_transaction_version: self.protocol.level().into(),
            previous_producer_epoch: previous.epoch,
        }
    }

    fn from_value(value: TransactionLogValue) -> Result<Self, RecordError> {
        let status = value.transaction_status;
        let state = usize::try_from(status).ok().and_then(|number| State::ALL.get(number));
        let topics = value.transaction_partitions.iter().flatten();
        let partitions =
            topics.flat_map(|it| it.partition_ids.iter().map(|&index| (&*it.topic, index)));
        let previous =
            value.previous_producer_id.known().zip(value.previous_producer_epoch.known());
        let is_v2 = value.client_transaction_version >= Protocol::V2.level().into();
        Ok(Self {
            producer: Producer { id: value.producer_id, epoch: value.producer_epoch },
            previous: previous.map(|(id, epoch)| Producer { id, epoch }),
            next_id: value.next_producer_id.known(),
            timeout_ms: value.transaction_timeout_ms,
            state: *state.ok_or(RecordError::UnknownState(status))?,
            protocol: if is_v2 { Protocol::V2 } else { Protocol::Original },
            partitions: partitions.collect(),
            started_ms: value.transaction_start_timestamp_ms,
            updated_ms: value.transaction_last_update_timestamp_ms,
        })
    }
}
