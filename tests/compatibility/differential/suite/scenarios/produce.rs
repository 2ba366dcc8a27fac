//! Produce: where records may go, and which batches are let in.

use bytes::Bytes;
use klamm_wire::batch::{Batch, Compression};
use klamm_wire::messages::produce::ProduceRequest;

use super::prelude::*;
use crate::drive::batches::{HOUR_MS, Record, altered, gzipped, of, plain, records, timed};

const MAGIC_POSITION: usize = 16;
const LOG_APPEND_TIME: i16 = 1 << 3;
const CONTROL: i16 = 1 << 5;
const DELETE_HORIZON: i16 = 1 << 6;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<ProduceRequest>("produce: addresses and acks", addresses_and_acks),
        Scenario::of::<ProduceRequest>("produce: bad batches", bad_batches),
        Scenario::of::<ProduceRequest>("produce: what is stored", what_is_stored).newest(),
        Scenario::of::<ProduceRequest>("produce: a topic's rules", topic_rules).since(12),
        Scenario::of::<ProduceRequest>("produce: a topic's codec", topic_codecs).newest(),
    ]
}

fn to(topic: &Topic, batch: &Batch) -> ProduceRequest {
    produce(&[(topic, 0, batch.to_bytes())])
}

fn addresses_and_acks(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 2)?, &probe.unknown_topic());
    let one = || plain(1).to_bytes();
    let internal = probe.call(&metadata(&["__consumer_offsets"]))?.topics.remove(0);
    let internal = &Topic { name: "__consumer_offsets".into(), id: internal.topic_id };
    probe.check("the first batch", &to(topic, &plain(3)));
    probe.check("two partitions", &produce(&[(topic, 1, one()), (topic, 0, one())]));
    probe.check("an unknown topic", &to(unknown, &plain(1)));
    probe.check("an invalid topic", &to(&Topic::invalid(), &plain(1)));
    probe.check("an empty name", &to(&Topic::without_id(""), &plain(1)));
    probe.check("an internal topic", &to(internal, &plain(1)));
    probe.check("unknown partitions", &produce(&[(topic, 2, one()), (topic, -1, one())]));
    let rows = [(topic, 0, one()), (unknown, 0, one()), (topic, 1, one())];
    probe.check("a topic twice, around an unknown one", &produce(&rows));
    probe.check("no topics", &produce(&[]));
    let request = with(to(topic, &plain(1)), |it| it.topic_data[0].partition_data.clear());
    probe.check("no partitions", &request);
    for acks in [1, 2, -2] {
        let rows = [(topic, 0, one()), (unknown, 0, one())];
        probe.check(&format!("acks {acks}"), &ProduceRequest { acks, ..produce(&rows) });
    }
    for timeout_ms in [0, -1] {
        let request = ProduceRequest { timeout_ms, acks: 1, ..to(topic, &plain(1)) };
        probe.check(&format!("timeout {timeout_ms}"), &request);
    }
    for (case, request) in [
        ("acks 0", to(topic, &plain(1))),
        ("acks 0 to an unknown topic", to(unknown, &plain(1))),
        ("acks 0 with a bad batch", to(topic, &plain(0))),
        ("acks 0 with no topics", produce(&[])),
    ] {
        probe.check_unanswered(case, &ProduceRequest { acks: 0, ..request })?;
    }
    let request = with(to(topic, &plain(1)), |it| it.transactional_id = Some("id".into()));
    probe.check("a transactional id on a plain batch", &request);
    probe.check("the end", &list_offsets(&[(topic, 0, LATEST), (topic, 1, LATEST)]));
    probe.check("a partition twice", &produce(&[(topic, 1, one()), (topic, 1, one())]));
    Ok(())
}

fn bad_batches(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 2)?;
    for codec in Compression::ALL {
        probe.check(&format!("codec {codec}"), &to(topic, &batches::compressed(codec)));
    }
    for (case, bytes) in damaged_bytes() {
        probe.check(case, &produce(&[(topic, 0, bytes)]));
    }
    for (case, batch) in inconsistent_batches() {
        probe.check(case, &to(topic, &batch));
        probe.check(&format!("{case}, gzipped"), &to(topic, &gzipped(batch)));
    }
    let rows = [(topic, 0, plain(0).to_bytes()), (topic, 1, plain(1).to_bytes())];
    probe.check("a good batch beside a bad one", &produce(&rows));
    Ok(())
}

fn damaged_bytes() -> Vec<(&'static str, Bytes)> {
    let good = plain(2).to_bytes();
    let changed = |position: usize, byte| with(good.to_vec(), |it| it[position] = byte).into();
    let labelled = |codec| altered(plain(2), |it| it.header.attributes = codec).to_bytes();
    vec![
        ("no bytes", Bytes::new()),
        ("half a header", good.slice(..30)),
        ("half a body", good.slice(..good.len() - 5)),
        ("two batches", [good.clone(), good.clone()].concat().into()),
        ("a wrong CRC", changed(good.len() - 2, b'?')),
        ("a negative length", changed(8, 0xff)),
        ("a length below the header's", changed(11, 20)),
        ("magic 0", changed(MAGIC_POSITION, 0)),
        ("magic 1", changed(MAGIC_POSITION, 1)),
        ("magic 3", changed(MAGIC_POSITION, 3)),
        ("an unknown codec", labelled(6)),
        ("not gzip", labelled(1)),
        ("not snappy", labelled(2)),
        ("not lz4", labelled(3)),
        ("not zstd", labelled(4)),
    ]
}

fn inconsistent_batches() -> Vec<(&'static str, Batch)> {
    let header = |change: fn(&mut Batch)| altered(plain(2), change);
    let second = |change: fn(&mut Record)| of(&with(records(2), |all| change(&mut all[1])));
    let counted = |count: i32| {
        altered(plain(2), |it| {
            (it.header.record_count, it.header.last_offset_delta) = (count, count - 1)
        })
    };
    vec![
        ("no records", plain(0)),
        ("more records promised than sent", counted(3)),
        ("fewer records promised than sent", counted(1)),
        ("a negative count", header(|it| it.header.record_count = -1)),
        ("an offset span above the count", header(|it| it.header.last_offset_delta = 5)),
        ("an offset span below the count", header(|it| it.header.last_offset_delta = 0)),
        ("a control batch", header(|it| it.header.attributes = CONTROL)),
        ("a transaction without a producer", batches::transactional(header(|_| ()))),
        ("a producer without a sequence", batches::sequenced(1, 0, -1, 1)),
        ("a record cut short", header(|it| it.body.truncate(it.body.len() - 3))),
        ("a null header key", second(|it| it.headers = vec![(None, Some("value"))])),
        ("a timestamp in the future", second(|it| it.timestamp_delta = 48 * HOUR_MS)),
        // Last, since a side that takes one of these gives later batches other offsets.
        ("a base offset", header(|it| it.header.base_offset = Offset(5))),
        ("a gap in the records' offsets", second(|it| it.offset_delta = 7)),
    ]
}

fn what_is_stored(probe: &mut Probe) -> Result<()> {
    let headers = vec![(Some("twice"), Some("a")), (Some("twice"), None), (Some(""), Some(""))];
    let with_maximum = |delta| altered(timed(&[5, 9, 2]), |it| it.header.max_timestamp += delta);
    let marked = |attributes| altered(plain(2), |it| it.header.attributes = attributes);
    let stamped = |timestamp| {
        altered(plain(1), |it| {
            (it.header.base_timestamp, it.header.max_timestamp) = (timestamp, timestamp)
        })
    };
    let cases = [
        ("nulls and headers", of(&[Record { headers, ..default() }])),
        ("a leader epoch", altered(plain(1), |it| it.header.leader_epoch = LeaderEpoch(9))),
        ("a maximum timestamp that is too low", with_maximum(-9)),
        ("a maximum timestamp that is too high", with_maximum(1000)),
        ("no timestamp", stamped(-1)),
        ("a timestamp below -1", stamped(-5)),
        ("a batch that claims LogAppendTime", marked(LOG_APPEND_TIME)),
        ("a delete horizon", marked(DELETE_HORIZON)),
        ("an unknown attribute", marked(1 << 9)),
    ];
    for (index, (case, batch)) in cases.into_iter().enumerate() {
        let topic = &probe.topic(&format!("topic{index}"), 2)?;
        let rows = [(topic, 0, batch.to_bytes()), (topic, 1, gzipped(batch).to_bytes())];
        probe.check(case, &produce(&rows));
        probe.check(&format!("{case}, read back"), &fetch(&[(topic, 0, 0), (topic, 1, 0)]));
    }
    let (topic, good) = (&probe.topic("trailing", 1)?, plain(2).to_bytes());
    let bytes = [&good[..], &good[..20]].concat().into();
    probe.check("part of a second batch", &produce(&[(topic, 0, bytes)]));
    Ok(())
}

fn topic_rules(probe: &mut Probe) -> Result<()> {
    let limit = batches::sized(200).header.size_bytes().to_string();
    let small = &probe.topic_with("small", &[("max.message.bytes", &limit)])?;
    probe.check("a batch at the limit", &to(small, &batches::sized(200)));
    probe.check("a batch over the limit", &to(small, &batches::sized(201)));
    probe.check("a batch that is small once compressed", &to(small, &gzipped(batches::sized(999))));

    let configs = [("segment.bytes", "1048576"), ("max.message.bytes", "2000000")];
    let segments = &probe.topic_with("segments", &configs)?;
    probe.check("a batch larger than a segment", &to(segments, &batches::sized(1 << 20)));

    let configs = [("message.timestamp.before.max.ms", "90000000")];
    let recent = &probe.topic_with("recent", &configs)?;
    probe.check("timestamps within bounds", &to(recent, &timed(&[0, 24 * HOUR_MS + 1_800_000])));
    let batch = timed(&[-2 * HOUR_MS, 0, 48 * HOUR_MS]);
    probe.check("timestamps out of bounds", &to(recent, &batch));

    let stamped = &probe.topic_with("stamped", &[("message.timestamp.type", "LogAppendTime")])?;
    probe.check("LogAppendTime", &to(stamped, &timed(&[0, 48 * HOUR_MS])));
    probe.check("LogAppendTime, gzipped", &to(stamped, &gzipped(plain(2))));
    probe.check("LogAppendTime, idempotent", &to(stamped, &batches::sequenced(1, 0, 0, 1)));
    probe.check("LogAppendTime, retried", &to(stamped, &batches::sequenced(1, 0, 0, 1)));
    probe.check("LogAppendTime, read back", &fetch(&[(stamped, 0, 0)]));

    let replicated = &probe.topic_with("replicated", &[("min.insync.replicas", "2")])?;
    probe.check("a minimum ISR above the replicas", &to(replicated, &plain(1)));

    let compacted = &probe.topic_with("compacted", &[("cleanup.policy", "compact")])?;
    let keyless = of(&with(records(4), |all| (all[1].key, all[3].key) = (None, None)));
    probe.check("no key in a compacted topic", &to(compacted, &keyless));
    probe.check("no key in a compacted topic, gzipped", &to(compacted, &gzipped(keyless)));
    let both = with(records(2), |all| (all[0].key, all[1].timestamp_delta) = (None, 48 * HOUR_MS));
    probe.check("no key, and a timestamp in the future", &to(compacted, &of(&both)));
    Ok(())
}

fn topic_codecs(probe: &mut Probe) -> Result<()> {
    for codec in ["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"] {
        let topic = &probe.topic_with(codec, &[("compression.type", codec)])?;
        for batch in Compression::ALL.map(batches::compressed) {
            probe.append(topic, 0, &batch)?;
        }
        probe.append(topic, 0, &batches::sequenced(1, 2, 0, 2))?;
        probe.check(codec, &fetch(&[(topic, 0, 0)]));
    }
    let configs = [("compression.type", "uncompressed"), ("max.message.bytes", "300")];
    let small = &probe.topic_with("small", &configs)?;
    probe.check("too large once uncompressed", &to(small, &gzipped(batches::sized(999))));
    Ok(())
}
