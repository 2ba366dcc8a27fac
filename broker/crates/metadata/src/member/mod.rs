//! A broker's side of its session: what it tells the controller, and what it makes of the answers.

mod report;

use std::time::Duration;

use klamm_wire::{ApiError, BrokerEpoch, ErrorCode};

pub use self::report::{Holdings, Report};
use crate::head::{Standing, Timing};
use crate::office::{Outcome, Response};
use crate::{Command, Heartbeat, Registration, Reply, Sequence};

/// A predecessor's session runs out within one session timeout, or two if the controller changes.
const SESSIONS_TO_OUTLAST: u32 = 3;

/// A broker's time in its cluster, which runs one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Joining,
    Serving,
    HandingOff,
    /// Asking to be fenced.
    Leaving,
    Left,
}

impl Phase {
    /// `None` for a broker that no longer stands for the controller's role.
    pub fn standing(self, has_registered: bool) -> Option<Standing> {
        match self {
            Self::Left => None,
            Self::HandingOff | Self::Leaving => Some(Standing::Stopping),
            Self::Joining if !has_registered => Some(Standing::Starting),
            Self::Joining | Self::Serving => Some(Standing::Serving),
        }
    }
}

/// How things stand with the broker.
#[derive(Clone, Copy)]
pub struct Situation {
    pub phase: Phase,
    /// The newest head that it has read.
    pub followed: Sequence,
    pub disk_full: bool,
    pub now: Duration,
}

/// What an answer means for the broker.
#[derive(Debug, PartialEq)]
pub enum Heard {
    /// Nothing is due before the next interval.
    Settled,
    /// Ask again soon.
    Unsettled,
    Registered(BrokerEpoch),
    /// The hand-off is complete as of this head.
    HandedOff(Sequence),
    /// The controller has dropped the registration, and the next command renews it.
    Dropped(ApiError),
    /// An administrator has taken the broker out of the cluster, and it is to stop.
    Unregistered,
    /// Another process has this broker's id, and its session may yet end. Said once.
    Duplicate(ApiError),
    TurnedAway(ApiError),
}

pub struct Member {
    registration: Registration,
    timing: Timing,
    /// The registration that the controller is thought to hold.
    registered: Option<BrokerEpoch>,
    /// Since when another process has held this broker's id.
    duplicate_since: Option<Duration>,
    /// A head that the controller has told of and the store has not shown, and since when.
    awaited: Option<(Sequence, Duration)>,
}

impl Member {
    pub fn new(registration: Registration, timing: Timing) -> Self {
        Self { registration, timing, registered: None, duplicate_since: None, awaited: None }
    }

    pub fn is_registered(&self) -> bool {
        self.registered.is_some()
    }

    /// `None` keeps in touch with the controller without keeping the session alive.
    pub fn next_command(&self, report: &Report, situation: Situation) -> Option<Command> {
        let Situation { phase, disk_full, .. } = situation;
        if phase >= Phase::Leaving || self.cannot_follow(situation) {
            return None;
        }
        let (id, shutting_down) = (self.registration.id, phase > Phase::Serving);
        let Some(epoch) = self.registered else {
            return (!shutting_down).then(|| Command::Register(self.registration.clone()));
        };
        let mut heartbeat =
            Heartbeat { id, epoch, shutting_down, disk_full, ..Heartbeat::default() };
        if report.epoch == epoch {
            heartbeat.caught_up = true;
            heartbeat.offline.clone_from(&report.offline);
            heartbeat.deleted.clone_from(&report.deleted);
            heartbeat.removed.clone_from(&report.removed);
            heartbeat.log_ends.clone_from(&report.log_ends);
        }
        Some(Command::Heartbeat(heartbeat))
    }

    /// A broker that cannot read what the controller has committed must let itself be fenced.
    fn cannot_follow(&self, Situation { followed, now, .. }: Situation) -> bool {
        self.awaited.is_some_and(|(sequence, since)| {
            followed < sequence && now.saturating_sub(since) >= self.timing.session_timeout
        })
    }

    pub fn handle(&mut self, response: Response, situation: Situation) -> Heard {
        if !response.is_from_controller() {
            return Heard::Unsettled;
        }
        if self.awaited.is_none_or(|(sequence, _)| situation.followed >= sequence) {
            self.awaited = Some((response.sequence, situation.now));
        }
        match response.outcome {
            Outcome::Done(Reply::Registered(epoch)) => {
                (self.registered, self.duplicate_since) = (Some(epoch), None);
                // For as long as the process runs, it has lost nothing that it wrote.
                self.registration.clean_epoch = Some(epoch);
                Heard::Registered(epoch)
            }
            Outcome::Done(Reply::Heartbeat { may_stop: true, .. }) => {
                Heard::HandedOff(response.sequence)
            }
            Outcome::Done(Reply::Refused(refusal)) => self.refused(refusal, situation.now),
            _ if self.is_registered() && situation.phase != Phase::HandingOff => Heard::Settled,
            _ => Heard::Unsettled,
        }
    }

    fn refused(&mut self, refusal: ApiError, now: Duration) -> Heard {
        if self.registered.take().is_some() {
            return match refusal.code {
                ErrorCode::BROKER_ID_NOT_REGISTERED => Heard::Unregistered,
                _ => Heard::Dropped(refusal),
            };
        }
        let patience = self.timing.session_timeout * SESSIONS_TO_OUTLAST;
        match self.duplicate_since {
            _ if refusal.code != ErrorCode::DUPLICATE_BROKER_REGISTRATION => {
                Heard::TurnedAway(refusal)
            }
            Some(since) if now.saturating_sub(since) > patience => Heard::TurnedAway(refusal),
            Some(_) => Heard::Unsettled,
            None => {
                self.duplicate_since = Some(now);
                Heard::Duplicate(refusal)
            }
        }
    }
}
