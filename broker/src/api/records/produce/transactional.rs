//! The batches of a Produce that open a transaction in their partitions, and so wait for its
//! coordinator's word.

use std::sync::Arc;

use klamm_wire::ErrorCode;
use klamm_wire::messages::produce::ProduceRequest;

use super::outcomes::{Outcomes, Place};
use crate::api::{Context, Reply};
use crate::memory::ALLOWANCE_BYTES;
use crate::network::Hold;
use crate::purgatory::Wakeups;
use crate::replication::{
    Claim, Guard, HostedTopic, Partition, PartitionError, Protocol, Terms, Write, verify,
};

pub(super) struct Unverified {
    pub place: Place,
    pub topic: Arc<HostedTopic>,
    pub partition: Arc<Partition>,
    pub write: Write,
    pub guard: Guard,
}

/// The batches keep their whole request in memory, which has `request_bytes`.
pub(super) fn verify_and_finish(
    Context { broker, wakeups }: Context,
    (claim, batches): (Claim, Vec<Unverified>),
    request_bytes: usize,
    mut outcomes: Outcomes,
    reply: Reply<ProduceRequest>,
) {
    let (protocol, parked) = (claim.protocol, &broker.memory.parked);
    let is_large = request_bytes > ALLOWANCE_BYTES;
    if is_large && parked.is_spent() {
        for batch in batches {
            batch.conclude(ErrorCode::COORDINATOR_NOT_AVAILABLE, protocol, &mut outcomes, wakeups);
        }
        return outcomes.finish((broker, &broker.hosted()), reply, wakeups);
    }
    let charge = is_large.then(|| parked.charge(request_bytes));
    let (hold, kept) = (Hold::on(reply.connection(), broker), broker.clone());
    let partitions = batches.iter().map(|batch| batch.partition.clone()).collect();
    verify(broker, claim, partitions, move |codes, wakeups| {
        for (batch, code) in batches.into_iter().zip(codes) {
            batch.conclude(code, protocol, &mut outcomes, wakeups);
        }
        outcomes.finish((&kept, &kept.hosted()), reply, wakeups);
        drop((hold, charge));
    });
}

impl Unverified {
    fn conclude(
        self,
        verdict: ErrorCode,
        protocol: Protocol,
        outcomes: &mut Outcomes,
        wakeups: &mut Wakeups,
    ) {
        let Self { place, topic, partition, write, guard } = self;
        let header = write.batch.header;
        let written = match verdict {
            ErrorCode::NONE => {
                partition.append_on(Terms { protocol, verified: Some(guard) }, write, wakeups)
            }
            ErrorCode::CONCURRENT_TRANSACTIONS if protocol == Protocol::V2 => {
                Err(PartitionError::NotInTransaction(verdict))
            }
            // Producers take a coordinator's codes for fatal in this response.
            ErrorCode::CONCURRENT_TRANSACTIONS
            | ErrorCode::NETWORK_EXCEPTION
            | ErrorCode::REQUEST_TIMED_OUT
            | ErrorCode::OPERATION_NOT_ATTEMPTED
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::COORDINATOR_NOT_AVAILABLE
            | ErrorCode::NOT_COORDINATOR => Err(PartitionError::Unverifiable(verdict)),
            _ => Err(PartitionError::NotInTransaction(verdict)),
        };
        match written {
            Ok(written) => outcomes.note_written(place, &topic, &header, written),
            Err(error) => outcomes.note_refusal(place, (&topic, &partition), &error),
        }
    }
}
