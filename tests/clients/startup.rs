//! What starts a broker, what stops the start, and what it says about either.

use std::net::TcpListener;

use klamm_wire::messages::describe_cluster::DescribeClusterRequest;

use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;

use crate::harness::requests::metadata;
use crate::harness::{Broker, Cluster, Port, assert_mentions, numbered};

#[test]
fn a_file_from_kafka_starts_with_warnings_and_overrides_win() {
    let mut broker = Broker::new(5, &[]);
    let quorum = Port::reserve();
    broker.overrides.push(format!("listeners=PLAINTEXT://{},CONTROLLER://{quorum}", broker.port));
    let lines = [
        "process.roles=broker,controller",
        "node.id=1",
        "broker.rack=zürich",
        "controller.listener.names=CONTROLLER",
        "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL",
        "zookeeper.connect=zookeeper.invalid:2181",
        "ssl.key.password=hunter2",
        "num.partitons=4",
    ];
    broker.properties = Some(lines.join("\r\n"));
    broker.start();

    let output = broker.output();
    assert_mentions(
        &output,
        &["process.roles", "zookeeper.connect", "CONTROLLER://", "num.partitons", "num.partitions"],
    );
    assert!(!output.contains("hunter2"));
    let described = broker.connect().call(&DescribeClusterRequest::default()).brokers.remove(0);
    assert_eq!((described.broker_id.0, described.rack.as_deref()), (5, Some("zürich")));
}

#[test]
fn a_bad_value_or_a_security_setting_stops_the_start() {
    for (setting, parts) in [
        ("num.io.threads=lots", &["num.io.threads", "lots", "integer"][..]),
        ("compression.type=brotli", &["compression.type", "brotli", "zstd"]),
        (
            "listener.security.protocol.map=PLAINTEXT:SASL_SSL",
            &["ssl.keystore.location", "PEM", "PLAINTEXT"],
        ),
        ("authorizer.class.name=some.Authorizer", &["authorizer.class.name", "some.Authorizer"]),
    ] {
        let mut broker = Broker::new(0, &[setting]);
        assert_mentions(&broker.refusal(), parts);
        assert!(!broker.data_dir().exists());
    }
}

#[test]
fn a_port_in_use_stops_the_start() {
    let mut broker = Broker::new(0, &[]);
    let _squatter = TcpListener::bind(broker.port.address()).unwrap();
    assert_mentions(&broker.refusal(), &[&broker.port.to_string(), "in use"]);

    let mut broker = Broker::new(0, &[]);
    let _squatter = TcpListener::bind(broker.http_port.address()).unwrap();
    assert_mentions(&broker.refusal(), &[&broker.http_port.to_string(), "in use"]);
}

#[test]
fn a_second_broker_on_the_same_log_dirs_is_refused() {
    let mut cluster = Cluster::single(&[]);
    cluster.write("t", &numbered(0..3));
    let dir = cluster[0].data_dir().display().to_string();
    let same_dirs = format!("log.dirs={dir}");
    assert_mentions(&Broker::new(0, &[&same_dirs]).refusal(), &[&dir, "in use"]);
    assert_eq!(cluster.read("t", 0), numbered(0..3));

    cluster[0].stop();
    assert_mentions(&Broker::new(1, &[&same_dirs]).refusal(), &[&dir, "node.id"]);
}

#[test]
fn a_volume_brings_its_metadata_to_an_empty_store_and_to_an_outdated_one() {
    let mut cluster = Cluster::single(&[]);
    cluster.write("t", &numbered(0..3));
    cluster[0].stop();
    cluster[0].overrides.push("metadata.store=dir:elsewhere".into());
    cluster[0].start();
    assert_eq!(cluster.read("t", 0), numbered(0..3));
    cluster.write("later", &numbered(0..2));

    cluster[0].kill();
    cluster[0].overrides.pop();
    cluster[0].start();
    assert_eq!(cluster.read("t", 0), numbered(0..3));
    assert_eq!(cluster.read("later", 0), numbered(0..2));
}

#[test]
fn a_lone_broker_says_why_a_clusters_replication_factors_stall_its_clients() {
    let cluster =
        Cluster::single(&["default.replication.factor=3", "offsets.topic.replication.factor=3"]);
    let mut connection = cluster.connect();
    connection.call(&metadata("t", true));
    cluster[0].wait_output("default.replication.factor");
    connection
        .call(&FindCoordinatorRequest { coordinator_keys: vec!["g".into()], ..Default::default() });
    cluster[0].wait_output("offsets.topic.replication.factor");
}
