//! ConsumerGroup: reports a group's state, members and lag, and sets its offsets and settings.

mod apply;
mod lag;
mod members;
mod observe;
mod pass;
mod plan;
mod position;
mod reset;
mod resource;
mod status;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::time::Duration;

use apply::Live;
use plan::Plan;
pub use resource::ConsumerGroup;

use crate::admin::{Admin, RecordTimes};
use crate::claim::{self, Claimant, DeletionPolicy, Standing};
use crate::cluster::ClusterRef;
use crate::context::Context;
use crate::status::{Summary, Verdict, publish};

/// Also the least time between two writes of a status whose spec has not changed.
const REFRESH: Duration = Duration::from_secs(5);

pub async fn reconcile(
    group: &ConsumerGroup,
    context: &Context,
    times: &RecordTimes,
) -> kube::Result<Duration> {
    let unseen = |group: Cow<ConsumerGroup>, verdict| {
        let plan = Plan::unseen(group.ledger(), verdict);
        Some((group.into_owned(), plan))
    };
    let outcome = match claim::settle(group, &context.group_claims, context).await? {
        Standing::Holder { resource, cluster } => match Admin::connect(context, &cluster).await {
            Ok(admin) => {
                let live = Live { context, admin, times };
                pass::converge(resource.into_owned(), cluster.spec.paused, &live).await?
            }
            Err(error) => unseen(resource, error.into()),
        },
        Standing::Barred { resource, verdict } => unseen(resource, verdict),
        Standing::Gone => None,
    };
    if let Some((group, plan)) = outcome {
        let verdicts = plan.verdicts(&group.spec);
        publish(context, &group, plan.status, &verdicts).await?;
    }
    Ok(REFRESH)
}

impl Claimant for ConsumerGroup {
    const NOUN: &'static str = "group";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn claimed_name(&self) -> &str {
        self.group_id()
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn summary(&self) -> Option<&Summary> {
        Some(&self.status.as_ref()?.summary)
    }

    async fn delete_claimed(&self, admin: &Admin<'_>) -> Result<bool, Verdict> {
        apply::delete(self.group_id(), admin).await
    }
}
