//! One broker on a host of its own, with a volume and a log that outlast its processes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_rig::network::{KAFKA_PORT, Network, Node};
use klamm_rig::process::{Process, Signal};
use klamm_rig::store_link::StoreLink;
use klamm_rig::{http, wait};

use crate::PATIENCE;
use crate::power_loss::bases;

const HTTP_PORT: u16 = 9404;
/// Without a controller, a broker would wait 15 s to hand off its partitions.
const HAND_OFF_LIMIT: Duration = Duration::from_secs(1);

/// Short timeouts fit more elections into a run. Young segments make flushes, which follow a roll.
const SETTINGS: &[&str] = &[
    "min.insync.replicas=2",
    "offsets.topic.replication.factor=3",
    "offsets.topic.num.partitions=1",
    "transaction.state.log.replication.factor=3",
    "transaction.state.log.num.partitions=1",
    "auto.create.topics.enable=false",
    "group.initial.rebalance.delay.ms=0",
    "group.min.session.timeout.ms=1000",
    "broker.session.timeout.ms=1000",
    "broker.heartbeat.interval.ms=200",
    "replica.lag.time.max.ms=1500",
    "replica.socket.timeout.ms=1000",
    "replica.fetch.wait.max.ms=200",
    "replica.fetch.backoff.ms=200",
    "replica.high.watermark.checkpoint.interval.ms=1000",
    "offsets.commit.timeout.ms=1000",
    "leader.imbalance.check.interval.seconds=2",
    "log.roll.ms=10000",
    // The checker looks for every commit, and compares the replicas byte for byte.
    "log.cleaner.enable=false",
];

pub struct Broker {
    pub id: usize,
    pub store: StoreLink,
    pub volume: PathBuf,
    log: PathBuf,
    network: Network,
    life: Life,
}

enum Life {
    Down,
    Running(Process),
    Paused(Process),
    Stopping(Process, Instant),
}

impl Broker {
    pub fn new(id: usize, network: Network, folder: &Path) -> Result<Self> {
        Ok(Self {
            id,
            store: StoreLink::create(folder.join(format!("store-{id}")), &folder.join("store"))?,
            volume: folder.join(format!("volume-{id}")),
            log: folder.join(format!("broker-{id}.log")),
            network,
            life: Life::Down,
        })
    }

    /// Returns once the process answers HTTP, which is before it has joined the cluster.
    pub fn start(&mut self) -> Result<()> {
        let id = self.id;
        let own = [
            format!("node.id={id}"),
            format!("listeners=PLAINTEXT://{}", self.network.address(id, KAFKA_PORT)),
            format!("http.listener={}", self.network.address(id, HTTP_PORT)),
            format!("log.dirs={}", self.volume.display()),
            format!("metadata.store={}", self.store.setting()),
        ];
        let mut command = self.network.command(Node::Host(id), env!("CARGO_BIN_EXE_klamm-broker"));
        for setting in own.iter().map(String::as_str).chain(SETTINGS.iter().copied()) {
            command.args(["--override", setting]);
        }
        self.store.mend()?;
        self.life = Life::Running(Process::start(&mut command, &self.log)?);
        wait::until(&format!("broker {id} to start"), PATIENCE, || {
            self.ensure_alive()?;
            Ok(self.answers("/healthz").then_some(()))
        })
    }

    pub fn is_running(&self) -> bool {
        matches!(self.life, Life::Running(_))
    }

    pub fn is_ready(&self) -> bool {
        self.answers("/readyz")
    }

    pub fn ensure_alive(&mut self) -> Result<()> {
        match &mut self.life {
            Life::Running(process) | Life::Paused(process) => process.ensure_running(),
            Life::Down | Life::Stopping(..) => Ok(()),
        }
    }

    pub fn kill(&mut self) -> Result<()> {
        self.take_process()?.kill()
    }

    pub fn pause(&mut self) -> Result<()> {
        let mut process = self.take_process()?;
        process.pause()?;
        self.life = Life::Paused(process);
        Ok(())
    }

    pub fn terminate(&mut self) -> Result<()> {
        let mut process = self.take_process()?;
        process.signal(Signal::TERM)?;
        self.life = Life::Stopping(process, Instant::now());
        Ok(())
    }

    /// Undoes a kill, a pause or a termination.
    pub fn revive(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.life, Life::Down) {
            Life::Down => self.start(),
            Life::Running(mut process) | Life::Paused(mut process) => {
                process.signal(Signal::CONT)?;
                self.life = Life::Running(process);
                Ok(())
            }
            Life::Stopping(mut process, since) => {
                wait::sleep(HAND_OFF_LIMIT.saturating_sub(since.elapsed()))?;
                process.signal_if_running(Signal::TERM)?;
                process.finish(PATIENCE).with_context(|| format!("stopping broker {}", self.id))?;
                self.start()
            }
        }
    }

    /// Returns once the broker has noticed, unless it is in no state to.
    pub fn cut_store(&mut self) -> Result<()> {
        self.store.cut()?;
        wait::until(&format!("broker {} to miss the store", self.id), PATIENCE, || {
            self.store.wake_watchers()?;
            let log = fs::read_to_string(&self.log)?;
            let noticed = log.rfind("store is away") > log.rfind("store is back");
            Ok((noticed || !self.is_running()).then_some(()))
        })
    }

    /// A partition's segments, end to end.
    pub fn stored(&self, partition: &str) -> Result<Vec<u8>> {
        let (folder, mut bytes) = (self.volume.join(partition), Vec::new());
        for base in bases(&folder, ".log")? {
            bytes.extend(fs::read(folder.join(format!("{base:020}.log")))?);
        }
        Ok(bytes)
    }

    /// A panic on most threads leaves the process running.
    pub fn ensure_no_panic(&self) -> Result<()> {
        let panicked = fs::read_to_string(&self.log)?.contains("panicked at");
        ensure!(!panicked, "a broker panicked: see {}", self.log.display());
        Ok(())
    }

    fn take_process(&mut self) -> Result<Process> {
        match std::mem::replace(&mut self.life, Life::Down) {
            Life::Running(process) | Life::Paused(process) => Ok(process),
            Life::Down | Life::Stopping(..) => anyhow::bail!("broker {} is not running", self.id),
        }
    }

    fn answers(&self, path: &str) -> bool {
        let address = self.network.address(self.id, HTTP_PORT);
        http::get(address, path, PATIENCE).is_ok_and(|(status, _)| status == 200)
    }
}
