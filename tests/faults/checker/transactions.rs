//! Judges transactions: each is visible whole or not at all, and as its producer was told.

use std::collections::{BTreeMap, HashMap, HashSet};

/// A record's identity: the index of its transaction in the history, and its position in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Write {
    pub transaction: usize,
    pub position: usize,
}

/// Records by partition and offset.
pub type Log = BTreeMap<(i32, i64), Write>;

/// What a producer knows of its transaction's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It never asked to commit, and was told of no abort.
    #[default]
    Unfinished,
    /// Left open on purpose, with records, under an id that nobody takes again.
    Abandoned,
    Aborted,
    /// It asked to commit, and got an error or no answer.
    InDoubt,
    Committed,
}

#[derive(Clone, Debug, Default)]
pub struct Transaction {
    pub transactional_id: String,
    pub sent: usize,
    /// How many records it had sent when a successor was known to have its id.
    pub fenced_after: Option<usize>,
    pub outcome: Outcome,
}

/// A partition's ends, once every transaction has had the time to end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ends {
    pub partition: String,
    pub last_stable: i64,
    pub high_watermark: i64,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// In the order in which they began.
    pub transactions: Vec<Transaction>,
    pub acknowledged: Vec<Write>,
    /// What a `read_committed` consumer was given while the faults went on.
    pub consumed: Vec<((i32, i64), Write)>,
    /// What `read_committed` gives once the faults are over.
    pub visible: Log,
    /// What `read_uncommitted` gives then.
    pub written: Log,
    pub ends: Vec<Ends>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    /// A consumer got a record of a transaction that cannot have been committed.
    AbortedRead(Write),
    Lost {
        transaction: usize,
    },
    Torn {
        transaction: usize,
        missing: Vec<usize>,
    },
    /// A record sent after the fencing was acknowledged, or is in the log.
    FencedWrite(Write),
    FencedCommit {
        transaction: usize,
    },
    Stuck(Ends),
    Duplicated(Write),
    Reordered {
        write: Write,
        after: Write,
    },
    NeverSent(Write),
    /// The live consumer was given a record that is not visible at that offset in the end.
    TakenBack(Write),
    NeverConsumed(Write),
}

impl Transaction {
    fn may_be_visible(&self) -> bool {
        self.fenced_after.is_none() && matches!(self.outcome, Outcome::InDoubt | Outcome::Committed)
    }
}

impl History {
    fn sender_of(&self, write: Write) -> Option<&Transaction> {
        self.transactions.get(write.transaction).filter(|it| write.position < it.sent)
    }
}

pub fn check(history: &History) -> Vec<Violation> {
    let mut violations = Vec::new();
    check_reads(history, &mut violations);
    check_order(history, &mut violations);
    check_wholeness(history, &mut violations);
    check_fencing(history, &mut violations);
    let stuck = history.ends.iter().filter(|ends| ends.last_stable != ends.high_watermark);
    violations.extend(stuck.cloned().map(Violation::Stuck));
    violations
}

fn check_reads(history: &History, violations: &mut Vec<Violation>) {
    let visible: Vec<_> = history.visible.iter().map(|(&place, &write)| (place, write)).collect();
    let consumed: HashSet<_> = history.consumed.iter().collect();
    let mut judged = HashSet::new();
    for read @ &(place, write) in history.consumed.iter().chain(&visible) {
        let violation = match history.sender_of(write) {
            _ if !judged.insert(read) => continue,
            None => Violation::NeverSent(write),
            Some(sender) if !sender.may_be_visible() => Violation::AbortedRead(write),
            _ if history.visible.get(&place) != Some(&write) => Violation::TakenBack(write),
            _ if !consumed.contains(read) => Violation::NeverConsumed(write),
            _ => continue,
        };
        violations.push(violation);
    }
}

fn check_order(history: &History, violations: &mut Vec<Violation>) {
    let (mut seen, mut newest) = (HashSet::new(), HashMap::new());
    for (&(partition, _), &write) in &history.visible {
        let Some(sender) = history.sender_of(write) else { continue };
        let after = newest.entry((partition, &sender.transactional_id)).or_insert(write);
        if !seen.insert(write) {
            violations.push(Violation::Duplicated(write));
        } else if write < *after {
            violations.push(Violation::Reordered { write, after: *after });
        } else {
            *after = write;
        }
    }
}

fn check_wholeness(history: &History, violations: &mut Vec<Violation>) {
    let visible: HashSet<_> = history.visible.values().collect();
    let candidates = history.transactions.iter().enumerate().filter(|(_, it)| it.may_be_visible());
    for (transaction, &Transaction { sent, outcome, .. }) in candidates {
        let is_missing = |&position: &usize| !visible.contains(&Write { transaction, position });
        let missing: Vec<_> = (0..sent).filter(is_missing).collect();
        match missing.len() {
            0 => {}
            some if some < sent => violations.push(Violation::Torn { transaction, missing }),
            _ if outcome == Outcome::Committed => violations.push(Violation::Lost { transaction }),
            _ => {}
        }
    }
}

fn check_fencing(history: &History, violations: &mut Vec<Violation>) {
    let taken: HashSet<_> = history.acknowledged.iter().chain(history.written.values()).collect();
    for (transaction, zombie) in history.transactions.iter().enumerate() {
        let Some(fenced_after) = zombie.fenced_after else { continue };
        let late = (fenced_after..zombie.sent).map(|position| Write { transaction, position });
        violations.extend(late.filter(|write| taken.contains(write)).map(Violation::FencedWrite));
        if zombie.outcome == Outcome::Committed {
            violations.push(Violation::FencedCommit { transaction });
        }
    }
}

/// How often a run did each thing that puts a check to the test.
#[derive(Debug, PartialEq, Eq)]
pub struct Tally {
    pub commits: usize,
    pub aborts: usize,
    pub fencings: usize,
    pub timeouts: usize,
}

impl Tally {
    /// A transaction that left no record in the log has tested nothing.
    pub fn of(history: &History) -> Self {
        let written: HashSet<_> = history.written.values().map(|it| it.transaction).collect();
        let count = |counts: fn(&Transaction) -> bool| {
            let written = written.iter().filter_map(|&index| history.transactions.get(index));
            written.filter(|it| counts(it)).count()
        };
        Self {
            commits: count(|it| it.outcome == Outcome::Committed),
            aborts: count(|it| it.outcome == Outcome::Aborted),
            fencings: count(|it| it.fenced_after.is_some()),
            timeouts: count(|it| it.outcome == Outcome::Abandoned),
        }
    }

    /// What a run of so many faults had too few of. The floors are far below what clients manage.
    pub fn shortfalls(&self, faults: usize) -> Vec<&'static str> {
        let floors = [
            ("commits", self.commits, 2 * faults),
            ("aborts", self.aborts, faults / 2),
            ("fencings", self.fencings, faults / 8),
            ("timeouts", self.timeouts, faults / 12),
        ];
        floors.iter().filter(|(_, count, floor)| count < floor).map(|(name, ..)| *name).collect()
    }
}
