//! The batch parser, as producers and leaders reach it. An input is a byte of options, then a batch.

use std::ops::ControlFlow;

use bytes::Bytes;
use klamm_wire::batch::{
    self, Batch, BatchBuilder, BatchHeader, Compression, HEADER_BYTES, ProduceRules, TimestampType,
    validate_produced,
};
use klamm_wire::{ProducerEpoch, ProducerId};

const NOW_MS: i64 = 1_000_000;

/// Without this option the length and CRC are made true, which no mutation would achieve.
const UNSEALED: u8 = 1;
const LOG_APPEND_TIME: u8 = 2;
const REQUIRE_KEYS: u8 = 4;
/// The bits from here up are one more than the id of the topic's codec. Other values keep the
/// producer's.
const CODEC_SHIFT: u8 = 5;

/// Returns whether a producer's batch was accepted.
pub fn check(input: &[u8]) -> bool {
    let Some((&options, bytes)) = input.split_first() else { return false };
    let mut bytes = bytes.to_vec();
    if options & UNSEALED == 0 {
        seal(&mut bytes);
    }
    let bytes = Bytes::from(bytes);
    let mut split_bytes = 0;
    for batch in batch::split(bytes.clone()).flatten() {
        split_bytes += batch.header.size_bytes();
        check_filter(&batch);
    }
    assert!(split_bytes <= bytes.len());

    let rules = ProduceRules {
        max_batch_bytes: 1 << 20,
        compression: Compression::ALL
            .get(usize::from(options >> CODEC_SHIFT).wrapping_sub(1))
            .copied(),
        timestamp_type: match options & LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        },
        timestamp_before_max_ms: i64::MAX,
        timestamp_after_max_ms: NOW_MS,
        require_keys: options & REQUIRE_KEYS != 0,
        zstd_allowed: true,
        now_ms: NOW_MS,
    };
    let Ok(accepted) = validate_produced(bytes.clone(), &rules) else { return false };

    // A follower and a consumer must get from it what the producer put in.
    let stored: Vec<_> = batch::split(accepted.to_bytes()).collect();
    assert_eq!(stored, [Ok(accepted.clone())]);
    assert_eq!(accepted.verify_crc(), Ok(()));
    let read = records(&accepted).expect("an accepted batch is readable");
    assert!(read.iter().map(|(offset, ..)| *offset).eq(0..accepted.header.record_count.into()));
    let sent = batch::split(bytes).flatten().next().expect("an accepted batch is whole");
    assert!(records(&sent) == Some(read));
    true
}

/// Compaction must leave of a readable batch exactly the records that it chose.
fn check_filter(batch: &Batch) {
    let filtered = batch.filter(Some(NOW_MS), |record| record.offset.0 % 2 == 1);
    let mut chosen = records(batch);
    chosen.iter_mut().for_each(|all| all.retain(|(offset, ..)| offset % 2 == 1));
    assert!(filtered.ok().and_then(|it| records(it.as_ref().unwrap_or(batch))) == chosen);
}

type Record = (i64, Option<Vec<u8>>, Option<Vec<u8>>);

fn records(batch: &Batch) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    let visited = batch.for_each_record(|record| {
        records.push((record.offset.0, record.key.map(Vec::from), record.value.map(Vec::from)));
        ControlFlow::Continue(())
    });
    visited.ok().map(|()| records)
}

/// Makes `bytes` one batch with a true length and CRC, as far as its header can be read.
pub(crate) fn seal(bytes: &mut [u8]) {
    const LENGTH_END: usize = 12;
    if bytes.len() < HEADER_BYTES {
        return;
    }
    let length = (bytes.len() - LENGTH_END) as u32;
    bytes[LENGTH_END - 4..LENGTH_END].copy_from_slice(&length.to_be_bytes());
    if let Ok(mut header) = BatchHeader::parse(bytes) {
        header.crc = header.compute_crc(&bytes[HEADER_BYTES..]);
        bytes[..HEADER_BYTES].copy_from_slice(&header.to_bytes());
    }
}

/// A batch in each codec, for a topic that keeps it and for one that recompresses.
pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = Compression::ALL.into_iter().flat_map(|codec| {
        let builder = BatchBuilder::new(NOW_MS).producer(ProducerId(1), ProducerEpoch(0), 0);
        let mut builder = builder.compression(codec);
        builder.push(Some(b"key"), Some(&b"value ".repeat(20)));
        builder.push(Some(b""), None);
        let batch = builder.finish().to_bytes();
        [0, (Compression::Lz4 as u8 + 1) << CODEC_SHIFT]
            .map(|options| [&[options][..], &batch].concat())
    });
    seeds.collect()
}
