//! Recovery from batches as the cleaner leaves them. `replay` covers which records survive.

use bytes::Bytes;
use klamm_coordinator::groups::{GroupCoordinator, GroupState};
use klamm_coordinator::{Progress, Recovery};
use klamm_wire::Offset;
use klamm_wire::batch::BatchBuilder;

use crate::script::Script;
use crate::world::{Logged, compact};

const SPAN: i32 = 10;

/// A batch that once had ten records, and has these left.
fn thinned(base_offset: i64, records: &[Logged]) -> Bytes {
    let mut builder = BatchBuilder::new(0);
    records.iter().for_each(|record| builder.push(Some(&record.key), record.value.as_deref()));
    let mut batch = builder.finish();
    (batch.header.base_offset, batch.header.last_offset_delta) = (Offset(base_offset), SPAN - 1);
    batch.header.crc = batch.header.compute_crc(&batch.body);
    batch.to_bytes()
}

#[test]
fn recovery_crosses_gaps_and_empty_batches() {
    let mut script = Script::new();
    ["a enter", "a commit offset=1", "a commit offset=2"].iter().for_each(|line| script.run(line));
    let world = &script.world;
    let log = compact(&world.log, world.log.len(), false);
    let (early, late) = log.split_at(2);
    let pieces = [
        (thinned(5, &[]), 15),
        ([thinned(40, early), thinned(50, &[]), thinned(70, late)].concat().into(), 80),
        (thinned(90, &[]), 100),
    ];

    let (mut recovery, end) =
        (Recovery::new(GroupCoordinator::new(world.config.clone(), 0)), Offset(120));
    for (piece, next) in pieces {
        assert_eq!(recovery.advance(Some(piece), end, end).unwrap(), Progress::More);
        assert_eq!(recovery.next, Offset(next));
    }
    assert_eq!(recovery.advance(None, end, end).unwrap(), Progress::Done);
    assert_eq!(recovery.records, log.len() as u64);
    assert_eq!(recovery.machine.group_count(GroupState::Stable), 1);
    assert_eq!(recovery.machine.offset_count(), 1);
}
