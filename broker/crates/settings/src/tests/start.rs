//! Which settings start a broker, and what stops one.

use std::path::PathBuf;
use std::time::Duration;

use klamm_wire::BrokerId;

use super::{assert_mentions, configs, settings};
use crate::broker::BROKER;
use crate::group::GROUP;
use crate::rule::Rule;
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::{Configs, Endpoint, LogFormat, StoreLocation, from_pairs};

fn spelled(endpoints: &[Endpoint]) -> Vec<String> {
    endpoints.iter().map(Endpoint::to_string).collect()
}

#[test]
fn no_settings_give_one_local_broker() {
    let (settings, warnings) = from_pairs(&Configs::new()).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(settings.node_id, BrokerId(0));
    assert_eq!(spelled(&settings.advertised_listeners), ["PLAINTEXT://127.0.0.1:9092"]);
    assert_eq!(settings.inter_broker_listener_name, "PLAINTEXT");
    assert_eq!(settings.log_dirs, [PathBuf::from("./data")]);
    assert_eq!(settings.metadata_store, StoreLocation::Embedded);
    assert_eq!(settings.leader_imbalance_check_interval, Duration::from_secs(5));
    assert_eq!(settings.offsets_topic_replication_factor, None);
    assert_eq!(settings.socket_send_buffer_bytes, None);
}

#[test]
fn every_value_that_a_rule_accepts_fits_its_field() {
    let extremes = |setting: &Setting| -> Vec<String> {
        let numbers = setting.rule.bounds().into_iter().flat_map(|(min, max)| [-1, min, max]);
        let choices = match setting.rule {
            Rule::OneOf(choices) | Rule::AnyOf(choices) => choices,
            _ => &[],
        };
        numbers
            .map(|n| n.to_string())
            .chain(choices.iter().map(|choice| choice.to_string()))
            .collect()
    };
    for setting in BROKER.iter().chain(TOPIC).chain(GROUP) {
        if let Some(default) = setting.default {
            assert_eq!(
                setting.rule.normalise(default).as_deref(),
                Some(default),
                "{}",
                setting.name
            );
        }
        for value in extremes(setting) {
            let pair = configs(&format!("{}={value}", setting.name));
            if let Ok((settings, _)) = from_pairs(&pair) {
                assert!(settings.topic(&pair).segment_bytes > 0);
                assert!(settings.group(&pair).session_timeout > Duration::ZERO);
            }
        }
    }
}

#[test]
fn synonyms_stand_in_for_each_other() {
    assert_eq!(settings("broker.id=7").node_id, BrokerId(7));
    assert_eq!(settings("broker.id=07 node.id=7").node_id, BrokerId(7));
    assert_eq!(settings("broker.id=-1 node.id=3").node_id, BrokerId(3));
    assert_eq!(settings("log.dir=/a").log_dirs, [PathBuf::from("/a")]);
    assert_eq!(settings("log.dir=/a log.dirs=/b,/c").log_dirs, ["/b", "/c"].map(PathBuf::from));
}

#[test]
fn case_and_quotes_do_not_matter() {
    let settings = settings(
        "Num.IO.Threads=\"4\" delete.topic.enable='FALSE' logging.format=JSON metadata.store=DIR:/Meta listeners=plaintext://Host:1",
    );
    assert_eq!(settings.num_io_threads, 4);
    assert!(!settings.delete_topic_enable);
    assert_eq!(settings.logging_format, LogFormat::Json);
    assert_eq!(settings.metadata_store, StoreLocation::Dir("/Meta".into()));
    assert_eq!(spelled(&settings.listeners), ["PLAINTEXT://Host:1"]);
}

#[test]
fn minus_one_lifts_a_limit_and_an_empty_rack_is_none() {
    let settings = settings("queued.max.request.bytes=-1 connections.max.idle.ms=-1 broker.rack=");
    assert_eq!(settings.queued_max_request_bytes, usize::MAX);
    assert!(settings.connections_max_idle > Duration::from_secs(1 << 40));
    assert_eq!(settings.broker_rack, None);
}

#[test]
fn a_wildcard_listener_advertises_the_host_name() {
    let machine = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    for host in ["", "0.0.0.0", "[::]"] {
        let settings = settings(&format!("listeners=PLAINTEXT://{host}:9092"));
        assert_eq!(settings.advertised_listeners[0].host, machine);
    }
}

#[test]
fn each_listener_gets_one_advertised_address() {
    let settings = settings(
        "listeners=A://[::1]:1,B://:2,C://c:3 advertised.listeners=C://fd00::7:30,B://b:0 \
         listener.security.protocol.map=a:plaintext,B:PLAINTEXT,C:PLAINTEXT inter.broker.listener.name=c",
    );
    assert_eq!(
        spelled(&settings.advertised_listeners),
        ["A://[::1]:1", "B://b:2", "C://[fd00::7]:30"]
    );
    assert_eq!(settings.inter_broker_listener_name, "C");
}

#[test]
fn a_refusal_names_the_key_the_value_and_what_is_allowed() {
    let cases: &[(&str, &[&str])] = &[
        ("num.io.threads=many", &["num.io.threads", "many", "1 to 1024"]),
        ("num.partitions=0", &["num.partitions", "\"0\"", "from 1"]),
        ("log.retention.ms=0", &["log.retention.ms", "-1 or"]),
        ("log.retention.ms=8.64e+07", &["8.64e+07", "integer"]),
        ("log.dirs=", &["log.dirs", "directories"]),
        ("delete.topic.enable=yes", &["yes", "true or false"]),
        ("compression.type=brotli", &["brotli", "zstd"]),
        ("log.cleanup.policy=delete,shrink", &["shrink", "compact"]),
        ("log.cleanup.policy=,", &["log.cleanup.policy", "compact"]),
        ("log.cleaner.min.cleanable.ratio=NaN", &["NaN", "from 0 to 1"]),
        ("group.consumer.assignors=", &["group.consumer.assignors", "uniform"]),
        (
            "group.consumer.session.timeout.ms=10000",
            &["10000", "at least group.consumer.min.session.timeout.ms", "45000"],
        ),
        ("metadata.store=etcd", &["etcd", "dir:PATH"]),
        ("metadata.kubernetes.cluster=../x", &["../x", "lower-case"]),
        ("http.listener=9404", &["9404", "host:port"]),
        ("node.id=1 broker.id=2", &["broker.id", "\"2\"", "node.id", "expected 1"]),
        ("broker.heartbeat.interval.ms=3000", &["less than broker.session.timeout.ms"]),
        ("replica.lag.time.max.ms=100", &["replica.fetch.wait.max.ms", "100"]),
        ("listeners=localhost:9092", &["localhost:9092", "NAME://host:port"]),
        ("listeners=PLAINTEXT://:99999", &["99999"]),
        ("listeners=PLAINTEXT://:1,PLAINTEXT://:2", &["PLAINTEXT appears twice"]),
        ("listeners=A://:1,B://:1", &["port 1 appears twice"]),
        ("listeners=TLS://:1", &["TLS:PLAINTEXT", "listener.security.protocol.map"]),
        ("listeners=C://:1 controller.listener.names=C", &["controller.listener.names"]),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:9092", &["advertised.listeners", "0.0.0.0"]),
        ("advertised.listeners=OTHER://a:1", &["OTHER", "PLAINTEXT"]),
        ("inter.broker.listener.name=OTHER", &["OTHER", "PLAINTEXT"]),
        (
            "listeners=A://:1,B://:2 listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT",
            &["inter.broker.listener.name", "A, B"],
        ),
        ("listeners=SSL://:1", &["ssl.keystore.location", "listener SSL"]),
        ("listeners=SSL://:1 ssl.keystore.location=a", &["ssl.truststore.location"]),
        ("listeners=SASL_PLAINTEXT://:1", &["sasl.jaas.config", "username and password"]),
        ("ssl.keystore.type=JKS", &["JKS", "PEM"]),
        ("sasl.enabled.mechanisms=GSSAPI", &["GSSAPI", "SCRAM-SHA-512"]),
        ("listener.name.a.ssl.client.auth=yes", &["listener.name.a.ssl.client.auth", "required"]),
        ("ssl.principal.mapping.rules=RULE:(/x/", &["RULE:pattern/replacement/"]),
        ("super.users=admin", &["admin", "User:NAME"]),
        ("listener.security.protocol.map=PLAINTEXT:PLAINTEXT,plaintext:SSL", &["twice"]),
        (
            "security.inter.broker.protocol=SSL",
            &["security.inter.broker.protocol", "SSL", "PLAINTEXT"],
        ),
        ("Authorizer.Class.Name=a.B", &["authorizer.class.name", "a.B", "StandardAuthorizer"]),
        ("Principal.Builder.Class=a.B", &["principal.builder.class", "a.B", "unset"]),
    ];
    for (words, parts) in cases {
        assert_mentions(from_pairs(&configs(words)).expect_err(words), parts);
    }
}

#[test]
fn warnings_give_the_reason_or_the_nearest_name_and_never_the_value() {
    let words = "num.io.thread=hunter2 ssl.key.password=hunter2 zookeeper.connect=hunter2 \
                 listener.name.a.plain.sasl.jaas.config=hunter2 authorizer.class.name=";
    let (_, warnings) = from_pairs(&configs(words)).unwrap();
    assert_eq!(warnings.len(), 4);
    assert_mentions(&warnings[0], &["num.io.thread ", "nearest is num.io.threads"]);
    assert_mentions(&warnings[2], &["zookeeper.connect", "no ZooKeeper"]);
    assert!(!format!("{warnings:?}").contains("hunter2"));
}
