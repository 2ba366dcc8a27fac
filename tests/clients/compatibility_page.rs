//! Keeps the tables in `docs/compatibility.md` equal to what a broker says and what the suites run.

use std::path::{Path, PathBuf};
use std::{env, fs};

use klamm_wire::ApiKey;
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult as Config,
};
use serde::Deserialize;

use crate::admin::{BROKER, GROUP, TOPIC};
use crate::harness::Cluster;

const MARKER: &str = "<!-- Generated from here on, by: UPDATE_DOCS=1 cargo test --workspace compatibility_page -->\n";

/// Every API that is not served has a part of its name here.
const MISSING: &[(&str, &[&str])] = &[
    ("delegation tokens", &["DelegationToken"]),
    ("share groups", &["Share"]),
    ("streams groups", &["StreamsGroup"]),
    ("clients' telemetry", &["Telemetry"]),
    (
        "Kafka's controller quorum, which Klamm does not have",
        &[
            "Vote",
            "Quorum",
            "AlterPartition",
            "Envelope",
            "Snapshot",
            "Broker",
            "Controller",
            "AllocateProducerIds",
            "AssignReplicasToDirs",
        ],
    ),
];

#[derive(Deserialize)]
struct Difference {
    difference: String,
    reason: String,
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_project(path)).unwrap()
}

fn section(title: &str, header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rule = "---|".repeat(header.split('|').count());
    let rows: String = rows.into_iter().map(|row| format!("| {row} |\n")).collect();
    format!("\n## {title}\n\n| {header} |\n|{rule}\n{rows}")
}

fn clients() -> String {
    let after = |path, label: &str| {
        let text = read(path);
        text.split_once(label).unwrap().1.split(['<', '\n']).next().unwrap().to_owned()
    };
    let maven = |pom| after(pom, "<kafka.version>");
    let go = |module| after("tests/compatibility/go/go.mod", module);
    let rows = [
        ("Kafka's Java client and command-line tools", maven("tests/kafka/pom.xml")),
        ("Kafka's Java client", maven("tests/kafka/old-client.xml")),
        ("Kafka Connect and MirrorMaker 2", maven("tests/kafka/connectors.xml")),
        ("Kafka Streams, with `exactly_once_v2`", maven("tests/kafka/streams.xml")),
        ("librdkafka", rdkafka::util::get_rdkafka_version().1),
        ("franz-go, with its own integration tests", go("twmb/franz-go v")),
        ("Sarama", go("IBM/sarama v")),
    ];
    section(
        "Clients tested",
        "client | version",
        rows.map(|(name, version)| format!("{name} | {version}")),
    )
}

fn differences() -> String {
    let listed: Vec<Difference> =
        serde_saphyr::from_str(&read("tests/compatibility/differential/deliberate.yaml")).unwrap();
    let rows = listed.iter().map(|it| format!("{} | {}", it.difference.trim(), it.reason.trim()));
    section("Deliberate differences", "difference | reason", rows)
}

fn apis(served: &[ApiVersion]) -> String {
    let rows = served.iter().map(|ApiVersion { api_key, min_version, max_version }| {
        format!("{api_key} | {} | {min_version} to {max_version}", api_key.0)
    });
    section("APIs served", "API | key | versions", rows)
}

fn missing_apis(served: &[ApiVersion]) -> String {
    let keys = (0..ApiKey::CONTROL.0).map(ApiKey);
    let absent = keys.filter(|&key| served.iter().all(|api| api.api_key != key));
    let mut left: Vec<_> = absent.filter_map(ApiKey::name).collect();
    let rows: Vec<_> = (MISSING.iter())
        .map(|(feature, parts)| {
            let names: Vec<_> =
                left.extract_if(.., |name| parts.iter().any(|part| name.contains(part))).collect();
            assert!(!names.is_empty(), "{feature}: no longer missing");
            format!("{feature} | {}", names.join(", "))
        })
        .collect();
    assert!(left.is_empty(), "these are missing for no reason: {left:?}");
    section("APIs not served", "for | APIs", rows)
}

fn settings(cluster: &Cluster) -> String {
    let describe = |resource_type, name: &str| {
        let resource = DescribeConfigsResource {
            resource_type,
            resource_name: name.into(),
            ..Default::default()
        };
        let request = DescribeConfigsRequest {
            resources: vec![resource],
            include_documentation: true,
            ..Default::default()
        };
        cluster.connect().call(&request).results.remove(0).configs
    };
    let [mut topic, group, mut broker] =
        [describe(TOPIC, "t"), describe(GROUP, "g"), describe(BROKER, "0")];
    let take = |configs: &mut Vec<Config>, help: &str| -> Vec<_> {
        configs.extract_if(.., |it| it.documentation.as_ref().unwrap().starts_with(help)).collect()
    };
    let (refused, idle) = (take(&mut topic, "Not supported"), take(&mut broker, "Has no effect"));
    let (fixed, live) = broker.into_iter().partition(|config| config.read_only);
    let kinds = [
        ("a topic's", topic),
        ("a topic's, refused unless at Kafka's default", refused),
        ("a group's", group),
        ("a broker's, changed live", live),
        ("a broker's, read at the start", fixed),
        ("a broker's, without effect", idle),
    ];
    let rows = kinds.map(|(kind, configs)| {
        let mut names: Vec<_> = configs.iter().map(|config| format!("`{}`", config.name)).collect();
        assert!(!names.is_empty(), "no setting is {kind}");
        names.sort();
        format!("{kind} | {}", names.join(", "))
    });
    section("Settings", "kind | names", rows)
}

#[test]
fn the_compatibility_page_matches_the_broker_and_the_suites() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let (client_software_name, client_software_version) = ("page".into(), "1".into());
    let request =
        ApiVersionsRequest { client_software_name, client_software_version, ..Default::default() };
    let served = cluster.connect().call(&request).api_keys;
    let tables =
        [clients(), differences(), apis(&served), missing_apis(&served), settings(&cluster)];

    let page = read("docs/compatibility.md");
    let (prose, _) = page.split_once(MARKER).expect("docs/compatibility.md keeps its marker");
    let expected = format!("{prose}{MARKER}{}", tables.concat());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(in_project("docs/compatibility.md"), &expected).unwrap();
    }
    assert!(read("docs/compatibility.md") == expected, "docs/compatibility.md is out of date");
}
