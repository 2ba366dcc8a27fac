//! What readers see of committed, aborted and open transactions.

use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer};
use crate::scenarios::idempotence::describe_producers;
use crate::scenarios::prelude::*;

const ISOLATIONS: [(&str, i8); 2] = [("uncommitted", 0), ("committed", 1)];

/// Leaves these at offsets 0 to 10, and returns b and c, whose transactions are open:
/// a, b, plain, a, a's abort, b's commit, a, a's abort, c, a later plain, b.
fn interleave(probe: &mut Probe, topic: &Topic) -> Result<[Producer; 2]> {
    let mut a = Producer::started(probe, "a", Original)?;
    let mut b = Producer::started(probe, "b", V2)?;
    let c = Producer::started(probe, "c", V2)?;
    a.append(probe, topic, 0)?;
    b.append(probe, topic, 0)?;
    probe.append(topic, 0, &batches::plain(1))?;
    a.append(probe, topic, 1)?;
    a.finish(probe, ABORT)?;
    b.finish(probe, COMMIT)?;
    a.append(probe, topic, 2)?;
    a.finish(probe, ABORT)?;
    c.append(probe, topic, 0)?;
    probe.append(topic, 0, &batches::timed(&[1000]))?;
    b.append(probe, topic, 0)?;
    Ok([b, c])
}

pub fn fetching(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let [mut b, mut c] = interleave(probe, topic)?;
    let committed = |offset| with(fetch(&[(topic, 0, offset)]), |it| it.isolation_level = 1);
    probe.check("uncommitted", &fetch(&[(topic, 0, 0)]));
    for offset in [0, 4, 5, 7, 8, 9, 11, 12] {
        probe.check(&format!("from {offset}"), &committed(offset));
    }
    let request = with(committed(0), |it| it.topics[0].partitions[0].partition_max_bytes = 1);
    probe.check("only the first batch", &request);

    b.finish(probe, COMMIT)?;
    probe.check("a commit behind an open transaction", &committed(8));
    let patient = with(committed(8), |it| (it.min_bytes, it.max_wait_ms) = (1, TIMEOUT_MS));
    let waiting = probe.start(&patient)?;
    c.finish(probe, ABORT)?;
    probe.finish("waiting for the open one", waiting);
    probe.call(&delete_records(&[(topic, 0, 3)]))?;
    probe.check("a transaction that began before the log", &committed(3));
    Ok(())
}

pub fn listing(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let [mut b, mut c] = interleave(probe, topic)?;
    let look = |probe: &mut Probe, case: &str| {
        for (isolation, level) in ISOLATIONS {
            for (what, timestamp) in [
                ("the end", LATEST),
                ("the start", EARLIEST),
                ("the first record's time", batches::yesterday()),
                ("a later time", batches::yesterday() + 1),
            ] {
                let request = list_offsets(&[(topic, 0, timestamp)]);
                let request = with(request, |it| it.isolation_level = level);
                probe.check(&format!("{case}: {what}, {isolation}"), &request);
            }
        }
    };
    look(probe, "open");
    probe.call(&delete_records(&[(topic, 0, 9)]))?;
    look(probe, "open, and its first record deleted");
    c.finish(probe, COMMIT)?;
    b.finish(probe, ABORT)?;
    look(probe, "ended");
    Ok(())
}

pub fn producers(probe: &mut Probe) -> Result<()> {
    let topic = &probe.known_topic("topic", 1)?;
    let [mut b, mut c] = interleave(probe, topic)?;
    let request = describe_producers(&[(topic, 0, ())]);
    probe.check("two open transactions", &request);
    b.finish(probe, COMMIT)?;
    probe.check("one", &request);
    c.restart(probe)?;
    probe.check("none", &request);
    Ok(())
}
