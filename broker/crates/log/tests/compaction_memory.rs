//! Compaction stays within its buffer, however many keys a log has. At full size:
//!
//! ```sh
//! KEYS=10000000 BUFFER_BYTES=134217728 \
//!     cargo test --release -p klamm-log --test compaction_memory -- --nocapture
//! ```
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use klamm_log::{CompactionConfig, FlushScope, Log, LogConfig, LogName, Volume, compact};
use klamm_wire::batch::{self, BatchBuilder};
use klamm_wire::{BrokerId, LeaderEpoch, Offset, PartitionId, TopicId};
use uuid::Uuid;

const BATCH_RECORDS: usize = 500;
/// What a pass needs beside a small buffer: the windows for reading and writing, and one segment's index.
const OTHER_BYTES: usize = 2 << 20;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn compaction_stays_within_its_buffer() {
    let (keys, buffer_bytes) = (setting("KEYS", 60_000), setting("BUFFER_BYTES", 1 << 20));
    let root = tempfile::tempdir().unwrap();
    let volume = Volume::open(&[root.path().to_owned()], BrokerId(0), 8).unwrap();
    let id = PartitionId { topic: TopicId(Uuid::from_u128(1)), index: 0 };
    let compaction = CompactionConfig { max_lag: Some(Duration::ZERO), ..Default::default() };
    let config =
        LogConfig { segment_bytes: 64 << 20, compaction: Some(compaction), ..Default::default() };
    let mut log = volume.open_log(&LogName { topic: "t".into(), id }, config).unwrap();
    write_every_key(&mut log, keys, b"old");
    write_every_key(&mut log, keys, b"new");
    assert!(log.roll_for_compaction(1).unwrap());
    let flush = log.begin_flush(FlushScope::Rolled).unwrap().unwrap();
    log.finish_flush(flush.run().unwrap());
    log.set_high_watermark(log.end_offset());

    let (held_bytes, started) = (HELD_BYTES.load(Relaxed), Instant::now());
    PEAK_BYTES.store(held_bytes, Relaxed);
    let passes = std::iter::from_fn(|| compact(&mut log, buffer_bytes, 1).unwrap()).count();
    let (peak_bytes, took) = (PEAK_BYTES.load(Relaxed) - held_bytes, started.elapsed());
    let kept_bytes = HELD_BYTES.load(Relaxed).saturating_sub(held_bytes);
    println!(
        "{keys} keys written twice, a buffer of {buffer_bytes} bytes: {passes} passes in {took:.1?}, \
         at most {peak_bytes} bytes allocated, {kept_bytes} afterwards"
    );
    assert!(
        LARGEST_BYTES.load(Relaxed) <= buffer_bytes.max(1 << 20),
        "the table of keys is too large"
    );
    let other_bytes = if buffer_bytes < 8 * OTHER_BYTES { OTHER_BYTES } else { 0 };
    assert!(peak_bytes <= buffer_bytes + other_bytes && kept_bytes < 4096);
    assert_holds_only_new_values(&mut log, keys);
}

fn write_every_key(log: &mut Log, keys: usize, value: &[u8]) {
    for first in (0..keys).step_by(BATCH_RECORDS) {
        let mut builder = BatchBuilder::new(0);
        for key in first..keys.min(first + BATCH_RECORDS) {
            builder.push(Some(&key.to_be_bytes()), Some(value));
        }
        log.append(builder.finish(), LeaderEpoch(0), 0).unwrap();
    }
}

fn assert_holds_only_new_values(log: &mut Log, keys: usize) {
    let (mut next, mut found) = (Offset(0), 0_usize);
    while let Some(slice) = log.read(next, log.end_offset(), 1 << 20, true).unwrap() {
        for batch in batch::split(slice.to_bytes().unwrap()).map(Result::unwrap) {
            let visited = batch.for_each_record(|record| {
                assert_eq!(record.key, Some(&found.to_be_bytes()[..]));
                assert_eq!(record.value, Some(&b"new"[..]));
                found += 1;
                ControlFlow::Continue(())
            });
            visited.unwrap();
            next = batch.header.next_offset();
        }
    }
    assert_eq!(found, keys);
}

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
static LARGEST_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged, and the counters neither allocate nor unwind.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK_BYTES.fetch_max(HELD_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        LARGEST_BYTES.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `pointer` came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}
