//! The broker's replicas: writes, and fetches in both directions.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use klamm_coordinator::groups::GroupCoordinator;
use klamm_coordinator::transactions::TransactionCoordinator;
use klamm_metadata::member::{Holdings, Report};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_replica::{
    Acks, Admitted, Answer, Assigned, Followed as Took, PartitionError, Position, Reader, Replica,
    ReplicaLog, Terms, Uncommitted, Write,
};
use klamm_wire::batch::Batch;
use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd, PartitionId, TopicId};

use super::shard::Shard;
use super::transaction_coordinator::{self, Delivery};
use super::{CALL_TIMEOUT, Process, groups};
use crate::disk::{Followed, MemoryLog};
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Caller, Fetch, Message};

const FETCH_WAIT: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(50);

pub struct Hosted {
    pub replica: Replica<MemoryLog>,
    pub groups: Shard<GroupCoordinator>,
    pub transactions: Shard<TransactionCoordinator>,
    pub deliveries: Vec<Delivery>,
    /// Each with its answer should it be committed.
    pub parked_writes: Vec<(Uncommitted, Caller, Message)>,
    parked_fetches: Vec<(Fetch, Caller, Duration)>,
    leader: Option<BrokerId>,
    fetch_call: Call,
    fetch_at: Duration,
}

impl Holdings for Process {
    fn offline(&self) -> BTreeSet<PartitionId> {
        BTreeSet::new()
    }

    fn holds(&self, topic: TopicId) -> bool {
        self.replicas.keys().any(|partition| partition.topic == topic)
    }

    fn holds_log(&self, partition: PartitionId) -> bool {
        self.replicas.contains_key(&partition) || self.volume.logs.contains_key(&partition)
    }

    fn log_end(&self, partition: PartitionId) -> Option<EpochEnd> {
        self.log(partition).map(MemoryLog::end)
    }
}

impl Process {
    pub(super) fn apply(&mut self, followed: Rc<Followed>, epoch: BrokerEpoch, env: &mut Env) {
        let (image, me, now) = (&followed.view.image, (self.me.id, epoch), self.uptime(env));
        let is_elsewhere = |id| image.partition(id).is_none_or(|it| !it.replicas.contains(&me.0));
        for (id, mut hosted) in self.replicas.extract_if(.., |&id, _| is_elsewhere(id)) {
            hosted.replica.log.reopen();
            self.volume.logs.insert(id, hosted.replica.log);
        }
        for (id, _) in image.removals(me.0) {
            env.tally.add("logs moved away", self.volume.logs.remove(&id).is_some().into());
        }
        for topic in image.topics() {
            for (id, partition) in
                topic.partitions_by_id().filter(|(_, it)| it.replicas.contains(&me.0))
            {
                let hosted = self.replicas.entry(id).or_insert_with(|| {
                    let log = self.volume.logs.remove(&id).unwrap_or_default();
                    Hosted::new(Replica::new(log, self.settings.replica_lag_time_max))
                });
                if hosted.replica.assign(me, image, partition, topic.min_isr(partition), now)
                    == Assigned::NewEpoch
                {
                    let leads = hosted.replica.leader().is_ok();
                    if leads {
                        env.checks.of(id).elected(me, &hosted.replica);
                    }
                    (hosted.groups, hosted.transactions, hosted.deliveries) = Default::default();
                    if leads && topic.name == OFFSETS_TOPIC {
                        hosted.groups = groups::load(env);
                    } else if leads && topic.name == TRANSACTIONS_TOPIC {
                        hosted.transactions = transaction_coordinator::load(env);
                    }
                    hosted.leader = partition.leader.filter(|_| !leads);
                    (hosted.fetch_call, hosted.fetch_at) = (Call::default(), env.now);
                }
            }
        }
        let report = Report::gather(self, image, me.0, epoch);
        self.session.set_report(report);
        self.applied = Some(followed);
    }

    pub(super) fn serve_produce(
        &mut self,
        partition: PartitionId,
        batches: Vec<Batch>,
        caller: Caller,
        env: &mut Env,
    ) {
        let now = self.uptime(env);
        for batch in batches {
            let write = Write {
                batch: batch.clone(),
                acks: Acks::All,
                only_in: None,
                after_refusals: true,
            };
            let hosted = self.replicas.get_mut(&partition).ok_or(PartitionError::NotLeader);
            let parked = hosted.and_then(|hosted| {
                let (appended, records) = hosted.replica.append(write, Terms::default(), now, 0)?;
                env.tally.add("duplicates", appended.duplicate.into());
                let (batch, outcome) = (batch.clone(), Ok(appended.base_offset));
                hosted.parked_writes.push((
                    records,
                    caller,
                    Message::Produced { partition, batch, outcome },
                ));
                Ok(())
            });
            if let Err(error) = parked {
                let outcome = Err(error.code());
                self.answer(caller, Message::Produced { partition, batch, outcome }, env);
            }
        }
    }

    pub(super) fn serve_fetch(&mut self, fetch: Fetch, caller: Caller, env: &mut Env) {
        let now = self.uptime(env);
        let Some(hosted) = self.replicas.get_mut(&fetch.partition) else {
            return self.answer(caller, Message::Fetched(fetch, None), env);
        };
        // Any refusal comes again when the parked fetch is looked at.
        _ = hosted.replica.admit_read(position(fetch, true), now);
        hosted.parked_fetches.push((fetch, caller, env.now + FETCH_WAIT));
    }

    /// Unlike a real fetcher it takes late and repeated answers too, which the rules must survive.
    pub(super) fn take_fetched(
        &mut self,
        fetch: Fetch,
        answer: Option<Answer>,
        call: CallId,
        env: &mut Env,
    ) {
        let hosted = self.replicas.get_mut(&fetch.partition);
        let Some(hosted) = hosted.filter(|_| self.epoch == Some(fetch.follower.1)) else { return };
        let took = answer
            .and_then(|answer| hosted.replica.follow(fetch.epoch, fetch.from, answer, 0).ok());
        if hosted.fetch_call.take_answer(call) && took.is_none() {
            hosted.fetch_at = env.now + RETRY;
        }
        if let Some(Took::Truncated { offset, high_watermark }) = took {
            env.tally.add("truncations", 1);
            assert!(offset >= high_watermark, "broker {} dropped committed records", self.me.id);
        }
    }

    pub(super) fn replicate(&mut self, env: &mut Env) {
        let (me, now) = (self.address(), self.now(env));
        for (&partition, hosted) in &mut self.replicas {
            hosted.replica.log.is_full = self.volume.is_full;
            hosted.replica.advance_high_watermark(now.monotonic);
            env.checks.of(partition).observe(self.me.id, &mut hosted.replica);
            hosted.groups.recover(&hosted.replica, now);
            hosted.transactions.recover(&hosted.replica, now);
            for ((to, call), message) in hosted.due_answers(now.monotonic, env) {
                env.send(me, to, call, message);
            }

            let is_due = hosted.fetch_call.is_idle() && hosted.fetch_at <= env.now;
            if let (Some(leader), Some(epoch)) = (hosted.leader, self.epoch)
                && (is_due || hosted.fetch_call.take_timeout(env.now))
            {
                let (follower, replica) = ((self.me.id, epoch), &hosted.replica);
                let fetch =
                    Fetch { partition, follower, epoch: replica.epoch(), from: replica.log.end() };
                hosted.fetch_call =
                    env.call(me, Address::Broker(leader), Message::Fetch(fetch), CALL_TIMEOUT);
            }
            if env.one_in(1000) {
                hosted.replica.log.flush();
            }
        }
    }
}

impl Hosted {
    fn new(replica: Replica<MemoryLog>) -> Self {
        Self {
            replica,
            groups: Shard::Absent,
            transactions: Shard::Absent,
            deliveries: Vec::new(),
            parked_writes: Vec::new(),
            parked_fetches: Vec::new(),
            leader: None,
            fetch_call: Call::default(),
            fetch_at: Duration::ZERO,
        }
    }

    fn due_answers(&mut self, now: Duration, env: &mut Env) -> Vec<(Caller, Message)> {
        let (replica, mut due) = (&mut self.replica, Vec::new());
        self.parked_writes.retain(|(records, caller, success)| {
            let Some(fate) = replica.fate(*records) else { return true };
            let answer = match fate {
                Ok(()) => success.clone(),
                Err(error) => success.clone().failed(error.code()),
            };
            due.push((*caller, answer));
            false
        });
        self.parked_fetches.retain(|&(fetch, caller, deadline)| {
            let from = position(fetch, false);
            let answer = match replica.admit_read(from, now) {
                Ok(Admitted::Diverges(parting)) => Some(Answer::Diverging(parting)),
                Ok(_) if from.offset == replica.visible_end(from.reader) && env.now < deadline => {
                    return true;
                }
                Ok(_) => {
                    let log = &replica.log;
                    let records = log.read(
                        from.offset,
                        replica.visible_end(from.reader),
                        env.rng.usize(1..20),
                    );
                    let (high_watermark, log_start) = (log.high_watermark(), log.start_offset());
                    Some(Answer::Records {
                        records: records.unwrap_or_default(),
                        high_watermark,
                        log_start,
                    })
                }
                Err(PartitionError::OutOfRange { log_start }) => {
                    Answer::out_of_range(fetch.from, log_start)
                }
                Err(_) => None,
            };
            due.push((caller, Message::Fetched(fetch, answer)));
            false
        });
        due
    }
}

fn position(
    Fetch { follower: (id, broker_epoch), epoch, from, .. }: Fetch,
    is_fresh: bool,
) -> Position {
    let reader = Reader::Follower(id, broker_epoch);
    Position {
        reader,
        offset: from.offset,
        current_epoch: epoch,
        last_fetched_epoch: from.epoch,
        is_fresh,
    }
}
