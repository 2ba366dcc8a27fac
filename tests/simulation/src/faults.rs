//! What goes wrong, within what the promise allows: one broker at a time may lose data.

use std::time::Duration;

use klamm_metadata::{Command, Reassignment, Sequence, TRANSACTIONS_TOPIC};
use klamm_wire::{BrokerEpoch, BrokerId};

use crate::clients;
use crate::disk::Volume;
use crate::env::{Env, Event};
use crate::message::{Address, CallId, Message};
use crate::node::{Ending, State};
use crate::world::World;

macro_rules! faults {
    ($($(#[$doc:meta])* $fault:ident: $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $($(#[$doc])* $fault,)*
        }

        impl Fault {
            pub const ALL: [Fault; [$($name),*].len()] = [$(Fault::$fault),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Fault::$fault => concat!("fault: ", $name),)*
                }
            }
        }
    };
}

faults! {
    Kill: "kill",
    Stop: "SIGTERM",
    /// The broker falls silent, and loses what it had not flushed.
    PowerLoss: "power loss",
    Wipe: "wiped volume",
    Pause: "pause",
    FullDisk: "full disk",
    /// One direction of one link.
    Cut: "one-way partition",
    /// From every other broker, and perhaps from the store.
    Isolation: "isolated broker",
    /// Packets are lost, late and repeated.
    BadNetwork: "bad network",
    Stragglers: "late transactional requests",
    StoreOutage: "store outage",
    /// Its objects are deleted, and perhaps restored from an old backup.
    StoreLoss: "lost store",
    /// A partition is reassigned, or its move is cancelled.
    Move: "reassignment",
    /// The transaction coordinator's partition moves away, and its broker is slow to learn of it.
    Deposition: "deposed coordinator",
}

#[derive(Clone, Copy, Debug)]
pub enum Repair {
    Start(BrokerId),
    Free(BrokerId),
    Link(Address, Address),
    Network,
    Stragglers,
    Store,
}

/// One run's mix of faults. Leaving some out lets the others pile up.
pub struct Faults {
    pub are_on: bool,
    enabled: Vec<Fault>,
    longest_gap_ms: u64,
    ambush_one_in: u32,
    /// The broker that has lost data, and the last registration that may still have had it.
    loser: Option<(BrokerId, BrokerEpoch)>,
    /// The last head of a store that was lost.
    store_lost_at: Option<Sequence>,
}

impl Faults {
    pub fn may_have_cost(&self, broker: BrokerId) -> bool {
        self.loser.is_some_and(|(id, _)| id == broker)
    }

    pub fn new(env: &mut Env) -> Self {
        let enabled = if env.one_in(4) {
            // Races between transactions need a cluster that is otherwise well.
            vec![Fault::Stragglers, Fault::Deposition]
        } else {
            Fault::ALL.into_iter().filter(|_| !env.one_in(3)).collect()
        };
        Self {
            are_on: false,
            enabled,
            longest_gap_ms: env.rng.u64(500..4000),
            ambush_one_in: env.rng.u32(2..20),
            loser: None,
            store_lost_at: None,
        }
    }
}

impl World {
    pub fn strike_at_random(&mut self) {
        let victim = BrokerId(self.env.rng.usize(..self.nodes.len()) as i32);
        self.strike(victim);
        let gap = self.env.millis(0..self.faults.longest_gap_ms);
        self.env.schedule(gap, Event::Fault);
    }

    pub fn ambush(&mut self, victim: BrokerId) {
        if self.env.one_in(self.faults.ambush_one_in) {
            self.strike(victim);
        }
    }

    fn strike(&mut self, victim: BrokerId) {
        let fault = self.env.rng.choice(&self.faults.enabled).copied();
        let Some(fault) = fault.filter(|&fault| self.faults.are_on && self.allows(fault, victim))
        else {
            return;
        };
        // From a blink to twice the session timeout.
        let lasts = Duration::from_millis(self.env.rng.u64(1..80).pow(2));
        self.env.trace(format_args!("FAULT {fault:?} at broker {victim} for {lasts:?}"));
        self.env.tally.add(fault.name(), 1);
        let me = Address::Broker(victim);
        let brokers = self.ids().filter(|&id| id != victim).map(Address::Broker);
        let mut others: Vec<_> = brokers.chain([Address::Store]).collect();
        let repairs = match fault {
            Fault::Kill | Fault::PowerLoss | Fault::Wipe => self.crash(fault, victim),
            Fault::Stop => {
                if let State::Up(process) = &mut self.nodes[victim.0 as usize].state {
                    process.begin_stopping(&self.env);
                }
                Vec::new()
            }
            Fault::Pause => {
                self.node(victim).paused_until = self.env.now + lasts;
                Vec::new()
            }
            Fault::FullDisk => {
                self.node(victim).volume().is_full = true;
                vec![Repair::Free(victim)]
            }
            Fault::Cut => {
                let other = others[self.env.rng.usize(..others.len())];
                vec![if self.env.rng.bool() {
                    Repair::Link(me, other)
                } else {
                    Repair::Link(other, me)
                }]
            }
            Fault::Isolation => {
                others.truncate(others.len() - usize::from(self.env.rng.bool()));
                others.iter().flat_map(|&it| [Repair::Link(me, it), Repair::Link(it, me)]).collect()
            }
            Fault::BadNetwork => {
                self.env.network.mishap_percent = self.env.rng.u32(1..25);
                vec![Repair::Network]
            }
            Fault::Stragglers => {
                self.env.network.straggler_percent = self.env.rng.u32(5..40);
                vec![Repair::Stragglers]
            }
            Fault::StoreOutage => {
                self.store.is_away = true;
                vec![Repair::Store]
            }
            Fault::StoreLoss => {
                self.faults.store_lost_at = self.store.head().map(|head| head.sequence);
                self.store.lose(self.env.rng.bool(), &mut self.env);
                Vec::new()
            }
            Fault::Move => {
                self.reassign();
                Vec::new()
            }
            Fault::Deposition => {
                self.depose_coordinator(self.env.now + lasts);
                Vec::new()
            }
        };
        for repair in repairs {
            if let Repair::Link(from, to) = repair {
                self.env.network.cuts.insert((from, to));
            }
            self.env.schedule(lasts, Event::Repair(repair));
        }
    }

    /// Never to one replica alone, which would promise nothing.
    fn reassign(&mut self) {
        let mut target: Vec<_> = self.ids().collect();
        self.env.rng.shuffle(&mut target);
        target.truncate(self.env.rng.usize(2..=3));
        let topics: Vec<_> = self.store.image().topics().collect();
        let (Some(head), Some(topic)) = (self.store.head(), self.env.rng.choice(topics)) else {
            return;
        };
        let cancels = topic.partitions[0].moving.is_some() && self.env.rng.bool();
        let moves = vec![Reassignment { index: 0, target: (!cancels).then_some(target) }];
        let command =
            Command::Reassign { topics: vec![(topic.name.clone(), moves)], may_resize: true };
        self.env.tally.add("cancelled moves", cancels.into());
        clients::ask_controller(command, head, &mut self.env);
    }

    fn depose_coordinator(&mut self, learns_at: Duration) {
        let topic = self.store.image().topic_named(TRANSACTIONS_TOPIC);
        let coordinator = topic.and_then(|topic| topic.partitions[0].leader);
        let (Some(head), Some(coordinator)) = (self.store.head(), coordinator) else { return };
        let mut others: Vec<_> = self.ids().filter(|&id| id != coordinator).collect();
        self.env.rng.shuffle(&mut others);
        let target = Some(others);
        let topics = vec![(TRANSACTIONS_TOPIC.into(), vec![Reassignment { index: 0, target }])];
        clients::ask_controller(
            Command::Reassign { topics, may_resize: true },
            head,
            &mut self.env,
        );
        if let State::Up(process) = &mut self.node(coordinator).state {
            process.apply_nothing_until(learns_at);
        }
    }

    /// A volume's copy of the metadata is what a lost store is rebuilt from, so the two are not
    /// lost together.
    fn allows(&mut self, fault: Fault, victim: BrokerId) -> bool {
        let image = self.store.image();
        self.faults.loser.take_if(|&mut (id, lost_in)| {
            let mut held = image.partitions().filter(|(_, it)| it.replicas.contains(&id));
            image.broker(id).is_some_and(|it| it.epoch > lost_in && !it.is_fenced())
                && held.all(|(_, it)| it.isr.contains(&id))
        });
        let may_lose = self.faults.loser.is_none_or(|(id, _)| id == victim);
        let lost_at = self.faults.store_lost_at;
        let mut copies = self.nodes.iter_mut().map(|node| node.volume().kept.clone());
        match fault {
            Fault::PowerLoss => may_lose,
            Fault::Wipe => {
                may_lose
                    && lost_at.is_none_or(|at| {
                        copies.all(|it| it.is_some_and(|it| it.head.sequence > at))
                    })
            }
            Fault::StoreLoss => {
                lost_at.is_none() && self.faults.loser.is_none() && copies.all(|it| it.is_some())
            }
            _ => true,
        }
    }

    fn crash(&mut self, fault: Fault, victim: BrokerId) -> Vec<Repair> {
        let epoch = self.node(victim).process().and_then(|process| process.epoch);
        self.node(victim).end(if fault == Fault::Kill { Ending::Killed } else { Ending::HostLost });
        let volume = self.nodes[victim.0 as usize].volume();
        match (fault, epoch) {
            (Fault::Wipe, _) => *volume = Volume::empty(&mut self.env.rng),
            (Fault::PowerLoss, _) => {
                volume.logs.values_mut().for_each(|log| log.lose_unflushed(&mut self.env.rng))
            }
            (_, Some(epoch)) => {
                for peer in self.ids().map(Address::Broker) {
                    self.env.send(
                        Address::Broker(victim),
                        peer,
                        CallId::default(),
                        Message::Died(epoch),
                    );
                }
            }
            (_, None) => {}
        }
        if fault != Fault::Kill {
            self.faults.loser = Some((victim, self.store.image().last_broker_epoch()));
        }
        vec![Repair::Start(victim)]
    }

    pub fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Start(id) => self.start(id),
            Repair::Free(id) => self.node(id).volume().is_full = false,
            Repair::Link(from, to) => drop(self.env.network.cuts.remove(&(from, to))),
            Repair::Network => self.env.network.mishap_percent = 0,
            Repair::Stragglers => self.env.network.straggler_percent = 0,
            Repair::Store => self.store.is_away = false,
        }
    }
}
