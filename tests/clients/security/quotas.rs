//! Byte rates. A pause is only ever checked from below, which a slow machine cannot upset.

use std::time::{Duration, Instant};

use klamm_metadata::access::Direction;

use super::admin::{apply, set_quota};
use super::guarded::Guarded;
use crate::harness::requests::{batch, batches, fetch, produce};

const THROTTLED: &str = "klamm_quota_throttled_requests_total";
const RATE: f64 = 10_000.0;

/// One second's worth of bytes is free.
fn start() -> Guarded {
    let guarded = Guarded::start("SASL_PLAINTEXT", &["quota.window.num=2"]);
    guarded.cluster.create_topic("t", 1, &[]);
    guarded
}

#[test]
fn a_producer_over_its_quota_is_told_to_pause_and_held_back() {
    let guarded = start();
    let quota = |rate| set_quota(("user", "ann"), Direction::Produce, rate);
    apply(guarded.cluster.connect(), &quota(Some(RATE)));
    let request = produce("t", 1, &batch(&[&"x".repeat(15_000)]));
    let (mut ann, began) = (guarded.plain_login("ann"), Instant::now());
    let pause_ms = ann.call(&request).throttle_time_ms;
    assert!((500..600).contains(&pause_ms), "{pause_ms}");
    ann.topic("t");
    assert!(began.elapsed() >= Duration::from_millis(500));
    assert_eq!(guarded.plain_login("bob").call(&request).throttle_time_ms, 0);
    assert_eq!(guarded.cluster[0].metric(THROTTLED, "producer"), 1.0);

    apply(guarded.cluster.connect(), &quota(None));
    assert_eq!(ann.call(&request).throttle_time_ms, 0);
}

#[test]
fn a_consumer_over_its_quota_is_told_to_pause_and_held_back() {
    let guarded = start();
    for _ in 0..2 {
        guarded.cluster.connect().append("t", 1, &batch(&[&"x".repeat(15_000)]));
    }
    apply(
        guarded.cluster.connect(),
        &set_quota(("client-id", "by-hand"), Direction::Fetch, Some(RATE)),
    );
    let (mut ann, began) = (guarded.plain_login("ann"), Instant::now());
    let response = ann.call(&fetch("t", 0));
    assert!((500..600).contains(&response.throttle_time_ms), "{}", response.throttle_time_ms);
    assert_eq!(batches(&response.responses[0].partitions[0]).len(), 1);
    assert_eq!(batches(&ann.fetch(&fetch("t", 1))).len(), 1);
    assert!(began.elapsed() >= Duration::from_millis(500));
}

#[test]
fn a_new_connection_does_not_escape_a_consumers_debt() {
    let guarded = start();
    guarded.cluster.connect().append("t", 1, &batch(&[&"x".repeat(15_000)]));
    apply(guarded.cluster.connect(), &set_quota(("user", "ann"), Direction::Fetch, Some(1.0)));
    let read = |user| {
        let response = guarded.plain_login(user).call(&fetch("t", 0));
        (batches(&response.responses[0].partitions[0]).len(), response.throttle_time_ms > 0)
    };
    assert_eq!(["ann", "ann", "bob"].map(read), [(1, true), (0, true), (1, false)]);
}
