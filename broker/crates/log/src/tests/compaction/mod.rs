//! Compaction, and what its tests share.

mod crashes;
mod interruptions;
mod model;
mod rules;
mod transactions;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::*;
use crate::{Compacted, CompactionConfig, CompactionHost, compact};

const BUFFER_BYTES: usize = 1 << 20;
const DELETE_RETENTION_MS: i64 = 100;

/// An offset, a key and a value.
type Entry = (i64, String, Option<String>);

/// Due as soon as anything is dirty.
fn eager() -> CompactionConfig {
    let delete_retention = Duration::from_millis(DELETE_RETENTION_MS as u64);
    CompactionConfig { delete_retention, min_dirty_ratio: 0.0, ..CompactionConfig::default() }
}

fn compacting(segment_bytes: u64, compaction: CompactionConfig) -> LogConfig {
    LogConfig { compaction: Some(compaction), ..segments_of(segment_bytes) }
}

/// From words such as `a=1`, and `a` for a tombstone.
fn keyed(mut builder: BatchBuilder, words: &str) -> Batch {
    for word in words.split(' ') {
        let (key, value) = word.split_once('=').map_or((word, None), |(k, v)| (k, Some(v)));
        builder.push(Some(key.as_bytes()), value.map(str::as_bytes));
    }
    builder.finish()
}

/// Appends a batch for each of `batches`, then seals, flushes and commits their segment.
fn add_segment(log: &mut Log, timestamp_ms: i64, batches: &[&str]) {
    for words in batches {
        append(log, keyed(BatchBuilder::new(timestamp_ms), words)).unwrap();
    }
    seal(log);
}

fn seal(log: &mut Log) {
    log.roll().unwrap();
    flush(log, FlushScope::Rolled);
    log.set_high_watermark(log.end_offset());
}

/// Makes passes until none is due.
fn clean(log: &mut Log, buffer_bytes: usize, now_ms: i64) -> Vec<Compacted> {
    let passes = std::iter::from_fn(|| compact(log, buffer_bytes, now_ms).unwrap());
    let passes: Vec<_> = passes.take(1000).collect();
    assert!(passes.len() < 1000, "compaction never ends");
    passes
}

fn entries(log: &mut Log) -> Vec<Entry> {
    entries_of(read_all(log))
}

fn entries_of(batches: Vec<Batch>) -> Vec<Entry> {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let mut entries = Vec::new();
    for batch in batches {
        batch.verify_crc().unwrap();
        let visited = batch.for_each_record(|record| {
            let key = text(record.key.unwrap_or_default());
            entries.push((record.offset.0, key, record.value.map(text)));
            ControlFlow::Continue(())
        });
        visited.unwrap();
    }
    entries
}

/// The records, as words such as `7:a=1`.
fn listing(log: &mut Log) -> String {
    let word = |(offset, key, value): Entry| match value {
        Some(value) => format!("{offset}:{key}={value}"),
        None => format!("{offset}:{key}"),
    };
    entries(log).into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// What a consumer makes of the records.
fn table(entries: &[Entry]) -> BTreeMap<&str, &str> {
    let newest: BTreeMap<_, _> = entries.iter().map(|(_, key, value)| (key, value)).collect();
    newest.into_iter().filter_map(|(key, value)| Some((&key[..], value.as_deref()?))).collect()
}

fn assert_tidy(disk: &Disk) {
    assert_eq!(
        [disk.files("tmp"), disk.files("merging"), disk.files("cut")].concat(),
        [""; 0].map(PathBuf::from)
    );
}
