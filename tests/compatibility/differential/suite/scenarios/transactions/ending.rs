//! EndTxn, and the end that a timeout brings.

use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer, describe};
use crate::scenarios::prelude::*;

const FIRST_UNDER_V2: i16 = 5;

/// Tries each outcome in each state, in the producer's epoch and in its neighbours.
pub fn in_every_state(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let (own, other) =
        if probe.version() >= FIRST_UNDER_V2 { (V2, Original) } else { (Original, V2) };
    for (state, protocol, begins, ended) in [
        ("empty", own, false, None),
        ("open", own, true, None),
        ("committed", own, true, Some(COMMIT)),
        ("aborted", own, true, Some(ABORT)),
        ("open under the other protocol", other, true, None),
        ("committed under the other protocol", other, true, Some(COMMIT)),
    ] {
        for (outcome, committed) in [("commit", COMMIT), ("abort", ABORT)] {
            for shift in [-1, 0, 1] {
                let case = &format!("{state}: {outcome} in epoch {shift:+}");
                let mut producer = Producer::started(probe, case, protocol)?;
                if begins {
                    producer.begin(probe, topic, 0)?;
                }
                if let Some(committed) = ended {
                    producer.finish(probe, committed)?;
                }
                producer.shifted(shift).check_end(probe, case, committed)?;
                producer.show(probe, case)?;
            }
        }
    }
    let mut producer = Producer::started(probe, "id", own)?;
    producer.begin(probe, topic, 0)?;
    for (case, impostor) in producer.impostors() {
        probe.check(case, &impostor.end(COMMIT));
    }
    let doomed = &probe.known_topic("doomed", 1)?;
    producer.begin(probe, doomed, 0)?;
    probe.call(&delete_topics(&[&doomed.name]))?;
    probe.settle()?;
    producer.check_end(probe, "with a deleted topic", COMMIT)?;
    producer.show(probe, "a deleted topic")?;
    probe.check("the markers", &fetch(&[(topic, 0, 0)]));
    Ok(())
}

pub fn timing_out(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let protocol = if probe.version() >= FIRST_UNDER_V2 { V2 } else { Original };
    let mut late = Vec::new();
    for name in ["commits", "aborts", "renews"] {
        let mut producer = Producer { timeout_ms: 1, ..Producer::new(probe, name, protocol) };
        producer.restart(probe)?;
        producer.begin(probe, topic, 0)?;
        late.push(producer);
    }
    for producer in &late {
        probe.until("a timeout", &describe(&[&producer.name]), |response| {
            response.transaction_states[0].transaction_state == "CompleteAbort"
        })?;
    }
    let [commits, aborts, renews] = &mut late[..] else { unreachable!("there are three") };
    commits.show(probe, "the timeout")?;
    probe.check_every_version("adding a partition", &commits.add(&[(topic, 0, ())]));
    probe.check("writing", &commits.write(&[(topic, 0, 0)]));
    commits.check_end(probe, "committing", COMMIT)?;
    aborts.check_end(probe, "aborting", ABORT)?;
    renews.check_init(probe, "renewing the epoch", &renews.renew());
    Ok(())
}
