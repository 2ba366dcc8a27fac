//! Starts either contender's brokers, with the same settings wherever both have them.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use klamm_rig::launch::{Addresses, Launch, Program};
use klamm_rig::network::{KAFKA_PORT, Network, Node};
use klamm_rig::process::Process;
use klamm_rig::store_link::StoreLink;
use klamm_rig::wait;
use klamm_security::{Authority, Dialer, Purpose, Subject, Tls, TlsOptions};
use tempfile::TempDir;

use crate::Options;
use crate::load::{Generator, Topic};

const START_LIMIT: Duration = Duration::from_secs(120);
const DELETE_LIMIT: Duration = Duration::from_secs(60);
const STORE: &str = "metadata";
const KLAMM_TRASH: &str = "deleted";
const KAFKA_SETTINGS: &str = "log.segment.delete.delay.ms=0
    log.initial.task.delay.ms=0
    replica.socket.receive.buffer.bytes=-1
";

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
    pub load: Generator,
    // Before `folder`, so that the brokers are gone when it is deleted.
    pub brokers: Vec<Process>,
    /// Klamm's alone.
    pub store_links: Vec<StoreLink>,
    pub addresses: Vec<Addresses>,
    /// What starts each broker, and where its output goes.
    commands: Vec<(Command, PathBuf)>,
    folder: TempDir,
}

/// Of the one listener, which also carries the traffic between brokers.
#[derive(Clone, Copy)]
pub enum Security {
    Plain,
    Tls,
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
    pub fn of_klamm(size: usize, extra_settings: &str, options: &Options) -> Result<Self> {
        Self::on_loopback(Contender::Klamm, size, Security::Plain, extra_settings, options)
    }

    /// Returns once each broker lists all of them.
    pub fn on_loopback(
        contender: Contender,
        size: usize,
        security: Security,
        extra_settings: &str,
        options: &Options,
    ) -> Result<Self> {
        let mut cluster =
            Self::start(contender, size, (Site::Loopback, security), extra_settings, options)?;
        let joined = cluster.load.await_brokers();
        cluster.ensure_running().and(joined).map(|()| cluster)
    }

    /// Topics are to be replicated on all of the `size` brokers.
    pub fn start(
        contender: Contender,
        size: usize,
        (site, security): (Site, Security),
        extra_settings: &str,
        options: &Options,
    ) -> Result<Self> {
        let folder = options.scratch_folder()?;
        let (tls_settings, dialer) = match security {
            Security::Plain => Default::default(),
            Security::Tls => certify(folder.path())?,
        };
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
            let settings = shared_settings(size) + own_settings + &tls_settings + extra_settings;
            let launch = Launch { program, id, addresses: addresses[id], folder: folder.path() };
            commands.push(launch.prepare(&settings, |program| site.command(id, program))?);
        }
        let brokers = commands
            .iter_mut()
            .map(|(command, log)| Process::start(command, log))
            .collect::<Result<_>>()?;

        let bootstrap = addresses[0].clients.to_string();
        let load = Generator::new(addresses.iter().map(|it| it.clients).collect(), dialer)?;
        Ok(Self { contender, bootstrap, load, brokers, store_links, addresses, commands, folder })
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

    pub fn cpu_of<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let before = self.cpu_time()?;
        Ok((work()?, self.cpu_time()? - before))
    }

    pub fn reset_peaks(&self) -> Result<()> {
        self.brokers.iter().try_for_each(Process::reset_peak)
    }

    pub fn mean_per_broker(&self, read: impl Fn(&Process) -> Result<f64>) -> Result<f64> {
        Ok(self.brokers.iter().map(read).sum::<Result<f64>>()? / self.size() as f64)
    }

    /// Lends a new topic, and waits until its files are gone, or the next turn would compete with
    /// their pages being written back.
    pub fn with_topic<T>(
        &self,
        name: &str,
        partitions: usize,
        work: impl FnOnce(&Topic) -> Result<T>,
    ) -> Result<T> {
        let topic = self.load.create_topic(name, partitions, &[])?;
        let outcome = work(&topic)?;
        self.load.delete_topic(name)?;
        wait::until("the topic's files to go", DELETE_LIMIT, || {
            Ok((!self.holds(name)?).then_some(()))
        })?;
        Ok(outcome)
    }

    /// Of the files in all brokers' partition folders.
    pub fn stored_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for id in 0..self.size() {
            for folder in fs::read_dir(self.data(id))? {
                // Not all are folders, and files go while they are counted.
                let files = fs::read_dir(folder?.path()).into_iter().flatten().flatten();
                bytes += files.flat_map(|file| file.metadata()).map(|it| it.len()).sum::<u64>();
            }
        }
        Ok(bytes)
    }

    fn data(&self, id: usize) -> PathBuf {
        self.folder.path().join(format!("data-{id}"))
    }

    /// Whether any broker still has a partition folder of `topic`, or files that wait to be unlinked.
    fn holds(&self, topic: &str) -> Result<bool> {
        for id in 0..self.size() {
            for entry in fs::read_dir(self.data(id))? {
                if entry?.file_name().to_string_lossy().starts_with(&format!("{topic}-")) {
                    return Ok(true);
                }
            }
            if fs::read_dir(self.data(id).join(KLAMM_TRASH)).is_ok_and(|it| it.count() > 0) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the brokers' settings for TLS with a new certificate, and a dialer that trusts it.
fn certify(folder: &Path) -> Result<(String, Dialer)> {
    let (now, day) = (SystemTime::now(), Duration::from_hours(24));
    let authority = Authority::new("authority", now - day..now + day)?;
    let (name, hosts) = ("broker".into(), vec!["127.0.0.1".into()]);
    let subject = Subject { name, unit: None, hosts, purpose: Purpose::Both };
    let keys = authority.issue(&subject, now - day..now + day)?;
    fs::write(folder.join("keys.pem"), keys.to_keystore().reveal())?;
    fs::write(folder.join("trust.pem"), authority.certificate.to_pem())?;
    // The listener keeps its name.
    let settings = "listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT
         inter.broker.listener.name=PLAINTEXT
         ssl.keystore.type=PEM
         ssl.keystore.location=keys.pem
         ssl.truststore.type=PEM
         ssl.truststore.location=trust.pem
        ";
    let tls = Tls::new(None, &[authority.certificate], TlsOptions::default())?.connector;
    Ok((settings.into(), Dialer { tls, login: None }))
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
