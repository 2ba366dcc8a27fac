//! One side's brokers, with the same settings wherever both sides have them.

use std::net::{SocketAddr, TcpStream};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use klamm_rig::launch::{Addresses, Launch, Program};
use klamm_rig::port::Port;
use klamm_rig::process::{Process, Signal};
use klamm_rig::wait;

use super::users;

const START_LIMIT: Duration = Duration::from_secs(300);
const JVM_FLAGS: &[&str] = &["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// Nothing may happen by itself, however slow the machine, but compaction.
const SETTINGS: &str = "
    auto.leader.rebalance.enable=false
    broker.heartbeat.interval.ms=500
    broker.session.timeout.ms=60000
    group.consumer.assignment.interval.ms=0
    group.consumer.max.session.timeout.ms=600000
    group.consumer.session.timeout.ms=600000
    group.initial.rebalance.delay.ms=0
    log.cleaner.backoff.ms=500
    log.cleaner.dedupe.buffer.size=4194304
    offsets.topic.num.partitions=2
    offsets.topic.replication.factor=1
    replica.lag.time.max.ms=600000
    replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
    transaction.state.log.min.isr=1
    transaction.state.log.num.partitions=1
    transaction.state.log.replication.factor=1
";

/// Kafka would otherwise compute assignments later, so that its epochs would depend on timing, and
/// take ten seconds to notice a transaction's timeout.
const KAFKA_SETTINGS: &str = "
    group.consumer.assignor.offload.enable=false
    transaction.abort.timed.out.transaction.cleanup.interval.ms=200
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Make {
    Kafka,
    Klamm,
}

/// Broker 0 runs throughout. Broker 1 joins, and later leaves, for the scenarios that need it.
pub struct Cluster {
    pub make: Make,
    pub folder: PathBuf,
    brokers: Mutex<Vec<Process>>,
    ports: [[Port; 3]; 2],
}

impl Cluster {
    pub fn start(make: Make) -> Result<Self> {
        let name = format!("differential/{make:?}").to_lowercase();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        let ports = [(); 2].map(|()| [(); 3].map(|()| Port::reserve()));
        let cluster = Self { make, folder, brokers: Mutex::default(), ports };
        cluster.add_broker()?;
        Ok(cluster)
    }

    /// Returns once the broker accepts connections.
    pub fn add_broker(&self) -> Result<()> {
        let id = self.size();
        let (path, voters) = (self.program_path()?, [self.addresses(0)]);
        let (program, own_settings) = match self.make {
            Make::Kafka => {
                let (jars, jvm_flags, voters) = (&path, JVM_FLAGS, &voters);
                (Program::Kafka { jars, jvm_flags, voters }, KAFKA_SETTINGS)
            }
            Make::Klamm => {
                let store = format!("dir:{}", self.folder.join("metadata").display());
                (Program::Klamm { binary: &path, store }, "")
            }
        };
        let launch = Launch { program, id, addresses: self.addresses(id), folder: &self.folder };
        let (listeners, security) = (self.listeners(id), users::settings());
        let settings =
            format!("broker.rack=rack-{id}{SETTINGS}{own_settings}{listeners}{security}");
        let (mut command, log) = launch.prepare(&settings, |program| Command::new(program))?;
        let mut broker = Process::start(&mut command, &log)?;
        wait::until(&format!("{:?} to listen", self.make), START_LIMIT, || {
            broker.ensure_running()?;
            Ok(TcpStream::connect(self.address(id)).ok())
        })?;
        self.brokers().push(broker);
        Ok(())
    }

    /// Shuts the newest broker down cleanly.
    pub fn stop_broker(&self) -> Result<()> {
        let mut broker = self.brokers().pop().context("no broker runs")?;
        broker.signal(Signal::TERM)?;
        broker.await_exit(START_LIMIT).map(drop)
    }

    pub fn ensure_running(&self) -> Result<()> {
        self.brokers().iter_mut().try_for_each(Process::ensure_running)
    }

    pub fn size(&self) -> usize {
        self.brokers().len()
    }

    pub fn address(&self, broker: usize) -> SocketAddr {
        self.addresses(broker).clients
    }

    pub fn sasl_address(&self, broker: usize) -> SocketAddr {
        self.ports[broker][2].address()
    }

    /// In place of those that the launch gives.
    fn listeners(&self, broker: usize) -> String {
        let [clients, second, sasl] = &self.ports[broker];
        let is_voter = self.make == Make::Kafka && broker == 0;
        let controller = if is_voter { format!(",CONTROLLER://{second}") } else { String::new() };
        format!("listeners=PLAINTEXT://{clients},SASL_PLAINTEXT://{sasl}{controller}")
    }

    fn addresses(&self, broker: usize) -> Addresses {
        let [clients, second, _] = &self.ports[broker];
        Addresses { clients: clients.address(), second: second.address() }
    }

    fn brokers(&self) -> MutexGuard<'_, Vec<Process>> {
        self.brokers.lock().expect("nothing panics with the lock")
    }

    fn program_path(&self) -> Result<PathBuf> {
        let (variable, meaning) = match self.make {
            Make::Kafka => ("KAFKA_JARS", "the folder that tests/kafka/jars prints"),
            Make::Klamm => ("KLAMM_BROKER", "the absolute path of klamm-broker"),
        };
        let path = env::var_os(variable).with_context(|| format!("set {variable} to {meaning}"))?;
        Ok(path::absolute(path)?)
    }
}
