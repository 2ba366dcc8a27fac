//! What ten times the consumer groups cost.

use anyhow::Result;
use klamm_rig::process::Process;

use super::sheet::{LINEAR, Sheet};
use crate::Options;
use crate::cluster::Cluster;

const GROUPS: usize = 10_000;
const PARTITIONS: usize = 12;
const WORK: &str = "10,000 groups";

pub fn measure(rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let round = |_| Ok((form(GROUPS, options)?, form(GROUPS / 10, options)?));
    let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    for (place, name) in ["CPU s to join and commit", "resident MiB"].into_iter().enumerate() {
        let figures = rounds.iter().map(|(many, few)| (many[place], few[place]));
        sheet.beside(format_args!("{WORK}: {name}"), "1,000", LINEAR, figures);
    }
    Ok(())
}

/// Returns the CPU seconds and the memory that the groups took.
fn form(groups: usize, options: &Options) -> Result<[f64; 2]> {
    let cluster = Cluster::of_klamm(1, "", options)?;
    let topic = cluster.load.create_topic("read", PARTITIONS, &[])?;
    cluster.load.form_groups(&["first".into()], &topic)?;
    let names: Vec<_> = (0..groups).map(|number| format!("group-{number}")).collect();
    let before = cluster.mean_per_broker(Process::resident_mib)?;
    let ((), cpu) = cluster.cpu_of(|| cluster.load.form_groups(&names, &topic))?;
    Ok([cpu.as_secs_f64(), cluster.mean_per_broker(Process::resident_mib)? - before])
}
