//! InitProducerId with a transactional id: taking it over, and asking for a new epoch (KIP-360).

use klamm_wire::ProducerEpoch;

use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer, STRANGER};
use crate::scenarios::prelude::*;

pub fn taking(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let mut producer = Producer::new(probe, "id", Original);
    for timeout_ms in [-1, 0, 900_001, 900_000, 1, 600_000] {
        let case = &format!("a timeout of {timeout_ms}");
        producer.timeout_ms = timeout_ms;
        producer.check_init(probe, case, &producer.take_over());
        producer.show(probe, case)?;
    }
    for (name, protocol) in [("original", Original), ("v2", V2)] {
        let mut old = Producer::started(probe, name, protocol)?;
        old.append(probe, topic, 0)?;
        let (mut new, case) = (old.clone(), &format!("{name}: taking over a transaction"));
        new.check_init(probe, case, &new.take_over());
        new.show(probe, case)?;
        probe.check_every_version(&format!("{name}: the old one ends it"), &old.end(COMMIT));
        probe.check(&format!("{name}: the old one writes"), &old.write(&[(topic, 0, 1)]));
        for (outcome, committed) in [("a commit", COMMIT), ("an abort", ABORT)] {
            old = new.clone();
            old.append(probe, topic, 0)?;
            old.finish(probe, committed)?;
            let case = &format!("{name}: taking over after {outcome}");
            new.check_init(probe, case, &new.take_over());
            new.show(probe, case)?;
        }
    }
    probe.check("the log", &fetch(&[(topic, 0, 0)]));
    Ok(())
}

pub fn renewing(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let mut forgotten = Producer::new(probe, "forgotten", Original);
    (forgotten.id, forgotten.epoch) = (STRANGER, ProducerEpoch(5));
    forgotten.check_init(probe, "an id that the coordinator lacks", &forgotten.renew());

    let mut producer = Producer::started(probe, "id", Original)?;
    for (case, mut impostor) in producer.impostors() {
        impostor.check_init(probe, case, &impostor.renew());
    }
    let request = producer.renew();
    for case in ["an idle producer", "its retry"] {
        producer.check_init(probe, case, &request);
        producer.show(probe, case)?;
    }
    producer.check_init(probe, "the same again", &producer.renew());
    producer.check_init(probe, "a retry from two epochs ago", &request);

    for (name, protocol) in [("original", Original), ("v2", V2)] {
        let mut producer = Producer::started(probe, name, protocol)?;
        producer.append(probe, topic, 0)?;
        let request = producer.renew();
        for case in ["in a transaction", "a retry after its abort"] {
            let case = &format!("{name}: {case}");
            producer.check_init(probe, case, &request);
            producer.show(probe, case)?;
        }

        let mut producer = Producer::started(probe, &format!("{name}-done"), protocol)?;
        producer.append(probe, topic, 0)?;
        let request = producer.renew();
        producer.finish(probe, COMMIT)?;
        let case = &format!("{name}: in the epoch of a committed transaction");
        producer.check_init(probe, case, &request);
        producer.show(probe, case)?;

        let successor = Producer::started(probe, &format!("{name}-successor"), protocol)?;
        successor.append(probe, topic, 0)?;
        let (mut fenced, case) =
            (successor.shifted(-1), &format!("{name}: fenced, in its successor's transaction"));
        fenced.check_init(probe, case, &fenced.renew());
        successor.show(probe, case)?;
    }
    Ok(())
}
