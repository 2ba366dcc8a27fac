//! Ends a transaction in a partition of the offsets topic, through the groups that it holds.

use std::sync::Arc;

use klamm_coordinator::Effects;
use klamm_coordinator::groups::{GroupCoordinator, MarkerOutcome, Response};
use klamm_log::Outline;
use klamm_wire::ErrorCode;
use klamm_wire::batch::Marker;

use crate::coordination::{Shard, Turn};
use crate::purgatory::Wakeups;
use crate::replication::Terms;

/// Calls `done` as a wake-up, with a code that a partition's leader could have given.
pub fn write_marker(
    shard: &Arc<Shard<GroupCoordinator>>,
    marker: Marker,
    terms: Terms,
    wakeups: &mut Wakeups,
    done: impl FnOnce(ErrorCode, &mut Wakeups) + Send + 'static,
) {
    let step = |groups: &mut GroupCoordinator, turn: Turn| match shard
        .partition
        .admit_transactional(&Outline::of(&marker.to_batch(0)), terms)
    {
        Ok(()) => groups.end_transaction(turn.token, marker),
        Err(error) => {
            let responses = vec![(turn.token, MarkerOutcome(error.code()).into())];
            Effects { responses, ..Default::default() }
        }
    };
    let conclude = |outcome, wakeups: &mut Wakeups| {
        let code = match outcome {
            Ok(Response::Marker(MarkerOutcome(code))) => code,
            Ok(_) | Err(ErrorCode::UNKNOWN_SERVER_ERROR) => ErrorCode::UNKNOWN_SERVER_ERROR,
            Err(_) => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        };
        done(code, wakeups);
    };
    shard.write(step, Box::new(conclude), wakeups);
}
