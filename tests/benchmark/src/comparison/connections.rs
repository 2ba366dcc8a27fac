//! What idle connections cost a broker, and the clients that are active.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use klamm_rig::process::Process;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::sheet::{LINEAR, Sheet, Target, UNMOVED};
use super::traffic::USUAL;
use crate::Options;
use crate::cluster::Cluster;

const IDLE: usize = 10_000;
const WORK: &str = "10,000 idle connections";
const RECORDS_PER_SECOND: f64 = 30_000.0;
const TURN: Duration = Duration::from_secs(3);

pub fn measure(rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    let (quiet, crowded) = (Cluster::of_klamm(1, "", options)?, Cluster::of_klamm(1, "", options)?);
    let open = |cluster: &Cluster, count| {
        let before = cluster.mean_per_broker(Process::resident_mib)?;
        let start = Instant::now();
        let clients = cluster
            .load
            .open_idle(count)
            .context("this needs a hard limit of 16,000 open files")?;
        let seconds = start.elapsed().as_secs_f64();
        anyhow::Ok((clients, cluster.mean_per_broker(Process::resident_mib)? - before, seconds))
    };
    let (_, few_mib, few_seconds) = open(&quiet, IDLE / 10)?;
    let (_idle, mib, seconds) = open(&crowded, IDLE)?;
    let each_kib = mib * 1024.0 / IDLE as f64;
    sheet.alone(format_args!("{WORK}: resident KiB each"), Target::AtMost(8.0), [each_kib]);
    sheet.beside(format_args!("{WORK}: resident MiB"), "1,000", LINEAR, [(mib, few_mib)]);
    sheet.beside(format_args!("{WORK}: s to open them"), "1,000", LINEAR, [(seconds, few_seconds)]);

    let p99_ms = |cluster: &Cluster, round| {
        cluster.with_topic(&format!("turn{round}"), USUAL.partitions, |topic| {
            Ok(cluster.load.pace(topic, USUAL.shape, RECORDS_PER_SECOND, TURN)?.percentile_ms(99.0))
        })
    };
    let round = |round| Ok((p99_ms(&crowded, round)?, p99_ms(&quiet, round)?));
    let rounds = (0..=rounds).map(round).collect::<Result<Vec<_>>>()?;
    let name = format_args!("{WORK}: the active clients' p99, ms");
    sheet.beside(name, "none", UNMOVED, rounds.into_iter().skip(1));
    Ok(())
}
