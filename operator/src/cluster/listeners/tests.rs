//! The addresses that each kind of listener gives out, and what an open one allows.

use std::collections::BTreeMap;

use klamm_metadata::{Endpoint, Record};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{active_broker, cluster, parse};

fn nodes() -> Nodes {
    let node = |name, labels: Value, addresses: Value| {
        parse(
            json!({"metadata": {"name": name, "labels": labels}, "status": {"addresses": addresses}}),
        )
    };
    let internal = |address| json!({"type": "InternalIP", "address": address});
    let all = [
        node(
            "a",
            json!({crate::cluster::names::NO_ENTRANCE_LABEL: ""}),
            json!([internal("10.0.0.1")]),
        ),
        node(
            "b",
            json!({}),
            json!([internal("10.0.0.2"), {"type": "ExternalIP", "address": "2001:db8::2"}]),
        ),
        node("c", json!({}), json!([internal("10.0.0.3")])),
    ];
    Nodes::read(all.iter())
}

/// For two brokers. Only the Services with these suffixes have addresses.
fn addresses(listener: Value, exposed: &[&str]) -> Addresses {
    let exposures = (30_000..).zip(exposed).map(|(port, suffix)| {
        let load_balancer = Some(format!("lb-{suffix}.example.com"));
        (
            format!("main-out-{suffix}"),
            Exposure { node_port: Some(port), load_balancer, version: None },
        )
    });
    let cluster = cluster(json!({"listeners": [listener]}));
    Addresses::find(&cluster, 2, &BTreeMap::from_iter(exposures), &nodes())
}

const ALL: &[&str] = &["0", "1", "bootstrap"];

#[test]
fn node_ports_are_reached_at_any_node_and_the_certificate_names_them_all() {
    let found = addresses(json!({"name": "out", "port": 9094, "type": "NodePort"}), ALL);
    assert_eq!(json!(found.to_pairs()), json!({"OUT.0.port": "30000", "OUT.1.port": "30001"}));
    assert_eq!(found.status[0].bootstrap, "[2001:db8::2]:30002,10.0.0.3:30002");
    assert!(
        ["10.0.0.1", "2001:db8::2", "main-bootstrap"].iter().all(|it| found.hosts.contains(*it))
    );
    assert_eq!(found.missing, None);

    let Record::Broker(mut broker) = active_broker(0) else { unreachable!() };
    for (host, is_outdated) in [("2001:db8::2", false), ("10.0.0.2", true)] {
        broker.endpoints =
            vec![Endpoint { listener: "OUT".into(), host: host.into(), port: 30_000 }];
        assert_eq!(found.outdate(&broker), is_outdated);
    }
}

#[test]
fn a_load_balancer_is_waited_for_unless_the_spec_names_its_host() {
    let mut listener = json!({"name": "out", "port": 9094, "type": "LoadBalancer"});
    let waiting = addresses(listener.clone(), &["0"]);
    assert!(waiting.missing.unwrap().message.ends_with("the Service main-out-1"));
    assert!(addresses(listener.clone(), &["0", "1"]).missing_bootstrap.is_some());
    assert_eq!(
        addresses(listener.clone(), ALL).status[0].bootstrap,
        "lb-bootstrap.example.com:9094"
    );

    listener["host"] = json!("kafka-{id}.example.com");
    listener["brokers"] = json!([{"id": 1, "host": "odd.example.com", "port": 443}]);
    let named = addresses(listener, &[]);
    let expected = json!({
        "OUT.0.host": "kafka-0.example.com", "OUT.0.port": "9094",
        "OUT.1.host": "odd.example.com", "OUT.1.port": "443",
    });
    assert_eq!((json!(named.to_pairs()), named.missing), (expected, None));
    assert!(named.hosts.contains("odd.example.com"));
}

#[test]
fn node_ports_with_hosts_need_one_for_every_broker() {
    let listener = json!({"name": "out", "port": 9094, "type": "NodePort", "brokers": [{"id": 0, "host": "a"}]});
    assert!(addresses(listener, ALL).missing.unwrap().message.contains("none for broker 1"));
}

#[test]
fn only_a_broker_whose_own_address_has_changed_is_outdated() {
    let found = addresses(json!({"name": "out", "port": 9094, "type": "LoadBalancer"}), ALL);
    let Record::Broker(mut broker) = active_broker(1) else { unreachable!() };
    for (host, is_outdated) in [("lb-1.example.com", false), ("old.example.com", true)] {
        broker.endpoints = vec![Endpoint { listener: "OUT".into(), host: host.into(), port: 9094 }];
        assert_eq!(found.outdate(&broker), is_outdated);
    }
    assert!(found.hosts_in_use(&vec![Record::Broker(broker)].into()).contains("old.example.com"));
}

#[test]
fn nameless_clients_have_rights_and_a_warning_only_while_a_listener_is_open() {
    let seen = |spec| {
        let cluster = cluster(spec);
        (super_users(&cluster, Some("User:admin")), secured(&cluster).reason)
    };
    assert_eq!(
        seen(json!({})),
        ("User:klamm:broker;User:ANONYMOUS;User:admin".into(), "OpenListener")
    );
    let closed = json!({"listeners": [{"name": "secure", "port": 9093}]});
    assert_eq!(seen(closed), ("User:klamm:broker;User:admin".into(), "Authenticated"));
}
