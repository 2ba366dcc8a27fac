//! AddPartitionsToTxn and AddOffsetsToTxn.

use super::producer::Protocol::{Original, V2};
use super::producer::{COMMIT, Producer};
use crate::scenarios::prelude::*;

pub fn partitions(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.known_topic("topic", 3)?, &probe.unknown_topic());
    let mut producer = Producer::started(probe, "id", Original)?;
    for (case, impostor) in producer.impostors() {
        probe.check(case, &impostor.add(&[(topic, 0, ())]));
    }
    let offsets = &Topic::without_id("__consumer_offsets");
    for (case, rows) in [
        ("unknown partitions", &[(topic, 0, ()), (topic, 3, ()), (topic, -1, ())][..]),
        ("unknown and invalid topics", &[(unknown, 0, ()), (&Topic::invalid(), 0, ())]),
        ("two partitions", &[(topic, 1, ()), (topic, 0, ())]),
        ("one of them again", &[(topic, 0, ())]),
        ("a partition twice", &[(topic, 2, ()), (topic, 2, ())]),
        ("an internal topic", &[(topic, 0, ()), (offsets, 0, ())]),
    ] {
        probe.check(case, &producer.add(rows));
        producer.show(probe, case)?;
    }
    for (case, impostor) in producer.impostors() {
        probe.check(&format!("{case}, in a transaction"), &impostor.add(&[(topic, 0, ())]));
    }
    probe
        .check("a fenced producer's unknown topic", &producer.shifted(-1).add(&[(unknown, 0, ())]));
    producer.finish(probe, COMMIT)?;
    probe.check("the next transaction", &producer.add(&[(topic, 2, ())]));
    producer.show(probe, "the next transaction")?;

    let mut idle = Producer::started(probe, "idle", Original)?;
    probe.check("no topics", &idle.add(&[]));
    idle.show(probe, "no topics")?;
    idle.check_end(probe, "committing no topics", COMMIT)
}

pub fn by_brokers(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.known_topic("topic", 2)?, &probe.unknown_topic());
    let verify = |producer: &Producer, rows: &[(&Topic, i32, ())]| {
        with(producer.add(rows), |it| it.transactions[0].verify_only = true)
    };
    let both = &[(topic, 0, ()), (topic, 1, ())];
    let mut producer = Producer::started(probe, "id", V2)?;
    probe.check("verifying before a transaction", &verify(&producer, both));
    producer.begin(probe, topic, 0)?;
    probe.check("verifying one partition of two", &verify(&producer, both));
    probe.check("verifying an unknown topic", &verify(&producer, &[both[0], (unknown, 0, ())]));
    for (case, impostor) in producer.impostors() {
        probe.check(&format!("verifying {case}"), &verify(&impostor, both));
    }
    producer.show(probe, "verifying")?;
    let other = Producer::started(probe, "other", V2)?;
    let request = with(verify(&producer, both), |it| {
        it.transactions.extend(other.add(both).transactions);
    });
    probe.check("two transactions", &request);
    producer.finish(probe, COMMIT)?;
    probe.check("verifying after the end", &verify(&producer, both));
    probe.check("verifying the ended epoch", &verify(&producer.shifted(-1), both));
    probe.check("adding in the ended epoch", &producer.shifted(-1).add(both));
    probe.check("verifying no topics", &verify(&producer, &[]));
    Ok(())
}

pub fn offsets(probe: &mut Probe) -> Result<()> {
    let mut producer = Producer::started(probe, "id", Original)?;
    for (case, impostor) in producer.impostors() {
        probe.check(case, &impostor.add_offsets("a"));
    }
    for (case, group) in [("a group", "a"), ("it again", "a"), ("another partition's", "b")] {
        probe.check(case, &producer.add_offsets(group));
        producer.show(probe, case)?;
    }
    producer.finish(probe, COMMIT)?;
    probe.check("a group without a name", &producer.add_offsets(""));
    producer.show(probe, "a group without a name")
}
