//! Looking offsets up, deleting records, compaction, and what the logs take on disk.

use anyhow::Context;
use klamm_wire::batch;
use klamm_wire::messages::alter_replica_log_dirs::*;
use klamm_wire::messages::delete_records::DeleteRecordsRequest;
use klamm_wire::messages::describe_log_dirs::{DescribableLogDirTopic, DescribeLogDirsRequest};
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::offset_for_leader_epoch::*;

use super::prelude::*;
use crate::drive::batches::{HOUR_MS, Record, gzipped, plain, timed, yesterday};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<ListOffsetsRequest>("logs: offsets", offsets),
        Scenario::of::<OffsetForLeaderEpochRequest>("logs: epochs", epochs),
        Scenario::of::<DeleteRecordsRequest>("logs: deleting records", deleting),
        Scenario::of::<DescribeLogDirsRequest>("logs: directories", directories),
        Scenario::of::<AlterReplicaLogDirsRequest>("logs: choosing a directory", choosing),
        Scenario::of::<FetchRequest>("logs: compaction", compaction).newest(),
    ]
}

/// Each row ends in the current epoch and the epoch asked about.
pub fn epoch_ends(rows: &[(&Topic, i32, (i32, i32))]) -> OffsetForLeaderEpochRequest {
    let topics = by_topic(
        rows,
        |partition, (current, asked)| OffsetForLeaderPartition {
            partition,
            current_leader_epoch: LeaderEpoch(current),
            leader_epoch: LeaderEpoch(asked),
        },
        |topic, partitions| OffsetForLeaderTopic { topic: topic.name, partitions },
    );
    OffsetForLeaderEpochRequest { replica_id: BrokerId::NONE, topics }
}

pub fn choose(path: &str, rows: &[(&Topic, i32, ())]) -> AlterReplicaLogDirsRequest {
    let topics = by_topic(
        rows,
        |index, ()| index,
        |topic, partitions| AlterReplicaLogDirTopic { name: topic.name, partitions },
    );
    AlterReplicaLogDirsRequest { dirs: vec![AlterReplicaLogDir { path: path.into(), topics }] }
}

pub fn directory(probe: &mut Probe) -> Result<String> {
    let mut described = probe.call(&DescribeLogDirsRequest { topics: Some(Vec::new()) })?;
    Ok(described.results.pop().context("no directory is described")?.log_dir)
}

fn offsets(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    for batch in [timed(&[10, 30, 20]), gzipped(timed(&[40, 90, 90, 50])), timed(&[90, 60])] {
        probe.append(topic, 0, &batch)?;
    }
    let both = |timestamp| list_offsets(&[(topic, 0, timestamp), (topic, 1, timestamp)]);
    for mode in (-7..=0).chain([i64::MAX]) {
        probe.check(&format!("timestamp {mode}"), &both(mode));
    }
    for delta in [10, 11, 31, 45, 90, 91] {
        probe.check(&format!("{delta} ms into the log"), &both(yesterday() + delta));
    }
    for isolation_level in [1, 2] {
        let request = ListOffsetsRequest { isolation_level, ..both(LATEST) };
        probe.check(&format!("isolation level {isolation_level}"), &request);
    }
    for replica in [-2, 0, 7] {
        let request = ListOffsetsRequest { replica_id: BrokerId(replica), ..both(LATEST) };
        probe.check(&format!("replica {replica}"), &request);
    }
    for epoch in [0, 1, -2] {
        let request =
            with(both(LATEST), |it| it.topics[0].partitions[0].current_leader_epoch.0 = epoch);
        probe.check(&format!("leader epoch {epoch}"), &request);
    }
    probe.check("no time to answer", &ListOffsetsRequest { timeout_ms: 0, ..both(LATEST) });
    probe.check("unknown partitions", &list_offsets(&[(topic, 2, LATEST), (topic, -1, LATEST)]));
    let rows = [(unknown, 0, LATEST), (&Topic::invalid(), 0, LATEST)];
    probe.check("unknown and invalid topics", &list_offsets(&rows));
    probe.check("an unknown mode of an unknown topic", &list_offsets(&[(unknown, 0, -7)]));
    let rows = [(topic, 0, LATEST), (topic, 1, LATEST), (topic, 0, EARLIEST)];
    probe.check("a partition twice", &list_offsets(&rows));
    let rows = [(topic, 0, LATEST), (unknown, 0, LATEST), (topic, 1, LATEST)];
    probe.check("a topic twice", &list_offsets(&rows));
    probe.check("no topics", &list_offsets(&[]));
    probe.check("no partitions", &with(both(LATEST), |it| it.topics[0].partitions.clear()));
    Ok(())
}

fn epochs(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    probe.append(topic, 0, &plain(3))?;
    for epochs @ (current, asked) in [(-1, 0), (0, 0), (0, 1), (0, -1), (0, -2), (1, 0), (-2, 0)] {
        let request = epoch_ends(&[(topic, 0, epochs), (topic, 1, epochs)]);
        probe.check(&format!("epoch {asked}, asked in epoch {current}"), &request);
    }
    let now = (0, 0);
    probe.check("unknown partitions", &epoch_ends(&[(topic, 2, now), (topic, -1, now)]));
    let rows = [(unknown, 0, now), (&Topic::invalid(), 0, now)];
    probe.check("unknown and invalid topics", &epoch_ends(&rows));
    let rows = [(topic, 0, now), (topic, 0, (0, 1)), (unknown, 0, now), (topic, 1, now)];
    probe.check("repeats", &epoch_ends(&rows));
    probe.check("no topics", &epoch_ends(&[]));
    probe.check("as a broker", &with(epoch_ends(&[(topic, 0, now)]), |it| it.replica_id.0 = 7));
    Ok(())
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    for batch in [timed(&[90, 10, 20]), timed(&[30, 40, 50])] {
        probe.append(topic, 0, &batch)?;
    }
    for offset in [0, 7, -2, 1, 4, 2, -1] {
        let case = format!("up to {offset}");
        probe.check(&case, &delete_records(&[(topic, 0, offset), (topic, 1, offset)]));
        for (what, timestamp) in [("start", EARLIEST), ("newest", MAX_TIMESTAMP), ("oldest", 0)] {
            probe.check(&format!("{case}: the {what}"), &list_offsets(&[(topic, 0, timestamp)]));
        }
        for from in [0, 4] {
            probe.check(&format!("{case}: reading from {from}"), &fetch(&[(topic, 0, from)]));
        }
    }
    probe.check("the epoch of an emptied log", &epoch_ends(&[(topic, 0, (0, 0))]));
    probe.check("appending", &produce(&[(topic, 0, plain(3).to_bytes())]));
    probe.check("unknown partitions", &delete_records(&[(topic, 2, 0), (topic, -1, 0)]));
    let rows = [(unknown, 0, 0), (&Topic::invalid(), 0, 0)];
    probe.check("unknown and invalid topics", &delete_records(&rows));
    let rows = [(topic, 0, 8), (topic, 0, 7), (unknown, 0, 0), (topic, 1, 0)];
    probe.check("repeats", &delete_records(&rows));
    let request = DeleteRecordsRequest { timeout_ms: 0, ..delete_records(&[(topic, 0, 9)]) };
    probe.check("no time to wait", &request);
    probe.check("no topics", &delete_records(&[]));
    probe.check("no partitions", &with(request, |it| it.topics[0].partitions.clear()));
    let internal = &Topic::without_id("__consumer_offsets");
    probe.check("an internal topic", &delete_records(&[(internal, 0, 0)]));
    for (index, policy) in ["compact", "compact,delete", ""].into_iter().enumerate() {
        let topic = &probe.topic_with(&format!("policy{index}"), &[("cleanup.policy", policy)])?;
        probe.append(topic, 0, &plain(2))?;
        probe.check(&format!("cleanup.policy={policy}"), &delete_records(&[(topic, 0, 1)]));
    }
    Ok(())
}

fn directories(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    probe.append(topic, 0, &plain(3))?;
    let describe = |topics: &[(&Topic, &[i32])]| {
        let entry = |&(topic, partitions): &(&Topic, &[i32])| DescribableLogDirTopic {
            topic: topic.name.clone(),
            partitions: partitions.into(),
        };
        DescribeLogDirsRequest { topics: Some(topics.iter().map(entry).collect()) }
    };
    probe.check("two partitions", &describe(&[(topic, &[0, 1])]));
    probe.check("unknown ones", &describe(&[(topic, &[1, 2, -1]), (unknown, &[0])]));
    probe.check("repeats", &describe(&[(topic, &[0, 0]), (topic, &[1])]));
    probe.check("no partitions", &describe(&[(topic, &[])]));
    probe.check("no topics", &describe(&[]));
    probe.check("everything", &DescribeLogDirsRequest { topics: None });
    Ok(())
}

fn choosing(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    let home = &directory(probe)?;
    let (both, strange) =
        ([(topic, 0, ()), (topic, 1, ())], [(unknown, 0, ()), (&Topic::invalid(), 0, ())]);
    probe.check("where they are", &choose(home, &both));
    probe.check("an unknown directory", &choose("/no/such", &both));
    probe.check("a relative path", &choose("data-0", &both));
    probe.check("an empty path", &choose("", &both));
    probe.check("unknown partitions", &choose(home, &[(topic, 2, ()), (topic, -1, ())]));
    probe.check("unknown and invalid topics", &choose(home, &strange));
    probe.check("those in an unknown directory", &choose("/no/such", &strange));
    probe.check("no topics", &choose(home, &[]));
    probe.check("no directories", &AlterReplicaLogDirsRequest::default());
    Ok(())
}

fn compaction(probe: &mut Probe) -> Result<()> {
    let configs =
        [("cleanup.policy", "delete"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];
    let topic = &probe.topic_with("topic", &configs)?;
    let batch = |later_ms: i64, keys: &str| {
        let record = |(offset_delta, key): (i64, char)| Record {
            offset_delta,
            key: Some(key.into()),
            value: Some(format!("{key} of {keys}")),
            ..default()
        };
        let records: Vec<_> = (0..).zip(keys.chars()).map(record).collect();
        batches::altered(batches::of(&records), |it| {
            it.header.base_timestamp += later_ms;
            it.header.max_timestamp += later_ms;
        })
    };
    let idempotent = batches::altered(batch(0, "ab"), |it| {
        (it.header.producer_id.0, it.header.producer_epoch.0, it.header.base_sequence) = (1, 0, 0);
    });
    // The last is so much later that it starts a new segment.
    for batch in [
        batch(0, "aa"),
        idempotent,
        gzipped(batch(1, "cad")),
        batch(2, "bdae"),
        batch(3, "e"),
        batch(HOUR_MS, "a"),
    ] {
        probe.append(topic, 0, &batch)?;
    }
    probe.configure(TOPIC, &topic.name, "cleanup.policy", "compact")?;
    probe.until("compaction", &fetch(&[(topic, 0, 0)]), |response| {
        let bytes = response.responses[0].partitions[0].records.clone().into_bytes();
        let first = batch::split(bytes.unwrap_or_default()).next();
        let first = first.and_then(Result::ok).map(|batch| batch.header);
        first.is_some_and(|header| header.base_offset > Offset(0) || header.record_count == 0)
    })?;
    for offset in [0, 5, 10] {
        probe.check(&format!("reading from {offset}"), &fetch(&[(topic, 0, offset)]));
    }
    probe.check("the start", &list_offsets(&[(topic, 0, EARLIEST)]));
    probe.check("the oldest record", &list_offsets(&[(topic, 0, 0)]));
    let retry = batches::sequenced(1, 0, 0, 2).to_bytes();
    probe.check("a retry of a batch that has gone", &produce(&[(topic, 0, retry)]));
    Ok(())
}
