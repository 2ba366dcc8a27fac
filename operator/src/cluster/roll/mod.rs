//! Decides which broker restarts next, and whether anyone else may evict one. No I/O.

#[cfg(test)]
mod model;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use klamm_metadata::{Image, View};
use klamm_wire::BrokerId;
use kube::runtime::events::EventType::{Normal, Warning};

use self::survey::Survey;
use super::metadata::MetadataError;
use super::origin::Origin;
use super::pods::{BrokerPod, Health};
use super::{KafkaCluster, names};
use crate::status::{Truth, Verdict, listed};

pub const ROLLING: &str = "Rolling";
const REDUNDANT: &str = "Redundant";

pub struct Situation<'a> {
    pub cluster: &'a KafkaCluster,
    /// How many pods the StatefulSet is to have.
    pub replicas: i32,
    pub pods: &'a [BrokerPod],
    pub wanted: &'a Origin,
    /// Whether a pod that went now would come back as `wanted`.
    pub template_is_current: bool,
    pub budget: Budget,
    /// The pods whose claims have been deleted, and go when they do.
    pub last_users: &'a [&'a str],
    /// Why the StatefulSet could not make a pod.
    pub pod_refusal: Option<&'a str>,
    pub view: Result<&'a View, &'a MetadataError>,
}

/// The disruption budget as Kubernetes has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Open,
    /// Used up, missing, or not yet counted.
    Spent,
    /// Closed by the operator.
    Closed,
}

pub struct Roll {
    pub close_budget: bool,
    pub restart: Option<Restart>,
    pub elect_preferred_leaders: bool,
    pub progress: Progress,
    /// The condition that warns of partitions which no restart can spare.
    pub redundancy: Verdict,
}

#[derive(Debug)]
pub struct Restart {
    pub pod: BrokerPod,
    pub means: Means,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Means {
    /// Kubernetes admits one at a time, so a roll and a drain cannot each take a broker.
    Eviction,
    /// For a broken broker, whose eviction the budget may refuse for as long as it is broken.
    Deletion,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Done,
    Moving(String),
    /// By something that a roll does not bring about, and that may need a person.
    Blocked(String),
}

impl Progress {
    pub fn condition(&self) -> Verdict {
        let (truth, severity, reason, message) = match self {
            Self::Done => (Truth::False, Normal, "UpToDate", "no broker needs a restart"),
            Self::Moving(message) => (Truth::True, Normal, "Restarting", message.as_str()),
            Self::Blocked(message) => (Truth::True, Warning, "Blocked", message.as_str()),
        };
        Verdict::new(ROLLING, truth, severity, reason, message)
    }
}

pub fn plan(situation: &Situation) -> Roll {
    let nothing = Image::default();
    let image = situation.view.map_or(&nothing, |view| &view.image);
    let planner = Planner::new(situation, Survey::of(image, situation.pods));
    let (progress, restart) = match planner.next_step() {
        Ok(restart) => (Progress::Moving(restart.note.clone()), Some(restart)),
        Err(progress) => (progress, None),
    };
    Roll {
        close_budget: planner.closes_budget(),
        restart,
        elect_preferred_leaders: progress != Progress::Done && planner.survey.has_displaced_leaders,
        progress,
        redundancy: planner.redundancy(),
    }
}

struct Planner<'a> {
    situation: &'a Situation<'a>,
    survey: Survey<'a>,
    /// In the order of restarting.
    outdated: Vec<&'a BrokerPod>,
}

/// A broker that is not, or not yet, fully back.
struct Absence {
    description: String,
    /// Whether it is more than a pod's ordinary way down and up.
    is_trouble: bool,
}

impl<'a> Planner<'a> {
    fn new(situation: &'a Situation<'a>, survey: Survey<'a>) -> Self {
        let controller = situation.view.ok().and_then(|view| view.controller);
        let mut outdated: Vec<&BrokerPod> = (situation.pods.iter())
            .filter(|pod| pod.id.0 < situation.replicas)
            .filter(|pod| !pod.changes_to(situation.wanted).is_empty())
            .collect();
        outdated.sort_by_key(|pod| {
            let in_sync = survey.in_sync.contains(&pod.id);
            (pod.health.is_running(), pod.is_ready(), in_sync, controller == Some(pod.id))
        });
        Self { situation, survey, outdated }
    }

    fn closes_budget(&self) -> bool {
        match self.situation.view {
            Ok(view) if view.controller.is_some() => !self.survey.unguarded.is_empty(),
            // The ISRs are unknown, or stand still for want of a controller.
            _ => self.situation.budget == Budget::Closed,
        }
    }

    fn next_step(&self) -> Result<Restart, Progress> {
        let mut waiting = self.outdated.iter().filter(|pod| pod.health != Health::Stopping);
        let Some(&first) = waiting.clone().next() else { return Err(self.wind_up()) };
        if !self.situation.template_is_current {
            return Err(self.wait("waiting for the StatefulSet to take the new template"));
        }
        let keeps_claim = |pod: &BrokerPod| self.situation.last_users.contains(&pod.name.as_str());
        if let Some(broken) = waiting.find(|pod| !keeps_claim(pod) && self.may_replace_unready(pod))
        {
            return Ok(self.restart(broken, Means::Deletion));
        }
        if keeps_claim(first) {
            let name = &first.name;
            return Err(self.block(format!("the deleted claim of {name} would go with its pod")));
        }

        let view = self.situation.view.map_err(|error| self.block(error))?;
        let is_lagging = first.is_ready() && !self.survey.in_sync.contains(&first.id);
        let blockers = self.survey.blockers.get(&first.id).map(|partitions| {
            format!(
                "{} would fall under the minimum ISR without {}",
                listed(partitions),
                first.name
            )
        });
        // Two brokers that lag must not wait for each other.
        let is_awaited = |id, pod: Option<&BrokerPod>| {
            !(is_lagging && pod.is_some_and(|it| it.is_ready() && self.is_outdated(id)))
        };
        if let Some(progress) = self.await_brokers(is_awaited, blockers.as_deref()) {
            return Err(progress);
        }
        if let Some(blockers) = blockers {
            return Err(self.block(blockers));
        }
        if view.controller.is_none() {
            return Err(self.wait("waiting for the brokers to elect a controller"));
        }
        match (self.closes_budget(), self.situation.budget) {
            (false, Budget::Open) => Ok(self.restart(first, Means::Eviction)),
            (true, Budget::Closed) if is_lagging => Ok(self.restart(first, Means::Deletion)),
            (true, _) if !is_lagging => {
                let partitions = listed(&self.survey.unguarded);
                Err(self.block(format!("{partitions} can spare no replica until more are in sync")))
            }
            _ => Err(self.wait("waiting for the disruption budget")),
        }
    }

    /// An unready broker waits for no other to be ready, since after an outage none may be able to.
    fn may_replace_unready(&self, pod: &BrokerPod) -> bool {
        let is_dispensable = !pod.health.is_running()
            || (self.situation.view.is_ok() && !self.survey.blockers.contains_key(&pod.id));
        !pod.is_ready() && is_dispensable && !self.is_new_spec_in_doubt()
    }

    /// Whether a pod of the new spec is on its way or failing, and none has shown that it works.
    fn is_new_spec_in_doubt(&self) -> bool {
        let mut in_doubt = false;
        for (id, pod) in self.slots() {
            match pod.map(|pod| &pod.health) {
                None | Some(Health::Stopping) => in_doubt = true,
                Some(_) if self.is_outdated(id) => {}
                Some(Health::Ready) => return false,
                Some(Health::CatchingUp | Health::Unheard) => {}
                Some(_) => in_doubt = true,
            }
        }
        in_doubt
    }

    /// With no pod left to restart, a roll goes on until the cluster is as it found it.
    fn wind_up(&self) -> Progress {
        let status = self.situation.cluster.status.as_ref();
        let condition = status.and_then(|status| status.summary.condition(ROLLING));
        if self.outdated.is_empty() && condition.is_none_or(|it| it.status != "True") {
            Progress::Done
        } else if let Err(error) = self.situation.view {
            self.block(error)
        } else if let Some(progress) = self.await_brokers(|_, _| true, None) {
            progress
        } else if self.survey.has_displaced_leaders {
            self.wait("restoring the preferred leaders")
        } else {
            Progress::Done
        }
    }

    fn await_brokers(
        &self,
        is_awaited: impl Fn(BrokerId, Option<&BrokerPod>) -> bool,
        blockers: Option<&str>,
    ) -> Option<Progress> {
        let awaited = self.slots().filter(|&(id, pod)| is_awaited(id, pod));
        let absences: Vec<Absence> =
            awaited.filter_map(|(id, pod)| self.absence(id, pod)).collect();
        if absences.is_empty() {
            return None;
        }
        let message = format!("waiting for {}", listed(absences.iter().map(|it| &it.description)));
        let message = blockers.map_or(message.clone(), |it| format!("{it}; {message}"));
        let is_trouble = absences.iter().any(|it| it.is_trouble);
        Some(if is_trouble { self.block(message) } else { self.wait(message) })
    }

    fn absence(&self, id: BrokerId, pod: Option<&BrokerPod>) -> Option<Absence> {
        let refusal = self.situation.pod_refusal;
        let (state, is_trouble) = match pod {
            Some(pod) if pod.is_ready() && self.survey.in_sync.contains(&id) => return None,
            Some(pod) if pod.is_ready() => ("out of sync", true),
            Some(pod) => {
                let is_broken =
                    matches!(pod.health, Health::Failing(_) | Health::Recovering | Health::Unheard);
                (pod.describe(), is_broken || pod.is_overdue)
            }
            None => (refusal.unwrap_or("no pod"), refusal.is_some()),
        };
        let description = format!("{} ({state})", names::pod(self.situation.cluster, id.0));
        Some(Absence { description, is_trouble })
    }

    /// Every broker that there should be, with its pod if it has one.
    fn slots(&self) -> impl Iterator<Item = (BrokerId, Option<&'a BrokerPod>)> {
        let pods = self.situation.pods;
        let pod = |id| pods.binary_search_by_key(&id, |pod| pod.id).ok().map(|at| &pods[at]);
        (0..self.situation.replicas).map(BrokerId).map(move |id| (id, pod(id)))
    }

    fn is_outdated(&self, id: BrokerId) -> bool {
        self.outdated.iter().any(|pod| pod.id == id)
    }

    fn restart(&self, pod: &BrokerPod, means: Means) -> Restart {
        let changes = listed(pod.changes_to(self.situation.wanted));
        Restart { pod: pod.clone(), means, note: format!("restarting {} for {changes}", pod.name) }
    }

    fn wait(&self, why: impl std::fmt::Display) -> Progress {
        Progress::Moving(format!("{why}{}", self.remainder()))
    }

    fn block(&self, why: impl std::fmt::Display) -> Progress {
        Progress::Blocked(format!("{why}{}", self.remainder()))
    }

    fn remainder(&self) -> String {
        let wanted = self.situation.wanted;
        let changes: BTreeSet<_> =
            self.outdated.iter().flat_map(|pod| pod.changes_to(wanted)).collect();
        match self.outdated.len() {
            0 => String::new(),
            count => format!("; {count} to restart for {}", listed(changes)),
        }
    }

    fn redundancy(&self) -> Verdict {
        let verdict = |truth, severity, reason, message: String| {
            Verdict::new(REDUNDANT, truth, severity, reason, message)
        };
        match (self.situation.view, self.survey.without_spare.as_slice()) {
            (Err(error), _) => {
                verdict(Truth::Unknown, Warning, "MetadataUnreadable", error.to_string())
            }
            (Ok(_), []) => {
                let message = "every partition has more replicas than its minimum ISR";
                verdict(Truth::True, Normal, "ReplicasToSpare", message.to_owned())
            }
            (Ok(_), topics) => {
                let message = format!(
                    "a restart interrupts acks=all writes to {}: give each more replicas than its \
                     min.insync.replicas",
                    listed(topics)
                );
                verdict(Truth::False, Warning, "NoReplicaToSpare", message)
            }
        }
    }
}
