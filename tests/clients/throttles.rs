//! Replication throttles.

use std::time::{Duration, Instant};

use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use crate::harness::Cluster;
use crate::harness::requests::{ACKS_ALL, batch};

const BATCH_BYTES: usize = 100_000;

fn set_cluster_wide(cluster: &Cluster, name: &str, value: usize) {
    let (name, value) = (name.into(), Some(value.to_string()));
    let configs = vec![AlterableConfig { name, config_operation: 0, value }];
    let resources = vec![AlterConfigsResource { resource_type: 4, configs, ..Default::default() }];
    let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
    let response = cluster.connect().call(&request);
    assert!(response.responses[0].error_code.is_ok(), "{response:?}");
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
    cluster[returning].wait_output("the broker is serving");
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
