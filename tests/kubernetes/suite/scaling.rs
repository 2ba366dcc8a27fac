//! Brokers come and go under load, and their volumes grow.

use std::collections::BTreeSet;

use klamm_metadata::{Broker, Image, Topic, View};
use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::commits::Commits;
use crate::support::resources::{manifest, tally, text};
use crate::support::traffic::{TOPIC, Traffic};
use crate::support::{Install, observe_until};

const CLUSTER: &str = "kafkacluster/main";
/// Far less than the load writes, so that the moves of its topic cannot end.
const TRICKLE: &str = "1k";
const FLOOD: &str = "50Mi";

#[test]
fn three_brokers_become_five_and_three_again_under_load() {
    let install = Install::new();
    let client = Client::start(&install, "main");
    let mut traffic = Traffic::start(&install, &client);
    let commits = Commits::follow(&install);

    fewer_brokers_than_a_topic_has_replicas_are_refused(&install, &commits);
    partitions_move_onto_new_brokers(&install, &commits, &mut traffic);
    brokers_are_cordoned_emptied_and_unregistered_before_they_go(&install, &commits, &mut traffic);
    claims_grow_and_one_that_is_larger_already_is_no_error(&install);
    a_broker_comes_back_on_the_claim_that_it_left(&install, &commits);
    a_broker_whose_claim_is_deleted_refills(&install, &commits);
    commits.assert_min_isr_held(&[]);
    traffic.stop().assert_kept(&client);
}

#[test]
fn the_minimum_isr_follows_two_brokers_to_three_and_back_without_leaving_a_partition_under_it() {
    let install =
        Install::with_values(&["cluster.replicas=2", "cluster.storage.className=standard"]);
    assert_eq!(install.get(&claim(1))["spec"]["storageClassName"], "standard");
    let commits = Commits::follow(&install);
    for (replicas, min_isr) in [(2, 1), (3, 2), (2, 1)] {
        install.edit(CLUSTER, json!({"replicas": replicas}));
        install.await_ready(CLUSTER);
        let image = commits.assert_min_isr_held(&[]).pop().unwrap().image;
        let shape = |it: &Topic| (it.partitions[0].replicas.len(), it.min_insync_replicas);
        assert_eq!(Vec::from_iter(image.topics().map(|it| shape(it))), [(replicas, min_isr); 2]);
    }

    install.edit(CLUSTER, json!({"pod": {"priorityClassName": "misspelt"}}));
    let message = install.await_not_ready(CLUSTER, "RollBlocked");
    assert!(message.contains("no PriorityClass with name misspelt"), "{message}");
    install.edit(CLUSTER, json!({"pod": null}));
    install.await_ready(CLUSTER);
}

fn fewer_brokers_than_a_topic_has_replicas_are_refused(install: &Install, commits: &Commits) {
    let before = commits.latest().image;
    install.edit(CLUSTER, json!({"replicas": 2}));
    let message = install.await_not_ready(CLUSTER, "TooFewReplicas");
    assert!(message.contains("orders (3)"), "{message}");
    assert_eq!(install.await_event(CLUSTER, "Warning", "TooFewReplicas"), message);
    assert_eq!(pods_wanted(install), 3);
    assert!(commits.latest().image == before, "a refusal has changed the metadata");

    install.edit(CLUSTER, json!({"replicas": 3, "rebalance": {"bytesPerSecond": TRICKLE}}));
    install.await_ready(CLUSTER);
}

fn partitions_move_onto_new_brokers(install: &Install, commits: &Commits, traffic: &mut Traffic) {
    let before = commits.latest().image;
    install.edit(CLUSTER, json!({"replicas": 5}));
    let moves = await_moves(install, commits);
    install.kill_operator();
    let controller = commits.latest().controller.unwrap();
    install.kubectl(&["delete", "pod", &format!("main-broker-{controller}"), "--now"]);
    install.ready_brokers("main", 5);
    assert_ne!(commits.latest().controller, Some(controller));
    traffic.await_progress();
    assert!(moving(&commits.latest()).is_superset(&moves), "a move has outrun its throttle");

    let after = finish(install, commits, 5);
    // With a replica in every rack, a broker can only share the load of its own.
    for rack in tally(after.brokers().map(|broker| &broker.rack)).into_keys() {
        let on_rack = after.brokers().filter(|broker| broker.rack == *rack);
        assert_even(on_rack.map(|broker| after.load().replicas(broker.id)));
    }
    let orders = &after.topic_named(TOPIC).unwrap().partitions;
    assert_eq!(tally(orders.iter().flat_map(|it| &it.replicas)).len(), 5);

    let mut copied = BTreeSet::new();
    for view in commits.assert_min_isr_held(&[]) {
        for (id, partition) in view.image.partitions() {
            let old = &before.partition(id).unwrap().replicas;
            copied.extend(
                partition.replicas.iter().filter(|it| !old.contains(it)).map(|&it| (id, it)),
            );
        }
    }
    let needed: usize = after.brokers().skip(3).map(|it| after.load().replicas(it.id)).sum();
    println!("{} replicas were copied, and the new brokers have {needed}", copied.len());
    assert!(copied.len() <= needed + needed / 10);
}

fn brokers_are_cordoned_emptied_and_unregistered_before_they_go(
    install: &Install,
    commits: &Commits,
    traffic: &mut Traffic,
) {
    install.edit(CLUSTER, json!({"rebalance": {"bytesPerSecond": TRICKLE}}));
    install.await_ready(CLUSTER);
    install.edit(CLUSTER, json!({"replicas": 3}));
    let moves = await_moves(install, commits);
    install.kill_operator();
    install.apply(&manifest("Topic", "latecomer", json!({"partitions": 5, "replicas": 3})));
    install.await_ready("topic/latecomer");
    traffic.await_progress();
    let midway = commits.latest();
    let late = &midway.image.topic_named("latecomer").unwrap().partitions;
    assert!(late.iter().flat_map(|it| &it.replicas).all(|id| id.0 < 3), "{late:?}");
    assert!(moving(&midway).is_superset(&moves), "a move has outrun its throttle");
    assert_eq!(pods_wanted(install), 5);

    finish(install, commits, 3);
    install.kubectl(&[
        "wait",
        "--for=delete",
        "pod/main-broker-3",
        "pod/main-broker-4",
        "--timeout=2m",
    ]);
    let views = commits.assert_min_isr_held(&[]);
    for id in views[0].image.brokers().skip(3).map(|broker| broker.id) {
        let registered = views.iter().take_while(|view| view.image.broker(id).is_some());
        let last = &registered.last().unwrap().image;
        assert!(last.is_cordoned(id) && last.load().replicas(id) == 0 && !last.is_deleting(id));
        assert!(last.is_active(id), "broker {id} was stopped before it was unregistered");
    }
    traffic.await_progress();
}

fn claims_grow_and_one_that_is_larger_already_is_no_error(install: &Install) {
    let by_hand = json!({"resources": {"requests": {"storage": "30Gi"}}});
    install.edit(&claim(0), by_hand);
    resize_volume(install, 0, "30Gi");
    install.edit(CLUSTER, json!({"storage": {"size": "20Gi"}}));
    let message = install.await_not_ready(CLUSTER, "GrowingVolumes");
    assert!(message.ends_with(": data-main-broker-1, data-main-broker-2"), "{message}");
    resize_volume(install, 1, "20Gi");
    resize_volume(install, 2, "20Gi");
    install.await_ready(CLUSTER);
    let sizes = [0, 1, 2, 3, 4].map(|broker| requested(&install.get(&claim(broker))));
    assert_eq!(sizes, ["30Gi", "20Gi", "20Gi", "10Gi", "10Gi"]);
}

fn a_broker_comes_back_on_the_claim_that_it_left(install: &Install, commits: &Commits) {
    let volume = || install.get(&claim(3))["spec"]["volumeName"].take();
    let left = volume();
    install.edit(CLUSTER, json!({"replicas": 4}));
    resize_volume(install, 3, "20Gi");
    let image = finish(install, commits, 4);
    let returned = image.brokers().last().unwrap().id;
    assert!(!image.is_cordoned(returned) && image.load().replicas(returned) > 0);
    assert_eq!(volume(), left);
}

fn a_broker_whose_claim_is_deleted_refills(install: &Install, commits: &Commits) {
    let last = |image: &Image| image.brokers().last().unwrap().clone();
    let old = last(&commits.latest().image);
    install.kubectl(&["delete", &claim(3), "--wait=false"]);
    let message = install.await_not_ready(CLUSTER, "VolumeLost");
    assert!(message.starts_with("data-main-broker-3 has been deleted"), "{message}");
    install.delete_pods(&["main-broker-3"]);
    resize_volume(install, 3, "20Gi");
    install.ready_brokers("main", 4);
    install.await_ready(CLUSTER);
    let image = commits.latest().image;
    assert!(last(&image).volume != old.volume && image.is_in_sync(old.id));
    assert!(image.load().replicas(old.id) > 0);
}

/// The partitions of the load's topic that are being moved.
fn moving(view: &View) -> BTreeSet<i32> {
    let partitions = view.image.topic_named(TOPIC).unwrap().partitions_by_id();
    partitions.filter(|(_, it)| it.moving.is_some()).map(|(id, _)| id.index).collect()
}

/// Waits until the load's topic moves and the status says so.
fn await_moves(install: &Install, commits: &Commits) -> BTreeSet<i32> {
    let found = install.await_status(CLUSTER, "shows its progress", |found| {
        found["status"]["rebalance"]["partitionsMoving"].as_u64() > Some(0)
    });
    assert!(text(&found["status"]["rebalance"]["bytesLeft"]).ends_with("Mi"));
    println!("{}", install.await_not_ready(CLUSTER, "Rebalancing"));
    observe_until("the load's topic moves", || Ok(moving(&commits.latest())), |it| !it.is_empty())
}

/// Lifts the throttle, and checks what every rebalance must end in.
fn finish(install: &Install, commits: &Commits, brokers: usize) -> Image {
    install.edit(CLUSTER, json!({"rebalance": {"bytesPerSecond": FLOOD}}));
    let status = install.await_ready(CLUSTER)["status"].take();
    assert_eq!(status["rebalance"], json!({"balancedBrokers": brokers}));
    let image = commits.latest().image;
    assert_eq!((image.brokers().count(), pods_wanted(install)), (brokers, json!(brokers)));

    let rack = |broker: &Broker| broker.rack.clone().ok_or(broker.id);
    let racks = tally(image.brokers().map(rack)).len();
    for (_, partition) in image.partitions() {
        let spanned = tally(partition.replicas.iter().map(|&id| rack(image.broker(id).unwrap())));
        assert_eq!((partition.replicas.len(), spanned.len()), (3, racks.min(3)), "{partition:?}");
    }
    let leaders = tally(image.partitions().map(|(_, partition)| partition.leader.unwrap()));
    assert_eq!(leaders.len(), brokers);
    assert_even(leaders.into_values());
    image
}

#[track_caller]
fn assert_even(counts: impl Iterator<Item = usize>) {
    let counts: BTreeSet<usize> = counts.collect();
    assert!(counts.last().unwrap() - counts.first().unwrap() <= 1, "{counts:?}");
}

fn pods_wanted(install: &Install) -> Value {
    install.get("statefulset/main-broker")["spec"]["replicas"].take()
}

fn claim(broker: i32) -> String {
    format!("persistentvolumeclaim/data-main-broker-{broker}")
}

fn requested(claim: &Value) -> String {
    text(&claim["spec"]["resources"]["requests"]["storage"]).to_owned()
}

/// Does a storage driver's part once the claim asks for `size`: these volumes are directories.
fn resize_volume(install: &Install, broker: i32, size: &str) {
    let (claim, status) = (claim(broker), json!({"status": {"capacity": {"storage": size}}}));
    let asked = || install.try_get(&claim).map(|found| requested(&found));
    observe_until(&format!("{claim} asks for {size}"), asked, |asked| asked == size);
    let patch = format!("--patch={status}");
    install.kubectl(&["patch", &claim, "--subresource=status", "--type=merge", &patch]);
}
