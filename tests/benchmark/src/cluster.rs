//! Starts either contender's brokers, with the same settings wherever both have them.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use klamm_rig::launch::{Addresses, Launch, Program};
use klamm_rig::network::{KAFKA_PORT, Network, Node};
use klamm_rig::process::Process;
use klamm_rig::store_link::StoreLink;
use klamm_rig::wait;
use tempfile::TempDir;

use crate::Options;

const START_LIMIT: Duration = Duration::from_secs(120);
const STORE: &str = "metadata";
const KAFKA_SETTINGS: &str = "log.segment.delete.delay.ms=0\nlog.initial.task.delay.ms=0\n";

/// What kafka-server-start.sh and kafka-run-class.sh pass by default.
const KAFKA_JVM_FLAGS: &[&str] = &[
    "-Xmx1G",
    "-Xms1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
];

#[derive(Clone, Copy, Debug)]
pub enum Contender {
    Kafka,
    Klamm,
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

pub struct Cluster {
    pub contender: Contender,
    pub bootstrap: String,
    // Before `folder`, so that the brokers are gone when it is deleted.
    pub brokers: Vec<Process>,
    /// Klamm's alone.
    pub store_links: Vec<StoreLink>,
    /// What starts each broker, and where its output goes.
    commands: Vec<(Command, PathBuf)>,
    folder: TempDir,
}

/// Where a cluster's brokers run.
#[derive(Clone, Copy)]
pub enum Site {
    Loopback,
    Hosts(Network),
}

impl Site {
    fn addresses(self, brokers: usize) -> Result<Vec<Addresses>> {
        let Self::Hosts(network) = self else { return free_addresses(brokers) };
        let on_host = |id| Addresses {
            clients: network.address(id, KAFKA_PORT),
            second: network.address(id, KAFKA_PORT + 1),
        };
        Ok((0..brokers).map(on_host).collect())
    }

    fn command(self, id: usize, program: impl AsRef<OsStr>) -> Command {
        match self {
            Self::Loopback => Command::new(program),
            Self::Hosts(network) => network.command(Node::Host(id), program),
        }
    }
}

impl Cluster {
    /// Returns once each of `size` brokers accepts connections. Topics are to be replicated on all of them.
    pub fn start(
        contender: Contender,
        size: usize,
        site: Site,
        extra_settings: &str,
        options: &Options,
    ) -> Result<Self> {
        let folder = options.scratch_folder()?;
        let addresses = site.addresses(size)?;
        let (mut commands, mut store_links) = (Vec::new(), Vec::new());
        for id in 0..size {
            let (program, own_settings) = match contender {
                Contender::Kafka => {
                    let jars = &options.kafka_jars;
                    // Every node is both broker and controller, as every Klamm broker can be.
                    let voters = &addresses;
                    (Program::Kafka { jars, jvm_flags: KAFKA_JVM_FLAGS, voters }, KAFKA_SETTINGS)
                }
                Contender::Klamm => {
                    let link = folder.path().join(format!("{STORE}-{id}"));
                    store_links.push(StoreLink::create(link, &folder.path().join(STORE))?);
                    let store = store_links[id].setting();
                    (Program::Klamm { binary: &options.broker, store }, "")
                }
            };
            let settings = shared_settings(size) + own_settings + extra_settings;
            let launch = Launch { program, id, addresses: addresses[id], folder: folder.path() };
            commands.push(launch.prepare(&settings, |program| site.command(id, program))?);
        }
        let brokers = commands
            .iter_mut()
            .map(|(command, log)| Process::start(command, log))
            .collect::<Result<_>>()?;

        let bootstrap = addresses[0].clients.to_string();
        let mut cluster = Self { contender, bootstrap, brokers, store_links, commands, folder };
        wait::until(&format!("{contender} to listen"), START_LIMIT, || {
            cluster.ensure_running()?;
            Ok(addresses
                .iter()
                .all(|address| TcpStream::connect(address.clients).is_ok())
                .then_some(()))
        })?;
        Ok(cluster)
    }

    /// Starts a broker again that has been told to end, once it has.
    pub fn restart(&mut self, id: usize) -> Result<()> {
        self.brokers[id].await_exit(START_LIMIT)?;
        let (command, log) = &mut self.commands[id];
        self.brokers[id] = Process::start(command, log)?;
        Ok(())
    }

    /// Klamm's metadata store.
    pub fn store(&self) -> PathBuf {
        self.folder.path().join(STORE)
    }

    pub fn size(&self) -> usize {
        self.brokers.len()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.brokers.iter_mut().try_for_each(Process::ensure_running)
    }

    /// Of all brokers together.
    pub fn cpu_time(&self) -> Result<Duration> {
        self.brokers.iter().map(Process::cpu_time).sum()
    }

    pub fn reset_peaks(&self) -> Result<()> {
        self.brokers.iter().try_for_each(Process::reset_peak)
    }

    pub fn mean_per_broker(&self, read: impl Fn(&Process) -> Result<f64>) -> Result<f64> {
        Ok(self.brokers.iter().map(read).sum::<Result<f64>>()? / self.size() as f64)
    }

    /// Whether any broker still has a partition folder of `topic`, under its own name or set aside for deletion.
    pub fn holds(&self, topic: &str) -> Result<bool> {
        for id in 0..self.size() {
            for entry in fs::read_dir(self.folder.path().join(format!("data-{id}")))? {
                if entry?.file_name().to_string_lossy().starts_with(&format!("{topic}-")) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Neither flushes on its own: for both, durability comes from replication.
fn shared_settings(size: usize) -> String {
    let min_isr = size.min(2);
    format!(
        "auto.create.topics.enable=false
         min.insync.replicas={min_isr}
         offsets.topic.replication.factor={size}
         offsets.topic.num.partitions=3
         group.initial.rebalance.delay.ms=0
         socket.send.buffer.bytes=-1
         socket.receive.buffer.bytes=-1
        "
    )
}

fn free_addresses(brokers: usize) -> Result<Vec<Addresses>> {
    // All are held at once, so that no port comes up twice.
    let held = (0..2 * brokers)
        .map(|_| TcpListener::bind("127.0.0.1:0"))
        .collect::<Result<Vec<_>, _>>()?;
    held.chunks(2)
        .map(|pair| Ok(Addresses { clients: pair[0].local_addr()?, second: pair[1].local_addr()? }))
        .collect()
}
