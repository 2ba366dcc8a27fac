//! The transactional load: producers in several roles, and a live `read_committed` consumer.

mod roles;
mod writer;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use klamm_rig::wait;
use parking_lot::Mutex;
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;

use self::roles::Round;
use crate::PATIENCE;
use crate::checker::transactions::{History, Log, Write};
use crate::clients::{Client, Diary, consumer_config, numbers_in, rest};
use crate::cluster::Cluster;
use crate::read_back::{self, Isolation};

pub const TOPIC: &str = "transactions";
pub const PARTITIONS: i32 = 3;

type Role = fn(Round<'_>) -> KafkaResult<()>;
const ROLES: [(&str, Role); 4] = [
    ("first", roles::steady),
    ("second", roles::steady),
    ("fenced", roles::fencing),
    ("abandoned", roles::abandoning),
];
const ROUND_PAUSE: Duration = Duration::from_millis(100);

struct Shared {
    bootstrap: String,
    history: Mutex<History>,
    /// The steady producers' acknowledged commits and aborts.
    steady_endings: AtomicUsize,
    log: Diary,
}

pub struct Transactions {
    shared: Arc<Shared>,
    producers: Vec<Client>,
    consumer: Client,
}

impl Transactions {
    pub fn start(bootstrap: &str, folder: &Path, random: &mut Rng) -> Result<Self> {
        let shared = Arc::new(Shared {
            bootstrap: bootstrap.into(),
            history: Mutex::default(),
            steady_endings: AtomicUsize::new(0),
            log: Diary::create(&folder.join("transactions.log"))?,
        });
        let producers = ROLES.map(|role| play(role, shared.clone(), random.fork())).into();
        Ok(Self { consumer: consume(shared.clone())?, shared, producers })
    }

    pub fn endings(&self) -> usize {
        self.shared.steady_endings.load(Ordering::Relaxed)
    }

    /// Each finishes its round, so that one last transaction may be left to time out.
    pub fn stop_producers(&mut self) -> Result<()> {
        self.producers.iter().for_each(Client::ask_to_stop);
        self.producers.drain(..).try_for_each(Client::stop)
    }

    pub fn finish(self, cluster: &mut Cluster) -> Result<History> {
        let ends = cluster.ends_once_stable()?;
        let read = |isolation| {
            let mut log = Log::new();
            read_back::read(&self.shared.bootstrap, (TOPIC, PARTITIONS), isolation, |message| {
                log.insert((message.partition(), message.offset()), write_in(message)?);
                Ok(())
            })?;
            anyhow::Ok(log)
        };
        let (visible, written) = (read(Isolation::Committed)?, read(Isolation::Uncommitted)?);
        // If it does not get there, the checker says what it has missed.
        _ = wait::until("the consumer to reach the end", PATIENCE, || {
            let history = self.shared.history.lock();
            let consumed: HashSet<_> = history.consumed.iter().map(|(place, _)| place).collect();
            Ok(visible.keys().all(|place| consumed.contains(place)).then_some(()))
        });
        self.consumer.stop()?;
        Ok(History { visible, written, ends, ..std::mem::take(&mut *self.shared.history.lock()) })
    }
}

fn play((name, role): (&'static str, Role), shared: Arc<Shared>, mut random: Rng) -> Client {
    Client::spawn(move |stopping| {
        for number in (0..).take_while(|_| !stopping.load(Ordering::Relaxed)) {
            let id = format!("{name}-{number}");
            if let Err(error) = role(Round { shared: &shared, id, random: &mut random, stopping }) {
                shared.log.note(&format!("{name}-{number} gives up: {error}"));
            }
            rest(ROUND_PAUSE, stopping);
        }
        Ok(())
    })
}

fn consume(shared: Arc<Shared>) -> Result<Client> {
    let mut config = consumer_config(&shared.bootstrap, "live");
    let consumer: BaseConsumer = config.set("isolation.level", "read_committed").create()?;
    consumer.assign(&read_back::from_the_start(TOPIC, PARTITIONS)?)?;
    Ok(Client::spawn(move |stopping| {
        while !stopping.load(Ordering::Relaxed) {
            if let Some(Ok(message)) = consumer.poll(Duration::from_millis(50)) {
                let read = ((message.partition(), message.offset()), write_in(&message)?);
                shared.history.lock().consumed.push(read);
            }
        }
        Ok(())
    }))
}

fn write_in(message: &impl Message) -> Result<Write> {
    let [transaction, position] = numbers_in(message)?;
    Ok(Write { transaction, position })
}
