//! The transactional ids of one `__transaction_state` partition.
//!
//! A transaction ends in three steps: its outcome is stored, its partitions get their markers, and
//! it is stored as complete. Only the first needs the producer. Whoever finds an outcome in the log
//! takes the other two, so a crash at any point only repeats markers.

mod connections;
mod describe;
mod footprint;
mod markers;
mod records;
mod rules;
mod types;

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use klamm_wire::{ErrorCode, ProducerId};
use tracing::info;

pub use self::describe::Filter;
pub use self::markers::{Destination, Markers};
pub use self::records::{Record, Transaction};
use self::rules::{Decision, Rules};
pub use self::types::{
    Outcome, Partitions, Producer, Protocol, Request, Response, State, TransactionConfig,
    TransactionalId,
};
pub use crate::groups::partition_for;
use crate::timers::Timers;
use crate::{Cluster, Effects, EncodedRecord, Now, RecordError, StateMachine, Token};

/// How long into a transaction's ending requests wait for its markers, which spares their clients
/// a refusal and a pause. Later ones are refused, since each holds up a connection.
const PATIENCE: Duration = Duration::from_millis(250);
const MAX_HELD_PER_ID: usize = 64;
/// The pause before a timer's step is tried again, if it could not be stored.
const RETRY_DELAY: Duration = Duration::from_millis(500);

const BUSY: Response = Response::Refused(ErrorCode::CONCURRENT_TRANSACTIONS);

/// Gives an id that no producer has had, if it can.
pub type ProducerIds = Box<dyn FnMut() -> Option<ProducerId> + Send>;

/// What is not stored of a transaction in the state `Prepare`.
struct Ending {
    serial: u64,
    unmarked: Partitions,
    is_overdue: bool,
}

pub struct TransactionCoordinator {
    config: TransactionConfig,
    new_id: ProducerIds,
    stored: BTreeMap<TransactionalId, Transaction>,
    endings: BTreeMap<TransactionalId, Ending>,
    /// The requests that wait for an ending, in the order of their arrival.
    held: BTreeMap<TransactionalId, Vec<(Token, Request)>>,
    /// When the newest connection on which each id's producer has added partitions was accepted.
    newest_connections: BTreeMap<TransactionalId, (Producer, Duration)>,
    unsent: Vec<Markers>,
    /// One for each id. Its state says what for: a timeout, the end of patience, or expiry.
    timers: Timers<TransactionalId>,
    /// The time of the latest step, or `None` during recovery.
    now: Option<Now>,
    endings_begun: u64,
    /// Indexed by [`State`].
    counts: [usize; State::ALL.len()],
    memory_bytes: usize,
}

impl TransactionCoordinator {
    pub fn new(config: TransactionConfig, new_id: ProducerIds) -> Self {
        Self {
            config,
            new_id,
            stored: BTreeMap::new(),
            endings: BTreeMap::new(),
            held: BTreeMap::new(),
            newest_connections: BTreeMap::new(),
            unsent: Vec::new(),
            timers: Timers::default(),
            now: None,
            endings_begun: 0,
            counts: Default::default(),
            memory_bytes: 0,
        }
    }

    pub fn count(&self, state: State) -> usize {
        self.counts[state.number()]
    }

    /// The request has passed [`Request::check`].
    pub fn handle(&mut self, token: Token, id: &str, request: Request, now: Now) -> Effects<Self> {
        self.serve(&id.into(), None, vec![(token, request)], now)
    }

    /// The markers of the transactions decided since the last call. The caller sends them once
    /// everything appended so far is committed, and until each is [`Self::marked`].
    pub fn take_markers(&mut self) -> Vec<Markers> {
        mem::take(&mut self.unsent)
    }

    /// Takes note of markers that their partitions have committed.
    pub fn marked(&mut self, markers: &Markers, now: Now) -> Effects<Self> {
        let id = &markers.transactional_id;
        let ending = self.endings.get_mut(id).filter(|ending| ending.serial == markers.serial);
        let Some(ending) = ending else { return Effects::default() };
        ending.unmarked = ending.unmarked.without(&markers.partitions);
        if ending.unmarked.is_empty() {
            self.complete(id, markers.outcome, now)
        } else {
            Effects::default()
        }
    }

    /// The held requests go into the same batch, so that the next transaction waits for one commit.
    fn complete(&mut self, id: &TransactionalId, outcome: Outcome, now: Now) -> Effects<Self> {
        self.timers.set(id.clone(), now.after(RETRY_DELAY));
        let rules = Rules { now_ms: now.unix_ms, new_id: &mut self.new_id };
        let completed = rules.complete(&self.stored[id], outcome);
        let held = self.held.remove(id).unwrap_or_default();
        self.serve(id, Some(completed), held, now)
    }

    /// Stores `first`, and then decides on each request by what those before it have left.
    fn serve(
        &mut self,
        id: &TransactionalId,
        first: Option<Transaction>,
        requests: Vec<(Token, Request)>,
        now: Now,
    ) -> Effects<Self> {
        self.now = Some(now);
        let mut rules = Rules { now_ms: now.unix_ms, new_id: &mut self.new_id };
        let (mut effects, mut changes) = (Effects::default(), Vec::from_iter(first));
        for (token, request) in requests {
            let response = loop {
                match rules.decide(changes.last().or(self.stored.get(id)), &request) {
                    Decision::Answer(response) => break Some(response),
                    Decision::Store(change) => {
                        let granted = Response::Granted(change.granted());
                        changes.pop_if(|last| last.state == change.state);
                        changes.push(change);
                        break Some(granted);
                    }
                    Decision::AfterStoring(change) => changes.push(change),
                    Decision::Hold => break None,
                }
            };
            let is_full = self.held.get(id).is_some_and(|held| held.len() >= MAX_HELD_PER_ID);
            let is_overdue = self.endings.get(id).is_some_and(|ending| ending.is_overdue);
            match response {
                Some(response) => effects.respond(token, response),
                None if is_full || is_overdue => effects.respond(token, BUSY),
                None => self.held.entry(id.clone()).or_default().push((token, request)),
            }
        }
        let record = |change| Record(id.clone(), Some(change));
        effects.records = changes.into_iter().map(record).collect();
        effects
    }

    /// Sets the timer for the state that an id has just entered, and queues its markers.
    fn enter(&mut self, id: &TransactionalId, now: Now) {
        let transaction = &self.stored[id];
        // No clock's error stretches a span beyond its whole length from now.
        let rest_of = |span: Duration, since_ms: i64| {
            let passed_ms = now.unix_ms.saturating_sub(since_ms).try_into().unwrap_or(0);
            span.saturating_sub(Duration::from_millis(passed_ms))
        };
        let delay = match transaction.state {
            State::Empty | State::Complete(_) => {
                rest_of(self.config.id_expiration, transaction.updated_ms)
            }
            State::Ongoing => {
                let timeout_ms = transaction.timeout_ms.try_into().unwrap_or(0);
                rest_of(Duration::from_millis(timeout_ms), transaction.started_ms)
            }
            State::Prepare(outcome) => {
                // Told here, once the abort is stored, since it may take many attempts.
                let Transaction { started_ms, updated_ms, timeout_ms, .. } = *transaction;
                if outcome == Outcome::Abort
                    && updated_ms.saturating_sub(started_ms) >= timeout_ms.into()
                {
                    let transactional_id = &**id;
                    info!(transactional_id, timeout_ms, "aborting a transaction that timed out");
                }
                self.endings_begun += 1;
                let (serial, partitions) = (self.endings_begun, transaction.partitions.clone());
                let ending = Ending { serial, unmarked: partitions.clone(), is_overdue: false };
                self.endings.insert(id.clone(), ending);
                let Transaction { producer, protocol, .. } = *transaction;
                let transactional_id = id.clone();
                let markers =
                    Markers { transactional_id, producer, outcome, partitions, protocol, serial };
                self.unsent.push(markers);
                PATIENCE
            }
        };
        self.timers.set(id.clone(), now.after(delay));
    }

    fn time_out(&mut self, id: &TransactionalId, now: Now) -> Effects<Self> {
        let mut rules = Rules { now_ms: now.unix_ms, new_id: &mut self.new_id };
        let fenced = rules.fence(&self.stored[id]).ok();
        self.serve(id, fenced, Vec::new(), now)
    }

    fn stop_holding(&mut self, id: &TransactionalId) -> Effects<Self> {
        self.timers.cancel(id);
        self.endings.entry(id.clone()).and_modify(|ending| ending.is_overdue = true);
        let held = self.held.remove(id).into_iter().flatten();
        Effects { responses: held.map(|(token, _)| (token, BUSY)).collect(), ..Default::default() }
    }
}

impl StateMachine for TransactionCoordinator {
    type Record = Record;
    type Response = Response;

    fn encode(record: &Record) -> Result<EncodedRecord, RecordError> {
        record.encode()
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Record, RecordError> {
        Record::decode(key, value)
    }

    /// A transaction that only just fitted, or fitted an earlier limit, must still be able to end.
    fn ignores_size_limit(Record(_, transaction): &Record) -> bool {
        let has_ended =
            |it: &Transaction| matches!(it.state, State::Prepare(_) | State::Complete(_));
        transaction.as_ref().is_some_and(has_ended)
    }

    fn replay(&mut self, Record(id, transaction): Record) {
        self.endings.remove(&id);
        let old = self.stored.remove_entry(&id);
        let old_state = old.as_ref().map(|(_, old)| old.state);
        // Keeping the old text lets the maps share one copy of it.
        let id = old.map_or(id, |(id, old)| {
            self.counts[old.state.number()] -= 1;
            self.memory_bytes -= footprint::of(&id, &old);
            id
        });
        let Some(transaction) = transaction else {
            self.newest_connections.remove(&id);
            return self.timers.cancel(&id);
        };
        self.counts[transaction.state.number()] += 1;
        self.memory_bytes += footprint::of(&id, &transaction);
        let goes_on = transaction.state == State::Ongoing && old_state == Some(State::Ongoing);
        self.stored.insert(id.clone(), transaction);
        if let Some(now) = self.now.filter(|_| !goes_on) {
            self.enter(&id, now);
        }
    }

    fn activate(&mut self, _: &dyn Cluster, now: Now) {
        self.now = Some(now);
        for id in self.stored.keys().cloned().collect::<Vec<_>>() {
            // An open transaction was begun elsewhere, and maybe after any connection here.
            if let Transaction { state: State::Ongoing, producer, .. } = self.stored[&id] {
                self.newest_connections.insert(id.clone(), (producer, now.monotonic));
            }
            self.enter(&id, now);
        }
    }

    fn revert(&mut self, records: &[Record], _: Now) -> Vec<Token> {
        let held = records.iter().filter_map(|Record(id, _)| self.held.remove(id));
        held.flatten().map(|(token, _)| token).collect()
    }

    fn next_deadline(&self) -> Option<Duration> {
        self.timers.next_deadline()
    }

    fn expire(&mut self, _: &dyn Cluster, now: Now) -> Option<Effects<Self>> {
        let id = &self.timers.due(now.monotonic)?.clone();
        // A step that is stored sets the timer anew.
        self.timers.set(id.clone(), now.after(RETRY_DELAY));
        Some(match self.stored[id].state {
            State::Empty | State::Complete(_) => {
                Effects { records: vec![Record(id.clone(), None)], ..Default::default() }
            }
            State::Ongoing => self.time_out(id, now),
            State::Prepare(outcome) if self.endings[id].unmarked.is_empty() => {
                self.complete(id, outcome, now)
            }
            State::Prepare(_) => self.stop_holding(id),
        })
    }
}
