//! What else may happen to a log while a pass is under way.

use super::*;

/// Has something happen to the log just before the pass takes the lock for the `turn`th time.
struct Meddler<'a, F> {
    log: &'a mut Log,
    turn: usize,
    meddle: Option<F>,
}

impl<F: FnOnce(&mut Log)> CompactionHost for Meddler<'_, F> {
    fn with_log<T>(&mut self, action: impl FnOnce(&mut Log) -> T) -> Option<T> {
        if let Some(meddle) = self.meddle.take_if(|_| self.turn == 0) {
            meddle(self.log);
        }
        self.turn = self.turn.saturating_sub(1);
        Some(action(self.log))
    }
}

/// Meddles at every turn of a pass over two groups, then checks its outcome and the log.
fn meddle_throughout(
    meddle: impl Fn(&Volume, &mut Log),
    check: impl Fn(&Disk, Volume, Log, Option<Compacted>),
) {
    for turn in 1.. {
        let disk = Disk::in_memory(compacting(300, eager()));
        let volume = disk.volume();
        let mut log = disk.open_in(&volume).unwrap();
        for batches in [["a=1", "b=1"], ["a=2", "c=1"], ["c=2", "d=1"], ["d=2", "e=1"]] {
            add_segment(&mut log, 0, &batches);
        }
        let meddle = Some(|log: &mut Log| meddle(&volume, log));
        let mut host = Meddler { log: &mut log, turn, meddle };
        let outcome = compact(&mut host, BUFFER_BYTES, 0).unwrap();
        if host.meddle.is_some() {
            return assert!(turn > 10, "only {turn} turns");
        }
        check(&disk, volume, log, outcome);
    }
}

#[test]
fn appends_and_rolls_do_not_disturb_a_pass() {
    meddle_throughout(
        |_, log| add_segment(log, 0, &["e=2"]),
        |disk, _, mut log, outcome| {
            assert_eq!(outcome.unwrap().until, Offset(8));
            assert_eq!(listing(&mut log), "1:b=1 2:a=2 4:c=2 6:d=2 7:e=1 8:e=2");
            assert_tidy(disk);
        },
    );
}

#[test]
fn a_pass_goes_on_with_what_retention_leaves() {
    meddle_throughout(
        |_, log| {
            log.advance_start(Offset(2)).unwrap();
            log.apply_retention(0).unwrap();
        },
        |disk, volume, mut log, outcome| {
            assert_eq!(outcome.unwrap().until, Offset(8));
            assert_eq!(listing(&mut log), "2:a=2 4:c=2 6:d=2 7:e=1");
            assert_tidy(disk);
            stop(log);
            assert_eq!(listing(&mut disk.open_in(&volume).unwrap()), "2:a=2 4:c=2 6:d=2 7:e=1");
        },
    );
}

#[test]
fn a_truncation_ends_a_pass_and_what_is_written_next_counts_as_dirty() {
    meddle_throughout(
        |_, log| {
            log.truncate_to(Offset(3)).unwrap();
            add_segment(log, 0, &["a=3 b=2 x=1 x=2 x=3 x=4"]);
        },
        |disk, volume, log, outcome| {
            assert_eq!(outcome, None);
            assert_tidy(disk);
            drop(log);
            let mut log = disk.open_in(&volume).unwrap();
            log.set_high_watermark(Offset(9));
            clean(&mut log, BUFFER_BYTES, 0);
            assert_eq!(listing(&mut log), "3:a=3 4:b=2 8:x=4");
        },
    );
}

#[test]
fn a_change_of_policy_ends_a_pass() {
    meddle_throughout(
        |_, log| log.set_config(segments_of(300)),
        |disk, _, mut log, outcome| {
            assert_eq!((outcome, table(&entries(&mut log)).len()), (None, 5));
            assert_tidy(disk);
        },
    );
}

#[test]
fn a_pass_leaves_no_trace_in_the_topic_that_takes_a_deleted_ones_name() {
    meddle_throughout(
        |volume, _| {
            volume.delete_topic(name("orders", 1, 0).id.topic).unwrap();
            drop(volume.open_log(&name("orders", 2, 0), segments_of(300)).unwrap());
        },
        |disk, _, _, outcome| {
            assert_eq!(outcome, None);
            assert_eq!((disk.bases(), fs::read_dir(disk.folder()).unwrap().count()), (vec![0], 2));
        },
    );
}

#[test]
fn a_pass_stops_short_of_filling_the_disk_and_goes_on_where_its_result_fits() {
    let disk = Disk::in_memory(compacting(1000, eager()));
    let mut log = disk.open();
    add_segment(&mut log, 0, &["a=1", "a=2"]);
    add_segment(&mut log, 0, &["a=3"]);
    let mut pass = |spare_bytes: u64| {
        faults::with_free_bytes((8 << 20) + spare_bytes, || compact(&mut log, BUFFER_BYTES, 0))
    };
    assert!(pass(50).unwrap_err().is_out_of_space());
    assert_eq!(disk.bases(), [0, 2, 3]);
    assert_tidy(&disk);
    assert!(pass(100).unwrap().is_some());
    assert_eq!(listing(&mut log), "2:a=3");
}
