//! The log on disk: segments, recovery and retention.

mod compaction;
mod time;

use std::fs;

use klamm_wire::batch::BatchBuilder;
use klamm_wire::{ErrorCode, Offset};

use crate::harness::requests::{ACKS_ALL, EARLIEST, LATEST, batch, fetch, fill};
use crate::harness::{Broker, Cluster, assert_mentions, now_ms, wait_until};

const SMALL_SEGMENTS: &str = "log.segment.bytes=1048576";
const EAGER_RETENTION: &str = "log.retention.check.interval.ms=50";
const MINUTE_MS: i64 = 60_000;

/// Appends one record for each timestamp, each too large to share a segment.
fn fill_segments(cluster: &Cluster, topic: &str, timestamps: &[i64]) -> Vec<String> {
    let mut connection = cluster.connect();
    let append = |timestamp: &i64| {
        let value = format!("{timestamp}{}", "x".repeat(600_000));
        connection.append(topic, 1, &fill(BatchBuilder::new(*timestamp), &[&value]));
        value
    };
    timestamps.iter().map(append).collect()
}

#[track_caller]
fn wait_log_start(cluster: &Cluster, topic: &str, offset: i64) {
    let start = || cluster.connect().list_offset(topic, EARLIEST).offset;
    wait_until("retention", || start() >= Offset(offset));
    assert_eq!(start(), Offset(offset));
}

#[test]
fn segments_survive_restarts_and_the_loss_of_their_indexes() {
    let mut cluster = Cluster::single(&[SMALL_SEGMENTS]);
    cluster.create_topic("t", 1, &[]);
    let now = now_ms();
    let sent = fill_segments(&cluster, "t", &[now, now + 10, now + 20]);
    let segments = cluster[0].files("t", 0, "log");
    assert_eq!(segments.len(), 3);
    assert!(segments[2].ends_with("00000000000000000002.log"), "{segments:?}");

    let lose_indexes = |broker: &mut Broker| {
        broker.stop();
        let indexes = broker.files("t", 0, "sparse");
        assert!(!indexes.is_empty());
        indexes.iter().for_each(|path| fs::remove_file(path).unwrap());
    };
    for end in [Broker::kill, Broker::stop, lose_indexes] {
        end(&mut cluster[0]);
        cluster[0].start();
        assert!(cluster.read("t", 0) == sent);
        assert_eq!(cluster.connect().list_offset("t", now + 5).offset, Offset(1));
    }
}

#[test]
fn a_torn_tail_is_cut_off_and_the_log_goes_on() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage, &[&str]); 3] = [
        ("short", |log| log.truncate(log.len() - 3), &["a", "b", "next"]),
        ("flipped", |log| *log.last_mut().unwrap() ^= 0xff, &["a", "b", "next"]),
        ("zeroed", |log| log.extend([0; 4096]), &["a", "b", "c", "next"]),
    ];
    let mut cluster = Cluster::single(&[]);
    for (topic, ..) in damages {
        cluster.create_topic(topic, 1, &[]);
        for value in ["a", "b", "c"] {
            cluster.connect().append(topic, 1, &batch(&[value]));
        }
    }
    cluster[0].kill();
    for (topic, damage, _) in damages {
        let mut log = cluster[0].stored(topic, 0);
        damage(&mut log);
        fs::write(&cluster[0].files(topic, 0, "log")[0], log).unwrap();
    }

    cluster[0].start();
    for (topic, _, expected) in damages {
        cluster.write(topic, &["next".into()]);
        assert_eq!(cluster.read(topic, 0), expected);
        assert_eq!(cluster.connect().list_offset(topic, LATEST).offset.0, expected.len() as i64);
    }
}

#[test]
fn retention_by_time_honours_each_unit() {
    // Each keeps two hours, and overrules the coarser setting beside it.
    for settings in [
        &["log.retention.hours=2"][..],
        &["log.retention.minutes=120", "log.retention.hours=1"],
        &["log.retention.ms=7200000", "log.retention.minutes=1"],
    ] {
        let cluster = Cluster::single(&[settings, &[SMALL_SEGMENTS, EAGER_RETENTION]].concat());
        cluster.create_topic("t", 1, &[]);
        let sent =
            fill_segments(&cluster, "t", &[150, 90, 0].map(|age| now_ms() - age * MINUTE_MS));
        wait_log_start(&cluster, "t", 1);
        assert!(cluster.read("t", 0) == sent[1..]);
    }
}

#[test]
fn retention_by_size_deletes_the_oldest_segments() {
    let cluster =
        Cluster::single(&[SMALL_SEGMENTS, EAGER_RETENTION, "log.retention.bytes=1000000"]);
    cluster.create_topic("t", 1, &[]);
    fill_segments(&cluster, "t", &[now_ms(); 5]);
    wait_log_start(&cluster, "t", 3);
    wait_until("the files to go", || cluster[0].files("t", 0, "log").len() == 2);
    assert_eq!(cluster.connect().fetch(&fetch("t", 2)).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
}

#[test]
fn offsets_carry_on_after_every_record_has_expired() {
    let mut cluster = Cluster::single(&[EAGER_RETENTION]);
    cluster.create_topic("t", 1, &["retention.ms=100"]);
    cluster.connect().append("t", 1, &batch(&["a", "b"]));
    wait_log_start(&cluster, "t", 2);

    cluster[0].kill();
    cluster[0].start();
    cluster.leader("t", 0);
    assert_eq!(cluster.connect().append("t", 1, &batch(&["c"])), 2);
}

/// Flips a byte in the second of three equal batches. Returns the damaged log, and where that
/// batch starts.
fn damage_the_middle_batch(broker: &Broker, topic: &str) -> (Vec<u8>, usize) {
    let mut log = broker.stored(topic, 0);
    let batch_bytes = log.len() / 3;
    log[2 * batch_bytes - 2] ^= 0xff;
    fs::write(&broker.files(topic, 0, "log")[0], &log).unwrap();
    (log, batch_bytes)
}

#[test]
fn a_corrupt_batch_is_reported_and_set_aside_with_all_that_follows() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    for value in ["a", "b", "c"] {
        cluster.connect().append("t", 1, &batch(&[value]));
    }
    cluster[0].kill();
    let (log, position) = damage_the_middle_batch(&cluster[0], "t");

    cluster[0].start();
    assert_eq!(cluster.read("t", 0), ["a"]);
    let output = cluster[0].output();
    let report = output.lines().find(|line| line.contains("recovery cut")).expect("a report");
    let place = format!("t-0/00000000000000000000.log position={position} offset=1");
    assert_mentions(report, &["CRC", &place]);
    let [set_aside] = &cluster[0].files("t", 0, "cut")[..] else { panic!("one file set aside") };
    assert_eq!(fs::read(set_aside).unwrap(), log[position..]);
}

#[test]
fn a_corrupt_batch_is_fetched_again_from_a_replica() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic_on("t", &[0, 1, 2], &[]);
    for value in ["a", "b", "c"] {
        cluster[0].connect().append("t", ACKS_ALL, &batch(&[value]));
    }
    // With all three down, only comparing the logs keeps the damaged one from leading again.
    cluster.kill_all();
    damage_the_middle_batch(&cluster[0], "t");

    cluster.start_all();
    cluster[0].wait_output("recovery cut the log short");
    cluster.wait_isr("t", 0, &[0, 1, 2]);
    cluster.wait_identical_logs("t", 0, &[0, 1, 2]);
    assert_eq!(cluster.read("t", 0), ["a", "b", "c"]);
}

#[test]
fn a_start_after_a_crash_reads_only_what_was_not_flushed() {
    let mut cluster = Cluster::single(&[SMALL_SEGMENTS]);
    cluster.create_topic("t", 1, &[]);
    fill_segments(&cluster, "t", &[now_ms(); 10]);
    wait_until("the rolled segments to be flushed", || {
        cluster[0]
            .files("t", 0, "state")
            .iter()
            .any(|path| path.ends_with("00000000000000000009.state"))
    });
    cluster[0].kill();

    cluster[0].start();
    cluster.leader("t", 0);
    let io = fs::read_to_string(format!("/proc/{}/io", cluster[0].pid().as_raw_nonzero())).unwrap();
    let read_bytes: usize = io.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(
        (600_000..1_200_000).contains(&read_bytes),
        "{read_bytes} bytes, for one segment of ten"
    );
    assert_eq!(cluster.connect().list_offset("t", LATEST).offset, Offset(10));
}
