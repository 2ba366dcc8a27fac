//! Data directories as each release left them, in `tests/fixtures`. Every later one must open them.
//!
//! `fill` and `check` may grow, as long as `check` holds for every archive. No archive ever changes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use klamm_metadata::access::{Direction, Operation};
use klamm_security::scram::Hash;
use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::describe_acls::DescribeAclsRequest;
use klamm_wire::messages::describe_client_quotas::DescribeClientQuotasRequest;
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use rdkafka::Offset;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::producer::{BaseRecord, Producer};

use crate::admin::{BROKER, alter, describe};
use crate::delete_records::delete;
use crate::groups::committed;
use crate::harness::requests::{EARLIEST, LATEST};
use crate::harness::{Broker, Cluster, FOREVER_MS, PATIENCE, Port, numbered, wait_until};
use crate::security::admin::{allow, apply, set_password, set_quota};
use crate::security::guarded::{AUTHORIZER, SCRAM, Session, guard, login};

const ARCHIVE: &str = "data.tar.gz";
const FIRST_TIME_MS: i64 = 1_700_000_000_000;
const PASSWORD: &str = "kept";
/// So many in one request that the store puts them in a chunk.
const ACLS: usize = 300;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures")
}

/// Nothing expires, however old the archive is.
fn broker() -> (Broker, Port) {
    let mut broker = Broker::new(
        0,
        &[
            AUTHORIZER,
            "log.retention.ms=-1",
            "offsets.retention.minutes=2147483647",
            "log.cleaner.backoff.ms=20",
        ],
    );
    let guarded = guard(&mut broker, "SASL_PLAINTEXT");
    (broker, guarded)
}

fn long_values() -> Vec<String> {
    (0..60).map(|number| format!("{number:->500}")).collect()
}

fn fill(cluster: &Cluster) {
    // Three segments, each long enough for an index.
    cluster.create_topic("t", 2, &["segment.ms=19500"]);
    let producer = cluster.producer(&["enable.idempotence=true", "batch.num.messages=1"]);
    for (second, value) in (0..).zip(long_values()) {
        let record = BaseRecord::to("t").partition(0).payload(&value[..]);
        producer.send_record(record.timestamp(FIRST_TIME_MS + 1000 * second));
    }
    assert_eq!(producer.failures(), []);
    cluster.producer(&["compression.type=zstd"]).write("t", 1, &numbered(0..50));
    assert_eq!(delete(&mut cluster.connect(), "t", 5), Ok(5));
    assert_eq!(cluster[0].files("t", 0, "log").len(), 3);

    cluster.create_topic("latest", 1, &["cleanup.policy=compact", "max.compaction.lag.ms=50"]);
    for (key, value) in [("a", "old"), ("b", "only"), ("a", "new")] {
        producer.send_record(BaseRecord::to("latest").key(key).payload(value));
    }
    wait_until("a compaction", || cluster.read("latest", 0) == ["only", "new"]);

    cluster.commit("billing", "t", &[17]);
    join_groups(cluster);
    alter(cluster, BROKER, "", "message.max.bytes", Some("4711000")).unwrap();
    let mut acls = allow("ann", Operation::Read, "t");
    acls.creations
        .extend((1..ACLS).flat_map(|n| allow("bob", Operation::Read, &format!("t{n}")).creations));
    apply(cluster.connect(), &acls);
    apply(cluster.connect(), &set_password("ann", Hash::Sha512, PASSWORD));
    apply(cluster.connect(), &set_quota(("user", "ann"), Direction::Fetch, Some(123_456.0)));

    cluster.create_topic("ledger", 1, &[]);
    let producer = cluster.transactional_producer("clerk", FOREVER_MS as u32);
    for outcome in ["committed", "aborted", "open"] {
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::<str, str>::to("ledger").payload(outcome)).unwrap();
        producer.flush(PATIENCE).unwrap();
        match outcome {
            "committed" => producer.commit_transaction(PATIENCE).unwrap(),
            "aborted" => producer.abort_transaction(PATIENCE).unwrap(),
            _ => cluster.write("ledger", &["behind the open one".to_owned()]),
        }
    }
}

/// By hand, since a client would leave when it is dropped.
fn join_groups(cluster: &Cluster) {
    let mut connection = cluster.connect();
    let join = JoinGroupRequest {
        group_id: "classic".into(),
        session_timeout_ms: FOREVER_MS,
        rebalance_timeout_ms: FOREVER_MS,
        protocol_type: "tasks".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "all".into(), metadata: "wish".into() }],
        ..Default::default()
    };
    let joined = connection.call_in(3, &join);
    let (member_id, assignment) = (joined.member_id, "share".into());
    let sync = SyncGroupRequest {
        group_id: "classic".into(),
        generation_id: joined.generation_id,
        member_id: member_id.clone(),
        assignments: vec![SyncGroupRequestAssignment { member_id, assignment }],
        ..Default::default()
    };
    assert!(connection.call_in(3, &sync).error_code.is_ok());

    let heartbeat = ConsumerGroupHeartbeatRequest {
        group_id: "modern".into(),
        member_id: "one".into(),
        rebalance_timeout_ms: FOREVER_MS,
        subscribed_topic_names: Some(vec!["t".into()]),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    apply(connection, &heartbeat);
}

fn check(cluster: &Cluster, guarded: &Port) {
    let mut connection = cluster.connect();
    assert_eq!(committed(cluster, "billing").0, Offset::Offset(17));
    wait_until("both groups to be loaded", || {
        let classic =
            DescribeGroupsRequest { groups: vec!["classic".into()], ..Default::default() };
        let modern =
            ConsumerGroupDescribeRequest { group_ids: vec!["modern".into()], ..Default::default() };
        let (classic, modern) = (connection.call(&classic).groups, connection.call(&modern).groups);
        classic[0].members.iter().map(|it| &it.member_assignment).eq(["share"])
            && modern[0].members.iter().map(|it| &it.subscribed_topic_names).eq([&["t"]])
    });

    assert_eq!(cluster.read("t", 0), long_values()[5..]);
    assert_eq!(cluster.read("t", 1), numbered(0..50));
    assert_eq!(connection.list_offset("t", EARLIEST).offset.0, 5);
    assert_eq!(connection.list_offset("t", FIRST_TIME_MS + 33_000).offset.0, 33);
    assert_eq!(cluster.read("latest", 0), ["only", "new"]);
    // Its successor aborts the open transaction, unless its timeout has.
    drop(cluster.transactional_producer("clerk", FOREVER_MS as u32));
    wait_until("the open transaction to end", || {
        cluster.read("ledger", 0) == ["committed", "behind the open one"]
    });

    assert_eq!(describe(cluster, ResourceSpecifier::Topic("t"), "segment.ms").0, "19500");
    assert_eq!(describe(cluster, ResourceSpecifier::Broker(0), "message.max.bytes").0, "4711000");
    const ANY: i8 = 1;
    let (resource_type_filter, pattern_type_filter, operation, permission_type) =
        (ANY, ANY, ANY, ANY);
    let acls = DescribeAclsRequest {
        resource_type_filter,
        pattern_type_filter,
        operation,
        permission_type,
        ..Default::default()
    };
    assert_eq!(connection.call(&acls).resources.len(), ACLS);
    let quotas = connection.call(&DescribeClientQuotasRequest::default()).entries.unwrap();
    assert_eq!(quotas[0].values[0].value, 123_456.0);
    Session::open(guarded, &login(SCRAM, "ann", PASSWORD)).unwrap();

    cluster.write("t", &["and more".to_owned()]);
    assert_eq!(connection.list_offset("t", LATEST).offset.0, 61);
}

fn tar(data_dir: &Path, archive: &Path, arguments: &[&str]) {
    let mut tar = Command::new("tar");
    tar.arg("--file").arg(archive).arg("--directory").arg(data_dir).arg("--gzip").args(arguments);
    assert!(tar.status().unwrap().success(), "{tar:?}");
}

#[test]
fn every_released_data_directory_opens_whole_after_a_clean_stop_or_a_crash() {
    let releases = Vec::from_iter(fs::read_dir(fixtures()).unwrap().map(|it| it.unwrap().path()));
    assert!(!releases.is_empty());
    for (release, has_crashed) in releases.iter().flat_map(|it| [(it, false), (it, true)]) {
        println!("{}, has_crashed: {has_crashed}", release.display());
        let (broker, guarded) = broker();
        fs::create_dir(broker.data_dir()).unwrap();
        tar(&broker.data_dir(), &release.join(ARCHIVE), &["--extract", "--no-same-owner"]);
        if has_crashed {
            fs::remove_file(broker.data_dir().join("clean-stop.json")).unwrap();
        }
        let cluster = Cluster::of(broker);
        check(&cluster, &guarded);
        let output = cluster[0].output();
        assert!(
            !output.contains(" ERROR ") && (has_crashed || !output.contains(" WARN ")),
            "{output}"
        );
    }
}

/// With SAVE_FIXTURE set, it also writes the archive of this version.
#[test]
fn a_data_directory_of_this_version_passes_the_same_checks() {
    let (broker, guarded) = broker();
    let mut cluster = Cluster::of(broker);
    fill(&cluster);
    cluster[0].stop();
    if env::var_os("SAVE_FIXTURE").is_some() {
        let archive = fixtures().join(env!("CARGO_PKG_VERSION")).join(ARCHIVE);
        assert!(!archive.exists(), "{} is released: raise the version", archive.display());
        fs::create_dir_all(archive.parent().unwrap()).unwrap();
        let arguments = ["--create", "--numeric-owner", "--exclude=./reserve", "."];
        tar(&cluster[0].data_dir(), &archive, &arguments);
    }
    cluster[0].start();
    check(&cluster, &guarded);
}
