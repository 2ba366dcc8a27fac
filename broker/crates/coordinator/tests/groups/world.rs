//! A coordinator with the log, clock and topics that a broker would give it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use klamm_coordinator::groups::{
    Assignor, ConsumerConfig, GroupConfig, GroupCoordinator, Record, Response,
};
use klamm_coordinator::{
    Cluster, Effects, EncodedRecord, GroupTiming, Now, StateMachine, Token, TopicInfo,
};
use klamm_wire::batch::{BatchHeader, Marker};
use klamm_wire::{ProducerEpoch, TopicId};
use uuid::Uuid;

/// Kafka's defaults.
const TIMING: GroupTiming = GroupTiming {
    session_timeout: Duration::from_secs(45),
    heartbeat_interval: Duration::from_secs(5),
    assignment_interval: Duration::from_secs(1),
};

#[derive(Default)]
pub struct Catalog {
    topics: BTreeMap<String, (TopicId, usize)>,
    version: u64,
    /// How often a coordinator has asked about topics.
    pub lookups: Cell<usize>,
}

/// An id starts with its topic's name, so that transcripts can name deleted topics too.
pub fn name_of(id: TopicId) -> String {
    let name = id.0.as_u64_pair().0.to_be_bytes();
    str::from_utf8(&name).unwrap().trim_end().to_owned()
}

impl Catalog {
    /// Creates a topic, or grows it.
    pub fn create(&mut self, name: &str, partitions: usize) {
        self.version += 1;
        let name_bits = u64::from_be_bytes(format!("{name:8}").as_bytes().try_into().unwrap());
        let id = TopicId(Uuid::from_u64_pair(name_bits, self.version));
        let (_, count) = self.topics.entry(name.to_owned()).or_insert((id, 0));
        *count = partitions.max(*count);
    }

    pub fn delete(&mut self, name: &str) {
        self.version += 1;
        self.topics.remove(name);
    }
}

impl Cluster for Catalog {
    fn version(&self) -> u64 {
        self.version
    }

    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_> {
        self.lookups.set(self.lookups.get() + 1);
        let topics = self.topics.iter();
        Box::new(topics.map(|(name, &(id, partitions))| TopicInfo { id, name, partitions }))
    }

    fn topic_named(&self, name: &str) -> Option<TopicInfo<'_>> {
        self.topics().find(|topic| topic.name == name)
    }

    fn topic(&self, id: TopicId) -> Option<TopicInfo<'_>> {
        self.topics().find(|topic| topic.id == id)
    }

    fn group_timing(&self, _: &str) -> GroupTiming {
        TIMING
    }
}

/// A record, with the header of its batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub header: BatchHeader,
    pub key: Bytes,
    pub value: Option<Bytes>,
}

impl Logged {
    fn marker(&self) -> Option<Marker> {
        Marker::decode(&self.header, &self.key, self.value.as_deref()?)
    }
}

/// What compaction leaves of a log's first `cleaned` records, followed by the rest.
pub fn compact(log: &[Logged], cleaned: usize, keeps_tombstones: bool) -> Vec<Logged> {
    let producer = |at: usize| log[at].header.producer_id.known();
    let ending = |at: usize| {
        let mut later = (at..log.len()).filter(|&later| producer(later) == producer(at));
        later.find(|&later| log[later].header.is_control())
    };
    let first_open = (0..cleaned).find(|&at| producer(at).is_some() && ending(at).is_none());
    let cleaned = first_open.unwrap_or(cleaned);
    let counts = |&at: &usize| {
        let commits = || log[ending(at).unwrap()].marker().unwrap().commits;
        producer(at).is_none() || (!log[at].header.is_control() && commits())
    };
    let last: BTreeMap<_, _> = (0..cleaned).filter(counts).map(|at| (&log[at].key, at)).collect();
    let stays = |at: usize| {
        last.get(&log[at].key) == Some(&at) && (keeps_tombstones || log[at].value.is_some())
    };
    let ends_what_stays =
        |at| (0..at).any(|it| producer(it).is_some() && stays(it) && ending(it) == Some(at));
    let survives = |&at: &usize| {
        at >= cleaned || stays(at) || (log[at].header.is_control() && ends_what_stays(at))
    };
    (0..log.len()).filter(survives).map(|at| log[at].clone()).collect()
}

pub enum Event {
    TimerFired(Duration),
    Appended(Record),
    Answered(Token, Response),
    Failed(Token),
}

pub struct World {
    pub coordinator: GroupCoordinator,
    pub config: GroupConfig,
    pub topics: Catalog,
    pub log: Vec<Logged>,
    pub appends_fail: bool,
    pub events: Vec<Event>,
    clock: Duration,
    failovers: u64,
}

impl World {
    pub fn new() -> Self {
        let config = GroupConfig {
            initial_rebalance_delay: Duration::from_secs(3),
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_secs(1800),
            max_size: 3,
            max_offset_metadata_bytes: 8,
            offsets_retention: Duration::from_secs(3600),
            retention_check_interval: Duration::from_secs(600),
            consumer: ConsumerConfig {
                assignors: vec![Assignor::Uniform, Assignor::Range],
                max_size: 3,
                may_upgrade: true,
                may_downgrade: true,
            },
        };
        let mut topics = Catalog::default();
        topics.create("orders", 2);
        Self {
            coordinator: GroupCoordinator::new(config.clone(), 0),
            config,
            topics,
            log: Vec::new(),
            appends_fail: false,
            events: Vec::new(),
            clock: Duration::ZERO,
            failovers: 0,
        }
    }

    pub fn now(&self) -> Now {
        Now { monotonic: self.clock, unix_ms: 1_800_000_000_000 + self.clock.as_millis() as i64 }
    }

    /// Keeps the caller's half of the contract in [`Effects`]. Commits are instant.
    pub fn apply(&mut self, effects: Effects<GroupCoordinator>) {
        let Effects { preliminary, records, responses } = effects;
        if self.appends_fail && !(preliminary.is_empty() && records.is_empty()) {
            let dropped = self.coordinator.revert(&records, self.now());
            let tokens = responses.into_iter().map(|(token, _)| token).chain(dropped);
            return self.events.extend(tokens.map(Event::Failed));
        }
        for record in preliminary.into_iter().flatten().chain(records) {
            let EncodedRecord { key, value } = GroupCoordinator::encode(&record).unwrap();
            self.log.push(Logged { header: record.begin_batch(0).finish().header, key, value });
            self.events.push(Event::Appended(record.clone()));
            self.coordinator.replay(record);
        }
        self.events.extend(responses.into_iter().map(|(token, body)| Event::Answered(token, body)));
    }

    pub fn wait(&mut self, time: Duration) {
        let end = self.clock + time;
        while let Some(deadline) = self.coordinator.next_deadline().filter(|&at| at <= end) {
            self.clock = self.clock.max(deadline);
            let effects =
                self.coordinator.expire(&self.topics, self.now()).expect("the deadline has come");
            if effects.preliminary.len() + effects.records.len() + effects.responses.len() > 0 {
                self.events.push(Event::TimerFired(self.clock));
            }
            self.apply(effects);
        }
        self.clock = end;
    }

    pub fn forget_deleted_topics(&mut self) {
        while !self.appends_fail
            && let Some(effects) = self.coordinator.forget_deleted_topics(&self.topics)
        {
            self.apply(effects);
        }
    }

    /// What another broker would make of a log.
    pub fn recover(&self, log: &[Logged]) -> GroupCoordinator {
        let mut coordinator = GroupCoordinator::new(self.config.clone(), self.failovers + 1);
        for Logged { header, key, value } in log {
            coordinator.replay(Record::decode_in(header, key, value.as_deref()).unwrap());
        }
        coordinator.activate(&self.topics, self.now());
        coordinator
    }

    /// What compaction would leave in the end, if every open transaction were to commit.
    pub fn lasting_records(&self) -> Vec<Logged> {
        let producers: BTreeSet<_> =
            self.log.iter().filter_map(|it| it.header.producer_id.known()).collect();
        let markers = producers.into_iter().map(|producer| {
            let marker =
                Marker { producer, epoch: ProducerEpoch(0), commits: true, coordinator_epoch: 0 };
            let (key, value) = (marker.key().into(), Some(marker.value().into()));
            Logged { header: marker.to_batch(0).header, key, value }
        });
        let log: Vec<_> = self.log.iter().cloned().chain(markers).collect();
        compact(&log, log.len(), false)
    }

    /// The next coordinator finds the log compacted.
    pub fn fail_over(&mut self) {
        self.log = compact(&self.log, self.log.len(), false);
        self.coordinator = self.recover(&self.log);
        self.failovers += 1;
    }
}
