//! Consumer groups: sharing partitions, and offsets that outlive brokers.

mod consumer_protocol;
mod rebalances;
mod removal;

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::harness::requests::batch;
use crate::harness::{Broker, Cluster, FOREVER_MS, PATIENCE, numbered, wait_for, wait_until};

const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// A member of group `g` that reads topic `t`.
struct Member {
    consumer: BaseConsumer,
    read: Vec<(i32, String)>,
}

impl Member {
    fn join(cluster: &Cluster, settings: &[&str]) -> Self {
        let consumer = cluster.consumer("g", settings);
        consumer.subscribe(&["t"]).unwrap();
        Self { consumer, read: Vec::new() }
    }

    /// Takes what has arrived, and returns how many partitions the member owns.
    fn poll(&mut self) -> usize {
        // Errors only report on connections to brokers that a test has killed.
        while let Some(Ok(record)) = self.consumer.poll(Duration::from_millis(10)) {
            self.read.push((
                record.partition(),
                record.payload_view::<str>().unwrap().unwrap().to_owned(),
            ));
        }
        self.consumer.assignment().unwrap().count()
    }

    /// librdkafka's own list would keep the consumer from closing.
    fn partitions(&self) -> Vec<i32> {
        self.consumer.assignment().unwrap().elements().iter().map(|it| it.partition()).collect()
    }

    /// Waits for this many records, and takes their values.
    #[track_caller]
    fn take(&mut self, count: usize) -> Vec<String> {
        wait_until("records", || self.poll() > 0 && self.read.len() >= count);
        self.read.drain(..).map(|(_, value)| value).collect()
    }

    #[track_caller]
    fn commit(&self) {
        self.consumer.commit_consumer_state(CommitMode::Sync).unwrap();
    }
}

fn write_to_each(cluster: &Cluster, partitions: i32, values: &[String]) {
    let producer = cluster.producer(&["enable.idempotence=true"]);
    (0..partitions).for_each(|partition| producer.write("t", partition, values));
}

#[track_caller]
pub fn committed(cluster: &Cluster, group: &str) -> (Offset, String) {
    let mut asked = TopicPartitionList::new();
    asked.add_partition("t", 0);
    let consumer = cluster.consumer(group, &[]);
    // librdkafka hands back the error of a coordinator that is still loading.
    let found =
        wait_for("committed offsets", || consumer.committed_offsets(asked.clone(), PATIENCE).ok());
    let partition = found.find_partition("t", 0).unwrap();
    partition.error().unwrap();
    (partition.offset(), partition.metadata().to_owned())
}

#[test]
fn two_members_share_a_topic_and_one_takes_over_from_the_other() {
    for strategy in ["range", "cooperative-sticky"] {
        let cluster = Cluster::single(&[]);
        cluster.create_topic("t", 4, &[]);
        let strategy = format!("partition.assignment.strategy={strategy}");
        let mut first = Member::join(&cluster, &[&strategy]);
        wait_until("one member to own everything", || first.poll() == 4);
        let mut second = Member::join(&cluster, &[&strategy]);
        wait_until("an even split", || [first.poll(), second.poll()] == [2, 2]);

        write_to_each(&cluster, 4, &numbered(0..50));
        wait_until("every record", || {
            first.poll() + second.poll() == 4 && first.read.len() + second.read.len() >= 200
        });
        for partition in 0..4 {
            let read = first.read.iter().chain(&second.read).filter(|(from, _)| *from == partition);
            assert_eq!(read.map(|(_, value)| value.clone()).collect::<Vec<_>>(), numbered(0..50));
        }
        first.commit();
        second.commit();

        drop(first);
        second.read.clear();
        wait_until("the survivor to own everything", || second.poll() == 4);
        write_to_each(&cluster, 4, &["after".into()]);
        assert_eq!(second.take(4), ["after"; 4]);
    }
}

#[test]
fn a_silent_member_is_dropped_when_its_session_ends() {
    let cluster = Cluster::single(&["group.min.session.timeout.ms=100"]);
    cluster.create_topic("t", 2, &[]);
    cluster.coordinator("g");
    let mut join = JoinGroupRequest {
        group_id: "g".into(),
        session_timeout_ms: 1500,
        rebalance_timeout_ms: FOREVER_MS,
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), ..Default::default() }],
        ..Default::default()
    };
    let mut silent = cluster.connect();
    join.member_id = wait_for("a member id", || {
        let response = silent.call(&join);
        (response.error_code == ErrorCode::MEMBER_ID_REQUIRED).then_some(response.member_id)
    });
    assert_eq!(silent.call(&join).error_code, ErrorCode::NONE);

    let mut member = Member::join(&cluster, &[]);
    wait_until("the live member to own everything", || member.poll() == 2);
    assert_eq!(silent.call(&join).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn groups_are_listed_and_described() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let mut member = Member::join(&cluster, &["client.id=billing-1"]);
    wait_until("an assignment", || member.poll() == 1);

    let listed = member.consumer.fetch_group_list(None, PATIENCE).unwrap();
    let [group] = listed.groups() else { panic!("{} groups", listed.groups().len()) };
    assert_eq!(
        [group.name(), group.state(), group.protocol_type(), group.protocol()],
        ["g", "Stable", "consumer", "range"]
    );
    let [described] = group.members() else { panic!("{} members", group.members().len()) };
    assert_eq!([described.client_id(), described.client_host()], ["billing-1", "/127.0.0.1"]);
    assert!(described.assignment().is_some());

    drop(member);
    let request =
        DescribeGroupsRequest { groups: vec!["g".into(), "absent".into()], ..Default::default() };
    wait_until("an empty group", || {
        cluster.connect().call(&request).groups[0].group_state == "Empty"
    });
    assert_eq!(
        cluster.connect().call(&request).groups[1].error_code,
        ErrorCode::GROUP_ID_NOT_FOUND
    );
}

#[test]
fn committed_offsets_and_their_metadata_survive_restarts() {
    let mut cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..10));
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset("t", 0, Offset::Offset(7)).unwrap();
    offsets.find_partition("t", 0).unwrap().set_metadata("bookmark");
    cluster.coordinator("g");
    assert_eq!(committed(&cluster, "g").0, Offset::Invalid);
    cluster.consumer("g", &[]).commit(&offsets, CommitMode::Sync).unwrap();

    for end in [Broker::kill, Broker::stop] {
        end(&mut cluster[0]);
        cluster[0].start();
        assert_eq!(committed(&cluster, "g"), (Offset::Offset(7), "bookmark".into()));
    }
    assert_eq!(committed(&cluster, "other").0, Offset::Invalid);
    assert_eq!(Member::join(&cluster, &[]).take(3), numbered(7..10));
}

#[test]
fn a_recreated_topic_does_not_inherit_offsets() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..3));
    let mut member = Member::join(&cluster, &[]);
    member.take(3);
    member.commit();
    drop(member);

    cluster.try_delete("t").unwrap();
    cluster.create_topic("t", 1, &[]);
    assert_eq!(committed(&cluster, "g").0, Offset::Invalid);
}

#[test]
fn clients_cannot_write_to_the_offsets_topic() {
    let cluster = Cluster::single(&[]);
    cluster.coordinator("g");
    assert!(cluster.connect().topic(OFFSETS_TOPIC).is_internal);
    let response = cluster.connect().produce(OFFSETS_TOPIC, 1, &batch(&["forged"]));
    assert_eq!(response.error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);
}

#[test]
fn a_group_outlives_its_coordinator_and_then_the_whole_cluster() {
    let mut cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 1, &[]);
    cluster.write("t", &numbered(0..10));
    let mut member = Member::join(&cluster, &[]);
    assert_eq!(member.take(10), numbered(0..10));
    member.commit();
    let offsets = cluster.connect().topic(OFFSETS_TOPIC).partitions;
    assert!(offsets.iter().all(|partition| partition.replica_nodes.len() == 3));

    let coordinator = cluster.coordinator("g");
    cluster[coordinator].kill();
    cluster.coordinator("g");
    assert_eq!(committed(&cluster, "g").0, Offset::Offset(10));
    cluster.write("t", &numbered(10..20));
    assert_eq!(member.take(10), numbered(10..20));
    member.commit();
    drop(member);

    cluster[coordinator].start();
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(committed(&cluster, "g").0, Offset::Offset(20));
    assert_eq!(cluster.read("t", 0), numbered(0..20));
}
