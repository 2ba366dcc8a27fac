//! The records of `__consumer_offsets`, in Kafka's formats. A key starts with its type and a
//! value with its version, two bytes each.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use klamm_wire::{LeaderEpoch, Message, Offset, TopicId, message, structs};

use super::{Entry, GroupId};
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
        /// Ours, and skipped by Kafka. It would go back to version 1 to store an expiry time, and
        /// lose the topic id, which keeps a new topic from inheriting the offset.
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetKey {
    pub group: GroupId,
    pub topic: Arc<str>,
    pub partition: i32,
}

/// A key with its value, or with `None` for a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset(OffsetKey, Option<OffsetCommitValue>),
    /// A classic group.
    Group(GroupId, Option<GroupMetadataValue>),
    /// A part of a group under the consumer protocol.
    Consumer(GroupId, Entry),
}

impl Record {
    pub(super) fn encode(&self) -> Result<EncodedRecord, RecordError> {
        let (key, value) = match self {
            Self::Offset(OffsetKey { group, topic, partition }, value) => {
                let (group, topic) = (group.to_string(), topic.to_string());
                (
                    OffsetCommitKey { group, topic, partition: *partition }
                        .encode_versioned(OFFSET_KEY),
                    value.as_ref().map(|value| value.encode_versioned(OFFSET_VALUE_VERSION)),
                )
            }
            Self::Group(group, value) => (
                GroupMetadataKey { group: group.to_string() }.encode_versioned(GROUP_KEY),
                value.as_ref().map(|value| value.encode_versioned(GROUP_VALUE_VERSION)),
            ),
            Self::Consumer(group, entry) => return entry.encode(group),
        };
        Ok(EncodedRecord { key: key?, value: value.transpose()? })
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

fn split_version(mut bytes: &[u8]) -> Result<(i16, Bytes), RecordError> {
    let version = bytes.try_get_i16().map_err(|_| RecordError::Unversioned)?;
    Ok((version, Bytes::copy_from_slice(bytes)))
}

pub(super) fn decode_value<M: Message>(value: &[u8]) -> Result<M, RecordError> {
    let (version, body) = split_version(value)?;
    Ok(M::decode(body, version)?)
}
