//! Commits per second, and their p99, for small transactions from Kafka's Java producer.

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use klamm_rig::wait;

use crate::cluster::{Cluster, Contender, Security};
use crate::jvm::Jvm;
use crate::report::{self, Pair};
use crate::{Options, warm_up};

const TOPIC: &str = "transacted";
const PARTITIONS: usize = 6;
const MANY_PRODUCERS: u32 = 16;
/// A compiler's progress does not show within a turn as short as a measured one.
const WARM_UP_STRETCH: u32 = 3;

#[derive(Args)]
pub struct Plan {
    /// Measured rounds; in each, both contenders take a turn
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// How long a measured turn commits
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(1..=60))]
    seconds: u32,
    /// Replication factors to compare; each runs on as many brokers
    #[arg(long, default_value = "1,3", value_delimiter = ',', value_parser = value_parser!(u8).range(1..=5))]
    replication: Vec<u8>,
    /// Kafka's add.partitions.to.txn.retry.backoff.ms: the pause of a write that finds the markers of
    /// its producer's last transaction still on their way. The default is Kafka's
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=100))]
    kafka_backoff_ms: u32,
}

/// What a turn measured. CPU is that of all brokers together.
struct Turn {
    commits_per_second: f64,
    median_ms: f64,
    p99_ms: f64,
    cpu_us_per_commit: f64,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    wait::catch_signals()?;
    println!("{}", report::setting(options, plan.rounds)?);
    println!("Kafka's add.partitions.to.txn.retry.backoff.ms is {}.", plan.kafka_backoff_ms);
    let mut clients = Jvm::start(include_str!("Transactors.java"), options)?;
    for &brokers in &plan.replication {
        let start = |contender| start(contender, brokers.into(), plan, options);
        let clusters = Pair { klamm: start(Contender::Klamm)?, kafka: start(Contender::Kafka)? };
        compare(&mut clients, clusters, plan)?;
    }
    Ok(())
}

fn start(contender: Contender, brokers: usize, plan: &Plan, options: &Options) -> Result<Cluster> {
    eprintln!("RF {brokers}: starting {contender}");
    let own_settings = match contender {
        Contender::Kafka => {
            format!("add.partitions.to.txn.retry.backoff.ms={}", plan.kafka_backoff_ms)
        }
        Contender::Klamm => String::new(),
    };
    let min_isr = brokers.min(2);
    let settings = format!(
        "transaction.state.log.num.partitions=3
         transaction.state.log.replication.factor={brokers}
         transaction.state.log.min.isr={min_isr}
         {own_settings}
        "
    );
    let cluster = Cluster::on_loopback(contender, brokers, Security::Plain, &settings, options)?;
    cluster.load.create_topic(TOPIC, PARTITIONS, &[])?;
    Ok(cluster)
}

fn compare(clients: &mut Jvm, clusters: Pair<Cluster>, plan: &Plan) -> Result<()> {
    let Pair { mut kafka, mut klamm } = clusters;
    let mut warm_up = |cluster: &mut Cluster, seconds| {
        warm_up::until_steady(warm_up::STEADY_TURNS, |turn| {
            let name = format!("warm-up-{turn}");
            Ok(logged_turn(clients, cluster, &name, MANY_PRODUCERS, seconds)?.cpu_us_per_commit)
        })
    };
    // Kafka goes first, and so also warms the clients' JVM.
    let kafka_turns = warm_up(&mut kafka, plan.seconds * WARM_UP_STRETCH)?;
    let klamm_turns = warm_up(&mut klamm, plan.seconds)?;
    println!("\nRF {}. Warm-up turns: Kafka {kafka_turns}, Klamm {klamm_turns}.\n", kafka.size());
    report::print_heading();

    for (load, producers) in [("producers", MANY_PRODUCERS), ("producer", 1)] {
        let mut rounds = Vec::new();
        for round in 1..=plan.rounds {
            let name = format!("round-{round}");
            let turn = |cluster: &mut Cluster| {
                logged_turn(clients, cluster, &name, producers, plan.seconds)
            };
            rounds.push(Pair::in_turn(round, &mut kafka, &mut klamm, turn)?);
        }
        let print = |name: &str, read: fn(&Turn) -> f64| {
            let figures: Vec<_> = rounds.iter().map(|round| round.map(read)).collect();
            println!("{}", report::row(&format!("{producers} {load}: {name}"), &figures));
        };
        print("commits/s", |turn| turn.commits_per_second);
        print("commit median, ms", |turn| turn.median_ms);
        print("commit p99, ms", |turn| turn.p99_ms);
        print("CPU µs per commit", |turn| turn.cpu_us_per_commit);
    }
    Ok(())
}

fn logged_turn(
    clients: &mut Jvm,
    cluster: &mut Cluster,
    name: &str,
    producers: u32,
    seconds: u32,
) -> Result<Turn> {
    let label = format!("RF {}: {name} of {producers}, {}", cluster.size(), cluster.contender);
    let turn = take_turn(clients, cluster, producers, seconds);
    // A dead broker explains a failed turn better than the client's error does.
    let turn = cluster.ensure_running().and(turn).with_context(|| label.clone())?;
    eprintln!(
        "{label}: {:.0} commits/s at {:.0} µs each, p99 {:.1} ms",
        turn.commits_per_second, turn.cpu_us_per_commit, turn.p99_ms
    );
    Ok(turn)
}

fn take_turn(clients: &mut Jvm, cluster: &Cluster, producers: u32, seconds: u32) -> Result<Turn> {
    clients.run(&["connect", &cluster.bootstrap, TOPIC, &producers.to_string()])?;
    let before = cluster.cpu_time()?;
    let [commits, elapsed_seconds, median_ms, p99_ms] =
        clients.ask(&["commit", &seconds.to_string()], parse_numbers)?;
    let cpu = cluster.cpu_time()? - before;
    clients.run(&["verify"])?;
    Ok(Turn {
        commits_per_second: commits / elapsed_seconds,
        median_ms,
        p99_ms,
        cpu_us_per_commit: cpu.as_micros() as f64 / commits,
    })
}

fn parse_numbers(line: &str) -> Option<[f64; 4]> {
    let numbers: Option<Vec<_>> = line.split(' ').map(|word| word.parse().ok()).collect();
    numbers?.try_into().ok()
}
