//! What the planner promises, over many shapes of cluster, and some plans to read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use insta::assert_snapshot;
use klamm_metadata::{
    Candidate, Host, Load, Placed, PlacementError, Scope, place, rebalance, stages,
};
use klamm_wire::BrokerId;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::cluster::ids;
use crate::flow::Network;

const MIB: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
struct Row {
    topic: usize,
    replicas: Vec<BrokerId>,
    factor: usize,
    bytes: u64,
    pinned: bool,
}

fn row(topic: usize, replicas: Vec<BrokerId>, bytes: u64) -> Row {
    Row { topic, factor: replicas.len(), replicas, bytes, pinned: false }
}

/// A broker for each letter, which names its rack; `-` has none.
fn hosts(racks: &str) -> Vec<Host> {
    let host =
        |(id, rack)| Host { id: BrokerId(id), rack: (rack != '-').then(|| String::from(rack)) };
    (0..).zip(racks.chars()).map(host).collect()
}

/// Topics of so many partitions and replicas, as the controller would create them.
fn created(hosts: &[Host], topics: &[(usize, usize)]) -> Vec<Row> {
    let candidate = |it: &Host| Candidate { id: it.id, rack: it.rack.clone(), fenced: false };
    let (brokers, mut rows) = (hosts.iter().map(candidate).collect::<Vec<_>>(), Vec::new());
    for (topic, &(partitions, factor)) in topics.iter().enumerate() {
        let placed = place(&brokers, &load(&rows), &Load::default(), partitions, factor).unwrap();
        rows.extend(placed.into_iter().map(|replicas| row(topic, replicas, MIB)));
    }
    rows
}

fn placed(rows: &[Row]) -> Vec<Placed<'_>> {
    let placed = rows.iter().map(|Row { topic, replicas, factor, bytes, pinned }| Placed {
        topic: *topic,
        replicas,
        replication_factor: *factor,
        bytes: *bytes,
        pinned: *pinned,
    });
    placed.collect()
}

fn plan(
    hosts: &[Host],
    rows: &[Row],
    scope: Scope,
) -> Result<Vec<(usize, Vec<BrokerId>)>, PlacementError> {
    rebalance(hosts, &placed(rows), scope)
}

fn after(hosts: &[Host], rows: &[Row], scope: Scope) -> Vec<Row> {
    let mut moved = rows.to_vec();
    for (index, replicas) in plan(hosts, rows, scope).unwrap() {
        assert_ne!(replicas, rows[index].replicas);
        moved[index].replicas = replicas;
    }
    moved
}

fn load<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Load {
    rows.into_iter().map(|row| &row.replicas).collect()
}

fn bytes_on(rows: &[Row], id: BrokerId) -> u64 {
    rows.iter().filter(|row| row.replicas.contains(&id)).map(|row| row.bytes).sum()
}

fn copies(before: &[Row], after: &[Row]) -> usize {
    let new = |(old, new): (&Row, &Row)| {
        new.replicas.iter().filter(|id| !old.replicas.contains(id)).count()
    };
    before.iter().zip(after).map(new).sum()
}

/// No plan that ends with these counts can copy less.
fn least_copies(hosts: &[Host], before: &[Row], after: &[Row]) -> usize {
    let (before, after) = (load(before), load(after));
    hosts.iter().map(|it| after.replicas(it.id).saturating_sub(before.replicas(it.id))).sum()
}

/// What the best plan that ends with these counts copies. Racks can put it above `least_copies`.
fn fewest_copies(hosts: &[Host], before: &[Row], after: &[Row]) -> usize {
    // So that no saving of copies is worth sharing a rack.
    const SHARING: i64 = 1 << 20;
    let (mut network, counts) = (Network::default(), load(after));
    let (source, sink) = (network.node(), network.node());
    let seats: Vec<usize> = hosts.iter().map(|_| network.node()).collect();
    for (host, &seat) in hosts.iter().zip(&seats) {
        network.connect(seat, sink, counts.replicas(host.id), 0);
    }
    for row in before {
        let (partition, mut racks) = (network.node(), BTreeMap::new());
        network.connect(source, partition, row.factor, 0);
        for (host, &seat) in hosts.iter().zip(&seats) {
            let rack = *racks.entry(host.rack.as_ref().ok_or(host.id)).or_insert_with(|| {
                let rack = network.node();
                network.connect(partition, rack, 1, 0);
                network.connect(partition, rack, row.factor, SHARING);
                rack
            });
            network.connect(rack, seat, 1, (!row.replicas.contains(&host.id)).into());
        }
    }
    (network.least_cost(source, sink) % SHARING) as usize
}

fn racks_of(hosts: &[Host], replicas: &[BrokerId]) -> usize {
    let holders = hosts.iter().filter(|host| replicas.contains(&host.id));
    holders.map(|host| host.rack.as_ref().ok_or(host.id)).collect::<BTreeSet<_>>().len()
}

/// Every set of `factor` hosts that is on as many racks as any is.
fn widest_sets(hosts: &[Host], factor: usize) -> Vec<Vec<BrokerId>> {
    let members =
        |bits: u32| hosts.iter().map(|it| it.id).filter(|id| bits >> id.0 & 1 == 1).collect();
    let sets = (0_u32..1 << hosts.len()).filter(|bits| bits.count_ones() as usize == factor);
    let mut sets: Vec<Vec<BrokerId>> = sets.map(members).collect();
    let widest = sets.iter().map(|set| racks_of(hosts, set)).max();
    sets.retain(|set| Some(racks_of(hosts, set)) == widest);
    sets
}

/// The least sum of the squares of the brokers' counts, by trying each row's every choice.
fn most_even(choices: impl Iterator<Item = Vec<Vec<BrokerId>>>) -> usize {
    let mut reachable = BTreeSet::from([[0_usize; 8]]);
    for sets in choices {
        let with = |mut counts: [usize; 8], set: &[BrokerId]| {
            set.iter().for_each(|id| counts[id.0 as usize] += 1);
            counts
        };
        reachable = reachable.iter().flat_map(|it| sets.iter().map(|set| with(*it, set))).collect();
    }
    reachable.iter().map(|counts| counts.iter().map(|count| count * count).sum()).min().unwrap()
}

fn spread(hosts: &[Host], count: impl Fn(BrokerId) -> usize) -> usize {
    let counts: BTreeSet<usize> = hosts.iter().map(|host| count(host.id)).collect();
    counts.last().unwrap() - counts.first().unwrap()
}

/// Any layout at all, with replicas on one broker more than there are hosts.
fn any_cluster(
    most_hosts: usize,
    most_rows: usize,
) -> impl Strategy<Value = (Vec<Host>, Vec<Row>)> {
    vec("[abc-]", 1..=most_hosts).prop_flat_map(move |racks| {
        let hosts = hosts(&racks.concat());
        let (brokers, widest) = (Vec::from_iter(0..=hosts.len() as i32), hosts.len().min(4));
        let replicas = subsequence(brokers, 1..=widest).prop_shuffle();
        let factor = proptest::option::weighted(0.2, 1..=widest);
        let row = (0..3_usize, replicas, factor, 0..14_u32).prop_map(
            |(topic, replicas, factor, size)| {
                let row = row(topic, ids(&replicas), MIB << size);
                Row { factor: factor.unwrap_or(row.factor), ..row }
            },
        );
        let rows = vec(row, 0..=most_rows).prop_map(|mut rows| {
            rows.sort_by_key(|row| row.topic);
            rows
        });
        (Just(hosts), rows)
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_plan_is_valid_and_leaves_nothing_to_plan(
        (hosts, mut rows) in any_cluster(7, 40),
        pins in vec(any::<prop::sample::Index>(), 0..3),
    ) {
        for pin in pins.iter().take(rows.len()) {
            pin.get_mut(&mut rows).pinned = true;
        }
        let moved = after(&hosts, &rows, Scope::Even);
        for (old, new) in rows.iter().zip(&moved) {
            let mut set = new.replicas.clone();
            set.sort();
            let is_valid = widest_sets(&hosts, new.factor).contains(&set);
            prop_assert!(if old.pinned { old == new } else { is_valid }, "{:?}", new);
        }
        prop_assert_eq!(plan(&hosts, &moved, Scope::Even).unwrap(), []);
    }

    #[test]
    fn no_layout_has_more_even_replicas_and_no_order_more_even_leaders((hosts, rows) in any_cluster(5, 7)) {
        let moved = after(&hosts, &rows, Scope::Even);
        let load = load(&moved);
        let squares = |count: fn(&Load, BrokerId) -> usize| {
            hosts.iter().map(|host| count(&load, host.id).pow(2)).sum::<usize>()
        };
        let layouts = rows.iter().map(|row| widest_sets(&hosts, row.factor));
        prop_assert_eq!(squares(Load::replicas), most_even(layouts));
        let orders = moved.iter().map(|row| row.replicas.iter().map(|&id| vec![id]).collect());
        prop_assert_eq!(squares(Load::leaders), most_even(orders));
    }

    #[test]
    fn scaling_copies_little_more_than_it_must(
        racks in 0..4_usize,
        (old, new) in (3..12_usize, 3..12_usize),
        topics in vec((1..30_usize, 1..=3_usize), 1..6),
    ) {
        let names = ["-", "a", "ab", "abc"][racks].repeat(12);
        let (hosts, rows) = (hosts(&names[..new]), created(&hosts(&names[..old]), &topics));
        let moved = after(&hosts, &rows, Scope::Even);
        let copies = copies(&rows, &moved);
        let is_near = |least: usize| copies <= least + least / 10 + 2;
        // The exact figure takes long, and is never lower.
        if !is_near(least_copies(&hosts, &rows, &moved)) {
            let fewest = fewest_copies(&hosts, &rows, &moved);
            prop_assert!(fewest <= copies && is_near(fewest), "{copies} copies, and {fewest} would do");
        }
    }

    #[test]
    fn only_what_is_necessary_adds_or_drops_replicas_and_no_more((hosts, rows) in any_cluster(7, 40)) {
        for (old, new) in rows.iter().zip(after(&hosts, &rows, Scope::Necessary)) {
            let hosted = old.replicas.iter().filter(|id| (id.0 as usize) < hosts.len()).count();
            let kept = new.replicas.iter().filter(|id| old.replicas.contains(id)).count();
            prop_assert_eq!((new.replicas.len(), kept), (old.factor, hosted.min(old.factor)));
        }
    }

    /// As the operator does it: it keeps no plan, and starts a few stages at a time.
    #[test]
    fn planning_afresh_after_every_few_moves_comes_to_an_end(
        (hosts, start) in any_cluster(6, 24),
        at_once in 1..4_usize,
    ) {
        let whole = copies(&start, &after(&hosts, &start, Scope::Even));
        let (mut rows, mut copied) = (start.clone(), 0);
        loop {
            let (before, mut changes) = (rows.clone(), plan(&hosts, &rows, Scope::Even).unwrap());
            let set = |ids: &[BrokerId]| BTreeSet::from_iter(ids.to_vec());
            changes.retain(|(index, new)| set(new) != set(&rows[*index].replicas));
            if changes.is_empty() {
                break;
            }
            let stages = stages(&hosts, &placed(&rows), changes);
            prop_assert!(!stages.is_empty(), "a plan copies and gains nothing");
            for (index, replicas) in stages.into_iter().take(at_once).flatten() {
                rows[index].replicas = replicas;
            }
            copied += copies(&before, &rows);
            prop_assert!(copied <= 2 * whole + 4, "{copied} copies for a plan of {whole}");
        }
    }
}

fn table(hosts: &[Host], before: &[Row], after: &[Row]) -> String {
    let topics: Vec<&[Row]> = after.chunk_by(|a, b| a.topic == b.topic).collect();
    let (copies, least) = (copies(before, after), least_copies(hosts, before, after));
    let mut table = format!("{copies} copies, and {least} at least\n");
    for Host { id, rack } in hosts {
        let share =
            |rows: &[Row]| format!("{:2}/{:<2}", load(rows).replicas(*id), load(rows).leaders(*id));
        let of_topics: Vec<String> = topics.iter().map(|rows| share(rows)).collect();
        let (rack, size) = (rack.as_deref().unwrap_or("-"), bytes_on(after, *id) / MIB);
        writeln!(
            table,
            "  {id} {rack}  {}  by topic {}  {size} MiB",
            share(after),
            of_topics.join(" ")
        )
        .unwrap();
    }
    table
}

#[test]
fn brokers_come_and_go() {
    let mut transcript = "Each share is replicas/leaders.\n".to_owned();
    for steps in
        [&["---", "-----", "---"][..], &["abc", "abcab", "abcabc", "abca"], &["aab", "aabc"]]
    {
        let mut rows = created(&hosts(steps[0]), &[(50, 3), (12, 3), (6, 1)]);
        for pair in steps.windows(2) {
            let moved = after(&hosts(pair[1]), &rows, Scope::Even);
            write!(
                transcript,
                "\n{} to {}: {}",
                pair[0],
                pair[1],
                table(&hosts(pair[1]), &rows, &moved)
            )
            .unwrap();
            rows = moved;
        }
    }
    assert_snapshot!(transcript);
}

#[test]
fn large_partitions_that_share_a_broker_are_swapped_for_small_ones() {
    let hosts = hosts("----");
    let size = |index| if index % 4 == 0 { 1000 * MIB } else { 10 * MIB };
    let rows: Vec<Row> = (0..32).map(|index| row(0, ids(&[index % 4]), size(index))).collect();
    let moved = after(&hosts, &rows, Scope::Even);
    assert_eq!(spread(&hosts, |id| bytes_on(&moved, id) as usize), 0);
    assert_eq!(copies(&rows, &moved), 12);

    let shrunk: Vec<Row> =
        rows.iter().map(|it| Row { bytes: it.bytes / 200, ..it.clone() }).collect();
    assert_eq!(plan(&hosts, &shrunk, Scope::Even).unwrap(), [], "40 MiB is not worth a move");
}

#[test]
fn new_brokers_get_their_part_of_the_bytes_whatever_the_sizes() {
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rows = created(&hosts("abcabc"), &[(60, 3), (60, 3), (30, 2)]);
        rows.iter_mut().for_each(|row| row.bytes = MIB << rng.u32(..13));
        let hosts = hosts("abcabcabc");
        let moved = after(&hosts, &rows, Scope::Even);
        let sizes: BTreeSet<u64> = hosts.iter().map(|host| bytes_on(&moved, host.id)).collect();
        assert!(sizes.last().unwrap() * 5 <= sizes.first().unwrap() * 6, "{seed}: {sizes:?}");
        assert!(copies(&rows, &moved) * 10 <= least_copies(&hosts, &rows, &moved) * 12, "{seed}");
    }
}

#[test]
fn a_new_replication_factor_keeps_the_leaders_and_is_even() {
    let hosts = hosts("abcabc");
    let mut rows = created(&hosts, &[(12, 2)]);
    for factor in [3, 1] {
        rows.iter_mut().for_each(|row| row.factor = factor);
        let moved = after(&hosts, &rows, Scope::Necessary);
        assert!(rows.iter().zip(&moved).all(|(old, new)| old.replicas[0] == new.replicas[0]));
        assert!(moved.iter().all(|row| racks_of(&hosts, &row.replicas) == factor));
        assert!(spread(&hosts, |id| load(&moved).replicas(id)) <= 1, "{moved:?}");
        rows = moved;
    }
}

#[test]
fn too_few_hosts_are_refused() {
    let rows = [row(0, ids(&[0, 1, 2]), 0)];
    let refusal = PlacementError::TooFewBrokers { replication_factor: 3, brokers: 2 };
    assert_eq!(plan(&hosts("--"), &rows, Scope::Even), Err(refusal));
    assert_eq!(plan(&[], &[], Scope::Even), Ok(vec![]));
}
