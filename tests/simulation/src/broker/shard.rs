//! A coordinator's state machine on a partition that the broker leads.

use klamm_coordinator::groups::partition_for;
use klamm_coordinator::{
    Cluster, GroupTiming, Now, Progress, Recovery, Running, StateMachine, TopicInfo, build_batch,
};
use klamm_metadata::Image;
use klamm_replica::{Acks, PartitionError, Reader, Replica, ReplicaLog, Terms, Write};
use klamm_wire::{Offset, PartitionId, TopicId};

use crate::disk::MemoryLog;
use crate::message::Caller;

#[derive(Default)]
pub enum Shard<M> {
    #[default]
    Absent,
    Loading(Recovery<M>),
    Active(Running<M, Caller>),
}

impl<M: StateMachine> Shard<M> {
    /// Replays one piece of the log, if the shard is loading.
    pub fn recover(&mut self, replica: &Replica<MemoryLog>, now: Now) {
        let Self::Loading(recovery) = self else { return };
        let (log, visible_end) = (&replica.log, replica.visible_end(Reader::Consumer));
        let piece = log.read(recovery.next, visible_end, 50);
        let progress = recovery.advance(piece, log.high_watermark(), log.end().offset);
        if progress.expect("the log holds what coordinators wrote") == Progress::Done
            && let Self::Loading(recovery) = std::mem::take(self)
        {
            *self = Self::Active(Running::new(recovery.machine, &OneTopic, now));
        }
    }
}

/// Appends the records of one step, and returns where they end.
pub fn append<M: StateMachine>(
    replica: &mut Replica<MemoryLog>,
    records: &[M::Record],
    now: Now,
) -> Result<Offset, PartitionError> {
    let batch = build_batch::<M>(records, now.unix_ms, usize::MAX).ok().flatten();
    let batch = batch.expect("a coordinator's records can be encoded");
    let only_in = Some(replica.epoch());
    let write = Write { batch, acks: Acks::All, only_in, after_refusals: false };
    replica.append(write, Terms::default(), now.monotonic, 0).map(|(_, records)| records.until)
}

/// The partition of an internal topic that holds a group or a transactional id.
pub fn home_of(id: &str, topic: &str, image: &Image) -> Option<PartitionId> {
    let topic = image.topic_named(topic)?;
    Some(PartitionId { topic: topic.id, index: partition_for(id, topic.partitions.len())? as i32 })
}

/// Offsets are committed for one topic, which always exists.
pub struct OneTopic;

pub const TOPIC: TopicInfo = TopicInfo { id: TopicId::NONE, name: "read", partitions: 1 << 30 };

impl Cluster for OneTopic {
    fn version(&self) -> u64 {
        0
    }

    fn topics(&self) -> Box<dyn Iterator<Item = TopicInfo<'_>> + '_> {
        Box::new([TOPIC].into_iter())
    }

    fn topic_named(&self, _: &str) -> Option<TopicInfo<'_>> {
        Some(TOPIC)
    }

    fn topic(&self, _: TopicId) -> Option<TopicInfo<'_>> {
        Some(TOPIC)
    }

    fn group_timing(&self, _: &str) -> GroupTiming {
        unreachable!("no group has members")
    }
}
