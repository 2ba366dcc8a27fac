//! A group's entries as records, in Kafka's formats.

use bytes::Bytes;
use klamm_wire::codec::{Field, Reader, Writer};
use klamm_wire::{DecodeError, EncodeError, Message, TopicId, message, structs};

use super::entry::{
    ClassicTerms, Entry, GroupEpoch, Held, Holding, Matches, Member, Partitions, Progress,
    TargetEpoch, by_topic, of_topic,
};
use crate::groups::GroupId;
use crate::machine::decode_value;
use crate::{EncodedRecord, RecordError};

const EPOCH_KEY: i16 = 3;
const MEMBER_KEY: i16 = 5;
const TARGET_EPOCH_KEY: i16 = 6;
const TARGET_KEY: i16 = 7;
const HOLDING_KEY: i16 = 8;
const PATTERN_KEY: i16 = 16;

const VALUE_VERSION: i16 = 0;

message!(GroupKey, versions [EPOCH_KEY, TARGET_EPOCH_KEY]);
message!(NamedKey, versions [MEMBER_KEY, TARGET_KEY, HOLDING_KEY, PATTERN_KEY]);
message!(EpochValue, versions 0..=0, flexible from 0);
message!(MemberValue, versions 0..=0, flexible from 0);
message!(TargetValue, versions 0..=0, flexible from 0);
message!(HoldingValue, versions 0..=0, flexible from 0);
message!(PatternValue, versions 0..=0, flexible from 0);

structs! {
    struct GroupKey {
        group: String,
    }

    struct NamedKey {
        group: String,
        /// A member's id, or a regular expression.
        name: String,
    }

    struct EpochValue {
        epoch: i32,
        /// The group epoch's hash, or the target epoch's time.
        detail: i64 [0.., tag 0],
    }

    struct MemberValue {
        instance_id: Option<String>,
        rack_id: Option<String>,
        client_id: String,
        client_host: String,
        topics: Vec<String>,
        pattern: Option<String>,
        rebalance_timeout_ms: i32,
        assignor: Option<String>,
        /// The default is not null, so Kafka writes the tag for every member.
        classic: NullableClassic [0.., tag 0] = NullableClassic(Some(ClassicValue::default())),
    }

    struct ClassicValue {
        session_timeout_ms: i32,
        protocols: Vec<ProtocolValue>,
    }

    struct ProtocolValue {
        name: String,
        metadata: Bytes,
    }

    struct TargetValue {
        topics: Vec<TopicValue>,
    }

    struct HoldingValue {
        epoch: i32,
        previous_epoch: i32,
        progress: i8,
        assigned: Vec<TopicValue>,
        revoking: Vec<TopicValue>,
    }

    struct TopicValue {
        topic_id: TopicId,
        partitions: Vec<i32>,
        /// One for each partition, in a holding. Kafka's older releases have none.
        epochs: Option<Vec<i32>> [0.., tag 0] = Some(Vec::new()),
    }

    struct PatternValue {
        topics: Vec<String>,
        version: i64,
        matched_ms: i64,
    }
}

/// A tagged struct starts with a byte that says whether it is there.
#[derive(Clone, Debug, PartialEq)]
struct NullableClassic(Option<ClassicValue>);

impl Field for NullableClassic {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        bool::read(reader)?.then(|| ClassicValue::read(reader)).transpose().map(Self)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        self.0.is_some().write(writer)?;
        self.0.iter().try_for_each(|value| value.write(writer))
    }
}

impl Entry {
    pub(in crate::groups) fn encode(&self, group: &str) -> Result<EncodedRecord, RecordError> {
        fn value<M: Message>(value: Option<M>) -> Option<Result<Bytes, EncodeError>> {
            value.map(|value| value.encode_versioned(VALUE_VERSION))
        }
        let group_key = |kind| GroupKey { group: group.to_owned() }.encode_versioned(kind);
        let named_key = |kind, name: &str| {
            NamedKey { group: group.to_owned(), name: name.to_owned() }.encode_versioned(kind)
        };
        let (key, value) = match self {
            Self::Epoch(it) => (
                group_key(EPOCH_KEY),
                value(it.map(|it| EpochValue { epoch: it.epoch, detail: it.topics_hash })),
            ),
            Self::TargetEpoch(it) => (
                group_key(TARGET_EPOCH_KEY),
                value(it.map(|it| EpochValue { epoch: it.epoch, detail: it.computed_ms })),
            ),
            Self::Member(id, it) => {
                (named_key(MEMBER_KEY, id), value(it.as_ref().map(MemberValue::of)))
            }
            Self::Target(id, it) => {
                (named_key(TARGET_KEY, id), value(it.as_ref().map(TargetValue::of)))
            }
            Self::Holding(id, it) => {
                (named_key(HOLDING_KEY, id), value(it.as_ref().map(HoldingValue::of)))
            }
            Self::Pattern(pattern, it) => {
                (named_key(PATTERN_KEY, pattern), value(it.as_ref().map(PatternValue::of)))
            }
        };
        Ok(EncodedRecord { key: key?, value: value.transpose()? })
    }

    /// `key` is what follows the record's type, `kind`.
    pub(in crate::groups) fn decode(
        kind: i16,
        key: Bytes,
        value: Option<&[u8]>,
    ) -> Result<(GroupId, Self), RecordError> {
        fn read<M: Message, T>(
            value: Option<&[u8]>,
            convert: impl FnOnce(M) -> T,
        ) -> Result<Option<T>, RecordError> {
            Ok(value.map(decode_value).transpose()?.map(convert))
        }
        let NamedKey { group, name } = if GroupKey::has_version(kind) {
            NamedKey { group: GroupKey::decode(key, kind)?.group, name: String::new() }
        } else if NamedKey::has_version(kind) {
            NamedKey::decode(key, kind)?
        } else {
            return Err(RecordError::UnknownType(kind));
        };
        let entry = match kind {
            EPOCH_KEY => Self::Epoch(read(value, |it: EpochValue| GroupEpoch {
                epoch: it.epoch,
                topics_hash: it.detail,
            })?),
            TARGET_EPOCH_KEY => Self::TargetEpoch(read(value, |it: EpochValue| TargetEpoch {
                epoch: it.epoch,
                computed_ms: it.detail,
            })?),
            MEMBER_KEY => Self::Member(name.into(), read(value, MemberValue::into_member)?),
            TARGET_KEY => Self::Target(name.into(), read(value, TargetValue::into_partitions)?),
            HOLDING_KEY => Self::Holding(name.into(), read(value, HoldingValue::into_holding)?),
            _ => Self::Pattern(name, read(value, PatternValue::into_matches)?),
        };
        Ok((group.into(), entry))
    }
}

impl MemberValue {
    fn of(member: &Member) -> Self {
        let member = member.clone();
        let protocol = |(name, metadata)| ProtocolValue { name, metadata };
        let classic = member.classic.map(|terms| ClassicValue {
            session_timeout_ms: terms.session_timeout_ms,
            protocols: terms.protocols.into_iter().map(protocol).collect(),
        });
        Self {
            instance_id: member.instance_id,
            rack_id: member.rack_id,
            client_id: member.client_id,
            client_host: member.client_host,
            topics: member.topics.into_iter().collect(),
            pattern: Some(member.pattern.unwrap_or_default()),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            assignor: member.assignor,
            classic: NullableClassic(classic),
        }
    }

    fn into_member(self) -> Member {
        let classic = self.classic.0.map(|value| ClassicTerms {
            session_timeout_ms: value.session_timeout_ms,
            protocols: value.protocols.into_iter().map(|it| (it.name, it.metadata)).collect(),
        });
        Member {
            instance_id: self.instance_id,
            rack_id: self.rack_id,
            client_id: self.client_id,
            client_host: self.client_host,
            topics: self.topics.into_iter().collect(),
            pattern: self.pattern.filter(|pattern| !pattern.is_empty()),
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            assignor: self.assignor,
            classic,
        }
    }
}

impl TargetValue {
    fn of(target: &Partitions) -> Self {
        let topic =
            |(topic_id, partitions)| TopicValue { topic_id, partitions, ..Default::default() };
        Self { topics: by_topic(target).into_iter().map(topic).collect() }
    }

    fn into_partitions(self) -> Partitions {
        self.topics.iter().flat_map(|topic| of_topic(topic.topic_id, &topic.partitions)).collect()
    }
}

impl HoldingValue {
    fn of(holding: &Holding) -> Self {
        let topics = |held: &Held| {
            let topic = |(topic_id, partitions): (TopicId, Vec<i32>)| {
                let epochs = of_topic(topic_id, &partitions).map(|id| held[&id]).collect();
                TopicValue { topic_id, partitions, epochs: Some(epochs) }
            };
            by_topic(held.keys()).into_iter().map(topic).collect()
        };
        Self {
            epoch: holding.epoch,
            previous_epoch: holding.previous_epoch,
            progress: match holding.progress {
                Progress::Stable => 0,
                Progress::Revoking => 1,
                Progress::Waiting => 2,
            },
            assigned: topics(&holding.assigned),
            revoking: topics(&holding.revoking),
        }
    }

    fn into_holding(self) -> Holding {
        let held = |topics: &[TopicValue]| {
            let mut held = Held::new();
            for topic in topics {
                let stated = topic.epochs.iter().flatten().copied();
                let epochs = stated.chain(std::iter::repeat(self.epoch.max(0)));
                held.extend(of_topic(topic.topic_id, &topic.partitions).zip(epochs));
            }
            held
        };
        Holding {
            epoch: self.epoch,
            previous_epoch: self.previous_epoch,
            progress: match self.progress {
                0 => Progress::Stable,
                2 => Progress::Waiting,
                // Also for a state from a later release, since this one frees nothing unasked.
                _ => Progress::Revoking,
            },
            assigned: held(&self.assigned),
            revoking: held(&self.revoking),
        }
    }
}

impl PatternValue {
    fn of(matches: &Matches) -> Self {
        let Matches { topics, version, matched_ms } = matches.clone();
        Self { topics: topics.into_iter().collect(), version, matched_ms }
    }

    fn into_matches(self) -> Matches {
        let Self { topics, version, matched_ms } = self;
        Matches { topics: topics.into_iter().collect(), version, matched_ms }
    }
}
