//! Decides a reset, so that it happens exactly once. No I/O.
//!
//! The offsets are in the brokers and the record of the reset is in Kubernetes, and no write covers
//! both. After a crash the offsets cannot tell whether the reset happened, since consumers may have
//! moved them. So the commit carries a receipt: one more offset in the same atomic batch, for a
//! partition that the group does not read. It is removed only after the status says `Applied`.

use std::collections::BTreeSet;

use crc_fast::CrcAlgorithm;
use klamm_wire::Offset;

use super::observe::{Observed, Partition};
use super::plan::{Step, missing_topics, not_empty, unanswered};
use super::resource::{ConsumerGroupSpec, Reset};
use super::status::{Ledger, Move, Phase, ResetStatus};
use crate::admin::{Offsets, RECEIPT_TOPIC, Receipt};
use crate::status::{Verdict, listed};

const MAX_REMEMBERED_IDS: usize = 100;
const MAX_RECORDED_MOVES: usize = 500;

pub fn receipt(id: &str) -> Receipt {
    Receipt::from_digest(crc_fast::checksum(CrcAlgorithm::Crc64Nvme, id.as_bytes()))
}

/// The reset that the spec asks for, unless it has been applied.
pub fn pending<'a>(spec: &'a ConsumerGroupSpec, ledger: &Ledger) -> Option<&'a Reset> {
    spec.reset.as_ref().filter(|reset| !ledger.applied_resets.contains(&reset.id))
}

pub fn topics<'a>(
    reset: &'a Reset,
    spec: &'a ConsumerGroupSpec,
    observed: &'a Observed,
) -> BTreeSet<&'a str> {
    let named = reset.topics.iter().chain(reset.offsets.iter().map(|wanted| &wanted.topic));
    let named: BTreeSet<&str> = named.map(String::as_str).collect();
    if named.is_empty() { observed.counted(spec) } else { named }
}

/// Enters in the ledger the reset whose receipt the group holds, and returns the step that then
/// removes the receipt.
pub fn acknowledge(
    spec: &ConsumerGroupSpec,
    observed: &Observed,
    ledger: &mut Ledger,
) -> Option<Step> {
    let held = observed.group.receipt?;
    let is_held = |id: &String| receipt(id) == held;
    if !ledger.applied_resets.iter().any(is_held) {
        let recorded = ledger.reset.clone().filter(|reset| is_held(&reset.id));
        let asked = || Some(waiting(spec.reset.as_ref().filter(|reset| is_held(&reset.id))?));
        let applied = ResetStatus { phase: Phase::Applied, ..recorded.or_else(asked)? };
        ledger.applied_resets.push(applied.id.clone());
        let excess = ledger.applied_resets.len().saturating_sub(MAX_REMEMBERED_IDS);
        ledger.applied_resets.drain(..excess);
        ledger.reset = Some(applied);
    }
    // A coordinator deletes no offset while it cannot tell what the members read.
    matches!(observed.group.state.as_deref(), Some("Empty" | "Stable")).then_some(Step::DropReceipt)
}

/// The commit to make now, if any, or why the reset has to wait.
pub fn plan(
    spec: &ConsumerGroupSpec,
    observed: &Observed,
    ledger: &mut Ledger,
) -> Result<Option<Step>, Verdict> {
    let Some(reset) = pending(spec, ledger) else {
        ledger.reset.take_if(|reset| reset.phase != Phase::Applied);
        return Ok(None);
    };
    let status = ledger.reset.insert(waiting(reset));
    let mut moves = moves(reset, spec, observed)?;
    let step = if reset.dry_run {
        status.phase = Phase::DryRun;
        None
    } else if observed.group.members.is_empty() {
        status.phase = Phase::Applying;
        let mut offsets = Offsets::new();
        for moved in &moves {
            let of_topic = offsets.entry(moved.topic.clone()).or_default();
            of_topic.insert(moved.partition, Offset(moved.after));
        }
        Some(Step::Reset { id: reset.id.clone(), offsets })
    } else {
        return Err(not_empty(&format!("the reset {:?}", reset.id), observed));
    };
    status.partition_count = moves.len().try_into().ok();
    moves.truncate(MAX_RECORDED_MOVES);
    status.offsets = moves;
    Ok(step)
}

fn waiting(reset: &Reset) -> ResetStatus {
    let id = reset.id.clone();
    ResetStatus { id, phase: Phase::Waiting, partition_count: None, offsets: Vec::new() }
}

/// All of them or none: a reset is never applied in part.
fn moves(reset: &Reset, spec: &ConsumerGroupSpec, seen: &Observed) -> Result<Vec<Move>, Verdict> {
    let invalid = |problem: &str| {
        Verdict::blocked("InvalidReset", format!("the reset {:?} cannot run: {problem}", reset.id))
    };
    let topics = topics(reset, spec, seen);
    if topics.is_empty() {
        return Err(invalid("the group has no commits, so name its topics in spec.reset.topics"));
    }
    if topics.contains(RECEIPT_TOPIC) || seen.commit((RECEIPT_TOPIC, 0)).is_some() {
        return Err(invalid(&format!("the group reads {RECEIPT_TOPIC}; use Kafka's tools")));
    }
    missing_topics(&topics, seen)?;
    let partitions = seen.partitions(topics);

    let targets: Vec<(Partition, Option<Offset>)> = if let Some(to) = &reset.to {
        let place = to.place().map_err(|problem| invalid(&problem))?;
        partitions.into_iter().map(|it| (it, seen.offset_at(place, it))).collect()
    } else if let Some(records) = reset.shift_by {
        let shifted = |it| seen.within_log(seen.position(it)? + records, it);
        partitions.into_iter().map(|it| (it, shifted(it))).collect()
    } else {
        let wanted = reset.offsets.iter().map(|it| ((it.topic.as_str(), it.partition), it.offset));
        let absent = wanted.clone().filter(|(it, _)| partitions.binary_search(it).is_err());
        let absent = listed(absent.map(|((topic, index), _)| format!("{topic}-{index}")));
        if !absent.is_empty() {
            return Err(invalid(&format!("no such partition: {absent}")));
        }
        wanted.map(|(it, offset)| (it, seen.within_log(Offset(offset), it))).collect()
    };
    let moved = |(partition @ (topic, index), after): (Partition, Option<Offset>)| {
        Ok(Move {
            topic: topic.to_owned(),
            partition: index,
            before: seen.commit(partition).map(|offset| offset.0),
            after: after.ok_or_else(|| unanswered([topic]))?.0,
        })
    };
    targets.into_iter().map(moved).collect()
}
