//! Brokers that form a cluster, and what they say about it.

use std::ops::{Index, IndexMut};

use klamm_wire::Offset;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::metadata::MetadataResponsePartition;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use rdkafka::admin::{NewTopic, TopicReplication};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Broker, Connection, pairs, wait_for, wait_until};

/// Indexed by broker id, from 0.
pub struct Cluster {
    pub brokers: Vec<Broker>,
    _store: Option<TempDir>,
}

impl Cluster {
    /// One broker with its embedded store.
    #[track_caller]
    pub fn single(settings: &[&str]) -> Self {
        Self::of(Broker::new(0, settings))
    }

    #[track_caller]
    pub fn of(mut broker: Broker) -> Self {
        broker.start();
        Self { brokers: vec![broker], _store: None }
    }

    /// Three brokers that share a directory store. Leaders move only when a test makes them.
    #[track_caller]
    pub fn of_three(settings: &[&str]) -> Self {
        let mut cluster = Self::of_three_unstarted(settings);
        cluster.start_all();
        cluster
    }

    pub fn of_three_unstarted(settings: &[&str]) -> Self {
        let store = tempfile::tempdir().unwrap();
        let location = format!("metadata.store=dir:{}", store.path().display());
        let shared = [
            location.as_str(),
            "default.replication.factor=3",
            "offsets.topic.replication.factor=3",
            "transaction.state.log.replication.factor=3",
            "min.insync.replicas=2",
            "auto.leader.rebalance.enable=false",
        ];
        let brokers = (0..3).map(|id| Broker::new(id, &[&shared, settings].concat())).collect();
        Self { brokers, _store: Some(store) }
    }

    #[track_caller]
    pub fn start_all(&mut self) {
        self.brokers.iter_mut().for_each(Broker::spawn);
        for broker in &mut self.brokers {
            broker.wait_ready();
        }
        wait_until("the brokers to see each other", || {
            self.answering().all(|broker| {
                broker.connect().call(&DescribeClusterRequest::default()).brokers.len()
                    == self.brokers.len()
            })
        });
    }

    /// SIGKILL for all at once, so that none sees another die.
    pub fn kill_all(&mut self) {
        self.brokers.iter().for_each(|broker| broker.signal(Signal::STOP));
        self.brokers.iter_mut().for_each(Broker::kill);
    }

    pub fn answering(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.iter().filter(|broker| broker.answers())
    }

    pub fn connect(&self) -> Connection {
        self.answering().next().expect("a running broker").connect()
    }

    /// Creates a topic with the default replication factor, and waits until all brokers know it.
    #[track_caller]
    pub fn create_topic(&self, name: &str, partitions: i32, configs: &[&str]) {
        self.create(NewTopic::new(name, partitions, TopicReplication::Fixed(-1)), configs);
    }

    /// The same for one partition on these brokers, led by the first.
    #[track_caller]
    pub fn create_topic_on(&self, name: &str, replicas: &[i32], configs: &[&str]) {
        self.create(NewTopic::new(name, 1, TopicReplication::Variable(&[replicas])), configs);
    }

    #[track_caller]
    fn create<'a>(&self, topic: NewTopic<'a>, configs: &[&'a str]) {
        let topic = pairs(configs).fold(topic, |topic, (key, value)| topic.set(key, value));
        self.try_create(&topic).unwrap();
        self.leader(topic.name, 0);
    }

    /// Waits until the brokers that answer all give the same reply.
    #[track_caller]
    fn agreed<T: PartialEq>(&self, what: &str, ask: impl Fn(&mut Connection) -> Option<T>) -> T {
        wait_for(what, || {
            let mut replies = self.answering().map(|broker| ask(&mut broker.connect()));
            let first = replies.next()??;
            replies.all(|reply| reply.as_ref() == Some(&first)).then_some(first)
        })
    }

    fn if_answering(&self, id: i32) -> Option<i32> {
        self.answering().map(|broker| broker.id).find(|found| *found == id)
    }

    /// Waits for a partition's state to be as wanted, on every broker.
    #[track_caller]
    pub fn partition_when(
        &self,
        what: &str,
        topic: &str,
        index: i32,
        wanted: impl Fn(&MetadataResponsePartition) -> bool,
    ) -> MetadataResponsePartition {
        self.agreed(&format!("{what} of {topic}-{index}"), |connection| {
            connection
                .topic(topic)
                .partitions
                .into_iter()
                .find(|found| found.partition_index == index)
                .filter(&wanted)
        })
    }

    /// Waits for a leader that answers.
    #[track_caller]
    pub fn leader(&self, topic: &str, index: i32) -> i32 {
        let led = |partition: &MetadataResponsePartition| {
            self.if_answering(partition.leader_id.0).is_some()
        };
        self.partition_when("a leader", topic, index, led).leader_id.0
    }

    #[track_caller]
    pub fn wait_isr(&self, topic: &str, index: i32, members: &[i32]) {
        self.partition_when(&format!("the ISR {members:?}"), topic, index, |partition| {
            partition.isr_nodes.len() == members.len()
                && partition.isr_nodes.iter().all(|id| members.contains(&id.0))
        });
    }

    /// Waits for a controller that answers.
    #[track_caller]
    pub fn controller(&self) -> i32 {
        self.agreed("a controller", |connection| {
            self.if_answering(connection.call(&DescribeClusterRequest::default()).controller_id.0)
        })
    }

    /// The controller, then the other two of three.
    #[track_caller]
    pub fn controller_and_others(&self) -> [i32; 3] {
        let controller = self.controller();
        [0, 1, 2].map(|step| (controller + step) % 3)
    }

    /// Waits for a coordinator that answers.
    #[track_caller]
    pub fn coordinator(&self, group: &str) -> i32 {
        let request =
            FindCoordinatorRequest { coordinator_keys: vec![group.into()], ..Default::default() };
        self.agreed("a coordinator", |connection| {
            self.if_answering(connection.call(&request).coordinators[0].node_id.0)
        })
    }

    /// Commits one offset for each partition, from 0 on.
    #[track_caller]
    pub fn commit(&self, group: &str, topic: &str, offsets: &[i64]) {
        let partitions = (0..).zip(offsets).map(|(partition_index, &offset)| {
            let committed_offset = Offset(offset);
            OffsetCommitRequestPartition { partition_index, committed_offset, ..Default::default() }
        });
        let (name, partitions) = (topic.into(), partitions.collect());
        let topics = vec![OffsetCommitRequestTopic { name, partitions, ..Default::default() }];
        let request = OffsetCommitRequest { group_id: group.into(), topics, ..Default::default() };
        wait_until("a commit to succeed", || {
            let response = self[self.coordinator(group)].connect().call_in(9, &request);
            response.topics[0].partitions.iter().all(|it| it.error_code.is_ok())
        });
    }

    /// Waits until these brokers hold the same bytes for a partition, and not none.
    #[track_caller]
    pub fn wait_identical_logs(&self, topic: &str, index: i32, replicas: &[i32]) {
        wait_until(&format!("identical logs of {topic}-{index}"), || {
            let logs: Vec<_> = replicas.iter().map(|&id| self[id].stored(topic, index)).collect();
            logs.iter().all(|log| !log.is_empty() && *log == logs[0])
        });
    }
}

impl Index<i32> for Cluster {
    type Output = Broker;

    fn index(&self, id: i32) -> &Broker {
        &self.brokers[id as usize]
    }
}

impl IndexMut<i32> for Cluster {
    fn index_mut(&mut self, id: i32) -> &mut Broker {
        &mut self.brokers[id as usize]
    }
}
