//! Where a request's time goes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::harness::requests::{batch, long_poll, produce};
use crate::harness::{Cluster, wait_until};

const PARKED: &str = "kafka_server_delayedoperationpurgatory_purgatorysize";
const STAGE_SECONDS: &str = "klamm_request_stage_duration_seconds_sum";

#[test]
fn a_wait_for_replicas_is_charged_to_its_own_stage() {
    const STALL: Duration = Duration::from_millis(300);
    let mut cluster = Cluster::of_three(&["broker.session.timeout.ms=120000"]);
    let [leader, follower, _] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower], &[]);
    let (mut producer, mut consumer) = (cluster[leader].connect(), cluster[leader].connect());

    cluster[follower].pause();
    let start = Instant::now();
    let fetching = consumer.send(&long_poll("t", 0));
    let producing = producer.send(&produce("t", -1, &batch(&["v"])));
    wait_until("the request to park", || cluster[leader].metric(PARKED, "Produce") == 1.0);
    sleep(STALL);
    cluster[follower].resume();
    assert!(producer.produced(producing).error_code.is_ok());
    consumer.fetched(fetching);

    let broker = &cluster[leader];
    for kind in ["Produce", "FetchConsumer"].map(|kind| format!("request=\"{kind}\"")) {
        wait_until("the request to be counted", || {
            broker.samples("klamm_request_duration_seconds_count", &kind) == [1.0]
        });
        let total = broker.metric("klamm_request_duration_seconds_sum", &kind);
        assert!(total <= start.elapsed().as_secs_f64());
        assert_eq!(broker.samples(STAGE_SECONDS, &kind).len(), 4);
        assert!((broker.metric(STAGE_SECONDS, &kind) - total).abs() < 1e-6);
    }
    let [handled, waited] = ["handler", "wait"]
        .map(|stage| broker.metric(STAGE_SECONDS, &format!("\"Produce\",stage=\"{stage}\"")));
    assert!(handled < waited && handled + waited >= STALL.as_secs_f64(), "{handled}, {waited}");
    assert!(broker.metric("klamm_request_duration_seconds_count", "FetchFollower") >= 1.0);
    wait_until("no queued response", || {
        broker.metric("kafka_network_requestchannel_responsequeuesize", "") == 0.0
    });
}

#[test]
fn the_threads_of_a_quiet_broker_count_as_idle() {
    let cluster = Cluster::single(&[]);
    for name in [
        "kafka_network_socketserver_networkprocessoravgidle_percent",
        "kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent",
    ] {
        wait_until(name, || (0.9..1.0).contains(&cluster[0].metric(name, "")));
    }
}
