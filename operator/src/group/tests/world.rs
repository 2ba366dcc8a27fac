//! A model of the brokers and of Kubernetes, on which the real pass runs and can be cut short.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::fmt::Write;

use futures::FutureExt;
use klamm_wire::Offset;
use serde_json::{Value, json};

use crate::admin::{AdminError, GroupMember, Offsets};
use crate::fixtures::{layout, parse};
use crate::group::observe::Observed;
use crate::group::pass::{Effects, converge};
use crate::group::plan::Step;
use crate::group::status::{ConsumerGroupStatus, Ledger};
use crate::group::{ConsumerGroup, reset};
use crate::status::Verdict;

/// Its first record is at 50 in partition 0; partition 1 has none so late.
pub const NOON: &str = "2026-01-31T12:00:00Z";
const NOON_MS: i64 = 1_769_860_800_000;

/// What happens at one of a pass's reads or writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Proceed,
    /// The operator dies before it.
    Crash,
    /// It takes effect, but the operator is told that it failed.
    LoseAnswer,
    /// A consumer joins just before it.
    Join,
}

pub struct World(RefCell<State>);

pub struct State {
    pub brokers: Observed,
    /// Every version of the resource, any of which a cache may still hold.
    pub versions: Vec<ConsumerGroup>,
    pub is_paused: bool,
    pub fates: VecDeque<Fate>,
    /// Each reset that the brokers carried out: its id, and the commits before and after.
    pub resets: Vec<(String, Offsets, Offsets)>,
    pub transcript: String,
}

impl State {
    pub fn resource(&self) -> &ConsumerGroup {
        self.versions.last().unwrap()
    }

    pub fn set_members(&mut self, count: usize) {
        self.brokers.group.members = vec![GroupMember::default(); count];
        self.brokers.group.state = Some(if count == 0 { "Empty" } else { "Stable" }.to_owned());
    }

    pub fn commit(&mut self, offsets: &Offsets) {
        for (topic, partitions) in offsets {
            self.brokers.group.commits.entry(topic.clone()).or_default().extend(partitions);
        }
    }

    pub fn say(&mut self, line: impl AsRef<str>) {
        writeln!(self.transcript, "{}", line.as_ref()).unwrap();
    }

    fn update(&mut self, change: impl FnOnce(&mut ConsumerGroup)) -> ConsumerGroup {
        let mut resource = self.resource().clone();
        change(&mut resource);
        resource.metadata.resource_version = Some(self.versions.len().to_string());
        self.versions.push(resource.clone());
        resource
    }

    /// A compare-and-swap, as every write of a status is.
    fn write(
        &mut self,
        base: &ConsumerGroup,
        status: ConsumerGroupStatus,
    ) -> Option<ConsumerGroup> {
        if base.metadata != self.resource().metadata {
            self.say("  conflict");
            return None;
        }
        if base.status.as_ref() == Some(&status) {
            return Some(base.clone());
        }
        if status.ledger != base.ledger() {
            self.say(format!("  store {}", describe(&status.ledger)));
        }
        Some(self.update(|resource| resource.status = Some(status)))
    }
}

fn describe(ledger: &Ledger) -> String {
    let mut words = ledger.managed_config.clone();
    if let Some(reset) = &ledger.reset {
        words.push(format!("{} {:?}", reset.id, reset.phase));
        words.extend(reset.offsets.iter().map(|it| {
            let before = it.before.map_or("none".to_owned(), |offset| offset.to_string());
            format!("{}-{} {before}->{}", it.topic, it.partition, it.after)
        }));
    }
    format!("[{}]", words.join(", "))
}

impl World {
    /// An empty group that has committed 90 in the first of two partitions, which hold 0..100 and 20..50.
    pub fn new() -> Self {
        let brokers = Observed {
            topics: [("orders".to_owned(), layout(2, 3))].into(),
            starts: parse(json!({"orders": {"0": 0, "1": 20}})),
            ends: parse(json!({"orders": {"0": 100, "1": 50}})),
            by_time: [(NOON_MS, parse(json!({"orders": {"0": 50, "1": -1}})))].into(),
            ..Default::default()
        };
        let resource =
            json!({"metadata": {"name": "billing"}, "spec": {"clusterRef": {"name": "main"}}});
        let mut state = State {
            brokers,
            versions: vec![parse(resource)],
            is_paused: false,
            fates: VecDeque::new(),
            resets: Vec::new(),
            transcript: String::new(),
        };
        state.set_members(0);
        state.commit(&parse(json!({"orders": {"0": 90}})));
        Self(RefCell::new(state))
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub fn edit(&self, mut spec: Value) {
        self.state().say(format!("spec {spec}"));
        spec["clusterRef"] = json!({"name": "main"});
        self.state().update(|resource| resource.spec = parse(spec));
    }

    pub fn members(&self, count: usize) {
        self.state().say(format!("members {count}"));
        self.state().set_members(count);
    }

    pub fn consumers_commit(&self, partition: i32, offset: i64) {
        self.state().say(format!("consumers commit orders-{partition}@{offset}"));
        self.state().commit(&[("orders".into(), [(partition, Offset(offset))].into())].into());
    }

    pub fn pass(&self) {
        self.troubled_pass(0, &[]);
    }

    /// A pass from a cache that is `stale` versions behind, whose reads and writes meet `fates`.
    pub fn troubled_pass(&self, stale: usize, fates: &[Fate]) {
        let mut state = self.state();
        let cached = state.versions[state.versions.len().saturating_sub(1 + stale)].clone();
        state.fates = fates.iter().copied().collect();
        state.say("pass");
        let is_paused = state.is_paused;
        drop(state);
        let pass = async {
            let (resource, plan) = converge(cached, is_paused, self).await.ok()??;
            self.fate().await;
            self.state().write(&resource, plan.status)?;
            self.state().say(format!("  {}", plan.ready));
            Some(())
        };
        if pass.now_or_never().is_none() {
            self.state().say("  crash");
        }
    }

    async fn fate(&self) -> Fate {
        let fate = self.state().fates.pop_front().unwrap_or(Fate::Proceed);
        match fate {
            Fate::Crash => std::future::pending().await,
            Fate::Join => self.state().set_members(1),
            Fate::Proceed | Fate::LoseAnswer => {}
        }
        fate
    }
}

impl Effects for World {
    async fn observe(&self, _: &ConsumerGroup) -> Result<Observed, Verdict> {
        match self.fate().await {
            Fate::LoseAnswer => Err(AdminError::Incomplete.into()),
            _ => Ok(self.state().brokers.clone()),
        }
    }

    async fn store(
        &self,
        resource: &ConsumerGroup,
        ledger: &Ledger,
    ) -> kube::Result<Option<ConsumerGroup>> {
        let fate = self.fate().await;
        let before = resource.status.clone().unwrap_or_default();
        let status = ConsumerGroupStatus { ledger: ledger.clone(), ..before };
        Ok(self.state().write(resource, status).filter(|_| fate != Fate::LoseAnswer))
    }

    async fn take(&self, _: &ConsumerGroup, step: &Step) -> Result<(), Verdict> {
        let fate = self.fate().await;
        let mut state = self.state();
        state.say(format!("  {step}"));
        let is_empty = state.brokers.group.members.is_empty();
        match step {
            Step::Start(_) | Step::Reset { .. } if !is_empty => state.say("  refused"),
            Step::Start(offsets) => state.commit(offsets),
            Step::Reset { id, offsets } => {
                let before = state.brokers.group.commits.clone();
                state.commit(offsets);
                state.brokers.group.receipt = Some(reset::receipt(id));
                let after = state.brokers.group.commits.clone();
                state.resets.push((id.clone(), before, after));
            }
            Step::DropReceipt => state.brokers.group.receipt = None,
            Step::Configure(edits) => {
                for (key, value) in edits.clone() {
                    state.brokers.overrides.remove(&key);
                    state.brokers.overrides.extend(value.map(|value| (key, value)));
                }
            }
        }
        if fate == Fate::LoseAnswer { Err(AdminError::Incomplete.into()) } else { Ok(()) }
    }
}
