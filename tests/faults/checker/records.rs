//! Judges one partition of plain records, and the offsets that were committed for it.

use std::collections::{BTreeMap, HashMap, HashSet};

/// A record's identity. Each producer numbers its records in the order in which it sends them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    pub producer: usize,
    pub number: usize,
}

/// Everything that is known about one partition.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// With the offset, unless the producer inferred success from that of a later batch.
    pub acknowledged: Vec<(Record, Option<i64>)>,
    /// What the consumer was given while the faults went on. It may go back and read again.
    pub consumed: Vec<(Record, i64)>,
    /// The consumer's acknowledged commits, in order. Each is higher than all that it tried before.
    pub commits: Vec<i64>,
    pub audits: Vec<Audit>,
    /// The partition once the faults are over, by offset.
    pub log: BTreeMap<i64, Record>,
    /// The commits in `__consumer_offsets` at that time, in order.
    pub stored_commits: Vec<i64>,
}

/// A healthy cluster's answer about the committed offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audit {
    /// The last commit that was acknowledged before the question.
    pub acknowledged: i64,
    pub answer: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(Record),
    Duplicated {
        record: Record,
        offsets: [i64; 2],
    },
    Reordered {
        record: Record,
        offset: i64,
        after: Record,
    },
    Moved {
        record: Record,
        acknowledged_at: i64,
        found_at: i64,
    },
    /// The log holds a record that no producer had acknowledged, although each waited for all.
    Unexpected {
        record: Record,
        offset: i64,
    },
    Gap {
        from: i64,
        to: i64,
    },
    /// The consumer was given a record that is not at that offset in the end.
    ReadUncommitted {
        record: Record,
        offset: i64,
    },
    NeverConsumed {
        record: Record,
        offset: i64,
    },
    CommitLost(i64),
    CommitForgotten(Audit),
}

pub fn check(history: &History) -> Vec<Violation> {
    let mut violations = Vec::new();
    check_log(history, &mut violations);
    check_consumer(history, &mut violations);
    check_commits(history, &mut violations);
    violations
}

fn check_log(history: &History, violations: &mut Vec<Violation>) {
    let acknowledged: HashSet<_> = history.acknowledged.iter().map(|&(record, _)| record).collect();
    let (mut offsets, mut newest, mut next) = (HashMap::new(), HashMap::new(), 0);
    for (&offset, &record) in &history.log {
        if offset != next {
            violations.push(Violation::Gap { from: next, to: offset });
        }
        next = offset + 1;
        let first = *offsets.entry(record).or_insert(offset);
        let after: &mut Record = newest.entry(record.producer).or_insert(record);
        if first != offset {
            violations.push(Violation::Duplicated { record, offsets: [first, offset] });
        } else if !acknowledged.contains(&record) {
            violations.push(Violation::Unexpected { record, offset });
        } else if record.number < after.number {
            violations.push(Violation::Reordered { record, offset, after: *after });
        } else {
            *after = record;
        }
    }
    for &(record, offset) in &history.acknowledged {
        match (offsets.get(&record), offset) {
            (None, _) => violations.push(Violation::Lost(record)),
            (Some(&found_at), Some(acknowledged_at)) if found_at != acknowledged_at => {
                violations.push(Violation::Moved { record, acknowledged_at, found_at });
            }
            _ => {}
        }
    }
}

fn check_consumer(history: &History, violations: &mut Vec<Violation>) {
    for &(record, offset) in &history.consumed {
        if history.log.get(&offset) != Some(&record) {
            violations.push(Violation::ReadUncommitted { record, offset });
        }
    }
    let consumed: HashSet<_> = history.consumed.iter().collect();
    for (&offset, &record) in &history.log {
        if !consumed.contains(&(record, offset)) {
            violations.push(Violation::NeverConsumed { record, offset });
        }
    }
}

fn check_commits(history: &History, violations: &mut Vec<Violation>) {
    let stored = &history.stored_commits;
    let distinct: HashSet<_> = stored.iter().collect();
    let lost = history.commits.iter().filter(|offset| !distinct.contains(offset));
    violations.extend(lost.map(|&offset| Violation::CommitLost(offset)));

    // An answer may be lower than the commit, if an earlier try was held up and then stored after it.
    for &audit in &history.audits {
        let mut since = stored.iter().skip_while(|&&offset| offset != audit.acknowledged);
        if !since.any(|&offset| Some(offset) == audit.answer) {
            violations.push(Violation::CommitForgotten(audit));
        }
    }
}
