//! One run: a cluster forms, suffers faults under load, and must then become whole again.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Configs;
use klamm_replica::ReplicaLog;
use klamm_settings::BrokerSettings;
use klamm_wire::BrokerId;

use crate::broker::Process;
use crate::clients::Clients;
use crate::disk::Volume;
use crate::env::{Env, Event};
use crate::faults::{Faults, Repair};
use crate::message::{Address, Message, Packet};
use crate::node::{Ending, Node, State};
use crate::store::Store;
use crate::tally::Tally;

const TICK: Duration = Duration::from_millis(100);
const FAULTY_TIME: Duration = Duration::from_secs(25);
/// For the last faults to end, and for the cluster to recover from them.
const TIME_TO_CONVERGE: Duration = Duration::from_secs(40);

pub struct World {
    pub env: Env,
    pub store: Store,
    /// By broker id.
    pub nodes: Vec<Node>,
    pub faults: Faults,
    clients: Clients,
    settings: Arc<BrokerSettings>,
    on_event: fn(&mut Env, &Event),
}

impl World {
    pub fn new(seed: u64, is_tracing: bool) -> Self {
        let mut env = Env::new(seed, is_tracing);
        let settings = [
            ("default.replication.factor", 3),
            ("min.insync.replicas", 2),
            ("offsets.topic.replication.factor", 3),
            ("offsets.topic.num.partitions", 1),
            ("transaction.state.log.replication.factor", 3),
            ("transaction.state.log.num.partitions", 1),
            ("replica.lag.time.max.ms", env.rng.u32(600..4000)),
            ("leader.imbalance.check.interval.seconds", env.rng.u32(1..6)),
        ];
        let settings: Configs =
            settings.iter().map(|(key, it)| (key.to_string(), it.to_string())).collect();
        let settings = Arc::new(klamm_settings::from_pairs(&settings).expect("they are valid").0);
        let count = if env.one_in(4) { 4 } else { 3 };
        let down = |_| State::Down { volume: Volume::empty(&mut env.rng), refuses: true };
        let nodes = (0..count)
            .map(down)
            .map(|state| Node { state, paused_until: Duration::ZERO })
            .collect();
        let (store, clients, faults) =
            (Store::default(), Clients::default(), Faults::new(&mut env));
        let on_event = |env: &mut Env, event: &Event| {
            if !matches!(event, Event::Tick(_)) {
                env.trace(format_args!("{event:?}"));
            }
        };
        Self { env, store, nodes, faults, clients, settings, on_event }
    }

    /// Panics if a promise is broken.
    pub fn run(mut self) -> Tally {
        self.store.watchers = self.ids().collect();
        for id in self.ids() {
            let after = self.env.millis(0..100);
            self.env.schedule(after, Event::Repair(Repair::Start(id)));
            self.env.schedule(after, Event::Tick(Address::Broker(id)));
        }
        self.env.schedule(TICK, Event::Tick(Address::Clients));
        self.converge("form");

        (self.clients.are_busy, self.faults.are_on) = (true, true);
        self.env.schedule(TICK, Event::Fault);
        let end = self.env.now + FAULTY_TIME;
        while self.env.now < end {
            self.step();
        }
        (self.clients.are_busy, self.faults.are_on) = (false, false);
        self.converge("recover");
        self.clients.read_to_the_end();
        self.converge("serve its readers");
        self.env.checks.ledger.audit();
        self.env.tally
    }

    /// Runs, and returns a hash of every event.
    #[cfg(test)]
    pub fn digest(mut self) -> u64 {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        self.on_event = |env, event| {
            let hash = BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(format!("{:?} {event:?}", env.now));
            env.tally.add("digest", hash >> 32);
        };
        self.run().get("digest")
    }

    pub fn ids(&self) -> impl Iterator<Item = BrokerId> + use<> {
        (0..self.nodes.len() as i32).map(BrokerId)
    }

    pub fn node(&mut self, id: BrokerId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    pub fn start(&mut self, id: BrokerId) {
        let node = &mut self.nodes[id.0 as usize];
        if let State::Down { volume, .. } = &mut node.state {
            let process =
                Process::start(id, mem::take(volume), self.settings.clone(), &mut self.env);
            *node = Node { state: State::Up(Box::new(process)), paused_until: Duration::ZERO };
        }
    }

    fn converge(&mut self, what: &str) {
        let deadline = self.env.now + TIME_TO_CONVERGE;
        while let Err(unmet) = self.check_whole() {
            assert!(self.env.now < deadline, "the cluster did not {what}: {unmet}");
            let next_look = self.env.now + TICK;
            while self.env.now < next_look {
                self.step();
            }
        }
    }

    fn check_whole(&self) -> Result<(), &'static str> {
        let require = |holds: bool, unmet| if holds { Ok(()) } else { Err(unmet) };
        let (head, image) = (self.store.head(), self.store.image());
        require(
            head.is_some_and(|head| head.active_controller().is_some()),
            "there is no controller",
        )?;
        for (id, node) in self.ids().zip(&self.nodes) {
            let applied = node.process().and_then(|process| process.applied.as_ref());
            require(applied.map(|it| &*it.head) == head, "a broker is down or lacks the head")?;
            require(image.is_active(id), "a broker is not active")?;
        }
        for (&id, history) in &self.env.checks.partitions {
            let partition = image.partition(id).ok_or("a partition has vanished")?;
            require(partition.isr.len() == partition.replicas.len(), "an ISR is short")?;
            require(partition.moving.is_none(), "a move is under way")?;
            require(partition.removed.is_empty(), "a removal is unconfirmed")?;
            let holders = self.nodes.iter().filter(|node| node.log(id).is_some());
            require(holders.count() == partition.replicas.len(), "a former replica has files")?;
            for replica in &partition.replicas {
                let log = self.nodes[replica.0 as usize].log(id);
                require(log.is_some_and(|log| history.is_matched_by(log)), "the logs differ")?;
                let is_stable = log.is_some_and(|log| log.last_stable_offset() == log.end().offset);
                require(is_stable, "a last stable offset is stuck")?;
            }
        }
        require(self.clients.are_content(), "a client is still waiting")
    }

    /// Any replica that the controller could elect has all that was committed.
    fn check_trusted_replicas(&self) {
        for (&id, history) in &self.env.checks.partitions {
            let Some(partition) = self.store.image().partition(id) else { continue };
            for &broker in partition.isr.iter().chain(&partition.eligible) {
                assert!(
                    self.faults.may_have_cost(broker)
                        || history.is_covered_by(self.nodes[broker.0 as usize].log(id)),
                    "broker {broker} is in sync or eligible, and lacks committed records"
                );
            }
        }
    }

    fn step(&mut self) {
        let event = self.env.next_event();
        (self.on_event)(&mut self.env, &event);
        match event {
            Event::Packet(packet) => match packet.to {
                Address::Broker(id) => self.run_broker(id, Some(packet)),
                Address::Store => {
                    self.store.receive(packet, &mut self.env);
                    self.check_trusted_replicas();
                }
                Address::Clients => self.clients.receive(packet, &mut self.env),
            },
            Event::Tick(address) => {
                self.env.schedule(TICK, Event::Tick(address));
                match address {
                    Address::Broker(id) => self.run_broker(id, None),
                    Address::Clients | Address::Store => self.run_clients(),
                }
            }
            Event::Fault => self.strike_at_random(),
            Event::Ambush(victim) => self.ambush(victim),
            Event::Repair(repair) => self.repair(repair),
        }
    }

    fn run_clients(&mut self) {
        let informant = self.nodes[self.env.rng.usize(..self.nodes.len())].process();
        if let Some(told) = informant.and_then(|process| process.applied.as_ref()) {
            self.clients.tick(told, &mut self.env);
        }
    }

    fn run_broker(&mut self, id: BrokerId, packet: Option<Packet>) {
        let (node, env) = (&mut self.nodes[id.0 as usize], &mut self.env);
        match (&mut node.state, packet) {
            (
                State::Down { refuses: true, .. },
                Some(Packet { from, to, call, message: Message::Control { .. } }),
            ) => {
                env.send(to, from, call, Message::ConnectionRefused);
            }
            (State::Down { .. }, _) => {}
            (State::Up(_), packet) if env.now < node.paused_until => {
                packet
                    .into_iter()
                    .for_each(|it| env.schedule(node.paused_until - env.now, Event::Packet(it)));
            }
            (State::Up(process), packet) => {
                packet.into_iter().for_each(|packet| process.receive(packet, env));
                process.work(env);
                if process.has_stopped(env) {
                    node.end(Ending::Clean);
                    let after = env.millis(0..3000);
                    env.schedule(after, Event::Repair(Repair::Start(id)));
                }
            }
        }
    }
}
