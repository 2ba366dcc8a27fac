//! Transactional producers that come and go. An instance that is replaced may not know it.

use std::rc::Rc;

use klamm_coordinator::transactions::Producer;
use klamm_wire::ErrorCode;

use super::transactor::Transactor;
use crate::disk::Followed;
use crate::env::Env;
use crate::message::CallId;

#[derive(Default)]
pub struct Pipelines {
    /// The transactional id of each.
    ids: Vec<Option<String>>,
    instances: Vec<Transactor>,
    started: usize,
    /// The metadata that a broker gave last.
    told: Option<Rc<Followed>>,
    /// They go on until a transaction has committed after the faults.
    owes_commit: bool,
}

impl Pipelines {
    pub fn are_content(&self) -> bool {
        !self.owes_commit && self.instances.iter().all(Transactor::is_idle)
    }

    pub fn tick(&mut self, told: &Rc<Followed>, is_busy: bool, env: &mut Env) {
        if self.told.replace(told.clone()).is_none() {
            self.ids = vec![None; env.rng.usize(1..=2)];
        }
        self.owes_commit |= is_busy;
        self.instances.retain(|it| !it.is_dead);
        for slot in &mut self.ids {
            let is_its = |it: &Transactor| slot.as_ref() == Some(&it.id);
            let is_running = self.instances.iter().any(is_its);
            if !self.owes_commit || (is_running && !(is_busy && env.one_in(40))) {
                continue;
            }
            if env.rng.bool() {
                self.instances.retain(|it| !is_its(it));
                // With no successor, only its timeout ends what the last instance left open.
                slot.take_if(|_| env.rng.bool());
            }
            self.started += 1;
            let id = slot.get_or_insert_with(|| format!("pipeline-{}", self.started));
            self.instances.push(Transactor::new(id.clone(), self.started, env));
        }
        for instance in &mut self.instances {
            instance.work(&told.view.image, self.owes_commit, env);
        }
    }

    pub fn answered(
        &mut self,
        call: CallId,
        answer: Result<Option<Producer>, ErrorCode>,
        is_busy: bool,
        env: &mut Env,
    ) {
        let Some(told) = &self.told else { return };
        for instance in &mut self.instances {
            if let Some(has_committed) = instance.answered(call, answer, env) {
                self.owes_commit &= is_busy || !has_committed;
                instance.work(&told.view.image, self.owes_commit, env);
            }
        }
    }
}
