//! Ids, epochs and offsets as distinct types, so that one cannot be passed for another.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl $name {
            /// The protocol's "none" or "unknown", and the default, since 0 is a real value.
            pub const NONE: Self = Self(-1);

            /// The value, unless it is one of the negative sentinels.
            pub fn known(self) -> Option<Self> {
                (self.0 >= 0).then_some(self)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::NONE
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// A broker's `node.id`.
    BrokerId(i32);
    /// One registration of a broker, from a counter that the whole cluster shares.
    BrokerEpoch(i64);
    /// Rises whenever a partition's leader changes, or a replica leaves it.
    LeaderEpoch(i32);
    /// Rises with every change to a partition's metadata.
    PartitionEpoch(i32);
    /// A record's position in its partition.
    Offset(i64);
    /// An idempotent producer.
    ProducerId(i64);
    /// Fences older incarnations of a producer.
    ProducerEpoch(i16);
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// Text that is not an id in Kafka's spelling.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an id: expected 22 characters of URL-safe base64")]
pub struct InvalidId(String);

macro_rules! uuids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub Uuid);

        impl $name {
            /// The protocol's "none": all zeroes.
            pub const NONE: Self = Self(Uuid::nil());
        }

        /// Kafka's spelling: URL-safe base64.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok();
                let uuid = bytes.and_then(|bytes| Uuid::from_slice(&bytes).ok());
                uuid.map(Self).ok_or_else(|| InvalidId(text.to_owned()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
    )*};
}

uuids! {
    /// Tells a topic from an earlier or later one of the same name.
    TopicId;
    /// Ties volumes and metadata to one cluster.
    ClusterId;
    /// Tells a broker's volume from an empty replacement.
    VolumeId;
}

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

/// Where a log, or one leader epoch within it, ends. Ordered so that the longer log is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EpochEnd {
    pub epoch: LeaderEpoch,
    /// The first offset after the epoch.
    pub offset: Offset,
}
