//! Takes the ISR changes that the broker's leaders propose to the controller.

use std::time::Duration;

use klamm_metadata::office::{Outcome, Response};
use klamm_metadata::{Command, IsrChange, Reply};
use klamm_replica::IsrAnswer;

use super::Process;
use crate::env::{Call, Env};
use crate::message::{CallId, Message};

const RETRY: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct IsrKeeper {
    call: Call,
    changes: Vec<IsrChange>,
    check_at: Duration,
    send_at: Duration,
}

impl Process {
    pub(super) fn keep_isrs(&mut self, env: &mut Env) {
        let now = self.uptime(env);
        if self.isr_keeper.check_at <= env.now {
            self.isr_keeper.check_at = env.now + self.settings.replica_lag_time_max / 4;
            self.replicas.values_mut().for_each(|hosted| _ = hosted.replica.propose_shrink(now));
        }
        if self.isr_keeper.call.take_timeout(env.now) {
            self.settle_proposals(&[], env);
        }
        let is_due = self.isr_keeper.call.is_idle() && self.isr_keeper.send_at <= env.now;
        let Some(epoch) = self.epoch.filter(|_| is_due) else { return };
        let changes: Vec<_> =
            self.replicas.iter().filter_map(|(&id, it)| it.replica.proposal(id)).collect();
        if !changes.is_empty() {
            let command = Command::AlterIsr { leader: self.me.id, epoch, changes: changes.clone() };
            (self.isr_keeper.call, self.isr_keeper.changes) =
                (self.call_controller(Some(command), env), changes);
        }
    }

    pub(super) fn isr_keeper_answered(&mut self, call: CallId, answer: &Message, env: &Env) {
        if !self.isr_keeper.call.take_answer(call) {
            return;
        }
        let answers = match answer {
            Message::Controlled(Response {
                outcome: Outcome::Done(Reply::Outcomes(outcomes)),
                ..
            }) => {
                outcomes.iter().map(|outcome| outcome.as_ref().err().map(IsrAnswer::from)).collect()
            }
            _ => Vec::new(),
        };
        self.settle_proposals(&answers, env);
    }

    /// `None` is an acceptance, which arrives as metadata. A change without an answer is in doubt.
    fn settle_proposals(&mut self, answers: &[Option<IsrAnswer>], env: &Env) {
        self.isr_keeper.send_at = env.now + RETRY;
        for (index, change) in self.isr_keeper.changes.iter().enumerate() {
            let answer = answers.get(index).copied().unwrap_or(Some(IsrAnswer::Unknown));
            if let (Some(answer), Some(hosted)) = (answer, self.replicas.get_mut(&change.partition))
            {
                hosted.replica.handle_isr_answer(change.partition_epoch, answer);
            }
        }
    }
}
