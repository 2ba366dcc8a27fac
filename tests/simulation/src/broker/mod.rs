//! A broker process: the rules that the real one runs, driven by packets and ticks in place of
//! threads. Each task has at most one call under way, and looks at every step for work that is due.

mod controller;
mod election;
mod groups;
mod isr_keeper;
mod metadata;
mod replication;
mod session;
mod shard;
mod transaction_coordinator;
mod transactions;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::Now;
use klamm_metadata::Image;
use klamm_metadata::head::{Holder, Timing};
use klamm_metadata::member::Phase;
use klamm_settings::BrokerSettings;
use klamm_wire::{BrokerEpoch, BrokerId, PartitionId};

use self::controller::Term;
use self::election::Election;
pub use self::groups::PIPELINE;
use self::isr_keeper::IsrKeeper;
use self::metadata::Follower;
use self::replication::Hosted;
use self::session::Session;
pub use self::shard::home_of;
use self::transactions::Verification;
use crate::disk::{Followed, MemoryLog, Volume};
use crate::env::{Call, Env};
use crate::message::{Address, Caller, Message, Packet};

/// Shorter than the broker's, so that more calls end in doubt.
const CALL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Process {
    pub volume: Volume,
    pub phase: Phase,
    pub epoch: Option<BrokerEpoch>,
    /// What the replicas go by.
    pub applied: Option<Rc<Followed>>,
    me: Holder,
    settings: Arc<BrokerSettings>,
    timing: Timing,
    started: Duration,
    /// How fast its clock runs.
    clock_percent: u32,
    follower: Follower,
    session: Session,
    election: Election,
    term: Option<Term>,
    replicas: BTreeMap<PartitionId, Hosted>,
    isr_keeper: IsrKeeper,
    verifications: Vec<Verification>,
}

impl Process {
    pub fn start(
        id: BrokerId,
        mut volume: Volume,
        settings: Arc<BrokerSettings>,
        env: &mut Env,
    ) -> Self {
        let (address, incarnation) = (format!("broker-{id}:9091"), env.rng.u64(..1 << 53));
        let me = Holder { id, address, volume: volume.id, incarnation };
        let timing = Timing::of(&settings);
        Self {
            phase: Phase::Joining,
            epoch: None,
            applied: None,
            started: env.now,
            clock_percent: env.rng.u32(80..=125),
            follower: Follower::default(),
            session: Session::new(&me, volume.clean_epoch.take(), timing),
            election: Election::new(timing),
            term: None,
            replicas: BTreeMap::new(),
            isr_keeper: IsrKeeper::default(),
            verifications: Vec::new(),
            volume,
            me,
            settings,
            timing,
        }
    }

    /// Ends the process. Only one that has left flushes, and marks its volume clean.
    pub fn end(mut self, is_clean: bool) -> Volume {
        for (id, mut hosted) in self.replicas {
            if is_clean {
                hosted.replica.log.flush();
            }
            hosted.replica.log.reopen();
            self.volume.logs.insert(id, hosted.replica.log);
        }
        self.volume.clean_epoch = self.epoch.filter(|_| is_clean);
        self.volume
    }

    pub fn log(&self, partition: PartitionId) -> Option<&MemoryLog> {
        self.replicas.get(&partition).map(|hosted| &hosted.replica.log)
    }

    pub fn receive(&mut self, Packet { from, call, message, .. }: Packet, env: &mut Env) {
        let caller = (from, call);
        match message {
            _ if message.is_stray_ending(env.now) => {}
            Message::Hint(reading) => self.take_hint(&reading, env),
            Message::Control { epoch, sequence, command } => {
                self.heard_of(sequence);
                self.serve_control(epoch, command, caller, env);
            }
            Message::Died(epoch) => self.peer_died(from, epoch),
            Message::Fetch(fetch) => self.serve_fetch(fetch, caller, env),
            Message::Fetched(fetch, answer) => self.take_fetched(fetch, answer, call, env),
            Message::Produce(partition, batches) => {
                self.serve_produce(partition, batches, caller, env)
            }
            Message::CommitOffset { group, offset } => {
                self.serve_group(group, Some(offset), caller, env)
            }
            Message::FetchOffset { group } => self.serve_group(group, None, caller, env),
            Message::Coordinate { id, request, .. } => {
                self.serve_coordinate(&id, request, caller, env)
            }
            Message::Coordinated(response) => self.verification_answered(call, response, env),
            Message::WriteInTransaction(write) => {
                self.serve_transactional(write, None, caller, env)
            }
            Message::WriteMarker { marker, .. } => self.serve_marker(&marker, caller, env),
            Message::Written(code) => self.marker_answered(call, code, env),
            Message::FetchStable(partition, from) => {
                self.serve_committed(partition, from, caller, env)
            }
            Message::FetchStableOffsets => self.serve_stable_offsets(caller, env),
            answer => {
                self.follower_answered(call, &answer, env);
                self.election_answered(call, &answer, env);
                self.term_answered(call, &answer, env);
                self.session_answered(call, &answer, env);
                self.isr_keeper_answered(call, &answer, env);
            }
        }
    }

    /// Does all that is due.
    pub fn work(&mut self, env: &mut Env) {
        self.follow(env);
        self.stand(env);
        self.govern(env);
        self.expire_transactions(env);
        self.replicate(env);
        self.send_markers(env);
        self.keep_isrs(env);
        self.attend(env);
    }

    /// Its own monotonic clock.
    fn uptime(&self, env: &Env) -> Duration {
        (env.now - self.started) * self.clock_percent / 100
    }

    fn now(&self, env: &Env) -> Now {
        Now { monotonic: self.uptime(env), unix_ms: env.now.as_millis() as i64 }
    }

    fn image(&self) -> Option<&Image> {
        self.applied.as_ref().map(|applied| &applied.view.image)
    }

    fn address(&self) -> Address {
        Address::Broker(self.me.id)
    }

    fn call_store(&self, message: Message, env: &mut Env) -> Call {
        env.call(self.address(), Address::Store, message, CALL_TIMEOUT)
    }

    fn answer(&self, (to, call): Caller, message: Message, env: &mut Env) {
        env.send(self.address(), to, call, message);
    }
}
