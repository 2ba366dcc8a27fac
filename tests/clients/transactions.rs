//! The transaction coordinator, under librdkafka's transactional producer.

mod by_hand;
mod pipeline;

use std::time::Instant;

use klamm_wire::messages::describe_transactions::{DescribeTransactionsRequest, TransactionState};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer as _, ThreadedProducer};

use crate::harness::{Cluster, PATIENCE, wait_for, wait_until};

const ID: &str = "payments";
const AGE: &str = "klamm_oldest_open_transaction_age_seconds";

type Producer = ThreadedProducer<DefaultProducerContext>;

#[track_caller]
fn producer(cluster: &Cluster, timeout_ms: u32) -> Producer {
    cluster.transactional_producer(ID, timeout_ms)
}

/// Begins a transaction, and writes the value to each of so many partitions of `t`.
#[track_caller]
fn begin(producer: &Producer, partitions: i32, value: &str) {
    producer.begin_transaction().unwrap();
    for partition in 0..partitions {
        producer.send(BaseRecord::<(), _>::to("t").partition(partition).payload(value)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

/// Waits for a broker that serves the id, whether or not it knows it.
#[track_caller]
fn coordinator(cluster: &Cluster) -> i32 {
    let keys = vec![ID.to_owned()];
    let request =
        FindCoordinatorRequest { key_type: 1, coordinator_keys: keys, ..Default::default() };
    wait_for("a transaction coordinator", || {
        let id = cluster.connect().call(&request).coordinators[0].node_id.known()?.0;
        (cluster[id].answers() && !describe_at(cluster, id).error_code.is_retriable()).then_some(id)
    })
}

fn describe_at(cluster: &Cluster, broker: i32) -> TransactionState {
    let request = DescribeTransactionsRequest { transactional_ids: vec![ID.into()] };
    cluster[broker].connect().call(&request).transaction_states.remove(0)
}

#[track_caller]
fn wait_state(cluster: &Cluster, state: &str) -> TransactionState {
    wait_for(state, || {
        Some(describe_at(cluster, coordinator(cluster))).filter(|it| it.transaction_state == state)
    })
}

#[track_caller]
fn assert_fenced(outcome: Result<(), KafkaError>) {
    let Err(KafkaError::Transaction(error)) = outcome else { panic!("not fenced: {outcome:?}") };
    assert_eq!(error.code(), RDKafkaErrorCode::Fenced, "{error}");
}

#[test]
fn commits_show_in_every_partition_and_aborts_in_none() {
    let cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 3, &[]);
    let producer = producer(&cluster, 600_000);
    for (value, commits) in [("a", true), ("b", false), ("c", true), ("d", false)] {
        begin(&producer, 3, value);
        match commits {
            true => producer.commit_transaction(PATIENCE).unwrap(),
            false => producer.abort_transaction(PATIENCE).unwrap(),
        }
    }
    wait_state(&cluster, "CompleteAbort");
    for partition in 0..3 {
        assert_eq!(cluster.read("t", partition), ["a", "c"]);
    }
}

#[test]
fn a_new_producer_aborts_the_open_transaction_and_fences_the_old_producer() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let old = producer(&cluster, 600_000);
    begin(&old, 1, "old");
    wait_until("the transaction to age", || cluster[0].metric(AGE, "") > 0.0);
    assert_eq!(cluster[0].metric("klamm_transactional_ids", "Ongoing"), 1.0);

    let new = producer(&cluster, 600_000);
    assert_eq!(cluster[0].metric(AGE, ""), 0.0);
    begin(&new, 1, "new");
    assert_fenced(old.commit_transaction(PATIENCE));
    new.commit_transaction(PATIENCE).unwrap();
    wait_state(&cluster, "CompleteCommit");
    assert_eq!(cluster.read("t", 0), ["new"]);
}

#[test]
fn a_recovered_transactions_age_is_not_that_of_its_records() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &["retention.ms=-1"]);
    let producer = producer(&cluster, 600_000);
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("t").payload("of 1970").timestamp(1)).unwrap();
    producer.flush(PATIENCE).unwrap();
    cluster[0].kill();
    let killed = Instant::now();
    cluster[0].start();
    let age = wait_for("the age", || Some(cluster[0].metric(AGE, "")).filter(|&age| age > 0.0));
    assert!(age <= killed.elapsed().as_secs_f64(), "{age} s");
}

#[test]
fn a_transaction_that_times_out_is_aborted() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let producer = producer(&cluster, 2000);
    begin(&producer, 1, "slow");
    cluster.write("t", &["plain".into()]);
    wait_state(&cluster, "CompleteAbort");
    assert_eq!(cluster.read("t", 0), ["plain"]);
    producer.commit_transaction(PATIENCE).unwrap_err();
}

#[test]
fn an_open_transaction_outlives_its_coordinator() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 3, &[]);
    let producer = producer(&cluster, 600_000);
    begin(&producer, 3, "a");
    let first = coordinator(&cluster);
    cluster[first].kill();
    producer.commit_transaction(PATIENCE).unwrap();
    wait_state(&cluster, "CompleteCommit");
    for partition in 0..3 {
        assert_eq!(cluster.read("t", partition), ["a"]);
    }
}

/// A transaction that is committed, and whose one partition is on a stopped broker. Returns the
/// coordinator and that broker.
fn commit_without_a_leader(cluster: &mut Cluster) -> (i32, i32) {
    let first = coordinator(cluster);
    let away = (first + 1) % 3;
    cluster.create_topic_on("t", &[away], &[]);
    let producer = producer(cluster, 600_000);
    begin(&producer, 1, "a");
    cluster[away].stop();
    producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(wait_state(cluster, "PrepareCommit").topics[0].topic, "t");
    (first, away)
}

#[test]
fn the_next_coordinator_writes_the_markers_that_are_owed() {
    let mut cluster = Cluster::of_three(&[]);
    let (first, away) = commit_without_a_leader(&mut cluster);
    cluster[first].kill();
    cluster[away].start();
    wait_state(&cluster, "CompleteCommit");
    assert_eq!(cluster.read("t", 0), ["a"]);
}

#[test]
fn a_deleted_topic_is_owed_no_marker() {
    let mut cluster = Cluster::of_three(&[]);
    commit_without_a_leader(&mut cluster);
    cluster.try_delete("t").unwrap();
    wait_state(&cluster, "CompleteCommit");
}

#[test]
fn a_marker_follows_the_leadership_away_from_a_broker_that_hangs() {
    let mut cluster = Cluster::of_three(&[]);
    let first = coordinator(&cluster);
    let [hanging, heir] = [1, 2].map(|step| (first + step) % 3);
    cluster.create_topic_on("t", &[hanging, heir, first], &[]);
    // So that the outcome is committed, and the marker sent, before that broker is fenced.
    by_hand::keep_the_coordinator_on(&cluster, &[first, heir]);
    let producer = producer(&cluster, 600_000);
    begin(&producer, 1, "a");
    cluster[hanging].pause();
    producer.commit_transaction(PATIENCE).unwrap();
    wait_state(&cluster, "CompleteCommit");
    assert_eq!(cluster.read("t", 0), ["a"]);
}
