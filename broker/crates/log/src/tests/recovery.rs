//! Opening logs whose files are torn, damaged or missing.

use super::*;
use crate::envelope::Format;

#[test]
fn a_tail_torn_at_any_byte_is_cut_at_a_batch_and_kept() {
    let disk = Disk::new(segments_of(1000));
    let volume = disk.volume();
    fill(&mut disk.open_in(&volume).unwrap(), 3);
    let segment = disk.files("log").remove(0);
    let whole = fs::read(&segment).unwrap();

    for len in 0..=whole.len() {
        fs::write(&segment, &whole[..len]).unwrap();
        let mut log = disk.open_in(&volume).unwrap();
        let intact = len / 100;
        fill(&mut log, 1);
        assert_eq!(offsets(&mut log), Vec::from_iter(0..=intact as i64));

        let kept: Vec<_> = disk.files("cut").iter().flat_map(|it| fs::read(it).unwrap()).collect();
        assert_eq!(kept, whole[intact * 100..len]);
        disk.files("cut").iter().for_each(|path| fs::remove_file(path).unwrap());
    }
}

#[test]
fn any_damaged_byte_ends_the_log_before_its_batch() {
    let mut disk = Disk::new(segments_of(1000));
    let volume = disk.volume();
    fill(&mut disk.open_in(&volume).unwrap(), 3);
    disk.config.newest_epoch = disk.open_in(&volume).unwrap().end().epoch;
    let segment = disk.files("log").remove(0);
    let whole = fs::read(&segment).unwrap();

    for position in 100..200 {
        fs::write(&segment, &whole).unwrap();
        flip_byte(&segment, position);
        let found = offsets(&mut disk.open_in(&volume).unwrap());
        assert_eq!(found, [0], "byte {position}");
    }
}

#[test]
fn a_segment_that_lost_whole_batches_is_not_taken_for_a_gap() {
    let disk = Disk::new(segments_of(300));
    fill(&mut disk.open(), 8);
    set_len(&disk.files("log")[0], 200);
    assert_eq!(offsets(&mut disk.open()), [0, 1]);
    assert_eq!((disk.bases(), disk.files("cut").len()), (vec![0], 2));
}

#[test]
fn recovery_verifies_only_what_was_not_flushed() {
    let disk = Disk::new(segments_of(300));
    let mut log = disk.open();
    fill(&mut log, 4);
    flush(&mut log, FlushScope::Final);
    fill(&mut log, 2);
    drop(log);
    for (segment, position) in [(0, 90), (1, 90), (1, 290)] {
        flip_byte(&disk.files("log")[segment], position);
    }
    assert_eq!(disk.open().end_offset(), Offset(5));
}

#[test]
fn a_start_after_a_clean_stop_reads_no_segment_and_changes_nothing() {
    let disk = Disk::new(segments_of(300));
    let volume = disk.volume();
    let mut log = disk.open_in(&volume).unwrap();
    fill(&mut log, 8);
    stop(log);
    for segment in disk.files("log") {
        fs::write(&segment, vec![0xff; fs::read(&segment).unwrap().len()]).unwrap();
    }
    let changes = faults::count_changes(|| {
        let log = disk.open_in(&volume).unwrap();
        assert_eq!((log.end_offset(), log.size_bytes()), (Offset(8), 800));
        stop(log);
    });
    assert_eq!(changes, 0);
}

#[test]
fn side_files_are_rebuilt_when_missing_or_damaged() {
    let harms: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| set_len(path, 0),
        |path| flip_byte(path, 20),
        |path| flip_byte(path, fs::read(path).unwrap().len() - 6),
    ];
    for (harm, extension) in harms.iter().flat_map(|it| ["sparse", "state", "id"].map(|e| (it, e)))
    {
        let disk = Disk::new(segments_of(10_000));
        let mut log = disk.open();
        for offset in 0..290 {
            let batch = produced_by(record_at(i64::from(offset) * 10), 7, 0, offset);
            log.append(batch, LeaderEpoch(offset / 120), 0).unwrap();
        }
        stop(log);
        let files = disk.files(extension);
        assert_eq!(files.len(), if extension == "id" { 1 } else { 3 });
        files.iter().for_each(|path| harm(path));

        let mut log = disk.open();
        assert_eq!(offsets(&mut log), Vec::from_iter(0..290));
        assert_eq!(log.offset_for_timestamp(1555).unwrap().unwrap().offset, Offset(156));
        assert_eq!(log.end_of_epoch(LeaderEpoch(0)).unwrap().offset, Offset(120));
        assert!(append(&mut log, produced_by(record_at(0), 7, 0, 285)).unwrap().duplicate);
    }
}

#[test]
fn an_index_of_other_bytes_is_not_believed() {
    let [other, disk] = [(31, 99), (32, 100)].map(|(value_bytes, count)| {
        let disk = Disk::new(segments_of(1 << 20));
        let mut log = disk.open();
        (0..count).for_each(|_| _ = append(&mut log, batch_at(&[0], value_bytes)).unwrap());
        stop(log);
        disk
    });
    fs::copy(&other.files("sparse")[0], &disk.files("sparse")[0]).unwrap();
    assert_eq!(read(&mut disk.open(), 70, 71, 100, true), placed(record_at(0), 70, 0).to_bytes());
}

#[test]
fn a_snapshot_beyond_its_segment_is_dropped_for_good() {
    let disk = Disk::new(segments_of(1000));
    let mut log = disk.open();
    fill(&mut log, 3);
    stop(log);
    set_len(&disk.files("log")[0], 100);

    append(&mut disk.open(), batch_at(&[0], 500)).unwrap();
    assert_eq!(offsets(&mut disk.open()), [0, 1]);
}

#[test]
fn damage_in_a_flushed_segment_fails_only_the_reads_behind_it() {
    let disk = Disk::new(segments_of(300));
    let mut log = disk.open();
    fill(&mut log, 5);
    stop(log);
    flip_byte(&disk.files("log")[0], 216);

    let mut log = disk.open();
    assert_eq!(read(&mut log, 0, 2, 1000, true).len(), 100);
    let error = log.read(Offset(2), Offset(5), 1000, true).unwrap_err().to_string();
    assert!(error.contains("00000000000000000000.log is damaged at byte 200"), "{error}");
    assert_eq!(read(&mut log, 3, 5, 1000, true).len(), 200);
}

#[test]
fn a_snapshot_in_a_newer_format_is_refused_by_name() {
    let disk = Disk::new(segments_of(1000));
    drop(disk.open());
    let newer = Format { magic: *b"KLst", version: 3 }.seal(|_| {});
    fs::write(disk.folder().join("tail.state"), newer).unwrap();
    let error = disk.open_in(&disk.volume()).unwrap_err().to_string();
    assert!(error.contains("tail.state has format version 3"), "{error}");
}

#[test]
fn a_checkpoint_does_not_commit_records_that_replaced_its_own() {
    let disk = Disk::new(segments_of(1000));
    let volume = disk.volume();
    let mut log = disk.open_in(&volume).unwrap();
    fill(&mut log, 4);
    log.set_high_watermark(Offset(4));
    volume.checkpoint([log.checkpoint()]).unwrap();
    log.truncate_to(Offset(2)).unwrap();
    log.append(batch_at(&[0; 5], 1), LeaderEpoch(1), 0).unwrap();
    drop((log, volume));
    assert_eq!(disk.open().high_watermark(), Offset(2));
}
