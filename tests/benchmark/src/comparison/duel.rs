//! A cluster of each contender. Both stay up throughout, one idle while the other works.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use klamm_rig::process::Process;
use klamm_rig::wait;

use super::sheet::{Sheet, Target};
use crate::cluster::{Cluster, Contender, Security};
use crate::report::Pair;
use crate::{Options, warm_up};

const IDLE_MIB: Target = Target::AtMost(20.0);
const SETTLING: Duration = Duration::from_secs(3);

pub struct Duel<'a> {
    pub options: &'a Options,
    clusters: Pair<Cluster>,
    rounds: u32,
    turns: usize,
}

/// One contender's turn.
pub struct Turn<'a> {
    pub cluster: &'a Cluster,
    /// No other turn has it.
    pub name: String,
    /// Such a turn should be longer: a compiler's progress does not show within a measured one.
    pub warms_kafka: bool,
}

impl<'a> Duel<'a> {
    pub fn start(
        brokers: usize,
        security: Security,
        rounds: u32,
        options: &'a Options,
    ) -> Result<Self> {
        let start = |contender| {
            eprintln!("RF {brokers}: starting {contender}");
            Cluster::on_loopback(contender, brokers, security, "", options)
        };
        let clusters = Pair { klamm: start(Contender::Klamm)?, kafka: start(Contender::Kafka)? };
        Ok(Self { options, clusters, rounds, turns: 0 })
    }

    pub fn brokers(&self) -> usize {
        self.clusters.klamm.size()
    }

    pub fn note_idle_memory(&self, when: &str, sheet: &mut Sheet) -> Result<()> {
        wait::sleep(SETTLING)?;
        let resident = self.clusters.klamm.mean_per_broker(Process::resident_mib)?;
        let name = format_args!("RF {}, idle {when}: resident MiB per broker", self.brokers());
        sheet.alone(name, IDLE_MIB, [resident]);
        Ok(())
    }

    /// Warms Kafka until `cost` stops falling and Klamm for one turn, and then alternates them.
    pub fn alternate<T>(
        &mut self,
        work: &str,
        cost: impl Fn(&T) -> f64,
        mut take_turn: impl FnMut(Turn) -> Result<T>,
    ) -> Result<Vec<Pair<T>>> {
        // New JVMs compile in bursts, with lulls between.
        let steady_turns = warm_up::STEADY_TURNS * if self.turns == 0 { 2 } else { 1 };
        let Self { clusters: Pair { kafka, klamm }, turns, .. } = self;
        let mut take = |cluster: &mut Cluster, stage: &str, warms_kafka| {
            *turns += 1;
            let (label, start) =
                (format!("{work}: {stage}, {}", cluster.contender), Instant::now());
            let outcome = take_turn(Turn { cluster, name: format!("turn{turns}"), warms_kafka });
            // A dead broker explains a failed turn better than the client's error does.
            let outcome = cluster.ensure_running().and(outcome).with_context(|| label.clone())?;
            eprintln!("{label}: cost {:.2}, {:.1?}", cost(&outcome), start.elapsed());
            anyhow::Ok(outcome)
        };
        warm_up::until_steady(steady_turns, |_| Ok(cost(&take(kafka, "warm-up", true)?)))?;
        take(klamm, "warm-up", false)?;
        let mut round = |round| {
            let stage = format!("round {round}");
            Pair::in_turn(round, &mut *kafka, &mut *klamm, |cluster| take(cluster, &stage, false))
        };
        (1..=self.rounds).map(&mut round).collect()
    }
}
