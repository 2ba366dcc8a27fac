//! Damage to transactions.

use crate::checker::transactions::Outcome::{Abandoned, Aborted, Committed, InDoubt, Unfinished};
use crate::checker::transactions::Violation::*;
use crate::checker::transactions::{Ends, History, Log, Outcome, Tally, Transaction, Write, check};

const A0: Write = Write { transaction: 0, position: 0 };
const A1: Write = Write { transaction: 0, position: 1 };
const B0: Write = Write { transaction: 1, position: 0 };
const B1: Write = Write { transaction: 1, position: 1 };

/// A record's position is its partition.
fn log(writes: &[Write]) -> Log {
    writes
        .iter()
        .zip(0..)
        .map(|(&write, offset)| ((write.position as i32, offset), write))
        .collect()
}

/// One producer has committed A and ended B so. Both consumers read `visible`.
fn history(outcome: Outcome, visible: &[Write]) -> History {
    let transaction = |outcome| Transaction { sent: 2, outcome, ..Default::default() };
    History {
        transactions: vec![transaction(Committed), transaction(outcome)],
        acknowledged: vec![A0, A1, B0, B1],
        consumed: log(visible).into_iter().collect(),
        visible: log(visible),
        written: log(&[A0, A1, B0, B1]),
        ends: vec![Ends { partition: "t-0".into(), last_stable: 6, high_watermark: 6 }],
    }
}

/// B's producer was fenced between its two records, and the second was refused.
fn with_zombie(outcome: Outcome, visible: &[Write]) -> History {
    let mut history = history(outcome, visible);
    history.transactions[1].fenced_after = Some(1);
    History { acknowledged: vec![A0, A1, B0], written: log(&[A0, A1, B0]), ..history }
}

#[test]
fn a_commit_in_doubt_may_go_either_way_and_a_consumer_may_read_again() {
    assert_eq!(check(&history(InDoubt, &[A0, A1])), []);
    let mut history = history(InDoubt, &[A0, A1, B0, B1]);
    history.consumed.push(history.consumed[0]);
    assert_eq!(check(&history), []);
}

#[test]
fn an_aborted_read_is_caught_live_or_at_the_end() {
    for outcome in [Aborted, Abandoned, Unfinished] {
        let (sound, leaky) = (history(outcome, &[A0, A1]), history(outcome, &[A0, A1, B0]));
        assert_eq!(check(&sound), []);
        assert_eq!(check(&leaky), [AbortedRead(B0)]);
        assert_eq!(
            check(&History { consumed: leaky.consumed, ..sound.clone() }),
            [AbortedRead(B0)]
        );
        assert_eq!(check(&History { visible: leaky.visible, ..sound }), [AbortedRead(B0)]);
    }
}

#[test]
fn a_lost_transaction_is_caught() {
    assert_eq!(check(&history(Committed, &[A0, A1])), [Lost { transaction: 1 }]);
}

#[test]
fn a_torn_transaction_is_caught_even_if_in_doubt() {
    for outcome in [Committed, InDoubt] {
        let violations = check(&history(outcome, &[A0, A1, B1]));
        assert_eq!(violations, [Torn { transaction: 1, missing: vec![0] }]);
    }
}

#[test]
fn a_zombies_write_is_caught_whether_acknowledged_or_only_stored() {
    let sound = with_zombie(InDoubt, &[A0, A1]);
    assert_eq!(check(&sound), []);
    let all = [A0, A1, B0, B1];
    assert_eq!(check(&History { acknowledged: all.into(), ..sound.clone() }), [FencedWrite(B1)]);
    assert_eq!(check(&History { written: log(&all), ..sound }), [FencedWrite(B1)]);
}

#[test]
fn a_zombies_commit_is_caught_whether_acknowledged_or_only_visible() {
    assert_eq!(check(&with_zombie(Committed, &[A0, A1])), [FencedCommit { transaction: 1 }]);
    assert_eq!(check(&with_zombie(InDoubt, &[A0, A1, B0])), [AbortedRead(B0)]);
}

#[test]
fn a_stuck_last_stable_offset_is_caught() {
    let mut history = history(Abandoned, &[A0, A1]);
    history.ends[0].last_stable = 2;
    assert_eq!(check(&history), [Stuck(history.ends[0].clone())]);
}

#[test]
fn a_repeated_reordered_or_invented_record_is_caught() {
    assert_eq!(check(&history(Committed, &[A0, A1, B0, B1, B1])), [Duplicated(B1)]);
    let violations = check(&history(Committed, &[B0, A0, A1, B1]));
    assert_eq!(violations, [Reordered { write: A0, after: B0 }]);
    for write in [Write { position: 2, ..A0 }, Write { transaction: 2, ..A0 }] {
        assert_eq!(check(&history(Aborted, &[A0, A1, write])), [NeverSent(write)]);
    }
}

#[test]
fn a_live_consumer_that_differs_from_the_last_is_caught() {
    let (without, with) = (history(InDoubt, &[A0, A1]), history(InDoubt, &[A0, A1, B0, B1]));
    let early = History { consumed: with.consumed.clone(), ..without.clone() };
    assert_eq!(check(&early), [B0, B1].map(TakenBack));
    assert_eq!(check(&History { consumed: without.consumed, ..with }), [B0, B1].map(NeverConsumed));
}

#[test]
fn only_transactions_that_reached_the_log_are_counted() {
    let one = || Tally { commits: 1, aborts: 0, fencings: 0, timeouts: 0 };
    assert_eq!(Tally::of(&history(Aborted, &[])), Tally { aborts: 1, ..one() });
    assert_eq!(Tally::of(&history(Abandoned, &[])), Tally { timeouts: 1, ..one() });
    assert_eq!(Tally::of(&with_zombie(InDoubt, &[])), Tally { fencings: 1, ..one() });
    assert_eq!(Tally::of(&History { written: log(&[A0]), ..history(Aborted, &[]) }), one());
}

#[test]
fn a_run_that_did_too_little_has_proved_nothing() {
    let enough = Tally { commits: 50, aborts: 12, fencings: 3, timeouts: 2 };
    assert!(enough.shortfalls(25).is_empty());
    assert_eq!(Tally { commits: 49, ..enough }.shortfalls(25), ["commits"]);
    assert_eq!(Tally { aborts: 11, ..enough }.shortfalls(25), ["aborts"]);
    assert_eq!(Tally { fencings: 2, ..enough }.shortfalls(25), ["fencings"]);
    assert_eq!(Tally { timeouts: 1, ..enough }.shortfalls(25), ["timeouts"]);
}
