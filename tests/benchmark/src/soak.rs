//! Runs three brokers under retention, compaction and group churn, and checks that their memory and
//! their open files stay flat.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use klamm_rig::process::Process;
use klamm_rig::wait;

use crate::Options;
use crate::cluster::Cluster;
use crate::load::{Extent, Shape, Topic, Traffic};
use crate::report::{figure, median};

const BROKERS: usize = 3;
const PARTITIONS: usize = 12;
const SETTINGS: &str = "log.retention.check.interval.ms=2000
    log.cleaner.backoff.ms=2000
    offsets.topic.segment.bytes=1048576";
const SMALL_SEGMENTS: (&str, &str) = ("segment.bytes", "1048576");
/// The offsets topic would keep those of deleted groups for a day, and so not level off within the run.
const BRIEF_TOMBSTONES: (&str, &str) = ("delete.retention.ms", "10000");

/// The least that a step takes. The constants below say what it does.
const STEP: Duration = Duration::from_secs(1);
const STREAM: Traffic =
    Traffic { shape: Shape::USUAL, partitions: PARTITIONS, connections: PARTITIONS, in_flight: 5 };
const STREAM_EXTENT: Extent = Extent { time: Duration::MAX, bytes: 2 << 20 };
const KEYED_REQUESTS: usize = 4;
const GROUPS: usize = 20;
const KEYS: u32 = 500;

/// The run is judged in this many stretches, of which the first fills the logs and the caches.
const STRETCHES: usize = 6;
/// How far the last stretch's median may lie above the second's.
const FLAT: f64 = 1.1;
const MEASURES: [&str; 4] = ["resident MiB", "open files", "sockets", "MiB on disk"];

#[derive(Args)]
pub struct Plan {
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=1440))]
    minutes: u32,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    wait::catch_signals()?;
    let mut cluster = Cluster::of_klamm(BROKERS, SETTINGS, options)?;
    let create =
        |name, policy| cluster.load.create_topic(name, PARTITIONS, &[SMALL_SEGMENTS, policy]);
    let stream = create("stream", ("retention.bytes", "4194304"))?;
    let table = create("table", ("cleanup.policy", "compact"))?;
    cluster.load.configure_topic("__consumer_offsets", BRIEF_TOMBSTONES)?;

    let (start, mut samples, mut positions) = (Instant::now(), Vec::new(), [0; PARTITIONS]);
    while start.elapsed() < Duration::from_mins(plan.minutes.into()) {
        let began = Instant::now();
        let stepped = step(&cluster, (&stream, &mut positions), &table, samples.len());
        cluster.ensure_running().and(stepped)?;
        wait::sleep(STEP.saturating_sub(began.elapsed()))?;
        samples.push(sample(&cluster)?);
    }
    let (steps, records) = (samples.len(), positions.iter().sum::<i64>());
    let keyed = cluster.load.count_records(&table)?;
    println!("{records} records read back, {keyed} keyed records, {} groups.\n", steps * GROUPS);
    judge(&samples)
}

fn step(
    Cluster { load, .. }: &Cluster,
    (stream, positions): (&Topic, &mut [i64]),
    table: &Topic,
    number: usize,
) -> Result<()> {
    load.verify_from(stream, positions, &load.produce(stream, STREAM, STREAM_EXTENT)?)?;
    for _ in 0..KEYED_REQUESTS {
        let batch = Shape::USUAL.keyed_batch(|| Some(fastrand::u32(..KEYS).to_string()));
        load.write_to_all(table, &batch)?;
    }
    let groups: Vec<_> = (0..GROUPS).map(|group| format!("group-{number}-{group}")).collect();
    load.churn_groups(&groups, stream)
}

/// Per broker, in the order of [`MEASURES`].
fn sample(cluster: &Cluster) -> Result<[f64; 4]> {
    Ok([
        cluster.mean_per_broker(Process::resident_mib)?,
        cluster.mean_per_broker(|broker| Ok(broker.open_files()?.files as f64))?,
        cluster.mean_per_broker(|broker| Ok(broker.open_files()?.sockets as f64))?,
        cluster.stored_bytes()? as f64 / f64::from(1 << 20) / BROKERS as f64,
    ])
}

fn judge(samples: &[[f64; 4]]) -> Result<()> {
    ensure!(samples.len() >= STRETCHES, "too few steps were taken to judge by");
    println!("| per broker | the median of each sixth of the run |\n|---|---|");
    let mut growing = Vec::new();
    for (place, name) in MEASURES.into_iter().enumerate() {
        let stretches = samples.rchunks_exact(samples.len() / STRETCHES).take(STRETCHES).rev();
        let medians: Vec<_> = stretches.map(|it| median(it.iter().map(|it| it[place]))).collect();
        let figures: Vec<_> = medians.iter().copied().map(figure).collect();
        println!("| {name} | {} |", figures.join(", "));
        growing.extend((medians[STRETCHES - 1] > medians[1] * FLAT).then_some(name));
    }
    ensure!(growing.is_empty(), "these kept growing: {}", growing.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_fails_the_run_unless_it_ends_early() {
        let run = |files: fn(u32) -> u32| {
            judge(&(0..60).map(|step| [10.0, files(step).into(), 5.0, 100.0]).collect::<Vec<_>>())
        };
        assert!(run(|step| 20 + 10 * step.min(9)).is_ok());
        let error = run(|step| 100 + step).unwrap_err();
        assert_eq!(error.to_string(), "these kept growing: open files");
    }
}
