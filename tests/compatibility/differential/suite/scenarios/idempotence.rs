//! Producer ids, epochs and sequences.

use klamm_wire::batch::Batch;
use klamm_wire::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use super::prelude::*;
use crate::drive::batches::sequenced;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<InitProducerIdRequest>("idempotence: ids", ids),
        Scenario::of::<ProduceRequest>("idempotence: sequences", sequences),
        Scenario::of::<DescribeProducersRequest>("idempotence: producers", producers),
    ]
}

/// Klamm asks once for a retry of a batch behind a gap, if it has lately refused anyone's write.
/// That depends on the other scenarios, so only the one about a new leader compares it.
pub fn check_write(probe: &mut Probe, case: &str, request: &ProduceRequest) {
    let topics = probe.check(case, request).responses;
    let mut answers = topics.iter().flat_map(|topic| &topic.partition_responses);
    if answers.any(|answer| answer.error_code == ErrorCode::NOT_ENOUGH_REPLICAS) {
        probe.disregard();
        probe.check(case, request);
    }
}

fn write(probe: &mut Probe, case: &str, topic: &Topic, batch: &Batch) {
    check_write(probe, case, &produce(&[(topic, 0, batch.to_bytes())]));
}

pub fn describe_producers(rows: &[(&Topic, i32, ())]) -> DescribeProducersRequest {
    let topics = by_topic(
        rows,
        |index, ()| index,
        |topic, partition_indexes| TopicRequest { name: topic.name, partition_indexes },
    );
    DescribeProducersRequest { topics }
}

fn ids(probe: &mut Probe) -> Result<()> {
    let first = probe.check("a new producer", &InitProducerIdRequest::default()).producer_id;
    probe.alias(&first.0, "the first");
    let request = InitProducerIdRequest { transaction_timeout_ms: -5, ..default() };
    probe.check("a negative timeout", &request);
    for (case, producer_id, epoch) in [
        ("an existing producer", first, 0),
        ("an id without an epoch", first, -1),
        ("an epoch without an id", ProducerId::NONE, 0),
    ] {
        let producer_epoch = ProducerEpoch(epoch);
        probe.check(case, &InitProducerIdRequest { producer_id, producer_epoch, ..default() });
    }
    let transactional_id = Some(String::new());
    let request =
        InitProducerIdRequest { transactional_id, transaction_timeout_ms: TIMEOUT_MS, ..default() };
    probe.check("an empty id", &request);
    Ok(())
}

fn sequences(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?;
    for (case, producer, epoch, sequence, count) in [
        ("an unknown producer's later batch in an empty log", 9, 0, 5, 1),
        ("the first batch", 1, 0, 0, 2),
        ("its retry", 1, 0, 0, 2),
        ("its start with another length", 1, 0, 0, 1),
        ("an overlap", 1, 0, 1, 2),
        ("a gap", 1, 0, 3, 1),
        ("the second batch", 1, 0, 2, 1),
        ("the third batch", 1, 0, 3, 1),
        ("the fourth batch", 1, 0, 4, 1),
        ("the fifth batch", 1, 0, 5, 1),
        ("a retry from five batches ago", 1, 0, 0, 2),
        ("the sixth batch", 1, 0, 6, 1),
        ("a retry from six batches ago", 1, 0, 0, 2),
        ("a new epoch that does not start at 0", 1, 1, 7, 1),
        ("a new epoch", 1, 3, 0, 1),
        ("a retry in the old epoch", 1, 0, 6, 1),
        ("an epoch in between", 1, 2, 0, 1),
        ("an unknown producer's later batch", 2, 4, 50, 1),
        ("the last sequences", 3, 0, i32::MAX - 1, 2),
        ("the first sequence again", 3, 0, 0, 1),
        ("a batch across the wrap", 4, 0, i32::MAX, 3),
        ("a retry across the wrap", 4, 0, i32::MAX, 3),
        ("the batch after the wrap", 4, 0, 2, 1),
        ("a sequence without a producer", -1, 0, 5, 1),
        ("a producer without an epoch", 5, -1, 0, 1),
    ] {
        let batch = sequenced(producer, epoch, sequence, count);
        write(probe, case, topic, &batch);
    }
    Ok(())
}

fn producers(probe: &mut Probe) -> Result<()> {
    let describe = describe_producers;
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    for batch in
        [batches::plain(1), sequenced(1, 0, 0, 3), sequenced(2, 5, 0, 1), sequenced(1, 0, 3, 2)]
    {
        probe.append(topic, 0, &batch)?;
    }
    probe.check("two partitions", &describe(&[(topic, 1, ()), (topic, 0, ())]));
    probe.check("unknown partitions", &describe(&[(topic, 2, ()), (topic, -1, ())]));
    probe.check(
        "unknown and invalid topics",
        &describe(&[(unknown, 0, ()), (&Topic::invalid(), 0, ())]),
    );
    let rows = [(topic, 1, ()), (topic, 1, ()), (unknown, 0, ()), (topic, 1, ())];
    probe.check("repeats", &describe(&rows));
    probe.check("no topics", &describe(&[]));
    let request = with(describe(&[(topic, 0, ())]), |it| it.topics[0].partition_indexes.clear());
    probe.check("no partitions", &request);
    probe.check("deleting their records", &delete_records(&[(topic, 0, -1)]));
    probe.check("after their records have gone", &describe(&[(topic, 0, ())]));
    write(probe, "a gap after its records have gone", topic, &sequenced(1, 0, 9, 1));
    Ok(())
}
