//! An idempotent producer's retries are written once, whatever happens between them.

use klamm_wire::ErrorCode;
use klamm_wire::batch::{Batch, BatchBuilder};
use klamm_wire::messages::describe_producers::{
    DescribeProducersRequest, PartitionResponse, TopicRequest,
};
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use crate::harness::requests::{ACKS_ALL, fill};
use crate::harness::{Broker, Cluster, now_ms, numbered};

fn new_producer(broker: &Broker) -> InitProducerIdResponse {
    let producer = broker.connect().call(&InitProducerIdRequest::default());
    assert_eq!(producer.error_code, ErrorCode::NONE);
    producer
}

/// One record, whose value is its sequence number.
fn sequenced(producer: &InitProducerIdResponse, sequence: i32) -> Batch {
    let builder = BatchBuilder::new(now_ms()).producer(
        producer.producer_id,
        producer.producer_epoch,
        sequence,
    );
    fill(builder, &[&sequence.to_string()])
}

/// Sends five batches, new or retried: each must be at the offset that equals its sequence.
#[track_caller]
fn send_first_five(broker: &Broker, producer: &InitProducerIdResponse) {
    let mut connection = broker.connect();
    for sequence in 0..5 {
        assert_eq!(
            connection.append("t", ACKS_ALL, &sequenced(producer, sequence)),
            i64::from(sequence)
        );
    }
}

#[test]
fn a_gap_or_an_old_epoch_is_refused() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let old = new_producer(&cluster[0]);
    send_first_five(&cluster[0], &old);
    let mut connection = cluster.connect();
    let gap = connection.produce("t", ACKS_ALL, &sequenced(&old, 6));
    assert_eq!(gap.error_code, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

    let mut new = old.clone();
    new.producer_epoch.0 += 1;
    assert_eq!(connection.append("t", ACKS_ALL, &sequenced(&new, 0)), 5);
    let fenced = connection.produce("t", ACKS_ALL, &sequenced(&old, 5));
    assert_eq!(fenced.error_code, ErrorCode::INVALID_PRODUCER_EPOCH);
}

#[test]
fn retries_keep_their_offsets_across_restarts() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let producer = new_producer(&cluster[0]);
    send_first_five(&cluster[0], &producer);
    send_first_five(&cluster[0], &producer);
    for end in [Broker::kill, Broker::stop] {
        end(&mut cluster[0]);
        cluster[0].start();
        cluster.leader("t", 0);
        send_first_five(&cluster[0], &producer);
        assert_ne!(new_producer(&cluster[0]).producer_id, producer.producer_id);
    }
    assert_eq!(cluster.read("t", 0), numbered(0..5));
}

#[test]
fn retries_keep_their_offsets_across_a_failover() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 1, &[]);
    let old_leader = cluster.leader("t", 0);
    let producer = new_producer(&cluster[old_leader]);
    send_first_five(&cluster[old_leader], &producer);

    cluster[old_leader].kill();
    let leader = &cluster[cluster.leader("t", 0)];
    send_first_five(leader, &producer);
    assert_eq!(leader.connect().append("t", ACKS_ALL, &sequenced(&producer, 5)), 5);
    assert_ne!(new_producer(leader).producer_id, producer.producer_id);
    assert_eq!(cluster.read("t", 0), numbered(0..6));
}

#[test]
fn a_new_producers_second_batch_does_not_overtake_a_first_that_was_refused() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let (producer, mut connection) = (new_producer(&cluster[0]), cluster.connect());
    let mut damaged = sequenced(&producer, 0);
    damaged.header.crc ^= 1;
    let mut send = |batch| connection.produce("t", ACKS_ALL, &batch).error_code;
    assert_eq!(send(damaged), ErrorCode::CORRUPT_MESSAGE);
    assert_eq!(send(sequenced(&producer, 1)), ErrorCode::NOT_ENOUGH_REPLICAS);

    // A producer whose state has expired has no earlier batch to send.
    let expired = sequenced(&new_producer(&cluster[0]), 7);
    send_first_five(&cluster[0], &producer);
    assert_eq!(
        [send(expired.clone()), send(expired)],
        [ErrorCode::NOT_ENOUGH_REPLICAS, ErrorCode::NONE]
    );
}

/// librdkafka answers OUT_OF_ORDER_SEQUENCE_NUMBER with a new epoch, which duplicates records.
#[test]
fn a_gap_that_a_refusal_may_have_left_is_retriable_until_the_client_insists() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let (producer, mut connection) = (new_producer(&cluster[0]), cluster.connect());
    send_first_five(&cluster[0], &producer);
    let mut damaged = sequenced(&producer, 5);
    damaged.header.crc ^= 1;
    let mut send = |batch| connection.produce("t", ACKS_ALL, &batch).error_code;
    assert_eq!(send(damaged), ErrorCode::CORRUPT_MESSAGE);
    let codes = [6, 7, 6].map(|sequence| send(sequenced(&producer, sequence)));
    let retry = ErrorCode::NOT_ENOUGH_REPLICAS;
    assert_eq!(codes, [retry, retry, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER]);
    assert_eq!(
        [5, 6, 7].map(|sequence| send(sequenced(&producer, sequence))),
        [ErrorCode::NONE; 3]
    );
}

fn describe(broker: &Broker, topic: &str, index: i32) -> PartitionResponse {
    let topics = vec![TopicRequest { name: topic.into(), partition_indexes: vec![index] }];
    broker
        .connect()
        .call(&DescribeProducersRequest { topics })
        .topics
        .remove(0)
        .partitions
        .remove(0)
}

#[test]
fn every_replica_describes_the_producers_that_wrote_last() {
    let cluster = Cluster::of_three(&["producer.ids.per.partition.max=2"]);
    cluster.create_topic_on("t", &[0, 1], &[]);
    let [first, silent, last] = [(); 3].map(|()| new_producer(&cluster[0]));
    let sent = [(&first, 0), (&silent, 0), (&first, 1), (&last, 0)]
        .map(|(producer, sequence)| sequenced(producer, sequence));
    for batch in &sent {
        cluster[0].connect().append("t", ACKS_ALL, batch);
    }

    let expected = sent[2..].iter().map(|Batch { header, .. }| {
        (header.producer_id, 0, header.base_sequence, header.max_timestamp, -1, -1)
    });
    for replica in [0, 1] {
        let described = describe(&cluster[replica], "t", 0).active_producers;
        let found = described.iter().map(|it| {
            let (coordinator, open) = (it.coordinator_epoch, it.current_txn_start_offset.0);
            (
                it.producer_id,
                it.producer_epoch,
                it.last_sequence,
                it.last_timestamp,
                coordinator,
                open,
            )
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected.clone()));
    }
    for (topic, index, code) in [
        ("t", 0, ErrorCode::NOT_LEADER_OR_FOLLOWER),
        ("t", 1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        ("absent", 0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        ("no spaces", 0, ErrorCode::INVALID_TOPIC_EXCEPTION),
    ] {
        assert_eq!(describe(&cluster[2], topic, index).error_code, code);
    }
}
