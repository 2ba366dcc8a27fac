//! Files that an earlier release wrote, and the layouts that each version stands for.

use bytes::BufMut;

use super::*;
use crate::envelope::Format;
use crate::index::{Index, Mark};

/// Producer 7 has written sequences 0 to 2 at offsets 0 to 2, and the log starts at 1.
fn stopped_log() -> Disk {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    for sequence in 0..3 {
        append(&mut log, produced_by(record_at(50), 7, 0, sequence)).unwrap();
    }
    log.set_high_watermark(Offset(3));
    log.advance_start(Offset(1)).unwrap();
    stop(log);
    disk
}

/// The snapshot of [`stopped_log`], field by field.
fn snapshot_in(version: u32) -> Vec<u8> {
    let put_all = |out: &mut Vec<u8>, fields: &[i64]| fields.iter().for_each(|&it| out.put_i64(it));
    Format { magic: *b"KLst", version }.seal(|out| {
        out.put_u128(1);
        // The segment, its end and size and newest timestamp, the log's start, the segment's birth.
        put_all(out, &[0, 3, 300, 50, 1, 50]);
        // One leader epoch, and its start.
        out.put_u64(1);
        out.put_i32(0);
        out.put_i64(0);
        // One producer, its epoch, and when it was last seen.
        put_all(out, &[1, 7]);
        out.put_i16(0);
        out.put_i64(0);
        if version >= 2 {
            // Its end and last timestamp, no open transaction, and no marker.
            put_all(out, &[3, 50, -1, -1, -1]);
            out.put_i32(-1);
        }
        out.put_u64(3);
        for sequence in 0..3 {
            out.put_i32(sequence);
            out.put_i32(sequence);
            put_all(out, &[sequence.into(), i64::from(sequence) + 1, 50]);
        }
        if version >= 2 {
            // No transaction is ending, and producers have written up to offset 3.
            put_all(out, &[0, 3]);
        }
    })
}

#[test]
fn a_snapshot_has_the_layout_of_its_version() {
    assert_eq!(fs::read(stopped_log().folder().join("tail.state")).unwrap(), snapshot_in(2));
}

#[test]
fn a_snapshot_of_version_1_keeps_the_logs_start_and_its_producers() {
    let disk = stopped_log();
    let producers: Vec<_> = disk.open().producers().active().collect();
    fs::write(disk.folder().join("tail.state"), snapshot_in(1)).unwrap();

    let mut log = disk.open();
    assert_eq!(log.start_offset(), Offset(1));
    assert_eq!(Vec::from_iter(log.producers().active()), producers);
    let last = || produced_by(record_at(50), 7, 0, 2);
    assert!(append(&mut log, last()).unwrap().duplicate);
    log.truncate_to(Offset(2)).unwrap();
    assert!(!append(&mut log, last()).unwrap().duplicate);
}

#[test]
fn an_index_of_version_1_is_rebuilt_whatever_it_holds() {
    const SUMMARY_BYTES: usize = 52;
    let disk = Disk::new(segments_of(1 << 20));
    let mut log = disk.open();
    fill(&mut log, 100);
    stop(log);
    let (path, segment) = (&disk.files("sparse")[0], File::open(&disk.files("log")[0]).unwrap());
    let current = fs::read(path).unwrap();

    // Without transactions, and with the four fields that say that there are none.
    for transactions in [&[][..], &[0, 0, 0, -1]] {
        let marks = Format { magic: *b"KLim", version: 1 }.seal(|out| {
            out.put_u64(1);
            Mark { offset: Offset(50), position: 5000, max_timestamp: 490 }.put(out);
            transactions.iter().for_each(|&field| out.put_i64(field));
        });
        fs::write(path, [&current[..SUMMARY_BYTES], &marks].concat()).unwrap();
        assert!(Index::read(path, Offset(0), &segment).is_none());
        let batch = read(&mut disk.open(), 70, 71, 100, true);
        assert_eq!(batch, placed(record_at(700), 70, 0).to_bytes());
    }
}
