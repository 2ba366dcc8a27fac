//! The promises of transactions, checked by what their producers were told and readers were given.

use std::collections::{BTreeMap, BTreeSet};

use klamm_coordinator::transactions::Producer;

/// The most writes of one transaction.
pub const MAX_PARTS: usize = 4;

/// One write of a transaction: a batch, or a group's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub transaction: usize,
    pub index: usize,
}

impl Part {
    /// It travels as a batch's timestamp, or as the offset.
    pub fn stamp(self) -> i64 {
        (self.transaction * MAX_PARTS + self.index) as i64
    }

    pub fn stamped(stamp: i64) -> Self {
        Self { transaction: stamp as usize / MAX_PARTS, index: stamp as usize % MAX_PARTS }
    }
}

/// What a transaction's producer knows of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is open, aborted or abandoned.
    NoCommitAsked,
    InDoubt,
    Committed,
    CommitRefused,
}

#[derive(Default)]
pub struct Ledger {
    transactions: Vec<Entry>,
    /// For each transactional id, the instance that took it over last, and what that was given.
    owners: BTreeMap<String, (Producer, usize)>,
}

struct Entry {
    parts: usize,
    read: BTreeSet<usize>,
    fate: Fate,
}

impl Ledger {
    /// Returns the transaction's number.
    pub fn begin(&mut self, parts: usize) -> usize {
        self.transactions.push(Entry { parts, read: BTreeSet::new(), fate: Fate::NoCommitAsked });
        self.transactions.len() - 1
    }

    pub fn learn(&mut self, transaction: usize, fate: Fate) {
        self.transactions[transaction].fate = fate;
        self.check_reads(transaction);
    }

    /// Returns whether it was read for the first time.
    pub fn read(&mut self, Part { transaction, index }: Part) -> bool {
        let is_new = self.transactions[transaction].read.insert(index);
        self.check_reads(transaction);
        is_new
    }

    fn check_reads(&self, transaction: usize) {
        let Entry { read, fate, .. } = &self.transactions[transaction];
        assert!(
            read.is_empty() || matches!(fate, Fate::InDoubt | Fate::Committed),
            "aborted read: a reader was given a part of transaction {transaction} ({fate:?})"
        );
    }

    pub fn taken_over(&mut self, id: &str, granted: Producer, instance: usize) {
        let owner = self.owners.entry(id.to_owned()).or_insert((granted, instance));
        if granted.epoch >= owner.0.epoch {
            *owner = (granted, instance);
        }
    }

    /// Whether a successor has been told that the id is its own.
    pub fn is_fenced(&self, id: &str, producer: Producer, instance: usize) -> bool {
        let owner = self.owners.get(id);
        owner.is_some_and(|&(granted, owner)| owner != instance && producer.epoch <= granted.epoch)
    }

    /// Every transaction has ended, and readers have read all that there is.
    pub fn audit(&self) {
        for (number, Entry { parts, read, fate }) in self.transactions.iter().enumerate() {
            assert!(
                read.is_empty() || read.len() == *parts,
                "torn transaction: of the {parts} parts of {number}, readers got only {read:?}"
            );
            assert!(
                !read.is_empty() || *fate != Fate::Committed,
                "lost transaction: the commit of {number} was acknowledged, and readers got nothing"
            );
        }
    }
}
