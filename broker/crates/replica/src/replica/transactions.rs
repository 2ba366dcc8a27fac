//! Keeps a late write from opening a transaction that nobody will end (KIP-890).
//!
//! A transaction's first batch in a partition is refused with a [`Guard`]. The caller asks the
//! coordinator whether the partition is part of the transaction, and comes back with that guard,
//! which is void if a marker has landed in between.

use klamm_log::{LogError, Outline};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::Replica;
use crate::{PartitionError, ReplicaLog};

/// The transaction protocol of a batch's or a marker's sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    /// The old one, with `transaction.partition.verification.enable` off.
    #[default]
    Unverified,
    /// The producer adds partitions to its transaction, and their leaders verify that.
    Verified,
    /// Leaders add partitions, and every marker bumps the producer's epoch.
    V2,
}

/// Where a leader's log stood before the coordinator was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    epoch: LeaderEpoch,
    log_end: Offset,
}

/// On what terms a transaction's batch or marker is written. Other batches ignore them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub protocol: Protocol,
    /// Set once the coordinator has vouched for the write.
    pub verified: Option<Guard>,
}

impl<L: ReplicaLog> Replica<L> {
    /// Whether the producer has a marker from a successor of the coordinator of that epoch. Its
    /// word then counts for nothing: it may take for open what that marker has ended.
    pub fn knows_as_deposed(&self, coordinator: LeaderEpoch, producer: ProducerId) -> bool {
        let latest = self.log.producers().coordinator_epoch(producer);
        latest > coordinator.0
    }

    /// Whether a leader would take the batch, as far as its transaction decides that.
    pub fn admit_transactional(&self, batch: &Outline, terms: Terms) -> Result<(), PartitionError> {
        let (header, producers) = (&batch.header, self.log.producers());
        let (producer, epoch) = (header.producer_id, header.producer_epoch);
        let now = Guard { epoch: self.leader()?.epoch(), log_end: self.log.end().offset };
        producers.check_epochs(batch)?;
        let is_open = producers.is_in_transaction(producer, epoch);
        if header.is_control() {
            // It bumps no epoch, so it is a late copy of the marker before this transaction.
            if terms.protocol == Protocol::V2 && is_open && epoch < ProducerEpoch(i16::MAX) {
                return Err(PartitionError::LateMarker);
            }
            return Ok(());
        }
        if is_open || terms.protocol == Protocol::Unverified {
            return Ok(());
        }
        let holds = |guard: Guard| {
            guard.epoch == now.epoch && !producers.may_have_ended_since(producer, guard.log_end)
        };
        if !terms.verified.is_some_and(holds) {
            return Err(PartitionError::Unverified(now));
        }
        // Each of its transactions has a new epoch, whose sequences start at 0.
        let sequence = header.base_sequence;
        if terms.protocol == Protocol::V2 && sequence > 0 && !producers.knows(producer) {
            return Err(LogError::OutOfOrderSequence { producer, sequence, expected: 0 }.into());
        }
        Ok(())
    }
}
