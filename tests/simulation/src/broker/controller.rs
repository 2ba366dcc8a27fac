//! A term as controller: commands in, commits out.

use std::rc::Rc;
use std::time::Duration;

use klamm_metadata::head::{ControllerEpoch, Proposal, Role, SwapOutcome};
use klamm_metadata::office::{Answer, Commit, Office, Outcome, Response, TICK, Tenure};
use klamm_metadata::{Command, Sequence};
use klamm_wire::BrokerEpoch;

use super::Process;
use crate::env::{Call, Env};
use crate::message::{Address, CallId, Caller, Message};
use crate::store::{Reading, Version};

pub struct Term {
    office: Office<Caller>,
    version: Version,
    tick_at: Duration,
    proposal: Option<Rc<Proposal>>,
    commit_call: Call,
    lease_call: Call,
    renew_at: Duration,
    is_stuck: bool,
    is_cut_off: bool,
    /// Heartbeats, and when each is told that its commit is still under way.
    impatient: Vec<(Caller, Duration)>,
}

impl Term {
    fn has_store(&self) -> bool {
        !self.is_stuck && !self.is_cut_off
    }
}

impl Process {
    pub(super) fn take_office(&mut self, tenure: Tenure, reading: &Reading, env: &mut Env) {
        let (head, version) = reading.head.clone().expect("a swap leaves a head");
        let (seed, now) = (env.rng.u64(..), self.uptime(env));
        self.term = Some(Term {
            office: Office::new(tenure, self.settings.clone(), seed, now),
            version,
            tick_at: env.now,
            proposal: None,
            commit_call: Call::default(),
            lease_call: Call::default(),
            renew_at: env.now,
            is_stuck: false,
            is_cut_off: false,
            impatient: Vec::new(),
        });
        self.call_store(Message::CollectGarbage(head), env);
        self.take_hint(reading, env);
    }

    pub(super) fn serve_control(
        &mut self,
        epoch: ControllerEpoch,
        command: Option<Command>,
        caller: Caller,
        env: &mut Env,
    ) {
        let now = self.uptime(env);
        let term =
            self.term.as_mut().filter(|it| it.office.committed().0.controller_epoch == epoch);
        let answer = match (term, command) {
            (None, _) => Some((caller, Outcome::NotController, Sequence::default())),
            (Some(_), None) => Some((caller, Outcome::Untouched, Sequence::default())),
            (Some(term), Some(command)) => {
                let is_impatient = matches!(command, Command::Register(_) | Command::Heartbeat(_));
                let answer = term.office.handle(command, caller, term.has_store(), now);
                if answer.is_none() && is_impatient {
                    term.impatient.push((caller, env.now + self.timing.heartbeat_interval / 2));
                }
                answer
            }
        };
        self.respond(answer, env);
    }

    pub(super) fn peer_died(&mut self, peer: Address, epoch: BrokerEpoch) {
        if let (Some(term), Address::Broker(id)) = (&mut self.term, peer) {
            term.office.broker_died(id, epoch);
        }
    }

    pub(super) fn govern(&mut self, env: &mut Env) {
        let Some(mut term) = self.term.take() else { return };
        let epoch = term.office.committed().0.controller_epoch;
        let is_replaced =
            self.follower.latest.as_ref().is_some_and(|it| it.head.controller_epoch > epoch);
        if is_replaced && term.office.role() != Role::Vacated {
            return self.resign(&term, env);
        }
        if term.tick_at <= env.now {
            term.tick_at = env.now + TICK;
            term.office.tick(term.has_store(), self.uptime(env));
        }
        term.is_cut_off |= term.lease_call.take_timeout(env.now);
        if term.lease_call.is_idle() && term.renew_at <= env.now && !term.is_stuck {
            term.renew_at = env.now + self.timing.lease_renewal();
            term.lease_call = self.call_store(Message::RenewLease, env);
        }

        if let Some(Commit { base, image, records, role }) = term.office.begin_commit(self.phase) {
            let proposal = base.propose(&image, &records, role).expect("metadata can be encoded");
            term.proposal = Some(Rc::new(proposal));
        }
        if term.commit_call.take_timeout(env.now) {
            env.tally.add("swaps in doubt", 1);
            term.is_stuck = true;
            term.commit_call = self.call_store(Message::ReadHead, env);
        } else if let Some(proposal) = term.proposal.clone().filter(|_| term.commit_call.is_idle())
        {
            term.commit_call =
                self.call_store(Message::Swap { expected: Some(term.version), proposal }, env);
        }

        let pending: Vec<_> = term.impatient.extract_if(.., |(_, at)| *at <= env.now).collect();
        self.term = Some(term);
        self.respond(
            pending.into_iter().map(|(it, _)| (it, Outcome::Pending, Sequence::default())),
            env,
        );
    }

    pub(super) fn term_answered(&mut self, call: CallId, answer: &Message, env: &mut Env) {
        let Some(mut term) = self.term.take() else { return };
        term.is_cut_off &= !term.lease_call.take_answer(call);
        match (term.commit_call.take_answer(call), answer, &term.proposal) {
            (true, Message::Swapped(Some(reading)), _) => {
                return self.finish_commit(term, reading, env);
            }
            (
                true,
                Message::Head(reading @ Reading { head: Some((found, version)), .. }),
                Some(proposal),
            ) => match term.office.committed().0.swap_outcome(&proposal.head, found) {
                _ if version.identity != term.version.identity => return self.resign(&term, env),
                SwapOutcome::Superseded => return self.resign(&term, env),
                SwapOutcome::Committed => return self.finish_commit(term, reading, env),
                SwapOutcome::Repeat => term.is_stuck = true,
            },
            (true, Message::Swapped(None), _) => {
                term.commit_call = self.call_store(Message::ReadHead, env)
            }
            (true, ..) => term.is_stuck = true,
            (false, ..) => {}
        }
        self.term = Some(term);
    }

    fn finish_commit(&mut self, mut term: Term, reading: &Reading, env: &mut Env) {
        let (head, version) = reading.head.clone().expect("a swap leaves a head");
        if term.proposal.take().is_some_and(|proposal| !proposal.chunks.is_empty()) {
            self.call_store(Message::CollectGarbage(head.clone()), env);
        }
        (term.version, term.is_stuck, term.is_cut_off) = (version, false, false);
        let answers = term.office.finish_commit((*head).clone());
        term.impatient
            .retain(|(caller, _)| answers.iter().all(|(answered, ..)| answered != caller));
        self.term = Some(term);
        self.take_hint(reading, env);
        self.respond(answers, env);
        if head.role == Role::Vacated {
            self.term = None;
            self.election.rests_until = (head.sequence, env.now + self.timing.session_timeout);
        }
    }

    fn resign(&mut self, term: &Term, env: &Env) {
        let next = Sequence(term.office.committed().0.sequence.0 + 1);
        self.election.rests_until = (next, env.now + self.timing.session_timeout);
        self.reread();
    }

    fn respond(&self, answers: impl IntoIterator<Item = Answer<Caller>>, env: &mut Env) {
        let has_store = self.term.as_ref().is_some_and(Term::has_store);
        for (caller, outcome, committed) in answers {
            let sequence = committed.max(self.followed_sequence());
            self.answer(
                caller,
                Message::Controlled(Response { sequence, has_store, outcome }),
                env,
            );
        }
    }
}
