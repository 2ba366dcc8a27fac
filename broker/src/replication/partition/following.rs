//! A follower's writes: taking in what the leader answered to a fetch.

use std::sync::Arc;

use klamm_log::LogError;
use klamm_replica::{Answer, Followed};
use klamm_wire::{EpochEnd, LeaderEpoch, Offset};
use tracing::{info, warn};

use super::Partition;
use crate::clock;
use crate::purgatory::Wakeups;
use crate::replication::Bound;

/// What a follower tells its leader about its log.
pub(in crate::replication) struct Standing {
    pub start: Offset,
    pub high_watermark: Offset,
    pub end: EpochEnd,
}

impl Partition {
    pub(in crate::replication) fn standing(&self) -> Option<Standing> {
        let log = &self.lock().ok()?.replica.log;
        let (start, high_watermark) = (log.start_offset(), log.high_watermark());
        Some(Standing { start, high_watermark, end: log.end() })
    }

    /// Takes in the answer to a fetch that was made under `epoch`, from `fetched_from`.
    pub(in crate::replication) fn follow(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        fetched_from: EpochEnd,
        answer: Answer,
        wakeups: &mut Wakeups,
    ) -> Result<(), LogError> {
        let Ok(mut state) = self.lock() else { return Ok(()) };
        let (partition, end) = (&self.name, fetched_from.offset);
        let high_watermark = state.replica.log.high_watermark();
        let followed = state.replica.follow(epoch, fetched_from, answer, clock::wall_ms());
        self.stir(&mut state, wakeups);
        if state.replica.log.high_watermark() != high_watermark {
            state.waiters.wake(Bound::KnownHighWatermark, wakeups);
        }
        match followed? {
            Followed::Nothing => return Ok(()),
            Followed::Bounds => {}
            Followed::Appended => self.note_append(&mut state, clock::uptime()),
            Followed::Truncated { offset, high_watermark } if offset < high_watermark => warn!(
                %partition, %offset, %high_watermark,
                "dropping committed records that the new leader lacks"
            ),
            Followed::Truncated { offset, .. } => {
                info!(%partition, %offset, %end, "dropping records that were never committed");
            }
            Followed::Restarted => info!(
                %partition, %end, log_start = %state.replica.log.start_offset(),
                "the leader's log does not reach this replica's end; copying it afresh"
            ),
        }
        self.surroundings.unsaved.add(self);
        Ok(())
    }
}
