//! Applies a client's quota to one Produce or Fetch.

use std::time::Duration;

use klamm_metadata::access::Direction;
use klamm_wire::Request;

use crate::api::Reply;
use crate::broker::Broker;
use crate::clock;
use crate::replication::Hosted;
use crate::security::Quota;

#[derive(Clone, Copy)]
pub(super) struct Metered {
    pub quota: Quota,
    direction: Direction,
}

impl Metered {
    pub fn of<R: Request>(
        (broker, hosted): (&Broker, &Hosted),
        reply: &Reply<R>,
        direction: Direction,
    ) -> Option<Self> {
        let client = (reply.connection().identity()?.user(), reply.client_id());
        Some(Self {
            quota: broker.meters.quota(hosted.image().quotas(), client, direction)?,
            direction,
        })
    }

    pub fn is_exceeded(self, broker: &Broker) -> bool {
        broker.meters.charge(self.quota, 0, clock::uptime()) > Duration::ZERO
    }

    /// Returns the response's `throttle_time_ms`. The pause binds a client that ignores it, too.
    pub fn charge<R: Request>(self, broker: &Broker, reply: &Reply<R>, bytes: usize) -> i32 {
        let pause = broker.meters.charge(self.quota, bytes, clock::uptime());
        if pause > Duration::ZERO {
            reply.connection().pause(pause);
            broker.metrics.throttled.with_label_values(&[self.direction.key()]).inc();
        }
        pause.as_millis().try_into().unwrap_or(i32::MAX)
    }
}
