//! Times the planner on 200,000 partitions of three replicas that end up on 100 brokers.
//!
//! `cargo run --release -p klamm-metadata --example plan_benchmark`

use std::time::Instant;

use klamm_metadata::{Candidate, Host, Load, Placed, Scope, place, rebalance};
use klamm_wire::BrokerId;

const BROKERS: i32 = 100;
const TOPICS: usize = 2000;
const PARTITIONS_PER_TOPIC: usize = 100;
const REPLICATION_FACTOR: usize = 3;

fn main() {
    println!(
        "| brokers before | racks | plan | replicas copied | at least | replicas | leaders | GiB |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (before, racks) in [(100, 3), (90, 3), (110, 3), (50, 3), (90, 10), (90, 0), (110, 0)] {
        measure(before, racks);
    }
}

fn hosts(count: i32, racks: i32) -> Vec<Host> {
    let rack = |id: i32| id.checked_rem(racks).map(|rack| format!("zone{rack}"));
    (0..count).map(|id| Host { id: BrokerId(id), rack: rack(id) }).collect()
}

/// The partitions as a controller would have placed them, topic by topic.
fn created_on(hosts: Vec<Host>) -> Vec<Vec<BrokerId>> {
    let candidate = |Host { id, rack }| Candidate { id, rack, fenced: false };
    let brokers: Vec<Candidate> = hosts.into_iter().map(candidate).collect();
    let (mut load, mut layout) = (Load::default(), Vec::new());
    for _ in 0..TOPICS {
        let rows =
            place(&brokers, &load, &Load::default(), PARTITIONS_PER_TOPIC, REPLICATION_FACTOR);
        let rows = rows.expect("there are enough brokers");
        rows.iter().for_each(|row| load.add(row));
        layout.extend(rows);
    }
    layout
}

fn measure(before: i32, racks: i32) {
    let old = created_on(hosts(before, racks));
    // From 1 MiB to 8 GiB, with as many in each power of two.
    let mut rng = fastrand::Rng::with_seed(1);
    let partitions = old.iter().enumerate().map(|(index, replicas)| Placed {
        topic: index / PARTITIONS_PER_TOPIC,
        replicas,
        replication_factor: REPLICATION_FACTOR,
        bytes: (20.0 + 13.0 * rng.f64()).exp2() as u64,
        pinned: false,
    });
    let (partitions, hosts) = (partitions.collect::<Vec<_>>(), hosts(BROKERS, racks));

    let started = Instant::now();
    let changes = rebalance(&hosts, &partitions, Scope::Even).expect("there are enough brokers");
    let took = started.elapsed();

    let (mut new, mut copied) = (old.clone(), 0);
    for (index, replicas) in changes {
        copied += replicas.iter().filter(|id| !old[index].contains(id)).count();
        new[index] = replicas;
    }
    let (was, is): (Load, Load) = (old.iter().collect(), new.iter().collect());
    let gained = |host: &Host| is.replicas(host.id).saturating_sub(was.replicas(host.id));
    let range = |of: &dyn Fn(BrokerId) -> usize| {
        let values: Vec<usize> = hosts.iter().map(|host| of(host.id)).collect();
        format!("{} to {}", values.iter().min().unwrap_or(&0), values.iter().max().unwrap_or(&0))
    };
    let gibibytes = |id| {
        let held = new.iter().zip(&partitions).filter(|(replicas, _)| replicas.contains(&id));
        (held.map(|(_, placed)| placed.bytes).sum::<u64>() >> 30) as usize
    };
    println!(
        "| {before} | {racks} | {took:.0?} | {copied} | {} | {} | {} | {} |",
        hosts.iter().map(gained).sum::<usize>(),
        range(&|id| is.replicas(id)),
        range(&|id| is.leaders(id)),
        range(&gibibytes),
    );
}
