//! What Prometheus learns from brokers and operator, and what the chart's dashboards and alerts make of it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::prometheus::{MESSAGES_IN, Prometheus};
use crate::support::resources::{manifest, text};
use crate::support::restarts::CLUSTER;
use crate::support::{Install, observe_until};

const RECORDS: u64 = 5000;
/// These speak of the machine that runs the tests.
const ALERTS_OF_THE_HOST: [&str; 3] =
    ["KlammDiskFillingUp", "KlammProduceSlow", "KlammThreadsSaturated"];

#[test]
fn prometheus_counts_exactly_fills_every_panel_and_notices_a_stopped_broker() {
    let install = Install::new();
    install.apply(&manifest("Topic", "clicks", json!({"partitions": 7})));
    install.apply(&manifest("ConsumerGroup", "counting", json!({"topics": ["clicks"]})));
    install.await_ready("topic/clicks");
    let (prometheus, client) = (Prometheus::start(&install), Client::start(&install, "main"));

    each_broker_counts_the_records_that_it_took_as_leader(&client, &prometheus);
    let mut member = client.member("clicks", "reading");
    member.start_reading();
    let producer = client.stream("clicks", RECORDS);
    every_panel_has_data(&install, &prometheus);
    let unread = producer.finish() as f64;
    member.leave();
    for lag in ["kafka_consumergroup_lag", "kafka_consumergroup_lag_sum"] {
        let lags = || prometheus.by_broker(&format!("{lag}{{consumergroup='counting'}}"));
        observe_until(&format!("one broker reports a lag of {unread}"), lags, |lags| {
            lags.values().eq([&unread])
        });
    }
    a_stopped_broker_fires_its_alerts_and_fails_helm_test(&install, &prometheus);
}

fn each_broker_counts_the_records_that_it_took_as_leader(client: &Client, prometheus: &Prometheus) {
    let topic = client.healthy_topic("clicks");
    client.producer("clicks", 0..RECORDS).finish();
    let mut expected = BTreeMap::new();
    for record in client.read("clicks", "counting", RECORDS) {
        *expected.entry(topic.partitions[record.partition].leader.unwrap()).or_default() += 1.0;
    }
    assert_eq!(expected.len(), 3);
    let counted = || prometheus.by_broker(&format!("{MESSAGES_IN}{{topic='clicks'}}"));
    observe_until(&format!("Prometheus has the counts {expected:?}"), counted, |counts| {
        *counts == expected
    });

    let under_replicated =
        || prometheus.by_broker("kafka_server_replicamanager_underreplicatedpartitions");
    let none = BTreeMap::from([(0, 0.0), (1, 0.0), (2, 0.0)]);
    observe_until("no broker reports an under-replicated partition", under_replicated, |seen| {
        *seen == none
    });
}

fn every_panel_has_data(install: &Install, prometheus: &Prometheus) {
    let maps = install.list("configmaps", &["--selector=grafana_dashboard=1"]);
    let files = maps.iter().flat_map(|it| it["data"].as_object().unwrap().values());
    let dashboards: Vec<Value> = files.map(|it| serde_json::from_str(text(it)).unwrap()).collect();
    assert_eq!(dashboards.len(), 5);

    // As Grafana would fill them in. Each variable's own query must offer that choice.
    let chosen = BTreeMap::from([
        ("namespace", install.namespace.as_str()),
        ("cluster", "main"),
        ("pod", "main-broker-1"),
        ("request", "Produce"),
        ("topic", "clicks"),
        ("group", "counting"),
    ]);
    let list = |value: &Value| value.as_array().unwrap().clone();
    let mut queries = Vec::new();
    for dashboard in &dashboards {
        let mut values = vec![("$__rate_interval".to_owned(), "1m")];
        let fill = |query: &str, values: &[(String, &str)]| {
            values.iter().fold(query.to_owned(), |query, (name, value)| query.replace(name, value))
        };
        for variable in
            list(&dashboard["templating"]["list"]).iter().filter(|it| it["type"] == "query")
        {
            let (name, query) = (text(&variable["name"]), fill(text(&variable["query"]), &values));
            let inner = query.strip_prefix("label_values(").unwrap().strip_suffix(')').unwrap();
            let (series, label) = inner.rsplit_once(", ").unwrap();
            queries.push(format!(
                "{series} and on ({label}) label_replace(vector(1), '{label}', '{}', '', '')",
                chosen[name]
            ));
            values.push((format!("${name}"), chosen[name]));
        }
        for panel in list(&dashboard["panels"]) {
            assert!(!list(&panel["targets"]).is_empty(), "{panel}");
            queries
                .extend(list(&panel["targets"]).iter().map(|it| fill(text(&it["expr"]), &values)));
        }
    }

    let what = format!("all {} queries of the dashboards give numbers", queries.len());
    let has_data = |query: &str| {
        prometheus.query(query).is_ok_and(|it| it.iter().any(|(_, value)| value.is_finite()))
    };
    let without_data = || {
        queries.retain(|query| !has_data(query));
        Ok(queries.clone())
    };
    observe_until(&what, without_data, Vec::is_empty);
}

fn a_stopped_broker_fires_its_alerts_and_fails_helm_test(
    install: &Install,
    prometheus: &Prometheus,
) {
    let await_alerts = |expected: &[&str]| {
        let firing = || {
            let others =
                prometheus.firing()?.into_iter().filter(|it| !ALERTS_OF_THE_HOST.contains(&&**it));
            Ok(BTreeSet::from_iter(others))
        };
        observe_until(&format!("the alerts are {expected:?}"), firing, |it| it.iter().eq(expected));
    };
    await_alerts(&[]);

    install.edit(CLUSTER, json!({"paused": true}));
    install.await_ready(CLUSTER);
    install.kubectl(&["scale", "statefulset/main-broker", "--replicas=2"]);
    await_alerts(&["KlammBrokerDown", "KlammPartitionsUnderReplicated"]);
    let ready = || prometheus.query("klamm_operator_ready_brokers{resource_name='main'}");
    observe_until("the operator counts two brokers", ready, |it| {
        it.iter().map(|it| it.1).eq([2.0])
    });
    let failure = install.test_release().unwrap_err();
    assert!(failure.contains("broker 2 does not serve"), "{failure}");

    install.edit(CLUSTER, json!({"paused": false}));
    await_alerts(&[]);
}
