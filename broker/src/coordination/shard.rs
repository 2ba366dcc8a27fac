//! One partition's state machine during one leader epoch, behind a lock of its own.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use klamm_coordinator::{Cluster, Effects, Held, Now, Running, Token, Undone, build_batch};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset};
use parking_lot::Mutex;
use tracing::{debug, warn};

use super::append::AppendError;
use super::{Catalog, Coordinator, Errand};
use crate::broker::Broker;
use crate::clock;
use crate::memory::Charge;
use crate::purgatory::{Timer, Wakeups};
use crate::replication::{
    Acks, Hosted, Partition, Pending, TopicKey, Uncommitted, Write, await_commit,
};

/// How many timers fire under one hold of the lock, before requests get their turn.
const TIMERS_PER_TURN: usize = 256;
/// The pause after a wait for a commit that has failed, before an errand waits again.
const ERRAND_PAUSE: Duration = Duration::from_millis(50);

/// What a state machine is given along with a request.
pub struct Turn<'a> {
    pub token: Token,
    pub now: Now,
    pub cluster: &'a dyn Cluster,
}

type Done<R> = Box<dyn FnOnce(Result<R, ErrorCode>, &mut Wakeups) + Send>;

pub struct Shard<M: Coordinator> {
    pub broker: Arc<Broker>,
    pub partition: Arc<Partition>,
    pub epoch: LeaderEpoch,
    /// An offset that the high watermark is known to have reached.
    committed: AtomicI64,
    state: Mutex<State<M>>,
}

enum State<M: Coordinator> {
    Loading,
    Active(Active<M>),
    Unloaded,
}

struct Active<M: Coordinator> {
    running: Running<M, Done<M::Response>>,
    /// Set no later than the machine's next deadline.
    alarm: Option<(Duration, Timer)>,
    memory: Charge,
}

impl<M: Coordinator> State<M> {
    fn active(&mut self) -> Result<&mut Active<M>, ErrorCode> {
        match self {
            Self::Loading => Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
            Self::Active(active) => Ok(active),
            Self::Unloaded => Err(ErrorCode::NOT_COORDINATOR),
        }
    }
}

fn now() -> Now {
    Now { monotonic: clock::uptime(), unix_ms: clock::wall_ms() }
}

impl<M: Coordinator> Shard<M> {
    pub fn new(broker: Arc<Broker>, partition: Arc<Partition>, epoch: LeaderEpoch) -> Arc<Self> {
        let (committed, state) = (AtomicI64::new(0), Mutex::new(State::Loading));
        Arc::new(Self { broker, partition, epoch, committed, state })
    }

    pub fn is_on(&self, partition: &Arc<Partition>, epoch: LeaderEpoch) -> bool {
        Arc::ptr_eq(&self.partition, partition) && self.epoch == epoch
    }

    pub fn is_loading(&self) -> bool {
        matches!(*self.state.lock(), State::Loading)
    }

    pub fn is_active(&self) -> bool {
        matches!(*self.state.lock(), State::Active(_))
    }

    /// Starts serving with a machine that has replayed the whole log, all of it committed.
    pub fn activate(self: &Arc<Self>, machine: M, wakeups: &mut Wakeups) {
        let running = Running::new(machine, &Catalog::new(&self.broker.hosted()), now());
        let memory = M::budget(&self.broker.memory).charge(running.machine.memory_bytes());
        if let state @ State::Loading = &mut *self.state.lock() {
            *state = State::Active(Active { running, alarm: None, memory });
        }
        self.advance(|_, _| Effects::default(), wakeups);
        self.follow_metadata(wakeups);
    }

    /// Responses that wait for a commit need no failing here: the partition has done that.
    pub fn unload(&self, wakeups: &mut Wakeups) {
        let state = mem::replace(&mut *self.state.lock(), State::Unloaded);
        let State::Active(Active { running, alarm, .. }) = state else { return };
        debug!(partition = %self.partition.name, epoch = %self.epoch, "stopped coordinating");
        if let Some((_, timer)) = alarm {
            self.broker.purgatory.cancel(timer);
        }
        fail(running.into_waiting(), ErrorCode::NOT_COORDINATOR, wakeups);
    }

    pub fn read<T>(&self, look: impl FnOnce(&M) -> T) -> Result<T, ErrorCode> {
        self.state.lock().active().map(|active| look(&active.running.machine))
    }

    pub fn write(
        self: &Arc<Self>,
        step: impl FnOnce(&mut M, Turn) -> Effects<M>,
        done: Done<M::Response>,
        wakeups: &mut Wakeups,
    ) {
        let mut state = self.state.lock();
        let active = match state.active() {
            Ok(active) => active,
            Err(code) => return fail(vec![done], code, wakeups),
        };
        let token = active.running.admit(done);
        let hosted = self.broker.hosted();
        let effects = step(
            &mut active.running.machine,
            Turn { token, now: now(), cluster: &Catalog::new(&hosted) },
        );
        self.carry_out(active, effects, &hosted, wakeups);
        self.set_alarm(active);
    }

    /// Takes a step that no request has asked for.
    pub fn advance(
        self: &Arc<Self>,
        step: impl FnOnce(&mut M, Now) -> Effects<M>,
        wakeups: &mut Wakeups,
    ) {
        let mut state = self.state.lock();
        let Ok(active) = state.active() else { return };
        let effects = step(&mut active.running.machine, now());
        self.carry_out(active, effects, &self.broker.hosted(), wakeups);
        self.set_alarm(active);
    }

    /// What cannot be appended now is tried again at the next change of the metadata.
    pub fn follow_metadata(self: &Arc<Self>, wakeups: &mut Wakeups) {
        let mut state = self.state.lock();
        let Ok(active) = state.active() else { return };
        // Taken under the lock, so that no earlier step has seen newer metadata.
        let hosted = self.broker.hosted();
        while let Some(effects) = active.running.machine.follow_metadata(&Catalog::new(&hosted))
            && self.carry_out(active, effects, &hosted, wakeups)
        {}
        self.set_alarm(active);
    }

    fn expire(self: &Arc<Self>, set_for: Duration, wakeups: &mut Wakeups) {
        let mut state = self.state.lock();
        let Ok(active) = state.active() else { return };
        // An alarm can ring after it was replaced, and must then leave its successor be.
        active.alarm.take_if(|(deadline, _)| *deadline == set_for);
        let (hosted, now) = (self.broker.hosted(), now());
        for _ in 0..TIMERS_PER_TURN {
            let Some(effects) = active.running.machine.expire(&Catalog::new(&hosted), now) else {
                break;
            };
            self.carry_out(active, effects, &hosted, wakeups);
        }
        self.set_alarm(active);
    }

    /// An alarm that is too early stays: that is cheaper than moving it with every heartbeat.
    fn set_alarm(self: &Arc<Self>, active: &mut Active<M>) {
        let Some(deadline) = active.running.machine.next_deadline() else { return };
        if active.alarm.is_some_and(|(set_for, _)| set_for <= deadline) {
            return;
        }
        let (shard, delay) = (self.clone(), deadline.saturating_sub(clock::uptime()));
        let purgatory = &self.broker.purgatory;
        let ring = move |wakeups: &mut Wakeups| shard.expire(deadline, wakeups);
        let timer = purgatory.schedule(Instant::now() + delay, ring);
        if let Some((_, later)) = active.alarm.replace((deadline, timer)) {
            purgatory.cancel(later);
        }
    }

    /// Returns whether the step stands. If not, it is undone and its requests have failed.
    fn carry_out(
        self: &Arc<Self>,
        active: &mut Active<M>,
        effects: Effects<M>,
        hosted: &Hosted,
        wakeups: &mut Wakeups,
    ) -> bool {
        let append = |records: &[M::Record]| self.append(records, hosted, wakeups);
        let outcome = active.running.carry_out(effects, now(), append);
        active.memory.resize(active.running.machine.memory_bytes());
        match outcome {
            Ok(held) => {
                let until = held.until;
                self.answer_once_committed(held, wakeups);
                if let Some(errand) = active.running.machine.take_errand() {
                    self.run_once_committed(until, errand, wakeups);
                }
                true
            }
            Err(Undone { cause: error, callers }) => {
                let (partition, code) = (&self.partition.name, error.code());
                // The other failures pass by themselves, and the replica reports their causes.
                if code == ErrorCode::UNKNOWN_SERVER_ERROR {
                    warn!(%partition, %error, "a coordinator cannot store a change");
                }
                fail(callers, code, wakeups);
                false
            }
        }
    }

    fn append(
        &self,
        records: &[M::Record],
        hosted: &Hosted,
        wakeups: &mut Wakeups,
    ) -> Result<Offset, AppendError> {
        let id = self.partition.name.id;
        let (topic, _) = hosted.find(TopicKey::Id(id.topic), id.index)?;
        let max_bytes = topic.settings.max_message_bytes;
        let batch = build_batch::<M>(records, clock::wall_ms(), max_bytes)?;
        let batch = batch.ok_or(AppendError::TooLarge(max_bytes))?;
        let batch_bytes = batch.header.size_bytes();
        let write =
            Write { batch, acks: Acks::All, only_in: Some(self.epoch), after_refusals: false };
        let written = self.partition.append(write, wakeups)?;
        topic.metrics.messages_in.inc_by(records.len() as u64);
        topic.metrics.bytes_in.inc_by(batch_bytes as u64);
        Ok(written.appended.next_offset)
    }

    /// Commits come in the order of the log, so no answer overtakes a record before it.
    fn answer_once_committed(
        self: &Arc<Self>,
        Held { answers, until }: Held<M, Done<M::Response>>,
        wakeups: &mut Wakeups,
    ) {
        if answers.is_empty() {
            return;
        }
        self.once_committed(until, wakeups, move |outcome, wakeups| {
            for (done, response) in answers {
                done(outcome.map(|()| response), wakeups);
            }
        });
    }

    /// Unlike a request, an errand has nobody to repeat it, so it outlasts any timeout.
    fn run_once_committed(
        self: &Arc<Self>,
        until: Offset,
        errand: Errand<M>,
        wakeups: &mut Wakeups,
    ) {
        let shard = self.clone();
        self.once_committed(until, wakeups, move |outcome, wakeups| {
            if outcome.is_ok() {
                errand(&shard, wakeups);
            } else if shard.is_active() {
                let broker = shard.broker.clone();
                broker.purgatory.schedule(Instant::now() + ERRAND_PAUSE, move |wakeups| {
                    shard.run_once_committed(until, errand, wakeups);
                });
            }
        });
    }

    fn once_committed(
        self: &Arc<Self>,
        until: Offset,
        wakeups: &mut Wakeups,
        done: impl FnOnce(Result<(), ErrorCode>, &mut Wakeups) + Send + 'static,
    ) {
        if until.0 <= self.committed.load(Ordering::Relaxed) {
            return wakeups.push(move |wakeups| done(Ok(()), wakeups));
        }
        let records = Uncommitted { epoch: self.epoch, until };
        let write = Pending { partition: self.partition.clone(), records };
        let (shard, timeout) = (self.clone(), M::commit_timeout(&self.broker.settings));
        await_commit(&self.broker, vec![write], timeout, wakeups, move |outcomes, wakeups| {
            let outcome: Result<(), _> = outcomes.into_iter().collect();
            if outcome.is_ok() {
                shard.committed.fetch_max(until.0, Ordering::Relaxed);
            }
            done(outcome.map_err(|error| AppendError::from(error).code()), wakeups);
        });
    }
}

fn fail<R: 'static>(requests: Vec<Done<R>>, code: ErrorCode, wakeups: &mut Wakeups) {
    wakeups.push(move |wakeups| requests.into_iter().for_each(|done| done(Err(code), wakeups)));
}
