//! When a controller offers its role to the others.

use std::time::Duration;

use klamm_wire::BrokerId;

use super::Timing;
use crate::Image;
use crate::head::Role;

/// A controller that hears nobody may be the one that is cut off, so it offers its role before it
/// fences anyone.
#[derive(Clone, Debug)]
pub struct Vigil {
    timing: Timing,
    heard_at: Duration,
    offer: Offer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Offer {
    Unmade,
    Open {
        until: Duration,
    },
    /// Not to be made until another broker has been heard, or the role would go round for ever.
    Spent,
}

impl Vigil {
    pub fn new(timing: Timing, took_an_offer: bool, now: Duration) -> Self {
        let offer = if took_an_offer { Offer::Spent } else { Offer::Unmade };
        Self { timing, heard_at: now, offer }
    }

    /// Another broker was heard, or the silence so far has another explanation.
    pub fn reassure(&mut self, now: Duration) {
        self.heard_at = now;
        self.offer = Offer::Unmade;
    }

    /// The role that the head should show. No session may expire while it is [`Role::Offered`].
    pub fn role(&mut self, image: &Image, me: BrokerId, now: Duration) -> Role {
        if !image.brokers().any(|broker| broker.id != me && !broker.is_fenced()) {
            self.heard_at = now;
        }
        self.offer = match self.offer {
            Offer::Unmade if now.saturating_sub(self.heard_at) >= self.timing.offer_after() => {
                Offer::Open { until: now + self.timing.offer_duration() }
            }
            Offer::Open { until } if now >= until => Offer::Spent,
            unchanged => unchanged,
        };
        if matches!(self.offer, Offer::Open { .. }) { Role::Offered } else { Role::Held }
    }
}
