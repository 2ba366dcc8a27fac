//! Compacted topics, as librdkafka reads them.

use std::fs;

use klamm_wire::batch::BatchBuilder;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::{ErrorCode, Offset, ProducerEpoch, ProducerId};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, TopicPartitionList};

use super::{EAGER_RETENTION, wait_log_start};
use crate::admin::{BROKER, alter};
use crate::harness::requests::{ACKS_ALL, LATEST};
use crate::harness::{Broker, Cluster, PATIENCE, now_ms, wait_for, wait_until};

const EAGER_CLEANER: &str = "log.cleaner.backoff.ms=20";
/// Every record is compacted soon after it is written.
const COMPACTED: [&str; 2] = ["cleanup.policy=compact", "max.compaction.lag.ms=50"];

/// An offset, a key and a value.
type Entry = (i64, String, Option<String>);

/// Writes `rounds` values for each of `keys` into one segment, and returns the last round.
fn write_rounds(cluster: &Cluster, settings: &[&str], keys: i64, rounds: i64) -> Vec<Entry> {
    let timestamp_ms = now_ms();
    let usual = ["enable.idempotence=true", "batch.num.messages=7"];
    let producer = cluster.producer(&[&usual, settings].concat());
    let entry =
        |offset: i64| (offset, format!("k{}", offset % keys), Some(format!("{offset:->500}")));
    for (_, key, value) in (0..keys * rounds).map(entry) {
        let record = BaseRecord::to("t").key(&key[..]).payload(value.as_deref().unwrap());
        producer.send_record(record.timestamp(timestamp_ms));
    }
    assert_eq!(producer.failures(), []);
    (keys * (rounds - 1)..keys * rounds).map(entry).collect()
}

/// Reads until librdkafka reports that it has reached the high watermark.
fn read(cluster: &Cluster, from: i64) -> Vec<Entry> {
    let consumer = cluster.consumer("reader", &["enable.partition.eof=true"]);
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset("t", 0, rdkafka::Offset::Offset(from)).unwrap();
    consumer.assign(&assignment).unwrap();
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let mut entries = Vec::new();
    loop {
        match consumer.poll(PATIENCE).expect("a record or the end") {
            Ok(it) => entries.push((it.offset(), text(it.key().unwrap()), it.payload().map(text))),
            Err(KafkaError::PartitionEOF(_)) => return entries,
            Err(KafkaError::MessageConsumption(RDKafkaErrorCode::BrokerTransportFailure)) => {}
            Err(error) => panic!("cannot read: {error}"),
        }
    }
}

#[track_caller]
fn wait_entries(cluster: &Cluster, expected: &[Entry]) {
    wait_until("compaction", || read(cluster, 0) == expected);
}

/// Compaction may remove a file at any moment.
fn stored_bytes(broker: &Broker, topic: &str) -> u64 {
    let files = broker.files(topic, 0, "log");
    files.iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
}

#[test]
fn each_keys_newest_record_stays_in_every_codec() {
    let cluster = Cluster::single(&[EAGER_CLEANER]);
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        cluster.create_topic("t", 1, &COMPACTED);
        wait_entries(
            &cluster,
            &write_rounds(&cluster, &[&format!("compression.type={codec}")], 10, 5),
        );
        cluster.try_delete("t").unwrap();
        wait_until("the deletion", || cluster.connect().topic("t").partitions.is_empty());
    }
}

#[test]
fn a_tombstone_stays_for_its_retention_and_a_consumer_passes_the_gap_that_it_leaves() {
    for (retention_ms, stays) in [(3_600_000, true), (1, false)] {
        let cluster = Cluster::single(&[EAGER_CLEANER]);
        let retention = format!("delete.retention.ms={retention_ms}");
        cluster.create_topic("t", 1, &[COMPACTED[0], COMPACTED[1], &retention]);
        let mut expected = write_rounds(&cluster, &[], 2, 2);
        let producer = cluster.producer(&[]);
        producer.send_record(BaseRecord::to("t").key("k1"));
        assert_eq!(producer.failures(), []);

        expected.pop();
        expected.extend(stays.then(|| (4, "k1".into(), None)));
        wait_entries(&cluster, &expected);
        assert_eq!(read(&cluster, 3), expected[1..]);
        assert_eq!(cluster.connect().list_offset("t", LATEST).offset, Offset(5));
    }
}

#[test]
fn the_cleaners_pause_pace_and_buffer_change_live() {
    let crawling = ["log.cleaner.backoff.ms=3600000", "log.cleaner.io.max.bytes.per.second=1"];
    let cluster = Cluster::single(&crawling);
    cluster.create_topic("t", 1, &COMPACTED);
    let newest = write_rounds(&cluster, &[], 100, 2);
    for (key, value) in [
        ("log.cleaner.dedupe.buffer.size", "1024"),
        ("log.cleaner.backoff.ms", "20"),
        ("log.cleaner.io.max.bytes.per.second", "1e9"),
    ] {
        alter(&cluster, BROKER, "", key, Some(value)).unwrap();
    }
    wait_entries(&cluster, &newest);
    // The default buffer would take all the keys in one pass.
    wait_until("several passes", || cluster[0].output().matches("compacted").count() > 2);
}

#[test]
fn with_both_policies_records_are_compacted_and_also_expire() {
    let cluster = Cluster::single(&[EAGER_CLEANER, EAGER_RETENTION]);
    cluster.create_topic(
        "t",
        1,
        &["cleanup.policy=compact,delete", COMPACTED[1], "retention.ms=3600000"],
    );
    let mut old = BatchBuilder::new(now_ms() - 7_200_000);
    old.push(Some(b"old"), Some(b"1"));
    cluster.connect().append("t", 1, &old.finish());
    wait_log_start(&cluster, "t", 1);

    let mut newest = write_rounds(&cluster, &[], 3, 2);
    newest.iter_mut().for_each(|entry| entry.0 += 1);
    wait_until("compaction", || read(&cluster, 1) == newest);
}

#[test]
fn records_without_a_key_are_refused_one_by_one() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &COMPACTED);
    let mut builder = BatchBuilder::new(now_ms());
    for key in [None, Some(&b""[..]), None] {
        builder.push(key, Some(b"value"));
    }
    let response = cluster.connect().produce("t", 1, &builder.finish());
    assert_eq!(
        (response.error_code, response.log_start_offset),
        (ErrorCode::INVALID_RECORD, Offset(0))
    );
    assert_eq!(Vec::from_iter(response.record_errors.iter().map(|it| it.batch_index)), [0, 2]);

    let producer = cluster.producer(&[]);
    producer.send("t", 0, "value");
    assert_eq!(producer.failures(), [RDKafkaErrorCode::InvalidRecord]);
}

#[test]
fn a_follower_refills_a_compacted_log_from_nothing_and_leads_it() {
    let mut cluster = Cluster::of_three(&[EAGER_CLEANER, "min.insync.replicas=1"]);
    cluster.create_topic_on("t", &[0, 1], &COMPACTED);
    let mut newest = write_rounds(&cluster, &[], 10, 8);
    // The second producer replaces the only record of the first.
    let [replaced, last] = [7, 8].map(|id| {
        let mut builder = BatchBuilder::new(now_ms()).producer(ProducerId(id), ProducerEpoch(0), 0);
        builder.push(Some(b"shared"), Some(id.to_string().as_bytes()));
        builder.finish()
    });
    assert_eq!(
        [&replaced, &last].map(|it| cluster[0].connect().append("t", ACKS_ALL, it)),
        [80, 81]
    );
    newest.push((81, "shared".into(), Some("8".into())));
    wait_entries(&cluster, &newest);

    cluster[1].kill();
    cluster.wait_isr("t", 0, &[0]);
    fs::remove_dir_all(cluster[1].data_dir()).unwrap();
    cluster[1].start();
    cluster.wait_isr("t", 0, &[0, 1]);
    cluster[0].stop();
    assert_eq!(cluster.leader("t", 0), 1);
    wait_entries(&cluster, &newest);
    assert_eq!(cluster[1].connect().append("t", ACKS_ALL, &replaced), 80);

    cluster[0].start();
    cluster.wait_isr("t", 0, &[0, 1]);
}

#[test]
fn a_key_that_was_deleted_while_a_replica_was_away_stays_deleted() {
    let mut cluster = Cluster::of_three(&[EAGER_CLEANER, "min.insync.replicas=1"]);
    cluster.create_topic_on("t", &[0, 1], &[&COMPACTED[..], &["delete.retention.ms=0"]].concat());
    let write = |cluster: &Cluster, key: &str, value: Option<&str>| {
        let mut builder = BatchBuilder::new(now_ms());
        builder.push(Some(key.as_bytes()), value.map(str::as_bytes));
        cluster[0].connect().append("t", ACKS_ALL, &builder.finish())
    };
    write(&cluster, "deleted", Some("v"));
    cluster[1].stop();
    cluster.wait_isr("t", 0, &[0]);
    let tombstone = (write(&cluster, "deleted", None), "deleted".to_owned(), None);
    // Each round takes a pass, and the second would be the tombstone's last.
    let rounds = ["1", "2", "3"].map(|value| {
        let kept =
            (write(&cluster, "kept", Some(value)), "kept".to_owned(), Some(value.to_owned()));
        wait_entries(&cluster, &[tombstone.clone(), kept.clone()]);
        kept
    });

    cluster[1].start();
    cluster.wait_isr("t", 0, &[0, 1]);
    wait_entries(&cluster, &rounds[2..]);
    cluster[0].stop();
    assert_eq!(cluster.leader("t", 0), 1);
    wait_until("compaction", || {
        read(&cluster, 0).iter().all(|(_, key, value)| key == "kept" || value.is_none())
    });
}

#[test]
fn a_broker_that_is_killed_or_stopped_while_compacting_loses_nothing() {
    let mut cluster = Cluster::single(&[EAGER_CLEANER, "log.cleaner.enable=false"]);
    cluster.create_topic("t", 1, &COMPACTED);
    let newest = write_rounds(&cluster, &[], 20, 5);
    assert!(!cluster[0].thread_names().contains(&"log-cleaner".into()));
    cluster[0].stop();

    // The keys' 50 kB are read within the throttle's first step, and the rewrite then stalls.
    let throttled = ["log.cleaner.enable=true", "log.cleaner.io.max.bytes.per.second=1"];
    cluster[0].overrides.extend(throttled.map(String::from));
    for end in [Broker::kill, Broker::stop] {
        let earlier = cluster[0].files("t", 0, "tmp");
        cluster[0].start();
        wait_until("a rewrite", || {
            let mut temporary = cluster[0].files("t", 0, "tmp").into_iter();
            temporary.any(|it| it.to_string_lossy().ends_with(".log.tmp") && !earlier.contains(&it))
        });
        assert!(read(&cluster, 0).ends_with(&newest));
        end(&mut cluster[0]);
    }

    cluster[0].overrides.pop();
    cluster[0].start();
    wait_entries(&cluster, &newest);
    assert!(cluster[0].files("t", 0, "cut").is_empty());
}

#[test]
fn the_offsets_topic_stays_small_and_keeps_the_last_commit() {
    // Just over one segment of the default size.
    const COMMITS: i64 = 265;
    const METADATA_BYTES: usize = 32_000;
    let mut cluster = Cluster::single(&[
        EAGER_CLEANER,
        "offsets.topic.num.partitions=1",
        "offset.metadata.max.bytes=32000",
    ]);
    cluster.create_topic("t", 1, &[]);
    let mut connection = cluster[cluster.coordinator("g")].connect();
    for offset in 1..=COMMITS {
        let partitions = vec![OffsetCommitRequestPartition {
            committed_offset: Offset(offset),
            committed_metadata: Some("m".repeat(METADATA_BYTES)),
            ..Default::default()
        }];
        let topics =
            vec![OffsetCommitRequestTopic { name: "t".into(), partitions, ..Default::default() }];
        let request = OffsetCommitRequest { group_id: "g".into(), topics, ..Default::default() };
        wait_until("a commit", || {
            connection.call(&request).topics[0].partitions[0].error_code.is_ok()
        });
    }
    wait_until("compaction", || stored_bytes(&cluster[0], "__consumer_offsets") < 300_000);

    cluster[0].kill();
    cluster[0].start();
    let (consumer, mut wanted) = (cluster.consumer("g", &[]), TopicPartitionList::new());
    wanted.add_partition("t", 0);
    let committed =
        wait_for("the offsets", || consumer.committed_offsets(wanted.clone(), PATIENCE).ok());
    assert_eq!(committed.elements()[0].offset(), rdkafka::Offset::Offset(COMMITS));
}
