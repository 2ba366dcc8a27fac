//! A pass's effects on real brokers and on Kubernetes, and the deletion of a group.

use klamm_wire::ErrorCode;
use kube::runtime::events::EventType;

use super::observe::{Observed, observe};
use super::pass::Effects;
use super::plan::Step;
use super::status::{ConsumerGroupStatus, Ledger};
use super::{ConsumerGroup, reset};
use crate::admin::{Admin, AdminError, RecordTimes};
use crate::context::Context;
use crate::status::{self, Verdict};

pub struct Live<'a> {
    pub context: &'a Context,
    pub admin: Admin<'a>,
    pub times: &'a RecordTimes,
}

impl Effects for Live<'_> {
    async fn observe(&self, resource: &ConsumerGroup) -> Result<Observed, Verdict> {
        Ok(observe(resource, &self.admin, self.times).await?)
    }

    async fn store(
        &self,
        resource: &ConsumerGroup,
        ledger: &Ledger,
    ) -> kube::Result<Option<ConsumerGroup>> {
        let before = resource.status.clone().unwrap_or_default();
        let status = ConsumerGroupStatus { ledger: ledger.clone(), ..before };
        status::checkpoint(self.context, resource, &status).await
    }

    async fn take(&self, resource: &ConsumerGroup, step: &Step) -> Result<(), Verdict> {
        let (admin, group) = (&self.admin, resource.group_id());
        let (reason, result) = match step {
            Step::Configure(edits) => ("Configured", admin.alter_group(group, edits).await),
            Step::Start(offsets) => ("Started", admin.commit(group, offsets, None).await),
            Step::Reset { id, offsets } => {
                ("Reset", admin.commit(group, offsets, Some(reset::receipt(id))).await)
            }
            Step::DropReceipt => return Ok(admin.drop_receipt(group).await?),
        };
        match result {
            Ok(()) => {
                let note = step.to_string();
                status::announce(self.context, resource, EventType::Normal, reason, &note).await;
                Ok(())
            }
            // A member has joined since the plan was made, which the next plan will say.
            Err(AdminError::Refused {
                code: ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::REBALANCE_IN_PROGRESS,
                ..
            }) => Ok(()),
            Err(error @ AdminError::Refused { code: ErrorCode::INVALID_CONFIG, .. }) => {
                Err(Verdict::blocked("InvalidConfig", error.to_string()))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Deletes the group with its offsets and settings, or says why that has to wait.
pub async fn delete(group: &str, admin: &Admin<'_>) -> Result<bool, Verdict> {
    let existed = match admin.delete_group(group).await {
        Ok(()) => true,
        Err(AdminError::Refused { code: ErrorCode::GROUP_ID_NOT_FOUND, .. }) => false,
        Err(AdminError::Refused { code: ErrorCode::NON_EMPTY_GROUP, .. }) => {
            return Err(Verdict::waiting("GroupNotEmpty", "it has members, which must stop first"));
        }
        Err(error) => return Err(error.into()),
    };
    let overrides = admin.group_overrides(group).await?;
    if !overrides.is_empty() {
        admin.alter_group(group, &overrides.into_keys().map(|key| (key, None)).collect()).await?;
    }
    Ok(existed)
}
