//! A full disk refuses writes and gives up leaderships, while everything that frees room goes on.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::metadata::MetadataRequest;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::producer::{BaseRecord, Producer};

use crate::harness::requests::{ACKS_ALL, batch, fetch};
use crate::harness::{Broker, Cluster, Load, PATIENCE, numbered, wait_for, wait_until};

const TOPIC_RESOURCE: i8 = 2;

/// A small tmpfs under a broker's `log.dirs`.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn under(broker: &Broker) -> Self {
        let path = broker.data_dir();
        fs::create_dir(&path).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"])
            .arg(&path)
            .status();
        assert!(mount.unwrap().success(), "cannot mount; use tests/clients/disks/run");
        Self(path)
    }

    /// Takes every free byte, as another program might.
    fn fill(&self) {
        let ballast = File::options().create(true).append(true).open(self.0.join("ballast"));
        let error = io::copy(&mut io::repeat(1), &mut ballast.unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// With its metadata on the same disk.
fn single(settings: &[&str]) -> (Cluster, SmallDisk) {
    let broker = Broker::new(0, settings);
    let disk = SmallDisk::under(&broker);
    let cluster = Cluster::of(broker);
    cluster.create_topic("kept", 1, &[]);
    cluster.write("kept", &numbered(0..10));
    (cluster, disk)
}

fn write(cluster: &Cluster, topic: &str) -> ErrorCode {
    cluster.connect().produce(topic, ACKS_ALL, &batch(&[&"x".repeat(200_000)])).error_code
}

/// Returns how many records fitted.
fn fill_with_records(cluster: &Cluster, topic: &str) -> usize {
    cluster.create_topic(topic, 1, &[]);
    let mut outcomes = (0..100).map(|_| write(cluster, topic)).enumerate();
    let (written, refusal) = outcomes.find(|(_, code)| !code.is_ok()).expect("a full disk");
    assert_eq!(refusal, ErrorCode::KAFKA_STORAGE_ERROR);
    assert!(written > 50, "only {written} records fitted");
    written
}

#[track_caller]
fn assert_reads_but_refuses_writes(cluster: &Cluster) {
    assert_eq!(cluster.read("kept", 0), numbered(0..10));
    assert_eq!(write(cluster, "kept"), ErrorCode::KAFKA_STORAGE_ERROR);
}

#[track_caller]
fn wait_writable(cluster: &Cluster) {
    wait_until("writes to be taken again", || write(cluster, "kept").is_ok());
    assert_eq!(cluster.read("kept", 0).len(), 11, "a refused write left a record");
}

#[test]
fn deleting_a_topic_ends_the_refusals() {
    let (cluster, _disk) = single(&[]);
    let written = fill_with_records(&cluster, "hog");
    cluster[0].wait_output("the disk is full");
    assert_reads_but_refuses_writes(&cluster);
    assert_eq!(cluster.read("hog", 0).len(), written);

    cluster.try_delete("hog").unwrap();
    wait_writable(&cluster);
}

#[test]
fn retention_ends_the_refusals() {
    let (cluster, _disk) = single(&["log.retention.check.interval.ms=50"]);
    fill_with_records(&cluster, "hog");
    let shorter = AlterableConfig {
        name: "retention.ms".into(),
        value: Some("1".into()),
        ..Default::default()
    };
    let resources = vec![AlterConfigsResource {
        resource_type: TOPIC_RESOURCE,
        resource_name: "hog".into(),
        configs: vec![shorter],
    }];
    let altered =
        cluster.connect().call(&IncrementalAlterConfigsRequest { resources, validate_only: false });
    assert_eq!(altered.responses[0].error_code, ErrorCode::NONE);
    wait_writable(&cluster);
}

#[test]
fn a_producer_retries_through_a_full_disk_and_loses_nothing() {
    let (cluster, disk) = single(&[]);
    cluster.create_topic("t", 3, &[]);
    let load = Load::start(&cluster, "t", 3);
    disk.fill();
    cluster[0].wait_output("the disk is full");
    assert_reads_but_refuses_writes(&cluster);
    disk.free();
    load.wait_progress();
    load.verify(&cluster);
}

#[test]
fn a_broker_restarts_on_the_disk_that_it_filled() {
    let (mut cluster, _disk) = single(&["log.segment.bytes=1048576"]);
    let written = fill_with_records(&cluster, "hog");
    for end in [Broker::kill, Broker::stop, Broker::kill] {
        end(&mut cluster[0]);
        cluster[0].start();
        assert_reads_but_refuses_writes(&cluster);
    }
    assert_eq!(cluster.read("hog", 0).len(), written);
    cluster.try_delete("hog").unwrap();
    wait_writable(&cluster);
}

#[test]
fn a_broker_starts_with_a_torn_tail_on_a_disk_that_filled_while_it_was_down() {
    let (mut cluster, disk) = single(&[]);
    cluster[0].kill();
    let mut log = cluster[0].stored("kept", 0);
    log.extend([7; 100_000]);
    fs::write(&cluster[0].files("kept", 0, "log")[0], log).unwrap();
    disk.fill();
    cluster[0].start();
    assert_reads_but_refuses_writes(&cluster);
    disk.free();
    wait_writable(&cluster);
}

#[test]
fn a_broker_with_no_byte_to_spare_keeps_running_until_there_is_room() {
    let (mut cluster, disk) = single(&[]);
    disk.fill();
    cluster[0].wait_output("the disk is full");
    cluster[0].kill();
    // This also takes the room that the broker had held back.
    disk.fill();
    let said_before = cluster[0].output().len();
    cluster[0].spawn();
    wait_until("a complaint", || cluster[0].output()[said_before..].contains("No space left"));
    wait_until("a live process", || cluster[0].get("/healthz").is_some());

    disk.free();
    cluster[0].wait_ready();
    wait_writable(&cluster);
}

#[test]
fn one_of_three_hands_its_leaderships_away_and_returns_when_there_is_room() {
    let mut cluster = Cluster::of_three_unstarted(&["replica.fetch.backoff.ms=100"]);
    let disk = SmallDisk::under(&cluster[0]);
    cluster.start_all();
    cluster.create_topic_on("t", &[0, 1, 2], &[]);
    let load = Load::start(&cluster, "t", 1);

    disk.fill();
    cluster.wait_isr("t", 0, &[1, 2]);
    assert_ne!(cluster.leader("t", 0), 0);
    load.wait_progress();
    disk.free();
    cluster.wait_isr("t", 0, &[0, 1, 2]);

    // Now as a follower, and across a crash.
    disk.fill();
    cluster.wait_isr("t", 0, &[1, 2]);
    load.wait_progress();
    cluster[0].kill();
    cluster[0].start();
    load.wait_progress();
    disk.free();
    cluster.wait_isr("t", 0, &[0, 1, 2]);
    load.verify(&cluster);
    cluster.wait_identical_logs("t", 0, &[0, 1, 2]);
}

#[test]
fn a_controller_whose_reserve_is_taken_too_holds_up_nobody() {
    let mut cluster = Cluster::of_three_unstarted(&["replica.fetch.backoff.ms=100"]);
    let disks = [0, 1, 2].map(|id| SmallDisk::under(&cluster[id]));
    cluster.start_all();
    let [full, second, third] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[full, second, third], &[]);
    let load = Load::start(&cluster, "t", 1);

    // Paused, so that it cannot use the room before that is gone.
    let disk = &disks[full as usize];
    cluster[full].pause();
    File::create(disk.0.join("reserve")).unwrap();
    disk.fill();
    cluster[full].resume();
    wait_until("another leader", || {
        let leader = cluster[second].connect().topic("t").partitions[0].leader_id;
        leader.known().is_some_and(|leader| leader.0 != full)
    });
    load.wait_progress();

    disk.free();
    cluster.wait_isr("t", 0, &[0, 1, 2]);
    load.verify(&cluster);
    cluster.wait_identical_logs("t", 0, &[0, 1, 2]);
}

#[test]
fn a_damaged_log_with_no_room_for_its_cut_opens_once_there_is_some() {
    let (mut cluster, disk) = single(&[]);
    cluster.create_topic("damaged", 1, &[]);
    (0..25).for_each(|_| assert_eq!(write(&cluster, "damaged"), ErrorCode::NONE));
    cluster[0].kill();
    let segment = File::options().write(true).open(&cluster[0].files("damaged", 0, "log")[0]);
    segment.unwrap().write_all_at(b"?", 300_000).unwrap();
    // That leaves 3 MB: the disk is not full, and the cut does not fit.
    fs::write(disk.0.join("ballast"), vec![1; 6_500_000]).unwrap();

    cluster[0].spawn();
    cluster[0].wait_output("No space left");
    wait_until("the other log to serve", || write(&cluster, "kept").is_ok());
    assert_eq!(write(&cluster, "damaged"), ErrorCode::KAFKA_STORAGE_ERROR);
    assert!(cluster[0].stored("damaged", 0).len() > 5_000_000, "bytes were destroyed");
    assert!(!cluster[0].output().contains("the disk is full"), "the attempts filled the disk");

    disk.free();
    wait_until("the damaged log to open", || write(&cluster, "damaged").is_ok());
    assert_eq!(cluster.read("damaged", 0).len(), 2);
}

#[test]
fn a_new_group_reads_and_commits_on_a_full_disk() {
    let (cluster, _disk) = single(&["group.initial.rebalance.delay.ms=0"]);
    fill_with_records(&cluster, "big");
    let consumer = cluster.consumer("late", &["auto.offset.reset=earliest"]);
    consumer.subscribe(&["kept"]).unwrap();
    let first = wait_for("a record", || consumer.poll(Duration::from_millis(50))).unwrap();
    consumer.commit_message(&first, CommitMode::Sync).unwrap();
    assert_eq!(write(&cluster, "kept"), ErrorCode::KAFKA_STORAGE_ERROR);
}

#[test]
fn a_transaction_ends_though_every_disk_is_full() {
    let mut cluster = Cluster::of_three_unstarted(&["replica.fetch.backoff.ms=100"]);
    let disks = [0, 1, 2].map(|id| SmallDisk::under(&cluster[id]));
    cluster.start_all();
    cluster.create_topic_on("t", &[0, 1, 2], &["min.insync.replicas=2"]);
    for topic in
        cluster.connect().call(&MetadataRequest { topics: None, ..Default::default() }).topics
    {
        let name = topic.name.unwrap();
        topic
            .partitions
            .iter()
            .for_each(|it| cluster.wait_isr(&name, it.partition_index, &[0, 1, 2]));
    }
    let producer = cluster.transactional_producer("hog", 600_000);
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("t").payload("aborted")).unwrap();
    producer.flush(PATIENCE).unwrap();

    for id in [2, 1] {
        disks[id as usize].fill();
        cluster[id].wait_output("the disk is full");
    }
    wait_until("a full follower in the ISR", || {
        let written = cluster[0].connect().produce("t", ACKS_ALL, &batch(&["under way"]));
        written.error_code == ErrorCode::NOT_ENOUGH_REPLICAS
    });
    cluster[0].connect().append("t", 1, &batch(&["not waited for"]));
    disks[0].fill();
    cluster[0].wait_output("the disk is full");

    producer.abort_transaction(PATIENCE).unwrap();
    let leader = &cluster[cluster.leader("t", 0)];
    wait_until("the last stable offset to pass the transaction", || {
        let request = FetchRequest { isolation_level: 1, ..fetch("t", 0) };
        let fetched = leader.connect().fetch(&request);
        fetched.last_stable_offset.0 > 2 && fetched.last_stable_offset == fetched.high_watermark
    });
}
