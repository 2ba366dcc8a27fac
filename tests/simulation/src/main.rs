//! A cluster in one thread. The controller's, replicas' and coordinators' rules are the broker's
//! own code; the network, clock, store and disks are simulated, and one seed decides all they do.

mod broker;
mod checks;
mod clients;
mod disk;
mod env;
mod faults;
mod message;
mod network;
mod node;
mod store;
mod tally;
#[cfg(test)]
mod tests;
mod world;

use std::cell::Cell;
use std::num::NonZero;
use std::{panic, process, thread};

use clap::Parser;

use self::tally::Tally;
use self::world::World;

/// Simulates one cluster for each seed, and stops at the first broken promise.
#[derive(Parser)]
struct Options {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run.
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// Print every event.
    #[arg(long)]
    trace: bool,
    /// One for each core by default.
    #[arg(long)]
    threads: Option<NonZero<usize>>,
}

thread_local! {
    static SEED: Cell<u64> = const { Cell::new(0) };
}

fn main() {
    let Options { seed, count, trace, threads } = Options::parse();
    panic::set_hook(Box::new(|failure| {
        eprintln!("seed {} {failure}", SEED.get());
        process::exit(1);
    }));
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let share = |first| {
        let seeds = (seed..seed.saturating_add(count)).skip(first).step_by(threads);
        seeds
            .inspect(|&seed| SEED.set(seed))
            .map(|seed| World::new(seed, trace).run())
            .sum::<Tally>()
    };
    let total: Tally = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a panic ends the process")).sum()
    });
    println!("{count} seeds from {seed} passed\n{total}");
}
