//! librdkafka with `group.protocol=consumer`, where the broker assigns.

use klamm_wire::messages::consumer_group_describe::{ConsumerGroupDescribeRequest, DescribedGroup};
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use rdkafka::ClientConfig;

use super::*;
use crate::admin::{TOPIC, alter};

/// Short intervals, so that tests wait less.
const BRISK: &[&str] = &[
    "group.consumer.heartbeat.interval.ms=100",
    "group.consumer.min.heartbeat.interval.ms=100",
    "group.consumer.assignment.interval.ms=50",
];

impl Member {
    /// The harness's consumers have settings that this protocol forbids.
    fn enter(cluster: &Cluster, topics: &[&str], settings: &[(&str, &str)]) -> Self {
        let addresses: Vec<_> = cluster.answering().map(|it| it.port.to_string()).collect();
        let mut config = ClientConfig::new();
        let usual = [
            ("bootstrap.servers", &*addresses.join(",")),
            ("group.id", "g"),
            ("group.protocol", "consumer"),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.commit", "false"),
            ("fetch.wait.max.ms", "50"),
            ("fetch.error.backoff.ms", "50"),
            ("reconnect.backoff.max.ms", "200"),
        ];
        for &(key, value) in usual.iter().chain(settings) {
            config.set(key, value);
        }
        let consumer: BaseConsumer = config.create().unwrap();
        consumer.subscribe(topics).unwrap();
        Self { consumer, read: Vec::new() }
    }
}

fn describe(cluster: &Cluster) -> DescribedGroup {
    let request =
        ConsumerGroupDescribeRequest { group_ids: vec!["g".into()], ..Default::default() };
    wait_for("the coordinator", || {
        let group = cluster[cluster.coordinator("g")].connect().call(&request).groups.remove(0);
        (!group.error_code.is_retriable()).then_some(group)
    })
}

fn group_type(cluster: &Cluster) -> String {
    cluster.connect().call(&ListGroupsRequest::default()).groups.remove(0).group_type
}

#[test]
fn members_share_a_topic_and_one_takes_over_from_the_other() {
    for assignor in ["uniform", "range"] {
        let cluster = Cluster::single(BRISK);
        cluster.create_topic("t", 4, &[]);
        let settings = [("group.remote.assignor", assignor)];
        let mut first = Member::enter(&cluster, &["t"], &settings);
        wait_until("one member to own everything", || first.poll() == 4);
        let mut second = Member::enter(&cluster, &["t"], &settings);
        wait_until("an even split", || [first.poll(), second.poll()] == [2, 2]);
        let group = describe(&cluster);
        assert_eq!([&group.group_state, &group.assignor_name], ["Stable", assignor]);

        write_to_each(&cluster, 4, &numbered(0..5));
        assert_eq!([first.take(10).len(), second.take(10).len()], [10, 10]);
        first.commit();
        second.commit();
        drop(first);
        wait_until("the survivor to own everything", || second.poll() == 4);
        write_to_each(&cluster, 4, &["after".into()]);
        assert_eq!(second.take(4), ["after"; 4]);
    }
}

#[test]
fn a_pattern_takes_in_new_topics_and_lets_go_of_deleted_ones() {
    let cluster = Cluster::single(BRISK);
    cluster.create_topic("eu-1", 1, &[]);
    cluster.create_topic("us-1", 4, &[]);
    let mut member = Member::enter(&cluster, &["^eu-.*"], &[]);
    wait_until("the topic that matches", || member.poll() == 1);
    cluster.create_topic("eu-2", 2, &[]);
    wait_until("the new topic", || member.poll() == 3);
    cluster.write("eu-2", &numbered(0..3));
    assert_eq!(member.take(3), numbered(0..3));
    cluster.try_delete("eu-1").unwrap();
    wait_until("the deleted topic to go", || member.poll() == 2);
}

#[test]
fn a_static_member_restarts_without_a_new_assignment() {
    let cluster = Cluster::single(BRISK);
    cluster.create_topic("t", 4, &[]);
    let enter = |instance| Member::enter(&cluster, &["t"], &[("group.instance.id", instance)]);
    let (mut first, mut second) = (enter("first"), enter("second"));
    wait_until("an even split", || [first.poll(), second.poll()] == [2, 2]);
    let before = (describe(&cluster).group_epoch, second.partitions());

    drop(second);
    wait_until("it to be away", || {
        describe(&cluster).members.iter().any(|it| it.member_epoch == -2)
    });
    let mut second = enter("second");
    wait_until("its partitions", || [first.poll(), second.poll()] == [2, 2]);
    assert_eq!((describe(&cluster).group_epoch, second.partitions()), before);
}

#[test]
fn a_live_group_rolls_to_the_consumer_protocol_and_back() {
    for strategy in ["range", "cooperative-sticky"] {
        let cluster = Cluster::single(BRISK);
        cluster.create_topic("t", 4, &[]);
        let strategy = format!("partition.assignment.strategy={strategy}");
        let (classic, modern) =
            (|| Member::join(&cluster, &[&strategy]), || Member::enter(&cluster, &["t"], &[]));
        let mut members = vec![classic(), classic()];

        // Each round reads its own record from each partition, once, and replaces the older member.
        for (round, kind) in
            ["classic", "consumer", "consumer", "consumer", "classic"].iter().enumerate()
        {
            wait_until("an even split", || [members[0].poll(), members[1].poll()] == [2, 2]);
            assert_eq!(group_type(&cluster), *kind, "in round {round}");
            write_to_each(&cluster, 4, &[round.to_string()]);
            for member in &mut members {
                assert_eq!(member.take(2), [round.to_string(), round.to_string()]);
                member.commit();
            }
            if round < 4 {
                members.remove(0);
                wait_until("the survivor to own everything", || members[0].poll() == 4);
                members.push(if round < 2 { modern() } else { classic() });
            }
        }
    }
}

#[test]
fn a_group_outlives_its_coordinator_without_a_new_assignment() {
    let mut cluster = Cluster::of_three(BRISK);
    cluster.create_topic("t", 2, &[]);
    let [mut first, mut second] = [(); 2].map(|()| Member::enter(&cluster, &["t"], &[]));
    wait_until("an even split", || [first.poll(), second.poll()] == [1, 1]);
    let before = describe(&cluster);

    let coordinator = cluster.coordinator("g");
    cluster[coordinator].kill();
    write_to_each(&cluster, 2, &numbered(0..3));
    for member in [&mut first, &mut second] {
        assert_eq!(member.take(3), numbered(0..3));
        wait_until("a commit", || member.consumer.commit_consumer_state(CommitMode::Sync).is_ok());
    }
    assert_eq!(describe(&cluster), before);
    assert_eq!(committed(&cluster, "g").0, Offset::Offset(3));
    drop(first);
    wait_until("the survivor to own everything", || second.poll() == 2);
}

#[test]
fn compaction_forgets_what_has_gone_and_keeps_the_rest_of_a_group() {
    let mut cluster = Cluster::single(&[
        "offsets.topic.num.partitions=1",
        "log.cleaner.backoff.ms=20",
        "log.cleaner.max.compaction.lag.ms=20",
        "group.consumer.assignment.interval.ms=0",
        "group.consumer.session.timeout.ms=600000",
        "group.consumer.max.session.timeout.ms=600000",
    ]);
    cluster.create_topic("t", 4, &[]);
    describe(&cluster);
    alter(&cluster, TOPIC, "__consumer_offsets", "delete.retention.ms", Some("0")).unwrap();
    let beat = |group: &str, member: &str, member_epoch| {
        let response = cluster.connect().call(&ConsumerGroupHeartbeatRequest {
            group_id: group.into(),
            member_id: member.into(),
            member_epoch,
            rebalance_timeout_ms: FOREVER_MS,
            subscribed_topic_regex: Some("t".into()),
            topic_partitions: Some(Vec::new()),
            ..Default::default()
        });
        assert_eq!(response.error_code, ErrorCode::NONE);
    };
    beat("g", "first", 0);
    for (group, member) in [("g", "transient"), ("transient", "only")] {
        beat(group, member, 0);
        beat(group, member, -1);
    }
    beat("g", "second", 0);
    cluster.connect().call(&DeleteGroupsRequest { groups_names: vec!["transient".into()] });
    let before = describe(&cluster);
    assert_eq!((before.group_state.as_str(), before.members.len()), ("Reconciling", 2));

    // The cleaner may replace a file between the listing and the reading.
    let is_clean = |path| {
        std::fs::read(path).is_ok_and(|log| !log.windows(9).any(|bytes| bytes == b"transient"))
    };
    wait_until("the tombstones to go", || {
        cluster[0].files(OFFSETS_TOPIC, 0, "log").into_iter().all(is_clean)
    });
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(describe(&cluster), before);
    assert_eq!(cluster.connect().call(&ListGroupsRequest::default()).groups.len(), 1);
}
