//! One instance of a transactional producer, with one request under way at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use klamm_coordinator::transactions::{Outcome, Partitions, Producer, Protocol, Request};
use klamm_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::batch::BatchBuilder;
use klamm_wire::{BrokerId, ErrorCode};

use super::TOPICS;
use crate::broker::home_of;
use crate::checks::{Fate, MAX_PARTS, Part};
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Content, Message, TransactionalWrite};

const RETRIABLE: [ErrorCode; 6] = [
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::CONCURRENT_TRANSACTIONS,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::NOT_ENOUGH_REPLICAS,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::KAFKA_STORAGE_ERROR,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Init,
    Add(&'static str),
    Write(&'static str, Part),
    End(Outcome, usize),
}

/// The sending of one step, however often it is repeated.
#[derive(Clone, Copy)]
struct Attempts {
    count: u32,
    began_fenced: bool,
}

pub struct Transactor {
    pub id: String,
    pub is_dead: bool,
    instance: usize,
    protocol: Protocol,
    timeout_ms: i32,
    /// For each request.
    patience: Duration,
    producer: Option<Producer>,
    sequences: BTreeMap<&'static str, i32>,
    steps: VecDeque<Step>,
    attempts: Option<Attempts>,
    call: Call,
    wake_at: Duration,
    coordinator: Option<BrokerId>,
    /// A write that it gave up on may still arrive. The original protocol would take it for the
    /// next transaction's, so that one must have a new epoch.
    has_strays: bool,
}

impl Transactor {
    pub fn new(id: String, instance: usize, env: &mut Env) -> Self {
        Self {
            id,
            is_dead: false,
            instance,
            protocol: if env.rng.bool() { Protocol::V2 } else { Protocol::Original },
            timeout_ms: env.rng.i32(500..4000),
            patience: env.millis(200..1500),
            producer: None,
            sequences: BTreeMap::new(),
            steps: [Step::Init].into(),
            attempts: None,
            call: Call::default(),
            wake_at: env.now,
            coordinator: None,
            has_strays: false,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn work(&mut self, image: &Image, may_begin: bool, env: &mut Env) {
        if self.call.take_timeout(env.now) {
            self.has_strays |= matches!(self.steps.front(), Some(Step::Write(..)));
            self.retry_or_abort(env);
        }
        if self.is_dead || !self.call.is_idle() || env.now < self.wake_at {
            return;
        }
        if self.is_idle() && may_begin {
            self.plan(image, env);
        }
        let Some(&step) = self.steps.front() else { return };
        let Some(broker) = self.route(step, image, env) else { return };
        let ledger = &mut env.checks.ledger;
        let began_fenced =
            self.producer.is_some_and(|it| ledger.is_fenced(&self.id, it, self.instance));
        self.attempts.get_or_insert(Attempts { count: 0, began_fenced }).count += 1;
        if let Step::End(Outcome::Commit, transaction) = step {
            ledger.learn(transaction, Fate::InDoubt);
        }
        let loses_connection = matches!(step, Step::Write(..)) && env.one_in(4);
        let patience = if loses_connection { Duration::ZERO } else { self.patience };
        let message = self.phrase(step, env.now + patience);
        self.call = env.call(Address::Clients, Address::Broker(broker), message, patience);
    }

    /// If the call was its own, returns whether that has committed a transaction.
    pub fn answered(
        &mut self,
        call: CallId,
        answer: Result<Option<Producer>, ErrorCode>,
        env: &mut Env,
    ) -> Option<bool> {
        self.call.take_answer(call).then_some(())?;
        let (&step, attempts) = self.steps.front().zip(self.attempts)?;
        match answer {
            Ok(granted) => self.succeed(step, attempts, granted, env),
            Err(code) if RETRIABLE.contains(&code) => self.retry_or_abort(env),
            Err(_) => self.fail(step, attempts, env),
        }
        Some(answer.is_ok() && matches!(step, Step::End(Outcome::Commit, _)))
    }

    fn plan(&mut self, image: &Image, env: &mut Env) {
        if self.has_strays && self.protocol == Protocol::Original {
            return self.steps.push_back(Step::Init);
        }
        let existing = TOPICS.iter().map(|&(name, _)| name);
        let existing = existing.filter(|name| image.topic_named(name).is_some());
        let mut topics: Vec<_> = existing.flat_map(|name| [name; 2]).collect();
        topics.push(OFFSETS_TOPIC);
        env.rng.shuffle(&mut topics);
        topics.truncate(env.rng.usize(1..=MAX_PARTS));
        let transaction = env.checks.ledger.begin(topics.len());
        for (index, topic) in topics.into_iter().enumerate() {
            if self.protocol == Protocol::Original && !self.steps.contains(&Step::Add(topic)) {
                self.steps.push_back(Step::Add(topic));
            }
            self.steps.push_back(Step::Write(topic, Part { transaction, index }));
        }
        let outcome = if env.one_in(4) { Outcome::Abort } else { Outcome::Commit };
        self.steps.push_back(Step::End(outcome, transaction));
    }

    fn route(&mut self, step: Step, image: &Image, env: &mut Env) -> Option<BrokerId> {
        if let Step::Write(topic, _) = step {
            return image.topic_named(topic)?.partitions[0].leader;
        }
        // It asks anew after losing a connection, and FindCoordinator tells no epoch.
        if self.coordinator.is_none() || env.one_in(3) {
            let home = home_of(&self.id, TRANSACTIONS_TOPIC, image)?;
            self.coordinator = image.partition(home)?.leader;
        }
        self.coordinator
    }

    fn phrase(&self, step: Step, given_up_at: Duration) -> Message {
        let (id, producer) = (self.id.clone(), self.producer.unwrap_or_default());
        let protocol = self.protocol;
        let request = match step {
            Step::Init => Request::Init { timeout_ms: self.timeout_ms, producer: self.producer },
            Step::Add(topic) => {
                Request::Add { producer, partitions: Partitions::from_iter([(topic, 0)]), protocol }
            }
            Step::End(outcome, _) => Request::End { producer, outcome, protocol },
            Step::Write(topic, part) => {
                let content = self.content(topic, part, producer);
                let write = TransactionalWrite { id, producer, protocol, topic, content };
                return Message::WriteInTransaction(write);
            }
        };
        Message::Coordinate { id, request, given_up_at }
    }

    fn content(&self, topic: &str, part: Part, Producer { id, epoch }: Producer) -> Content {
        if topic == OFFSETS_TOPIC {
            return Content::Offset(part);
        }
        let sequence = self.sequences.get(topic).copied().unwrap_or(0);
        let mut batch = BatchBuilder::new(part.stamp()).producer(id, epoch, sequence);
        batch.push(None, None);
        Content::Records(batch.transactional().finish())
    }

    fn succeed(
        &mut self,
        step: Step,
        attempts: Attempts,
        granted: Option<Producer>,
        env: &mut Env,
    ) {
        // A deposed coordinator may grant these from memory, and they commit nothing.
        let is_harmless = matches!(step, Step::Add(_) | Step::End(Outcome::Abort, _));
        assert!(
            !attempts.began_fenced || is_harmless,
            "fenced producer: {step:?} of {} was granted after a successor had taken over",
            self.id
        );
        match step {
            Step::Init => {
                if let (None, Some(granted)) = (self.producer, granted) {
                    env.checks.ledger.taken_over(&self.id, granted, self.instance);
                }
                self.has_strays = false;
            }
            Step::Add(_) => {}
            Step::Write(topic, _) => *self.sequences.entry(topic).or_default() += 1,
            Step::End(Outcome::Abort, _) => env.tally.add("transactions aborted", 1),
            Step::End(Outcome::Commit, transaction) => {
                env.checks.ledger.learn(transaction, Fate::Committed);
                let what = match self.protocol {
                    Protocol::Original => "transactions committed: original",
                    Protocol::V2 => "transactions committed: v2",
                };
                env.tally.add(what, 1);
            }
        }
        if granted.is_some() && granted != self.producer {
            (self.producer, self.sequences) = (granted, BTreeMap::new());
        }
        self.steps.pop_front();
        self.attempts = None;
        // Mostly at once, which races with the markers, and sometimes past the timeout.
        self.wake_at = match env.rng.u32(..60) {
            0 => env.now + env.millis(0..4000),
            1..20 => env.now + env.millis(1..300),
            _ => env.now,
        };
    }

    fn retry_or_abort(&mut self, env: &mut Env) {
        (self.coordinator, self.wake_at) = (None, env.now + env.millis(1..100));
        if let Some(&Step::Write(_, Part { transaction, .. })) = self.steps.front()
            && env.one_in(3)
        {
            self.steps = [Step::End(Outcome::Abort, transaction)].into();
            (self.attempts, self.has_strays) = (None, true);
        }
    }

    /// It asks for a new epoch (KIP-360), and gives up if that is refused.
    fn fail(&mut self, step: Step, attempts: Attempts, env: &mut Env) {
        if let (Step::End(Outcome::Commit, transaction), 1) = (step, attempts.count) {
            env.checks.ledger.learn(transaction, Fate::CommitRefused);
            env.tally.add("commits refused", 1);
        }
        env.tally.add("fenced requests refused", attempts.began_fenced.into());
        (self.steps, self.attempts) = ([Step::Init].into(), None);
        self.is_dead = step == Step::Init;
    }
}
