//! Replication throttles.

use std::time::{Duration, Instant};

use crate::admin::{BROKER, alter};
use crate::harness::requests::{ACKS_ALL, batch};
use crate::harness::{Cluster, wait_until};

const BATCH_BYTES: usize = 100_000;

fn set_cluster_wide(cluster: &Cluster, name: &str, value: usize) {
    alter(cluster, BROKER, "", name, Some(&value.to_string())).unwrap();
}

/// `side` is "leader" or "follower".
fn only_a_replica_that_catches_up_is_throttled(side: &str) {
    let mut cluster = Cluster::of_three(&[]);
    let [leader, steady, returning] = cluster.controller_and_others();
    let rate = format!("{side}.replication.throttled.rate");
    set_cluster_wide(&cluster, &rate, 1);
    let throttled = format!("{side}.replication.throttled.replicas=*");
    cluster.create_topic_on("throttled", &[leader, steady, returning], &[&throttled]);
    cluster.create_topic_on("free", &[leader, steady, returning], &[]);
    cluster[returning].stop();
    let mut connection = cluster[leader].connect();
    for topic in ["throttled", "free"] {
        cluster.wait_isr(topic, 0, &[leader, steady]);
        (0..10).for_each(|_| {
            _ = connection.append(topic, ACKS_ALL, &batch(&[&"x".repeat(BATCH_BYTES)]))
        });
    }

    cluster[returning].spawn();
    wait_until("the broker to listen", || cluster[returning].get("/healthz").is_some());
    cluster.wait_isr("free", 0, &[0, 1, 2]);
    assert!(cluster[returning].stored("throttled", 0).len() < 2 * BATCH_BYTES);

    // Ten batches, less two seconds' burst and one batch on credit. A slow machine takes longer.
    let started = Instant::now();
    set_cluster_wide(&cluster, &rate, 2 * BATCH_BYTES);
    cluster.wait_isr("throttled", 0, &[0, 1, 2]);
    assert!(started.elapsed() > Duration::from_secs(1), "{:?}", started.elapsed());
}

#[test]
fn a_leader_holds_back_what_it_sends() {
    only_a_replica_that_catches_up_is_throttled("leader");
}

#[test]
fn a_follower_holds_back_what_it_fetches() {
    only_a_replica_that_catches_up_is_throttled("follower");
}
