//! Fetch, without a session.

use klamm_wire::batch::Compression;
use klamm_wire::messages::fetch::FetchRequest;

use super::prelude::*;
use crate::drive::batches::plain;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<FetchRequest>("fetch: positions", positions),
        Scenario::of::<FetchRequest>("fetch: sizes and waits", sizes_and_waits),
    ]
}

/// Partition 0 has offsets 0-2 and 3-4, partition 1 has 0, and partition 2 is empty.
fn filled(probe: &mut Probe) -> Result<Topic> {
    let topic = probe.topic("topic", 3)?;
    for (partition, count) in [(0, 3), (0, 2), (1, 1)] {
        probe.append(&topic, partition, &plain(count))?;
    }
    Ok(topic)
}

fn positions(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&filled(probe)?, &probe.unknown_topic());
    for offset in [0, 1, 4, 5, 6, -1, i64::MAX] {
        probe.check(&format!("offset {offset}"), &fetch(&[(topic, 0, offset)]));
    }
    probe.check("three partitions", &fetch(&[(topic, 2, 0), (topic, 0, 3), (topic, 1, 0)]));
    probe.check("unknown partitions", &fetch(&[(topic, 3, 0), (topic, -1, 0)]));
    probe.check("an unknown topic", &fetch(&[(unknown, 0, 0)]));
    probe.check("an invalid topic", &fetch(&[(&Topic::invalid(), 0, 0)]));
    probe.check("an unknown topic first", &fetch(&[(unknown, 0, 0), (topic, 1, 0)]));
    let rows = [(topic, 0, 5), (unknown, 0, 0), (topic, 1, 1)];
    probe.check("a topic twice, around an unknown one", &fetch(&rows));
    probe.check("a partition twice", &fetch(&[(topic, 0, 0), (topic, 1, 0), (topic, 0, 3)]));
    probe.check("no topics", &fetch(&[]));
    let at = |offset| fetch(&[(topic, 0, offset)]);
    probe.check("no partitions", &with(at(0), |it| it.topics[0].partitions.clear()));
    for isolation_level in [1, 2] {
        let rows = [(topic, 0, 3), (topic, 1, 9), (topic, 2, 0)];
        let request = FetchRequest { isolation_level, ..fetch(&rows) };
        probe.check(&format!("isolation level {isolation_level}"), &request);
    }
    for epoch in [0, 1, -2] {
        let request = with(at(5), |it| it.topics[0].partitions[0].current_leader_epoch.0 = epoch);
        probe.check(&format!("leader epoch {epoch}"), &request);
    }
    for (epoch, offset) in [(0, 3), (0, 9), (1, 3)] {
        let request =
            with(at(offset), |it| it.topics[0].partitions[0].last_fetched_epoch.0 = epoch);
        probe.check(&format!("offset {offset} after a record of epoch {epoch}"), &request);
    }
    for (case, id) in [("a debugging consumer", -2), ("a broker that is no replica", 7)] {
        let request = with(at(3), |it| (it.replica_id.0, it.replica_state.replica_id.0) = (id, id));
        probe.check(case, &request);
    }
    probe.check("another cluster", &FetchRequest { cluster_id: Some("other".into()), ..at(5) });
    probe.check("a rack without replicas", &FetchRequest { rack_id: "far".into(), ..at(3) });

    probe.append(topic, 2, &batches::compressed(Compression::Zstd))?;
    probe.check("a zstd batch", &fetch(&[(topic, 2, 0)]));
    let zstd = &probe.topic_with("zstd", &[("compression.type", "zstd")])?;
    probe.check("a zstd topic", &fetch(&[(zstd, 0, 0)]));
    Ok(())
}

fn sizes_and_waits(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&filled(probe)?, &probe.unknown_topic());
    let first_batch = plain(3).header.size_bytes() as i32;
    let all = || fetch(&[(topic, 2, 0), (topic, 0, 0), (topic, 1, 0)]);
    for (size, bytes) in [
        ("a negative size", -1),
        ("no bytes", 0),
        ("one byte", 1),
        ("one batch", first_batch),
        ("a batch and a half", first_batch + 70),
    ] {
        probe.check(&format!("{size} in all"), &FetchRequest { max_bytes: bytes, ..all() });
        let mut request = all();
        request.topics[0].partitions.iter_mut().for_each(|it| it.partition_max_bytes = bytes);
        probe.check(&format!("{size} for each partition"), &request);
    }

    let waiting = |max_wait_ms, min_bytes, rows: &[(&Topic, i32, i64)]| FetchRequest {
        max_wait_ms,
        min_bytes,
        ..fetch(rows)
    };
    // Longer than a probe waits, so only an early answer passes.
    let forever = 600_000;
    probe.check("a wait that ends empty", &waiting(20, 1, &[(topic, 2, 0)]));
    probe.check("a wait for more than there is", &waiting(20, 9999, &[(topic, 1, 0)]));
    probe.check("a negative wait", &waiting(-1, 1, &[(topic, 2, 0)]));
    probe.check("a wait for no bytes", &waiting(forever, 0, &[(topic, 2, 0)]));
    probe.check("a wait for no topics", &waiting(forever, 1, &[]));
    probe.check("a wait with an error", &waiting(forever, 1, &[(topic, 2, 0), (topic, 1, 9)]));
    probe.check("a wait for an unknown topic", &waiting(forever, 1, &[(unknown, 0, 0)]));
    let pending = probe.start(&waiting(forever, 1, &[(topic, 2, 0)]))?;
    probe.append(topic, 2, &plain(1))?;
    probe.finish("a wait that a record ends", pending);
    Ok(())
}
