//! Who may commit and fetch a group's offsets.

use std::cmp::Ordering;

use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_wire::{ErrorCode, PartitionId};

use super::{ConsumerGroup, Holding, Member};
use crate::groups::commit::Dialect;

pub enum Admission<'a> {
    Full,
    /// The sender has not heard of its newest epoch. That is harmless for the partitions that it
    /// has held ever since the epoch that it knows (KIP-1251).
    Behind {
        epoch: i32,
        holding: &'a Holding,
        refusal: ErrorCode,
    },
}

impl Admission<'_> {
    pub fn check(&self, partition: PartitionId) -> Result<(), ErrorCode> {
        let Self::Behind { epoch, holding, refusal } = self else { return Ok(()) };
        let since = holding.assigned.get(&partition).or(holding.revoking.get(&partition));
        if since.is_some_and(|since| since <= epoch) { Ok(()) } else { Err(*refusal) }
    }
}

fn wrong_epoch(member: &Member) -> ErrorCode {
    match member.classic {
        Some(_) => ErrorCode::ILLEGAL_GENERATION,
        None => ErrorCode::STALE_MEMBER_EPOCH,
    }
}

impl ConsumerGroup {
    pub fn admit_commit(
        &self,
        request: &OffsetCommitRequest,
        dialect: Dialect,
    ) -> Result<Admission<'_>, ErrorCode> {
        let Dialect { has_member_epochs, transaction, .. } = dialect;
        let (id, epoch) = (request.member_id.as_str(), request.generation_id_or_member_epoch);
        if epoch < 0 && self.members.is_empty() {
            // An admin tool, or a consumer that assigns itself partitions.
            return Ok(Admission::Full);
        }
        let member = self.members.get(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if member.classic.is_none() && !has_member_epochs && transaction.is_none() {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        let holding = self.holding(id);
        let refusal =
            if has_member_epochs { wrong_epoch(member) } else { ErrorCode::ILLEGAL_GENERATION };
        match epoch.cmp(&holding.epoch) {
            Ordering::Less => Ok(Admission::Behind { epoch, holding, refusal }),
            Ordering::Equal => Ok(Admission::Full),
            Ordering::Greater => Err(refusal),
        }
    }

    /// Anyone may fetch who does not claim to be a member.
    pub fn admit_fetch(&self, request: &OffsetFetchRequestGroup) -> Result<(), ErrorCode> {
        if request.member_id.is_none() && request.member_epoch < 0 {
            return Ok(());
        }
        let id = request.member_id.as_deref().unwrap_or_default();
        let member = self.members.get(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if request.member_epoch == self.holding(id).epoch {
            Ok(())
        } else {
            Err(wrong_epoch(member))
        }
    }
}
