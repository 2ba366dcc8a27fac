//! Pages of partitions, log directories and features.

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::describe_log_dirs::{DescribableLogDirTopic, DescribeLogDirsRequest};
use klamm_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, TopicRequest,
};
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};
use klamm_wire::{BrokerId, ErrorCode};

use crate::harness::requests::batch;
use crate::harness::{Cluster, assert_mentions, wait_until};

fn describing(names: &[&str], limit: i32) -> DescribeTopicPartitionsRequest {
    let topics = names.iter().map(|&name| TopicRequest { name: name.into() }).collect();
    DescribeTopicPartitionsRequest { topics, response_partition_limit: limit, cursor: None }
}

/// Follows the cursors to the end, and spells each page's partitions and errors.
fn pages(cluster: &Cluster, mut request: DescribeTopicPartitionsRequest) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let response = cluster.connect().call(&request);
        let mut words = Vec::new();
        for topic in response.topics {
            let name = topic.name.unwrap();
            words
                .extend(topic.partitions.iter().map(|it| format!("{name}-{}", it.partition_index)));
            words.extend(
                (!topic.error_code.is_ok()).then(|| format!("{name}:{}", topic.error_code)),
            );
        }
        pages.push(words.join(" "));
        request.cursor = response.next_cursor;
        if request.cursor.is_none() {
            return pages;
        }
        assert!(pages.len() < 20, "{pages:?}");
    }
}

#[test]
fn partitions_are_described_in_pages() {
    let cluster = Cluster::single(&[
        "max.request.partition.size.limit=4",
        "offsets.topic.num.partitions=1",
        "transaction.state.log.num.partitions=1",
    ]);
    cluster.create_topic("b", 3, &[]);
    cluster.create_topic("a", 2, &[]);
    assert_eq!(
        pages(&cluster, describing(&[], 100)),
        ["__consumer_offsets-0 __transaction_state-0 a-0 a-1", "b-0 b-1 b-2"]
    );
    assert_eq!(pages(&cluster, describing(&["a"], -1)), ["a-0", "a-1"]);
    assert_eq!(
        pages(&cluster, describing(&["c", "b", "a", "b", "/"], 2)),
        ["/:INVALID_TOPIC_EXCEPTION a-0 a-1", "b-0 b-1", "b-2 c:UNKNOWN_TOPIC_OR_PARTITION"]
    );
    for (topic, partition_index, page) in
        [("b", 0, "a:INVALID_REQUEST"), ("a", -1, "a:INVALID_REQUEST"), ("a", i32::MAX, "")]
    {
        let cursor = Some(Cursor { topic_name: topic.into(), partition_index });
        let request = DescribeTopicPartitionsRequest { cursor, ..describing(&["a"], 2) };
        assert_eq!(pages(&cluster, request), [page]);
    }
}

#[test]
fn a_replica_that_stopped_below_the_minimum_isr_is_described_as_eligible() {
    let mut cluster = Cluster::of_three(&[]);
    let [leader, follower, _] = cluster.controller_and_others();
    cluster.create_topic_on("t", &[leader, follower], &[]);
    cluster[follower].stop();
    wait_until("the follower to be eligible and offline", || {
        let topic = cluster.connect().call(&describing(&["t"], 1)).topics.remove(0);
        let (partition, follower) = (&topic.partitions[0], vec![BrokerId(follower)]);
        partition.offline_replicas == follower
            && partition.eligible_leader_replicas == Some(follower)
    });
}

#[test]
fn each_log_directory_lists_its_replicas_with_their_sizes() {
    let cluster = Cluster::single(&[
        "log.dirs=data,more",
        "offsets.topic.num.partitions=2",
        "transaction.state.log.num.partitions=2",
    ]);
    cluster.create_topic("t", 2, &[]);
    let written = batch(&["a record"]);
    cluster.connect().append("t", 1, &written);

    let all = cluster.connect().call(&DescribeLogDirsRequest { topics: None }).results;
    assert_eq!(all[0].log_dir, cluster[0].data_dir().canonicalize().unwrap().to_str().unwrap());
    assert_eq!(all.iter().map(|it| it.topics.len()).collect::<Vec<_>>(), [3, 3]);
    assert!(all.iter().all(|it| 0 < it.usable_bytes && it.usable_bytes <= it.total_bytes));

    let asked =
        |topic: &str| DescribableLogDirTopic { topic: topic.into(), partitions: vec![0, 9] };
    let topics = Some(vec![asked("t"), asked("absent")]);
    let some = cluster.connect().call(&DescribeLogDirsRequest { topics }).results;
    let sizes: Vec<_> = (some.iter().flat_map(|it| &it.topics).flat_map(|it| &it.partitions))
        .map(|it| (it.partition_index, it.partition_size as usize))
        .collect();
    assert_eq!(sizes, [(0, written.to_bytes().len())]);
}

#[test]
fn features_are_finalized_at_the_one_level_that_works() {
    let cluster = Cluster::single(&[]);
    let (client_software_name, client_software_version) = ("test".into(), "1".into());
    let request =
        ApiVersionsRequest { client_software_name, client_software_version, ..Default::default() };
    let versions = cluster.connect().call(&request);
    assert!(versions.finalized_features_epoch >= 0);
    let names: Vec<_> = versions.finalized_features.iter().map(|it| it.name.as_str()).collect();
    assert_eq!(
        names,
        [
            "eligible.leader.replicas.version",
            "group.version",
            "metadata.version",
            "transaction.version"
        ]
    );

    let update = |feature: &str, max_version_level| {
        let update =
            FeatureUpdateKey { feature: feature.into(), max_version_level, ..Default::default() };
        let request = UpdateFeaturesRequest { feature_updates: vec![update], ..Default::default() };
        cluster.connect().call(&request)
    };
    for feature in &versions.finalized_features {
        assert_eq!(update(&feature.name, feature.max_version_level).error_code, ErrorCode::NONE);
    }
    assert_eq!(update("share.version", 0).error_code, ErrorCode::NONE);
    for (feature, level) in [("group.version", 0), ("share.version", 1), ("no.such", 0)] {
        let refusal = update(feature, level);
        assert_eq!(refusal.error_code, ErrorCode::INVALID_UPDATE_VERSION);
        assert_mentions(&refusal.error_message.unwrap(), &[feature]);
    }
}
