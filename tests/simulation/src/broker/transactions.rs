//! What a partition does for transactions: verified writes, markers, and committed reads.

use klamm_coordinator::Now;
use klamm_coordinator::groups::Transaction;
use klamm_coordinator::transactions::{self, Partitions, Request, Response};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_replica::{Acks, Guard, PartitionError, Position, Protocol, Reader, Terms, Write};
use klamm_wire::batch::{Batch, Marker};
use klamm_wire::messages::write_txn_markers::WritableTxnMarker;
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, PartitionId};

use super::replication::Hosted;
use super::shard::home_of;
use super::{CALL_TIMEOUT, Process};
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Caller, Content, Message, TransactionalWrite};

/// A write that waits for its coordinator's word.
pub struct Verification {
    call: Call,
    write: TransactionalWrite,
    guard: Guard,
    caller: Caller,
}

impl Hosted {
    fn append_in_transaction(
        &mut self,
        batch: Batch,
        terms: Terms,
        caller: Caller,
        now: Now,
    ) -> Result<(), PartitionError> {
        let write = Write { batch, acks: Acks::All, only_in: None, after_refusals: false };
        let (_, records) = self.replica.append(write, terms, now.monotonic, now.unix_ms)?;
        self.parked_writes.push((records, caller, Message::Written(ErrorCode::NONE)));
        Ok(())
    }
}

impl Process {
    pub(super) fn serve_transactional(
        &mut self,
        write: TransactionalWrite,
        verified: Option<Guard>,
        caller: Caller,
        env: &mut Env,
    ) {
        let protocol = match write.protocol {
            transactions::Protocol::Original => Protocol::Verified,
            transactions::Protocol::V2 => Protocol::V2,
        };
        let (terms, now) = (Terms { protocol, verified }, self.now(env));
        let written = self.first_of(write.topic).and_then(|hosted| match &write.content {
            Content::Records(batch) => {
                hosted.append_in_transaction(batch.clone(), terms, caller, now)
            }
            &Content::Offset(part) => {
                let transaction =
                    Transaction { producer: write.producer.id, epoch: write.producer.epoch };
                hosted.commit_in_transaction((transaction, part), terms, caller, now)
            }
        });
        match written {
            Ok(()) => {}
            Err(PartitionError::Unverified(guard)) if verified.is_none() => {
                match self.verify(&write, env) {
                    Some(call) => {
                        self.verifications.push(Verification { call, write, guard, caller })
                    }
                    None => {
                        self.answer(caller, Message::Written(ErrorCode::NOT_ENOUGH_REPLICAS), env)
                    }
                }
            }
            Err(error) => {
                let is_void = matches!(error, PartitionError::Unverified(_));
                env.tally.add("verifications overtaken", is_void.into());
                self.answer(caller, Message::Written(error.code()), env);
            }
        }
    }

    /// `None` if there is no coordinator to ask.
    fn verify(&mut self, write: &TransactionalWrite, env: &mut Env) -> Option<Call> {
        let image = self.image()?;
        let home = image.partition(home_of(&write.id, TRANSACTIONS_TOPIC, image)?)?;
        let (coordinator, epoch) = (home.leader?, home.leader_epoch);
        let replica = &self.first_of(write.topic).ok()?.replica;
        if write.protocol == transactions::Protocol::Original
            && replica.knows_as_deposed(epoch, write.producer.id)
        {
            env.tally.add("deposed coordinators ignored", 1);
            return None;
        }
        let (producer, partitions) = (write.producer, Partitions::from_iter([(write.topic, 0)]));
        let request = match write.protocol {
            transactions::Protocol::Original => Request::Verify { producer, partitions },
            protocol @ transactions::Protocol::V2 => {
                Request::Add { producer, partitions, protocol }
            }
        };
        let message = Message::Coordinate {
            id: write.id.clone(),
            request,
            given_up_at: env.now + CALL_TIMEOUT,
        };
        Some(env.call(self.address(), Address::Broker(coordinator), message, CALL_TIMEOUT))
    }

    pub(super) fn verification_answered(&mut self, call: CallId, word: Response, env: &mut Env) {
        self.verifications.retain_mut(|it| !it.call.take_timeout(env.now));
        let answered = self.verifications.iter_mut().position(|it| it.call.take_answer(call));
        let Some(position) = answered else { return };
        let Verification { write, guard, caller, .. } = self.verifications.remove(position);
        match word.granted() {
            Ok(_) => self.serve_transactional(write, Some(guard), caller, env),
            Err(code) => self.answer(caller, Message::Written(code), env),
        }
    }

    pub(super) fn serve_marker(
        &mut self,
        asked: &WritableTxnMarker,
        caller: Caller,
        env: &mut Env,
    ) {
        let protocol =
            if asked.transaction_version >= 2 { Protocol::V2 } else { Protocol::Verified };
        let marker = Marker {
            producer: asked.producer_id,
            epoch: asked.producer_epoch,
            commits: asked.transaction_result,
            coordinator_epoch: asked.coordinator_epoch,
        };
        let (terms, now) = (Terms { protocol, verified: None }, self.now(env));
        let topic = &asked.topics[0].name;
        let written = self.first_of(topic).and_then(|hosted| match topic == OFFSETS_TOPIC {
            true => hosted.end_in_groups(marker, terms, caller, now),
            false => hosted.append_in_transaction(marker.to_batch(0), terms, caller, now),
        });
        if let Err(error) = written {
            env.tally.add("late markers", matches!(error, PartitionError::LateMarker).into());
            self.answer(caller, Message::Written(error.code()), env);
        }
    }

    /// A follower serves it too.
    pub(super) fn serve_committed(
        &mut self,
        partition: PartitionId,
        offset: Offset,
        caller: Caller,
        env: &mut Env,
    ) {
        let from = Position {
            reader: Reader::RoamingConsumer,
            offset,
            current_epoch: LeaderEpoch::NONE,
            last_fetched_epoch: LeaderEpoch::NONE,
            is_fresh: true,
        };
        let now = self.uptime(env);
        let stable = self.replicas.get_mut(&partition).and_then(|Hosted { replica, .. }| {
            replica.admit_read(from, now).ok()?;
            Some(replica.log.read_stable(offset, env.rng.usize(1..40)))
        });
        self.answer(caller, Message::Stable(stable), env);
    }

    /// Transactions write to topics of one partition.
    fn first_of(&mut self, topic: &str) -> Result<&mut Hosted, PartitionError> {
        let topic = self.image().and_then(|image| image.topic_named(topic));
        let partition = topic.map(|topic| PartitionId { topic: topic.id, index: 0 });
        partition.and_then(|id| self.replicas.get_mut(&id)).ok_or(PartitionError::NotLeader)
    }
}
