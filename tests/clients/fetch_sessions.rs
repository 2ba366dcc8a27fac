//! Incremental fetch sessions.

mod resting;

use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, ForgottenTopic};
use klamm_wire::{ErrorCode, Offset, TopicId};

use crate::harness::requests::{fetch, values};
use crate::harness::{Cluster, Connection, FOREVER_MS, Load, numbered, version, wait_until};

const SESSIONS: &str = "kafka_server_fetchsessioncache_numincrementalfetchsessions";

const WITH_TOPIC_IDS: i16 = 13;

pub struct Session {
    connection: Connection,
    version: i16,
    topic: TopicId,
    id: i32,
    epoch: i32,
}

/// Partitions of the topic "t", each with its offset.
pub fn naming(offsets: &[(i32, i64)]) -> FetchRequest {
    let mut request = fetch("t", 0);
    let template = request.topics[0].partitions.remove(0);
    request.topics[0].partitions.extend(offsets.iter().map(|&(partition, offset)| {
        FetchPartition { partition, fetch_offset: Offset(offset), ..template.clone() }
    }));
    request
}

impl Session {
    fn new(cluster: &Cluster) -> Self {
        Self { version: version::<FetchRequest>(), ..Self::by_id(cluster.connect()) }
    }

    /// Only the partitions of such a session rest.
    pub fn by_id(mut connection: Connection) -> Self {
        let topic = connection.topic("t").topic_id;
        Self { connection, version: WITH_TOPIC_IDS, topic, id: 0, epoch: 0 }
    }

    fn send(&mut self, mut request: FetchRequest) -> i32 {
        let (session_id, session_epoch) = (self.id, self.epoch);
        self.epoch += 1;
        request.topics.iter_mut().for_each(|it| it.topic_id = self.topic);
        request.forgotten_topics_data.iter_mut().for_each(|it| it.topic_id = self.topic);
        self.connection
            .send_in(self.version, &FetchRequest { session_id, session_epoch, ..request })
    }

    /// Each partition in the response, with its error or its values.
    fn receive(&mut self, sent: i32) -> Result<Vec<String>, ErrorCode> {
        let response = self.connection.receive_in::<FetchRequest>(self.version, sent);
        if !response.error_code.is_ok() {
            return Err(response.error_code);
        }
        self.id = response.session_id;
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        let shown = partitions.map(|data| match data.error_code {
            ErrorCode::NONE => format!("{}:{}", data.partition_index, values(data).concat()),
            code => format!("{}!{}", data.partition_index, code.0),
        });
        Ok(shown.collect())
    }

    pub fn call(&mut self, request: FetchRequest) -> Result<Vec<String>, ErrorCode> {
        let sent = self.send(request);
        self.receive(sent)
    }
}

#[test]
fn a_session_hears_only_of_what_has_changed() {
    hears_only_of_changes(Session::new);
    hears_only_of_changes(|cluster| Session::by_id(cluster.connect()));
}

fn hears_only_of_changes(open: fn(&Cluster) -> Session) {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 3, &[]);
    let (producer, mut session) = (cluster.producer(&[]), open(&cluster));
    assert_eq!(session.call(naming(&[(0, 0), (1, 0)])).unwrap(), ["0:", "1:"]);
    assert_eq!(session.call(naming(&[])), Ok(vec![]));

    let poll = session.send(FetchRequest { min_bytes: 1, max_wait_ms: FOREVER_MS, ..naming(&[]) });
    producer.write("t", 1, &["a".into()]);
    assert_eq!(session.receive(poll).unwrap(), ["1:a"]);
    assert_eq!(session.call(naming(&[])).unwrap(), ["1:a"], "its offset has not moved");
    assert_eq!(session.call(naming(&[(1, 1), (2, 0)])).unwrap(), ["2:"]);

    assert_eq!(session.call(naming(&[(0, 9)])).unwrap(), ["0!1"]);
    assert_eq!(session.call(naming(&[])).unwrap(), ["0!1"]);
    assert_eq!(session.call(naming(&[(0, 0)])).unwrap(), ["0:"], "the error's end is news");

    let forgetting = |partitions| FetchRequest {
        forgotten_topics_data: vec![ForgottenTopic {
            topic: "t".into(),
            partitions,
            ..Default::default()
        }],
        ..naming(&[])
    };
    producer.write("t", 2, &["b".into()]);
    assert_eq!(session.call(forgetting(vec![2])), Ok(vec![]));
    assert_eq!(session.call(forgetting(vec![0, 1])), Ok(vec![]));
    assert_eq!((session.id, cluster[0].metric(SESSIONS, "")), (0, 0.0));
}

#[test]
fn partitions_take_turns_when_responses_are_full() {
    take_turns(Session::new);
    take_turns(|cluster| Session::by_id(cluster.connect()));
}

fn take_turns(open: fn(&Cluster) -> Session) {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 3, &[]);
    let (producer, mut session) = (cluster.producer(&[]), open(&cluster));
    (0..3).for_each(|index| producer.write("t", index, &["x".into()]));
    let tiny = |offsets| FetchRequest { max_bytes: 1, ..naming(offsets) };
    assert_eq!(session.call(tiny(&[(0, 0), (1, 0), (2, 0)])).unwrap(), ["0:x", "1:", "2:"]);
    for turn in ["1:x", "2:x", "0:x"] {
        assert_eq!(session.call(tiny(&[])).unwrap(), [turn]);
    }
}

#[test]
fn wrong_ids_and_epochs_are_refused_and_a_full_cache_grants_no_session() {
    let cluster = Cluster::single(&["max.incremental.fetch.session.cache.slots=1"]);
    cluster.create_topic("t", 1, &[]);
    let [mut first, mut second] = [(); 2].map(|()| Session::new(&cluster));
    for session in [&mut first, &mut second] {
        assert_eq!(session.call(naming(&[(0, 0)])).unwrap(), ["0:"]);
    }
    assert!(first.id != 0 && second.id == 0);
    assert_eq!(second.call(naming(&[])), Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND));

    first.epoch = 2;
    assert_eq!(first.call(naming(&[])), Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH));
    first.epoch = 1;
    assert_eq!(first.call(naming(&[])), Ok(vec![]));
    first.epoch = -1;
    assert_eq!(first.call(naming(&[(0, 0)])).unwrap(), ["0:"]);
    assert_eq!(cluster[0].metric(SESSIONS, ""), 0.0);
}

#[test]
fn a_follower_keeps_one_session_as_its_partitions_change() {
    let cluster = Cluster::of_three(&["offsets.topic.num.partitions=1"]);
    for topic in ["a", "b", "c", "d"] {
        cluster.create_topic_on(topic, &[0, 1, 2], &[]);
        cluster.write(topic, &numbered(0..3));
    }
    wait_until("a session for each follower", || cluster[0].metric(SESSIONS, "") == 2.0);
}

#[test]
fn replication_goes_on_without_sessions() {
    let cluster = Cluster::of_three(&["max.incremental.fetch.session.cache.slots=0"]);
    cluster.create_topic("t", 3, &[]);
    let load = Load::start(&cluster, "t", 3);
    load.wait_progress();
    load.verify(&cluster);
}
