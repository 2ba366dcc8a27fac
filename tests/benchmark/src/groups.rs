//! How soon a large group settles under the consumer protocol (KIP-848).

use std::fs;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use klamm_rig::process::output_of;
use klamm_rig::wait;

use crate::Options;
use crate::cluster::{Cluster, Contender, Security};
use crate::report::{self, Pair};

const MEMBERS: u16 = 200;
const PARTITIONS: u16 = 2000;
const TOPIC: &str = "wide";

#[derive(Args)]
pub struct Plan {
    /// Rounds; in each, a new group joins each contender
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    wait::catch_signals()?;
    println!("{}", report::setting(options, plan.rounds)?);
    let start = |contender| {
        let cluster = Cluster::on_loopback(contender, 1, Security::Plain, "", options)?;
        cluster.load.create_topic(TOPIC, PARTITIONS.into(), &[])?;
        anyhow::Ok(cluster)
    };
    let (kafka, klamm) = (start(Contender::Kafka)?, start(Contender::Klamm)?);

    let folder = options.scratch_folder()?;
    let source = folder.path().join("Members.java");
    fs::write(&source, include_str!("Members.java"))?;
    let settle_ms = |cluster: &Cluster, round: u32| {
        let mut java = options.java();
        // The optimising compiler would take much of the cores during so short a run.
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC"]).arg(&source);
        java.args([&cluster.bootstrap, TOPIC, &format!("round-{round}")]);
        let printed = output_of(java.args([MEMBERS, PARTITIONS].map(|count| count.to_string())))?;
        eprintln!("round {round}, {}: {} ms", cluster.contender, printed.trim());
        printed.trim().parse::<f64>().context("the members printed no time")
    };
    let rounds = (1..=plan.rounds)
        .map(|round| {
            Ok(Pair { kafka: settle_ms(&kafka, round)?, klamm: settle_ms(&klamm, round)? })
        })
        .collect::<Result<Vec<_>>>()?;

    println!("\n{MEMBERS} members on {PARTITIONS} partitions.\n");
    report::print_heading();
    println!("{}", report::row("from the last join until settled, ms", &rounds));
    Ok(())
}
