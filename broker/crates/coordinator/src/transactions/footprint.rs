//! Estimates the memory that transactional ids take, and tells which requests would add to it. A
//! caller that is short of memory refuses only those, so that the producers that exist carry on.

use super::{Request, Transaction, TransactionCoordinator};

/// What an id takes in the maps and timers beyond its text and its partitions, rounded up.
const ID_BYTES: usize = 512;
/// Partitions come and go with each transaction. Up to this, they count as no growth.
const SLACK_BYTES: usize = 4096;

pub(super) fn of(id: &str, transaction: &Transaction) -> usize {
    // An ending transaction has its partitions twice more: as unmarked, and in its markers.
    ID_BYTES + id.len() + 3 * transaction.partitions.memory_bytes()
}

impl TransactionCoordinator {
    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn would_grow(&self, id: &str, request: &Request) -> bool {
        match (self.stored.get(id), request) {
            (None, Request::Init { .. }) => true,
            (Some(current), Request::Add { partitions, .. }) => {
                let added = partitions.without(&current.partitions);
                !added.is_empty()
                    && current.partitions.memory_bytes() + added.memory_bytes() > SLACK_BYTES
            }
            _ => false,
        }
    }
}
