//! The records of `__consumer_offsets`, in Kafka's formats. A key starts with its type and a
//! value with its version, two bytes each.

use std::sync::Arc;

use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, BatchHeader, Marker};
use klamm_wire::{
    LeaderEpoch, Message, Offset, ProducerEpoch, ProducerId, TopicId, message, structs,
};

use super::{Entry, GroupId};
use crate::machine::{decode_value, split_version};
use crate::{EncodedRecord, RecordError};

/// The same key as [`OFFSET_KEY`], under the number that old Kafka releases gave it.
const LEGACY_OFFSET_KEY: i16 = 0;
const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;

/// The versions that Kafka 4.4 writes.
const OFFSET_VALUE_VERSION: i16 = 4;
const GROUP_VALUE_VERSION: i16 = 3;

// A key has a type where other messages have a version, and one layout for each.
message!(OffsetCommitKey, versions LEGACY_OFFSET_KEY..=OFFSET_KEY);
message!(GroupMetadataKey, versions GROUP_KEY..=GROUP_KEY);
message!(OffsetCommitValue, versions 0..=4, flexible from 4);
message!(GroupMetadataValue, versions 0..=4, flexible from 4);

structs! {
    struct OffsetCommitKey {
        group: String,
        topic: String,
        partition: i32,
    }

    pub struct OffsetCommitValue {
        offset: Offset,
        leader_epoch: LeaderEpoch [3..],
        metadata: String,
        commit_timestamp: i64,
        expire_timestamp: i64 [1..=1] = -1,
        topic_id: TopicId [4.., tag 0],
        /// Ours, and skipped by Kafka. Kafka stores an expiry time in version 1, which lacks the
        /// topic id that keeps a new topic from inheriting the offset.
        tagged_expire_timestamp: i64 [4.., tag 10_000] = -1,
    }

    struct GroupMetadataKey {
        group: String,
    }

    /// A classic group's last settled generation.
    pub struct GroupMetadataValue {
        protocol_type: String,
        generation: i32,
        protocol: Option<String>,
        leader: Option<String>,
        current_state_timestamp: i64 [2..] = -1,
        members: Vec<MemberMetadata>,
    }

    pub struct MemberMetadata {
        member_id: String,
        group_instance_id: Option<String> [3..],
        client_id: String,
        client_host: String,
        rebalance_timeout: i32 [1..] = -1,
        session_timeout: i32,
        subscription: Bytes,
        assignment: Bytes,
    }
}

/// The names are shared, since one request may commit thousands of partitions under them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OffsetKey {
    pub group: GroupId,
    pub topic: Arc<str>,
    pub partition: i32,
}

/// Whose transaction a record is part of. The header of its batch says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: ProducerId,
    pub epoch: ProducerEpoch,
}

impl Transaction {
    pub fn begin_batch(self, timestamp_ms: i64) -> BatchBuilder {
        BatchBuilder::new(timestamp_ms).producer(self.producer, self.epoch, -1).transactional()
    }
}

/// A key with its value, or with `None` for a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset(OffsetKey, Option<OffsetCommitValue>),
    /// An offset that counts once its transaction commits.
    Pending(Transaction, OffsetKey, OffsetCommitValue),
    Marker(Marker),
    /// A classic group.
    Group(GroupId, Option<GroupMetadataValue>),
    /// A part of a group under the consumer protocol.
    Consumer(GroupId, Entry),
}

impl OffsetKey {
    fn encode(&self, value: Option<&OffsetCommitValue>) -> Result<EncodedRecord, RecordError> {
        let (group, topic) = (self.group.to_string(), self.topic.to_string());
        let key = OffsetCommitKey { group, topic, partition: self.partition };
        let value = value.map(|value| value.encode_versioned(OFFSET_VALUE_VERSION)).transpose()?;
        Ok(EncodedRecord { key: key.encode_versioned(OFFSET_KEY)?, value })
    }
}

impl Record {
    /// An empty batch for this record and the others of its step.
    pub fn begin_batch(&self, timestamp_ms: i64) -> BatchBuilder {
        match self {
            Self::Pending(transaction, ..) => transaction.begin_batch(timestamp_ms),
            Self::Marker(marker) => marker.begin_batch(timestamp_ms),
            Self::Offset(..) | Self::Group(..) | Self::Consumer(..) => {
                BatchBuilder::new(timestamp_ms)
            }
        }
    }

    /// Reads a record of the batch that has this header.
    pub fn decode_in(
        header: &BatchHeader,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<Self, RecordError> {
        if let Some(marker) = Marker::decode(header, key, value.unwrap_or_default()) {
            return Ok(Self::Marker(marker));
        }
        let transaction =
            Transaction { producer: header.producer_id, epoch: header.producer_epoch };
        Ok(match Self::decode(key, value)? {
            Self::Offset(key, Some(value)) if header.is_transactional() => {
                Self::Pending(transaction, key, value)
            }
            plain => plain,
        })
    }

    pub(super) fn encode(&self) -> Result<EncodedRecord, RecordError> {
        match self {
            Self::Offset(key, value) => key.encode(value.as_ref()),
            Self::Pending(_, key, value) => key.encode(Some(value)),
            Self::Marker(marker) => {
                Ok(EncodedRecord { key: marker.key().into(), value: Some(marker.value().into()) })
            }
            Self::Group(group, value) => {
                let key =
                    GroupMetadataKey { group: group.to_string() }.encode_versioned(GROUP_KEY)?;
                let value = value.as_ref().map(|value| value.encode_versioned(GROUP_VALUE_VERSION));
                Ok(EncodedRecord { key, value: value.transpose()? })
            }
            Self::Consumer(group, entry) => entry.encode(group),
        }
    }

    pub(super) fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, RecordError> {
        let (kind, key) = split_version(key)?;
        match kind {
            LEGACY_OFFSET_KEY | OFFSET_KEY => {
                let OffsetCommitKey { group, topic, partition } = Message::decode(key, kind)?;
                let key = OffsetKey { group: group.into(), topic: topic.into(), partition };
                Ok(Self::Offset(key, value.map(decode_value).transpose()?))
            }
            GROUP_KEY => {
                let GroupMetadataKey { group } = Message::decode(key, kind)?;
                Ok(Self::Group(group.into(), value.map(decode_value).transpose()?))
            }
            _ => Entry::decode(kind, key, value).map(|(group, entry)| Self::Consumer(group, entry)),
        }
    }
}
