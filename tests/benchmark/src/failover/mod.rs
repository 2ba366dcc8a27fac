//! How soon a partition takes writes again after its leader fails, and whether load alone fails one.

mod entrant;
mod saturation;
mod scenario;
mod table;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use klamm_rig::{sandbox, wait};

use crate::cluster::Contender;
use crate::tools::Tools;
use crate::{Options, report};
use entrant::Entrant;
use scenario::{Outcome, SCENARIOS, Scenario};

/// Klamm's defaults.
const SHORT_TIMEOUTS: &str = "broker.session.timeout.ms=3000\nbroker.heartbeat.interval.ms=500\n";

/// The same thing for Kafka at its defaults, for Kafka with Klamm's timeouts, and for Klamm.
type Trio<T> = [T; 3];

#[derive(Args)]
pub struct Plan {
    /// Rounds; in each, every cluster goes through every fault
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Seconds with every core saturated and no fault; 0 leaves that part out
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u64).range(0..=7200))]
    saturate: u64,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    let sandbox = sandbox::enter()?;
    wait::catch_signals()?;
    println!("{}", report::setting(options, plan.rounds)?);
    let mut tools = Tools::start(options)?;
    let start = |name, contender, extra| Entrant::start(name, contender, extra, &sandbox, options);
    let mut entrants = [
        start("Kafka", Contender::Kafka, "")?,
        start("Kafka, 3 s", Contender::Kafka, SHORT_TIMEOUTS)?,
        start("Klamm", Contender::Klamm, "")?,
    ];

    let mut outcomes = SCENARIOS.map(|scenario| (scenario, Vec::new()));
    for round in 1..=plan.rounds {
        for (number, (scenario, rounds)) in outcomes.iter_mut().enumerate() {
            let topic = format!("round-{round}-fault-{number}");
            eprintln!("round {round}: {scenario}");
            rounds.push(compare(*scenario, &topic, &mut entrants, &mut tools)?);
        }
    }
    table::print_failovers(&entrants, &outcomes);

    if plan.saturate > 0 {
        eprintln!("saturating the cores for {} s", plan.saturate);
        let time = Duration::from_secs(plan.saturate);
        let saturation = saturation::run(time, &mut entrants, &mut tools)?;
        table::print_saturation(&entrants, &saturation);
    }
    entrants.iter_mut().try_for_each(|entrant| entrant.cluster.ensure_running())
}

/// The clusters take turns, and their victims come back only afterwards, so that no measurement
/// shares the cores with a starting JVM.
fn compare(
    scenario: Scenario,
    topic: &str,
    entrants: &mut Trio<Entrant>,
    tools: &mut Tools,
) -> Result<Trio<Outcome>> {
    entrants.iter_mut().try_for_each(|entrant| entrant.create_topic(topic))?;
    let mut victims = Vec::new();
    let outcomes = each(entrants.each_mut(), |entrant| {
        let victim = scenario.victim(entrant, tools)?;
        victims.push(victim);
        let outcome = scenario.measure(entrant, victim, topic, tools);
        let outcome = outcome.with_context(|| format!("{}: {scenario}", entrant.name))?;
        eprintln!("  {}: {:.0} ms", entrant.name, outcome.ms);
        Ok(outcome)
    })?;
    for (entrant, victim) in entrants.iter_mut().zip(victims) {
        scenario.undo(entrant, victim)?;
    }
    for entrant in entrants {
        entrant.await_health(|_| true)?;
        entrant.cluster.load.delete_topic(topic)?;
    }
    Ok(outcomes)
}

fn each<T, U>([a, b, c]: Trio<T>, mut work: impl FnMut(T) -> Result<U>) -> Result<Trio<U>> {
    Ok([work(a)?, work(b)?, work(c)?])
}
