//! A leader's answers on what lies between some offsets and their high watermarks.

use std::time::{Duration, Instant};

use klamm_wire::messages::describe_backlogs::{Backlog, Position};

use super::{Hosted, PartitionError, TopicKey};

/// This long after the call, the caller's own time included, the remaining positions get only what
/// is in memory.
const READING_TIME: Duration = Duration::from_millis(25);

pub fn describe_backlogs(hosted: &Hosted, positions: &[Position]) -> impl Iterator<Item = Backlog> {
    let deadline = Instant::now() + READING_TIME;
    let describe = move |position: &Position| {
        let (_, partition) = hosted.find(TopicKey::Id(position.topic_id), position.partition)?;
        partition.backlog(position, Instant::now() < deadline)
    };
    let backlogs = positions.iter().map(describe);
    let refusal =
        |error: PartitionError| Backlog { error_code: error.code(), ..Default::default() };
    backlogs.map(move |backlog| backlog.unwrap_or_else(refusal))
}
