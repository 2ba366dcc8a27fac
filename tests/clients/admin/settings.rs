//! Settings that change a running broker, groups' settings, and the older AlterConfigs.

use std::net::{TcpListener, TcpStream};

use klamm_wire::ErrorCode;
use klamm_wire::messages::alter_configs::{
    AlterConfigsRequest, AlterConfigsResource, AlterableConfig,
};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;

use super::{BROKER, GROUP, TOPIC, alter};
use crate::harness::requests::{batch, metadata};
use crate::harness::{Cluster, Connection, Port, assert_mentions, wait_until};

const LOGGERS: i8 = 8;

const FROM_TOPIC: i8 = 1;
const FROM_BROKER: i8 = 2;
const FROM_DEFAULT: i8 = 5;
const FROM_GROUP: i8 = 8;

/// A setting's value and its source.
fn described(cluster: &Cluster, resource_type: i8, name: &str, key: &str) -> (String, i8) {
    let (resource_name, configuration_keys) = (name.into(), Some(vec![key.into()]));
    let resources =
        vec![DescribeConfigsResource { resource_type, resource_name, configuration_keys }];
    let request = DescribeConfigsRequest { resources, ..Default::default() };
    let config = cluster.connect().call(&request).results.remove(0).configs.remove(0);
    (config.value.unwrap(), config.config_source)
}

fn listed(cluster: &Cluster, resource_types: &[i8]) -> Vec<(i8, String)> {
    let request = ListConfigResourcesRequest { resource_types: resource_types.into() };
    let resources = cluster.connect().call(&request).config_resources;
    resources.into_iter().map(|it| (it.resource_type, it.resource_name)).collect()
}

#[test]
fn thread_pools_grow_and_shrink_without_closing_a_connection() {
    let cluster = Cluster::single(&["num.io.threads=2", "num.network.threads=1"]);
    cluster.create_topic("t", 1, &[]);
    let count =
        |prefix| cluster[0].thread_names().iter().filter(|it| it.starts_with(prefix)).count();
    let resize = |threads| {
        alter(&cluster, BROKER, "0", "num.io.threads", Some(threads)).unwrap();
        alter(&cluster, BROKER, "", "num.network.threads", Some(threads)).unwrap();
    };
    resize("4");
    wait_until("more threads", || (count("handler-"), count("processor-")) == (4, 4));

    let mut connections: Vec<_> = (0..4).map(|_| cluster.connect()).collect();
    let mut use_all =
        || connections.iter_mut().for_each(|it| _ = it.append("t", 1, &batch(&["a"])));
    use_all();
    resize("1");
    wait_until("fewer handlers", || count("handler-") == 1);
    use_all();
    drop(connections);
    wait_until("the spare processors to end", || count("processor-") == 1);
}

#[test]
fn max_connections_changes_live() {
    let cluster = Cluster::single(&[]);
    let is_served = || {
        let mut connection = cluster.connect();
        connection.send(&metadata("t", false));
        connection.is_answered()
    };
    let mut admin = cluster.connect();
    let mut set = |configs| {
        let resources = vec![AlterConfigsResource {
            resource_type: BROKER,
            resource_name: "0".into(),
            configs,
        }];
        let response = admin.call(&AlterConfigsRequest { resources, validate_only: false });
        assert_eq!(response.responses[0].error_code, ErrorCode::NONE);
    };
    set(vec![AlterableConfig { name: "max.connections".into(), value: Some("1".into()) }]);
    cluster.connect().assert_closed();
    set(Vec::new());
    assert!(is_served());
}

#[test]
fn a_listener_is_added_kept_over_a_restart_and_removed() {
    let mut cluster = Cluster::single(&[]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = Port::reserve();
    let address = port.address();
    let (fixed, _) = described(&cluster, BROKER, "0", "listeners");
    let set = |cluster: &Cluster, list: &str| alter(cluster, BROKER, "0", "listeners", Some(list));
    let both = format!("{fixed},EXTRA://{address}");
    assert_mentions(&set(&cluster, &both).unwrap_err().1, &["EXTRA has no security protocol"]);

    let map = "listener.security.protocol.map";
    alter(&cluster, BROKER, "0", map, Some("PLAINTEXT:PLAINTEXT,EXTRA:PLAINTEXT")).unwrap();
    for (list, cause) in [
        (format!("EXTRA://{address}"), "is advertised"),
        (format!("{fixed},EXTRA://{}", taken.local_addr().unwrap()), "cannot listen"),
    ] {
        assert_mentions(&set(&cluster, &list).unwrap_err().1, &[cause]);
    }
    let for_all = alter(&cluster, BROKER, "", "listeners", Some(&both));
    assert_mentions(&for_all.unwrap_err().1, &["for one broker"]);

    set(&cluster, &both).unwrap();
    assert_eq!(described(&cluster, BROKER, "0", "listeners"), (both, FROM_BROKER));
    assert_mentions(&alter(&cluster, BROKER, "0", map, None).unwrap_err().1, &["EXTRA"]);
    cluster[0].kill();
    cluster[0].start();
    cluster.create_topic("t", 1, &[]);
    let mut connection = Connection::open(address);
    assert_eq!(connection.append("t", 1, &batch(&["a"])), 0);

    alter(&cluster, BROKER, "0", "listeners", None).unwrap();
    connection.assert_closed();
    assert!(TcpStream::connect(address).is_err());
}

#[test]
fn a_loggers_level_changes_until_the_broker_restarts() {
    let mut cluster = Cluster::single(&[]);
    let level = |cluster: &Cluster, logger| described(cluster, LOGGERS, "0", logger).0;
    let set = |logger, level| alter(&cluster, LOGGERS, "0", logger, level).map_err(|it| it.0);
    assert_eq!(set("no.such", Some("INFO")), Err(ErrorCode::INVALID_CONFIG));
    assert_eq!(set("root", Some("LOUD")), Err(ErrorCode::INVALID_CONFIG));
    assert_eq!(set("root", None), Err(ErrorCode::INVALID_REQUEST));

    set("root", Some("WARN")).unwrap();
    set("klamm.network", Some("DEBUG")).unwrap();
    assert_eq!([level(&cluster, "klamm.network"), level(&cluster, "klamm.log")], ["DEBUG", "WARN"]);
    // Left unread, the answer makes the close a reset, which only the debug level reports.
    let mut connection = cluster.connect();
    connection.send(&metadata("t", false));
    assert!(connection.is_answered());
    drop(connection);
    cluster[0].wait_output("a connection ended");

    set("klamm.network", None).unwrap();
    assert_eq!(level(&cluster, "klamm.network"), "WARN");
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(level(&cluster, "root"), "INFO");
}

#[test]
fn the_older_alter_configs_replaces_all_of_a_topics_settings() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &["retention.ms=5000", "segment.ms=5000"]);
    let replace = |value: Option<&str>| {
        let configs =
            vec![AlterableConfig { name: "segment.ms".into(), value: value.map(Into::into) }];
        let resources =
            vec![AlterConfigsResource { resource_type: TOPIC, resource_name: "t".into(), configs }];
        let request = AlterConfigsRequest { resources, validate_only: false };
        cluster.connect().call(&request).responses[0].error_code
    };
    assert_eq!(replace(None), ErrorCode::INVALID_REQUEST);
    assert_eq!(replace(Some("6000")), ErrorCode::NONE);
    assert_eq!(described(&cluster, TOPIC, "t", "segment.ms"), ("6000".into(), FROM_TOPIC));
    assert_eq!(described(&cluster, TOPIC, "t", "retention.ms"), ("604800000".into(), FROM_DEFAULT));
}

#[test]
fn a_group_has_settings_before_it_exists_and_after_a_restart() {
    let mut cluster = Cluster::single(&[]);
    let key = "consumer.session.timeout.ms";
    assert_eq!(described(&cluster, GROUP, "g", key), ("45000".into(), FROM_DEFAULT));
    let (code, message) = alter(&cluster, GROUP, "g", key, Some("1000")).unwrap_err();
    assert_eq!(code, ErrorCode::INVALID_CONFIG);
    assert_mentions(&message, &["group.consumer.min.session.timeout.ms"]);
    assert_eq!(alter(&cluster, GROUP, "", key, None).unwrap_err().0, ErrorCode::INVALID_REQUEST);

    alter(&cluster, GROUP, "g", key, Some("50000")).unwrap();
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(described(&cluster, GROUP, "g", key), ("50000".into(), FROM_GROUP));
    let all = [
        (GROUP, "g".into()),
        (LOGGERS, "0".into()),
        (BROKER, "0".into()),
        (TOPIC, "__consumer_offsets".into()),
        (TOPIC, "__transaction_state".into()),
    ];
    assert_eq!(listed(&cluster, &[]), all);
    alter(&cluster, GROUP, "g", key, None).unwrap();
    assert_eq!(listed(&cluster, &[GROUP]), []);
}

#[test]
fn throttles_are_set_and_cleared_as_the_reassignment_tool_does() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    for (kind, name, key, value) in [
        (TOPIC, "t", "leader.replication.throttled.replicas", "0:0,0:1"),
        (TOPIC, "t", "follower.replication.throttled.replicas", ""),
        (BROKER, "0", "leader.replication.throttled.rate", "1000"),
        (BROKER, "0", "follower.replication.throttled.rate", "1000"),
        (BROKER, "0", "replica.alter.log.dirs.io.max.bytes.per.second", "1000"),
    ] {
        let source = if kind == TOPIC { FROM_TOPIC } else { FROM_BROKER };
        let unset = described(&cluster, kind, name, key);
        alter(&cluster, kind, name, key, Some(value)).unwrap();
        assert_eq!(described(&cluster, kind, name, key), (value.into(), source));
        alter(&cluster, kind, name, key, None).unwrap();
        assert_eq!(described(&cluster, kind, name, key), unset);
    }
}
