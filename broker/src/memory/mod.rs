//! The memory that peers can make a broker hold, in pools that all connections share.
//!
//! What is small stays out of the pools: each connection has an allowance, which the limit on
//! connections bounds. So heartbeats and most requests touch no pool and wait for none.

mod budget;
mod intake;
mod spares;
mod unsent;

pub use budget::{Budget, Charge};
pub use intake::Intake;
pub use spares::{release_spares, share_buffer, take_buffer};
pub use unsent::{Held, Unsent};

use crate::limits::Limits;

/// What a frame, a parked request or a response may take without a pool.
pub const ALLOWANCE_BYTES: usize = 32 << 10;
/// Above any request of a producer with default settings.
const LARGE_FRAME_BYTES: usize = 2 << 20;

pub struct Memory {
    clients: Pools,
    /// Apart, so that no client's hoard holds up replication.
    brokers: Pools,
    /// Apart, since one of them may need a whole pool.
    large_frames: Intake,
    /// Requests that wait for a commit or for the controller.
    pub parked: Budget,
    pub groups: Budget,
    pub transactions: Budget,
}

pub struct Pools {
    frames: Intake,
    pub unsent: Unsent,
    pub long_polls: Budget,
}

impl Memory {
    pub fn new(limits: &Limits) -> Self {
        let bytes = limits.pool_bytes;
        let pools = || Pools {
            frames: Intake::new(bytes),
            unsent: Unsent::new(bytes),
            long_polls: Budget::new(bytes),
        };
        Self {
            clients: pools(),
            brokers: pools(),
            large_frames: Intake::new(bytes),
            parked: Budget::new(bytes),
            groups: Budget::new(limits.group_bytes),
            transactions: Budget::new(limits.transaction_bytes),
        }
    }

    pub fn pools(&self, for_broker: bool) -> &Pools {
        if for_broker { &self.brokers } else { &self.clients }
    }

    pub fn intake(&self, for_broker: bool, frame_bytes: usize) -> &Intake {
        if frame_bytes > LARGE_FRAME_BYTES && !for_broker {
            return &self.large_frames;
        }
        &self.pools(for_broker).frames
    }
}
