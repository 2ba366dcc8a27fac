//! Small requests that ask for a great deal of work or memory.

use klamm_wire::ErrorCode;
use klamm_wire::Offset;
use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use super::*;
use crate::harness::requests::{LATEST, fetch, list_offset, values};

#[test]
fn a_frame_that_ends_anywhere_harms_nobody() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let request = klamm_wire::encode_request(1, "torn", 12, &produce("t", 1, &batch(&["a"])));
    let whole = request.unwrap().into_bytes().unwrap();
    beside_a_good_client(&cluster, |_| {
        for cut in 4..whole.len() - 3 {
            cluster.connect().write(&whole[..cut]);
            // The same bytes under a prefix that agrees with them.
            let mut connection = cluster.connect();
            connection.write(&[&(cut as u32 - 4).to_be_bytes(), &whole[4..cut]].concat());
            connection.assert_closed();
        }
    });
    assert_eq!(cluster.connect().list_offset("t", LATEST).offset, Offset(0));
}

#[test]
fn a_request_has_a_limit_on_entries_that_grows_with_the_cluster() {
    let cluster = Cluster::single(&[]);
    beside_a_good_client(&cluster, |_| {
        let with_entries = |entries: usize| -> ListOffsetsRequest {
            let mut request = list_offset("good", LATEST);
            let partitions = &mut request.topics[0].partitions;
            partitions.resize(entries - 1, partitions[0].clone());
            request
        };
        // "good", and three partitions of each internal topic.
        let limit = 100_000 + 2 * 7;
        let mut connection = cluster.connect();
        assert_eq!(connection.call(&with_entries(limit)).topics[0].partitions.len(), limit - 1);
        connection.send(&with_entries(limit + 1));
        connection.assert_closed();
        cluster[0].wait_output(&format!("more than {limit} topics, partitions and other entries"));
    });
}

#[test]
fn only_records_may_fill_a_large_request() {
    let cluster = Cluster::single(&[]);
    beside_a_good_client(&cluster, |_| {
        let topic = MetadataRequestTopic { name: Some("x".repeat(30_000)), ..Default::default() };
        let mut connection = cluster.connect();
        connection.send(&MetadataRequest { topics: Some(vec![topic; 600]), ..Default::default() });
        connection.assert_closed();
        cluster[0].wait_output("its fields other than records take more than");

        cluster.create_topic("t", 1, &[]);
        let large = produce_repeated("t", &batch(&[&"x".repeat(1_000_000)]), 20);
        let written = cluster.connect().call(&large).responses.remove(0).partition_responses;
        assert_eq!(written[19].base_offset, Offset(19));
    });
}

#[test]
fn a_partition_repeated_in_a_fetch_is_read_once_at_its_last_offset() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 2, &[]);
    for value in ["a", "b"] {
        cluster.connect().append("t", 1, &batch(&[value]));
    }
    let mut request = fetch("t", 0);
    let first = request.topics[0].partitions[0].clone();
    request.topics[0].partitions.extend(vec![first.clone(); 10_000]);
    request.topics[0].partitions.push(FetchPartition { partition: 1, ..first });
    request.topics.extend(fetch("t", 1).topics);

    let [topic] = &cluster.connect().call(&request).responses[..] else { panic!("one topic") };
    let read = topic.partitions.iter().map(|data| (data.partition_index, values(data)));
    assert_eq!(read.collect::<Vec<_>>(), [(0, vec!["b".to_owned()]), (1, vec![])]);
}

#[test]
fn a_request_full_of_bombs_decompresses_only_a_few() {
    let cluster = Cluster::single(&["num.io.threads=1"]);
    cluster.create_topic("t", 1, &[]);
    beside_a_good_client(&cluster, |_| {
        for (plain_bytes, first_outcome) in
            [(30 * MIB, ErrorCode::NONE), (40 * MIB, ErrorCode::MESSAGE_TOO_LARGE)]
        {
            let request = produce_repeated("t", &bomb(Compression::Zstd, plain_bytes), 500);
            let outcomes = cluster.connect().call(&request).responses.remove(0).partition_responses;
            let codes: Vec<_> = outcomes.iter().map(|outcome| outcome.error_code).collect();
            assert_eq!(codes[..3], [first_outcome; 3]);
            assert_eq!(codes[3..], [ErrorCode::REQUEST_TIMED_OUT; 497]);
        }
    });
    assert_peak_memory_below(&cluster, 120 * MIB);
}

#[test]
fn a_pipeline_that_outlasts_its_turn_stays_in_order() {
    let cluster = Cluster::single(&["num.io.threads=1"]);
    cluster.create_topic("t", 1, &[]);
    let costly = produce("t", 1, &bomb(Compression::Zstd, 30 * MIB));
    beside_a_good_client(&cluster, |_| {
        let mut hog = cluster.connect();
        let sent: Vec<_> = (0..20).map(|_| hog.send(&costly)).collect();
        let offsets = sent.into_iter().map(|id| hog.produced(id).base_offset.0);
        assert_eq!(offsets.collect::<Vec<_>>(), Vec::from_iter(0..20));
    });
}
