//! DeleteRecords.

use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic,
};
use klamm_wire::{ErrorCode, Offset};

use crate::harness::requests::{EARLIEST, batch, fetch};
use crate::harness::{Cluster, Connection, FOREVER_MS, numbered, wait_until};

fn request(topic: &str, offset: i64, timeout_ms: i32) -> DeleteRecordsRequest {
    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset: Offset(offset) }];
    DeleteRecordsRequest {
        topics: vec![DeleteRecordsTopic { name: topic.into(), partitions }],
        timeout_ms,
    }
}

/// The low watermark.
fn deleted(connection: &mut Connection, sent: i32) -> Result<i64, ErrorCode> {
    let result =
        connection.receive::<DeleteRecordsRequest>(sent).topics.remove(0).partitions.remove(0);
    if result.error_code.is_ok() { Ok(result.low_watermark.0) } else { Err(result.error_code) }
}

pub fn delete(connection: &mut Connection, topic: &str, offset: i64) -> Result<i64, ErrorCode> {
    let sent = connection.send(&request(topic, offset, FOREVER_MS));
    deleted(connection, sent)
}

#[test]
fn deleted_records_stay_deleted_after_a_crash() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..10));
    assert_eq!(delete(&mut cluster.connect(), "t", 4), Ok(4));
    assert_eq!(delete(&mut cluster.connect(), "t", 2), Ok(4));

    cluster[0].kill();
    cluster[0].start();
    assert_eq!(cluster.read("t", 0), numbered(4..10));
    let mut connection = cluster.connect();
    assert_eq!(connection.fetch(&fetch("t", 3)).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    assert_eq!(delete(&mut connection, "t", -1), Ok(10));
    assert_eq!(connection.list_offset("t", EARLIEST).offset, Offset(10));
}

#[test]
fn segments_below_the_start_leave_the_disk() {
    let cluster = Cluster::single(&["log.retention.check.interval.ms=100"]);
    cluster.create_topic("t", 1, &["segment.bytes=1048576"]);
    let mut connection = cluster.connect();
    (0..3).for_each(|_| _ = connection.append("t", 1, &batch(&[&"x".repeat(600_000)])));
    assert_eq!(cluster[0].files("t", 0, "log").len(), 3);
    assert_eq!(delete(&mut connection, "t", 2), Ok(2));
    wait_until("two segments to go", || cluster[0].files("t", 0, "log").len() == 1);
}

#[test]
fn what_cannot_be_deleted_is_refused() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.create_topic("compacted", 1, &["cleanup.policy=compact"]);
    cluster.coordinator("g");
    for (topic, offset, code) in [
        ("t", 1, ErrorCode::OFFSET_OUT_OF_RANGE),
        ("t", -2, ErrorCode::OFFSET_OUT_OF_RANGE),
        ("compacted", 0, ErrorCode::POLICY_VIOLATION),
        ("__consumer_offsets", 0, ErrorCode::INVALID_TOPIC_EXCEPTION),
        ("absent", 0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ] {
        assert_eq!(delete(&mut cluster.connect(), topic, offset), Err(code), "{topic} at {offset}");
    }
}

#[test]
fn the_answer_waits_for_every_live_replica() {
    let mut cluster = Cluster::of_three(&["broker.session.timeout.ms=60000"]);
    let [leader, follower, laggard] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower, laggard], &[]);
    cluster.write("t", &numbered(0..10));
    assert_eq!(
        delete(&mut cluster[follower].connect(), "t", 3),
        Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
    );
    let mut connection = cluster[leader].connect();
    assert_eq!(delete(&mut connection, "t", 3), Ok(3));
    for id in [follower, laggard] {
        assert_eq!(cluster[id].connect().fetch(&fetch("t", 3)).log_start_offset, Offset(3));
    }

    cluster[laggard].pause();
    let sent = connection.send(&request("t", 6, 200));
    assert_eq!(deleted(&mut connection, sent), Err(ErrorCode::REQUEST_TIMED_OUT));
    let sent = connection.send(&request("t", 6, FOREVER_MS));
    cluster[laggard].kill();
    assert_eq!(deleted(&mut connection, sent), Ok(6));

    cluster[laggard].start();
    wait_until("the laggard to learn the start", || {
        cluster[laggard].connect().fetch(&fetch("t", 9)).log_start_offset == Offset(6)
    });
}
