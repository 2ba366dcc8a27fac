//! A session's partitions that have nothing new are not read, yet every change to one is told.

use std::thread;
use std::time::{Duration, Instant};

use klamm_wire::Offset;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic,
};
use klamm_wire::messages::fetch::FetchRequest;

use super::{Session, naming};
use crate::harness::requests::{ACKS_ALL, EARLIEST, batch};
use crate::harness::{Broker, Cluster, FOREVER_MS, numbered, wait_for, wait_until};

/// Longer than a test waits, so no fetch of a follower ends by itself.
const ENDLESS_POLLS: [&str; 3] = [
    "replica.fetch.wait.max.ms=60000",
    "replica.lag.time.max.ms=120000",
    "replica.socket.timeout.ms=120000",
];

fn reads(broker: &Broker, topic: &str) -> f64 {
    broker.metric("kafka_server_brokertopicmetrics_totalfetchrequests_total", &format!("{topic:?}"))
}

/// A consumer's session in which partition 0 rests at `offset`.
fn rest(broker: &Broker, offset: i64) -> Session {
    let mut session = Session::by_id(broker.connect());
    assert_eq!(session.call(naming(&[(0, offset)])).unwrap(), ["0:"]);
    assert_eq!(session.call(naming(&[])), Ok(vec![]));
    session
}

fn poll() -> FetchRequest {
    FetchRequest { min_bytes: 1, max_wait_ms: FOREVER_MS, ..naming(&[]) }
}

#[test]
fn a_fetch_reads_only_the_partitions_that_have_changed() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 100, &[]);
    let mut session = Session::by_id(cluster.connect());
    let all: Vec<_> = (0..100).map(|index| (index, 0)).collect();
    assert_eq!(session.call(naming(&all)).unwrap().len(), 100);
    assert_eq!(session.call(naming(&[])), Ok(vec![]));

    let (before, sent) = (reads(&cluster[0], "t"), session.send(poll()));
    cluster.producer(&[]).write("t", 57, &["a".into()]);
    assert_eq!(session.receive(sent).unwrap(), ["57:a"]);
    assert_eq!(reads(&cluster[0], "t") - before, 1.0);
}

#[test]
fn a_new_log_start_and_a_deletion_are_told() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..3));
    let mut session = rest(&cluster[0], 3);

    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset: Offset(2) }];
    let topics = vec![DeleteRecordsTopic { name: "t".into(), partitions }];
    cluster.connect().call(&DeleteRecordsRequest { topics, timeout_ms: FOREVER_MS });
    wait_until("the new start", || session.call(naming(&[])).unwrap() == ["0:"]);
    assert_eq!(session.call(naming(&[])), Ok(vec![]));

    let sent = session.send(poll());
    cluster.try_delete("t").unwrap();
    assert_eq!(session.receive(sent).unwrap(), ["0!100"]);
}

#[test]
fn retention_is_told() {
    let cluster = Cluster::single(&["log.retention.check.interval.ms=50"]);
    cluster.create_topic("t", 1, &["retention.ms=1000"]);
    let mut session = wait_for("a session that rests before the record expires", || {
        let offset = cluster.connect().append("t", 1, &batch(&["a"]));
        let mut session = Session::by_id(cluster.connect());
        session.call(naming(&[(0, offset + 1)])).unwrap();
        session.call(naming(&[])).unwrap();
        (cluster.connect().list_offset("t", EARLIEST).offset <= Offset(offset)).then_some(session)
    });
    wait_until("the new start", || session.call(naming(&[])).unwrap() == ["0:"]);
}

#[test]
fn a_consumer_that_rests_at_a_follower_hears_of_records() {
    let cluster = Cluster::of_three(&["offsets.topic.num.partitions=1"]);
    cluster.create_topic_on("t", &[0, 1, 2], &[]);
    let mut session = rest(&cluster[1], 0);
    let sent = session.send(poll());
    cluster[0].connect().append("t", ACKS_ALL, &batch(&["a"]));
    assert_eq!(session.receive(sent).unwrap(), ["0:a"]);
}

#[test]
fn a_follower_takes_on_partitions_at_once_and_keeps_its_session() {
    let cluster = Cluster::of_three(&ENDLESS_POLLS);
    let write = |topic: &str| cluster[0].connect().append(topic, ACKS_ALL, &batch(&["a"]));
    let add = |topic: &str| {
        cluster.create_topic_on(topic, &[0, 1, 2], &[]);
        write(topic);
    };
    add("old");
    // The old partition takes a few fetches to come to rest. A new session would read it again.
    let mut names = (0..).map(|number| format!("new-{number}"));
    wait_until("a new topic to leave the old one unread", || {
        let before = reads(&cluster[0], "old");
        add(&names.next().unwrap());
        reads(&cluster[0], "old") == before
    });
    assert_eq!(write("old"), 1);
}

#[test]
fn a_resting_follower_lags_from_its_last_fetch_and_not_from_the_last_record() {
    const LAG: Duration = Duration::from_secs(4);
    let mut cluster =
        Cluster::of_three(&["replica.lag.time.max.ms=4000", "broker.session.timeout.ms=60000"]);
    let [leader, follower, other] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower, other], &[]);
    cluster[leader].connect().append("t", ACKS_ALL, &batch(&["a"]));
    thread::sleep(LAG + LAG / 4);

    let paused = Instant::now();
    cluster[follower].pause();
    cluster[leader].connect().append("t", ACKS_ALL, &batch(&["b"]));
    assert!(paused.elapsed() > LAG / 2, "the ISR shrank after {:?}", paused.elapsed());
}
