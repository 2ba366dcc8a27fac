//! TxnOffsetCommit, and the markers that end its transactions.

use klamm_wire::ErrorCode;
use klamm_wire::batch::Marker;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse,
};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
    TxnOffsetCommitResponse, TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};

use super::commit::{Dialect, find_topic};
use super::{Caller, GroupCoordinator, GroupId, MarkerOutcome, OffsetKey, Record, Transaction};
use crate::{Cluster, Effects, Now, Token};

/// It also has the errors for a missing group and for a stale member epoch.
const FIRST_WITH_TOPIC_IDS: i16 = 6;

/// A TxnOffsetCommit, as the plain commit that it otherwise is.
pub struct TransactionalCommit {
    pub transaction: Transaction,
    pub offsets: OffsetCommitRequest,
}

impl From<TxnOffsetCommitRequest> for TransactionalCommit {
    fn from(request: TxnOffsetCommitRequest) -> Self {
        let partition = |it: TxnOffsetCommitRequestPartition| OffsetCommitRequestPartition {
            partition_index: it.partition_index,
            committed_offset: it.committed_offset,
            committed_leader_epoch: it.committed_leader_epoch,
            committed_metadata: it.committed_metadata,
        };
        let topic = |it: TxnOffsetCommitRequestTopic| OffsetCommitRequestTopic {
            name: it.name,
            topic_id: it.topic_id,
            partitions: it.partitions.into_iter().map(partition).collect(),
        };
        Self {
            transaction: Transaction {
                producer: request.producer_id,
                epoch: request.producer_epoch,
            },
            offsets: OffsetCommitRequest {
                group_id: request.group_id,
                generation_id_or_member_epoch: request.generation_id_or_member_epoch,
                member_id: request.member_id,
                group_instance_id: request.group_instance_id,
                retention_time_ms: -1,
                topics: request.topics.into_iter().map(topic).collect(),
            },
        }
    }
}

impl TransactionalCommit {
    pub fn response(plain: OffsetCommitResponse) -> TxnOffsetCommitResponse {
        let topics = plain.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| TxnOffsetCommitResponsePartition {
                partition_index: it.partition_index,
                error_code: it.error_code,
            });
            let (name, topic_id) = (topic.name, topic.topic_id);
            TxnOffsetCommitResponseTopic { name, topic_id, partitions: partitions.collect() }
        });
        TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    fn dialect(&self, version: i16) -> Dialect {
        let is_recent = version >= FIRST_WITH_TOPIC_IDS;
        Dialect {
            has_topic_ids: is_recent,
            has_member_epochs: is_recent,
            transaction: Some(self.transaction),
        }
    }
}

impl GroupCoordinator {
    /// The caller has made sure that the transaction is open, and includes this partition.
    pub fn commit_in_transaction(
        &mut self,
        caller: Caller<'_>,
        commit: &TransactionalCommit,
        cluster: &dyn Cluster,
        now: Now,
    ) -> Effects<Self> {
        let mut effects = Effects::default();
        let dialect = commit.dialect(caller.version);
        let response = self.commit(dialect, &commit.offsets, cluster, now, &mut effects);
        effects.respond(caller.token, TransactionalCommit::response(response));
        effects
    }

    /// The caller has made sure that the marker is not fenced.
    pub fn end_transaction(&self, token: Token, marker: Marker) -> Effects<Self> {
        let mut effects = Effects { records: vec![Record::Marker(marker)], ..Default::default() };
        effects.respond(token, MarkerOutcome(ErrorCode::NONE));
        effects
    }

    /// One transaction at a time may hold a second copy of an offset without counting as growth.
    pub fn transaction_would_grow(
        &self,
        commit: &TransactionalCommit,
        version: i16,
        cluster: &dyn Cluster,
    ) -> bool {
        let group = GroupId::from(commit.offsets.group_id.as_str());
        let is_contended = |asked: &OffsetCommitRequestTopic| {
            let Ok(topic) = find_topic(asked, commit.dialect(version), cluster) else {
                return false;
            };
            let mut key =
                OffsetKey { group: group.clone(), topic: topic.name.into(), partition: 0 };
            asked.partitions.iter().any(|partition| {
                key.partition = partition.partition_index;
                self.pending.producers_of(&key).any(|other| other != commit.transaction.producer)
            })
        };
        self.commit_would_grow(&commit.offsets, cluster)
            || commit.offsets.topics.iter().any(is_contended)
    }
}
