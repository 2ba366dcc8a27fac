//! Partition logs on disk. A [`Volume`] owns the directories and hands out one [`Log`] per
//! partition. `docs/storage.md` describes the files and what survives a crash.

mod compaction;
mod config;
mod disk;
mod envelope;
mod epochs;
mod error;
mod file_cache;
mod folder;
mod index;
mod log;
mod name;
mod outline;
mod producers;
mod scan;
mod segment;
mod snapshot;
#[cfg(test)]
mod tests;
mod transaction_index;
mod volume;

pub use compaction::{Compacted, CompactionHost, compact};
pub use config::{CompactionConfig, LogConfig};
pub use epochs::Epochs;
pub use error::LogError;
pub use log::{Appended, Flush, FlushScope, Flushed, Log, Slice, TimestampedOffset};
pub use name::LogName;
pub use outline::Outline;
pub use producers::{ActiveProducer, Producers};
pub use transaction_index::{Aborted, TransactionIndex};
pub use volume::{Checkpoint, MetadataCopy, Volume};
