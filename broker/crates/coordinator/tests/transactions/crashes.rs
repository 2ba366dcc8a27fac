//! Random producers share a transactional id, and the coordinator crashes at each step in turn.
//! Every transaction must end, alike in all of its partitions and as its producer was told.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use fastrand::Rng;
use klamm_coordinator::transactions::{
    Destination, Markers, Outcome, Partitions, Producer, Protocol, Request, Response, State,
};
use klamm_wire::messages::describe_transactions::TransactionState as Described;
use klamm_wire::{BrokerId, ErrorCode, ProducerEpoch, ProducerId};

use crate::world::{Event, World};

const SEEDS: u64 = 6;
const STEPS: usize = 140;
const PARTITIONS: i32 = 3;
const TIMEOUT_MS: i32 = 2000;
const ID: &str = "t";

/// Numbers the transactions that producers have begun.
type Serial = usize;

/// What a leader knows of one producer id in one partition.
#[derive(Default)]
struct Written {
    epoch: ProducerEpoch,
    open: Vec<Serial>,
}

struct Client {
    protocol: Protocol,
    producer: Option<Producer>,
    transaction: Option<Serial>,
    /// A partition that was added, and has yet to get its record.
    may_write: Option<i32>,
    /// Sent again until it gets a definite answer.
    request: Option<Request>,
    is_waiting: bool,
    is_fenced: bool,
}

#[derive(Default)]
struct Fate {
    told: Option<Outcome>,
    commit_asked: bool,
    marked: Vec<Outcome>,
}

struct Run {
    rng: Rng,
    world: World<usize>,
    clients: Vec<Client>,
    partitions: BTreeMap<(i32, ProducerId), Written>,
    in_flight: Vec<Markers>,
    fates: Vec<Fate>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut world = World::new();
        world.request(0, ID, Request::Init { timeout_ms: TIMEOUT_MS, producer: None });
        // Half of the runs see the epochs run out.
        let epoch = ProducerEpoch(if seed.is_multiple_of(2) { 0 } else { i16::MAX - 4 });
        world.tamper(|record| record.1.as_mut().unwrap().producer.epoch = epoch);
        world.commit(world.log.len());
        world.events.clear();
        let (clients, partitions, in_flight, fates) = Default::default();
        let mut run =
            Self { rng: Rng::with_seed(seed), world, clients, partitions, in_flight, fates };
        run.start_client();
        run
    }

    fn start_client(&mut self) {
        self.clients.push(Client {
            protocol: if self.rng.bool() { Protocol::V2 } else { Protocol::Original },
            producer: None,
            transaction: None,
            may_write: None,
            request: None,
            is_waiting: false,
            is_fenced: false,
        });
    }

    fn step(&mut self) {
        self.world.appends_fail = self.rng.u8(..25) == 0;
        match self.rng.u8(..100) {
            0 => self.start_client(),
            1 => self.world.wait(Duration::from_millis(1500)),
            2..6 => self.world.wait(Duration::from_millis(150)),
            6..30 => self.world.commit(self.world.log.len().min(self.world.committed + 1)),
            30..55 => self.deliver_a_marker(),
            _ => {
                let alive = (0..self.clients.len()).filter(|&it| !self.clients[it].is_fenced);
                match self.rng.choice(alive.collect::<Vec<_>>()) {
                    Some(client) => self.act(client),
                    None => self.start_client(),
                }
            }
        }
        self.take_events();
    }

    fn act(&mut self, index: usize) {
        let client = &mut self.clients[index];
        if let Some(partition) = client.may_write.take() {
            let (producer, serial) = (client.producer.unwrap(), client.transaction.unwrap());
            let written = self.partitions.entry((partition, producer.id)).or_default();
            if producer.epoch >= written.epoch {
                written.epoch = producer.epoch;
                written.open.push(serial);
            }
            return;
        }
        if mem::replace(&mut client.is_waiting, true) {
            return;
        }
        let request = client.request.get_or_insert_with(|| {
            let (protocol, timeout_ms) = (client.protocol, TIMEOUT_MS);
            match (client.producer, client.transaction, self.rng.u8(..20)) {
                (producer @ None, ..) | (producer, _, 0) => Request::Init { timeout_ms, producer },
                (Some(producer), Some(serial), choice @ 1..8) => {
                    let outcome = if choice < 6 { Outcome::Commit } else { Outcome::Abort };
                    self.fates[serial].commit_asked = outcome == Outcome::Commit;
                    Request::End { producer, outcome, protocol }
                }
                (Some(producer), ..) => {
                    let partitions = Partitions::from_iter([("p", self.rng.i32(0..PARTITIONS))]);
                    Request::Add { producer, partitions, protocol }
                }
            }
        });
        self.world.request(index, ID, request.clone());
    }

    fn answer(&mut self, index: usize, response: Response) {
        let client = &mut self.clients[index];
        client.is_waiting = false;
        let producer = match response.granted() {
            Err(code) => return client.is_fenced = !code.is_retriable(),
            // The answer is lost.
            Ok(_) if self.rng.u8(..8) == 0 => return,
            Ok(producer) => producer,
        };
        assert!(producer.epoch.0 < i16::MAX, "no epoch is left to fence {producer:?}");
        client.producer = Some(producer);
        match client.request.take().unwrap() {
            Request::Add { partitions, .. } => {
                client.transaction.get_or_insert_with(|| {
                    self.fates.push(Fate::default());
                    self.fates.len() - 1
                });
                client.may_write = partitions.iter().next().map(|(_, index)| index);
            }
            Request::End { outcome, .. } => {
                self.fates[client.transaction.take().unwrap()].told = Some(outcome);
            }
            _ => client.transaction = None,
        }
    }

    /// The leader's answer may be lost, and the marker is then written again.
    fn deliver_a_marker(&mut self) {
        if self.in_flight.is_empty() {
            return;
        }
        let markers = self.in_flight.swap_remove(self.rng.usize(..self.in_flight.len()));
        for (_, index) in markers.partitions.iter() {
            let written = self.partitions.entry((index, markers.producer.id)).or_default();
            written.epoch = written.epoch.max(markers.producer.epoch);
            written.open.drain(..).for_each(|it| self.fates[it].marked.push(markers.outcome));
        }
        if self.rng.u8(..6) == 0 {
            self.in_flight.push(markers);
        } else {
            self.world.marked(&markers);
        }
    }

    fn take_events(&mut self) {
        for event in mem::take(&mut self.world.events) {
            match event {
                Event::Appended(_) => {}
                Event::Answered(client, response) => self.answer(client, response),
                Event::Markers(markers) => {
                    let shares = markers.split(|_, index| Destination::Leader(BrokerId(index)));
                    self.in_flight.extend(shares.into_values());
                }
            }
        }
    }

    /// The next coordinator has what was committed, and maybe more.
    fn crash(&mut self) {
        let (live, replica) = (&self.world.running.machine, self.world.replica());
        let stored = |it: Result<_, ErrorCode>| it.map(without_progress);
        assert_eq!(stored(live.describe(ID)), stored(replica.describe(ID)));
        assert_eq!(live.memory_bytes(), replica.memory_bytes());
        self.in_flight.clear();
        self.world.fail_over(self.rng.usize(self.world.committed..=self.world.log.len()));
        self.take_events();
    }

    /// With no help from any client, everything ends, and at last the id expires.
    fn settle(&mut self) {
        self.world.appends_fail = false;
        for pause_s in [0, 3, 3, 3, 7200] {
            self.world.wait(Duration::from_secs(pause_s));
            loop {
                self.world.commit(self.world.log.len());
                self.take_events();
                if self.in_flight.is_empty() {
                    break;
                }
                self.deliver_a_marker();
            }
        }
        let machine = &self.world.running.machine;
        assert_eq!(State::ALL.map(|state| machine.count(state)), [0; 6]);
        assert_eq!(machine.memory_bytes(), 0);
        assert!(self.clients.iter().all(|client| !client.is_waiting), "a request has no answer");
    }

    /// Returns how many transactions were committed.
    fn judge(&self) -> Result<usize, &'static str> {
        if self.partitions.values().any(|written| !written.open.is_empty()) {
            return Err("a transaction hangs");
        }
        for Fate { told, commit_asked, marked } in &self.fates {
            if marked.iter().any(|outcome| *outcome != marked[0]) {
                return Err("a transaction is torn");
            } else if marked.iter().any(|&outcome| told.is_some_and(|told| told != outcome)) {
                return Err("a producer was told the wrong outcome");
            } else if marked.contains(&Outcome::Commit) && !commit_asked {
                return Err("a transaction was committed unasked");
            }
        }
        Ok(self.fates.iter().filter(|fate| fate.marked.contains(&Outcome::Commit)).count())
    }
}

/// Which markers are written is not stored.
fn without_progress(described: Described) -> Described {
    let is_ending = described.transaction_state.starts_with("Prepare");
    if is_ending { Described { topics: Vec::new(), ..described } } else { described }
}

/// Stops at the first run that goes wrong. Otherwise returns the commits of all.
fn crash_at_every_step(markers_skip_the_commit: bool) -> Result<usize, String> {
    let runs = (0..SEEDS).flat_map(|seed| (0..STEPS).map(move |crash_at| (seed, crash_at)));
    let commits = runs.map(|(seed, crash_at)| {
        let mut run = Run::new(seed);
        run.world.markers_skip_the_commit = markers_skip_the_commit;
        (0..crash_at).for_each(|_| run.step());
        run.crash();
        // Half of the time the producers die with it, and leave everything to the next one.
        (0..crash_at % 2 * 40).for_each(|_| run.step());
        run.settle();
        run.judge().map_err(|fault| format!("seed {seed}, crash at step {crash_at}: {fault}"))
    });
    commits.sum()
}

#[test]
fn every_transaction_ends_whole_wherever_its_coordinator_crashes() {
    let commits = crash_at_every_step(false).unwrap();
    assert!(commits > SEEDS as usize * STEPS / 4, "only {commits} commits");
}

#[test]
fn the_check_catches_markers_that_leave_before_their_outcome_is_committed() {
    crash_at_every_step(true).unwrap_err();
}
