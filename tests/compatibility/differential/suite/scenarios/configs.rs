//! Describing, listing and changing each kind of config resource.

use klamm_wire::messages::alter_configs::{
    AlterConfigsRequest, AlterConfigsResource, AlterableConfig,
};
use klamm_wire::messages::describe_configs::DescribeConfigsRequest;
use klamm_wire::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;

use super::prelude::*;

const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";
const SESSION: &str = "consumer.session.timeout.ms";
const RETENTION: &str = "retention.ms";
const POLICY: &str = "cleanup.policy";
const LOG_RETENTION: &str = "log.retention.ms";
const WEEKS: &str = "1209600000";

pub fn all() -> Vec<Scenario> {
    type Incremental = IncrementalAlterConfigsRequest;
    vec![
        Scenario::of::<DescribeConfigsRequest>("configs: describing", describing),
        Scenario::of::<ListConfigResourcesRequest>("configs: listing", listing),
        Scenario::of::<Incremental>("configs: operations", operations),
        Scenario::of::<Incremental>("configs: values", values).newest(),
        Scenario::of::<Incremental>("configs: resources", resources),
        Scenario::of::<AlterConfigsRequest>("configs: replacing", replacing),
        Scenario::of::<Incremental>("configs: brokers", of_brokers).at(Stage::Alone),
        Scenario::of::<AlterConfigsRequest>("configs: replacing brokers'", replacing_brokers)
            .at(Stage::Alone),
    ]
}

fn set(kind: i8, name: &str, key: &str, value: &str) -> IncrementalAlterConfigsRequest {
    change_configs(kind, name, &[(key, SET, Some(value))])
}

fn replace(kind: i8, name: &str, configs: &[(&str, Option<&str>)]) -> AlterConfigsRequest {
    let config = |&(name, value): &(&str, Option<&str>)| AlterableConfig {
        name: name.into(),
        value: value.map(Into::into),
    };
    let configs = configs.iter().map(config).collect();
    let resource =
        AlterConfigsResource { resource_type: kind, resource_name: name.into(), configs };
    AlterConfigsRequest { resources: vec![resource], validate_only: false }
}

/// Compares the values of `keys`, and where they come from, after `case`.
fn show(probe: &mut Probe, case: &str, kind: i8, name: &str, keys: &[&str]) -> Result<()> {
    probe.settle()?;
    let request = with(describe_configs(kind, name, Some(keys)), |it| it.include_synonyms = true);
    probe.check(&format!("after {case}"), &request);
    Ok(())
}

fn describing(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic_with("topic", &[(RETENTION, WEEKS)])?.name;
    let (unknown, group) = (&probe.unknown_topic().name, &probe.name("group"));
    let full = |kind, name: &str| DescribeConfigsRequest {
        include_synonyms: true,
        include_documentation: true,
        ..describe_configs(kind, name, None)
    };
    for (case, kind, name) in [
        ("all of a topic", TOPIC, &**topic),
        ("all of the offsets topic", TOPIC, "__consumer_offsets"),
        ("all of the transactions topic", TOPIC, "__transaction_state"),
        ("an unknown topic", TOPIC, unknown),
        ("an invalid topic", TOPIC, "not a name!"),
        ("a topic without a name", TOPIC, ""),
        ("all of a broker", BROKER, "0"),
        ("all of the cluster", BROKER, ""),
        ("another broker", BROKER, "7"),
        ("a broker that is no number", BROKER, "zero"),
        ("another broker's loggers", BROKER_LOGGER, "7"),
        ("no broker's loggers", BROKER_LOGGER, ""),
        ("all of a group", GROUP, group),
        ("a group without a name", GROUP, ""),
        ("client metrics", CLIENT_METRICS, group),
        ("client metrics without a name", CLIENT_METRICS, ""),
        ("type 0", 0, topic),
        ("type 99", 99, topic),
    ] {
        probe.check(case, &full(kind, name));
    }
    let some = |keys: &[&str]| describe_configs(TOPIC, topic, Some(keys));
    probe.check("some keys", &some(&[RETENTION, "no.such", POLICY, RETENTION]));
    probe.check("an empty list of keys", &some(&[]));
    probe.check("a broker's loggers", &describe_configs(BROKER_LOGGER, "0", Some(&["no.such"])));
    let request = with(some(&[RETENTION]), |it| {
        it.resources.extend(describe_configs(TOPIC, unknown, None).resources);
        it.resources.push(it.resources[0].clone());
    });
    probe.check("a topic twice, around an unknown one", &request);
    probe.check("no resources", &DescribeConfigsRequest::default());
    Ok(())
}

fn listing(probe: &mut Probe) -> Result<()> {
    probe.topic("topic", 1)?;
    probe.configure(GROUP, &probe.name("group"), HEARTBEAT, "6000")?;
    for kinds in [
        &[][..],
        &[TOPIC],
        &[BROKER],
        &[BROKER_LOGGER],
        &[CLIENT_METRICS],
        &[GROUP],
        &[GROUP, BROKER, GROUP],
        &[0],
        &[TOPIC, 99],
    ] {
        probe.check(
            &format!("types {kinds:?}"),
            &ListConfigResourcesRequest { resource_types: kinds.into() },
        );
    }
    Ok(())
}

fn operations(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?.name;
    for (case, changes) in [
        ("setting", &[(RETENTION, SET, Some(WEEKS))][..]),
        ("appending to a default", &[(POLICY, APPEND, Some("compact"))]),
        ("appending what is there", &[(POLICY, APPEND, Some("compact,delete"))]),
        ("subtracting", &[(POLICY, SUBTRACT, Some("delete"))]),
        ("subtracting what is not there", &[(POLICY, SUBTRACT, Some("other"))]),
        ("subtracting the rest", &[(POLICY, SUBTRACT, Some("compact"))]),
        ("deleting", &[(POLICY, DELETE, None)]),
        ("deleting with a value", &[(RETENTION, DELETE, Some("1"))]),
        (
            "a good change and a bad one",
            &[(RETENTION, SET, Some(WEEKS)), (POLICY, SET, Some("no"))],
        ),
    ] {
        probe.check(case, &change_configs(TOPIC, topic, changes));
        show(probe, case, TOPIC, topic, &[RETENTION, POLICY])?;
    }
    for (case, changes) in [
        ("no changes", &[][..]),
        ("setting null", &[(RETENTION, SET, None)]),
        ("appending null", &[(POLICY, APPEND, None)]),
        ("appending a bad value", &[(POLICY, APPEND, Some("other"))]),
        ("appending to a number", &[(RETENTION, APPEND, Some("1"))]),
        ("subtracting from a number", &[(RETENTION, SUBTRACT, Some("1"))]),
        ("setting an unknown key", &[("no.such", SET, Some("1"))]),
        ("deleting an unknown key", &[("no.such", DELETE, None)]),
        ("appending to an unknown key", &[("no.such", APPEND, Some("1"))]),
        ("a key twice", &[(RETENTION, SET, Some(WEEKS)), (RETENTION, DELETE, None)]),
        ("an unknown operation", &[(RETENTION, 9, Some(WEEKS))]),
    ] {
        probe.check(case, &change_configs(TOPIC, topic, changes));
    }
    let request = with(set(TOPIC, topic, RETENTION, WEEKS), |it| it.validate_only = true);
    probe.check("validating", &request);
    show(probe, "validating", TOPIC, topic, &[RETENTION])
}

/// Tries each setting that Kafka's topics have with values from either side of the usual bounds.
fn values(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?.name;
    let numbers = ["-2", "-1", "0", "1", "1048576", "2147483648", "0.5", "", " 7 ", "many"];
    let switches = ["true", "FALSE", "1", ""];
    let table: [(&[&str], &[&str]); 6] = [
        (
            &[
                "delete.retention.ms",
                "file.delete.delay.ms",
                "flush.messages",
                "flush.ms",
                "index.interval.bytes",
                "max.compaction.lag.ms",
                "max.message.bytes",
                "message.timestamp.after.max.ms",
                "message.timestamp.before.max.ms",
                "min.cleanable.dirty.ratio",
                "min.compaction.lag.ms",
                "min.insync.replicas",
                "retention.bytes",
                RETENTION,
                "segment.bytes",
                "segment.index.bytes",
                "segment.jitter.ms",
                "segment.ms",
                "compression.gzip.level",
                "compression.lz4.level",
                "compression.zstd.level",
                "local.retention.bytes",
                "local.retention.ms",
                "max.decompressed.message.bytes",
            ],
            &numbers,
        ),
        (&["preallocate", "remote.storage.enable", "unclean.leader.election.enable"], &switches),
        (&[POLICY], &["compact", "delete, compact", "compact,compact", "Compact", "", ",", "none"]),
        (&["compression.type"], &["zstd", "uncompressed", "none", "GZIP", ""]),
        (&["message.timestamp.type"], &["LogAppendTime", "createtime", ""]),
        (
            &["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"],
            &["*", "0:0,1:7", "0:0, 1:7", "", "0", "*,0:0", "a:b", "-1:0"],
        ),
    ];
    let validated = |request| IncrementalAlterConfigsRequest { validate_only: true, ..request };
    for (keys, values) in table {
        for (key, value) in keys.iter().flat_map(|key| values.iter().map(move |value| (key, value)))
        {
            probe.check(&format!("{key}={value}"), &validated(set(TOPIC, topic, key, value)));
        }
    }
    let lags =
        [("min.compaction.lag.ms", SET, Some("9")), ("max.compaction.lag.ms", SET, Some("8"))];
    probe.check("a minimum lag above the maximum", &validated(change_configs(TOPIC, topic, &lags)));
    probe.check("a key in capitals", &validated(set(TOPIC, topic, "RETENTION.MS", WEEKS)));
    Ok(())
}

fn resources(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 1)?.name, &probe.unknown_topic().name);
    let group = &probe.name("group");
    for (case, kind, name, key, value) in [
        ("an unknown topic", TOPIC, &**unknown, RETENTION, WEEKS),
        ("an invalid topic", TOPIC, "not a name!", RETENTION, WEEKS),
        ("a topic without a name", TOPIC, "", RETENTION, WEEKS),
        ("a bad value for an unknown topic", TOPIC, unknown, RETENTION, "soon"),
        ("another broker", BROKER, "7", LOG_RETENTION, WEEKS),
        ("a broker that is no number", BROKER, "zero", LOG_RETENTION, WEEKS),
        ("an unknown logger", BROKER_LOGGER, "0", "no.such", "INFO"),
        ("another broker's logger", BROKER_LOGGER, "7", "no.such", "INFO"),
        ("client metrics", CLIENT_METRICS, group, "interval.ms", "60000"),
        ("type 0", 0, topic, RETENTION, WEEKS),
        ("type 99", 99, topic, RETENTION, WEEKS),
        ("a group without a name", GROUP, "", HEARTBEAT, "6000"),
        ("a group's unknown key", GROUP, group, "no.such", "1"),
        ("a group's bad value", GROUP, group, HEARTBEAT, "soon"),
        ("too short a heartbeat", GROUP, group, HEARTBEAT, "4999"),
        ("too long a heartbeat", GROUP, group, HEARTBEAT, "15001"),
        ("too short a session", GROUP, group, SESSION, "44999"),
        ("too long a session", GROUP, group, SESSION, "600001"),
        ("a share group's key", GROUP, group, "share.auto.offset.reset", "earliest"),
        ("a group", GROUP, group, HEARTBEAT, "6000"),
    ] {
        probe.check(case, &set(kind, name, key, value));
    }
    show(probe, "a group", GROUP, group, &[HEARTBEAT, SESSION])?;
    let request = with(set(TOPIC, topic, RETENTION, WEEKS), |it| {
        it.resources.extend(set(GROUP, group, SESSION, "50000").resources);
        it.resources.push(it.resources[0].clone());
    });
    probe.check("a topic twice, around a group", &request);
    probe.check("no resources", &IncrementalAlterConfigsRequest::default());
    Ok(())
}

fn replacing(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic_with("topic", &[("flush.ms", "5")])?.name;
    let (unknown, group) = (&probe.unknown_topic().name, &probe.name("group"));
    let weeks = (RETENTION, Some(WEEKS));
    for (case, request) in [
        ("validating", with(replace(TOPIC, topic, &[]), |it| it.validate_only = true)),
        ("another key", replace(TOPIC, topic, &[weeks])),
        ("a bad value", replace(TOPIC, topic, &[("flush.ms", Some("soon"))])),
        ("no keys", replace(TOPIC, topic, &[])),
    ] {
        probe.check(case, &request);
        show(probe, case, TOPIC, topic, &[RETENTION, "flush.ms"])?;
    }
    for (case, request) in [
        ("a null value", replace(TOPIC, topic, &[(RETENTION, None)])),
        ("an unknown key", replace(TOPIC, topic, &[("no.such", Some("1"))])),
        ("a key twice", replace(TOPIC, topic, &[weeks, weeks])),
        // No resource twice: Kafka never answers that.
        ("an unknown topic", replace(TOPIC, unknown, &[weeks])),
        ("an invalid topic", replace(TOPIC, "not a name!", &[weeks])),
        ("another broker", replace(BROKER, "7", &[])),
        ("a logger", replace(BROKER_LOGGER, "0", &[("no.such", Some("INFO"))])),
        ("client metrics", replace(CLIENT_METRICS, group, &[("interval.ms", Some("60000"))])),
        ("type 99", replace(99, topic, &[])),
        ("no resources", AlterConfigsRequest::default()),
        ("a group", replace(GROUP, group, &[(HEARTBEAT, Some("6000"))])),
    ] {
        probe.check(case, &request);
    }
    show(probe, "a group", GROUP, group, &[HEARTBEAT])
}

fn of_brokers(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?.name;
    for (case, name, operation, value) in [
        ("setting for the cluster", "", SET, Some(WEEKS)),
        ("setting for the broker", "0", SET, Some("1209600001")),
        ("deleting for the cluster", "", DELETE, None),
        ("deleting for the broker", "0", DELETE, None),
    ] {
        probe.check(case, &change_configs(BROKER, name, &[(LOG_RETENTION, operation, value)]));
        show(probe, &format!("{case}: the cluster"), BROKER, "", &[LOG_RETENTION])?;
        show(probe, &format!("{case}: the broker"), BROKER, "0", &[LOG_RETENTION])?;
        show(probe, &format!("{case}: a topic"), TOPIC, topic, &[RETENTION])?;
    }
    for (key, value) in [
        (LOG_RETENTION, "soon"),
        ("no.such", "1"),
        ("node.id", "5"),
        ("auto.create.topics.enable", "false"),
        ("log.retention.hours", "200"),
        ("log.cleanup.policy", "compact"),
        ("log.cleaner.threads", "2"),
        ("log.segment.bytes", "1"),
        ("message.max.bytes", "2000000"),
        ("min.insync.replicas", "2"),
        ("num.io.threads", "9"),
        ("max.connections", "9999"),
        ("leader.replication.throttled.rate", "1000"),
        ("follower.replication.throttled.rate", "-1"),
    ] {
        for (whom, name) in [("the cluster", ""), ("the broker", "0")] {
            let request = with(set(BROKER, name, key, value), |it| it.validate_only = true);
            probe.check(&format!("{key}={value} for {whom}"), &request);
        }
    }
    Ok(())
}

fn replacing_brokers(probe: &mut Probe) -> Result<()> {
    const SIZE: &str = "message.max.bytes";
    for (case, configs) in [
        ("one key", &[(LOG_RETENTION, Some(WEEKS))][..]),
        ("another key", &[(SIZE, Some("2000000"))]),
        ("a key that is not live", &[("node.id", Some("5"))]),
        ("no keys", &[]),
    ] {
        probe.check(case, &replace(BROKER, "0", configs));
        show(probe, case, BROKER, "0", &[LOG_RETENTION, SIZE])?;
    }
    Ok(())
}
