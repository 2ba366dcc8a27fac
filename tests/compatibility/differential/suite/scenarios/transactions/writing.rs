//! Produce in a transaction, whose first batch in a partition the coordinator must allow.

use klamm_wire::batch::Batch;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::produce::ProduceRequest;

use super::markers::marker;
use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer, STRANGER, describe};
use crate::scenarios::idempotence::check_write;
use crate::scenarios::prelude::*;

const FIRST_UNDER_V2: i16 = 12;

fn started(probe: &mut Probe, name: &str) -> Result<Producer> {
    let protocol = if probe.version() >= FIRST_UNDER_V2 { V2 } else { Original };
    Producer::started(probe, name, protocol)
}

pub fn writing(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.known_topic("topic", 4)?, &probe.unknown_topic());
    let mut producer = started(probe, "id")?;
    let (sound, unsound): (Vec<_>, Vec<_>) = (producer.impostors().into_iter())
        .partition(|(_, it)| it.id.known().is_some() && it.epoch.known().is_some());
    for (case, impostor) in sound {
        probe.check(case, &impostor.write(&[(topic, 0, 0)]));
    }
    let nameless = with(producer.write(&[(topic, 0, 0)]), |it| it.transactional_id = None);
    probe.check("no transactional id", &nameless);
    probe.check("an unknown topic", &producer.write(&[(unknown, 0, 0)]));
    producer.show(probe, "those")?;
    probe.check("before AddPartitionsToTxn", &producer.write(&[(topic, 3, 0)]));
    producer.show(probe, "a write before AddPartitionsToTxn")?;

    producer.begin(probe, topic, 0)?;
    producer.begin(probe, topic, 2)?;
    probe.check("one added partition of two", &producer.write(&[(topic, 0, 0), (topic, 1, 0)]));
    let this = producer.clone();
    let other = |batch: Batch| ProduceRequest {
        transactional_id: Some(this.name.clone()),
        ..produce(&[(topic, 0, batch.to_bytes())])
    };
    for (case, request) in [
        ("its retry", producer.write(&[(topic, 0, 0)])),
        ("the second batch", producer.write(&[(topic, 0, 1)])),
        ("a gap", producer.write(&[(topic, 0, 3)])),
        ("a first batch that does not start at 0", producer.write(&[(topic, 2, 5)])),
        ("one acknowledgement", with(producer.write(&[(topic, 0, 2)]), |it| it.acks = 1)),
        ("a batch outside the transaction", other(batches::sequenced(this.id.0, 1, 3, 1))),
        ("a plain batch", other(batches::plain(1))),
    ] {
        check_write(probe, case, &request);
    }
    for (case, impostor, sequence) in [
        ("an earlier epoch", producer.shifted(-1), 3),
        ("a later epoch", producer.shifted(1), 3),
        ("another producer id", Producer { id: STRANGER, ..producer.clone() }, 0),
    ] {
        let request = impostor.write(&[(topic, 0, sequence)]);
        check_write(probe, &format!("{case}, in a transaction"), &request);
    }
    producer.finish(probe, COMMIT)?;

    producer.begin(probe, topic, 0)?;
    for (case, sequence) in [("goes on counting", 3), ("starts again, or is a retry", 0)] {
        let request = producer.write(&[(topic, 0, sequence)]);
        check_write(probe, &format!("the next transaction {case}"), &request);
    }
    let (late, last) = (producer.clone(), if producer.protocol == V2 { 0 } else { 3 });
    producer.finish(probe, ABORT)?;
    check_write(probe, "a late retry", &late.write(&[(topic, 0, last)]));
    check_write(probe, "a late batch", &late.write(&[(topic, 0, last + 1)]));
    let rows: Vec<_> = (0..4).map(|index| (topic, index, 0)).collect();
    probe.check("the logs", &with(fetch(&rows), |it| it.isolation_level = 1));

    let stranger = started(probe, "other")?.batch(0).to_bytes();
    let request = with(producer.write(&[(topic, 0, 0)]), |it| {
        let other = produce(&[(topic, 1, stranger)]).topic_data.remove(0);
        it.topic_data[0].partition_data.extend(other.partition_data);
    });
    probe.check("two producers' batches", &request);
    // Last, since a side that takes one of these gives later batches other offsets.
    for (case, impostor) in unsound {
        probe.check(case, &impostor.write(&[(topic, 0, 0)]));
    }
    Ok(())
}

pub fn unverified(probe: &mut Probe) -> Result<()> {
    const KEY: &str = "transaction.partition.verification.enable";
    let topic = &probe.known_topic("topic", 1)?;
    let producer = started(probe, "id")?;
    probe.configure(BROKER, "", KEY, "false")?;
    probe.check("before AddPartitionsToTxn", &producer.write(&[(topic, 0, 0)]));
    probe.call(&change_configs(BROKER, "", &[(KEY, DELETE, None)]))?;
    probe.settle()?;
    producer.show(probe, "it")
}

/// Broker 0 is the coordinator of every transaction and group.
pub fn elsewhere(probe: &mut Probe) -> Result<()> {
    let topic = &probe.placed_topic("topic", &[&[1], &[1], &[0]], &[])?;
    probe.settle()?;
    let (mut producer, group) = (started(probe, "id")?, &probe.name("group"));
    producer.begin(probe, topic, 0)?;
    probe.talk_to(1);
    probe.check("taking the id", &producer.take_over());
    probe.check_every_version("adding a partition", &producer.add(&[(topic, 0, ())]));
    probe.check("adding offsets", &producer.add_offsets(group));
    probe.check("committing offsets", &producer.commit(group, &[(topic, 0, 1)]));
    probe.check("ending", &producer.end(COMMIT));
    probe.check("describing", &describe(&[&producer.name]));
    probe.check("listing", &ListTransactionsRequest::default());
    probe.check("a marker for another's partition", &marker(&producer, ABORT, &[(topic, 2, ())]));
    probe.check("a fenced producer", &producer.shifted(-1).write(&[(topic, 0, 0)]));
    let request = producer.write(&[(topic, 0, 0), (topic, 1, 0), (topic, 2, 0)]);
    probe.check("an added partition, another, and the other broker's", &request);
    probe.talk_to(0);
    producer.finish(probe, ABORT)?;
    probe.talk_to(1);
    let request = with(fetch(&[(topic, 0, 0), (topic, 1, 0)]), |it| it.isolation_level = 1);
    probe.check("the logs", &request);
    Ok(())
}
