//! A consume-transform-produce loop over the plain load, whose processes are killed and frozen.

pub mod worker;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use klamm_rig::process::{Process, Signal};
use rdkafka::Message;

use crate::checker::pipeline::History;
use crate::checker::records::{self, Record};
use crate::clients::{Client, numbers_in, rest};
use crate::read_back::{self, Isolation};

pub const GROUP: &str = "pipeline";
pub const TOPIC: &str = "outputs";
pub const PARTITIONS: i32 = 3;
const WORKERS: usize = 2;

pub struct Pipeline {
    supervisor: Client,
    shared: Arc<Shared>,
}

struct Shared {
    bootstrap: String,
    log: PathBuf,
    /// No worker is harmed any more.
    is_calm: AtomicBool,
    kills: AtomicUsize,
    freezes: AtomicUsize,
}

#[derive(Debug)]
pub struct Tally {
    pub commits: usize,
    pub kills: usize,
    pub freezes: usize,
}

impl Pipeline {
    pub fn start(bootstrap: &str, folder: &Path, mut random: Rng) -> Self {
        let shared = Arc::new(Shared {
            bootstrap: bootstrap.into(),
            log: folder.join("pipeline.log"),
            is_calm: false.into(),
            kills: 0.into(),
            freezes: 0.into(),
        });
        let own = shared.clone();
        let supervisor = Client::spawn(move |stopping| own.supervise(&mut random, stopping));
        Self { supervisor, shared }
    }

    pub fn calm_down(&self) {
        self.shared.is_calm.store(true, Ordering::Relaxed);
    }

    pub fn stop(self) -> Result<Tally> {
        self.calm_down();
        self.supervisor.stop()?;
        Ok(Tally {
            commits: fs::read_to_string(&self.shared.log)?.matches(worker::COMMITTED).count(),
            kills: self.shared.kills.load(Ordering::Relaxed),
            freezes: self.shared.freezes.load(Ordering::Relaxed),
        })
    }
}

impl Shared {
    fn supervise(&self, random: &mut Rng, stopping: &AtomicBool) -> Result<()> {
        let mut workers = (0..WORKERS).map(|slot| self.hire(slot)).collect::<Result<Vec<_>>>()?;
        let pause = |millis| rest(Duration::from_millis(millis), &self.is_calm);
        for turn in 0.. {
            pause(random.u64(1000..3500));
            if self.is_calm.load(Ordering::Relaxed) {
                break;
            }
            let slot = random.usize(..WORKERS);
            // Often beyond its session, so that the other takes over its unfinished work.
            let absence_ms = random.u64(..2 * worker::SESSION_TIMEOUT_MS);
            if turn % 3 == 2 {
                workers[slot].pause()?;
                self.freezes.fetch_add(1, Ordering::Relaxed);
                pause(absence_ms);
                workers[slot].signal(Signal::CONT)?;
            } else {
                workers.remove(slot).kill()?;
                self.kills.fetch_add(1, Ordering::Relaxed);
                pause(absence_ms);
                workers.insert(slot, self.hire(slot)?);
            }
        }
        rest(Duration::MAX, stopping);
        workers.into_iter().try_for_each(Process::kill)
    }

    fn hire(&self, slot: usize) -> Result<Process> {
        let mut command = Command::new("/proc/self/exe");
        command.args(["--worker", &format!("worker-{slot}"), &self.bootstrap]);
        Process::start(&mut command, &self.log)
    }
}

pub fn read_back(bootstrap: &str, inputs: &[records::History]) -> Result<History> {
    let mut outputs = vec![Vec::new(); PARTITIONS as usize];
    read_back::read(bootstrap, (TOPIC, PARTITIONS), Isolation::Committed, |message| {
        let [index, offset, producer, number] = numbers_in(message)?;
        let source = (index.try_into()?, offset.try_into()?);
        outputs[message.partition() as usize].push((source, Record { producer, number }));
        Ok(())
    })?;
    let inputs = (0..).zip(inputs).flat_map(|(index, input)| {
        input.log.iter().map(move |(&offset, &record)| ((index, offset), record))
    });
    Ok(History { inputs: inputs.collect(), outputs })
}
