//! Fetched bytes as batches and records, since equal records need not compress to equal bytes.

use std::ops::ControlFlow;

use bytes::Bytes;
use klamm_wire::batch::{self, Batch, Compression};

use super::value::Value;

/// `literal` is the bytes' `Debug` text.
pub fn decode(literal: &str) -> Value {
    let bytes = unescape(literal);
    let (mut batches, mut partial_bytes) = (Vec::new(), bytes.len());
    for batch in batch::split(bytes) {
        batches.push(batch.map_or_else(Value::leaf, |batch| {
            partial_bytes -= batch.header.size_bytes();
            describe(&batch)
        }));
    }
    let partial_bytes = Value::leaf(partial_bytes);
    Value::Struct(vec![
        ("batches".into(), Value::List(batches)),
        ("partial_bytes".into(), partial_bytes),
    ])
}

fn describe(batch: &Batch) -> Value {
    let Value::Struct(mut fields) = Value::of(&batch.header) else { unreachable!("it has fields") };
    let is_compressed = batch.header.compression() != Compression::None;
    fields.retain(|(name, _)| name != "crc" && !(name == "batch_length" && is_compressed));
    let text = |bytes: Option<&[u8]>| Value::of(&bytes.map(String::from_utf8_lossy));
    let mut entries = Vec::new();
    let read = batch.for_each_record(|record| {
        entries.push(Value::Struct(vec![
            ("offset".into(), Value::leaf(record.offset)),
            ("timestamp".into(), Value::leaf(record.timestamp)),
            ("record_key".into(), text(record.key)),
            ("value".into(), text(record.value)),
        ]));
        ControlFlow::Continue(())
    });
    fields.push(("is_sound".into(), Value::leaf(batch.verify_crc().and(read).is_ok())));
    fields.push(("entries".into(), Value::List(entries)));
    Value::Struct(fields)
}

fn unescape(literal: &str) -> Bytes {
    let (mut rest, mut bytes) = (&literal.as_bytes()[2..literal.len() - 1], Vec::new());
    loop {
        let (byte, width) = match rest {
            [] => return bytes.into(),
            [b'\\', b'x', high, low, ..] => {
                let digit = |&digit: &u8| char::from(digit).to_digit(16).expect("hex") as u8;
                ((digit(high) << 4) | digit(low), 4)
            }
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
}
