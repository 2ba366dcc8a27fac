//! Throughput, CPU and memory, with Kafka's own perf tools.

use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use klamm_rig::process::Process;
use klamm_rig::wait;

use crate::cluster::{Cluster, Contender, Site};
use crate::report::{self, Comparison, Pair};
use crate::round::{self, Turn};
use crate::tools::Tools;
use crate::{Options, warm_up};

#[derive(Args)]
pub struct Plan {
    /// Measured rounds; in each, both contenders take a turn
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Records that a turn stores, replicas included: at RF 3 it sends a third as many
    #[arg(long, default_value_t = 600_000, value_parser = value_parser!(u64).range(3000..=100_000_000))]
    records: u64,
    /// Replication factors to compare; each runs on as many brokers
    #[arg(long, default_value = "1,3", value_delimiter = ',', value_parser = value_parser!(u8).range(1..=5))]
    replication: Vec<u8>,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    wait::catch_signals()?;
    report::print_setting(options, plan.rounds)?;
    let mut tools = Tools::start(options)?;
    for &brokers in &plan.replication {
        let records = plan.records / u64::from(brokers);
        let comparison = compare(&mut tools, brokers.into(), records, plan, options)?;
        let title = format!(
            "RF {brokers}, acks=all, min ISR {}: {records} records of 1 KiB a round",
            brokers.min(2)
        );
        report::print_comparison(&title, &comparison);
    }
    Ok(())
}

/// Both clusters stay up throughout, one idle while the other works, so Kafka keeps its compiled code.
fn compare(
    tools: &mut Tools,
    brokers: usize,
    records: u64,
    plan: &Plan,
    options: &Options,
) -> Result<Comparison> {
    let mut start = |contender| {
        eprintln!("RF {brokers}: starting {contender}");
        let cluster = Cluster::start(contender, brokers, Site::Loopback, "", options)?;
        tools.await_brokers(&cluster)?;
        anyhow::Ok(cluster)
    };
    let mut klamm = start(Contender::Klamm)?;
    let mut kafka = start(Contender::Kafka)?;
    let idle_resident_mib = Pair {
        kafka: kafka.mean_per_broker(Process::resident_mib)?,
        klamm: klamm.mean_per_broker(Process::resident_mib)?,
    };

    let mut warm_up = |cluster: &mut Cluster| {
        warm_up::until_steady(|turn| {
            let turn = logged_turn(tools, cluster, &format!("warm-up-{turn}"), records)?;
            Ok(turn.produce_cpu_us_per_record)
        })
    };
    // Kafka goes first, and so also warms the clients' JVM.
    let warm_up_turns = Pair { kafka: warm_up(&mut kafka)?, klamm: warm_up(&mut klamm)? };

    let mut rounds = Vec::new();
    for round in 1..=plan.rounds {
        let name = format!("round-{round}");
        let turn = |cluster: &mut Cluster| logged_turn(tools, cluster, &name, records);
        rounds.push(Pair::in_turn(round, &mut kafka, &mut klamm, turn)?);
    }
    Ok(Comparison { idle_resident_mib, warm_up_turns, rounds })
}

fn logged_turn(tools: &mut Tools, cluster: &mut Cluster, name: &str, records: u64) -> Result<Turn> {
    let label = format!("RF {}: {name}, {}", cluster.size(), cluster.contender);
    let start = Instant::now();
    let turn = round::take_turn(tools, cluster, name, records);
    // A dead broker explains a failed turn better than the client's error does.
    let turn = cluster.ensure_running().and(turn).with_context(|| label.clone())?;
    eprintln!(
        "{label}: produce {:.0} MiB/s at {:.1} µs a record, consume {:.0} MiB/s, {:.0?}",
        turn.produce_mib_per_second,
        turn.produce_cpu_us_per_record,
        turn.consume_mib_per_second,
        start.elapsed()
    );
    Ok(turn)
}
