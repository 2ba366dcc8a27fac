//! One run: episodes of faults under load, and then the verdict.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use klamm_rig::wait;

use crate::broker::Broker;
use crate::checker::records::{Audit, History};
use crate::checker::transactions::Tally;
use crate::clients::Client;
use crate::cluster::{Cluster, GROUP, TOPIC};
use crate::pipeline::{self, Pipeline};
use crate::plain::{self, Ledger};
use crate::plan::{Kind, Wave};
use crate::transactions::{self, Transactions};
use crate::{PATIENCE, checker, inject, read_back, time_of_day};

/// Far below what the clients manage. A run with less has tested little.
const MIN_RECORDS_PER_FAULT: usize = 100;
const MIN_COMMITS_PER_FAULT: usize = 5;
const MAX_FAULTS_PER_WORKER_KILL: usize = 12;
const VIOLATIONS_SHOWN: usize = 10;

pub struct Run {
    cluster: Cluster,
    ledger: Arc<Ledger>,
    /// The producer that lasts the whole run, and those of this episode.
    producers: Vec<Client>,
    producers_started: usize,
    consumer: Client,
    transactions: Transactions,
    pipeline: Pipeline,
    faults: BTreeMap<Kind, usize>,
    dropped_bytes: u64,
    lost_packets: u64,
}

impl Run {
    pub fn start(cluster: Cluster, folder: &Path, seed: u64) -> Result<Self> {
        let mut random = Rng::with_seed(seed);
        let (bootstrap, ledger) = (cluster.bootstrap(), Ledger::new());
        let mut run = Self {
            cluster,
            producers: Vec::new(),
            producers_started: 0,
            consumer: plain::start_consumer(&bootstrap, &ledger, &folder.join("consumer.log"))?,
            transactions: Transactions::start(&bootstrap, folder, &mut random)?,
            pipeline: Pipeline::start(&bootstrap, folder, random),
            ledger,
            faults: BTreeMap::new(),
            dropped_bytes: 0,
            lost_packets: 0,
        };
        run.start_producer()?;
        run.await_progress()?;
        Ok(run)
    }

    fn start_producer(&mut self) -> Result<()> {
        let (bootstrap, id) = (self.cluster.bootstrap(), self.producers_started);
        self.producers.push(plain::start_producer(&bootstrap, id, &self.ledger)?);
        self.producers_started += 1;
        Ok(())
    }

    pub fn episode(&mut self, waves: &[Wave]) -> Result<()> {
        waves.iter().try_for_each(|wave| self.wave(wave))?;
        self.cluster.await_health(&[TOPIC])?;
        note("healthy");
        self.audit()?;
        self.ledger.frozen_partitions.store(0, Ordering::Relaxed);
        self.await_progress()?;
        self.producers.drain(1..).try_for_each(Client::stop)?;
        // The next episode may cost a replica its data, so the others must be in sync by then.
        self.cluster.await_health(&[TOPIC])
    }

    fn wave(&mut self, wave: &Wave) -> Result<()> {
        let mut ongoing = BTreeMap::new();
        for (position, (delay, fault)) in wave.begins.iter().enumerate() {
            wait::sleep(*delay)?;
            if position == 0 {
                // Brokers know nothing of a new producer, so its first batches are a case apart.
                self.start_producer()?;
            }
            let injected = inject::begin(fault, &mut self.cluster)
                .with_context(|| format!("cannot begin {:?}", fault.kind))?;
            self.ledger.frozen_partitions.fetch_add(1, Ordering::Relaxed);
            *self.faults.entry(fault.kind).or_default() += 1;
            self.dropped_bytes += injected.dropped_bytes;
            let number: usize = self.faults.values().sum();
            let (kind, victim, aim) = (fault.kind, injected.victim, fault.aim);
            note(&format!("fault {number}: {kind:?}, broker {victim}, aimed at {aim:?}"));
            ongoing.insert(position, injected);
        }
        for (delay, position) in &wave.ends {
            wait::sleep(*delay)?;
            let injected = ongoing.remove(position).context("a fault ends twice")?;
            let what = format!("{:?}, broker {}", injected.kind, injected.victim);
            self.lost_packets +=
                injected.end(&mut self.cluster).with_context(|| format!("cannot end {what}"))?;
            note(&format!("  over: {what}"));
        }
        Ok(())
    }

    fn audit(&mut self) -> Result<()> {
        let acknowledged = self.each_partition(|history| history.commits.last().copied());
        let answers = self.cluster.committed_offsets(GROUP)?;
        let mut histories = self.ledger.histories.lock();
        for (history, (last, answer)) in histories.iter_mut().zip(acknowledged.iter().zip(answers))
        {
            history.audits.extend(last.map(|acknowledged| Audit { acknowledged, answer }));
        }
        Ok(())
    }

    /// Waits until each partition has had a record and a commit acknowledged, and a transaction
    /// has ended.
    fn await_progress(&mut self) -> Result<()> {
        let count = |history: &History| (history.acknowledged.len(), history.commits.len());
        let (before, endings) = (self.each_partition(count), self.transactions.endings());
        let outcome = wait::until("the clients to make progress", PATIENCE, || {
            self.ledger.ensure_no_send_failed()?;
            self.cluster.brokers.iter_mut().try_for_each(Broker::ensure_alive)?;
            let mut counts = self.each_partition(count).into_iter().zip(&before);
            let all_rose = counts.all(|(now, before)| now.0 > before.0 && now.1 > before.1);
            Ok((all_rose && self.transactions.endings() > endings).then_some(()))
        });
        outcome.with_context(|| {
            let (now, ended) = (self.each_partition(count), self.transactions.endings() - endings);
            format!(
                "records and commits went from {before:?} to {now:?}; {ended} transactions ended"
            )
        })
    }

    /// Waits until the pipeline has committed the end of its input.
    fn await_pipeline(&mut self) -> Result<()> {
        let ends = self.each_partition(|history| Some(history.acknowledged.len() as i64));
        wait::until("the pipeline to reach the end", PATIENCE, || {
            Ok((self.cluster.committed_offsets(pipeline::GROUP)? == ends).then_some(()))
        })
    }

    fn each_partition<T>(&self, read: impl Fn(&History) -> T) -> Vec<T> {
        self.ledger.histories.lock().iter().map(read).collect()
    }

    pub fn finish(mut self) -> Result<()> {
        self.pipeline.calm_down();
        self.producers.drain(..).try_for_each(Client::stop)?;
        self.transactions.stop_producers()?;
        self.ledger.ensure_no_send_failed()?;
        // If this fails, the checker may well say why.
        let caught_up = wait::until("the consumer to reach the end", PATIENCE, || {
            let is_done = |history: &History| {
                let last = history.consumed.last().map_or(-1, |&(_, offset)| offset);
                last + 1 >= history.acknowledged.len() as i64
            };
            Ok(self.each_partition(is_done).into_iter().all(|done| done).then_some(()))
        });
        self.audit()?;
        let drained = self.await_pipeline();
        let workers = self.pipeline.stop()?;
        self.consumer.stop()?;
        let mut histories = std::mem::take(&mut *self.ledger.histories.lock());
        read_back::complete(&mut histories, &self.cluster.bootstrap())?;
        let transactions = self.transactions.finish(&mut self.cluster)?;
        let outputs = pipeline::read_back(&self.cluster.bootstrap(), &histories)?;

        let total = |count: fn(&History) -> usize| histories.iter().map(count).sum::<usize>();
        let (records, commits) = (total(|it| it.acknowledged.len()), total(|it| it.commits.len()));
        let faults: usize = self.faults.values().sum();
        let (leaders, controllers) = self.cluster.elections()?;
        println!("{faults} faults: {:?}", self.faults);
        println!(
            "They took {} packets and {} bytes of log.",
            self.lost_packets, self.dropped_bytes
        );
        println!(
            "Partitions changed leader {leaders} times, and the controller {controllers} times."
        );
        println!("Acknowledged: {records} records, {commits} offset commits.");
        let tally = Tally::of(&transactions);
        let Tally { commits: committed, aborts, fencings, timeouts } = tally;
        println!(
            "Transactions: {committed} committed, {aborts} aborted, {fencings} fenced, {timeouts} timed out."
        );
        let pipeline::Tally { commits: steps, kills, freezes } = workers;
        println!(
            "The pipeline: {steps} commits; workers killed {kills} times, and frozen {freezes}."
        );

        let mut violations =
            show(transactions::TOPIC, &checker::transactions::check(&transactions))
                + show(pipeline::TOPIC, &checker::pipeline::check(&outputs));
        for (index, history) in histories.iter().enumerate() {
            violations += show(&format!("{TOPIC}-{index}"), &checker::records::check(history));
        }
        ensure!(violations == 0, "the history has {violations} violations");
        caught_up.and(drained)?;
        self.cluster.await_identical_logs()?;
        self.cluster.brokers.iter().try_for_each(Broker::ensure_no_panic)?;
        ensure!(records >= faults * MIN_RECORDS_PER_FAULT, "too few records were acknowledged");
        ensure!(commits >= faults * MIN_COMMITS_PER_FAULT, "too few commits were acknowledged");
        let shortfalls = tally.shortfalls(faults);
        ensure!(shortfalls.is_empty(), "too few {} of transactions", shortfalls.join(" and "));
        ensure!(kills >= faults / MAX_FAULTS_PER_WORKER_KILL, "too few workers were killed");
        ensure!(steps >= faults / 2, "the pipeline committed too few transactions");
        println!(
            "Nothing was lost, torn, duplicated or reordered, and all replicas are identical."
        );
        Ok(())
    }
}

/// Prints the first few, and returns how many there are.
fn show(place: &str, violations: &[impl Debug]) -> usize {
    violations.iter().take(VIOLATIONS_SHOWN).for_each(|it| println!("{place}: {it:?}"));
    violations.len()
}

fn note(event: &str) {
    println!("{} {event}", time_of_day());
}
