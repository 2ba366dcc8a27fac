//! Time in a log: rolling by age, the bounds on timestamps, and the modes of ListOffsets.

use klamm_wire::batch::BatchBuilder;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::{BrokerId, ErrorCode, ProducerEpoch, ProducerId};

use super::MINUTE_MS;
use crate::harness::requests::{ACKS_ALL, LATEST, MAX_TIMESTAMP, batch, fill, list_offset};
use crate::harness::{Broker, Cluster, now_ms, wait_until};

/// The offset, timestamp and leader epoch.
fn ask(broker: &Broker, version: i16, request: &ListOffsetsRequest) -> Result<[i64; 3], ErrorCode> {
    let mut connection = broker.connect();
    let sent = connection.send_in(version, request);
    let response = connection.receive_in::<ListOffsetsRequest>(version, sent);
    let found = &response.topics[0].partitions[0];
    match found.error_code {
        ErrorCode::NONE => Ok([found.offset.0, found.timestamp, found.leader_epoch.0.into()]),
        code => Err(code),
    }
}

#[test]
fn each_mode_of_list_offsets_works_from_the_version_that_brought_it() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &["retention.ms=-1"]);
    for timestamp in [1000, 9000, 3000] {
        cluster.connect().append("t", 1, &fill(BatchBuilder::new(timestamp), &["a"]));
    }
    let nothing = [-1; 3];
    for (mode, first_version, [offset, timestamp, epoch]) in [
        (2000, 1, [1, 9000, 0]),
        (9001, 1, nothing),
        (-1, 1, [3, -1, 0]),
        (-2, 1, [0, -1, 0]),
        (-3, 7, [1, 9000, 0]),
        (-4, 8, [0, -1, 0]),
        (-5, 9, nothing),
        (-6, 11, nothing),
        (-7, i16::MAX, nothing),
    ] {
        for version in 1..=11 {
            let found = [offset, timestamp, if version >= 4 { epoch } else { -1 }];
            let expected =
                (version >= first_version).then_some(found).ok_or(ErrorCode::UNSUPPORTED_VERSION);
            assert_eq!(
                ask(&cluster[0], version, &list_offset("t", mode)),
                expected,
                "{mode} in v{version}"
            );
        }
    }
}

#[test]
fn only_consumers_are_held_to_committed_offsets_and_only_debuggers_may_ask_a_follower() {
    let mut cluster = Cluster::of_three(&[]);
    let [leader, follower, stopped] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower, stopped], &["min.insync.replicas=3"]);
    cluster[leader].connect().append("t", ACKS_ALL, &fill(BatchBuilder::new(now_ms() - 1), &["a"]));
    cluster[stopped].stop();
    cluster[leader].connect().append("t", 1, &batch(&["uncommitted"]));

    let offset = |broker: i32, asker: i32, mode: i64| {
        let request = ListOffsetsRequest { replica_id: BrokerId(asker), ..list_offset("t", mode) };
        ask(&cluster[broker], 11, &request).map(|[offset, ..]| offset)
    };
    assert_eq!(
        [-1, -2, follower].map(|asker| offset(leader, asker, LATEST)),
        [Ok(1), Ok(2), Ok(2)]
    );
    assert_eq!([-1, -2].map(|asker| offset(leader, asker, MAX_TIMESTAMP)), [Ok(0), Ok(1)]);
    wait_until("the follower's copy", || offset(follower, -2, LATEST) == Ok(2));
    let refused = Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!([-1, stopped].map(|asker| offset(follower, asker, LATEST)), [refused; 2]);
}

#[test]
fn a_segment_rolls_by_the_age_of_its_records_and_by_the_size_of_its_index() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("aged", 1, &["segment.ms=60000"]);
    cluster.create_topic("indexed", 1, &["segment.index.bytes=24", "index.interval.bytes=0"]);
    let first_ms = now_ms() - 10 * MINUTE_MS;
    for topic in ["aged", "indexed"] {
        for age_ms in [0, MINUTE_MS, MINUTE_MS + 1] {
            cluster.connect().append(topic, 1, &fill(BatchBuilder::new(first_ms + age_ms), &["a"]));
        }
        let [_, second] = &cluster[0].files(topic, 0, "log")[..] else { panic!("two in {topic}") };
        assert!(second.ends_with("00000000000000000002.log"), "{second:?}");
    }
}

#[test]
fn timestamps_are_bounded_unless_the_broker_sets_them_and_a_retry_keeps_its_time() {
    let cluster = Cluster::single(&[]);
    let bounds =
        ["message.timestamp.before.max.ms=600000", "message.timestamp.after.max.ms=600000"];
    cluster.create_topic("created", 1, &bounds);
    cluster.create_topic(
        "appended",
        1,
        &[bounds[0], bounds[1], "message.timestamp.type=LogAppendTime"],
    );
    let mut connection = cluster.connect();
    for (id, (minutes, is_within)) in (0..).zip([(-20, false), (-1, true), (1, true), (20, false)])
    {
        let builder = BatchBuilder::new(now_ms() + minutes * MINUTE_MS);
        let sent = fill(builder.producer(ProducerId(id), ProducerEpoch(0), 0), &["a", "b"]);
        let created = connection.produce("created", 1, &sent);
        let expected =
            if is_within { (ErrorCode::NONE, 0) } else { (ErrorCode::INVALID_TIMESTAMP, 2) };
        assert_eq!((created.error_code, created.record_errors.len()), expected);
        assert_eq!(created.log_append_time_ms, -1);

        let before_ms = now_ms();
        let appended = connection.produce("appended", 1, &sent);
        assert!((before_ms..=now_ms()).contains(&appended.log_append_time_ms), "{appended:?}");
        assert_eq!(connection.produce("appended", 1, &sent), appended);
        let newest = connection.list_offset("appended", MAX_TIMESTAMP);
        assert_eq!(newest.timestamp, appended.log_append_time_ms);
    }
}
