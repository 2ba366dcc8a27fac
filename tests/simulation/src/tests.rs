//! The quick set of seeds.

use crate::faults::Fault;
use crate::tally::Tally;
use crate::world::World;

#[test]
fn the_promises_hold_for_the_first_seeds() {
    let run = |seed| {
        println!("seed {seed}");
        World::new(seed, false).run()
    };
    let tally: Tally = (0..100).map(run).sum();
    // A simulation that never gets into trouble proves nothing.
    let troubles = [
        "elections by log",
        "rebuilds",
        "swaps in doubt",
        "truncations",
        "duplicates",
        "logs moved away",
        "cancelled moves",
        "transactions committed: original",
        "transactions committed: v2",
        "transactions aborted",
        "offsets committed in transactions",
        "aborted batches skipped",
        "commits refused",
        "fenced requests refused",
    ];
    for what in Fault::ALL.map(Fault::name).into_iter().chain(troubles) {
        assert!(tally.get(what) > 0, "no {what} in\n{tally}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| World::new(seed, false).digest();
    assert_eq!(trace(7), trace(7));
    assert_ne!(trace(7), trace(8));
}
