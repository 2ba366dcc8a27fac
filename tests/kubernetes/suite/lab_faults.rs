//! Nodes and the API server fail under load. Only the lab has the plugs for these tests.

mod drains;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::lab::Outage;
use crate::support::resources::{BrokerPod, manifest, text};
use crate::support::traffic::{TOPIC, Traffic};
use crate::support::{Install, observe_until};

const API_OUTAGE: Duration = Duration::from_secs(120);

#[test]
fn the_controllers_node_loses_power_and_all_that_it_had_not_flushed() {
    let install = Install::alone(&[]);
    let client = Client::beside_the_test(&install, "main");
    let traffic = Traffic::start(&install, &client);
    let victim = controller(&install);
    let volume = volume_of(&install, &victim);

    let outage = Outage::power_off(&victim.node);
    assert!(drop_unflushed_records(volume) > 0);
    await_excluded(&client, &victim);
    let traffic = traffic.change_producers();
    outage.end(&install);

    await_leading_again(&client, &victim);
    traffic.change_producers().stop().assert_kept(&client);
}

#[test]
fn the_controllers_node_is_unplugged_and_plugged_back_in() {
    let install = Install::alone(&[]);
    let client = Client::beside_the_test(&install, "main");
    let traffic = Traffic::start(&install, &client);
    let (victim, before) = (controller(&install), containers(&install));

    let outage = Outage::unplug(&victim.node);
    await_excluded(&client, &victim);
    let traffic = traffic.change_producers();
    outage.end(&install);

    await_leading_again(&client, &victim);
    traffic.change_producers().stop().assert_kept(&client);
    assert_eq!(containers(&install), before);
}

#[test]
fn traffic_goes_on_for_two_minutes_without_the_api_server() {
    let install = Install::alone(&[]);
    let client = Client::beside_the_test(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    let before = containers(&install);

    let (outage, start) = (Outage::stop_the_api_server(), Instant::now());
    while start.elapsed() < API_OUTAGE {
        assert!(install.try_get("kafkacluster/main").is_err());
        traffic = traffic.change_producers();
        thread::sleep(API_OUTAGE.saturating_sub(start.elapsed()).min(API_OUTAGE / 6));
    }
    traffic = traffic.change_producers();
    outage.end(&install);

    install.apply(&manifest("Topic", "afterwards", json!({"replicas": 3})));
    install.await_ready("topic/afterwards");
    let history = traffic.change_producers().stop();
    history.assert_kept(&client);
    let epochs: BTreeSet<_> = history.records.iter().map(|record| record.leader_epoch).collect();
    assert_eq!(epochs.len(), 1, "a leader has changed: {epochs:?}");
    assert_eq!(containers(&install), before);
}

fn controller(install: &Install) -> BrokerPod {
    let cluster = install.await_ready("kafkacluster/main");
    let id = cluster["status"]["controller"].as_i64().unwrap() as i32;
    install.ready_brokers("main", 3).remove(&id).unwrap()
}

/// Changes when any pod, the operator's too, is replaced or restarts.
fn containers(install: &Install) -> Vec<(Value, Value)> {
    let identity = |pod: Value| {
        let container = &pod["status"]["containerStatuses"][0];
        (container["containerID"].clone(), container["restartCount"].clone())
    };
    install.list("pods", &[]).into_iter().map(identity).collect()
}

fn volume_of(install: &Install, pod: &BrokerPod) -> PathBuf {
    let claim = install.get(&format!("persistentvolumeclaim/data-{}", pod.name));
    let volume = install.get(&format!("persistentvolume/{}", text(&claim["spec"]["volumeName"])));
    text(&volume["spec"]["local"]["path"]).into()
}

/// The lab's nodes share the host's page cache, which a power cut would take. No segment has
/// rolled here, so none was flushed. Returns the bytes dropped.
fn drop_unflushed_records(path: PathBuf) -> u64 {
    if path.is_dir() {
        fs::read_dir(path).unwrap().map(|entry| drop_unflushed_records(entry.unwrap().path())).sum()
    } else if path.extension().is_some_and(|extension| extension == "log") {
        let bytes = path.metadata().unwrap().len();
        File::create(path).unwrap();
        bytes
    } else {
        0
    }
}

fn await_excluded(client: &Client, pod: &BrokerPod) {
    let id = BrokerPod::id_in(&pod.name);
    observe_until(
        "the other two brokers lead, and are the only ones in sync",
        || client.topic(TOPIC),
        |topic| {
            let led =
                topic.partitions.iter().all(|it| it.leader.is_some_and(|leader| leader != id));
            led && topic.partitions.iter().all(|it| it.isr.len() == 2 && !it.isr.contains(&id))
        },
    );
}

/// The last check then reads this broker's copy.
fn await_leading_again(client: &Client, pod: &BrokerPod) {
    let id = BrokerPod::id_in(&pod.name);
    let led = || Ok(client.topic(TOPIC)?.led_by(id).len());
    observe_until("the broker leads its share again", led, |&count| count == 2);
}
