//! Record batches, well-formed and otherwise.

use std::io::Write;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::write::GzEncoder;
use klamm_wire::batch::{Batch, BatchBuilder, Compression, HEADER_BYTES};
use klamm_wire::{ProducerEpoch, ProducerId};

pub const HOUR_MS: i64 = 3_600_000;

/// When the run began.
pub static START_MS: LazyLock<i64> = LazyLock::new(now_ms);

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("after 1970").as_millis() as i64
}

/// The usual timestamp: the same for both sides, within retention, and never a broker's own.
pub fn yesterday() -> i64 {
    *START_MS - 24 * HOUR_MS
}

#[derive(Clone, Default)]
pub struct Record {
    pub offset_delta: i64,
    pub timestamp_delta: i64,
    pub key: Option<String>,
    pub value: Option<String>,
    pub headers: Vec<(Option<&'static str>, Option<&'static str>)>,
}

pub fn records(count: i64) -> Vec<Record> {
    let record = |index| Record {
        offset_delta: index,
        key: Some(format!("key{index}")),
        value: Some(format!("value{index}")),
        ..Record::default()
    };
    (0..count).map(record).collect()
}

pub fn plain(count: i64) -> Batch {
    of(&records(count))
}

pub fn of(records: &[Record]) -> Batch {
    let newest = records.iter().map(|record| record.timestamp_delta).max().unwrap_or(0);
    altered(BatchBuilder::new(yesterday()).finish(), |batch| {
        batch.header.record_count = records.len() as i32;
        batch.header.last_offset_delta = records.len() as i32 - 1;
        batch.header.max_timestamp += newest;
        batch.body = records.iter().flat_map(encode).collect();
    })
}

/// A record for each of these distances from [`yesterday`].
pub fn timed(deltas_ms: &[i64]) -> Batch {
    let mut records = records(deltas_ms.len() as i64);
    records.iter_mut().zip(deltas_ms).for_each(|(record, &delta)| record.timestamp_delta = delta);
    of(&records)
}

pub fn sized(value_bytes: usize) -> Batch {
    of(&[Record { value: Some("x".repeat(value_bytes)), ..Record::default() }])
}

pub fn compressed(codec: Compression) -> Batch {
    let mut builder = BatchBuilder::new(yesterday()).compression(codec);
    builder.push(Some(b"key"), Some(b"first"));
    builder.push(Some(b"key"), Some(b"second"));
    builder.finish()
}

pub fn gzipped(batch: Batch) -> Batch {
    altered(batch, |batch| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(&batch.body).expect("in memory");
        batch.body = encoder.finish().expect("in memory").into();
        batch.header.attributes |= Compression::Gzip as i16;
    })
}

pub fn sequenced(producer: i64, epoch: i16, sequence: i32, count: i64) -> Batch {
    altered(plain(count), |batch| {
        batch.header.producer_id = ProducerId(producer);
        batch.header.producer_epoch = ProducerEpoch(epoch);
        batch.header.base_sequence = sequence;
    })
}

pub fn transactional(batch: Batch) -> Batch {
    const TRANSACTIONAL: i16 = 1 << 4;
    altered(batch, |batch| batch.header.attributes |= TRANSACTIONAL)
}

/// Changes a batch, and makes its length and CRC true again.
pub fn altered(mut batch: Batch, change: impl FnOnce(&mut Batch)) -> Batch {
    const UNCOUNTED_BYTES: usize = 12;
    change(&mut batch);
    batch.header.batch_length = (HEADER_BYTES - UNCOUNTED_BYTES + batch.body.len()) as i32;
    batch.header.crc = batch.header.compute_crc(&batch.body);
    batch
}

fn encode(record: &Record) -> Vec<u8> {
    let mut fields = vec![0];
    put_number(&mut fields, record.timestamp_delta);
    put_number(&mut fields, record.offset_delta);
    put_text(&mut fields, record.key.as_deref());
    put_text(&mut fields, record.value.as_deref());
    put_number(&mut fields, record.headers.len() as i64);
    for &(key, value) in &record.headers {
        put_text(&mut fields, key);
        put_text(&mut fields, value);
    }
    let mut bytes = Vec::new();
    put_number(&mut bytes, fields.len() as i64);
    [bytes, fields].concat()
}

fn put_text(bytes: &mut Vec<u8>, text: Option<&str>) {
    put_number(bytes, text.map_or(-1, |text| text.len() as i64));
    bytes.extend(text.unwrap_or_default().bytes());
}

fn put_number(bytes: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
}
