//! Batches: their layout against the oracle, and what a producer may and may not send.

use std::ops::ControlFlow;

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::records::{self as theirs, RecordBatchDecoder, RecordBatchEncoder};
use klamm_wire::batch::{
    Batch, BatchBuilder, BatchError, BatchHeader, Compression, HEADER_BYTES, ProduceRules,
    RefusedRecord, TimestampType, split, validate_produced,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use crate::allocation::{Usage, measure};
use crate::samples::damage;

const NOW_MS: i64 = 1_000_000;

pub const RULES: ProduceRules = ProduceRules {
    max_batch_bytes: 1 << 20,
    compression: None,
    timestamp_type: TimestampType::CreateTime,
    timestamp_before_max_ms: i64::MAX,
    timestamp_after_max_ms: i64::MAX,
    require_keys: false,
    zstd_allowed: true,
    now_ms: NOW_MS,
};

/// Two uncompressed records, the second without a key.
pub fn plain() -> Batch {
    let mut builder = BatchBuilder::new(NOW_MS);
    builder.push(Some(b"key"), None);
    builder.push(None, Some(b"value"));
    builder.finish()
}

/// With the length and CRC that its other bytes call for.
pub fn sealed(mut batch: Batch) -> Bytes {
    batch.header.batch_length = (HEADER_BYTES - 12 + batch.body.len()) as i32;
    batch.header.crc = batch.header.compute_crc(&batch.body);
    batch.to_bytes()
}

fn edited(edit: impl FnOnce(&mut BatchHeader)) -> Bytes {
    let mut batch = plain();
    edit(&mut batch.header);
    sealed(batch)
}

fn random_records(count: i32, max_field_bytes: usize, rng: &mut Rng) -> Vec<theirs::Record> {
    let field = |rng: &mut Rng| {
        let length = rng.usize(..max_field_bytes);
        (rng.u8(..5) > 0).then(|| (0..length).map(|_| rng.u8(..4)).collect::<Bytes>())
    };
    let record = |index| theirs::Record {
        transactional: true,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 3,
        producer_id: 4,
        producer_epoch: 5,
        timestamp_type: theirs::TimestampType::Creation,
        offset: i64::from(index),
        sequence: 6 + index,
        timestamp: rng.i64(0..2 * NOW_MS),
        key: field(rng),
        value: field(rng),
        headers: (0..rng.u8(..3)).map(|i| (format!("h{i}").into(), field(rng))).collect(),
    };
    (0..count).map(record).collect()
}

fn their_codec(codec: Compression) -> theirs::Compression {
    use theirs::Compression::{Gzip, Lz4, None, Snappy, Zstd};
    [None, Gzip, Snappy, Lz4, Zstd][codec as usize]
}

fn their_batch(records: &[theirs::Record], codec: Compression) -> Bytes {
    let mut bytes = bytes::BytesMut::new();
    let options = theirs::RecordEncodeOptions { version: 2, compression: their_codec(codec) };
    RecordBatchEncoder::encode(&mut bytes, records, &options).unwrap();
    bytes.freeze()
}

fn assert_holds(batch: &Batch, records: &[theirs::Record]) {
    let mut expected = records.iter();
    let visited = batch.for_each_record(|ours| {
        let theirs = expected.next().unwrap();
        assert_eq!((ours.offset.0, ours.timestamp), (theirs.offset, theirs.timestamp));
        assert_eq!((ours.key, ours.value), (theirs.key.as_deref(), theirs.value.as_deref()));
        ControlFlow::Continue(())
    });
    assert_eq!((visited, expected.len()), (Ok(()), 0));
}

#[test]
fn the_oracles_batches_are_read_and_kept_as_received_in_every_codec() {
    let rng = &mut Rng::with_seed(3);
    for (codec, count) in Compression::ALL.into_iter().flat_map(|c| [(c, 1), (c, 400)]) {
        let records = random_records(count, 300, rng);
        let bytes = their_batch(&records, codec);
        let batch = validate_produced(bytes.clone(), &RULES).unwrap();
        assert_eq!(batch.to_bytes(), bytes);
        assert_eq!(batch.body.as_ptr(), bytes[HEADER_BYTES..].as_ptr());
        assert_holds(&batch, &records);
        let header = batch.header;
        assert_eq!((header.compression(), header.leader_epoch), (codec, LeaderEpoch(3)));
        assert_eq!((header.producer_id, header.producer_epoch), (ProducerId(4), ProducerEpoch(5)));
        assert_eq!((header.base_sequence, header.last_sequence()), (6, 5 + count));
        assert_eq!((header.next_offset().0, header.size_bytes()), (count.into(), bytes.len()));
        assert!(header.is_transactional() && !header.is_control());
    }
}

#[test]
fn the_oracle_reads_what_is_built_in_every_codec() {
    for codec in Compression::ALL {
        let builder = BatchBuilder::new(NOW_MS).compression(codec);
        let mut builder = builder.producer(ProducerId(4), ProducerEpoch(5), 6);
        for record in random_records(400, 300, &mut Rng::with_seed(4)) {
            builder.push(record.key.as_deref(), record.value.as_deref());
        }
        let mut batch = builder.finish();
        batch.header.base_offset = Offset(100);
        let read = RecordBatchDecoder::decode(&mut batch.to_bytes()).unwrap();
        assert_eq!((read.compression, read.records.len()), (their_codec(codec), 400));
        assert_eq!((read.records[1].producer_id, read.records[1].sequence), (4, 7));
        assert_holds(&batch, &read.records);
    }
}

#[test]
fn the_oracle_reads_a_filtered_batch_as_the_records_that_were_kept() {
    let records = random_records(60, 50, &mut Rng::with_seed(8));
    let kept: Vec<_> = records.iter().filter(|record| record.offset % 3 == 1).collect();
    for codec in Compression::ALL {
        for horizon_ms in [None, Some(5), Some(1 << 50)] {
            let whole = split(their_batch(&records, codec)).next().unwrap().unwrap();
            let batch =
                whole.filter(horizon_ms, |record| record.offset.0 % 3 == 1).unwrap().unwrap();
            let (header, was) = (batch.header, whole.header);
            assert_eq!((header.compression(), header.delete_horizon_ms()), (codec, horizon_ms));
            assert_eq!(
                (header.next_offset(), header.last_sequence()),
                (was.next_offset(), was.last_sequence())
            );
            assert_eq!(header.base_timestamp, horizon_ms.unwrap_or(kept[0].timestamp));
            assert_eq!(Some(header.max_timestamp), kept.iter().map(|it| it.timestamp).max());

            let read = RecordBatchDecoder::decode(&mut batch.to_bytes()).unwrap().records;
            let delete_horizon = horizon_ms.is_some();
            let expected = kept.iter().map(|&it| theirs::Record { delete_horizon, ..it.clone() });
            assert_eq!(read, expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_delete_horizon_is_set_once_and_only_for_a_tombstone() {
    let stamped = plain().filter(Some(i64::MAX), |_| true).unwrap().unwrap();
    assert_eq!(stamped.header.delete_horizon_ms(), Some(i64::MAX));
    assert_eq!(stamped.filter(Some(7), |record| record.timestamp == NOW_MS), Ok(None));
    let values = plain().filter(Some(7), |record| record.value.is_some()).unwrap().unwrap();
    assert_eq!(values.header.delete_horizon_ms(), None);

    let empty = stamped.filter(None, |_| false).unwrap().unwrap();
    assert_eq!((empty.header.size_bytes(), empty.header.delete_horizon_ms()), (HEADER_BYTES, None));
    assert_eq!((empty.header.next_offset(), empty.verify_crc()), (Offset(2), Ok(())));
}

#[test]
fn a_topics_codec_replaces_the_producers_and_keeps_every_record() {
    let records = random_records(20, 100, &mut Rng::with_seed(5));
    for from in Compression::ALL {
        for to in Compression::ALL {
            let rules = ProduceRules { compression: Some(to), ..RULES };
            let batch = validate_produced(their_batch(&records, from), &rules).unwrap();
            let read = RecordBatchDecoder::decode(&mut batch.to_bytes()).unwrap();
            assert_eq!((read.compression, &read.records), (their_codec(to), &records));
        }
    }
}

#[test]
fn the_size_limit_is_exact_and_applies_again_after_recompression() {
    let mut builder = BatchBuilder::new(NOW_MS).compression(Compression::Zstd);
    builder.push(None, Some(&[0; 10_000]));
    let bytes = builder.finish().to_bytes();
    let code = |max_batch_bytes, compression| {
        let rules = ProduceRules { max_batch_bytes, compression, ..RULES };
        validate_produced(bytes.clone(), &rules).err().map(|error| error.code())
    };
    assert_eq!(code(bytes.len(), None), None);
    assert_eq!(code(bytes.len() - 1, None), Some(ErrorCode::MESSAGE_TOO_LARGE));
    assert_eq!(code(5000, Some(Compression::None)), Some(ErrorCode::MESSAGE_TOO_LARGE));
}

#[test]
fn validation_allocates_nothing_once_a_thread_is_warm() {
    let records = random_records(100, 100, &mut Rng::with_seed(6));
    for codec in Compression::ALL {
        let bytes = their_batch(&records, codec);
        validate_produced(bytes.clone(), &RULES).unwrap();
        let (result, usage) = measure(|| validate_produced(bytes.clone(), &RULES));
        assert_eq!((result.is_ok(), usage), (true, Usage::NONE), "{codec}");
    }
}

#[test]
fn unsound_batches_are_refused_with_kafkas_codes() {
    let good = plain().to_bytes();
    let with_byte = |position: usize, byte| {
        let mut bytes = good.to_vec();
        bytes[position] = byte;
        Bytes::from(bytes)
    };
    let with_records = |count, body: &'static [u8]| {
        let header =
            BatchHeader { record_count: count, last_offset_delta: count - 1, ..plain().header };
        sealed(Batch { header, body: body.into() })
    };
    let producer = |id, epoch, sequence| {
        edited(|h| {
            (h.producer_id, h.producer_epoch) = (ProducerId(id), ProducerEpoch(epoch));
            h.base_sequence = sequence;
        })
    };
    assert!(validate_produced(with_records(1, b"\x0c\0\0\0\x01\x01\0"), &RULES).is_ok());
    assert!(validate_produced(producer(0, 0, 0), &RULES).is_ok());

    let invalid = [
        ("nothing", Bytes::new()),
        ("half a batch", good.slice(..good.len() - 1)),
        ("two batches", good.repeat(2).into()),
        ("an old format", with_byte(16, 1)),
        ("a control batch", edited(|h| h.attributes |= 0x20)),
        ("a base offset", edited(|h| h.base_offset = Offset(1))),
        ("a gap in offsets", edited(|h| h.last_offset_delta = 2)),
        ("a transaction without a producer", edited(|h| h.attributes |= 0x10)),
        ("no epoch", producer(1, -1, 0)),
        ("no sequence", producer(1, 0, -1)),
        ("no records", with_records(0, b"")),
        ("too few records", with_records(i32::MAX, b"\x0c\0\0\0\x01\x01\0")),
        ("bytes after the records", with_records(1, b"\x0c\0\0\0\x01\x01\0\0")),
        ("a wrong offset delta", with_records(1, b"\x0c\0\0\x02\x01\x01\0")),
        ("a padded record", with_records(1, b"\x0e\0\0\0\x01\x01\0\0")),
        ("a key beyond its record", with_records(1, b"\x0c\0\0\0\x7e\x01\0")),
        ("a negative header count", with_records(1, b"\x0c\0\0\0\x01\x01\x01")),
        ("a null header key", with_records(1, b"\x10\0\0\0\x01\x01\x02\x01\x01")),
        ("a six-byte varint", with_records(1, b"\x16\0\0\x80\x80\x80\x80\x80\0\x01\x01\0")),
        ("a codec that was not used", edited(|h| h.attributes |= 1)),
    ];
    let corrupt = [
        ("a flipped bit", with_byte(good.len() - 2, b'E')),
        ("an unknown format", with_byte(16, 3)),
        ("a negative length", with_byte(8, 0xff)),
    ];
    let unsupported = [("an unknown codec", edited(|h| h.attributes |= 5))];
    for (cases, code) in [
        (&invalid[..], ErrorCode::INVALID_RECORD),
        (&corrupt, ErrorCode::CORRUPT_MESSAGE),
        (&unsupported, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE),
    ] {
        for (case, bytes) in cases {
            assert_eq!(
                validate_produced(bytes.clone(), &RULES).expect_err(case).code(),
                code,
                "{case}"
            );
        }
    }
}

#[test]
fn rules_can_require_keys_and_forbid_zstd() {
    let result =
        validate_produced(plain().to_bytes(), &ProduceRules { require_keys: true, ..RULES });
    assert_eq!(result, Err(BatchError::Records(vec![RefusedRecord::MissingKey { index: 1 }])));
    let zstd = edited(|h| h.attributes |= Compression::Zstd as i16);
    let result = validate_produced(zstd, &ProduceRules { zstd_allowed: false, ..RULES });
    assert_eq!(result, Err(BatchError::ZstdNotAllowed));
}

#[test]
fn timestamps_must_lie_within_the_topics_bounds() {
    let rules = ProduceRules { timestamp_before_max_ms: 10, timestamp_after_max_ms: 20, ..RULES };
    let code = |timestamp| {
        let bytes = edited(|h| h.base_timestamp = timestamp);
        validate_produced(bytes, &rules).err().map(|error| error.code())
    };
    assert_eq!([NOW_MS - 10, NOW_MS + 20, -1].map(code), [None; 3]);
    let outside = [NOW_MS - 11, NOW_MS + 21, i64::MIN, i64::MAX];
    assert_eq!(outside.map(code), [Some(ErrorCode::INVALID_TIMESTAMP); 4]);
}

#[test]
fn a_wrong_max_timestamp_or_timestamp_type_is_corrected() {
    for bytes in [edited(|h| h.max_timestamp = -1), edited(|h| h.attributes |= 0x08)] {
        assert_eq!(validate_produced(bytes, &RULES), Ok(plain()));
    }
}

#[test]
fn log_append_time_stamps_the_batch_whatever_the_producers_clock_says() {
    let timestamp_type = TimestampType::LogAppendTime;
    let rules = ProduceRules { timestamp_type, timestamp_after_max_ms: 0, now_ms: 5, ..RULES };
    let batch = validate_produced(plain().to_bytes(), &rules).unwrap();
    assert_eq!((batch.header.timestamp_type(), batch.verify_crc()), (timestamp_type, Ok(())));
    let mut timestamps = Vec::new();
    let visited = batch.for_each_record(|record| {
        timestamps.push(record.timestamp);
        ControlFlow::Break(())
    });
    assert_eq!((visited, timestamps), (Ok(()), vec![5]));
    assert_eq!(validate_produced(batch.to_bytes(), &rules), Err(BatchError::ClaimsLogAppendTime));
}

#[test]
fn sequences_wrap_to_zero() {
    let last = |base_sequence| BatchHeader { base_sequence, ..plain().header }.last_sequence();
    assert_eq!([i32::MAX - 1, i32::MAX, -1].map(last), [i32::MAX, 0, -1]);
}

#[test]
fn a_header_may_be_compacted_but_may_not_overflow_its_offsets() {
    assert!(BatchHeader::parse(&edited(|h| h.record_count = 0)).is_ok());
    let overflowing = BatchHeader::parse(&edited(|h| h.base_offset = Offset(i64::MAX - 1)));
    assert!(matches!(overflowing, Err(BatchError::Offsets { .. })));
}

#[test]
fn splitting_ends_quietly_at_a_partial_batch_and_once_at_an_error() {
    let one = plain().to_bytes();
    let three = Bytes::from(one.repeat(3));
    for cut in 0..=three.len() {
        let batches: Vec<_> = split(three.slice(..cut)).collect();
        assert_eq!(batches, vec![Ok(plain()); cut / one.len()]);
    }
    let batches: Vec<_> = split([&one[..], &[9; 100], &one].concat().into()).collect();
    assert_eq!(batches, [Ok(plain()), Err(BatchError::Magic(9))]);
}

#[test]
fn a_damaged_batch_with_a_true_crc_is_refused_or_readable() {
    let rng = &mut Rng::with_seed(7);
    for codec in Compression::ALL {
        let bytes = their_batch(&random_records(5, 20, rng), codec);
        let whole = split(bytes.clone()).next().unwrap().unwrap();
        for cut in 0..whole.body.len() {
            let truncated = sealed(Batch { body: whole.body.slice(..cut), ..whole });
            assert!(validate_produced(truncated, &RULES).is_err(), "{codec} cut at {cut}");
        }
        for _ in 0..2000 {
            let Some(Ok(damaged)) = split(damage(&bytes, rng)).next() else { continue };
            if let Ok(batch) = validate_produced(sealed(damaged), &RULES) {
                assert_eq!(batch.verify_crc(), Ok(()));
                assert_eq!(batch.for_each_record(|_| ControlFlow::Continue(())), Ok(()));
            }
        }
    }
}
