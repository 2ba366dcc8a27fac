//! Every target for speed and footprint in one run, as a table, JSON and a chart.

mod chart;
mod connections;
mod duel;
mod groups;
mod partitions;
mod perf_tools;
mod scrapes;
mod sheet;
mod start;
mod traffic;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};
use klamm_rig::wait;

use self::duel::Duel;
use self::sheet::Sheet;
use crate::cluster::Security;
use crate::{Options, report};

#[derive(Args)]
pub struct Plan {
    /// Measured rounds; in each, both contenders take a turn
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// The parts to run; by default all
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// The folder for benchmark.json and benchmark.svg
    #[arg(long, default_value = "target/benchmark")]
    out: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// RF 3, with the light generator
    Replicated,
    /// RF 1, with the light generator, beside the bare loop
    Single,
    /// RF 1 and RF 3 under TLS
    Tls,
    /// RF 1 and RF 3, with Kafka's perf tools
    PerfTools,
    /// From the start of the process to the first record, with up to 10 GiB of logs
    Start,
    /// Up to 50,000 partitions at RF 3
    Partitions,
    /// Up to 10,000 idle connections
    Connections,
    /// Up to 10,000 groups
    Groups,
    /// Scrapes of /metrics at 10,000 partitions
    Scrapes,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    wait::catch_signals()?;
    fs::create_dir_all(&plan.out).context("cannot make the folder for --out")?;
    let mut sheet = Sheet::begin(report::setting(options, plan.rounds)?);
    let measured = measure(plan, options, &mut sheet);
    // What was measured before a failure is worth keeping.
    fs::write(plan.out.join("benchmark.json"), sheet.to_json()?)?;
    fs::write(plan.out.join("benchmark.svg"), chart::draw(&sheet.rows)?)?;
    eprintln!("wrote benchmark.json and benchmark.svg in {}", plan.out.display());
    measured
}

fn measure(plan: &Plan, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let wants = |part| plan.only.is_empty() || plan.only.contains(&part);
    type Work = fn(&mut Duel, &mut Sheet) -> Result<()>;
    let works: [(usize, Part, Work); 2] =
        [(3, Part::Replicated, traffic::replicated), (1, Part::Single, traffic::single)];
    for (brokers, part, work) in works {
        // They share the clusters, so that Kafka keeps its compiled code.
        let works = [(part, work), (Part::PerfTools, perf_tools::measure)];
        if works.iter().any(|&(part, _)| wants(part)) {
            let mut duel = Duel::start(brokers, Security::Plain, plan.rounds, options)?;
            duel.note_idle_memory("at the start", sheet)?;
            let mut wanted = works.iter().filter(|&&(part, _)| wants(part));
            wanted.try_for_each(|(_, work)| work(&mut duel, sheet))?;
            duel.note_idle_memory("after all that", sheet)?;
        }
    }
    for brokers in [1, 3].into_iter().filter(|_| wants(Part::Tls)) {
        traffic::encrypted(&mut Duel::start(brokers, Security::Tls, plan.rounds, options)?, sheet)?;
    }

    type Alone = fn(u32, &Options, &mut Sheet) -> Result<()>;
    let alone: [(Part, Alone); 5] = [
        (Part::Start, start::measure),
        (Part::Connections, connections::measure),
        (Part::Groups, groups::measure),
        (Part::Scrapes, scrapes::measure),
        (Part::Partitions, partitions::measure),
    ];
    let mut wanted = alone.iter().filter(|&&(part, _)| wants(part));
    wanted.try_for_each(|(_, measure)| measure(plan.rounds, options, sheet))
}
