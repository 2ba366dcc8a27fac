//! Begins and ends faults. Either fails if the fault is not seen to take effect.

use std::fs;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use klamm_rig::network::Node::{self, Clients, Host};
use klamm_rig::network::{Cut, Loss};

use crate::broker::Broker;
use crate::cluster::{BROKERS, Cluster};
use crate::plan::{Fault, Kind};
use crate::power_loss;

/// A fault that is going on, and what it takes to end it.
pub struct Injected {
    pub kind: Kind,
    pub victim: usize,
    pub dropped_bytes: u64,
    stopped: Vec<usize>,
    storeless: Vec<usize>,
    cuts: Vec<Cut>,
}

pub fn begin(fault: &Fault, cluster: &mut Cluster) -> Result<Injected> {
    let (kind, mut random) = (fault.kind, Rng::with_seed(fault.seed));
    let aimed_at = cluster.resolve(fault.aim)?;
    let victim = (0..BROKERS)
        .map(|step| (aimed_at + step) % BROKERS)
        .find(|&id| kind.processes() == 0 || cluster.brokers[id].is_running())
        .context("no broker is left running")?;
    let mut everyone: Vec<_> = (0..BROKERS).collect();
    random.shuffle(&mut everyone);

    let brokers = &mut cluster.brokers;
    let stopped = match kind.processes() {
        0 => Vec::new(),
        1 => vec![victim],
        _ => everyone.clone(),
    };
    match kind {
        Kind::Kill | Kind::PowerLoss | Kind::Wipe => brokers[victim].kill()?,
        Kind::Terminate => brokers[victim].terminate()?,
        Kind::Pause => brokers[victim].pause()?,
        Kind::Blackout => {
            // So that none sees another die.
            brokers.iter_mut().try_for_each(Broker::pause)?;
            brokers.iter_mut().try_for_each(Broker::kill)?;
        }
        _ => {}
    }

    let (volume, mut dropped_bytes) = (&brokers[victim].volume, 0);
    match kind {
        Kind::Wipe => fs::remove_dir_all(volume)?,
        Kind::PowerLoss | Kind::Blackout => {
            dropped_bytes = power_loss::drop_unflushed(volume, &mut random)?;
            ensure!(dropped_bytes > 0, "broker {victim} had nothing unflushed to lose");
        }
        _ => {}
    }

    let others: Vec<_> = everyone.iter().filter(|&&id| id != victim).map(|&id| Host(id)).collect();
    let cuts = links(kind, Host(victim), &others).into_iter();
    let cuts = cuts.map(|(from, to, loss)| cluster.network.cut(from, to, loss));
    let cuts = cuts.collect::<Result<_>>()?;

    let storeless = match kind {
        Kind::Unplug | Kind::CutStore => vec![victim],
        Kind::StoreOutage => everyone,
        _ => Vec::new(),
    };
    storeless.iter().try_for_each(|&id| brokers[id].cut_store())?;
    Ok(Injected { kind, victim, dropped_bytes, stopped, storeless, cuts })
}

fn links(kind: Kind, victim: Node, others: &[Node]) -> Vec<(Node, Node, Loss)> {
    let inward = |nodes: &[Node], loss| nodes.iter().map(|&node| (node, victim, loss)).collect();
    let outward = |nodes: &[Node], loss| nodes.iter().map(|&node| (victim, node, loss)).collect();
    let both_ways = |nodes: &[Node]| -> Vec<_> {
        let pairs = nodes.iter().flat_map(|&node| [(node, victim), (victim, node)]);
        pairs.map(|(from, to)| (from, to, Loss::Packets)).collect()
    };
    match kind {
        Kind::Isolate => both_ways(others),
        Kind::Split => both_ways(&others[..1]),
        Kind::Unplug => both_ways(&[others, &[Clients]].concat()),
        Kind::Deafen => inward(others, Loss::Packets),
        Kind::Mute => outward(others, Loss::Packets),
        Kind::BlockCallsIn => inward(others, Loss::Calls),
        Kind::BlockCallsOut => outward(others, Loss::Calls),
        Kind::FeignDeath => inward(others, Loss::RefusedCalls),
        Kind::LoseAnswers => outward(&[Clients], Loss::Packets),
        Kind::DelayRequests => inward(&[Clients], Loss::Packets),
        _ => Vec::new(),
    }
}

impl Injected {
    /// Returns how many packets of brokers and clients the fault took.
    pub fn end(self, cluster: &mut Cluster) -> Result<u64> {
        self.storeless.iter().try_for_each(|&id| cluster.brokers[id].store.mend())?;
        self.stopped.iter().try_for_each(|&id| cluster.brokers[id].revive())?;
        self.cuts.into_iter().map(Cut::heal).sum()
    }
}
