//! TxnOffsetCommit. Its records are verified with the transaction's coordinator, like a Produce.

use std::sync::Arc;

use klamm_coordinator::Effects;
use klamm_coordinator::groups::{Caller, GroupCoordinator, TransactionalCommit};
use klamm_log::Outline;
use klamm_metadata::access::Operation::{Read, Write};
use klamm_wire::ErrorCode;
use klamm_wire::messages::txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::coordinate::{NO_MEMORY, coordinate_then, lacks_memory};
use super::refusal::{Known, deny};
use crate::api::{Context, Reply};
use crate::coordination::{Catalog, Turn};
use crate::replication::{Claim, Partition, PartitionError, Terms, protocol_of, verify};
use crate::security::Resource;

const FIRST_WITH_LOAD_IN_PROGRESS: i16 = 2;
const FIRST_WITH_ABORTABLE: i16 = 4;
const FIRST_WITH_TRANSACTIONS_V2: i16 = 5;
const FIRST_WITH_TOPIC_IDS: i16 = 6;

struct Committing {
    commit: TransactionalCommit,
    version: i16,
    known: Known,
}

pub fn txn_offset_commit(
    context: Context,
    mut request: TxnOffsetCommitRequest,
    reply: Reply<TxnOffsetCommitRequest>,
) {
    let (version, hosted) = (reply.version(), context.hosted());
    let protocol = protocol_of(version >= FIRST_WITH_TRANSACTIONS_V2, &hosted.settings);
    let claim = Claim {
        transactional_id: std::mem::take(&mut request.transactional_id),
        producer: request.producer_id,
        epoch: request.producer_epoch,
        protocol,
        knows_abortable: version >= FIRST_WITH_ABORTABLE,
    };
    request.topics.retain(|topic| !topic.partitions.is_empty());
    let (mut commit, access) = (TransactionalCommit::from(request), &reply.access);
    let allowed = access
        .check(Write, Resource::TransactionalId(&claim.transactional_id))
        .and_then(|()| access.check(Read, Resource::Group(&commit.offsets.group_id)));
    if let Err(code) = allowed {
        return reply.send(&TransactionalCommit::response(deny(&commit.offsets, code)));
    }
    let known = Known::sift(&mut commit.offsets, version >= FIRST_WITH_TOPIC_IDS, hosted, access);
    let committing = Arc::new(Committing { commit, version, known });
    // With nothing to store, it must not begin a transaction.
    if !committing.known.has_any_of(&committing.commit.offsets) {
        return reply.send(&committing.failure(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    }
    let partition = match committing.locate(&context) {
        Ok(partition) => partition,
        Err(code) => return reply.send(&committing.failure(code)),
    };
    let terms = Terms { protocol, verified: None };
    let Err(PartitionError::Unverified(guard)) = committing.admit(&partition, terms) else {
        return committing.write(context, &partition, terms, reply);
    };
    let broker = context.broker.clone();
    verify(context.broker, claim, vec![partition.clone()], move |codes, wakeups| {
        if let Some(&code) = codes.iter().find(|code| !code.is_ok()) {
            return reply.send(&committing.failure(code));
        }
        let terms = Terms { protocol, verified: Some(guard) };
        committing.write(Context { broker: &broker, wakeups }, &partition, terms, reply);
    });
}

impl Committing {
    /// The group's partition, if its coordinator here may take the commit.
    fn locate(&self, context: &Context) -> Result<Arc<Partition>, ErrorCode> {
        let (commit, group_id) = (&self.commit, &self.commit.offsets.group_id);
        if group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        commit.transaction.producer.known().ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)?;
        commit.transaction.epoch.known().ok_or(ErrorCode::INVALID_PRODUCER_EPOCH)?;
        if lacks_memory(context, group_id, |groups| {
            groups.transaction_would_grow(commit, self.version, &Catalog::new(&context.hosted()))
        }) {
            return Err(NO_MEMORY);
        }
        Ok(context.broker.groups.shard_for(group_id)?.partition.clone())
    }

    fn admit(&self, partition: &Partition, terms: Terms) -> Result<(), PartitionError> {
        let batch = self.commit.transaction.begin_batch(0).finish();
        partition.admit_transactional(&Outline::of(&batch), terms)
    }

    fn write(
        self: Arc<Self>,
        context: Context,
        partition: &Partition,
        terms: Terms,
        reply: Reply<TxnOffsetCommitRequest>,
    ) {
        let step = |groups: &mut GroupCoordinator, caller: Caller, turn: Turn| match self
            .admit(partition, terms)
        {
            Ok(()) => groups.commit_in_transaction(caller, &self.commit, turn.cluster, turn.now),
            Err(error) => {
                let responses = vec![(turn.token, self.refusal(error.code()).into())];
                Effects { responses, ..Default::default() }
            }
        };
        let kept = self.clone();
        coordinate_then(context, &self.commit.offsets.group_id, reply, step, move |outcome| {
            kept.with_denied(outcome.unwrap_or_else(|code| kept.refusal(code)))
        });
    }

    fn failure(&self, code: ErrorCode) -> TxnOffsetCommitResponse {
        self.with_denied(self.refusal(code))
    }

    fn with_denied(&self, mut response: TxnOffsetCommitResponse) -> TxnOffsetCommitResponse {
        let denied = self.known.with_denied(Default::default());
        response.topics.splice(..0, TransactionalCommit::response(denied).topics);
        response
    }

    fn refusal(&self, code: ErrorCode) -> TxnOffsetCommitResponse {
        // The client knows only a coordinator's codes.
        let code = match code {
            ErrorCode::NETWORK_EXCEPTION | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
                if self.version >= FIRST_WITH_LOAD_IN_PROGRESS =>
            {
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            }
            ErrorCode::NETWORK_EXCEPTION
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::NOT_ENOUGH_REPLICAS
            | ErrorCode::REQUEST_TIMED_OUT => ErrorCode::COORDINATOR_NOT_AVAILABLE,
            ErrorCode::NOT_LEADER_OR_FOLLOWER => ErrorCode::NOT_COORDINATOR,
            code => code,
        };
        TransactionalCommit::response(self.known.refuse(&self.commit.offsets, code))
    }
}
