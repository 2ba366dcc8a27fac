//! The group coordinator on the offsets partitions that the broker leads.

use std::net::Ipv4Addr;
use std::time::Duration;

use klamm_coordinator::groups::{
    self, ConsumerConfig, GroupConfig, GroupCoordinator, Response, Transaction, TransactionalCommit,
};
use klamm_coordinator::{Effects, Held, Now, Recovery, Undone};
use klamm_log::Outline;
use klamm_metadata::OFFSETS_TOPIC;
use klamm_replica::{PartitionError, Terms, Uncommitted};
use klamm_wire::batch::Marker;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_wire::{ErrorCode, Offset};

use super::Process;
use super::replication::Hosted;
use super::shard::{OneTopic, Shard, TOPIC, append, home_of};
use crate::checks::Part;
use crate::env::Env;
use crate::message::{Caller, Message};

/// The group whose offsets transactions commit, each for a partition of its own.
pub const PIPELINE: &str = "pipeline";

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

pub fn load(env: &mut Env) -> Shard<GroupCoordinator> {
    Shard::Loading(Recovery::new(GroupCoordinator::new(CONFIG, env.rng.u64(..))))
}

impl Hosted {
    pub(super) fn commit_in_transaction(
        &mut self,
        (transaction, part): (Transaction, Part),
        terms: Terms,
        caller: Caller,
        now: Now,
    ) -> Result<(), PartitionError> {
        let outline = Outline::of(&transaction.begin_batch(0).finish());
        self.replica.admit_transactional(&outline, terms)?;
        let offsets = commit_request(PIPELINE.into(), part.stamp() as i32, Offset(part.stamp()));
        let commit = TransactionalCommit { transaction, offsets };
        let step = |groups: &mut GroupCoordinator, asker: groups::Caller| {
            let asker = groups::Caller { version: 5, ..asker };
            groups.commit_in_transaction(asker, &commit, &OneTopic, now)
        };
        self.ask_groups(caller, now, step, |response| match response {
            Response::TxnOffsetCommit(it) => {
                Message::Written(it.topics[0].partitions[0].error_code)
            }
            other => unreachable!("a commit was answered with {other:?}"),
        })
    }

    pub(super) fn end_in_groups(
        &mut self,
        marker: Marker,
        terms: Terms,
        caller: Caller,
        now: Now,
    ) -> Result<(), PartitionError> {
        self.replica.admit_transactional(&Outline::of(&marker.to_batch(0)), terms)?;
        let step = |groups: &mut GroupCoordinator, asker: groups::Caller| {
            groups.end_transaction(asker.token, marker)
        };
        self.ask_groups(caller, now, step, |_| Message::Written(ErrorCode::NONE))
    }

    /// Parks the answer until what it rests on is committed.
    fn ask_groups(
        &mut self,
        caller: Caller,
        now: Now,
        step: impl FnOnce(&mut GroupCoordinator, groups::Caller) -> Effects<GroupCoordinator>,
        phrase: impl Fn(Response) -> Message,
    ) -> Result<(), PartitionError> {
        let Shard::Active(running) = &mut self.groups else {
            return Err(PartitionError::NotLeader);
        };
        let (token, address) = (running.admit(caller), Ipv4Addr::LOCALHOST.into());
        let effects = step(
            &mut running.machine,
            groups::Caller { token, version: 9, client_id: "", address },
        );
        let Held { answers, until } = running
            .carry_out(effects, now, |it| append::<GroupCoordinator>(&mut self.replica, it, now))
            .map_err(|Undone { cause, .. }| cause)?;
        let records = Uncommitted { epoch: self.replica.epoch(), until };
        self.parked_writes.extend(answers.into_iter().map(|(to, it)| (records, to, phrase(it))));
        Ok(())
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
        let now = self.now(env);
        let asked = self.home(&group_id).and_then(|hosted| {
            let epoch = hosted.replica.epoch();
            let step = |groups: &mut GroupCoordinator, asker: groups::Caller| match commit {
                Some(offset) => groups.commit_offsets(
                    asker,
                    &commit_request(group_id, 0, offset),
                    &OneTopic,
                    now,
                ),
                None => groups.fetch_offsets(asker, &fetch_request(group_id), &OneTopic),
            };
            let phrase = |it| Message::GroupOffset(offset_in(it, commit).zip(Some(epoch)));
            hosted.ask_groups(caller, now, step, phrase)
        });
        if asked.is_err() {
            self.answer(caller, Message::GroupOffset(None), env);
        }
    }

    pub(super) fn serve_stable_offsets(&mut self, caller: Caller, env: &mut Env) {
        let now = self.now(env);
        let step = |groups: &mut GroupCoordinator, asker: groups::Caller| {
            groups.fetch_stable_offsets(asker, &fetch_request(PIPELINE.into()), &OneTopic)
        };
        let phrase = |response| {
            let Response::OffsetFetch(group) = response else { unreachable!("{response:?}") };
            let partitions = group.topics.iter().flat_map(|topic| &topic.partitions);
            let stable = partitions.filter(|it| it.error_code.is_ok());
            Message::StableOffsets(Some(stable.map(|it| it.committed_offset).collect()))
        };
        if self.home(PIPELINE).and_then(|it| it.ask_groups(caller, now, step, phrase)).is_err() {
            self.answer(caller, Message::StableOffsets(None), env);
        }
    }

    fn home(&mut self, group: &str) -> Result<&mut Hosted, PartitionError> {
        let home = self.image().and_then(|image| home_of(group, OFFSETS_TOPIC, image));
        home.and_then(|home| self.replicas.get_mut(&home)).ok_or(PartitionError::NotLeader)
    }
}

fn commit_request(group_id: String, index: i32, committed_offset: Offset) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitRequestPartition {
        partition_index: index,
        committed_offset,
        ..Default::default()
    }];
    let topic =
        OffsetCommitRequestTopic { name: TOPIC.name.into(), partitions, ..Default::default() };
    OffsetCommitRequest { group_id, topics: vec![topic], ..Default::default() }
}

fn fetch_request(group_id: String) -> OffsetFetchRequestGroup {
    OffsetFetchRequestGroup { group_id, topics: None, ..Default::default() }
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
