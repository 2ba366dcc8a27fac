//! Damage to plain records and committed offsets.

use crate::checker::records::{Audit, History, Record, Violation, check};

const A0: Record = Record { producer: 0, number: 0 };
const A1: Record = Record { producer: 0, number: 1 };
const B0: Record = Record { producer: 1, number: 0 };

/// A history in which the consumer read this log, and all three records were acknowledged.
fn with_log(log: &[Record]) -> History {
    History {
        acknowledged: vec![(A0, None), (A1, None), (B0, None)],
        consumed: log.iter().copied().zip(0..).collect(),
        commits: vec![1, 3],
        audits: vec![Audit { acknowledged: 3, answer: Some(3) }],
        log: (0..).zip(log.iter().copied()).collect(),
        stored_commits: vec![1, 3],
    }
}

fn sound() -> History {
    History {
        acknowledged: vec![(A0, Some(0)), (A1, Some(1)), (B0, Some(2))],
        ..with_log(&[A0, A1, B0])
    }
}

#[test]
fn producers_may_interleave_and_a_consumer_may_read_again() {
    assert_eq!(check(&sound()), []);
    let mut history = with_log(&[A0, B0, A1]);
    history.consumed.push((B0, 1));
    assert_eq!(check(&history), []);
}

#[test]
fn a_lost_record_is_caught() {
    assert_eq!(check(&with_log(&[A0, B0])), [Violation::Lost(A1)]);
    assert_eq!(check(&with_log(&[])), [A0, A1, B0].map(Violation::Lost));
}

#[test]
fn a_duplicated_record_is_caught() {
    assert_eq!(
        check(&with_log(&[A0, A1, B0, A0])),
        [Violation::Duplicated { record: A0, offsets: [0, 3] }]
    );
}

#[test]
fn a_reordered_record_is_caught() {
    assert_eq!(
        check(&with_log(&[A1, B0, A0])),
        [Violation::Reordered { record: A0, offset: 2, after: A1 }]
    );
}

#[test]
fn a_record_away_from_its_acknowledged_offset_is_caught() {
    let mut history = sound();
    history.acknowledged[2].1 = Some(1);
    assert_eq!(check(&history), [Violation::Moved { record: B0, acknowledged_at: 1, found_at: 2 }]);
}

#[test]
fn a_record_that_nobody_wrote_is_caught() {
    let record = Record { producer: 7, number: 0 };
    assert_eq!(
        check(&with_log(&[A0, A1, B0, record])),
        [Violation::Unexpected { record, offset: 3 }]
    );
}

#[test]
fn a_gap_between_offsets_is_caught() {
    let mut history = with_log(&[A0, A1]);
    history.log.insert(5, B0);
    history.consumed.push((B0, 5));
    assert_eq!(check(&history), [Violation::Gap { from: 2, to: 5 }]);
}

#[test]
fn a_read_that_the_log_takes_back_is_caught() {
    let mut history = sound();
    history.consumed.insert(1, (B0, 1));
    assert_eq!(check(&history), [Violation::ReadUncommitted { record: B0, offset: 1 }]);
}

#[test]
fn a_record_that_the_consumer_never_got_is_caught() {
    let mut history = sound();
    history.consumed.remove(1);
    assert_eq!(check(&history), [Violation::NeverConsumed { record: A1, offset: 1 }]);
}

#[test]
fn a_lost_commit_is_caught_even_under_a_later_one() {
    let history = History { stored_commits: vec![3], ..sound() };
    assert_eq!(check(&history), [Violation::CommitLost(1)]);
}

#[test]
fn a_coordinator_that_forgets_a_stored_commit_is_caught() {
    for answer in [None, Some(1), Some(9)] {
        let audit = Audit { acknowledged: 3, answer };
        let history = History { audits: vec![audit], ..sound() };
        assert_eq!(check(&history), [Violation::CommitForgotten(audit)]);
    }
}

#[test]
fn an_unacknowledged_commit_may_be_stored_early_or_late() {
    for (stored_commits, answer) in [(vec![1, 3, 4], 4), (vec![1, 3, 2], 2)] {
        let audits = vec![Audit { acknowledged: 3, answer: Some(answer) }];
        assert_eq!(check(&History { stored_commits, audits, ..sound() }), []);
    }
}
