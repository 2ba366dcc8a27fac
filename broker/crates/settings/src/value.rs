//! The types that settings have in memory, and how each is read from its canonical text.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use klamm_wire::BrokerId;
use klamm_wire::batch::{Compression, TimestampType};

use crate::Endpoint;
use crate::rule::{items, replica};

/// Where the cluster's metadata lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreLocation {
    /// Inside the first of `log.dirs`.
    Embedded,
    Dir(PathBuf),
    Kubernetes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// How old records leave a log. With neither, they stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub delete: bool,
    pub compact: bool,
}

/// Which way a live group may move between the classic and the consumer protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationPolicy {
    pub upgrade: bool,
    pub downgrade: bool,
}

/// Which replica a consumer is told to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaSelector {
    Leader,
    SameRack,
}

/// The replicas of a topic whose catching up counts against a replication throttle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    Listed(BTreeSet<(i32, BrokerId)>),
}

impl ThrottledReplicas {
    pub fn contains(&self, partition: i32, broker: BrokerId) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, broker)),
        }
    }
}

/// A field's type. An unset setting reads as empty text.
pub(crate) trait Value: Sized {
    /// `None` only if the table pairs this type with a rule that does not fit it.
    fn read(name: &str, text: &str) -> Option<Self>;
}

macro_rules! values {
    ($($($type:ty),+ => |$name:pat_param, $text:ident| $read:expr;)*) => {$($(
        impl Value for $type {
            fn read($name: &str, $text: &str) -> Option<Self> {
                $read
            }
        }
    )+)*};
}

values! {
    bool, i16, i32, i64, u64, f64, String => |_, text| text.parse().ok();
    BrokerId => |_, text| text.parse().ok().map(BrokerId);
    usize => |_, text| Some(usize::try_from(text.parse::<i64>().ok()?).unwrap_or(usize::MAX));
    Duration => |name, text| {
        let millis = u64::try_from(to_millis(name, text.parse().ok()?));
        Some(Duration::from_millis(millis.unwrap_or(i64::MAX.unsigned_abs())))
    };
    Option<i16>, Option<u64>, Option<usize>, Option<Duration> => |name, text| match text {
        // Kafka spells "no limit" as a negative number in some settings, and as the greatest in others.
        "" | "9223372036854775807" => Some(None),
        _ if text.starts_with('-') => Some(None),
        _ => Value::read(name, text).map(Some),
    };
    Option<String> => |_, text| Some((!text.is_empty()).then(|| text.to_owned()));
    Vec<String> => |_, text| Some(items(text).map(str::to_owned).collect());
    BTreeSet<String> => |_, text| Some(text.split_terminator(';').map(str::to_owned).collect());
    MigrationPolicy => |_, text| Some(Self {
        upgrade: matches!(text, "bidirectional" | "upgrade"),
        downgrade: matches!(text, "bidirectional" | "downgrade"),
    });
    ReplicaSelector => |_, text| Some(if text.contains("RackAware") { Self::SameRack } else { Self::Leader });
    ThrottledReplicas => |_, text| match text {
        "*" => Some(Self::All),
        _ => {
            let listed = items(text).map(|item| replica(item).map(|(index, id)| (index, BrokerId(id))));
            listed.collect::<Option<_>>().map(Self::Listed)
        }
    };
    Vec<PathBuf> => |_, text| Some(items(text).map(PathBuf::from).collect());
    Vec<BrokerId> => |name, text| items(text).map(|id| Value::read(name, id)).collect();
    Vec<Endpoint> => |_, text| items(text).map(Endpoint::parse).collect();
    StoreLocation => |_, text| match text {
        "embedded" => Some(Self::Embedded),
        "kubernetes" => Some(Self::Kubernetes),
        _ => text.strip_prefix("dir:").map(|path| Self::Dir(path.into())),
    };
    LogFormat => |_, text| match text {
        "text" => Some(Self::Text),
        "json" => Some(Self::Json),
        _ => None,
    };
    CleanupPolicy => |_, text| Some(Self { delete: text.contains("delete"), compact: text.contains("compact") });
    TimestampType => |_, text| match text {
        "CreateTime" => Some(Self::CreateTime),
        "LogAppendTime" => Some(Self::LogAppendTime),
        _ => None,
    };
    Option<Compression> => |_, text| match text {
        "producer" => Some(None),
        "uncompressed" => Some(Some(Compression::None)),
        "gzip" => Some(Some(Compression::Gzip)),
        "snappy" => Some(Some(Compression::Snappy)),
        "lz4" => Some(Some(Compression::Lz4)),
        "zstd" => Some(Some(Compression::Zstd)),
        _ => None,
    };
}

/// Converts from the unit that ends a setting's name. Other units, and -1, pass unchanged.
pub(crate) fn to_millis(name: &str, amount: i64) -> i64 {
    let unit_ms = match name.rsplit('.').next() {
        Some("seconds") => 1000,
        Some("minutes") => 60_000,
        Some("hours") => 3_600_000,
        _ => 1,
    };
    amount.saturating_mul(unit_ms).max(-1)
}
