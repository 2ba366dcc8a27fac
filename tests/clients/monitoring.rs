//! Metrics, probes and logs.

mod lag;
mod requests;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::admin::{BROKER, alter};
use crate::harness::{Broker, Cluster, numbered, wait_until};

/// The samples of one metric whose labels contain `label`, by broker.
fn series(cluster: &Cluster, name: &str, label: &str) -> Vec<(i32, f64)> {
    let of = |broker: &Broker| {
        let id = broker.id;
        broker.samples(name, label).into_iter().map(move |value| (id, value))
    };
    cluster.answering().flat_map(of).collect()
}

#[track_caller]
fn await_series(cluster: &Cluster, name: &str, label: &str, expected: &[(i32, f64)]) {
    wait_until(&format!("{name} {label} to be {expected:?}"), || {
        series(cluster, name, label) == expected
    });
}

fn switch_partition_series_off(cluster: &Cluster) {
    alter(cluster, BROKER, "", "metrics.per.partition.enable", Some("false")).unwrap();
}

/// The lint's complaints are allowed only for the names that are Strimzi's choice.
fn assert_well_formed(page: &str) {
    let mut promtool = Command::new("promtool");
    promtool.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = promtool.spawn().expect("promtool, from Prometheus, is installed");
    promtool.stdin.take().unwrap().write_all(page.as_bytes()).unwrap();
    let complaints = String::from_utf8(promtool.wait_with_output().unwrap().stderr).unwrap();
    let named = BTreeSet::from_iter(complaints.lines().filter_map(|line| line.split(' ').next()));
    let inherited = [
        "kafka_consumergroup_current_offset_sum",
        "kafka_consumergroup_lag_sum",
        "kafka_server_delayedoperationpurgatory_purgatorysize",
        "kafka_server_socket_server_metrics_connection_count",
    ];
    assert_eq!(named, inherited.into(), "{complaints}");
}

#[test]
fn metrics_carry_the_names_of_strimzis_dashboards() {
    let cluster = Cluster::single(&[]);
    cluster.write("orders", &numbered(0..25));
    cluster.read("orders", 0);
    let (broker, orders) = (&cluster[0], "topic=\"orders\"");
    let stored_bytes = broker.stored("orders", 0).len() as f64;

    assert_eq!(broker.metric("kafka_server_brokertopicmetrics_messagesin_total", orders), 25.0);
    assert_eq!(
        broker.metric("kafka_server_brokertopicmetrics_bytesin_total", orders),
        stored_bytes
    );
    assert_eq!(
        broker.metric("kafka_server_brokertopicmetrics_bytesout_total", orders),
        stored_bytes
    );
    assert_eq!(broker.metric("kafka_server_replicamanager_underreplicatedpartitions", ""), 0.0);
    assert!(broker.metric("kafka_server_replicamanager_leadercount", "") >= 1.0);
    assert_eq!(broker.metric("kafka_controller_kafkacontroller_activecontrollercount", ""), 1.0);
    assert_eq!(broker.metric("kafka_controller_kafkacontroller_offlinepartitionscount", ""), 0.0);

    cluster.try_delete("orders").unwrap();
    wait_until("the topic's series to go", || !broker.get("/metrics").unwrap().1.contains(orders));
}

#[test]
fn one_broker_speaks_for_each_partition_with_or_without_a_leader() {
    let mut cluster = Cluster::of_three(&[]);
    let [controller, first, second] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[first, second], &["min.insync.replicas=2"]);
    cluster.write("t", &numbered(0..7));
    let expect = |cluster: &Cluster, broker, gauges: &[(&str, i32)]| {
        for &(name, value) in gauges {
            let expected = [(broker, value.into())];
            await_series(
                cluster,
                &format!("kafka_{name}"),
                r#"topic="t",partition="0""#,
                &expected,
            );
        }
    };
    let whole = [
        ("topic_partition_current_offset", 7),
        ("topic_partition_oldest_offset", 0),
        ("topic_partition_leader", first),
        ("topic_partition_leader_is_preferred", 1),
        ("topic_partition_replicas", 2),
        ("topic_partition_in_sync_replica", 2),
        ("topic_partition_under_replicated_partition", 0),
        ("cluster_partition_atminisr", 1),
        ("cluster_partition_underminisr", 0),
    ];
    expect(&cluster, first, &whole);
    await_series(&cluster, "kafka_topic_partitions", r#""t""#, &[(controller, 1.0)]);
    await_series(&cluster, "kafka_brokers", "", &[(controller, 3.0)]);
    let stored_bytes = cluster[first].stored("t", 0).len() as f64;
    let sizes = [first.min(second), first.max(second)].map(|id| (id, stored_bytes));
    await_series(&cluster, "kafka_log_log_size", r#""t""#, &sizes);

    cluster[first].stop();
    let short = [
        ("topic_partition_oldest_offset", 0),
        ("topic_partition_leader_is_preferred", 0),
        ("topic_partition_in_sync_replica", 1),
        ("topic_partition_under_replicated_partition", 1),
        ("cluster_partition_underminisr", 1),
    ];
    expect(&cluster, second, &short);
    // Alone, it cannot raise a high watermark that it had not heard the last of.
    let ends = series(&cluster, "kafka_topic_partition_current_offset", r#""t""#);
    assert!(ends.is_empty() || ends == [(second, 7.0)], "{ends:?}");

    cluster[second].kill();
    let offline = [("topic_partition_leader", -1), ("topic_partition_in_sync_replica", 0)];
    expect(&cluster, controller, &offline);
    await_series(&cluster, "kafka_topic_partition_oldest_offset", r#""t""#, &[]);
}

#[test]
fn the_disk_is_measured_and_a_store_that_is_away_shows() {
    let cluster = Cluster::single(&[]);
    let broker = &cluster[0];
    let disk = rustix::fs::statvfs(broker.data_dir()).unwrap();
    let capacity_bytes = broker.metric("klamm_log_dir_capacity_bytes", "data\"");
    assert_eq!(capacity_bytes, (disk.f_blocks * disk.f_frsize) as f64);
    assert!((1.0..capacity_bytes).contains(&broker.metric("klamm_log_dir_free_bytes", "data\"")));

    assert!(broker.metric("klamm_metadata_store_request_duration_seconds_sum", "swap_head") > 0.0);
    assert_eq!(broker.metric("klamm_metadata_store_reachable", ""), 1.0);
    assert_eq!(broker.metric("klamm_metadata_store_failures_total", ""), 0.0);
    let (store, away) = (broker.data_dir().join("metadata"), broker.data_dir().join("../away"));
    fs::rename(&store, &away).unwrap();
    await_series(&cluster, "klamm_metadata_store_reachable", "", &[(0, 0.0)]);
    assert!(broker.metric("klamm_metadata_store_failures_total", "") > 0.0);
    fs::rename(&away, &store).unwrap();
    await_series(&cluster, "klamm_metadata_store_reachable", "", &[(0, 1.0)]);
}

#[test]
fn a_broker_that_cannot_join_says_that_it_is_no_controller() {
    let mut cluster = Cluster::of_three(&["broker.session.timeout.ms=120000"]);
    let [controller, joining, _] = cluster.controller_and_others();
    cluster[joining].stop();
    cluster[controller].pause();
    cluster[joining].spawn();
    wait_until("it to wait", || {
        cluster[joining].get("/readyz").is_some_and(|it| it.1.contains("joining"))
    });
    assert_eq!(
        cluster[joining].samples("kafka_controller_kafkacontroller_activecontrollercount", ""),
        [0.0]
    );
}

#[test]
fn a_broker_that_is_catching_up_is_healthy_but_not_ready() {
    let mut cluster = Cluster::of_three(&["broker.session.timeout.ms=120000"]);
    let [controller, leader, returning] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, returning, controller], &[]);
    cluster[returning].stop();
    cluster.write("t", &numbered(0..10));

    cluster[leader].pause();
    cluster[returning].spawn();
    let status = |cluster: &Cluster, path| cluster[returning].get(path).map(|(status, _)| status);
    wait_until("a healthy broker", || status(&cluster, "/healthz") == Some(200));
    wait_until("it to rejoin", || {
        cluster[controller].connect().topic("t").partitions[0].offline_replicas.is_empty()
    });
    assert_eq!(status(&cluster, "/readyz"), Some(503));
    assert_eq!(status(&cluster, "/elsewhere"), Some(404));

    cluster[leader].resume();
    cluster[returning].wait_ready();
}

#[test]
fn every_line_of_a_json_log_is_json() {
    let mut cluster = Cluster::single(&["logging.format=json", "no.such\"setting=1"]);
    cluster.write("t", &numbered(0..3));
    cluster[0].stop();
    let output = cluster[0].output();
    let lines: Vec<serde_json::Value> =
        output.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string()));
    assert!(lines.iter().any(|line| line["level"] == "INFO"));
    assert!(
        lines.iter().any(|line| line["level"] == "WARN" && line.to_string().contains("no.such"))
    );
}

#[test]
fn an_uneventful_run_logs_no_warning() {
    let mut cluster = Cluster::single(&["logging.level=warn"]);
    cluster.write("t", &numbered(0..3));
    cluster.read("t", 0);
    cluster[0].stop();
    assert_eq!(cluster[0].output(), "");
}
