//! Registration, heartbeats, and the way out on SIGTERM.

use std::time::Duration;

use klamm_metadata::head::{ControllerEpoch, Holder, Timing};
use klamm_metadata::member::{Heard, Member, Phase, Report, Situation};
use klamm_metadata::office::Outcome;
use klamm_metadata::{Command, Endpoint, Registration, Sequence};
use klamm_wire::BrokerEpoch;

use super::Process;
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Message};

const SOON: Duration = Duration::from_millis(50);
/// How long each phase of stopping may take.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Session {
    member: Member,
    report: Report,
    call: Call,
    /// Whom the latest call went to.
    controller: ControllerEpoch,
    due: Duration,
    handed_off_at: Option<Sequence>,
    phase_ends: Duration,
}

impl Session {
    pub fn new(me: &Holder, clean_epoch: Option<BrokerEpoch>, timing: Timing) -> Self {
        let (listener, host) = ("INTERNAL".to_owned(), format!("broker-{}", me.id));
        let registration = Registration {
            id: me.id,
            incarnation: me.incarnation,
            volume: me.volume,
            rack: None,
            endpoints: vec![Endpoint { listener: listener.clone(), host, port: 9091 }],
            inter_broker_listener: listener,
            clean_epoch,
        };
        Self {
            member: Member::new(registration, timing),
            report: Report::default(),
            call: Call::default(),
            controller: ControllerEpoch::default(),
            due: Duration::ZERO,
            handed_off_at: None,
            phase_ends: Duration::MAX,
        }
    }

    pub fn set_report(&mut self, report: Report) {
        if self.report != report {
            (self.report, self.due) = (report, Duration::ZERO);
        }
    }
}

impl Process {
    pub fn begin_stopping(&mut self, env: &Env) {
        self.enter(Phase::HandingOff, env);
    }

    pub fn has_stopped(&self, env: &Env) -> bool {
        self.phase == Phase::Left && (self.term.is_none() || self.session.phase_ends <= env.now)
    }

    fn enter(&mut self, phase: Phase, env: &Env) {
        if phase > self.phase {
            self.phase = phase;
            self.session.call = Call::default();
            (self.session.due, self.session.phase_ends) = (env.now, env.now + PATIENCE);
        }
    }

    fn situation(&self, env: &Env) -> Situation {
        let (followed, disk_full) = (self.followed_sequence(), self.volume.is_full);
        Situation { phase: self.phase, followed, disk_full, now: self.uptime(env) }
    }

    pub(super) fn attend(&mut self, env: &mut Env) {
        let applied = self.applied.as_ref().map(|applied| &applied.view);
        let is_in =
            applied.and_then(|it| it.image.broker(self.me.id)).is_some_and(|me| !me.is_fenced());
        let has_handed_off =
            applied.zip(self.session.handed_off_at).is_some_and(|(it, at)| it.sequence >= at);
        let is_overdue = self.session.phase_ends <= env.now;
        match self.phase {
            Phase::Joining if is_in => self.phase = Phase::Serving,
            Phase::HandingOff if has_handed_off || is_overdue => self.enter(Phase::Leaving, env),
            Phase::Leaving if is_overdue => self.enter(Phase::Left, env),
            _ => {}
        }

        let Some(epoch) = self.follower.latest.as_ref().map(|it| it.head.controller_epoch) else {
            return;
        };
        let session = &mut self.session;
        let is_due = session.call.is_idle() && session.due <= env.now;
        if is_due || session.call.take_timeout(env.now) || session.controller != epoch {
            let command = match (self.phase, self.epoch) {
                (Phase::Leaving, Some(epoch)) => Some(Command::Leave { id: self.me.id, epoch }),
                _ => self.session.member.next_command(&self.session.report, self.situation(env)),
            };
            self.session.call = self.call_controller(command, env);
            self.session.controller = epoch;
            self.session.due = env.now + self.timing.heartbeat_interval;
        }
    }

    /// The call is idle if no broker holds the role.
    pub(super) fn call_controller(&self, command: Option<Command>, env: &mut Env) -> Call {
        let head = self.follower.latest.as_ref().map(|latest| &latest.head);
        let Some((head, holder)) = head.and_then(|head| Some((head, head.active_controller()?)))
        else {
            return Call::default();
        };
        let message =
            Message::Control { epoch: head.controller_epoch, sequence: head.sequence, command };
        env.call(self.address(), Address::Broker(holder.id), message, self.timing.session_timeout)
    }

    pub(super) fn session_answered(&mut self, call: CallId, answer: &Message, env: &mut Env) {
        if !self.session.call.take_answer(call) {
            return;
        }
        let (controller, situation) = (self.session.controller, self.situation(env));
        let soon = self.session.due.min(env.now + SOON);
        let Message::Controlled(response) = answer else {
            self.election.candidacy.found_dead(controller, situation.now);
            self.session.due = soon;
            return;
        };
        self.heard_of(response.sequence);
        if response.is_from_controller() {
            self.election.candidacy.heard(controller, response.has_store, situation.now);
        }
        if self.phase == Phase::Leaving && matches!(response.outcome, Outcome::Done(_)) {
            return self.enter(Phase::Left, env);
        }
        match self.session.member.handle(response.clone(), situation) {
            Heard::Settled => {}
            Heard::Registered(epoch) => (self.epoch, self.session.due) = (Some(epoch), env.now),
            Heard::HandedOff(sequence) => self.session.handed_off_at = Some(sequence),
            // A real broker would exit when unregistered or turned away, and be started again.
            Heard::Unsettled
            | Heard::Unregistered
            | Heard::Dropped(_)
            | Heard::Duplicate(_)
            | Heard::TurnedAway(_) => {
                self.session.due = soon;
            }
        }
    }
}
