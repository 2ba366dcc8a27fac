//! What a Topic becomes, as Kafka's admin client sees it.

mod lifecycle;
mod namespaces;
mod replicas;

use std::collections::BTreeMap;

use klamm_metadata::View;
use serde_json::json;

use crate::support::client::{Client, Topic};
use crate::support::resources::{manifest, tally};
use crate::support::{Install, observe_until};

const TOPIC: &str = "topic/orders";

/// With more brokers than replicas, so that a placement that ignored racks would show.
#[test]
fn partitions_are_balanced_and_span_racks_also_after_growing() {
    let install = Install::with_values(&["cluster.replicas=6"]);
    let client = Client::start(&install, "main");
    let racks: BTreeMap<_, _> =
        client.brokers().unwrap().into_iter().map(|broker| (broker.id, broker.rack)).collect();
    assert_eq!(racks.len(), 6);
    let assert_well_placed = |topic: &Topic, partitions: usize| {
        assert_eq!(topic.partitions.len(), partitions);
        for partition in &topic.partitions {
            let spanned = tally(partition.replicas.iter().map(|id| &racks[id])).len();
            assert_eq!(spanned, tally(racks.values()).len().min(3), "{partition:?} on {racks:?}");
        }
        let each = |count| racks.keys().map(|&id| (id, count)).collect::<BTreeMap<_, _>>();
        assert_eq!(
            tally(topic.partitions.iter().flat_map(|it| it.replicas.clone())),
            each(partitions / 2),
            "on {racks:?}"
        );
        assert_eq!(tally(topic.partitions.iter().filter_map(|it| it.leader)), each(partitions / 6));
    };

    install.apply(&manifest("Topic", "orders", json!({"partitions": 12, "replicas": 3})));
    install.await_ready(TOPIC);
    let before = client.healthy_topic("orders");
    assert_well_placed(&before, 12);

    install.edit(TOPIC, json!({"partitions": 18}));
    install.await_ready(TOPIC);
    let after = observe_until(
        "the brokers have 18",
        || client.topic("orders"),
        |topic| topic.partitions.len() == 18,
    );
    assert_well_placed(&after, 18);
    assert!(
        before
            .partitions
            .iter()
            .zip(&after.partitions)
            .all(|(old, new)| old.replicas == new.replicas)
    );
    install.assert_columns(
        TOPIC,
        &[("CLUSTER", "main"), ("PARTITIONS", "18"), ("REPLICAS", "3"), ("READY", "True")],
    );

    let refusal = install.try_edit(TOPIC, json!({"partitions": 12})).unwrap_err();
    assert!(refusal.contains("partitions cannot be lowered"), "{refusal}");
}

#[track_caller]
fn topic_in(view: &View, name: &str) -> klamm_metadata::Topic {
    let topic = view.image.topic_named(name);
    (**topic.unwrap_or_else(|| panic!("the brokers have no topic {name}"))).clone()
}
