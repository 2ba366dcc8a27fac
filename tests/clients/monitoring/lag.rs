//! Groups' lag, which a coordinator works out with the partitions' leaders.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use klamm_wire::batch::BatchBuilder;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use rdkafka::consumer::Consumer;
use rdkafka::producer::{BaseRecord, Producer};

use super::{assert_well_formed, await_series, series, switch_partition_series_off};
use crate::delete_records::delete;
use crate::harness::requests::fill;
use crate::harness::{Cluster, PATIENCE, now_ms, numbered, wait_for, wait_until};

const LAG: &str = "kafka_consumergroup_lag";
const LAG_SUM: &str = "kafka_consumergroup_lag_sum";
const LAG_SECONDS: &str = "klamm_consumergroup_lag_seconds";
const AGE: &str = "klamm_consumergroup_oldest_unread_age_seconds";

#[test]
fn the_coordinator_alone_reports_lag_in_records_and_in_seconds() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 3, &[]);
    let start_ms = now_ms() - 3_600_000;
    for partition in 0..3 {
        let producer = cluster.producer(&["linger.ms=0", "batch.num.messages=1"]);
        for minute in 0..10 {
            let record = BaseRecord::to("t").partition(partition).payload("v");
            producer.send_record(record.timestamp(start_ms + minute * 60_000));
        }
        wait_until("the records", || producer.acknowledged() == 10);
    }
    cluster.commit("g", "t", &[10, 7, 4]);
    let coordinator = cluster.coordinator("g");
    let on = |broker, values: &[f64]| Vec::from_iter(values.iter().map(|&value| (broker, value)));

    await_series(
        &cluster,
        LAG,
        r#"consumergroup="g",topic="t""#,
        &on(coordinator, &[0.0, 3.0, 6.0]),
    );
    let offsets = on(coordinator, &[10.0, 7.0, 4.0]);
    await_series(&cluster, "kafka_consumergroup_current_offset", "", &offsets);
    await_series(&cluster, LAG_SUM, "", &on(coordinator, &[9.0]));
    await_series(&cluster, LAG_SECONDS, "", &on(coordinator, &[300.0]));
    let age_at = |now_ms: i64| (now_ms - (start_ms + 4 * 60_000)) as f64 / 1000.0;
    let least = age_at(now_ms());
    let age = wait_for("an age", || cluster[coordinator].samples(AGE, "").pop());
    assert!((least..=age_at(now_ms())).contains(&age), "{age}");

    cluster[coordinator].stop();
    let successor = cluster.coordinator("g");
    await_series(&cluster, LAG_SUM, "", &on(successor, &[9.0]));
    cluster.commit("g", "t", &[10, 8, 99]);
    await_series(&cluster, LAG, "", &on(successor, &[0.0, 2.0, 0.0]));
    await_series(&cluster, LAG_SECONDS, "", &on(successor, &[60.0]));

    switch_partition_series_off(&cluster);
    wait_until("no series of a partition", || {
        cluster.answering().all(|it| !it.get("/metrics").unwrap().1.contains("partition=\""))
    });
    await_series(&cluster, LAG_SUM, "", &on(successor, &[2.0]));
}

#[test]
fn a_silent_leader_costs_its_own_lag_and_not_the_scrape() {
    let mut cluster = Cluster::of_three(&["broker.session.timeout.ms=120000"]);
    let coordinator = cluster.coordinator("g");
    let elsewhere = (coordinator + 1) % 3;
    cluster.create_topic_on("here", &[coordinator], &[]);
    cluster.create_topic_on("there", &[elsewhere], &[]);
    for topic in ["here", "there"] {
        cluster.write(topic, &numbered(0..5));
        cluster.commit("g", topic, &[2]);
    }
    await_series(&cluster, LAG_SUM, "", &[(coordinator, 3.0), (coordinator, 3.0)]);

    cluster[elsewhere].pause();
    assert_eq!(cluster[coordinator].samples(LAG_SUM, ""), [3.0]);
    assert!(cluster[coordinator].samples(LAG_SECONDS, "there").is_empty());
    cluster[elsewhere].resume();
    await_series(&cluster, LAG_SUM, "there", &[(coordinator, 3.0)]);
}

#[test]
fn transaction_markers_are_lag_in_offsets_but_not_in_time() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let producer = cluster.transactional_producer("tx", 60_000);
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<str, str>::to("t").payload("v").timestamp(1000)).unwrap();
    producer.commit_transaction(PATIENCE).unwrap();
    cluster.commit("g", "t", &[1]);
    await_series(&cluster, LAG_SUM, "", &[(0, 1.0)]);
    await_series(&cluster, AGE, "", &[(0, 0.0)]);

    let an_hour_ago = fill(BatchBuilder::new(now_ms() - 3_600_000), &["late"]);
    cluster.connect().append("t", -1, &an_hour_ago);
    wait_until("the record behind the marker to count", || {
        cluster[0].samples(AGE, "").pop() >= Some(3600.0)
    });

    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<str, str>::to("t").payload("v").timestamp(8000)).unwrap();
    producer.commit_transaction(PATIENCE).unwrap();
    cluster.commit("g", "t", &[0]);
    await_series(&cluster, LAG_SUM, "", &[(0, 5.0)]);
    await_series(&cluster, LAG_SECONDS, "", &[(0, 7.0)]);
}

#[test]
fn a_record_that_is_deleted_unread_no_longer_counts_in_time() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &["retention.ms=-1"]);
    for timestamp_ms in [1000, 5000, 6000] {
        cluster.connect().append("t", -1, &fill(BatchBuilder::new(timestamp_ms), &["v"]));
    }
    cluster.commit("g", "t", &[0]);
    await_series(&cluster, LAG_SECONDS, "", &[(0, 5.0)]);
    delete(&mut cluster.connect(), "t", 1).unwrap();
    await_series(&cluster, LAG_SECONDS, "", &[(0, 1.0)]);
    delete(&mut cluster.connect(), "t", 3).unwrap();
    await_series(&cluster, AGE, "", &[(0, 0.0)]);
}

#[test]
fn a_scrape_has_room_for_only_so_many_offsets_and_unread_pages_block_none_for_long() {
    const PARTITIONS: usize = 100;
    const GROUPS: usize = 400;
    let (cluster, topic) = (Cluster::single(&[]), "t".repeat(240));
    cluster.create_topic(&topic, PARTITIONS as i32, &[]);
    for group in 0..GROUPS {
        cluster.commit(&format!("{group:->255}"), &topic, &[0; PARTITIONS]);
    }
    let stalled = [(); 4].map(|()| {
        let mut peer = TcpStream::connect(cluster[0].http_port.address()).unwrap();
        peer.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        peer.peek(&mut [0]).unwrap();
        peer
    });
    let (_, page) = cluster[0].get("/metrics").unwrap();
    let reported = page.matches("\nkafka_consumergroup_lag{").count();
    assert!(
        page.len() < 48 << 20 && (30_000..GROUPS * PARTITIONS).contains(&reported),
        "{reported}"
    );
    let left_out =
        format!("\nklamm_consumergroup_offsets_left_out {}\n", GROUPS * PARTITIONS - reported);
    assert!(page.contains(&left_out));
    let is_cut_off = |mut peer| io::copy(&mut peer, &mut io::sink()).is_err();
    assert!(stalled.into_iter().any(is_cut_off));
}

#[test]
fn any_group_id_is_text_and_the_series_of_what_is_deleted_go_away() {
    const ODD: &str = "a\"} 1\nb\\ é";
    let cluster = Cluster::single(&[]);
    for topic in ["kept", "gone"] {
        cluster.write(topic, &numbered(0..3));
        for group in [ODD, "plain", &"long".repeat(64)] {
            cluster.commit(group, topic, &[1]);
        }
    }
    cluster.commit("nowhere", "kept", &[-1]);
    let member = cluster.consumer("plain", &[]);
    member.subscribe(&["kept"]).unwrap();
    wait_until("a member", || {
        member.poll(Duration::from_millis(20));
        cluster[0].metric("kafka_consumergroup_members", "plain") == 1.0
    });
    let page = || cluster[0].get("/metrics").unwrap().1;
    assert_well_formed(&page());
    assert_eq!(series(&cluster, LAG, r#"consumergroup="a\"} 1\nb\\ é",topic="kept""#), [(0, 2.0)]);
    assert_eq!(series(&cluster, LAG, "").len(), 4);

    cluster.try_delete("gone").unwrap();
    let delete = DeleteGroupsRequest { groups_names: vec![ODD.into()] };
    assert!(cluster.connect().call(&delete).results[0].error_code.is_ok());
    wait_until("their series to go", || !page().contains("\"gone\"") && !page().contains('é'));
    assert_eq!(series(&cluster, LAG, "").len(), 1);
}
