//! A coordinator with the log, clock and producer ids that a broker would give it.

use std::collections::{BTreeMap, VecDeque};
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use klamm_coordinator::transactions::{
    Markers, Record, Request, Response, TransactionConfig, TransactionCoordinator,
};
use klamm_coordinator::{
    Cluster, Effects, EncodedRecord, GroupTiming, Now, Running, StateMachine, TopicInfo,
};
use klamm_wire::{ErrorCode, Offset, ProducerId, TopicId};

pub const CONFIG: TransactionConfig = TransactionConfig {
    max_timeout: Duration::from_secs(900),
    id_expiration: Duration::from_secs(3600),
};
pub const START_MS: i64 = 1_800_000_000_000;

/// The transaction coordinator leaves all questions about the cluster to its caller.
struct Unasked;

impl Cluster for Unasked {
    fn version(&self) -> u64 {
        0
    }

    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_> {
        Box::new(iter::empty())
    }

    fn topic_named(&self, _: &str) -> Option<TopicInfo<'_>> {
        None
    }

    fn topic(&self, _: TopicId) -> Option<TopicInfo<'_>> {
        None
    }

    fn group_timing(&self, _: &str) -> GroupTiming {
        unreachable!()
    }
}

pub enum Event<C> {
    Appended(Record),
    Answered(C, Response),
    Markers(Markers),
}

/// `C` names a client.
pub struct World<C> {
    pub running: Running<TransactionCoordinator, C>,
    /// Batches, of which so many are committed.
    pub log: Vec<Vec<EncodedRecord>>,
    pub committed: usize,
    pub appends_fail: bool,
    /// Breaks the coordinator's contract.
    pub markers_skip_the_commit: bool,
    pub events: Vec<Event<C>>,
    pub clock: Duration,
    /// What waits for so many batches to be committed.
    uncommitted: VecDeque<(usize, Event<C>)>,
    last_id: Arc<AtomicI64>,
}

fn recover(log: &[Vec<EncodedRecord>], last_id: &Arc<AtomicI64>) -> TransactionCoordinator {
    let last_id = last_id.clone();
    let new_id = move || Some(ProducerId(last_id.fetch_add(1, Ordering::Relaxed) + 1));
    let mut machine = TransactionCoordinator::new(CONFIG, Box::new(new_id));
    for EncodedRecord { key, value } in log.iter().flatten() {
        machine.replay(TransactionCoordinator::decode(key, value.as_deref()).unwrap());
    }
    machine
}

impl<C> World<C> {
    pub fn new() -> Self {
        let last_id = Arc::default();
        Self {
            running: Running::new(recover(&[], &last_id), &Unasked, Now::default()),
            log: Vec::new(),
            committed: 0,
            appends_fail: false,
            markers_skip_the_commit: false,
            events: Vec::new(),
            clock: Duration::ZERO,
            uncommitted: VecDeque::new(),
            last_id,
        }
    }

    pub fn now(&self) -> Now {
        Now { monotonic: self.clock, unix_ms: START_MS + self.clock.as_millis() as i64 }
    }

    pub fn request(&mut self, client: C, id: &str, request: Request) {
        if let Err(code) = request.check(id, &CONFIG) {
            return self.events.push(Event::Answered(client, Response::Refused(code)));
        }
        let (token, now) = (self.running.admit(client), self.now());
        let effects = self.running.machine.handle(token, id, request, now);
        self.apply(effects);
    }

    pub fn marked(&mut self, markers: &Markers) {
        let now = self.now();
        let effects = self.running.machine.marked(markers, now);
        self.apply(effects);
    }

    pub fn wait(&mut self, time: Duration) {
        let end = self.clock + time;
        while let Some(deadline) = self.running.machine.next_deadline().filter(|&at| at <= end) {
            self.clock = self.clock.max(deadline);
            let now = self.now();
            let effects = self.running.machine.expire(&Unasked, now).expect("a due timer");
            self.apply(effects);
        }
        self.clock = end;
    }

    pub fn commit(&mut self, batches: usize) {
        self.committed = batches;
        while let Some((_, event)) = self.uncommitted.pop_front_if(|(until, _)| *until <= batches) {
            self.events.push(event);
        }
    }

    /// Stores an id's last record again, with a change.
    pub fn tamper(&mut self, change: impl FnOnce(&mut Record)) {
        let EncodedRecord { key, value } = self.log.iter().flatten().last().unwrap();
        let mut record = TransactionCoordinator::decode(key, value.as_deref()).unwrap();
        change(&mut record);
        self.apply(Effects { records: vec![record], ..Default::default() });
    }

    /// The next coordinator has so many batches, and finds them compacted.
    pub fn fail_over(&mut self, batches: usize) {
        let records = self.log.drain(..).take(batches).flatten();
        let last: BTreeMap<_, _> = records.map(|record| (record.key.clone(), record)).collect();
        self.log = vec![last.into_values().filter(|record| record.value.is_some()).collect()];
        self.committed = 1;
        let next = Running::new(recover(&self.log, &self.last_id), &Unasked, self.now());
        let waiting = std::mem::replace(&mut self.running, next).into_waiting();
        let answered = self.uncommitted.drain(..).filter_map(|(_, event)| match event {
            Event::Answered(client, _) => Some(client),
            _ => None,
        });
        let clients: Vec<_> = answered.chain(waiting).collect();
        self.refuse(clients, ErrorCode::NOT_COORDINATOR);
        self.apply(Effects::default());
    }

    /// What another broker would make of the whole log.
    pub fn replica(&self) -> TransactionCoordinator {
        recover(&self.log, &self.last_id)
    }

    fn apply(&mut self, effects: Effects<TransactionCoordinator>) {
        let now = self.now();
        let outcome = self.running.carry_out(effects, now, |records| {
            if self.appends_fail {
                return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
            }
            let encoded = records.iter().map(|it| TransactionCoordinator::encode(it).unwrap());
            self.log.push(encoded.collect());
            self.events.extend(records.iter().cloned().map(Event::Appended));
            Ok(Offset(self.log.len() as i64))
        });
        let held = match outcome {
            Ok(held) => held,
            Err(undone) => return self.refuse(undone.callers, undone.cause),
        };
        let until = held.until.0 as usize;
        for (client, response) in held.answers {
            self.uncommitted.push_back((until, Event::Answered(client, response)));
        }
        for markers in self.running.machine.take_markers().into_iter().map(Event::Markers) {
            if self.markers_skip_the_commit {
                self.events.push(markers);
            } else {
                self.uncommitted.push_back((until, markers));
            }
        }
        self.commit(self.committed);
    }

    fn refuse(&mut self, clients: Vec<C>, code: ErrorCode) {
        let refusal = |client| Event::Answered(client, Response::Refused(code));
        self.events.extend(clients.into_iter().map(refusal));
    }
}
