//! One replica: a log, and the role that the metadata gives it.

mod following;
mod leading;
mod reading;
mod transactions;

use std::time::Duration;

use klamm_metadata::{BrokerState, Image, Partition};
use klamm_wire::{BrokerEpoch, BrokerId, LeaderEpoch};

pub use self::following::{Answer, Followed};
pub use self::leading::{Acks, Uncommitted, Write};
pub use self::reading::{Admitted, Bound, Position, Reader};
pub use self::transactions::{Guard, Protocol, Terms};
use crate::gaps::Gaps;
use crate::{Assignment, Leader, PartitionError, ReplicaLog};

/// No call but [`Replica::advance_high_watermark`] moves a leader's high watermark, so the caller
/// can flush first, and makes that call after any other that changes a leader.
pub struct Replica<L> {
    pub log: L,
    role: Role,
    /// `replica.lag.time.max.ms`
    max_lag: Duration,
    gaps: Gaps,
}

enum Role {
    Leader(Leader),
    /// Also while the partition has no leader.
    Follower(LeaderEpoch),
}

/// What new metadata did to a replica's role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assigned {
    SameEpoch,
    /// Whatever waited on the old epoch has failed.
    NewEpoch,
}

impl<L: ReplicaLog> Replica<L> {
    pub fn new(log: L, max_lag: Duration) -> Self {
        let role = Role::Follower(LeaderEpoch::NONE);
        Self { log, role, max_lag, gaps: Gaps::default() }
    }

    pub fn epoch(&self) -> LeaderEpoch {
        match &self.role {
            Role::Leader(leader) => leader.epoch(),
            Role::Follower(epoch) => *epoch,
        }
    }

    pub fn leader(&self) -> Result<&Leader, PartitionError> {
        match &self.role {
            Role::Leader(leader) => Ok(leader),
            Role::Follower(_) => Err(PartitionError::NotLeader),
        }
    }

    /// Takes on the role that `partition`, of `image`, gives the registration `me`.
    pub fn assign(
        &mut self,
        me: (BrokerId, BrokerEpoch),
        image: &Image,
        partition: &Partition,
        min_isr: usize,
        now: Duration,
    ) -> Assigned {
        let active_epoch = &|id| {
            let broker = image.broker(id)?;
            matches!(broker.state, BrokerState::Active | BrokerState::Full).then_some(broker.epoch)
        };
        let is_full = &|id| image.is_full(id);
        let assignment = Assignment { partition, min_isr, active_epoch, is_full };
        let (epoch, leads) = (partition.leader_epoch, partition.leader == Some(me.0));
        match &mut self.role {
            Role::Leader(leader) if leads && leader.epoch() == epoch => {
                leader.update(assignment, now)
            }
            Role::Follower(known) if !leads && *known == epoch => {}
            role => {
                *role = if leads {
                    let epoch_start = self.log.begin_epoch(epoch);
                    Role::Leader(Leader::new(me, assignment, epoch_start, self.max_lag, now))
                } else {
                    Role::Follower(epoch)
                };
                self.gaps = Gaps::default();
                return Assigned::NewEpoch;
            }
        }
        Assigned::SameEpoch
    }
}
