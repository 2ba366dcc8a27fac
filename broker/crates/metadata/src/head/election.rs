//! When a broker tries to take the controller's role. Safety rests on the swap alone: a wrong
//! decision here costs only a change of controller.

#[cfg(test)]
mod tests;
mod vigil;

use std::time::Duration;

use klamm_settings::BrokerSettings;
use klamm_wire::BrokerId;

pub use self::vigil::Vigil;
use super::{ControllerEpoch, Head, Holder, Role};
use crate::Image;

/// How long a stopping broker leaves a vacated role to those that stay.
const DEFERENCE: Duration = Duration::from_millis(100);

/// The two settings from which every period of the election follows.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub heartbeat_interval: Duration,
    pub session_timeout: Duration,
}

impl Timing {
    pub fn of(settings: &BrokerSettings) -> Self {
        Self {
            heartbeat_interval: settings.broker_heartbeat_interval,
            session_timeout: settings.broker_session_timeout,
        }
    }

    /// How often the controller renews the Lease.
    pub fn lease_renewal(self) -> Duration {
        self.session_timeout / 4
    }

    /// How long a Lease must be seen unchanged to count as lapsed.
    pub fn lease_duration(self) -> Duration {
        self.session_timeout / 2
    }

    /// How often a broker that misses its controller looks at the Lease.
    pub fn lease_poll(self) -> Duration {
        self.session_timeout / 16
    }

    /// The silence after which it starts to look.
    fn suspicion(self) -> Duration {
        (self.heartbeat_interval * 3 / 2).clamp(self.session_timeout / 3, self.session_timeout / 2)
    }

    /// The silence after which a controller offers its role: before the first session can expire,
    /// which may be one interval older than the last.
    fn offer_after(self) -> Duration {
        let before_expiry = self.session_timeout.saturating_sub(self.heartbeat_interval * 2);
        before_expiry.max(self.session_timeout / 2)
    }

    fn offer_duration(self) -> Duration {
        self.session_timeout / 3
    }
}

/// Where a broker is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Not yet registered.
    Starting,
    Serving,
    Stopping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Ask again after this long, or when something is learnt.
    Wait(Duration),
    /// Report the Lease to [`Candidacy::saw_lease`], and ask again.
    ReadLease,
    TakeOver(TakeoverReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TakeoverReason {
    /// The head names this broker.
    Own,
    Vacated,
    Offered,
    /// The controller's address refuses connections.
    Dead,
    /// The controller has served no heartbeat for a session timeout, and its Lease has lapsed.
    Silent,
}

/// What one broker knows about the controller of one epoch.
#[derive(Clone, Debug)]
pub struct Candidacy {
    timing: Timing,
    epoch: ControllerEpoch,
    /// When the controller last answered at all.
    answered_at: Duration,
    /// When it last answered and could reach the store.
    served_at: Duration,
    dead: bool,
    vacated_at: Option<Duration>,
    lease: Option<LeaseSighting>,
}

#[derive(Clone, Debug)]
struct LeaseSighting {
    revision: Option<String>,
    first: Duration,
    last: Duration,
}

impl Candidacy {
    pub fn new(timing: Timing, epoch: ControllerEpoch, now: Duration) -> Self {
        let (answered_at, served_at) = (now, now);
        Self { timing, epoch, answered_at, served_at, dead: false, vacated_at: None, lease: None }
    }

    /// The controller of `epoch` answered. One that has lost the store serves nobody.
    pub fn heard(&mut self, epoch: ControllerEpoch, has_store: bool, now: Duration) {
        if self.follow(epoch, now) {
            self.answered_at = now;
            self.dead = false;
            if has_store {
                self.extend_grace(now);
            }
        }
    }

    /// The address of the controller of `epoch` refuses connections.
    pub fn found_dead(&mut self, epoch: ControllerEpoch, now: Duration) {
        if self.follow(epoch, now) {
            self.dead = true;
        }
    }

    /// `revision` changes with each renewal. Only this broker's own clock times it.
    pub fn saw_lease(&mut self, revision: Option<String>, now: Duration) {
        match &mut self.lease {
            Some(seen) if seen.revision == revision => seen.last = now,
            lease => *lease = Some(LeaseSighting { revision, first: now, last: now }),
        }
    }

    /// Starts the wait afresh, as when the store is away and the controller cannot renew either.
    pub fn extend_grace(&mut self, now: Duration) {
        self.served_at = now;
        self.lease = None;
    }

    /// What `me`, which is not acting as controller, should do about `head` and its `image`.
    pub fn decide(
        &mut self,
        head: &Head,
        image: &Image,
        me: &Holder,
        standing: Standing,
        now: Duration,
    ) -> Decision {
        self.follow(head.controller_epoch, now);
        if head.role == Role::Vacated {
            let vacant = now.saturating_sub(*self.vacated_at.get_or_insert(now));
            let defers = standing == Standing::Stopping
                && image.brokers().any(|b| b.id != me.id && b.is_active());
            return if defers && vacant < DEFERENCE {
                Decision::Wait(DEFERENCE - vacant)
            } else {
                Decision::TakeOver(TakeoverReason::Vacated)
            };
        }
        // A volume and an address each admit one process, so the earlier one is gone.
        let holder = &head.controller;
        let restarted = standing == Standing::Starting
            && holder.id == me.id
            && (holder.volume == me.volume || holder.address == me.address);
        if holder == me || restarted {
            return Decision::TakeOver(TakeoverReason::Own);
        }
        if self.dead {
            return Decision::TakeOver(TakeoverReason::Dead);
        }

        let silence = now.saturating_sub(self.served_at);
        if silence < self.timing.suspicion() {
            return Decision::Wait(self.timing.suspicion() - silence);
        }
        if head.role == Role::Offered {
            return Decision::TakeOver(TakeoverReason::Offered);
        }
        let Some(lease) = &self.lease else { return Decision::ReadLease };
        let sighting_age = now.saturating_sub(lease.last);
        if sighting_age >= self.timing.lease_poll() {
            Decision::ReadLease
        } else if silence >= self.timing.session_timeout
            && lease.last.saturating_sub(lease.first) >= self.timing.lease_duration()
        {
            Decision::TakeOver(TakeoverReason::Silent)
        } else {
            Decision::Wait(self.timing.lease_poll() - sighting_age)
        }
    }

    /// The controller that `head` names and what is left of its session, unless it gets the same
    /// fresh grace as every other broker.
    pub fn predecessor(
        &self,
        head: &Head,
        me: &Holder,
        reason: TakeoverReason,
        now: Duration,
    ) -> Option<(BrokerId, Duration)> {
        let grace = match reason {
            TakeoverReason::Vacated => return None,
            TakeoverReason::Own if head.controller == *me => return None,
            TakeoverReason::Own | TakeoverReason::Dead => Duration::ZERO,
            TakeoverReason::Offered | TakeoverReason::Silent => {
                self.timing.session_timeout.saturating_sub(now.saturating_sub(self.answered_at))
            }
        };
        Some((head.controller.id, grace))
    }

    /// Forgets an older controller. False if `epoch` is itself an older one.
    fn follow(&mut self, epoch: ControllerEpoch, now: Duration) -> bool {
        if epoch > self.epoch {
            *self = Self::new(self.timing, epoch, now);
        }
        epoch == self.epoch
    }
}
