//! The transaction coordinator on the partitions that the broker leads, and the markers it sends.

use std::time::Duration;

use klamm_coordinator::transactions::{
    Destination, Markers, Partitions, Request, Response, TransactionConfig, TransactionCoordinator,
};
use klamm_coordinator::{Effects, Held, Now, Recovery, StateMachine, Undone};
use klamm_metadata::{Image, TRANSACTIONS_TOPIC};
use klamm_replica::{ReplicaLog, Uncommitted};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use klamm_wire::{ErrorCode, ProducerId};

use super::replication::Hosted;
use super::shard::{OneTopic, Shard, append, home_of};
use super::{CALL_TIMEOUT, Process};
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Caller, Message};

const CONFIG: TransactionConfig =
    TransactionConfig { max_timeout: Duration::MAX, id_expiration: Duration::MAX };
const RETRY: Duration = Duration::from_millis(50);
const UNAVAILABLE: Message =
    Message::Coordinated(Response::Refused(ErrorCode::COORDINATOR_NOT_AVAILABLE));

/// One partition's marker.
pub struct Delivery {
    markers: Markers,
    /// The outcome's record, which must be committed first.
    decision: Uncommitted,
    call: Call,
    send_at: Duration,
}

pub fn load(env: &mut Env) -> Shard<TransactionCoordinator> {
    // Far from those of other coordinators, and of idempotent producers.
    let mut ids = (env.rng.i64(1 << 32..1 << 62)..).map(ProducerId);
    Shard::Loading(Recovery::new(TransactionCoordinator::new(CONFIG, Box::new(move || ids.next()))))
}

impl Hosted {
    /// Returns the callers whose requests failed, since the step could not be stored.
    fn carry_out(&mut self, effects: Effects<TransactionCoordinator>, now: Now) -> Vec<Caller> {
        let Shard::Active(running) = &mut self.transactions else { return Vec::new() };
        let append = |it: &[_]| append::<TransactionCoordinator>(&mut self.replica, it, now);
        match running.carry_out(effects, now, append) {
            Ok(Held { answers, until }) => {
                let records = Uncommitted { epoch: self.replica.epoch(), until };
                let park = |(caller, response)| (records, caller, Message::Coordinated(response));
                self.parked_writes.extend(answers.into_iter().map(park));
                Vec::new()
            }
            Err(Undone { callers, .. }) => callers,
        }
    }

    fn send_markers(&mut self, from: Address, image: &Image, env: &mut Env) {
        let Shard::Active(running) = &mut self.transactions else { return };
        let epoch = self.replica.epoch();
        let decision = Uncommitted { epoch, until: self.replica.log.end().offset };
        for all in running.machine.take_markers() {
            for partition in all.partitions.iter() {
                let mut markers = all.clone();
                markers.partitions = Partitions::from_iter([partition]);
                let (call, send_at) = (Call::default(), env.now);
                self.deliveries.push(Delivery { markers, decision, call, send_at });
            }
        }
        for Delivery { markers, decision, call, send_at } in &mut self.deliveries {
            call.take_timeout(env.now);
            let is_due = call.is_idle() && *send_at <= env.now;
            if !is_due || !matches!(self.replica.fate(*decision), Some(Ok(()))) {
                continue;
            }
            *send_at = env.now + RETRY;
            for (destination, share) in markers.split(|topic, index| locate(image, topic, index)) {
                let Destination::Leader(leader) = destination else { continue };
                let (marker, given_up_at) = (share.request(epoch), env.now + CALL_TIMEOUT);
                let message = Message::WriteMarker { marker, given_up_at };
                *call = env.call(from, Address::Broker(leader), message, CALL_TIMEOUT);
            }
        }
    }

    fn take_receipt(&mut self, call: CallId, error_code: ErrorCode, now: Now) -> Vec<Caller> {
        let Shard::Active(running) = &mut self.transactions else { return Vec::new() };
        let answered = self.deliveries.iter_mut().position(|it| it.call.take_answer(call));
        let Some(position) = answered else { return Vec::new() };
        let markers = &self.deliveries[position].markers;
        let topics = markers.partitions.iter().map(|(name, partition_index)| {
            let partitions = vec![WritableTxnMarkerPartitionResult { partition_index, error_code }];
            WritableTxnMarkerTopicResult { name: name.into(), partitions }
        });
        let result =
            WritableTxnMarkerResult { producer_id: markers.producer.id, topics: topics.collect() };
        let (written, owed) = markers.settle(&result);
        if !owed.partitions.is_empty() {
            return Vec::new();
        }
        self.deliveries.remove(position);
        let effects = running.machine.marked(&written, now);
        self.carry_out(effects, now)
    }
}

impl Process {
    pub(super) fn serve_coordinate(
        &mut self,
        id: &str,
        request: Request,
        caller: Caller,
        env: &mut Env,
    ) {
        let now = self.now(env);
        let knows_partitions = |image: &&Image| match &request {
            Request::Add { partitions, .. } | Request::Verify { partitions, .. } => {
                partitions.iter().all(|(topic, _)| image.topic_named(topic).is_some())
            }
            Request::Init { .. } | Request::End { .. } => true,
        };
        let image = self.image().filter(knows_partitions);
        let home = image.and_then(|image| home_of(id, TRANSACTIONS_TOPIC, image));
        let mut failed = vec![caller];
        if let Some(hosted) = home.and_then(|home| self.replicas.get_mut(&home))
            && let Shard::Active(running) = &mut hosted.transactions
        {
            let token = running.admit(caller);
            let effects = running.machine.handle(token, id, request, now);
            failed = hosted.carry_out(effects, now);
        }
        self.fail(failed, env);
    }

    pub(super) fn marker_answered(&mut self, call: CallId, code: ErrorCode, env: &mut Env) {
        let now = self.now(env);
        let failed = self.replicas.values_mut().flat_map(|it| it.take_receipt(call, code, now));
        let failed = failed.collect();
        self.fail(failed, env);
    }

    pub(super) fn expire_transactions(&mut self, env: &mut Env) {
        let (now, mut failed) = (self.now(env), Vec::new());
        for hosted in self.replicas.values_mut() {
            while let Shard::Active(running) = &mut hosted.transactions
                && let Some(effects) = running.machine.expire(&OneTopic, now)
            {
                failed.extend(hosted.carry_out(effects, now));
            }
        }
        self.fail(failed, env);
    }

    pub(super) fn send_markers(&mut self, env: &mut Env) {
        let (me, Some(applied)) = (self.address(), &self.applied) else { return };
        for hosted in self.replicas.values_mut() {
            hosted.send_markers(me, &applied.view.image, env);
        }
    }

    fn fail(&self, callers: Vec<Caller>, env: &mut Env) {
        callers.into_iter().for_each(|caller| self.answer(caller, UNAVAILABLE, env));
    }
}

fn locate(image: &Image, topic: &str, index: i32) -> Destination {
    let partition = image.topic_named(topic).and_then(|topic| topic.partition(index));
    let partition = partition.expect("no topic is deleted, so a coordinator knows them all");
    partition.leader.map_or(Destination::Leaderless, Destination::Leader)
}
