//! The promises, checked by one that sees every replica after every step.

mod ledger;

use std::collections::BTreeMap;

use klamm_replica::{Replica, ReplicaLog};
use klamm_wire::batch::BatchHeader;
use klamm_wire::{
    BrokerEpoch, BrokerId, LeaderEpoch, Offset, PartitionId, ProducerEpoch, ProducerId,
};

pub use self::ledger::{Fate, Ledger, MAX_PARTS, Part};
use crate::disk::MemoryLog;

#[derive(Default)]
pub struct Checks {
    pub partitions: BTreeMap<PartitionId, History>,
    pub ledger: Ledger,
}

/// All that was ever below a high watermark of one partition.
#[derive(Default)]
pub struct History {
    /// Each with the leader epoch in which it was first seen committed.
    committed: Vec<(BatchHeader, LeaderEpoch)>,
    leaders: BTreeMap<LeaderEpoch, (BrokerId, BrokerEpoch)>,
    writers: BTreeMap<ProducerId, Writer>,
}

#[derive(Default)]
struct Writer {
    epoch: ProducerEpoch,
    next_sequence: i32,
    /// The transaction whose batches have no marker yet.
    open: Option<usize>,
}

impl Writer {
    fn commit(&mut self, header: &BatchHeader) {
        let (producer, epoch) = (header.producer_id, header.producer_epoch);
        assert!(
            epoch >= self.epoch,
            "fenced producer: {producer} wrote in epoch {epoch} after epoch {}",
            self.epoch
        );
        if epoch > self.epoch {
            (self.epoch, self.next_sequence) = (epoch, 0);
        }
        self.open.take_if(|_| header.is_control());
        // Markers and offsets have no sequences.
        if header.base_sequence < 0 {
            return;
        }
        assert!(
            header.base_sequence == self.next_sequence,
            "producer {producer}'s sequence {} was committed where {} belongs",
            header.base_sequence,
            self.next_sequence
        );
        self.next_sequence += header.record_count;
        if header.is_transactional() {
            let transaction = Part::stamped(header.max_timestamp).transaction;
            let open = *self.open.get_or_insert(transaction);
            assert!(open == transaction, "transaction {open} hung until {transaction} joined it");
        }
    }
}

impl Checks {
    pub fn of(&mut self, partition: PartitionId) -> &mut History {
        self.partitions.entry(partition).or_default()
    }
}

impl History {
    /// An epoch has one leader, which starts with all that earlier epochs committed.
    pub fn elected(&mut self, leader: (BrokerId, BrokerEpoch), replica: &Replica<MemoryLog>) {
        let epoch = replica.epoch();
        let rival = self.leaders.insert(epoch, leader);
        assert_eq!(rival, None, "epoch {epoch} has a second leader, {leader:?}");
        let earlier = self.committed.iter().take_while(|(_, committed_in)| *committed_in < epoch);
        for (index, (header, _)) in earlier.enumerate() {
            assert!(
                replica.log.batches.get(index).is_some_and(|batch| batch.header == *header),
                "broker {} leads epoch {epoch} without the committed offset {}",
                leader.0,
                header.base_offset
            );
        }
    }

    /// Logs agree below their high watermarks, and hold each producer's batches once and in order.
    pub fn observe(&mut self, broker: BrokerId, replica: &mut Replica<MemoryLog>) {
        let (epoch, log) = (replica.epoch(), &mut replica.log);
        while let Some(header) = log.batches.get(log.checked).map(|batch| batch.header)
            && header.next_offset() <= log.high_watermark()
        {
            match self.committed.get(log.checked) {
                Some((committed, _)) => assert!(
                    header == *committed,
                    "broker {broker} has other records than were committed at offset {}",
                    header.base_offset
                ),
                None => self.commit(header, epoch),
            }
            log.checked += 1;
        }
    }

    fn commit(&mut self, header: BatchHeader, epoch: LeaderEpoch) {
        if let Some(producer) = header.producer_id.known() {
            self.writers.entry(producer).or_default().commit(&header);
        }
        self.committed.push((header, epoch));
    }

    /// A batch is acknowledged only once it is committed, and with the offset that it has.
    pub fn acknowledged(&self, sent: &BatchHeader, offset: Offset) {
        let found = self.committed.binary_search_by_key(&offset, |(header, _)| header.base_offset);
        assert!(
            found.is_ok_and(|index| self.committed[index].0.crc == sent.crc),
            "offset {offset} was acknowledged for a batch that is not committed there"
        );
    }

    /// Whether the log holds all that was committed. Logs that agree on a batch agree before it.
    pub fn is_covered_by(&self, log: Option<&MemoryLog>) -> bool {
        let Some((last, _)) = self.committed.last() else { return true };
        let found = log.and_then(|log| log.batches.get(self.committed.len() - 1));
        found.is_some_and(|batch| batch.header == *last)
    }

    /// Whether the log holds all that was committed, and nothing else.
    pub fn is_matched_by(&self, log: &MemoryLog) -> bool {
        log.checked == self.committed.len() && log.batches.len() == log.checked
    }
}
