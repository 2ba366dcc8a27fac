//! The group coordinator on the offsets partitions that the broker leads.

use std::net::Ipv4Addr;
use std::time::Duration;

use klamm_coordinator::groups::{self, ConsumerConfig, GroupConfig, GroupCoordinator, Response};
use klamm_coordinator::{
    Cluster, GroupTiming, Held, Now, Progress, Recovery, Running, TopicInfo, Undone, build_batch,
};
use klamm_metadata::{Image, OFFSETS_TOPIC};
use klamm_replica::{Acks, Reader, ReplicaLog, Terms, Uncommitted, Write};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_wire::{Offset, PartitionId, TopicId};

use super::Process;
use super::replication::Hosted;
use crate::env::Env;
use crate::message::{Caller, Message};

const CONFIG: GroupConfig = GroupConfig {
    initial_rebalance_delay: Duration::ZERO,
    min_session_timeout: Duration::ZERO,
    max_session_timeout: Duration::MAX,
    max_size: 1,
    max_offset_metadata_bytes: 0,
    offsets_retention: Duration::MAX,
    retention_check_interval: Duration::MAX,
    consumer: ConsumerConfig {
        assignors: Vec::new(),
        max_size: 1,
        may_upgrade: false,
        may_downgrade: false,
    },
};

pub enum Shard {
    Loading(Recovery<GroupCoordinator>),
    Active(Running<GroupCoordinator, Caller>),
}

impl Shard {
    pub fn new(env: &mut Env) -> Self {
        Self::Loading(Recovery::new(GroupCoordinator::new(CONFIG, env.rng.u64(..))))
    }
}

/// The offsets partition that holds a group.
pub fn home_of(group: &str, image: &Image) -> Option<PartitionId> {
    let topic = image.topic_named(OFFSETS_TOPIC)?;
    Some(PartitionId {
        topic: topic.id,
        index: groups::partition_for(group, topic.partitions.len())? as i32,
    })
}

/// Offsets are committed for one topic, which always exists.
struct OneTopic;

const TOPIC: TopicInfo = TopicInfo { id: TopicId::NONE, name: "read", partitions: 1 };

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

impl Hosted {
    /// Replays one piece of the log, if the shard is loading.
    pub(super) fn recover_shard(&mut self, monotonic: Duration) {
        let Some(Shard::Loading(recovery)) = &mut self.shard else { return };
        let (log, visible_end) = (&self.replica.log, self.replica.visible_end(Reader::Consumer));
        let piece = log.read(recovery.next, visible_end, 50);
        let progress = recovery.advance(piece, log.high_watermark(), log.end().offset);
        if progress.expect("the log holds what coordinators wrote") == Progress::Done
            && let Some(Shard::Loading(recovery)) = self.shard.take()
        {
            self.shard = Some(Shard::Active(Running::new(
                recovery.machine,
                &OneTopic,
                Now { monotonic, unix_ms: 0 },
            )));
        }
    }
}

impl Process {
    /// Commits an offset, or without one fetches it.
    pub(super) fn serve_group(
        &mut self,
        group_id: String,
        commit: Option<Offset>,
        caller: Caller,
        env: &mut Env,
    ) {
        let now = Now { monotonic: self.uptime(env), unix_ms: 0 };
        let home =
            self.applied.as_ref().and_then(|applied| home_of(&group_id, &applied.view.image));
        let Some(Hosted { replica, shard: Some(Shard::Active(running)), parked_writes, .. }) =
            home.and_then(|home| self.replicas.get_mut(&home))
        else {
            return self.answer(caller, Message::GroupOffset(None), env);
        };

        let (token, address) = (running.admit(caller), Ipv4Addr::LOCALHOST.into());
        let asker = groups::Caller { token, version: 9, client_id: "", address };
        let effects = match commit {
            Some(offset) => running.machine.commit_offsets(
                asker,
                &commit_request(group_id, offset),
                &OneTopic,
                now,
            ),
            None => {
                let request =
                    OffsetFetchRequestGroup { group_id, topics: None, ..Default::default() };
                running.machine.fetch_offsets(asker, &request, &OneTopic)
            }
        };
        let epoch = replica.epoch();
        let append = |records: &[groups::Record]| {
            let batch = build_batch::<GroupCoordinator>(records, 0, usize::MAX).ok().flatten();
            let batch = batch.expect("offsets can be encoded");
            let write =
                Write { batch, acks: Acks::All, only_in: Some(epoch), after_refusals: false };
            replica
                .append(write, Terms::default(), now.monotonic, 0)
                .map(|(_, records)| records.until)
        };
        match running.carry_out(effects, now, append) {
            Ok(Held { answers, until }) => {
                for (caller, response) in answers {
                    let success =
                        Message::GroupOffset(offset_in(response, commit).zip(Some(epoch)));
                    parked_writes.push((Uncommitted { epoch, until }, caller, success));
                }
            }
            Err(Undone { callers, .. }) => {
                callers.into_iter().for_each(|it| self.answer(it, Message::GroupOffset(None), env));
            }
        }
    }
}

fn commit_request(group_id: String, committed_offset: Offset) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitRequestPartition { committed_offset, ..Default::default() }];
    let topic =
        OffsetCommitRequestTopic { name: TOPIC.name.into(), partitions, ..Default::default() };
    OffsetCommitRequest { group_id, topics: vec![topic], ..Default::default() }
}

fn offset_in(response: Response, commit: Option<Offset>) -> Option<Offset> {
    match response {
        Response::OffsetCommit(response) => {
            commit.filter(|_| response.topics[0].partitions[0].error_code.is_ok())
        }
        Response::OffsetFetch(group) => Some(
            group.topics.first().map_or(Offset::NONE, |topic| topic.partitions[0].committed_offset),
        ),
        other => unreachable!("no member asked for {other:?}"),
    }
}
