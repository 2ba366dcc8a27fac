//! One term as controller: feeds commands and time to the [`Controller`], gathers its records into
//! commits, and holds each reply until everything before it is committed.

mod response;

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use klamm_settings::BrokerSettings;
use klamm_wire::{BrokerEpoch, BrokerId};

pub use self::response::{Outcome, Response};
use crate::head::{Head, Role, Timing, Vigil};
use crate::member::Phase;
use crate::{Command, Controller, Image, Record, Reply, Sequence};

/// How often to call [`Office::tick`].
pub const TICK: Duration = Duration::from_millis(100);
/// Beyond either, only heartbeats are taken until the next commit.
const MAX_WAITING_RECORDS: usize = 50_000;
const MAX_WAITING_REPLIES: usize = 4096;

/// How a controller came by its role.
pub struct Tenure {
    pub head: Head,
    pub image: Image,
    pub predecessor: Option<(BrokerId, Duration)>,
    pub took_an_offer: bool,
    /// Such a controller is the last resort, and keeps the role until it has left.
    pub began_stopping: bool,
}

/// The arguments of [`Head::propose`].
pub struct Commit {
    pub base: Head,
    pub image: Image,
    pub records: Vec<Record>,
    pub role: Role,
}

/// A caller, its outcome, and a head that holds the effect.
pub type Answer<C> = (C, Outcome, Sequence);

/// A commit under way.
struct Flight<C> {
    /// The state that it leads to.
    image: Image,
    replies: Vec<(Reply, C)>,
}

/// `C` is the way back to a command's sender. One that is dropped with the office cannot know
/// whether its command took effect.
pub struct Office<C> {
    controller: Controller,
    timing: Timing,
    vigil: Vigil,
    ticked_at: Duration,
    began_stopping: bool,

    committed: Head,
    committed_image: Image,
    flight: Option<Flight<C>>,
    /// What the next commit will hold, and who waits for it.
    role: Role,
    records: Vec<Record>,
    replies: Vec<(Reply, C)>,
}

impl<C> Office<C> {
    pub fn new(tenure: Tenure, settings: Arc<BrokerSettings>, seed: u64, now: Duration) -> Self {
        let Tenure { head, image, predecessor, took_an_offer, began_stopping } = tenure;
        let (me, timing) = (head.controller.id, Timing::of(&settings));
        let mut office = Self {
            controller: Controller::new(image.clone(), settings, me, predecessor, seed, now),
            timing,
            vigil: Vigil::new(timing, took_an_offer, now),
            ticked_at: now,
            began_stopping,
            committed: head,
            committed_image: image,
            flight: None,
            role: Role::Held,
            records: Vec::new(),
            replies: Vec::new(),
        };
        if let Some((id, Duration::ZERO)) = predecessor
            && let Some(epoch) = office.committed_image.broker(id).map(|broker| broker.epoch)
        {
            office.broker_died(id, epoch);
        }
        office
    }

    pub fn committed(&self) -> (&Head, &Image) {
        (&self.committed, &self.committed_image)
    }

    /// The role as it will be committed.
    pub fn role(&self) -> Role {
        self.role
    }

    fn me(&self) -> BrokerId {
        self.committed.controller.id
    }

    /// Returns the answer if it need not wait for a commit.
    pub fn handle(
        &mut self,
        command: Command,
        caller: C,
        has_store: bool,
        now: Duration,
    ) -> Option<Answer<C>> {
        let sender = match &command {
            Command::Heartbeat(heartbeat) => Some(heartbeat.id),
            Command::Register(registration) => Some(registration.id),
            _ => None,
        };
        if sender.is_some_and(|id| id != self.me()) {
            self.vigil.reassure(now);
        }
        let waiting = self.replies.len() + self.flight.as_ref().map_or(0, |it| it.replies.len());
        let busy = !has_store
            || self.records.len() >= MAX_WAITING_RECORDS
            || waiting >= MAX_WAITING_REPLIES;
        if self.role == Role::Vacated {
            return Some((caller, Outcome::NotController, Sequence::default()));
        }
        if busy && !matches!(command, Command::Heartbeat(_)) {
            return Some((caller, Outcome::Untouched, Sequence::default()));
        }
        let (records, reply) = self.controller.handle(command, now);
        self.records.extend(records);
        match &mut self.flight {
            _ if !self.records.is_empty() => self.replies.push((reply, caller)),
            Some(flight) => flight.replies.push((reply, caller)),
            None => return Some((caller, Outcome::Done(reply), self.committed.sequence)),
        }
        None
    }

    /// Returns whether that was news.
    pub fn broker_died(&mut self, id: BrokerId, epoch: BrokerEpoch) -> bool {
        let before = self.records.len();
        if self.role != Role::Vacated {
            self.records.extend(self.controller.broker_died(id, epoch));
        }
        self.records.len() > before
    }

    pub fn tick(&mut self, has_store: bool, now: Duration) {
        let since_last = now.saturating_sub(mem::replace(&mut self.ticked_at, now));
        if self.role == Role::Vacated {
            return;
        }
        // Silence says nothing about the others while the store is away or this process is paused.
        let was_paused = since_last > TICK + self.timing.session_timeout / 3;
        if was_paused || !has_store {
            self.controller.renew_sessions(now);
            self.vigil.reassure(now);
            return;
        }
        self.role = self.vigil.role(self.controller.image(), self.me(), now);
        if self.role == Role::Held {
            self.records.extend(self.controller.tick(now));
        }
    }

    /// Forgets the callers that no longer wait.
    pub fn retain_callers(&mut self, waits: impl Fn(&C) -> bool) {
        let flying = self.flight.iter_mut().map(|flight| &mut flight.replies);
        for replies in flying.chain([&mut self.replies]) {
            replies.retain(|(_, caller)| waits(caller));
        }
    }

    /// The next commit, if one is due and none is under way. A broker that is stopping vacates
    /// the role with it.
    pub fn begin_commit(&mut self, phase: Phase) -> Option<Commit> {
        if self.should_vacate(phase) {
            self.role = Role::Vacated;
        }
        if self.flight.is_some() || (self.records.is_empty() && self.role == self.committed.role) {
            return None;
        }
        let replies = mem::take(&mut self.replies);
        self.flight = Some(Flight { image: self.controller.image().clone(), replies });
        let (base, image) = (self.committed.clone(), self.committed_image.clone());
        Some(Commit { base, image, records: mem::take(&mut self.records), role: self.role })
    }

    /// The store holds `head`, which ends the commit under way.
    pub fn finish_commit(&mut self, head: Head) -> Vec<Answer<C>> {
        let Some(Flight { image, replies }) = self.flight.take() else { return Vec::new() };
        let sequence = head.sequence;
        (self.committed, self.committed_image) = (head, image);
        replies
            .into_iter()
            .map(|(reply, caller)| (caller, Outcome::Done(reply), sequence))
            .collect()
    }

    fn should_vacate(&self, phase: Phase) -> bool {
        match phase {
            Phase::Joining | Phase::Serving => false,
            Phase::Left => true,
            Phase::HandingOff | Phase::Leaving => {
                let mut brokers = self.controller.image().brokers();
                !self.began_stopping && brokers.any(|it| it.id != self.me() && it.is_active())
            }
        }
    }
}
